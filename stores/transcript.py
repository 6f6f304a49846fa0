"""Every message of every thread, whole and in order."""

import json
import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import chain
from typing import Any, NamedTuple

from earmark.stores.backend import Sql, among
from earmark.stores.threads import ThreadRow
from earmark.text.messages import digest, dumps, from_json, role_of, to_json
from earmark.types import Entry, from_seconds

_PAGE = 500


class Stored(NamedTuple):
    position: int
    digest: str


def put(sql: Sql, thread: ThreadRow, entries: Sequence[Entry]) -> None:
    """Add entries, or replace the messages at their positions."""
    sql.many(
        "INSERT INTO messages (thread, position, time, shared, id, role, digest, body) VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
        " ON CONFLICT (thread, position) DO UPDATE SET role = excluded.role, digest = excluded.digest,"
        " body = excluded.body, shared = excluded.shared",
        [
            (thread.key, entry.position, entry.time.timestamp(), int(entry.lasting), *_columns(entry))
            for entry in entries
        ],
    )


def _columns(entry: Entry) -> tuple[str | None, str, str, str]:
    body = to_json(entry.message)
    del body["kind"], body["id"]
    return entry.message.id, role_of(entry.message), digest(entry.message), dumps(body)


_SELECT = "SELECT position, id, role, time, shared, body FROM messages WHERE thread = ? AND"


def _entries(rows: Sequence[tuple[Any, ...]]) -> list[Entry]:
    return [
        Entry(position, from_json({**json.loads(body), "kind": role, "id": id_}), from_seconds(time), bool(shared))
        for position, id_, role, time, shared, body in rows
    ]


def _select(sql: Sql, thread_key: int, condition: str, *parameters: object) -> list[Entry]:
    return _entries(sql.rows(f"{_SELECT} {condition}", thread_key, *parameters))


def between(sql: Sql, thread: ThreadRow, start: int, stop: int) -> list[Entry]:
    return _select(sql, thread.key, "position >= ? AND position < ? ORDER BY position", start, stop)


def at(sql: Sql, thread: ThreadRow, position: int) -> Entry:
    """For a position that the thread is known to have."""
    (entry,) = between(sql, thread, position, position + 1)
    return entry


def entries(sql: Sql, thread: ThreadRow, start: int = 0) -> Iterator[Entry]:
    return chain.from_iterable(pages(sql, thread, start))


def pages(sql: Sql, thread: ThreadRow, start: int = 0) -> Iterator[list[Entry]]:
    """The whole transcript, without holding all of it in memory."""
    for position in range(start, thread.size, _PAGE):
        yield between(sql, thread, position, position + _PAGE)


def by_id(sql: Sql, thread: ThreadRow, message_id: str) -> Entry | None:
    return next(iter(_select(sql, thread.key, "id = ?", message_id)), None)


def by_ids(sql: Sql, thread: ThreadRow, ids: Sequence[str]) -> list[Entry]:
    return _entries(among(sql, f"{_SELECT} id IN", [thread.key], ids))


def latest(sql: Sql, thread: ThreadRow, role: str, count: int) -> list[Entry]:
    """Newest first."""
    return _select(sql, thread.key, "role = ? ORDER BY position DESC LIMIT ?", role, count)


def containing(sql: Sql, user: str, text: str, limit: int) -> list[tuple[int, Entry]]:
    """The user's newest messages whose stored form holds a text, each with its thread's key. It reads them all."""
    pattern = "%" + re.sub("[!%_]", r"!\g<0>", dumps(text)[1:-1]) + "%"
    statement = (
        "SELECT thread, position, id, role, time, shared, body FROM messages WHERE LOWER(body) LIKE LOWER(?) ESCAPE '!'"
        " AND thread IN (SELECT key FROM threads WHERE user_id = ?) ORDER BY time DESC LIMIT ?"
    )
    return [(row[0], _entries([row[1:]])[0]) for row in sql.rows(statement, pattern, user, limit)]


def threads_with(sql: Sql, user: str, message_id: str, time: datetime) -> list[str]:
    """The ids of the user's threads that have this message. A fork's copy has the original's id and time."""
    statement = (
        "SELECT t.id FROM threads t JOIN messages m ON m.thread = t.key WHERE t.user_id = ? AND m.id = ? AND m.time = ?"
    )
    return [thread_id for (thread_id,) in sql.rows(statement, user, message_id, time.timestamp())]


def has_private(sql: Sql, thread: ThreadRow) -> bool:
    return bool(sql.rows("SELECT 1 FROM messages WHERE thread = ? AND shared = 0 LIMIT 1", thread.key))


def last_before(sql: Sql, thread: ThreadRow, role: str, position: int) -> Entry | None:
    condition = "role = ? AND position < ? ORDER BY position DESC LIMIT 1"
    return next(iter(_select(sql, thread.key, condition, role, position)), None)


def known(sql: Sql, thread: ThreadRow, ids: Sequence[str]) -> dict[str, Stored]:
    rows = among(sql, "SELECT id, position, digest FROM messages WHERE thread = ? AND id IN", [thread.key], ids)
    return {message_id: Stored(position, digest) for message_id, position, digest in rows}


def cut(sql: Sql, thread: ThreadRow, start: int) -> list[str]:
    """Delete the messages from `start` on, and return their ids."""
    rows = sql.rows("DELETE FROM messages WHERE thread = ? AND position >= ? RETURNING id", thread.key, start)
    return [message_id for (message_id,) in rows]
