"""Large messages that are stored, and still wait to be indexed."""

from earmark.stores.backend import Sql
from earmark.stores.threads import ThreadRow


def add(sql: Sql, thread: ThreadRow, position: int) -> None:
    sql.run(
        "INSERT INTO unindexed_messages (thread, position) VALUES (?, ?) ON CONFLICT DO NOTHING", thread.key, position
    )


def remove(sql: Sql, thread: ThreadRow, start: int, stop: int) -> None:
    sql.run(
        "DELETE FROM unindexed_messages WHERE thread = ? AND position >= ? AND position < ?", thread.key, start, stop
    )


def of_user(sql: Sql, user: str) -> list[tuple[str, int]]:
    """The thread id and position of each. The table is nearly always empty, so the search starts from it."""
    return sql.rows(
        "SELECT (SELECT id FROM threads WHERE key = u.thread), position FROM unindexed_messages u"
        " WHERE (SELECT user_id FROM threads WHERE key = u.thread) = ?",
        user,
    )


def progress(sql: Sql, thread: ThreadRow, position: int) -> tuple[str, int] | None:
    """The message's digest and how many passages it has so far, if it is still waiting."""
    rows = sql.rows(
        "SELECT m.digest, (SELECT COUNT(*) FROM passages p WHERE p.thread = m.thread AND p.position = m.position)"
        " FROM unindexed_messages u JOIN messages m ON m.thread = u.thread AND m.position = u.position"
        " WHERE u.thread = ? AND u.position = ?",
        *(thread.key, position),
    )
    return rows[0] if rows else None
