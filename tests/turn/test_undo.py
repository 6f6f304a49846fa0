"""Undo, fork, and going on from an earlier checkpoint."""

import re

import pytest
from langchain_core.messages import HumanMessage
from langgraph.errors import InvalidUpdateError

from earmark import Budget, NotFoundError
from earmark.testing import StandInModel, tool_call
from talk import Talk, config, flat, said


def planner(messages):
    if messages[-1].type == "human" and said(messages).startswith("Plan"):
        return tool_call("update_task", goal=said(messages), pin=said(messages))
    return "Noted."


def snapshot(chat, thread="t"):
    state = chat.state(thread)
    kept = {key: state.get(key) or None for key in ("messages", "summary", "task", "pins", "receipt")}
    return kept, chat.user.transcript(thread), chat.user.history()


def test_undo_retraces_every_turn_across_summaries_and_past_the_checkpoints(memory):
    summarizer = StandInModel(respond=lambda messages: " ".join(dict.fromkeys(re.findall(r"\d+", flat(messages[1:])))))
    chat, before = Talk(memory, planner, summarizer=summarizer, budget=Budget(max_messages=4)), []
    for turn in range(15):
        chat.say([f"Plan {turn}", f"I live in Town{turn}.", f"pref:max_words={turn + 1}"][turn % 3])
        before.append(snapshot(chat))
    assert chat.state()["summary"]
    for expected in reversed(before[:-1]):
        chat.user.undo("t")
        assert snapshot(chat) == expected
    assert chat.user.undo("t").content == "Plan 0"
    assert chat.texts() == [] and chat.user.recall("Plan") == []
    with pytest.raises(NotFoundError, match="no turn to undo"):
        chat.user.undo("t")
    assert flat(chat.say("Afresh.")["messages"]) == "Afresh.\nNoted."


def test_undo_leaves_a_later_change_from_another_thread_alone(memory):
    chat = Talk(memory)
    chat.say("I live in Lisbon. I prefer tables.")
    chat.say("I live in Porto now. pref:format=bullets")
    chat.say("I live in Faro now.", thread="other")
    chat.user.undo("t")
    assert [fact.text for fact in chat.user.facts()] == ["I live in Faro now."]
    assert chat.user.preferences()["format"].value == "table"


def test_undo_restores_a_thread_override_and_keeps_a_pin_made_by_hand(memory):
    chat = Talk(memory, planner)
    chat.say("For this conversation, use bullet points.")
    chat.say("Plan it. I prefer tables.")
    chat.graph.update_state(config(), {"pins": [*chat.state()["pins"], "by hand"]})
    chat.user.undo("t")
    state = chat.say("Go on.")
    assert (state["pins"], state["task"], state["preferences"]["format"]["value"]) == (["by hand"], {}, "bullets")


@pytest.mark.local_path
def test_a_fork_is_independent_and_recalled_once(memory):
    chat = Talk(memory, planner, budget=Budget(max_messages=2))
    chat.say("For this conversation, use bullet points. I own a greyhound.")
    chat.say("Plan a walk")
    chat.say("Soon.")
    fork = chat.user.fork("t")
    original = snapshot(chat)
    assert snapshot(chat, fork) == original
    assert sum("greyhound" in each.text for each in chat.user.recall("greyhound")) == 1
    assert chat.say("Only here.", thread=fork)["preferences"]["format"]["value"] == "bullets"
    for _ in range(2):
        chat.user.undo(fork)
    assert snapshot(chat) == original
    chat.user.delete_thread("t")
    assert chat.user.recall("greyhound")[0].thread_id == fork


@pytest.mark.parametrize("waiting_for", ["record", "model", None])
def test_editing_an_earlier_message_takes_the_transcript_down_that_branch(memory, waiting_for):
    chat = Talk(memory)
    for text in ("Hello.", "I live in Lisbon.", "I prefer tables."):
        chat.say(text)
    history = list(chat.graph.get_state_history(config()))
    length = 3 if waiting_for else 2
    point = next(
        each
        for each in reversed(history)
        if len(each.values["messages"]) == length and each.next == tuple(filter(None, [waiting_for]))
    )
    if waiting_for:
        edited = HumanMessage("I live in Oslo.", id=point.values["messages"][-1].id)
        place = chat.graph.update_state(point.config, {"messages": [edited]})
        chat.graph.invoke(None, config(**place["configurable"] | {"user_id": "ana"}))
    else:
        chat.say("I live in Oslo.", checkpoint_id=point.config["configurable"]["checkpoint_id"])
    assert chat.texts() == ["Hello.", "Noted.", "I live in Oslo.", "Noted."]
    assert [each.text for each in chat.user.history()] == ["I live in Oslo."]
    assert chat.user.recall("Lisbon tables") == [] and chat.user.recall("Oslo")

    chat.say("Back again.", checkpoint_id=history[0].config["configurable"]["checkpoint_id"])
    assert chat.texts()[::2] == ["Hello.", "I live in Lisbon.", "I prefer tables.", "Back again."]
    assert chat.texts() == [message.content for message in chat.state()["messages"]]
    assert [fact.text for fact in chat.user.facts()] == ["I live in Lisbon."]


def test_replaying_the_model_step_replaces_the_reply(memory):
    chat = Talk(memory, lambda messages: f"Take {len(chat.model.requests)}.")
    chat.say("Hello.")
    point = next(each for each in chat.graph.get_state_history(config()) if each.next == ("model",))
    chat.graph.invoke(None, config(checkpoint_id=point.config["configurable"]["checkpoint_id"]))
    assert chat.texts() == ["Hello.", "Take 2."]


def test_undo_takes_back_every_message_of_one_input(memory):
    chat = Talk(memory)
    chat.say("Hello.")
    chat.say([("user", "I live in Oslo."), ("user", "Any tips?")])
    chat.user.undo("t")
    assert chat.texts() == ["Hello.", "Noted."] and chat.user.facts() == []


def test_a_private_turn_stays_private_when_its_branch_is_taken_again(memory):
    chat = Talk(memory)
    chat.say("Hello.")
    early = chat.graph.get_state(config()).config["configurable"]["checkpoint_id"]
    chat.say("I live in Oslo.", scope="thread")
    late = chat.graph.get_state(config()).config["configurable"]["checkpoint_id"]
    chat.say("Another way.", checkpoint_id=early)
    chat.say("Back again.", checkpoint_id=late)
    assert "I live in Oslo." in chat.texts()
    assert chat.user.facts() == [] and chat.user.recall("Oslo") == []


def test_an_edit_that_langgraph_refuses_cuts_nothing(memory):
    chat = Talk(memory)
    chat.say("Hello.")
    early = chat.graph.get_state(config()).config
    chat.say("I live in Oslo.")
    with pytest.raises(InvalidUpdateError):
        chat.graph.update_state(early, {"pins": ["x"]}, as_node="no such node")
    assert len(chat.texts()) == 4 and len(chat.user.facts()) == 1
