"""A turn inside another agent's loop, where one hook must do what the graph's guard and nodes do."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from earmark.core import changes
from earmark.core.records import Json
from earmark.core.task import check_shape
from earmark.core.window import awaits_reply
from earmark.service import calls, ledger, recording
from earmark.service.assistant import Assistant
from earmark.service.calls import Call
from earmark.service.services import Services
from earmark.service.steps import Steps
from earmark.stores import threads, transcript
from earmark.stores.backend import Lease

State = Mapping[str, Any]


def admit(services: Services, options: Json, default_user: str | None, lease: Lease | None, state: State) -> Call:
    resuming = bool(state["messages"]) and state["messages"][-1].type != "human"
    call, thread = calls.describe(services, options, default_user, resuming=resuming)
    if thread is None:
        calls.claim(services, call)
    return replace(call, lease=lease)


def check_input(assistant: Assistant, call: Call, state: State) -> None:
    check_shape(dict(state))
    with assistant.services.reading(call.user, call.thread_id) as (_, thread):
        assistant.check_room(thread.state, state)


def without_input(services: Services, thread_id: str, state: State) -> Json:
    """The update that takes refused input back out of the state, where the host has already put it."""
    with services.backend.read() as sql:
        thread = threads.find(sql, thread_id)
        known = transcript.known(sql, thread, [message.id for message in state["messages"]]) if thread else {}
    held = changes.blank() | (thread.state if thread else {})
    kept = [message for message in state["messages"] if message.id in known]
    return {"messages": kept, "pins": held["pins"], "task": held["task"]}


def caught_up(services: Services, call: Call, state: State, *, own_checkpointer: bool, time_travel: bool) -> Json:
    """The update that a run's first step needs, if the thread changed in a way that its checkpointer did not see."""
    with services.writing(call.user, call.thread_id) as (sql, thread):
        # Undo and forget leave a checkpoint in Earmark's tables. Under another checkpointer, nothing else does.
        if not own_checkpointer and services.checkpointer.clear(thread.id):
            rebuilt, given = ledger.rebuilt_state(sql, thread), state["messages"]
            last = max(
                (index for index, each in enumerate(given) if isinstance(each, AIMessage | ToolMessage)), default=-1
            )
            known = transcript.known(sql, thread, [message.id for message in given[last + 1 :]])
            return rebuilt | {
                "messages": rebuilt["messages"] + [each for each in given[last + 1 :] if each.id not in known]
            }
        if time_travel:
            recording.rewind(services, sql, thread, state)
        elif state.get("cursor") and not thread.size:
            return changes.blank()  # The thread was deleted here but not in the host's checkpointer.
    return {}


def turn(
    assistant: Assistant, call: Call, state: State, given: list[BaseMessage], offered: Sequence[BaseMessage]
) -> Steps[tuple[Json, BaseMessage | None]]:
    """Everything up to the model's next message. Return the new state without that message, and the message.

    `given` is the host's messages, and `offered` is those as earlier middleware would have the model see them.
    """
    now = dict(state)
    now |= assistant.record(call, now)
    while awaits_reply(now["messages"]):
        now |= assistant.resolve(call, now)
        if assistant.evictions(call, now):
            now |= assistant.trim(call, now)
        if assistant.has_backlog(call, now):
            now |= yield from assistant.summarize(call, now)
        shown = _as_offered(now["messages"], given, offered)
        update = yield from assistant.reply(call, now | {"messages": shown})
        replies = update.pop("messages", [])
        now |= update
        if replies:
            return now, replies[0]
    return now, None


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


def withdraw(services: Services, call: Call, state: State, reply_id: str | None) -> None:
    """Take back the run's last reply if other middleware has rejected or replaced it."""
    if reply_id and all(message.id != reply_id for message in state["messages"]):
        with services.writing(call.user, call.thread_id) as (sql, thread):
            for place in transcript.known(sql, thread, [reply_id]).values():
                ledger.cut(services, sql, thread, place.position, keep_manual=False)


def finish(services: Services, call: Call, state: State, limit: int, *, own_checkpointer: bool) -> None:
    """Store what the host added after the last model call, such as a structured response."""
    if state.get("cursor"):
        recording.record(services, call, state, limit, manual=True)
    if own_checkpointer:
        services.checkpointer.thin(call.thread_id, services.keep_checkpoints)
