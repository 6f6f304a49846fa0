"""Clients send the whole history each time, with no ids."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import openai
import pytest

from earmark import Memory
from earmark.history.replay import replay
from earmark.memory import database_of

with_or_without_id = pytest.mark.parametrize("chat_id", ["c1", None])
on_sqlite = pytest.mark.parametrize("location", ["sqlite"], indirect=True)


def turns(*texts):
    return [each for text in texts for each in (text, f"echo: {text}")]


def everything(served, model):
    """What is stored, and what the model was sent since its list was cleared."""
    return served.caller().get("/export").text + json.dumps(model.requests)


@with_or_without_id
def test_stored_once_through_a_regenerate_and_an_edit(served, model, chat_id):
    chat, ana = served.chat(chat_id), served.memory.user("ana")
    chat.say("One.")
    chat.say("pref: format=table", stream=True)
    model.script("Another answer.")
    assert chat.back(1).send() == "Another answer."
    assert "echo: pref" not in str(model.requests[-1])
    assert served.stored() == [[*turns("One."), "pref: format=table", "Another answer."]]
    assert ana.preferences()["format"].value == "table"

    chat.back(2).say("Two.")
    chat.say("Three.")
    assert served.stored() == [turns("One.", "Two.", "Three.")]
    assert ana.preferences() == {} and "Another answer" not in str(model.requests[-2:])
    with database_of(served.memory).reading("ana", ana.threads()[0].id) as (sql, thread):
        assert [len(replay(sql, thread, each)) for each in ana.receipts(thread.id)] == [1, 1, 1]


@on_sqlite
@with_or_without_id
def test_a_branch_can_be_left_and_come_back_to(served, model, chat_id):
    chat = served.chat(chat_id)
    for text in ("One.", "Two.", "Three."):
        chat.say(text)
    first = chat.history
    chat.back(4).say("Other.")
    assert [each["content"] for each in model.requests[-1]["messages"] if each["role"] == "assistant"] == ["echo: One."]
    chat.history = first
    chat.say("Four.")
    whole = turns("One.", "Two.", "Three.", "Four.")
    assert served.stored() == ([whole] if chat_id else [whole, turns("One.", "Other.")])


@on_sqlite
def test_an_edit_of_the_first_message_replaces_it(served):
    chat = served.chat("c1")
    chat.say("I live in Oslo.")
    chat.back(2).say("I live in Bergen.")
    assert served.stored() == [turns("I live in Bergen.")]


@on_sqlite
def test_chats_that_begin_alike_destroy_nothing_of_each_other(served):
    first, second, third = (served.chat() for _ in range(3))
    for chat, text in [(first, "Hi"), (second, "Hi"), (first, "A"), (second, "B"), (third, "Hi"), (third, "C")]:
        chat.say(text)
    first.say("D")
    assert served.stored() == [turns("Hi", "A", "D"), turns("Hi", "B"), turns("Hi", "C")]

    for text in ("E", "F"):
        chat = served.chat(user="bo")
        chat.history = [{"role": "assistant", "content": "How can I help?"}]
        chat.say(text)
    assert served.stored("bo") == [["How can I help?", *turns(text)] for text in "EF"]


def test_the_same_opening_on_another_day_is_another_chat(serve, model, tmp_path):
    now = [datetime(2026, 3, 1, tzinfo=UTC)]
    with Memory.open(tmp_path / "m.db", embeddings=None, clock=lambda: now[0]) as memory, serve(memory) as served:
        for _ in range(2):
            served.chat().say("I spent $4 on coffee.")
            now[0] += timedelta(days=1)
        assert served.stored() == [turns("I spent $4 on coffee.")] * 2
        memory.flush()
        assert sum(each["messages"][-1]["content"].count("I spent $4") for each in model.learning) >= 2


@on_sqlite
@with_or_without_id
def test_a_history_from_elsewhere_and_one_cut_short_are_stored_once(served, chat_id):
    chat = served.chat(chat_id)
    chat.history = [{"role": "user", "content": "Zero."}, {"role": "assistant", "content": "echo: Zero."}]
    for text in ("One.", "Two.", "Three."):
        chat.say(text)
        chat.history = chat.history[-2:]
    assert served.stored() == [turns("Zero.", "One.", "Two.", "Three.")]


@on_sqlite
def test_continue_adds_to_the_reply(served, model):
    chat = served.chat()
    model.script("Once upon", " a time.")
    chat.say("A story.")
    assert chat.send() == " a time."
    chat.history[1:] = [{"role": "assistant", "content": "Once upon a time."}]
    chat.say("Thanks.")
    (stored,) = served.stored()
    assert [*stored[:2], *stored[3:]] == ["A story.", "Once upon", " a time.", *turns("Thanks.")]


@on_sqlite
def test_a_reply_that_was_continued_is_one_reply(served, model):
    chat = served.chat()
    model.script("Once upon", " a time.")
    chat.say("A story.")
    chat.send()
    chat.history[1:] = [{"role": "assistant", "content": "Once upon a time."}]
    clone = served.chat("c2")
    clone.history = [*chat.history]
    clone.say("Thanks.")
    chat.back(1).send()
    assert served.stored() == [turns("A story."), ["A story.", "Once upon a time.", *turns("Thanks.")]]


def test_a_retry_gets_the_first_answer_even_while_that_is_being_made(served, model):
    chat = served.chat()
    chat.say("One.")
    again = {"extra_headers": {"x-stainless-retry-count": "1"}}
    assert chat.back(1).send(**again, stream=True) == "echo: One."
    history = [*chat.history, {"role": "user", "content": "Two."}]
    with ThreadPoolExecutor(3) as pool:
        create = chat.client.chat.completions.create
        answers = pool.map(lambda _: create(model="earmark", messages=history, **again), range(3))
    assert {each.choices[0].message.content for each in answers} == {"echo: Two."}
    assert len(model.requests) == 2 and served.stored() == [turns("One.", "Two.")]


@with_or_without_id
@pytest.mark.parametrize("how", ["goes on", "regenerates", "branches", "is cloned", "was edited", "is deleted"])
@on_sqlite
def test_forgotten_text_is_neither_stored_nor_sent_again(served, model, chat_id, how):
    chat, ana = served.chat(chat_id), served.memory.user("ana")
    for text in ("One.", "My locker is in Quixbarrow.", "Three.", "Four."):
        chat.say(text)
    history = chat.history
    if how == "was edited":  # The text is in no thread when it is forgotten.
        chat.back(6).say("Two.")
    ana.forget("Quixbarrow")
    model.requests.clear()
    if how == "is deleted":
        ana.delete_thread(ana.threads()[0].id)
    if how == "is cloned":
        chat = served.chat("c2")
    chat.history = history[: {"regenerates": 3, "branches": 4}.get(how, 8)]
    chat.send() if how == "regenerates" else chat.say("Five.")
    chat.say("Six.")
    assert "Quixbarrow" not in everything(served, model)
    assert ("One." in str(model.requests[-1])) == (how != "is deleted")


@on_sqlite
def test_forgotten_text_stays_out_of_a_history_that_was_never_seen(served, model):
    served.memory.user("ana").forget("Quixbarrow")
    chat = served.chat()
    chat.history = [{"role": "user", "content": "I live in Quixbarrow."}, {"role": "assistant", "content": "Fine."}]
    chat.say("Two.")
    assert served.stored()[0][0] == "I live in [forgotten]." and "Quixbarrow" not in everything(served, model)


def test_a_deleted_message_is_not_regenerated_but_may_be_said_anew(served, model):
    chat, ana = served.chat("c1"), served.memory.user("ana")
    chat.say("One.")
    chat.say("Quixbarrow.")
    ana.delete_thread(ana.threads()[0].id)
    with pytest.raises(openai.BadRequestError, match="deleted from memory"):
        chat.back(1).send()
    assert served.stored() == []
    chat.say("Quixbarrow.")
    assert served.stored() == [turns("Quixbarrow.")]


@on_sqlite
def test_half_a_reply_to_a_forgotten_message_stays_out(served, model):
    chat = served.chat()
    chat.say("My locker is in Quixbarrow.")
    chat.history[-1]["content"] = "Quixbarrow is"
    served.memory.user("ana").forget("Quixbarrow")
    model.requests.clear()
    chat.say("Two.")
    assert "Quixbarrow" not in everything(served, model)


@on_sqlite
def test_turns_added_in_another_way_are_never_taken_back(served):
    chat, ana = served.chat("c1"), served.memory.user("ana")
    chat.say("One.")
    ana.add_messages(ana.threads()[0].id, [{"role": "user", "content": "From a script."}])
    chat.say("Two.")
    assert served.stored() == [[*turns("One."), "From a script."], turns("One.", "Two.")]


@with_or_without_id
def test_a_regenerate_does_not_say_the_message_again(served, chat_id):
    ana, chat = served.memory.user("ana"), served.chat(chat_id)
    chat.say("I live in Oslo.")
    (fact,) = ana.facts()
    chat.back(1).send()
    assert ana.facts() == [fact]
    ana.remove_fact(fact.id)
    chat.back(1).send()
    assert ana.facts() == []

    chat.say("pref: format=table")
    served.chat("other").say("pref: format=prose")
    chat.back(1).send()
    assert ana.preferences()["format"].value == "prose"


@on_sqlite
def test_a_call_is_not_taken_for_another_with_the_same_id(served, model):
    for city in ("Oslo", "Rome"):
        call = {"id": "call_1", "type": "function", "function": {"name": "f", "arguments": json.dumps({"city": city})}}
        chat = served.chat(city)
        chat.history = [
            {"role": "user", "content": "Weather?"},
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "call_1", "content": "Rain."},
        ]
        chat.send()
        assert city in str(model.requests[-1]["messages"][-2])


@with_or_without_id
def test_a_message_that_is_stored_again_keeps_its_age(served, model, chat_id):
    """As when an earlier reply is edited, and all that follows moves to a new branch."""
    ana, chat = served.memory.user("ana"), served.chat(chat_id)
    model.script("Hello.", "Fine.", "Good.")
    for text in ("Hi", "I live in Quixbarrow.", "pref: format=table"):
        chat.say(text)
    ana.remove_fact(ana.facts()[0].id)
    served.chat("other").say("pref: format=prose")
    chat.history[1]["content"] = "Edited."
    chat.say("Two.")
    assert ana.preferences()["format"].value == "prose" and ana.facts() == []
    assert "Quixbarrow" not in ana.context("Do I live in Quixbarrow?")


@on_sqlite
@with_or_without_id
def test_histories_that_only_end_alike_are_not_mixed(served, model, chat_id):
    for text in ("The first report.", "The second report."):
        chat = served.chat(chat_id)
        chat.history = [{"role": "user", "content": text}, {"role": "assistant", "content": "I have read it."}]
        chat.say("Sum it up.")
        assert model.requests[-1]["messages"][1]["content"].endswith(text)


@on_sqlite
@with_or_without_id
def test_words_that_are_said_again_in_a_history_cut_short_are_a_new_turn(served, chat_id):
    chat, texts = served.chat(chat_id), ("One.", "Yes.", "Three.", "Four.", "Yes.", "Six.")
    for text in texts:
        chat.say(text)
        chat.history = chat.history[-4:]
    assert served.stored() == [turns(*texts)]
