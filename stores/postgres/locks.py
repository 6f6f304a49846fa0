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


@dataclass(frozen=True)
class _Session:
    connection: Pipeline
    token: int  # A lock that it holds for as long as it lives. If another connection can take that, it has died.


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
        session = _Session(self._server.connect(), secrets.randbits(63))
        with self._server.explained():
            session.connection.rows("SELECT pg_advisory_lock(?)", session.token)
        return session

    def try_lock(self, name: str, unless: str | None) -> Lock | None:
        key, other = lock_key(name), lock_key(unless or name)
        statement = "SELECT CASE WHEN pg_try_advisory_xact_lock(?) THEN pg_try_advisory_lock(?) END"
        with self._mutex, self._server.explained():
            if self._closed:
                raise StorageError(CLOSED)
            if key in self._held or other in self._held:
                return None
            self._session = session = self._session or self._connect()
            try:
                [(won,)] = session.connection.rows(statement, other, key)
            except psycopg.OperationalError:
                if not session.connection.closed:
                    raise
                self._session = session = self._connect()
                [(won,)] = session.connection.rows(statement, other, key)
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
                lock.session.connection.rows("SELECT pg_advisory_unlock(?)", lock.key)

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
