"""Locks that outlast a transaction. All of a process's are held by one connection, outside the pool."""

import secrets
import threading
from contextlib import suppress
from dataclasses import dataclass

import psycopg

from earmark.errors import StorageError
from earmark.stores.locks.leases import Lock
from earmark.stores.locks.process_forks import ForkAware
from earmark.stores.postgres.connections import CLOSED, lock_key
from earmark.stores.postgres.pipeline import Pipeline
from earmark.stores.postgres.server import LOCK_LOST, Server


class _Session:
    """Behind a pooler, only an open transaction keeps one server session. So it has one while it holds any lock.

    Its statements have no parameters. With them, the last one would keep its snapshot, and hold up VACUUM.
    """

    def __init__(self, connection: Pipeline) -> None:
        self.connection = connection
        self.token = secrets.randbits(63)  # A lock that lasts as long as the others. If it is free, they are lost.
        self._count = 0
        if not connection.pooled_settings:
            connection.execute(f"SELECT pg_advisory_lock({self.token})")

    def take(self, key: int, unless: int) -> bool:
        if self.connection.pooled_settings and not self._count:
            self._ask(
                "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = 0;"
                f" SELECT pg_advisory_xact_lock({self.token})"
            )
        free = f"CASE WHEN pg_try_advisory_lock({unless}) THEN pg_advisory_unlock({unless}) END"
        won = self._ask(f"SELECT CASE WHEN {free} THEN pg_try_advisory_lock({key}) END")
        self._counted(won)
        return won

    def release(self, key: int) -> None:
        self._ask(f"SELECT pg_advisory_unlock({key})")
        self._counted(-1)

    def _counted(self, change: int) -> None:
        self._count += change
        if self.connection.pooled_settings and not self._count:
            self._ask("COMMIT")

    def _ask(self, statement: str) -> bool:
        try:
            cursor = self.connection.execute(statement)
        except BaseException:
            self.connection.close()  # Nobody knows which locks it holds now. Closing frees them all.
            raise
        return bool(cursor.description) and cursor.fetchone() == (True,)


class SessionLocks(ForkAware):
    def __init__(self, server: Server) -> None:
        self._server = server
        self._closed = False
        self.in_child()
        self._session: _Session | None = self._connect()
        self.watch_forks()

    def in_child(self) -> None:
        self._session = None
        self._mutex = threading.Lock()
        # The server grants a session the locks that it already holds, so it cannot keep our own callers apart.
        self._held: set[int] = set()

    def _connect(self) -> _Session:
        with self._server.explained():
            return _Session(self._server.connect())

    def try_lock(self, name: str, unless: str | None) -> Lock | None:
        key, other = lock_key(name), lock_key(unless or name)
        with self._mutex, self._server.explained():
            if self._closed:
                raise StorageError(CLOSED)
            if key in self._held or other in self._held:
                return None
            self._session = session = self._session or self._connect()
            try:
                won = session.take(key, other)
            except psycopg.OperationalError:
                self._session = session = self._connect()
                won = session.take(key, other)
            if not won:
                return None
            self._held.add(key)
            return _Lock(self, session, key)

    def confirm(self, lock: Lock, sql: Pipeline) -> None:
        """The server checks, just before the commit and with no further round trip. The cast fails if it is lost."""
        if isinstance(lock, _Lock) and lock.locks is self:
            statement = f"SELECT CAST(CASE WHEN pg_try_advisory_xact_lock_shared(?) THEN '{LOCK_LOST}' END AS integer)"
            sql.run(statement, lock.session.token)

    def release(self, lock: "_Lock") -> None:
        with self._mutex:
            self._held.discard(lock.key)
            with suppress(psycopg.OperationalError):  # A lost connection's locks are free already.
                lock.session.release(lock.key)

    def close(self) -> None:
        with self._mutex:
            self._closed = True
            if self._session:
                self._session.connection.close()


@dataclass(frozen=True)
class _Lock:
    locks: SessionLocks
    session: _Session
    key: int

    def release(self) -> None:
        self.locks.release(self)
