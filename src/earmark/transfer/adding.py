"""Storing the messages that an application hands over, outside any turn."""

from collections.abc import Iterable, Mapping
from datetime import MAXYEAR, MINYEAR, datetime
from typing import Any

from langchain_core.messages import BaseMessage

from earmark.database import Database, owner_for
from earmark.errors import UsageError
from earmark.history import edits
from earmark.learning import timing
from earmark.text.ids import checked_id
from earmark.text.inputs import checked_message
from earmark.types import utc

GivenMessage = Mapping[str, Any] | BaseMessage


def add_messages(
    database: Database, user: str, thread_id: str, messages: Iterable[GivenMessage], *, learn: bool
) -> tuple[int, timing.UrgentRead]:
    """Return how many were new, and any reading that the caller should wait for."""
    thread_id = checked_id(thread_id, "thread_id")
    if isinstance(messages, str | Mapping):
        raise UsageError("messages must be a list of messages")
    checked = [_with_time(message) for message in messages]
    owner = owner_for(user, database.find_thread(thread_id))
    with database.locks.hold(thread_id), database.backend.write(owner) as sql:
        thread = database.open_thread(sql, owner, thread_id, "user")
        added = edits.add_new(database, sql, thread, checked, learn=learn)
    urgent_read = timing.after_messages(database, owner, burst=True) if learn else None
    database.search.catch_up(owner)
    return added, urgent_read


def _with_time(given: GivenMessage) -> edits.Dated:
    if not isinstance(given, Mapping):
        return checked_message(given), None
    time = given.get("time") or None
    if not isinstance(time, datetime | None):
        raise UsageError(f"a message's time must be a datetime, not {type(time).__name__}")
    if time and not MINYEAR < time.year < MAXYEAR:  # In another time zone, it could be no date at all.
        raise UsageError(f"a message's time cannot be in the year {time.year}")
    fields = {key: value for key, value in given.items() if key != "time"}
    if fields.get("id") is not None:
        fields["id"] = checked_id(fields["id"], "a message's id")
    return checked_message(fields), time and utc(time)
