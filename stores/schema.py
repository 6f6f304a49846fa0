"""Which migrations a database has had. Their number is the schema's version."""

from collections.abc import Collection, Mapping, Sequence

from earmark.errors import StorageError
from earmark.stores.backend import Sql

Migrations = Mapping[str, Sequence[str]]

_QUEUE = (
    "INSERT INTO learning_queue (thread, position, user_id, said, size, state, for_model)"
    " SELECT m.thread, m.position, t.user_id, CAST(m.time * 1000000 AS BIGINT), 100, '{state}', 0"
    " FROM messages m JOIN threads t ON t.key = m.thread JOIN {source} WHERE m.role = 'user' ON CONFLICT DO NOTHING"
)
# The part of the "pages" migration that is the same on both backends. `Memory.open` then moves the facts.
FROM_TWO_QUEUES = (
    _QUEUE.format(state="waiting", source="unread_messages u ON u.thread = m.thread AND u.message_id = m.id"),
    _QUEUE.format(state="model", source="consolidated c ON c.thread = m.thread AND c.position > m.position"),
    "INSERT INTO learners (user_id, latest) SELECT DISTINCT user_id, 0 FROM learning_queue",
    "INSERT INTO settings (key, value) SELECT 'facts_in_store', 'true'"
    " WHERE EXISTS (SELECT 1 FROM store WHERE substr(prefix, 1, 8) = 'earmark.')",
    *(f"DROP TABLE {table}" for table in ("unread_messages", "consolidated", "fact_changes")),
)


def pending(sql: Sql, migrations: Migrations, tables: Collection[str], where: str) -> list[str]:
    if "earmark_migrations" not in tables:
        if taken := sorted({"settings", "threads", "messages", "changes", "receipts"} & set(tables)):
            raise StorageError(f"{where} is another program's database (it has a table {taken[0]}): choose another")
        return list(migrations)
    applied = {name for (name,) in sql.rows("SELECT name FROM earmark_migrations")}
    if applied - set(migrations):
        raise StorageError(
            f"{where} was written by a newer Earmark (schema {len(applied)}; this one reads {len(migrations)}):"
            " upgrade Earmark"
        )
    return [name for name in migrations if name not in applied]


def apply(sql: Sql, migrations: Migrations, names: Sequence[str]) -> None:
    sql.run("CREATE TABLE IF NOT EXISTS earmark_migrations (name TEXT PRIMARY KEY)")
    for name in names:
        for statement in migrations[name]:
            sql.run(statement)
        sql.run("INSERT INTO earmark_migrations (name) VALUES (?)", name)
