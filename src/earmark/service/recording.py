"""Keeps the window and the transcript in step.

The transcript is the truth. New messages go into it before they can leave the window, and a state that is behind it
(after a crash, an import or `add_messages`) catches up.
"""

from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage, SystemMessage, ToolMessage

from earmark.core import changes
from earmark.core.errors import NotFoundError
from earmark.core.messages import calls_of, digest, text_of
from earmark.core.pairing import grouped, interrupted, unanswered
from earmark.core.records import Json
from earmark.core.task import after_results
from earmark.core.tokens import count_text
from earmark.service import knowledge, ledger
from earmark.service.calls import Call
from earmark.service.services import Services
from earmark.stores import transcript
from earmark.stores.backend import Sql
from earmark.stores.checkpointer import thread_config
from earmark.stores.threads import ThreadRow
from earmark.stores.transcript import Known


def record(services: Services, call: Call, state: Mapping[str, Any], limit: int, *, manual: bool = False) -> Json:
    """Store what is new in the state, and return the keys that change. `messages` is then the whole window.

    A `manual` update comes between steps, so its open tool calls may still run and are left open.
    """
    if call.lease:
        call.lease.check()
    given: list[BaseMessage] = list(state.get("messages", ()))
    with services.writing(call.user, call.thread_id) as (sql, thread):
        if state.get("cursor"):
            after = changes.blank() | {key: state[key] for key in changes.blank() if key in state}
        else:
            after = changes.blank() | thread.state
            after |= {key: state[key] for key in after if state.get(key)}
        seen = after["cursor"].get("seen", after["cursor"]["start"])
        resumed, missed = ledger.unseen(sql, thread, seen)
        start = resumed if resumed > seen else after["cursor"]["start"]

        known = transcript.known(sql, thread, [str(message.id) for message in (*given, *missed)])
        fresh = []
        for message in given:
            if (place := known.get(str(message.id))) is None:
                fresh.append(message)
            elif place.digest != digest(message):
                _edit(services, sql, thread, call, place.position, message)
        old = _in_window(given, missed, known, start, keep_first=bool(state.get("cursor")) and resumed <= seen)

        system = [text_of(message) for message in given if message.type == "system"]
        # Many clients send their system message on every turn; once is enough for the transcript.
        fresh = [each for each in fresh if not (isinstance(each, SystemMessage) and text_of(each) in after["system"])]
        after["system"] = system_texts(after["system"], system, limit)
        if not manual:
            fresh = _with_interrupted(old, fresh)

        now = services.now()
        for entry in ledger.append(services, sql, thread, [(each, now) for each in fresh], shared=call.shared):
            if isinstance(entry.message, HumanMessage) and call.scope != "window":
                knowledge.learn(sql, thread, entry)
        results = [*missed, *fresh] if state.get("cursor") else fresh
        after["task"], after["pins"] = after_results(after["task"], after["pins"], results)
        after["cursor"] = after["cursor"] | {"start": start, "seen": thread.size}
        ledger.note_state(sql, thread, after, manual=manual)

    update = {key: value for key, value in after.items() if value != state.get(key)}
    window = [message for message in (*old, *fresh) if message.type != "system"]
    if [message.id for message in window] != [message.id for message in given]:
        update["messages"] = window
    return update


def system_texts(held: Sequence[str], given: Sequence[str], limit: int) -> list[str]:
    """System messages outlive trimming. Old ones give way only when all together pass a quarter of the limit."""
    texts = list(dict.fromkeys(text for text in (*held, *given) if text.strip()))
    while given and texts and texts[0] not in given and sum(map(count_text, texts)) > limit // 4:
        del texts[0]
    return texts


def _in_window(
    given: Sequence[BaseMessage],
    missed: Sequence[BaseMessage],
    known: dict[str, Known],
    start: int,
    *,
    keep_first: bool,
) -> list[BaseMessage]:
    """The known messages in transcript order, without those that had left the window and were sent again.

    The window's own messages come first and in order, and may lie before `start`, as a long turn's request does.
    """
    kept, last = {str(message.id): message for message in missed}, -1
    for message in given:
        if place := known.get(str(message.id)):
            if place.position >= start or (keep_first and place.position > last):
                kept[str(message.id)] = message
            last = max(last, place.position)
    return sorted(kept.values(), key=lambda message: known[str(message.id)].position)


def _with_interrupted(old: Sequence[BaseMessage], fresh: Sequence[BaseMessage]) -> list[BaseMessage]:
    """The fresh messages, with a result for each call that the window's last group or they themselves left open."""
    results = sum(1 for _ in takewhile(lambda message: isinstance(message, ToolMessage), reversed(old)))
    last = old[-results - 1 :]
    closed = [message for group in grouped([*last, *fresh]) for message in (*group, *interrupted(group))]
    return closed[len(last) :]


def _edit(services: Services, sql: Sql, thread: ThreadRow, call: Call, position: int, message: BaseMessage) -> None:
    (old,) = transcript.between(sql, thread, position, position + 1)
    entry = ledger.overwrite(services, sql, thread, old, message)
    if isinstance(message, HumanMessage):
        knowledge.retract(sql, thread, [str(message.id)])
        if call.scope != "window":
            knowledge.learn(sql, thread, entry, by_date=True)


def rescue_results(services: Services, call: Call) -> None:
    """Keep the results of tools that finished in a step that did not. New input makes LangGraph discard them."""
    with services.reading(call.user, call.thread_id) as (sql, thread):
        last = transcript.between(sql, thread, thread.size - 1, thread.size)
    if not (last and calls_of(last[0].message)):
        return
    saved = services.checkpointer.get_tuple(thread_config(thread.id))
    writes = [value for _, channel, value in (saved and saved.pending_writes) or () if channel == "messages"]
    results = {
        message.tool_call_id: message
        for value in writes
        for message in (value if isinstance(value, list) else [value])
        if isinstance(message, ToolMessage) and message.id
    }
    finished = [results[each["id"]] for each in unanswered([last[0].message]) if each["id"] in results]
    with services.writing(call.user, thread.id) as (sql, thread):
        ledger.append(services, sql, thread, [(message, services.now()) for message in finished], shared=call.shared)


def branch(services: Services, call: Call, checkpoint_id: str, limit: int) -> None:
    """Before going on from an earlier checkpoint, take the transcript back to it."""
    if checkpoint_id == services.checkpointer.latest_id(call.thread_id):
        return
    saved = services.checkpointer.get_tuple(
        {"configurable": {"thread_id": call.thread_id, "checkpoint_id": checkpoint_id}}
    )
    if saved is None:
        raise NotFoundError(
            f"thread {call.thread_id!r} has no checkpoint {checkpoint_id!r}: only the last {services.keep_checkpoints}"
            " are kept (keep_checkpoints in Memory.open), and undo and forget clear them"
        )
    state = saved.checkpoint["channel_values"]
    with services.writing(call.user, call.thread_id) as (sql, thread):
        rewind(services, sql, thread, state)
        # The checkpoint may lie on a branch that was left, whose messages the transcript no longer has.
        record(services, call, state, limit, manual=True)


def rewind(services: Services, sql: Sql, thread: ThreadRow, state: Mapping[str, Any]) -> None:
    known = transcript.known(sql, thread, [str(message.id) for message in state.get("messages", ())])
    floor = min(thread.size, state["cursor"]["start"]) if state.get("cursor") else 0
    ledger.cut(services, sql, thread, max([floor, *(each.position + 1 for each in known.values())]), keep_manual=False)
