"""Keeps the window and the transcript in step.

The transcript is the truth. New messages go into it before they can leave the window, and a state that is behind it
(after a crash, an import or `add_messages`) catches up.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from langchain_core.messages import BaseMessage, HumanMessage, ToolMessage

from earmark.access import Access
from earmark.context.pairing import grouped, interrupted, unanswered
from earmark.database import Database
from earmark.history import edits
from earmark.history.redact import would_restore
from earmark.learning import intake
from earmark.stores import transcript, waiting_calls
from earmark.stores.backend import Sql
from earmark.stores.threads import ThreadRow
from earmark.stores.transcript import Stored
from earmark.text.messages import (
    STAYS_OFF_THE_RECORD,
    TAKEN_OFF_THE_RECORD,
    calls_of,
    digest,
    marked,
    not_for_learning,
    teaches,
    text_of,
)
from earmark.types import Cursor


@dataclass(frozen=True)
class Reconciled:
    known: list[BaseMessage]  # What the transcript has and the window keeps, in the transcript's order.
    new: list[BaseMessage]  # What the transcript lacks.
    missed: list[BaseMessage]  # Those of `known` that the state lacked.
    start: int  # The position where the window begins.
    edited: list[BaseMessage]  # Stored messages as they were before the state's edit of them.
    system: list[str]  # The texts of the state's system messages.


def reconcile(
    database: Database,
    sql: Sql,
    thread: ThreadRow,
    access: Access,
    messages: Sequence[BaseMessage],
    cursor: Cursor,
    *,
    continuing: bool,
    manual: bool,
) -> Reconciled:
    """Sort a state's messages into known and new, and store its edits of known ones.

    A state is `continuing` if it has met this thread before. A `manual` update comes from `update_state`.
    """
    given, seen = list(messages), cursor.get("seen", cursor["start"])
    resumed, missed = edits.unseen(sql, thread, seen)
    start = resumed if resumed > seen else cursor["start"]
    if missed and all(isinstance(each, ToolMessage) for each in missed):
        given, missed = _with_stored_results(database, sql, thread, given, missed)

    places = transcript.known(sql, thread, [str(message.id) for message in (*given, *missed)])
    new, edited = [], []
    for index, message in enumerate(given):
        if (place := places.get(str(message.id))) is None:
            new.append(message)
        elif place.digest != digest(message):
            before, given[index] = _edit(database, sql, thread, access, place.position, message, manual=manual)
            edited.append(before)
    known = _in_window(given, missed, places, start, keep_first=continuing and resumed <= seen)
    system = [text_of(message) for message in given if message.type == "system"]
    return Reconciled(known, new, missed, start, edited, system)


def _with_stored_results(
    database: Database, sql: Sql, thread: ThreadRow, given: list[BaseMessage], stored: list[BaseMessage]
) -> tuple[list[BaseMessage], list[BaseMessage]]:
    """Tools store their results as they finish. If the state has results too, keep its order and its copies."""
    head = max((index for index, each in enumerate(given) if calls_of(each)), default=len(given))
    held = list(takewhile(lambda each: isinstance(each, ToolMessage), given[head + 1 :]))
    if not held or [each.id for each in held] == [each.id for each in stored]:
        return given, stored
    edits.drop_tail(database, sql, thread, thread.size - len(stored))
    answered, end = {vars(each)["tool_call_id"] for each in held}, head + 1 + len(held)
    return [*given[:end], *(each for each in stored if vars(each)["tool_call_id"] not in answered), *given[end:]], []


def _in_window(
    given: Sequence[BaseMessage],
    missed: Sequence[BaseMessage],
    known: dict[str, Stored],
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


def with_interrupted(
    sql: Sql, thread: ThreadRow, old: Sequence[BaseMessage], fresh: Sequence[BaseMessage]
) -> list[BaseMessage]:
    """The fresh messages, with a result added for each unanswered tool call, in them or just before them."""
    results = sum(1 for _ in takewhile(lambda message: isinstance(message, ToolMessage), reversed(old)))
    last = old[-results - 1 :]
    closed: list[BaseMessage] = []
    for group in grouped([*last, *fresh]):
        waiting = waiting_calls.of_message(sql, thread, str(group[0].id)) if unanswered(group) else ()
        closed += [*group, *interrupted(group, waiting)]
    return closed[len(last) :]


def _edit(
    database: Database,
    sql: Sql,
    thread: ThreadRow,
    access: Access,
    position: int,
    message: BaseMessage,
    *,
    manual: bool,
) -> tuple[BaseMessage, BaseMessage]:
    """Store an edit. Return the message as it was, and as it is now."""
    old = transcript.at(sql, thread, position)
    # A client that resends its own copy of the history must not bring back what was forgotten.
    if would_restore(old.message, message) and not manual:
        return old.message, old.message
    # The new words are as private as the stricter of the message and the call that edits it.
    if isinstance(old.message, HumanMessage) and not (teaches(old.message) and access.learn):
        message = not_for_learning(message)
    for key in old.message.response_metadata.keys() & {TAKEN_OFF_THE_RECORD, STAYS_OFF_THE_RECORD}:
        message = marked(message, key)
    entry = edits.overwrite(database, sql, thread, replace(old, lasting=old.lasting and access.lasting), message)
    if isinstance(message, HumanMessage):
        edits.retract(database, sql, thread, [str(message.id)])
        if access.learns:
            intake.take_in(database, sql, thread, entry, late=True)
    return old.message, message
