"""One PostgreSQL database, shared by any number of processes on any number of machines."""

import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.store.postgres import PostgresStore

from earmark.errors import BusyError, StorageError, UsageError
from earmark.stores import schema
from earmark.stores.backend import Sql, Vectors
from earmark.stores.locks.leases import Lock
from earmark.stores.postgres import pgvector
from earmark.stores.postgres.adapters import Saver, Store
from earmark.stores.postgres.connections import READ, WRITE, Connections
from earmark.stores.postgres.keywords import TsVectors
from earmark.stores.postgres.locks import SessionLocks
from earmark.stores.postgres.server import Server

_LIBRARIES = {"checkpoint_migrations": PostgresSaver.MIGRATIONS, "store_migrations": PostgresStore.MIGRATIONS}


class PostgresBackend:
    kind = "postgres"

    def __init__(self, url: str, wait: float) -> None:
        self._server = Server(url, wait)
        self.name = self._server.name
        with ExitStack() as opened:
            self._locks = SessionLocks(self._server)
            opened.callback(self._locks.close)
            self._connections = Connections(self._server, self._locks.confirm)
            opened.callback(self._connections.close)
            self._has_pgvector = self._prepare()
            self._opened = opened.pop_all()
        self.saver = Saver(self._connections)
        self.store = Store(self._connections)
        self.keywords = TsVectors()

    def _prepare(self) -> bool:
        """Return whether pgvector is in use. A database that is up to date is only read."""
        with self.read() as sql:
            due = any(self._pending(sql))
        if due:
            with self._setting_up() as connection:
                PostgresSaver(connection).setup()
                PostgresStore(connection).setup()
                with self.write() as sql:
                    schema.apply(sql, self.kind, self._pending(sql)[0])
                # The server may not have it, or the role may not add it.
                with suppress(StorageError), self.write() as sql:
                    sql.run("CREATE EXTENSION IF NOT EXISTS vector")
        with self.read() as sql:
            installed, used = pgvector.status(sql)
        if installed and not used:
            with suppress(StorageError):
                with self._setting_up(), self.write() as sql:
                    pgvector.set_up(sql)
                return True
        return used

    @contextmanager
    def _setting_up(self) -> Iterator[Any]:
        """Polls: CREATE INDEX CONCURRENTLY waits for every running statement, even one that waits for this lock."""
        deadline = time.monotonic() + self._server.wait
        while not (lock := self.try_lock("setup")):
            if time.monotonic() > deadline:
                raise BusyError(f"another process is still setting up {self.name}: try again")
            time.sleep(0.05)
        try:
            with self._server.explained(), self._server.connect() as connection:
                yield connection
        finally:
            lock.release()

    def _pending(self, sql: Sql) -> tuple[list[str], bool]:
        """Earmark's migrations that are due, and whether any of LangGraph's are."""
        [(encoding,)] = sql.rows("SELECT current_setting('server_encoding')")
        if encoding not in ("UTF8", "SQL_ASCII"):
            raise StorageError(f"{self.name} is encoded in {encoding}: create the database with ENCODING 'UTF8'")
        tables = self.tables(sql)
        return schema.pending(sql, self.kind, tables, self.name), any(
            table not in tables or sql.rows(f"SELECT COUNT(*) FROM {table}")[0][0] < len(migrations)
            for table, migrations in _LIBRARIES.items()
        )

    def tables(self, sql: Sql) -> set[str]:
        return {name for (name,) in sql.rows("SELECT tablename FROM pg_tables WHERE schemaname = current_schema()")}

    def columns(self, sql: Sql, table: str) -> list[str]:
        statement = "SELECT attname FROM pg_attribute WHERE attrelid = to_regclass(?) AND attnum > 0"
        return [name for (name,) in sql.rows(f"{statement} AND NOT attisdropped ORDER BY attnum", table)]

    def vectors(self, sql: Sql, ids: range, count: int) -> Vectors | None:
        return pgvector.PgVectors(sql, ids) if self._has_pgvector and count <= pgvector.MAX_PASSAGES else None

    def read(self) -> AbstractContextManager[Sql]:
        return self._connections.transaction(READ)

    def quick_read(self) -> AbstractContextManager[Sql]:
        return self._connections.transaction(None)

    def write(self, user: str | None = None, *, checkpoints: str | None = None) -> AbstractContextManager[Sql]:
        return self._connections.transaction(WRITE, user, checkpoints)

    def try_lock(self, name: str, unless: str | None = None) -> Lock | None:
        return self._locks.try_lock(name, unless)

    def drop_checkpoints(self, thread_id: str, checkpoints: Sequence[tuple[str, str]]) -> None:
        rows = [(thread_id, *checkpoint) for checkpoint in checkpoints]
        with self.write() as sql:
            for table in ("checkpoints", "checkpoint_writes"):
                sql.many(f"DELETE FROM {table} WHERE thread_id = ? AND checkpoint_ns = ? AND checkpoint_id = ?", rows)
            sql.run(
                "DELETE FROM checkpoint_blobs WHERE thread_id = ? AND (checkpoint_ns, channel, version) NOT IN"
                " (SELECT checkpoint_ns, used.key, used.value FROM checkpoints,"
                " jsonb_each_text(checkpoint -> 'channel_versions') used WHERE thread_id = ?)",
                *(thread_id, thread_id),
            )

    def channel_texts(self, thread_id: str, channel: str) -> list[str]:
        with self.quick_read() as sql:
            statement = "SELECT DISTINCT checkpoint -> 'channel_values' ->> ? FROM checkpoints WHERE thread_id = ?"
            return [text for (text,) in sql.rows(statement, channel, thread_id) if text is not None]

    def checkpoints_of_run(self, run_id: str) -> list[tuple[str, str, str]]:
        with self.read() as sql:
            return sql.rows(
                "SELECT thread_id, checkpoint_ns, checkpoint_id FROM checkpoints WHERE metadata ->> 'run_id' = ?",
                run_id,
            )

    def other_graphs(self, sql: Sql) -> list[tuple[str, str]]:
        return sql.rows(
            "SELECT DISTINCT thread_id, metadata ->> 'user_id' FROM checkpoints"
            " WHERE metadata ->> 'user_id' IS NOT NULL"
            " AND thread_id = ANY(ARRAY(SELECT thread_id FROM checkpoints EXCEPT SELECT id FROM threads))"
        )

    def backup(self, path: Path) -> None:
        raise UsageError("backup copies a SQLite file: back up a PostgreSQL database with pg_dump")

    def purge(self, *, removed: bool) -> str | None:
        """The rows are gone. Dead tuples, WAL and backups are the operator's to clear: see docs/operating.md."""
        return None

    def sync(self) -> None:
        """The server syncs each commit."""

    def owns(self, path: Path) -> bool:
        return False

    def close(self) -> None:
        self._opened.close()
