"""Keeps the window and the transcript in step.

The transcript is the truth. New messages go into it before they can leave the window, and a state that is behind it
(after a crash, an import or `add_messages`) catches up.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage, SystemMessage, ToolMessage

from earmark.core import changes
from earmark.core.errors import NotFoundError
from earmark.core.messages import calls_of, digest, text_of
from earmark.core.pairing import grouped, interrupted
from earmark.core.records import Json
from earmark.core.redact import is_blanked
from earmark.core.task import after_results
from earmark.core.tokens import count_text
from earmark.service import knowledge, ledger
from earmark.service.calls import Call
from earmark.service.services import Services
from earmark.stores import transcript
from earmark.stores.backend import Sql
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
        after = _starting_point(state, thread)
        seen = after["cursor"].get("seen", after["cursor"]["start"])
        resumed, missed = ledger.unseen(sql, thread, seen)
        start = resumed if resumed > seen else after["cursor"]["start"]

        if missed and all(isinstance(each, ToolMessage) for each in missed):
            given, missed = _with_stored_results(services, sql, thread, given, missed)

        checked = services.checked(thread.key)
        known = {str(each.id): hit[1] for each in given if (hit := checked.get(each.id)) and hit[0] is each}
        unchecked = [message for message in given if message.id not in known]
        known |= transcript.known(sql, thread, [str(message.id) for message in (*unchecked, *missed)])
        fresh = []
        for message in unchecked:
            if (place := known.get(str(message.id))) is None:
                fresh.append(message)
            elif place.digest != digest(message):
                before, kept = _edit(services, sql, thread, call, place.position, message, manual=manual)
                given = [kept if each is message else each for each in given]
                if before.type == "system":
                    after["system"] = [text for text in after["system"] if text != text_of(before)]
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
        if thread.scope == "user" and not call.shared:
            after["cursor"]["private"] = 1
        ledger.note_state(sql, thread, after, manual=manual)

    checked.clear()
    checked.update({each.id: (each, known[str(each.id)]) for each in old})
    update = {key: value for key, value in after.items() if value != state.get(key)}
    window = [message for message in (*old, *fresh) if message.type != "system"]
    if list(map(id, window)) != list(map(id, state.get("messages", ()))):
        update["messages"] = window
    return update


def _starting_point(state: Mapping[str, Any], thread: ThreadRow) -> Json:
    """A state with no cursor has never met this thread, so all but its input comes from the journal."""
    blank = changes.blank()
    if state.get("cursor"):
        return blank | {key: state[key] for key in blank if key in state}
    return blank | thread.state | {key: state[key] for key in blank if state.get(key)}


def _with_stored_results(
    services: Services, sql: Sql, thread: ThreadRow, given: list[BaseMessage], stored: list[BaseMessage]
) -> tuple[list[BaseMessage], list[BaseMessage]]:
    """Tools store their results as they finish. Where the state has them too, its order and its versions win."""
    head = max((index for index, each in enumerate(given) if calls_of(each)), default=len(given))
    held = list(takewhile(lambda each: isinstance(each, ToolMessage), given[head + 1 :]))
    if not held or [each.id for each in held] == [each.id for each in stored]:
        return given, stored
    ledger.drop_tail(services, sql, thread, thread.size - len(stored))
    answered, end = {vars(each)["tool_call_id"] for each in held}, head + 1 + len(held)
    return [*given[:end], *(each for each in stored if vars(each)["tool_call_id"] not in answered), *given[end:]], []


def system_texts(held: Sequence[str], given: Sequence[str], limit: int) -> list[str]:
    """System messages outlive trimming. Old ones give way only when all together pass a quarter of the limit."""
    texts = [text for text in dict.fromkeys([*(each for each in held if each not in given), *given]) if text.strip()]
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


def _edit(
    services: Services, sql: Sql, thread: ThreadRow, call: Call, position: int, message: BaseMessage, *, manual: bool
) -> tuple[BaseMessage, BaseMessage]:
    """Return the stored message, and the one that stands now."""
    (old,) = transcript.between(sql, thread, position, position + 1)
    # A client that resends its own copy of the history must not bring back what was forgotten.
    if is_blanked(old.message) and not manual:
        return old.message, old.message
    entry = ledger.overwrite(services, sql, thread, old, message)
    if isinstance(message, HumanMessage):
        knowledge.retract(sql, thread, [str(message.id)])
        if call.scope != "window":
            knowledge.learn(sql, thread, entry, by_date=True)
    return old.message, message


def earlier_state(services: Services, thread_id: str, checkpoint_id: str) -> Json | None:
    """The state at a checkpoint, or None if that is the latest."""
    if checkpoint_id == services.checkpointer.latest_id(thread_id):
        return None
    saved = services.checkpointer.get_tuple({"configurable": {"thread_id": thread_id, "checkpoint_id": checkpoint_id}})
    if saved is None:
        raise NotFoundError(
            f"thread {thread_id!r} has no checkpoint {checkpoint_id!r}: only the last {services.keep_checkpoints}"
            " are kept (keep_checkpoints in Memory.open), and undo and forget clear them"
        )
    return saved.checkpoint["channel_values"]


def branch(services: Services, call: Call, state: Json, limit: int) -> None:
    """Take the transcript back to an earlier state."""
    with services.writing(call.user, call.thread_id) as (sql, thread):
        rewind(services, sql, thread, state)
        # The state may lie on a branch that was left, whose messages the transcript no longer has. Only the cursor
        # then says that some of them were private.
        private = call.shared and state.get("cursor", {}).get("private")
        record(services, replace(call, scope="thread") if private else call, state, limit, manual=True)


def rewind(services: Services, sql: Sql, thread: ThreadRow, state: Mapping[str, Any]) -> None:
    known = transcript.known(sql, thread, [str(message.id) for message in state.get("messages", ())])
    floor = min(thread.size, state["cursor"]["start"]) if state.get("cursor") else 0
    ledger.cut(services, sql, thread, max([floor, *(each.position + 1 for each in known.values())]), keep_manual=False)
