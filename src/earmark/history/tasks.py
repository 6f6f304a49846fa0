"""Tasks beyond their own thread: listing the unfinished ones, and finding those that a message asks about."""

from datetime import datetime
from typing import NamedTuple

from earmark.access import Access, shared_name_of
from earmark.context import task as rules
from earmark.database import Database
from earmark.history import edits
from earmark.stores import journal, threads, transcript
from earmark.stores.backend import Sql
from earmark.stores.threads import ThreadRow
from earmark.types import Json, Task, from_seconds

_RECENT_THREADS = 500  # A turn looks for tasks in this many of each owner's threads, so that its cost stays flat.
_OFFERED = 3


class Unfinished(NamedTuple):
    thread: ThreadRow
    task: Json


def unfinished(sql: Sql, access: Access, recent: int | None = None) -> list[Unfinished]:
    """Those that no thread has taken over, most recently used first.

    A thread with any incognito turn is left out, since its task may come from that turn.
    """
    own = (owner for owner in access.owners if not shared_name_of(owner))
    found = [each for owner in own for each in threads.with_task(sql, owner, recent)]
    found = [each for each in found if rules.is_unfinished(each.state["task"]) or rules.taken_over(each.state["task"])]
    found = [each for each in found if not transcript.has_private(sql, each)]
    taken = {key for each in found for key in rules.taken_over(each.state["task"])}
    return [
        Unfinished(thread, task)
        for thread in sorted(found, key=lambda each: (each.updated, each.key), reverse=True)
        if rules.is_unfinished(task := thread.state["task"]) and rules.key_of(task) not in taken
    ]


def listed(sql: Sql, access: Access) -> list[Task]:
    """Most recently changed first."""
    records = [rules.record(task, thread.id, last_changed(sql, thread)) for thread, task in unfinished(sql, access)]
    return sorted(records, key=lambda each: each.updated, reverse=True)


def close(database: Database, user: str, thread_id: str) -> None:
    """The tasks that it took over stay taken, or they would be offered again."""
    with database.editing(user, thread_id) as (sql, thread):
        if rules.is_unfinished(task := thread.state.get("task", {})):
            taken = {key: task[key] for key in task if key == rules.TAKEN_OVER}
            edits.note_state(sql, thread, {"task": taken}, manual=True)
            edits.restart(database, sql, thread)


def elsewhere(sql: Sql, access: Access) -> list[Unfinished]:
    """Those that a run may be shown, and may take over."""
    return [each for each in unfinished(sql, access, _RECENT_THREADS) if each.thread.id != access.thread_id]


def asked_about(sql: Sql, access: Access, text: str) -> list[tuple[str, Json, datetime]]:
    """Best first, each with its thread's id and the time when it last changed."""
    found = elsewhere(sql, access)
    if not found:
        return []
    question = rules.Question(text)
    scored = sorted(((question.score(each.task), each) for each in found), key=lambda pair: -pair[0])
    chosen = [each for score, each in scored if score] or (found if question.asks_for_any else [])
    return [(thread.id, task, last_changed(sql, thread)) for thread, task in chosen[:_OFFERED]]


def last_changed(sql: Sql, thread: ThreadRow) -> datetime:
    """The journal has positions and no times, so this is the time of the message before the change."""
    position, last = 0, None
    for change in journal.changes(sql, thread):
        if "task" in change.state and (key := rules.key_of(change.state["task"])) != last:
            if change.manual and change.position == thread.size:
                return from_seconds(thread.updated)
            position, last = change.position, key
    before = transcript.between(sql, thread, position - 1, position)
    return before[0].time if before else from_seconds(thread.created)
