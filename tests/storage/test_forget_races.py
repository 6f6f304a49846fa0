"""Forgetting holds while other turns, projects and graphs are at work."""

import threading
from concurrent.futures import ThreadPoolExecutor
from typing import TypedDict

import pytest
from langchain_core.messages import HumanMessage
from langchain_core.tools import tool
from langgraph.graph import START, StateGraph

from earmark import build_graph
from earmark.memory import database_of
from earmark.stores.locks.thread_locks import Claim
from earmark.testing import tool_call
from talk import Talk, build_agent, config, flat, said

SECRET = "Quixbarrow"
REMOVALS = pytest.mark.parametrize(
    "remove", [lambda user: user.forget(SECRET), lambda user: user.erase()], ids=["forget", "erase"]
)


def everything(memory):
    user = memory.user("ana")
    return repr(
        [user.history(), [user.transcript(each.id) for each in user.threads()], *memory.checkpointer.list(None)]
    )


@REMOVALS
@pytest.mark.parametrize("build", [build_graph, build_agent])
def test_a_thread_that_begins_and_repeats_the_text_while_the_removal_waits(memory, build, remove, monkeypatch):
    running, waiting, go_on = threading.Event(), threading.Event(), threading.Event()

    def respond(messages):
        if said(messages) == "Take your time.":
            running.set()
            go_on.wait(30)
        return f"In {SECRET}." if SECRET in flat(messages) else "Noted."

    def attempt(claim, attempt=Claim.attempt):
        return attempt(claim) or waiting.set()

    chat = Talk(memory, respond, build=build)
    chat.user.add_messages("old", [HumanMessage(f"The heron boat is moored at {SECRET}.")])
    monkeypatch.setattr(Claim, "attempt", attempt)
    with ThreadPoolExecutor(2) as pool:
        slow = pool.submit(chat.say, "Take your time.", "slow")
        running.wait(30)
        removal = pool.submit(remove, chat.user)
        waiting.wait(30)
        assert SECRET in chat.say("Where is the heron boat moored?", "new")["messages"][-1].text
        go_on.set()
    assert slow.result() and removal.result().remaining is None
    assert SECRET not in everything(memory)


@REMOVALS
def test_a_users_projects_are_covered_and_a_project_covers_only_itself(memory, remove):
    chat = Talk(memory)
    for project in (None, "a", "b"):
        chat.say(f"I live in {SECRET}.", f"in {project}", project=project)
    remove(memory.user("ana", project="a"))
    assert SECRET in chat.texts("in None")[0] and SECRET in chat.texts("in b")[0]
    remove(chat.user)
    assert SECRET not in everything(memory) + repr(memory.user("ana", project="b").history())


class Note(TypedDict):
    note: str


def own_graph(memory, step=lambda state: state):
    return StateGraph(Note).add_node("step", step).add_edge(START, "step").compile(memory.checkpointer)


def test_another_graphs_threads_are_named_by_forget_and_deleted_by_erase(memory):
    graph, ana = own_graph(memory), memory.user("ana")
    graph.invoke({"note": SECRET}, config("hers"))
    graph.invoke({"note": SECRET}, config("by context", None), context={"user_id": "ana"})
    graph.invoke({"note": "Harmless"}, config("other"))
    graph.invoke({"note": SECRET}, config("his", "bo"))
    with pytest.warns(RuntimeWarning, match="delete_thread"):
        assert "in 'by context', 'hers':" in ana.forget(SECRET).remaining
    assert ana.erase().remaining is None
    assert {each.config["configurable"]["thread_id"] for each in memory.checkpointer.list(None)} == {"his"}


def test_erase_names_a_thread_of_another_graph_that_two_users_share(memory):
    for user in ("ana", "bo"):
        own_graph(memory).invoke({"note": user}, config("both", user))
    with pytest.warns(RuntimeWarning, match="'both'"):
        assert memory.user("ana").erase().remaining
    assert own_graph(memory).get_state(config("both")).values == {"note": "bo"}


def test_another_graphs_run_saves_nothing_after_an_erase(memory):
    graph = own_graph(memory, lambda state: memory.user("ana").erase() and state)
    assert graph.invoke({"note": SECRET}, config(), durability="sync") == {"note": SECRET}
    assert database_of(memory).checkpointer.contents("t") == []


def test_a_result_that_was_cut_inside_the_text_leaves_the_task(memory):
    @tool
    def fetch() -> str:
        """Fetch."""
        return "x" * 594 + " 14 Rua das Amendoeiras"

    chat = Talk(memory, lambda messages: tool_call("fetch") if messages[-1].type == "human" else "Done.", tools=[fetch])
    assert chat.say("Go.")["task"]["last_result"].endswith("14 […]")
    chat.user.forget("14 Rua das Amendoeiras")
    assert chat.state()["task"] == {"last_tool": "fetch"}


def test_a_note_that_retells_the_text_leaves_the_later_notes_too(memory):
    notes = iter(["They live in that odd village", "Bring boots"])
    chat = Talk(memory, lambda m: tool_call("update_task", notes=next(notes)) if m[-1].type == "human" else "Noted.")
    chat.say(f"I live in {SECRET}.")
    assert "odd village" in chat.say("It is muddy.")["task"]["notes"]
    chat.user.forget(SECRET)
    assert chat.state()["task"] == {"notes": "Bring boots"}


def test_an_edit_of_a_message_with_an_ellipsis_is_stored(memory):
    chat = Talk(memory)
    chat.say([HumanMessage("He wrote […] twice.", id="m")])
    chat.say([HumanMessage("He wrote it twice.", id="m"), HumanMessage("Thanks.")])
    assert chat.texts()[0] == "He wrote it twice."
