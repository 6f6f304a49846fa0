"""The messages that clients of the OpenAI endpoint have sent or been given, as keyed digests and never as text.

A row outlives its message, so that a client's copy of what was deleted is recognized. A message that was only replaced,
by an edit or a regenerate, may come back from the client. Forgetting ends that, since nobody knows what those said.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from earmark.stores.backend import Sql, among
from earmark.stores.threads import ThreadRow


class Sent(NamedTuple):
    replies: int  # How many times Earmark gave it as its reply.
    thread_id: str | None  # None if the thread is gone.
    position: int | None  # None if the message is gone.
    replaced: bool


def _by(column: str, sql: Sql, owner: str, values: Sequence[str]) -> dict[str, list[Sent]]:
    statement = (
        f"SELECT s.thread, s.{column}, s.replies, t.id, m.position, t.key = r.thread FROM sent_messages s"
        " LEFT JOIN threads t ON t.key = s.thread LEFT JOIN messages m ON m.thread = s.thread AND m.id = s.message_id"
        " LEFT JOIN replaced_messages r ON (r.user_id, r.thread, r.message_id) = (s.user_id, s.thread, s.message_id)"
        f" WHERE s.user_id = ? AND s.{column} IN"
    )
    found = defaultdict(list)
    for _, value, *fields in sorted(among(sql, statement, [owner], values), key=lambda row: -row[0]):
        found[value].append(Sent(*fields))
    return found


def by_path(sql: Sql, owner: str, paths: Sequence[str]) -> dict[str, list[Sent]]:
    """A path stands for a message with all those before it. The newest thread's row comes first."""
    return _by("path", sql, owner, paths)


def by_digest(sql: Sql, owner: str, digests: Sequence[str]) -> dict[str, list[Sent]]:
    return _by("digest", sql, owner, digests)


def add(sql: Sql, thread: ThreadRow, rows: Sequence[tuple[str, str, str, int]]) -> None:
    """Each row has a path, a digest, the message's id, and 1 if it is a new reply."""
    sql.many(
        "INSERT INTO sent_messages (user_id, thread, path, digest, message_id, replies) VALUES (?, ?, ?, ?, ?, ?)"
        " ON CONFLICT (user_id, path, thread) DO UPDATE SET message_id = excluded.message_id,"
        " replies = sent_messages.replies + excluded.replies",
        [(thread.user, thread.key, *row) for row in rows],
    )
    statement = "DELETE FROM replaced_messages WHERE user_id = ? AND thread = ? AND message_id = ?"
    sql.many(statement, [(thread.user, thread.key, row[2]) for row in rows])


def move(sql: Sql, thread: ThreadRow, paths: Iterable[tuple[str, str]]) -> None:
    """Each pair has an old path and its new one."""
    statement = "UPDATE sent_messages SET path = ? WHERE user_id = ? AND thread = ? AND path = ?"
    sql.many(statement, [(new, thread.user, thread.key, old) for old, new in paths])


def note_replaced(sql: Sql, thread: ThreadRow, message_ids: Sequence[str]) -> None:
    statement = "INSERT INTO replaced_messages (user_id, thread, message_id) VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
    sql.many(statement, [(thread.user, thread.key, each) for each in message_ids])
