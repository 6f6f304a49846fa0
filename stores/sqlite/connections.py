"""Connections to one SQLite file, and their transactions."""

import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from earmark.errors import BusyError, EarmarkError, StorageError, UsageError
from earmark.stores.locks.leases import committing
from earmark.stores.locks.process_forks import ForkAware
from earmark.stores.sqlite.file_locks import try_file_lock

_FORK_WAIT = 10  # Seconds that a fork waits for open transactions to end.
_WRITER_POLL = 0.002

_PRAGMAS = (
    # In WAL mode this survives a killed process. `SqliteBackend.sync` covers a power cut, once a turn.
    "synchronous = NORMAL",
    "secure_delete = ON",
    "wal_autocheckpoint = 180",
    "journal_size_limit = 400000",
)

_ADVICE = {
    sqlite3.SQLITE_FULL: "the disk is full: free some space and try again",
    sqlite3.SQLITE_READONLY: "it is read-only: make the file and its folder writable",
    sqlite3.SQLITE_CANTOPEN: "it cannot be opened: check the path, and that its folder is writable",
    sqlite3.SQLITE_CORRUPT: "it is damaged: restore a backup, or choose another file",
    sqlite3.SQLITE_NOTADB: "it is damaged or not a SQLite database: restore a backup, or choose another file",
    sqlite3.SQLITE_IOERR: "reading or writing failed: check that the disk is not full or failing",
}


class SqliteSql:
    def __init__(self, connection: sqlite3.Connection, path: Path) -> None:
        self.connection, self.database = connection, str(path)

    def run(self, statement: str, *parameters: object) -> None:
        self.connection.execute(statement, parameters)

    def changed(self, statement: str, *parameters: object) -> int:
        return self.connection.execute(statement, parameters).rowcount

    def rows(self, statement: str, *parameters: object) -> list[tuple[Any, ...]]:
        return self.connection.execute(statement, parameters).fetchall()

    def each(self, statement: str, rows: Iterable[Sequence[object]]) -> list[list[tuple[Any, ...]]]:
        return [self.rows(statement, *row) for row in rows]

    def many(self, statement: str, rows: Iterable[Sequence[object]]) -> None:
        self.connection.executemany(statement, rows)


class Connections(ForkAware):
    """A pool that grows with the number of concurrent callers, so that readers never wait."""

    def __init__(self, path: Path, wait: float, writer_lock: Path) -> None:
        self.path = path
        self._writer_lock = writer_lock
        self._wait = wait
        self._idle: list[sqlite3.Connection] = []
        self._local = threading.local()
        # A writer that waits for another process sleeps and polls. Within a process, a lock hands over at once.
        self._writer = threading.Lock()
        self._closed = False
        self._pool = threading.Condition()
        self._in_use = 0
        self._forking = False
        self._inherited = False  # Whether this process was forked while a connection was open.
        self.watch_forks()

    @property
    def current(self) -> SqliteSql | None:
        """This OS thread's open transaction."""
        return getattr(self._local, "sql", None)

    def connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self.path, timeout=self._wait, isolation_level=None, check_same_thread=False)
        try:
            for pragma in _PRAGMAS:
                connection.execute(f"PRAGMA {pragma}")
        except BaseException:
            connection.close()
            raise
        return connection

    def transaction(self, *, write: bool) -> AbstractContextManager[SqliteSql]:
        return nullcontext(outer) if (outer := self.current) else self._begin(write)

    @contextmanager
    def _begin(self, write: bool) -> Iterator[SqliteSql]:
        with self.alone() if write else self.borrowed() as connection:
            try:
                connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                self._local.sql = sql = SqliteSql(connection, self.path)
                yield sql
                with committing() if write else nullcontext():
                    connection.commit()
            finally:
                self._local.sql = None

    @contextmanager
    def alone(self) -> Iterator[sqlite3.Connection]:
        """A connection outside any transaction, while no other thread or process writes. Every write needs one.

        SQLite's own lock ends before the checkpoint that follows a commit. Up to 3.51.2, a write at that moment can
        corrupt the file (the "WAL-reset bug"). Later versions take this lock too, since they may share the file.
        """
        deadline = time.monotonic() + self._wait
        if not self._writer.acquire(timeout=self._wait):
            raise self._busy()
        with ExitStack() as held:
            held.callback(self._writer.release)
            while not (lock := try_file_lock(self._writer_lock, keep_file=True)):
                if time.monotonic() > deadline:
                    raise self._busy()
                time.sleep(_WRITER_POLL)
            held.callback(lock.release)
            yield held.enter_context(self.borrowed())

    @contextmanager
    def borrowed(self) -> Iterator[sqlite3.Connection]:
        """A connection to read with."""
        with self.explained():
            connection = self._take()
            try:
                yield connection
            finally:
                self._give_back(connection)

    def _take(self) -> sqlite3.Connection:
        if self._closed:
            raise StorageError("this Memory is closed: open it again, or use it inside its `with` block")
        if self._inherited:
            raise UsageError(f"this process was forked in the middle of a transaction on {self.path}: start it afresh")
        with self._pool:
            self._pool.wait_for(lambda: not self._forking)
            self._in_use += 1
            if self._idle:
                return self._idle.pop()
        try:
            return self.connect()
        except BaseException:
            self._returned()
            raise

    def _give_back(self, connection: sqlite3.Connection) -> None:
        try:
            if connection.in_transaction:
                connection.rollback()
            self._idle.append(connection)
        finally:
            self._returned()
        if self._closed:
            self.close()

    def _returned(self) -> None:
        with self._pool:
            self._in_use -= 1
            self._pool.notify_all()

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise self._explain(error) from error

    def _explain(self, error: sqlite3.Error) -> EarmarkError:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            return self._busy()
        return StorageError(f"cannot use the database {self.path}: {_ADVICE.get(code, error)}")

    def _busy(self) -> EarmarkError:
        return BusyError(f"the database {self.path} stayed busy for {self._wait:g} s: try again")

    def close(self) -> None:
        self._closed = True
        self.close_idle()

    def close_idle(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()

    def before_fork(self) -> None:
        """No connection may cross a fork: the child would take the parent's locks for its own, and lose writes."""
        with self._pool:
            self._forking = True
            self._pool.wait_for(lambda: not self._in_use, 0 if self.current else _FORK_WAIT)
        self.close_idle()

    def in_parent(self) -> None:
        with self._pool:
            self._forking = False
            self._pool.notify_all()

    def in_child(self) -> None:
        self._inherited = self._inherited or bool(self._in_use or self._idle)
        self._forking, self._pool, self._writer = False, threading.Condition(), threading.Lock()
