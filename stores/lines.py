"""The lines that a user typed in the chat. They are kept here, not in a file, so that forgetting reaches them."""

from collections.abc import Sequence

from earmark.stores.backend import Sql

KEPT = 1000


def of_user(sql: Sql, user: str) -> dict[int, str]:
    """By number, oldest first."""
    return dict(sql.rows("SELECT number, line FROM typed_lines WHERE user_id = ? ORDER BY number", user))


def add(sql: Sql, user: str, line: str) -> None:
    sql.run("INSERT INTO typed_lines (user_id, line) VALUES (?, ?)", user, line)
    sql.run(
        "DELETE FROM typed_lines WHERE user_id = ? AND number <="
        " (SELECT number FROM typed_lines WHERE user_id = ? ORDER BY number DESC LIMIT 1 OFFSET ?)",
        *(user, user, KEPT),
    )


def delete(sql: Sql, numbers: Sequence[int]) -> None:
    sql.many("DELETE FROM typed_lines WHERE number = ?", [(number,) for number in numbers])
