"""When the learner reads, what it is sent, and what happens when it fails. The learner is a scripted stand-in."""

import asyncio
import json
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime

import pytest
from langchain_core.messages import AIMessage, HumanMessage

from earmark import Memory, ModelError, UsageError, build_graph
from earmark.learning import timing
from earmark.testing import StandInModel, tool_call
from stand_in_learner import add, end, learner, lines_of, sent, tell, texts
from talk import Talk, build_agent, config

SCRIPT = {
    "live in Derby": [add("Lives in Derby", "home", core=True)],
    "keep bees": [add("Keeps bees", "hobbies")],
    "coffee 3": [add("Coffee", "food", kind="amount", amount=3, unit="GBP")],
    "Forget where": [end("Derby", "forget")],
}
both = pytest.mark.parametrize("build", [build_graph, build_agent], ids=["graph", "middleware"])


def until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


class Held:
    """Keeps the learner's first call waiting."""

    def __init__(self):
        self.began, self.go_on = threading.Event(), threading.Event()

    def __call__(self, lines):
        self.began.set()
        assert self.go_on.wait(20)


@both
def test_no_reply_waits_and_steady_chat_costs_a_call_for_many_turns(open_with, build):
    model = learner(SCRIPT, held := Held())
    chat = Talk(open_with(model), build=build)
    for text in ["I keep bees", *(f"Thought {number}" for number in range(timing.BATCH_MESSAGES + 4))]:
        chat.say(text)
    assert held.began.wait(20) and texts(chat.user, wait=False) == []
    held.go_on.set()
    until(lambda: texts(chat.user, wait=False) == ["Keeps bees"])
    assert len(model.requests) == 1


def test_a_batch_starts_in_a_new_thread_and_after_a_pause(open_with, monkeypatch):
    chat = Talk(open_with(learner(SCRIPT)))
    chat.say("I keep bees")
    chat.say("Hello.", "other")
    until(lambda: texts(chat.user, wait=False) == ["Keeps bees"])
    monkeypatch.setattr(timing, "IDLE_SECONDS", 0.05)
    chat.say("I live in Derby", "other")
    until(lambda: len(texts(chat.user, wait=False)) == 2)


@both
@pytest.mark.parametrize("is_async", [False, True])
def test_a_request_to_remember_or_forget_is_read_before_the_call_returns(open_with, build, is_async):
    chat = Talk(open_with(learner(SCRIPT)), build=build)
    for text, expected in [("Remember that I live in Derby.", ["Lives in Derby"]), ("Forget where I live.", [])]:
        given = {"messages": [("user", text)]}
        asyncio.run(chat.graph.ainvoke(given, config())) if is_async else chat.graph.invoke(given, config())
        assert texts(chat.user, wait=False) == expected


def test_a_backlog_is_read_in_large_batches(open_with):
    memory = open_with(model := learner(SCRIPT))
    for number in range(40):
        said = [f"Thought {each} of a long day, on nothing much at all." for each in range(8)]
        tell(memory.user("ana"), *said, thread=str(number), time=datetime(2026, 1, 1 + number // 2, tzinfo=UTC))
    memory.flush()
    numbers = [sum("user" in line for line in lines_of(each)) for each in model.requests]
    assert sum(numbers) == 320 and len(numbers) <= 4
    assert (status := memory.user("ana").learning()).calls == len(numbers) and status.input_tokens > 5000


def test_nothing_private_secret_or_from_a_tool_is_sent(open_with):
    def lookup() -> str:
        """Look it up."""
        return "toolword"

    def respond(messages):
        last = messages[-1].text.rpartition("</context>")[2]
        return tool_call("lookup") if "Look" in last else "What is your PIN?" if "Log" in last else f"Echo {last}"

    chat = Talk(open_with(model := learner()), respond, tools=[lookup])
    turns = [
        ("My biopsy is due.", {"learn": False}),
        ("My biopsy is due.", {"scope": "thread"}),
        ("Off the record, my biopsy is due.", {}),
        ("I keep bees. My password is Tr0ub4dor-x.", {}),
        ("Look it up.", {}),
    ]
    for thread, (text, options) in enumerate(turns):
        for each, given in [("Hello.", {}), (text, options), (f"Plain {thread}a", {})]:
            chat.say(each, str(thread), **given)
    chat.say("Log me in.", "pin")
    chat.say("48213", "pin")
    chat.user.remember("The wifi password is Tr0ub4dor-x.", about="house")
    chat.user.consolidate(model)
    assert not [word for word in ("biopsy", "Tr0ub4dor", "toolword", "48213") if word in sent(model)]
    assert all(f"Plain {thread}a" in sent(model) for thread in range(5)) and "I keep bees." in sent(model)


@pytest.mark.parametrize(
    "take_back",
    [
        lambda user: user.undo("t"),
        lambda user: user.forget("bees"),
        lambda user: user.delete_thread("t"),
        lambda user: user.erase(),
    ],
    ids=["undo", "forget", "delete", "erase"],
)
def test_a_late_reply_revives_nothing(open_with, take_back):
    memory = open_with(learner(SCRIPT, held := Held()))
    tell(user := memory.user("ana"), "I keep bees")
    with ThreadPoolExecutor() as pool:
        flushed = pool.submit(memory.flush)
        assert held.began.wait(20)
        take_back(user)
        held.go_on.set()
        flushed.result()
    assert user.history() == [] and user.learning().refused == []


def test_two_workers_never_apply_one_batch_twice(open_with):
    model = learner(SCRIPT, lambda _: time.sleep(0.1))
    workers = [open_with(model) for _ in range(3)]
    tell(workers[0].user("ana"), "coffee 3")
    with ThreadPoolExecutor() as pool:
        list(pool.map(Memory.flush, workers))
    assert workers[1].user("ana").totals("food") == {"GBP": 3} and len(model.requests) == 1


def test_what_a_killed_process_was_reading_is_read_by_the_next(open_with, location):
    code = (
        "import os, sys, earmark, earmark.testing as testing\n"
        "model = testing.StandInModel(respond=lambda _: os._exit(9))\n"
        "memory = earmark.Memory.open(sys.argv[1], embeddings=None, learner=model)\n"
        "turn = {'messages': [('user', 'I keep bees')]}, {'configurable': {'thread_id': 't', 'user_id': 'ana'}}\n"
        "earmark.build_graph(testing.StandInModel(), memory).invoke(*turn)\n"
        "assert not [name for name in sys.modules if 'learning.local' in name or 'onnx' in name]\n"
        "memory.flush()"
    )
    assert subprocess.run([sys.executable, "-c", code, location]).returncode == 9
    assert texts(open_with(learner(SCRIPT)).user("ana")) == ["Keeps bees"]


def test_with_no_model_at_hand_rules_stand_in_and_the_messages_still_wait(open_with):
    tell(open_with(learner()).user("ana"), "I live in Derby")
    user = open_with("auto").user("ana")
    assert texts(user) == ["I live in Derby"] and "no chat model" in user.learning().why
    assert texts(open_with(learner(SCRIPT)).user("ana")) == ["Lives in Derby"]


def test_a_preference_outlasts_the_facts_that_rules_saved_from_its_message(open_with):
    tell(open_with(learner()).user("ana"), "I live in Derby. I prefer tables.")
    assert texts(open_with("auto").user("ana")) == ["I live in Derby."]
    user = open_with(learner(SCRIPT)).user("ana")
    assert texts(user) == ["Lives in Derby"] and user.preferences()["format"].value == "table"


def test_close_waits_for_the_call_in_flight_and_starts_none(location):
    model = learner(SCRIPT, held := Held())
    with Memory.open(location, embeddings=None, learner=model) as memory:
        (chat := Talk(memory)).say("I keep bees")
        chat.say("Hello.", "other")
        assert held.began.wait(20)
        chat.say("I live in Derby", "third")
        threading.Timer(0.1, held.go_on.set).start()
    with Memory.open(location, embeddings=None, learner=model) as memory:
        assert texts(memory.user("ana"), wait=False) == ["Keeps bees"] and len(model.requests) == 1


BEES = {"message": 1, "quote": "keep bees", "text": "Keeps bees", "kind": "fact", "about": ["hobbies"]}


@pytest.mark.parametrize(
    "answer",
    [
        "The user keeps bees.",
        json.dumps({"add": [BEES, BEES]})[:-20],
        '{"changes": []}',
        '{"add": []} Or rather: {"add": [{"text": "Keeps',
        '{"add": "bees"}',
        "[" * 100_000,
        AIMessage(json.dumps({"add": [BEES]}), response_metadata={"finish_reason": "length"}),
        ConnectionError("down"),
    ],
    ids=["prose", "cut JSON", "other keys", "second thoughts", "no list", "deep", "at its limit", "down"],
)
def test_a_bad_answer_saves_nothing_and_loses_no_message(tmp_path, answer):
    def respond(lines):
        if isinstance(answer, Exception):
            raise answer
        return answer

    with Memory.open(tmp_path / "m.db", embeddings=None, learner=(model := learner(SCRIPT, respond))) as memory:
        tell(user := memory.user("ana"), "I keep bees", *"abcdefghijklmno")
        with pytest.raises(ModelError, match="nothing is lost"):
            memory.flush()
        assert len(model.requests) < 8 and user.learning().waiting == 16 and "learner" in user.learning().why
        with pytest.warns(RuntimeWarning):
            assert texts(user) == []
        model.respond = learner(SCRIPT).respond
        assert texts(user) == ["Keeps bees"] and user.learning().why is None


def test_a_partly_invalid_answer_saves_the_rest_and_says_why(open_with):
    script = SCRIPT | {
        "own a boat": [add("Owns a boat", kind="vessel")],
        "Derby": [add("Lives at 9 Elm Road"), add("Is a pilot", quote="I fly planes"), end("nothing known")],
    }
    user = open_with(model := learner(script)).user("ana")
    tell(user, "I live in Derby", "I own a boat")
    assert texts(user) == ["Lives in Derby"] and sent(model).count('"user":"I own a boat"') == 2
    reasons = " ".join(each.reason for each in user.learning().refused)
    assert all(part in reasons for part in ("kind is not valid", "did not say '9'", "did not write", "not known"))
    user.undo("t")
    assert user.learning().refused == []


@pytest.mark.parametrize("failure", [lambda: "I cannot.", lambda: 1 / 0], ids=["prose", "error"])
def test_one_bad_message_does_not_block_the_queue(open_with, failure):
    model = learner(SCRIPT, lambda lines: any(each.get("user") == "poison" for each in lines) and failure())
    memory = open_with(model)
    tell(user := memory.user("ana"), "poison", "I keep bees", "a", "b", "I live in Derby")
    for _ in range(2):
        with suppress(ModelError):
            memory.flush()
    calls = len(model.requests)
    assert texts(user) == ["Keeps bees", "Lives in Derby"] and len(model.requests) == calls
    assert [each.text for each in user.learning().unread] == ["poison"]
    model.respond = learner().respond
    memory.flush()
    assert user.learning().waiting == 0


def test_a_failing_learner_is_left_alone_for_a_while(open_with):
    chat = Talk(open_with(model := learner({}, lambda _: 1 / 0)))
    for number in range(6):
        chat.say("Remember that I keep bees.", str(number))
    assert len(model.requests) == 1 and chat.user.learning().waiting == 6


def test_a_fact_goes_with_the_message_that_it_took_a_name_from(open_with):
    user = open_with(learner({"she's vegan": [add("Pia is vegan", "Pia")]})).user("ana")
    tell(user, "My friend Pia is coming", thread="one")
    tell(user, "she's vegan", thread="two")
    assert texts(user) == ["Pia is vegan"]
    user.delete_thread("one")
    assert texts(user) == []


def test_a_later_batch_gets_the_threads_opening_as_context_only(open_with):
    user = open_with(model := learner(SCRIPT)).user("ana")
    tell(user, "Let's do a role play.", *(f"Move {number}" for number in range(60)))
    texts(user)
    tell(user, "My name is Thorgar.")
    texts(user)
    assert {"earlier": "Let's do a role play."} in lines_of(model.requests[-1]) and sent(model).count("Move 9") == 1


def test_among_many_facts_it_is_shown_those_that_the_messages_touch(open_with):
    user = open_with(model := learner({"sold the canoe": [end("canoe", "changed")]})).user("ana")
    user.remember("Owns a red canoe", about="boats")
    for number in range(300):
        user.remember(f"Neighbour {number} grows roses in the front garden", about="street")
    tell(user, "I sold the canoe")
    assert texts(user, about="boats") == [] and len(sent(model)) < 6000


def test_a_named_speakers_preference_is_theirs_alone(open_with):
    chat = Talk(open_with(learner()))
    assert "language" in chat.say([HumanMessage("From now on, answer me in French.", name="Bob")])["preferences"]
    assert "language" not in chat.say([HumanMessage("What is the time?", name="Cara")])["preferences"]
    assert chat.say([HumanMessage("And now?", name="Bob")])["preferences"]["language"]["value"] == "French"


def test_consolidate_reads_once_what_no_model_has_read(open_with):
    user, model = open_with("local").user("ana"), learner(SCRIPT)
    user.add_messages("t", [{"role": "user", "content": "I keep bees"}])
    tell(user, "I live in Derby", thread="u")
    user.remove_fact(user.facts()[0].id)
    done = user.consolidate(model)
    assert (done.turns, done.calls, done.saved, texts(user)) == (1, 1, ["Keeps bees"], ["Keeps bees"])
    assert user.consolidate(model).calls == 0


def test_the_setting_chooses_the_learner(tmp_path, monkeypatch):
    monkeypatch.setenv("EARMARK_LEARNER", "stand-in")
    with Memory.open(tmp_path / "m.db", embeddings=None) as memory:
        assert memory.user("ana").learning().learner == StandInModel.__name__
    with pytest.raises(UsageError, match="learner must be"):
        Memory.open(tmp_path / "m.db", learner="gpt")
