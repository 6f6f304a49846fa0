"""Forgetting reaches every copy."""

import re
import sqlite3
import threading
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.tools import tool
from langgraph.types import interrupt

from earmark import Budget, Memory, NotFoundError, UsageError, current_turn
from earmark.history import edits
from earmark.memory import database_of
from earmark.stores import lines
from earmark.stores.sqlite import connections
from earmark.testing import StandInModel, tool_call
from talk import Talk, config, flat, said

SECRET = "Quixbarrow"


@tool
def look_up(place: str) -> str:
    """Look a place up."""
    return f'{{"found": "{place.upper()}"}}'


def respond(messages):
    if messages[-1].type == "human" and SECRET in said(messages):
        plan = tool_call("update_task", goal=f"Visit {SECRET}", notes="They live in that odd village", pin=SECRET)
        return AIMessage("", tool_calls=plan.tool_calls + tool_call("look_up", place=SECRET).tool_calls)
    return f"{SECRET.lower()} it is." if messages[-1].type == "tool" else "Noted."


def paraphrase(messages):
    text = flat(messages)
    return (
        "Summary: "
        + ("they live in the odd village; " if SECRET in text or "odd village" in text else "")
        + "small talk."
    )


def spread(memory):
    """Put the secret in every place there is."""
    chat = Talk(
        memory, respond, tools=[look_up], summarizer=StandInModel(respond=paraphrase), budget=Budget(max_messages=4)
    )
    chat.say(
        [
            ("system", f"Never mention {SECRET}."),
            ("user", f"I live in {SECRET}. I'm allergic to peanuts. pref:town={SECRET}"),
        ]
    )
    chat.chatter(4)
    chat.say(f"Remember that my boat is called {SECRET}.", thread="incognito", scope="thread")
    chat.user.name_thread("t", f"{SECRET} trip")
    chat.user.fork("t")
    chat.user.remember(f"The {SECRET} fair is in May.")
    chat.user.recall("where do I live")
    with database_of(memory).backend.write("ana") as sql:
        lines.add(sql, "ana", f"I live in {SECRET}")
    return chat


def everything(memory):
    user = memory.user("ana")
    per_thread = [(user.transcript(each.id), user.receipts(each.id)) for each in user.threads()]
    items = [item.value for item in memory.store.search(("earmark", "ana"), limit=1000)]
    return repr([user.history(), user.threads(), per_thread, items, list(memory.checkpointer.list(None))]).lower()


def on_disk(path):
    return sum(
        len(re.findall(rb"(?i)quixbarr", each.read_bytes())) for each in path.parent.rglob("*") if each.is_file()
    )


@pytest.mark.local_path
def test_forget_reaches_every_place_and_the_rest_goes_on(memory):
    chat = spread(memory)
    preview = chat.user.forget("qUIXbarrow", dry_run=True)
    assert SECRET.lower() in everything(memory) and "odd village" in everything(memory)
    assert ("facts", f"I live in {SECRET}.") in preview.matches
    removed = chat.user.forget("qUIXbarrow")
    assert removed == preview and removed.remaining is None
    assert set(removed) == {
        "facts",
        "preferences",
        "messages",
        "summaries",
        "pins",
        "task",
        "instructions",
        "titles",
        "checkpoints",
        "line_history",
    }
    assert SECRET.lower() not in everything(memory) and "odd village" not in everything(memory)
    assert not any("forgotten" in each.text for each in chat.user.recall(SECRET))
    assert [fact.text for fact in chat.user.facts()] == ["I'm allergic to peanuts."]
    assert chat.say("Where do I live?")["summary"] == "Summary: small talk."
    assert chat.texts()[1].startswith("I live in [forgotten]. I'm allergic")
    for _ in range(5):
        chat.user.undo("t")
        assert "odd village" not in str(chat.state()) and SECRET not in str(chat.state())
    assert chat.user.forget(SECRET) == {}


@pytest.mark.parametrize("remove", [lambda user: user.forget(SECRET), lambda user: user.erase()])
def test_no_byte_remains_without_secure_delete_and_with_the_file_open_elsewhere(tmp_path, monkeypatch, remove):
    monkeypatch.setattr(connections, "_PRAGMAS", ("secure_delete = OFF",))
    path = tmp_path / "memory.db"
    with (
        Memory.open(path, embeddings=DeterministicFakeEmbedding(size=8)) as memory,
        closing(sqlite3.connect(path)) as other,
    ):
        other.execute("SELECT count(*) FROM messages").fetchall()
        chat = spread(memory)
        assert on_disk(path) > 20
        assert remove(chat.user).remaining is None
        assert on_disk(path) == 0


def test_a_reader_that_blocks_the_wipe_is_reported_and_a_second_run_finishes(tmp_path):
    path = tmp_path / "memory.db"
    with Memory.open(path, embeddings=None, wait=0.3) as memory, closing(sqlite3.connect(path)) as reader:
        chat = spread(memory)
        reader.execute("BEGIN")
        reader.execute("SELECT count(*) FROM messages").fetchall()
        with pytest.warns(RuntimeWarning, match="another process"):
            assert "WAL" in chat.user.forget(SECRET).remaining
        reader.rollback()
        assert chat.user.forget(SECRET).remaining is None and on_disk(path) == 0


def test_an_interrupted_forget_can_be_finished(memory, monkeypatch):
    chat, restart, calls = spread(memory), edits.restart, []

    def stop_at_the_second_thread(*arguments):
        calls.append(arguments)
        if len(calls) == 2:
            raise KeyboardInterrupt
        restart(*arguments)

    monkeypatch.setattr(edits, "restart", stop_at_the_second_thread)
    with pytest.raises(KeyboardInterrupt):
        chat.user.forget(SECRET)
    assert SECRET.lower() in everything(memory)
    chat.say("Still working?")
    chat.user.forget(SECRET)
    assert SECRET.lower() not in everything(memory)


def test_text_that_only_a_pending_write_holds_goes_too(memory):
    @tool
    def ask() -> str:
        """Ask."""
        return interrupt(f"Go to {SECRET}?")

    chat = Talk(memory, lambda messages: tool_call("ask") if said(messages) == "go" else "Fine.", tools=[ask])
    chat.say("go")
    assert set(chat.user.forget(SECRET)) == {"checkpoints"}
    assert SECRET.lower() not in everything(memory)
    assert chat.say("Never mind.")["messages"][-1].content == "Fine."


@pytest.mark.parametrize(
    ("stored", "text", "left"),
    [
        ("in der Großen Straße 5", "GROSSEN strasse", "in der [forgotten] 5"),
        (unicodedata.normalize("NFD", "chez Renée!"), "RENÉE", "chez [forgotten]!"),
        ("我叫王伟。", "王伟", "我叫[forgotten]。"),
        ("Ana\n  Silva", "ana silva", "[forgotten]"),
        ('{"name": "Ren\\u00e9e"}', "Renée", '{"name": "[forgotten]"}'),
        ("100% of a_c and abc", "a_c", "100% of [forgotten] and abc"),
        ("> Ana\n> Silva", "ana silva", "> [forgotten]"),
        ('"Ana\\nSilva" at ?q=Ana%20Silva', "ana silva", '"[forgotten]" at ?q=[forgotten]'),
        ("Ms O’Neill", "o'neill", "Ms [forgotten]"),
        (unicodedata.normalize("NFD", "José, Jose"), "jose", "[forgotten], [forgotten]"),
        ("long forgotten", "forgotten", "long […]"),
        ("some text", "text", "some [forgotten]"),
    ],
)
def test_any_case_or_form_matches_and_nothing_else(memory, stored, text, left):
    user = memory.user("ana")
    user.add_messages("t", [HumanMessage([{"type": "text", "text": stored}])])
    user.forget(text)
    assert user.transcript("t")[0].content == [{"type": "text", "text": left}]


def test_numbers_and_keys_in_tool_arguments_go(memory):
    user = memory.user("ana")
    user.add_messages("t", [tool_call("pay", card=5550123, notes={"5550123": "x"}, id="5550123")])
    user.forget("5550123")
    assert "5550123" not in repr(user.transcript("t"))


@pytest.mark.parametrize("text", ["", "  ", "ab", "\u0301" * 5, None])
def test_a_very_short_text_is_refused(memory, text):
    with pytest.raises(UsageError):
        memory.user("ana").forget(text)


def test_other_users_keep_theirs_and_an_old_value_does_not_come_back(memory):
    chat = Talk(memory)
    chat.say("I live in Lisbon.")
    chat.say(f"I live in {SECRET} now.")
    chat.say(f"I live in {SECRET}.", thread="bo", user="bo")
    chat.user.forget(SECRET)
    assert chat.user.facts() == [] and [each.text for each in chat.user.history()] == ["I live in Lisbon."]
    assert SECRET in memory.user("bo").facts()[0].text and memory.user("bo").recall(SECRET)


def test_deleting_a_thread_takes_what_only_it_taught(memory):
    chat = Talk(memory)
    chat.say(f"I live in {SECRET}. I'm allergic to peanuts.")
    chat.say("I'm allergic to peanuts.", thread="other")
    assert chat.user.delete_thread("t")["messages"] == 2
    assert SECRET.lower() not in everything(memory) and chat.user.recall(SECRET) == []
    assert [(fact.text, fact.thread_id) for fact in chat.user.facts()] == [("I'm allergic to peanuts.", "other")]
    with pytest.raises(NotFoundError):
        chat.user.transcript("t")


def test_erase_leaves_nothing_that_names_the_user(tmp_path):
    with Memory.open(tmp_path / "memory.db", embeddings=None) as memory:
        Talk(memory).say("My name is Ana. For this conversation, use tables.", user=SECRET)
        assert memory.user(SECRET).erase()["threads"] == 1
        assert on_disk(tmp_path / "memory.db") == 0 and list(memory.checkpointer.list(config())) == []


@pytest.mark.local_path
def test_forgetting_a_whole_sentence_takes_the_facts_cut_from_it(memory):
    chat = Talk(memory)
    chat.say(f"My name is Ana and I live in {SECRET}. I'm allergic to peanuts.")
    assert chat.user.forget(f"my name is Ana and I live in {SECRET}")["facts"] == 2
    assert [fact.text for fact in chat.user.facts()] == ["I'm allergic to peanuts."]
    assert SECRET.lower() not in everything(memory)


def test_forget_waits_for_a_turn_that_is_about_to_repeat_the_text(memory):
    asked, swept = threading.Event(), threading.Event()

    def repeat(messages):
        asked.set()
        swept.wait(10)
        return f"You live in {SECRET}."

    chat = Talk(memory, repeat)
    chat.user.remember(f"I live in {SECRET}.")
    with ThreadPoolExecutor(2) as pool:
        turn = pool.submit(chat.say, "Where do I live?")
        asked.wait(10)
        forgetting = pool.submit(chat.user.forget, SECRET)
        while chat.user.facts() and not forgetting.done():
            pass
        swept.set()
    assert turn.result() and forgetting.result()["messages"] == 1
    assert SECRET.lower() not in everything(memory)


@pytest.mark.parametrize("remove", [lambda user: user.forget(SECRET), lambda user: user.erase()])
def test_a_tool_cannot_wipe_the_thread_that_runs_it_and_nothing_changes(memory, remove):
    @tool
    def wipe() -> str:
        """Wipe."""
        return str(remove(current_turn().memory))

    chat = Talk(memory, lambda messages: tool_call("wipe") if messages[-1].type == "human" else "Hm.", tools=[wipe])
    assert "which is running it" in chat.say(f"I live in {SECRET}.")["messages"][2].content
    assert len(chat.user.facts()) == 1


def test_a_client_that_resends_its_history_does_not_bring_the_text_back(memory):
    chat, first = Talk(memory), HumanMessage(f"I live in {SECRET}.", id="first")
    chat.say([first])
    chat.user.forget(SECRET)
    chat.say([first, HumanMessage("Hello.")])
    assert SECRET not in chat.prompt and chat.user.facts() == []
    assert chat.texts()[0] == "I live in [forgotten]."
