"""One SQLite file, shared by any number of processes on one machine."""

import hashlib
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, suppress
from pathlib import Path

from filelock import FileLock, Timeout
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.store.sqlite import SqliteStore

from earmark.errors import BusyError, StorageError, UsageError
from earmark.stores import schema
from earmark.stores.backend import Sql
from earmark.stores.locks.leases import Lock
from earmark.stores.sqlite.adapters import Saver, Store
from earmark.stores.sqlite.connections import Connections
from earmark.stores.sqlite.file_locks import try_file_lock
from earmark.stores.sqlite.keywords import Fts5
from earmark.stores.sqlite.wiping import wipe


class SqliteBackend:
    kind = "sqlite"

    def __init__(self, path: Path, wait: float) -> None:
        self._path = path
        self._wait = wait
        self._locks = path.with_name(f"{path.name}-locks")
        self._connections = Connections(path, wait, self._locks / "writer")
        try:
            self._prepare()
        except BaseException:
            self._connections.close()
            raise
        self.saver = Saver(self._connections)
        self.store = Store(self._connections)
        self.keywords = Fts5()

    def _prepare(self) -> None:
        try:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            # Never open an existing file here: closing any descriptor drops this process's SQLite locks on it.
            # SQLite gives the WAL the permissions of the main file.
            if not self._path.exists():
                os.close(os.open(self._path, os.O_CREAT | os.O_WRONLY, 0o600))
            if not (os.access(self._path, os.W_OK) and self._path.stat().st_mode & 0o222):
                raise StorageError(f"cannot use the database {self._path}: it is read-only: make the file writable")
            self._pending()  # Refuse a damaged or newer file before anything is written in or beside it.
            self._locks.mkdir(mode=0o700, exist_ok=True)
            # The libraries' own set-up races between processes.
            with FileLock(self._locks / "setup", timeout=self._wait, mode=0o600), self._connections.explained():
                self._migrate()
        except Timeout as error:
            raise BusyError(f"another process is still setting up {self._path}: try again") from error
        except OSError as error:
            raise StorageError(f"cannot use the database {self._path}: {error.strerror}") from error

    def _pending(self) -> list[str]:
        with self.read() as sql:
            return schema.pending(sql, self.kind, self.tables(sql), str(self._path))

    def _migrate(self) -> None:
        with closing(self._connections.connect()) as connection:
            # For a new file only. A turn changes a little of many pages, and each goes into the WAL whole.
            connection.execute("PRAGMA page_size = 2048")
            SqliteSaver(connection).setup()
            SqliteStore(connection).setup()
        if pending := self._pending():
            with self.write() as sql:
                schema.apply(sql, self.kind, pending)

    def tables(self, sql: Sql) -> set[str]:
        return {name for (name,) in sql.rows("SELECT name FROM sqlite_master WHERE type = 'table'")}

    def columns(self, sql: Sql, table: str) -> list[str]:
        return [name for (name,) in sql.rows("SELECT name FROM pragma_table_info(?)", table)]

    def vectors(self, sql: Sql, ids: range, count: int) -> None:
        """Many Pythons cannot load SQLite extensions."""

    def read(self) -> AbstractContextManager[Sql]:
        return self._connections.transaction(write=False)

    def quick_read(self) -> AbstractContextManager[Sql]:
        return self.read()

    def write(self, user: str | None = None, *, checkpoints: str | None = None) -> AbstractContextManager[Sql]:
        return self._connections.transaction(write=True)

    def try_lock(self, name: str, unless: str | None = None) -> Lock | None:
        def path(name: str) -> Path:
            return self._locks / hashlib.sha256(name.encode()).hexdigest()[:32]

        return None if unless and os.access(path(unless), os.F_OK) else try_file_lock(path(name))

    def drop_checkpoints(self, thread_id: str, checkpoints: Sequence[tuple[str, str]]) -> None:
        rows = [(thread_id, *checkpoint) for checkpoint in checkpoints]
        with self.write() as sql:
            for table in ("checkpoints", "writes"):
                sql.many(f"DELETE FROM {table} WHERE thread_id = ? AND checkpoint_ns = ? AND checkpoint_id = ?", rows)

    def channel_texts(self, thread_id: str, channel: str) -> Iterator[str]:
        """The latest alone first, since each has to be decoded."""
        for limit in (1, None):
            found = self.saver.list({"configurable": {"thread_id": thread_id}}, limit=limit)
            values = [saved.checkpoint["channel_values"].get(channel) for saved in found]
            yield from (value for value in values if isinstance(value, str))

    def checkpoints_of_run(self, run_id: str) -> list[tuple[str, str, str]]:
        with self.read() as sql:
            return sql.rows(
                "SELECT thread_id, checkpoint_ns, checkpoint_id FROM checkpoints"
                " WHERE json_extract(CAST(metadata AS TEXT), '$.run_id') = ?",
                run_id,
            )

    def other_graphs(self, sql: Sql) -> list[tuple[str, str]]:
        return sql.rows(
            "SELECT DISTINCT thread_id, CAST(json_extract(CAST(metadata AS TEXT), '$.user_id') AS TEXT) AS user_id"
            " FROM checkpoints WHERE user_id IS NOT NULL"
            " AND thread_id IN (SELECT thread_id FROM checkpoints EXCEPT SELECT id FROM threads)"
        )

    def purge(self, *, removed: bool) -> str | None:
        self.sync()  # The wipe may fail, and the removal must last even so.
        return wipe(self._connections, self.keywords, self._wait, removed=removed)

    def sync(self) -> None:
        """Commits go to the WAL unsynced, and SQLite syncs whatever it moves from there.

        Unlike the main file, the WAL carries no locks that closing it would drop.
        """
        try:
            with suppress(FileNotFoundError), Path(f"{self._path}-wal").open("r+b", buffering=0) as wal:
                os.fsync(wal.fileno())
        except OSError as error:
            raise StorageError(f"cannot save the database {self._path} to its disk: {error.strerror}") from error

    def backup(self, path: Path) -> None:
        if self.owns(path.resolve()):
            raise UsageError(f"{path} is one of the database's own files: choose another path")
        if any(Path(f"{path}{suffix}").exists() for suffix in ("-wal", "-journal")):
            raise UsageError(f"{path} is a database that is in use, or was not closed: choose another path")
        try:
            with tempfile.TemporaryDirectory(dir=path.parent) as folder:
                copy = Path(folder, "copy")
                copy.touch(0o600)
                # Unlike a copy of the pages, this takes no bytes of deleted rows along.
                with self._connections.borrowed() as connection:
                    connection.execute("VACUUM INTO ?", [str(copy)])
                with copy.open("r+b") as written:
                    os.fsync(written.fileno())
                copy.replace(path)
        except OSError as error:
            raise StorageError(f"cannot write the backup {path}: {error.strerror}") from error

    def owns(self, path: Path) -> bool:
        files = [Path(f"{self._path}{suffix}") for suffix in ("", "-wal", "-shm", "-journal")]
        with suppress(OSError):  # A hard link, or another letter case, is the same file too.
            if path.samefile(self._path):
                return True
        return path in files or self._locks in path.parents

    def close(self) -> None:
        self._connections.close()
