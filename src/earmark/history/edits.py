"""Changes to a thread's transcript, each with everything that derives from it. All run inside a transaction."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage, SystemMessage

from earmark.access import Access
from earmark.database import Database
from earmark.facts import saving
from earmark.facts.taken_back import TakenBack
from earmark.history import changes, returning
from earmark.learning import intake
from earmark.learning.withholding import off_the_record
from earmark.preferences import saved
from earmark.stores import journal, places, queue, threads, transcript
from earmark.stores.backend import Sql
from earmark.stores.threads import ThreadRow
from earmark.text.ids import storable
from earmark.text.inputs import checked_value
from earmark.text.memory_requests import ON_THE_RECORD
from earmark.text.messages import STAYS_OFF_THE_RECORD, TAKEN_OFF_THE_RECORD, marked, text_of
from earmark.types import Change, Entry, Json

_TITLE_CHARS = 80
_MAX_RESUMED = 500  # Of a longer stretch that the window never saw, the older part goes straight to the summary.

Dated = tuple[BaseMessage, datetime | None]


def title_of(text: str) -> str:
    title = storable(" ".join(text[: _TITLE_CHARS * 4].split()))
    return title if len(title) <= _TITLE_CHARS else title[:_TITLE_CHARS].rsplit(" ", 1)[0] + "…"


def append(
    database: Database, sql: Sql, thread: ThreadRow, messages: Sequence[tuple[BaseMessage, datetime]], *, lasting: bool
) -> list[Entry]:
    """Add messages whose ids the thread does not have yet."""
    entries = [Entry(thread.size + index, message, time, lasting) for index, (message, time) in enumerate(messages)]
    if not entries:
        return []
    transcript.put(sql, thread, entries)
    database.search.add(sql, thread, entries)
    times = [entry.time.timestamp() for entry in entries]
    if thread.size:
        times += [thread.created, thread.updated]
    thread.created, thread.updated = min(times), max(times)
    thread.size += len(entries)
    titles = (title_of(text_of(message)) for message, _ in messages if isinstance(message, HumanMessage))
    thread.title = thread.title or next(titles, "")
    threads.save(sql, thread)
    _mark_off_the_record(database, sql, thread, [entry for entry in entries if entry.message.type == "human"])
    return entries


def _mark_off_the_record(database: Database, sql: Sql, thread: ThreadRow, said: Sequence[Entry]) -> None:
    """A bare request covers the user's message before or after it, however many tool calls lie between."""
    last = transcript.last_before(sql, thread, "user", said[0].position) if said else None
    for entry in said:
        asked, text = off_the_record(text_of(last.message)) if last else set(), text_of(entry.message)
        if last and "last" in off_the_record(text):
            _take_off_the_record(database, sql, thread, last, entry.position)
        goes_on = "all that follow" in asked or (last and STAYS_OFF_THE_RECORD in last.message.response_metadata)
        last = entry
        if goes_on and not ON_THE_RECORD.search(text.lower()):
            last = _mark(sql, thread, _mark(sql, thread, entry, STAYS_OFF_THE_RECORD), TAKEN_OFF_THE_RECORD)
        elif "next" in asked:
            last = _mark(sql, thread, entry, TAKEN_OFF_THE_RECORD)


def _take_off_the_record(database: Database, sql: Sql, thread: ThreadRow, said: Entry, stop: int) -> None:
    """Mark a turn, which may have been read already, and its copies in forks. It ends before the position `stop`."""
    ids = [str(each.message.id) for each in transcript.between(sql, thread, said.position, stop)]
    for holder in transcript.threads_with(sql, thread.user, ids[0], said.time):
        if each := threads.find(sql, holder):
            for entry in transcript.by_ids(sql, each, ids):
                _mark(sql, each, entry, TAKEN_OFF_THE_RECORD)
            retract(database, sql, each, ids[:1])


def _mark(sql: Sql, thread: ThreadRow, entry: Entry, key: str) -> Entry:
    entry = replace(entry, message=marked(entry.message, key))
    transcript.put(sql, thread, [entry])
    return entry


def add_new(
    database: Database, sql: Sql, thread: ThreadRow, messages: Sequence[Dated], *, learn: bool, resent: bool = False
) -> int:
    """Add messages from outside a turn, skipping known ids. One with no time is said now, unless it is `resent`."""
    now, dated = database.now(), {message.id for message, time in messages if time}
    seen = set(transcript.known(sql, thread, [str(message.id) for message, _ in messages]))
    fresh = []
    for message, time in messages:
        if message.id not in seen:
            seen.add(str(message.id))
            fresh.append(Entry(0, message, time or now, True))
    kept = [(each.message, each.time) for each in returning.dated(sql, thread.user, fresh, now, only=dated)]
    for entry in append(database, sql, thread, kept, lasting=thread.scope == "user"):
        if learn:
            intake.take_in(database, sql, thread, entry, late=entry.message.id in dated, resent=resent)
    return len(kept)


def overwrite(database: Database, sql: Sql, thread: ThreadRow, old: Entry, message: BaseMessage) -> Entry:
    entry = replace(old, message=message)
    database.search.remove(sql, thread, entry.position, entry.position + 1)
    transcript.put(sql, thread, [entry])
    database.search.add(sql, thread, [entry])
    if isinstance(message, HumanMessage) and thread.title == title_of(text_of(old.message)):
        thread.title = title_of(text_of(message))
        threads.save(sql, thread)
    return entry


def note_gone(database: Database, sql: Sql, thread: ThreadRow, start: int, *, from_files: bool) -> None:
    """Keep the turns from `start` on from coming back in a client's copy of the thread, and if asked, in a file's."""
    said = [each.message for each in transcript.entries(sql, thread, start) if each.message.type == "human"]
    turns = [(thread.id, text_of(each)) for each in said]
    turns += [(str(each.id), "") for each in said if from_files]
    TakenBack(sql, thread.user).note_turns(turns, queue.next_said(sql, thread.user, database.now()))


def cut(
    database: Database, sql: Sql, thread: ThreadRow, start: int, *, keep_manual: bool, undo: bool = False
) -> dict[str, int]:
    """Take back the messages from `start` on, and all that they changed or taught."""
    counts = {"passages": database.search.remove(sql, thread, start, thread.size)}
    ids = transcript.cut(sql, thread, start)
    queue.remove(sql, thread.key, start, thread.size)
    counts |= {"messages": len(ids), "receipts": journal.cut_receipts(sql, thread, start)}
    counts |= retract(database, sql, thread, ids, undo=undo)
    thread.size = start
    thread.title = thread.title if transcript.latest(sql, thread, "user", 1) else ""
    set_journal(sql, thread, changes.rewound(journal.changes(sql, thread), start, keep_manual=keep_manual))
    return counts


def retract(
    database: Database, sql: Sql, thread: ThreadRow, message_ids: Sequence[str], *, undo: bool = False
) -> dict[str, int]:
    """Take back what these messages taught."""
    counts = saving.retract(sql, thread, message_ids, undo=undo)
    if counts["facts"]:
        database.search.drop_fact_vectors(sql, thread.user)
    return counts


def drop_tail(database: Database, sql: Sql, thread: ThreadRow, start: int) -> None:
    """Delete last messages from which nothing derives yet."""
    database.search.remove(sql, thread, start, thread.size)
    transcript.cut(sql, thread, start)
    thread.size = start
    threads.save(sql, thread)


def set_journal(sql: Sql, thread: ThreadRow, replacement: Sequence[Change]) -> None:
    journal.replace_changes(sql, thread, replacement)
    thread.state = changes.total(replacement)
    threads.save(sql, thread)


def note_state(sql: Sql, thread: ThreadRow, state: Mapping[str, Any], *, manual: bool = False) -> None:
    if changed := changes.difference(thread.state, state):
        journal.add_change(sql, thread, Change(thread.size, manual, changed))
        thread.state = thread.state | changed
        threads.save(sql, thread)


def unseen(sql: Sql, thread: ThreadRow, seen: int) -> tuple[int, list[BaseMessage]]:
    """The messages from position `seen` on, or as many as a window can take, and where they start."""
    start = max(seen, thread.size - _MAX_RESUMED)
    entries = transcript.between(sql, thread, start, thread.size) if start < thread.size else []
    return start, [entry.message for entry in entries if not isinstance(entry.message, SystemMessage)]


def _kept_request(sql: Sql, thread: ThreadRow, start: int) -> list[BaseMessage]:
    """When a turn's tool rounds outgrow the window, the first of them leave it, but the user's request stays."""
    asked = transcript.last_before(sql, thread, "user", start)
    if asked is None:
        return []
    later = (receipt for position, receipt in journal.receipts(sql, thread).items() if position >= asked.position)
    return [] if any(asked.message.id in receipt["evicted"] for receipt in later) else [asked.message]


def rebuilt_state(sql: Sql, thread: ThreadRow) -> Json:
    """The graph's state, from the transcript and the journal alone."""
    state = changes.blank() | thread.state
    start, window = unseen(sql, thread, state["cursor"]["start"])
    if start and window and not isinstance(window[0], HumanMessage):
        window = [*_kept_request(sql, thread, start), *window]
    return state | {
        "messages": window,
        "task": checked_value(state["task"]),  # The journal can hold numbers that a checkpoint cannot.
        "cursor": state["cursor"] | {"start": start, "seen": thread.size},
        "preferences": saved.in_force(sql, Access(thread.user, thread.id, thread.scope)),
        "receipt": journal.last_receipt(sql, thread),
    }


def restart(database: Database, sql: Sql, thread: ThreadRow, scrub: Callable[[Json], Json] = dict) -> None:
    """Replace the thread's checkpoints with one made from its transcript. A host agent's own keys carry over."""
    state = rebuilt_state(sql, thread)
    others = {key: value for key, value in database.checkpointer.values(thread.id).items() if key not in state}
    database.checkpointer.restart(thread.id, scrub(others) | state)


def copy(database: Database, sql: Sql, source: ThreadRow, thread_id: str) -> ThreadRow:
    """A new thread with the same transcript, journal and thread-level memory."""
    target = database.open_thread(sql, source.user, thread_id, source.scope)
    places.fork(database.backend, sql, source, target)
    for page in transcript.pages(sql, source):
        database.search.add(sql, target, page)
        queue.add_read(sql, target, [each.position for each in page if each.message.type == "human"])
    saving.copy(sql, source, target)
    target.title, target.size, target.state = source.title, source.size, source.state
    threads.save(sql, target)
    return target


def rewind(database: Database, sql: Sql, thread: ThreadRow, state: Mapping[str, Any]) -> None:
    """Take the transcript back to what an earlier state had seen."""
    known = transcript.known(sql, thread, [str(message.id) for message in state.get("messages", ())])
    floor = min(thread.size, state["cursor"]["start"]) if state.get("cursor") else 0
    cut(database, sql, thread, max([floor, *(each.position + 1 for each in known.values())]), keep_manual=False)
