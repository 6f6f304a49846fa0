"""Threads as a LangGraph server lists them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from earmark.database import Database
from earmark.history import edits
from earmark.stores import threads
from earmark.stores.checkpoints.saver import thread_config
from earmark.types import Json, Thread

_MAX_LISTED = 1000  # The server holds its whole list in memory, and writes it out every few seconds.


@dataclass(frozen=True)
class Overview:
    thread: Thread
    version: object  # Differs whenever the thread does.
    values: Json
    cleared: datetime | None  # When undo or forget last replaced its checkpoints.


def recent_ids(database: Database, user: str) -> list[str]:
    with database.backend.read() as sql:
        ids = [thread.id for thread in threads.of_user(sql, user) if thread.size or thread.name]
    return [*filter(is_uuid, ids)][:_MAX_LISTED]


def is_uuid(thread_id: str) -> bool:
    """A server can name no other thread."""
    try:
        return str(UUID(thread_id)) == thread_id
    except ValueError:
        return False


def changes(
    database: Database, user: str, ids: Collection[str], listed: Mapping[str, object]
) -> dict[str, Overview | None]:
    """The threads that differ from their `listed` version, with None for one that is gone.

    Of those not yet listed, only the user's own count.
    """
    found: dict[str, Overview | None] = {}
    checkpointer = database.checkpointer
    with database.backend.read() as sql:
        for thread_id in ids:
            row, latest = threads.find(sql, thread_id), checkpointer.latest_id(thread_id)
            if row is None:
                if latest is None and thread_id in listed:  # One that has checkpoints is another graph's.
                    found[thread_id] = None
                continue
            version = row.record(), latest
            if listed.get(thread_id) != version and (thread_id in listed or row.user == user):
                values = checkpointer.values(thread_id) if latest else edits.rebuilt_state(sql, row)
                found[thread_id] = Overview(row.record(), version, values, _cleared(database, thread_id))
    return found


def _cleared(database: Database, thread_id: str) -> datetime | None:
    restarts = database.checkpointer.list(thread_config(thread_id), filter={"source": "update", "step": 0})
    return max((datetime.fromisoformat(each.checkpoint["ts"]) for each in restarts), default=None)
