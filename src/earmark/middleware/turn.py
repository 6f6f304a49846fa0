"""A turn inside another agent's loop, where one hook must do what the graph's guard and nodes do."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast
from uuid import uuid4

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from earmark.database import Database
from earmark.graph.build import after_preferences, after_summary, after_trim
from earmark.history import changes, edits
from earmark.models.chat.asking import Steps
from earmark.nodes import admission
from earmark.nodes.agent import Agent
from earmark.nodes.model import model
from earmark.nodes.preferences import resolve_preferences
from earmark.nodes.record import record
from earmark.nodes.run import Run
from earmark.nodes.state import State
from earmark.nodes.summarize import summarize
from earmark.nodes.trim import trim
from earmark.options import depth_of
from earmark.stores import threads, transcript
from earmark.stores.backend import Sql
from earmark.stores.locks.leases import Lease
from earmark.stores.threads import ThreadRow
from earmark.text.messages import text_of
from earmark.types import Json


def admit(
    database: Database, options: Json, default_user: str | None, lease: Lease | None, state: State, agent: Agent | None
) -> Run:
    """Each step is admitted anew. The state is checked as input if an `agent` is about to get it."""
    last = state["messages"][-1] if state["messages"] and state["messages"][-1].type != "human" else None
    inputs = [(agent, state)] if agent else []
    run = admission.admit(database, options, default_user, lease, resuming=last is not None, inputs=inputs)
    after_agent = isinstance(last, AIMessage) and _is_from_another_agent(database, run, last)
    return replace(run, called=depth_of(options) > 1 or after_agent)


def _is_from_another_agent(database: Database, run: Run, message: AIMessage) -> bool:
    """Agents sign their messages with a name. One that is stored already has had its chance of an answer."""
    if not message.name:
        return False
    with database.reading(run.user, run.thread_id) as (sql, thread):
        return not transcript.known(sql, thread, [str(message.id)])


def with_ids(database: Database, run: Run, messages: list[BaseMessage]) -> list[BaseMessage]:
    """Some hosts, such as deepagents, give no id to a message that came as a tuple or a string."""
    lacking = [each for each in messages if not each.id]
    if not lacking:
        return messages
    with database.reading(run.user, run.thread_id) as (sql, thread):
        last = transcript.between(sql, thread, max(0, thread.size - len(lacking)), thread.size)
    # If the last model call failed, its input was stored, but the host never got the ids.
    stored = [each.message for each in last] if last and last[-1].message.type != "ai" else []
    while _said(stored) != _said(lacking[: len(stored)]):
        del stored[0]
    ids = (each.id for each in stored)
    return [each if each.id else each.model_copy(update={"id": next(ids, str(uuid4()))}) for each in messages]


def _said(messages: Sequence[BaseMessage]) -> list[tuple[str, str]]:
    return [(each.type, text_of(each)) for each in messages]


def without_input(database: Database, thread_id: str, state: State) -> State:
    """The update that takes refused input back out of the state, where the host has already put it."""
    with database.backend.read() as sql:
        thread = threads.find(sql, thread_id)
        known = transcript.known(sql, thread, [str(each.id) for each in state["messages"]]) if thread else {}
    held = changes.blank() | (thread.state if thread else {})
    kept = [message for message in state["messages"] if message.id in known]
    return {"messages": kept, "pins": held["pins"], "task": held["task"]}


def caught_up(agent: Agent, run: Run, state: State, *, own_checkpointer: bool, time_travel: bool) -> State:
    """The update that a run's first step needs, if the thread changed in a way that its checkpointer did not see."""
    database = agent.database
    with database.writing(run.user, run.thread_id) as (sql, thread):
        # Undo and forget leave a checkpoint in Earmark's tables. Under another checkpointer, nothing else does.
        if not own_checkpointer and database.checkpointer.clear(thread.id):
            rebuilt = cast(State, edits.rebuilt_state(sql, thread))
            return rebuilt | {"messages": rebuilt["messages"] + _new_input(sql, thread, state["messages"])}
        if time_travel:
            new = _new_input(sql, thread, state["messages"])
            earlier = state | {"messages": [each for each in state["messages"] if each not in new]}
            admission.rewind(database, run, earlier, agent.limit.ceiling)
        elif state.get("cursor") and not thread.size:
            return cast(State, changes.blank())  # The thread was deleted here but not in the host's checkpointer.
    return {}


def _new_input(sql: Sql, thread: ThreadRow, messages: list[BaseMessage]) -> list[BaseMessage]:
    """What follows the last reply or result, and is not stored yet."""
    last = max((index for index, each in enumerate(messages) if isinstance(each, AIMessage | ToolMessage)), default=-1)
    known = transcript.known(sql, thread, [str(each.id) for each in messages[last + 1 :]])
    return [each for each in messages[last + 1 :] if each.id not in known]


def until_reply(
    agent: Agent, run: Run, state: State, given: list[BaseMessage], offered: Sequence[BaseMessage]
) -> Steps[tuple[State, BaseMessage | None]]:
    """Follow the graph's routes to the model's next message. Return the new state without it, and the message.

    `given` is the host's messages, and `offered` is those as earlier middleware would have the model see them.
    """
    state = state | record(agent, run, state)
    while True:
        state |= resolve_preferences(agent, run, state)
        step = after_preferences(agent, run, state)
        if step == "trim":
            state |= trim(agent, run, state)
            step = after_trim(agent, run, state)
        if step == "summarize":
            state |= yield from summarize(agent, run, state)
            step = after_summary(agent, run, state)
        if step != "model":
            return state, None
        update = yield from model(agent, run, state | {"messages": _as_offered(state["messages"], given, offered)})
        replies = update.pop("messages", [])
        state |= update
        if replies:
            return state, replies[0]


def _as_offered(
    window: list[BaseMessage], given: list[BaseMessage], offered: Sequence[BaseMessage]
) -> list[BaseMessage]:
    """The window, with the edits, additions and removals that turn `given` into `offered`."""
    if list(offered) == given:
        return window
    had, has = {each.id: each for each in given}, {each.id: each for each in window}
    # What the window gained from the transcript is older than anything that the host has.
    shown = [each for each in window if each.id not in had]
    for each in offered:
        if each.id not in had:
            shown.append(each)
        elif each.id in has:  # Where the host's copy is stale, as after a forget, so is an edit of it.
            shown.append(each if has[each.id] == had[each.id] else has[each.id])
    return shown


def withdraw(database: Database, run: Run, state: State, reply_id: str | None) -> None:
    """Take back the run's last reply if other middleware has rejected or replaced it."""
    if reply_id and all(message.id != reply_id for message in state["messages"]):
        with database.writing(run.user, run.thread_id) as (sql, thread):
            for place in transcript.known(sql, thread, [reply_id]).values():
                edits.cut(database, sql, thread, place.position, keep_manual=False)
