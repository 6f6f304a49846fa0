"""What is indexed, whose passages a search reads, and how an index from another release is upgraded."""

import hashlib
import shutil
from datetime import UTC, datetime
from pathlib import Path

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from earmark import Memory
from earmark.memory import database_of
from earmark.search import engine
from earmark.stores.index import passages as stored
from earmark.testing import tool_call
from earmark.text import passages
from earmark.text.messages import full_text
from earmark.types import Entry
from searching import StandInEmbeddings, filler, say, texts
from talk import Talk


def rows(memory, statement):
    with database_of(memory).backend.read() as sql:
        return sql.rows(statement)


def stale(memory, user="ann"):
    with database_of(memory).backend.read() as sql:
        return stored.owner_of(sql, user).stale


def test_the_version_changes_with_what_is_indexed():
    messages = [
        HumanMessage("Yesterday we were running to the Café's organizations, A-1234 北京. Why?", name="Ann Lee"),
        HumanMessage("Where are the generously dying skies?"),
        AIMessage("<think>Hm.</think> " + "A longer sentence. " * 60),
        AIMessage("Wait.", tool_calls=[{"name": name, "args": {"x": "a\nb"}, "id": name} for name in ("sh", "recall")]),
        ToolMessage("Done", name="remember", tool_call_id="1"),
    ]
    messages = [each.model_copy(update={"id": "m"}) for each in messages]
    parts = [passages.parts_of(Entry(0, each, datetime(2025, 1, 1, tzinfo=UTC), True), 1) for each in messages]
    digest = hashlib.sha256(repr(parts).encode()).hexdigest()[:8]
    assert (passages.INDEX_VERSION, digest) == (2, "458cba55"), "raise INDEX_VERSION, then put both values here"


def test_tool_calls_and_task_notes_are_found(memory):
    calls = [
        tool_call("shell", command="cd /srv\nkubectl rollout restart ledger"),
        tool_call("update_task", notes="The canary runs in Frankfurt."),
        tool_call("recall", query="kubectl ledger canary"),
    ]
    both = AIMessage("Restarting it now.", tool_calls=[call for each in calls[::-1] for call in each.tool_calls])
    memory.user("ann").add_messages("t", [both])
    for query, words in (("kubectl", "rollout restart ledger"), ("canary", "Frankfurt")):
        [found] = memory.user("ann").recall(query)
        assert words in found.text and "recall" not in found.text
        assert full_text(both)[found.start :].startswith(found.text)


@pytest.mark.parametrize("reasoning", ["<think>A zebra?\nNo.</think>\n\n", " <think>zebra</think>"])
def test_reasoning_is_never_an_excerpt(memory, reasoning):
    say(memory, "cut short", "<think>A zebra, or perhaps a horse", role="assistant", user="ana")
    talk = Talk(memory, lambda messages: f"{reasoning}It is a horse.")
    talk.say("Name the animal.")
    assert texts(memory, "zebra", user="ana") == []
    assert texts(memory, "horse", user="ana")[0] == "It is a horse."
    talk.say("And the other one?", "next")
    assert "It is a horse." in talk.prompt and "zebra" not in talk.prompt


@pytest.mark.parametrize("embeddings", [None, StandInEmbeddings()], ids=["keywords", "hybrid"])
def test_a_search_reads_every_owner_that_it_may_and_no_other(location, embeddings):
    with Memory.open(location, embeddings=embeddings) as memory:
        handles = {
            "general": memory.user("ana"),
            "boat": memory.user("ana", project="boat"),
            "house": memory.user("ana", project="house"),
            "handbook": memory.shared("handbook"),
            "stranger": memory.user("bob"),
        }
        for name, handle in handles.items():
            said = [*filler(5), f"The {name} locker code is 7."]
            handle.add_messages(name, [{"role": "user", "content": text} for text in said])
        talk = Talk(memory)

        def seen(thread, **options):
            talk.say("What was the locker code again?", thread, **options)
            return {name for name in handles if f"The {name} locker" in talk.prompt}

        assert seen("a") == {"general"}
        assert seen("b", project="boat", shared=["handbook"]) == {"general", "boat", "handbook"}
        assert seen("c", scope="thread", shared=["handbook"]) == {"handbook"}
        assert {each.thread_id for each in handles["house"].recall("locker code 7", limit=2)} == {"general", "house"}


@pytest.mark.local_path
def test_a_follow_up_hears_the_last_thread_that_it_may_read(memory):
    talk = Talk(memory)
    talk.say("Compare Deere and Kubota.", "general")
    talk.say("Compare Ford and Fiat.", "cars", project="cars")
    memory.shared("handbook").add_messages("page", [{"role": "user", "content": "Compare nothing."}])
    talk.say("And NVIDIA?", "a", project="chips", shared=["handbook"])
    assert "Deere" in talk.prompt and "Ford" not in talk.prompt and "Compare nothing" not in talk.prompt
    talk.say("And NVIDIA?", "b", project="cars")
    assert "Ford" in talk.prompt and "Deere" not in talk.prompt


def test_new_stems_reach_stored_messages_a_little_at_a_time_and_vectors_are_kept(location, monkeypatch):
    embedder = StandInEmbeddings()
    with monkeypatch.context() as older, Memory.open(location, embeddings=embedder) as memory:
        older.setattr(stored, "INDEX_VERSION", 1)
        older.setattr(passages, "terms_of", lambda text: text.lower().split())
        say(memory, "old", "She runs marathons", *filler(70))
        for number in range(3):
            say(memory, f"new {number}", *filler(20), "He bakes cakes")
    monkeypatch.setattr(engine, "_UPGRADE", 50)
    with Memory.open(location, embeddings=None) as memory:
        vectors = rows(memory, "SELECT id FROM passage_vectors ORDER BY id")
        assert texts(memory, "baking")[0] == "He bakes cakes"
        assert stale(memory) and texts(memory, "running") == []
        say(memory, "old", "She runs home")
        for _ in range(8):
            texts(memory, "water")
        assert not stale(memory)
        assert {"She runs marathons", "She runs home"} <= {*texts(memory, "running")}
        assert rows(memory, "SELECT id FROM passage_vectors ORDER BY id") == vectors
        [(count, size)] = rows(memory, "SELECT COUNT(*), SUM(LENGTH(codes)) FROM passages")
        assert rows(memory, "SELECT passages, terms FROM search_owners") == [(count, size // 4)]


def test_the_tool_calls_in_a_database_of_the_first_release_become_searchable(tmp_path):
    path = shutil.copy(Path(__file__).parents[1] / "releases" / "0.1" / "memory.db", tmp_path)
    with Memory.open(path, embeddings=None) as memory:
        user = memory.user("ana")
        messages = [message for thread in user.threads() for message in user.transcript(thread.id)]
        calls = [call for each in messages for call in getattr(each, "tool_calls", ()) if call["name"] != "remember"]
        assert stale(memory, "ana")
        assert any(each.text.startswith(f"{calls[0]['name']}(") for each in user.recall(calls[0]["name"]))
        assert not stale(memory, "ana")
