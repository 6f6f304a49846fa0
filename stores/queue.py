"""The learning queue: a row for each of the user's messages that may teach, and how each owner's learning has gone."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Literal, NamedTuple

from earmark.access import project_of, user_of
from earmark.stores.backend import Sql
from earmark.stores.threads import ThreadRow
from earmark.types import Refusal, from_seconds, microseconds

# A "skimmed" message still waits for its model, though rules have read it. "local" and "model" say who has read it.
State = Literal["waiting", "skimmed", "local", "model"]

_WAITS = "q.state IN ('waiting', 'skimmed')"  # As the index has it.
_REFUSALS_KEPT = 100


class Queued(NamedTuple):
    thread_id: str
    thread: int
    position: int
    said: int  # Its place in the order of saying.
    size: int  # About how many tokens it adds to a batch.
    state: State
    for_model: int  # 1 if a chat model is meant to read it.
    urgent: int  # 1 if it plainly asks to remember or forget something.
    tries: int  # How often a model has failed on it.
    retry_at: float  # Above 0, it has been set aside until then.


class Progress(NamedTuple):
    failures: int = 0  # In a row.
    retry_at: float = 0
    error: str | None = None
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0


def next_said(sql: Sql, user: str, now: datetime | int) -> int:
    """A place after all that the owner has said: the time in microseconds, unless a clock has been ahead of that."""
    place = now if isinstance(now, int) else microseconds(now)
    if project_of(user):  # It also comes after all that the user has taken back outside the project.
        general = sql.rows("SELECT latest + 1 FROM learners WHERE user_id = ?", user_of(user))
        place = max([place, *(each for (each,) in general)])
    statement = (
        "INSERT INTO learners (user_id, latest) VALUES (?, ?) ON CONFLICT (user_id) DO UPDATE SET latest ="
        " CASE WHEN excluded.latest > learners.latest THEN excluded.latest ELSE learners.latest + 1 END"
        " RETURNING latest"
    )
    return int(sql.rows(statement, user, place)[0][0])


def last_said(sql: Sql, thread: ThreadRow, position: int) -> int:
    """The place of the thread's last queued message up to a position, or 0."""
    statement = "SELECT said FROM learning_queue WHERE thread = ? AND position <= ? ORDER BY position DESC LIMIT 1"
    return next((int(said) for (said,) in sql.rows(statement, thread.key, position)), 0)


def said_at(sql: Sql, thread: ThreadRow, position: int) -> int:
    """The place of the message at a position, or 0 if it was never queued."""
    return next((each.said for each in _select(sql, "q.thread = ? AND q.position = ?", thread.key, position)), 0)


def said_elsewhere(sql: Sql, thread: ThreadRow, message_digest: str) -> int:
    """The last place where the same message was said in another of the owner's threads, or 0."""
    statement = (
        "SELECT MAX(q.said) FROM threads t JOIN messages m ON m.thread = t.key"
        " JOIN learning_queue q ON q.thread = m.thread AND q.position = m.position"
        " WHERE t.user_id = ? AND t.key <> ? AND m.digest = ?"
    )
    return int(sql.rows(statement, thread.user, thread.key, message_digest)[0][0] or 0)


def add(sql: Sql, thread: ThreadRow, position: int, said: int, size: int, *, for_model: bool, urgent: bool) -> None:
    """A message that was read before waits again, and keeps its place in the order."""
    sql.run(
        "INSERT INTO learning_queue (thread, position, user_id, said, size, state, for_model, urgent)"
        " VALUES (?, ?, ?, ?, ?, 'waiting', ?, ?) ON CONFLICT (thread, position) DO UPDATE SET size = excluded.size,"
        " state = 'waiting', for_model = excluded.for_model, urgent = excluded.urgent, tries = 0, retry_at = 0",
        *(thread.key, position, thread.user, said, size, int(for_model), int(urgent)),
    )


def add_read(sql: Sql, thread: ThreadRow, positions: Iterable[int]) -> None:
    """For copies of messages. What those teach belongs to the originals, and must not be counted twice."""
    sql.many(
        "INSERT INTO learning_queue (thread, position, user_id, said, size, state, for_model)"
        " VALUES (?, ?, ?, 0, 0, 'model', 0) ON CONFLICT DO NOTHING",
        [(thread.key, position, thread.user) for position in positions],
    )


def add_copies_as_read(sql: Sql, user: str) -> None:
    """Releases 0.1 and 0.2 did not mark a fork's messages as copies. The original is in the oldest thread."""
    numbered = (
        "SELECT m.thread, m.position, t.user_id,"
        " ROW_NUMBER() OVER (PARTITION BY m.id, m.time, m.digest ORDER BY t.created, t.key) AS number"
        " FROM threads t JOIN messages m ON m.thread = t.key WHERE t.user_id = ? AND m.role = 'user'"
    )
    sql.run(
        "INSERT INTO learning_queue (thread, position, user_id, said, size, state, for_model)"
        f" SELECT thread, position, user_id, 0, 0, 'model', 0 FROM ({numbered}) AS numbered WHERE number > 1"
        " ON CONFLICT DO NOTHING",
        user,
    )


def _select(sql: Sql, condition: str, *parameters: object) -> list[Queued]:
    columns = ", ".join(f"q.{name}" for name in Queued._fields[1:])
    statement = f"SELECT t.id, {columns} FROM learning_queue q JOIN threads t ON t.key = q.thread WHERE {condition}"
    return [*map(Queued._make, sql.rows(statement, *parameters))]


def waiting(sql: Sql, user: str, *, newest: int = 2**31) -> list[Queued]:
    """In the order of saying."""
    condition = f"q.user_id = ? AND {_WAITS} ORDER BY q.said DESC, q.thread DESC, q.position DESC LIMIT ?"
    return _select(sql, condition, user, newest)[::-1]


def of_thread(sql: Sql, thread: ThreadRow) -> dict[int, Queued]:
    """By position."""
    return {each.position: each for each in _select(sql, "q.thread = ?", thread.key)}


def owners_waiting(sql: Sql) -> list[str]:
    return [user for (user,) in sql.rows(f"SELECT DISTINCT user_id FROM learning_queue q WHERE {_WAITS}")]


def still_wait(sql: Sql, rows: Sequence[Queued]) -> bool:
    """Whether these are as they were. A position that was undone and used again has another place in the order."""
    statement = f"SELECT said FROM learning_queue q WHERE thread = ? AND position = ? AND {_WAITS}"
    return sql.each(statement, [(each.thread, each.position) for each in rows]) == [[(each.said,)] for each in rows]


def update(sql: Sql, rows: Iterable[Queued]) -> None:
    sql.many(
        "UPDATE learning_queue SET state = ?, tries = ?, retry_at = ? WHERE thread = ? AND position = ? AND said = ?",
        [(each.state, each.tries, each.retry_at, each.thread, each.position, each.said) for each in rows],
    )


def remove(sql: Sql, thread: int, start: int, stop: int) -> None:
    sql.run("DELETE FROM learning_queue WHERE thread = ? AND position >= ? AND position < ?", thread, start, stop)


def progress(sql: Sql, user: str) -> Progress:
    rows = sql.rows(f"SELECT {', '.join(Progress._fields)} FROM learners WHERE user_id = ?", user)
    return Progress(*rows[0]) if rows else Progress()


def note_call(sql: Sql, user: str, input_tokens: int, output_tokens: int) -> None:
    added = "calls = calls + 1, input_tokens = input_tokens + ?, output_tokens = output_tokens + ?"
    sql.run(f"UPDATE learners SET {added} WHERE user_id = ?", input_tokens, output_tokens, user)


def note_outcome(sql: Sql, user: str, failures: int, retry_at: float, error: str | None) -> None:
    statement = "UPDATE learners SET failures = ?, retry_at = ?, error = ? WHERE user_id = ?"
    sql.run(statement, failures, retry_at, error, user)


def refusals(sql: Sql, user: str) -> list[Refusal]:
    """Newest first."""
    rows = sql.rows("SELECT text, reason, time FROM refusals WHERE user_id = ? ORDER BY number DESC", user)
    return [Refusal(text, reason, from_seconds(time)) for text, reason, time in rows]


def add_refusals(sql: Sql, user: str, refused: Sequence[Refusal]) -> None:
    rows = [(user, each.text, each.reason, each.time.timestamp()) for each in refused]
    sql.many("INSERT INTO refusals (user_id, text, reason, time) VALUES (?, ?, ?, ?)", rows)
    sql.run(
        "DELETE FROM refusals WHERE user_id = ? AND number <="
        " (SELECT number FROM refusals WHERE user_id = ? ORDER BY number DESC LIMIT 1 OFFSET ?)",
        *(user, user, _REFUSALS_KEPT),
    )


def drop_refusals_and_error(sql: Sql, user: str) -> None:
    """Refusals and a provider's error may retell any message, so they all go when anything is taken back."""
    sql.run("DELETE FROM refusals WHERE user_id = ?", user)
    sql.run("UPDATE learners SET error = NULL WHERE user_id = ? AND error IS NOT NULL", user)
