"""A pool of connections, and their transactions."""

import hashlib
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress

import psycopg
from psycopg_pool import ConnectionPool, PoolClosed, PoolTimeout

from earmark.errors import StorageError
from earmark.stores.backend import EVERYONE
from earmark.stores.locks.leases import Lock, committing
from earmark.stores.locks.process_forks import ForkAware
from earmark.stores.postgres.pipeline import Pipeline
from earmark.stores.postgres.server import Server

CLOSED = "this Memory is closed: open it again, or use it inside its `with` block"
READ, WRITE = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", "BEGIN ISOLATION LEVEL READ COMMITTED"
_CONNECT_WAIT = 10


def lock_key(name: str) -> int:
    return int.from_bytes(hashlib.blake2b(name.encode(), digest_size=8, person=b"earmark").digest(), signed=True)


_EVERYONE = lock_key("everyone")
_abandoned: list[object] = []  # A pool that is collected waits for its threads.


class _Current(threading.local):
    sql: Pipeline | None = None
    user: str | None = None
    checkpoints: str | None = None


class Connections(ForkAware):
    """An OS thread holds at most one connection, and never while a model answers, so callers cannot deadlock."""

    def __init__(self, server: Server, confirm: Callable[[Lock, Pipeline], None]) -> None:
        """`confirm` makes a transaction fail unless the lock is still held."""
        self._server = server
        self._confirm = confirm
        self._start(closed=False)
        self.watch_forks()

    def _start(self, *, closed: bool) -> None:
        server = self._server
        self._current = _Current()
        # Callers queue here, so that a wait in the pool can only mean that it has trouble connecting.
        self._free = threading.Semaphore(server.pool_size)
        self._pool = ConnectionPool(
            connection_class=Pipeline,
            kwargs=server.arguments,
            configure=server.configure,
            min_size=0,
            max_size=server.pool_size,
            num_workers=1,
            reconnect_timeout=0,
            open=False,
        )
        # The pool opens at its first use, so that a forked child which never uses it starts no threads.
        self._opened = closed

    def transaction(
        self, begin: str | None, user: str | None = None, checkpoints: str | None = None
    ) -> AbstractContextManager[Pipeline]:
        """With no `begin`, each statement stands alone."""
        if outer := self._current.sql:
            self._lock(outer, user, checkpoints)
            return nullcontext(outer)
        return self._outermost(begin, user, checkpoints)

    @contextmanager
    def _outermost(self, begin: str | None, user: str | None, checkpoints: str | None) -> Iterator[Pipeline]:
        current = self._current
        if not self._free.acquire(timeout=min(self._server.wait, threading.TIMEOUT_MAX)):
            raise self._server.busy()
        try:
            current.sql = sql = self._borrow()
            try:
                sql.open_transaction(begin)
                self._lock(sql, user, checkpoints)
                yield sql
                with committing() if begin == WRITE else nullcontext() as lock:
                    if lock:
                        self._confirm(lock, sql)
                    sql.end_transaction(commit=True)
            except BaseException:
                with suppress(psycopg.Error):
                    sql.end_transaction(commit=False)
                raise
            finally:
                self._pool.putconn(sql)
        except psycopg.Error as error:
            if current.sql and current.sql.closed:
                self._pool.drain()  # After a failover, the others may be dead too without having been told.
            raise self._server.explain(error) from error
        finally:
            current.sql = current.user = current.checkpoints = None
            self._free.release()

    def _lock(self, sql: Pipeline, user: str | None, checkpoints: str | None) -> None:
        """One user a transaction, and then checkpoints, so that no two can each hold what the other waits for."""
        current = self._current
        if user is not None and current.user is None:
            current.user = user
            if user == EVERYONE:
                sql.run("SELECT pg_advisory_xact_lock(?)", _EVERYONE)
            else:
                statement = "SELECT pg_advisory_xact_lock_shared(?), pg_advisory_xact_lock(?)"
                sql.run(statement, _EVERYONE, lock_key(f"user:{user}"))
        if checkpoints not in (None, current.checkpoints):
            current.checkpoints = checkpoints
            sql.run("SELECT pg_advisory_xact_lock(?)", lock_key(f"user:checkpoints of {checkpoints}"))

    def _borrow(self) -> Pipeline:
        if not self._opened:
            with suppress(PoolClosed):
                self._pool.open()
            self._opened = True
        deadline = time.monotonic() + max(self._server.wait, _CONNECT_WAIT)
        while time.monotonic() < deadline:
            try:
                connection = self._pool.getconn(timeout=0.5)
            except PoolClosed:
                raise StorageError(CLOSED) from None
            except PoolTimeout:
                self._server.connect().close()  # The pool keeps the reason to itself.
                continue
            if connection.is_alive():
                return connection
            connection.close()
            self._pool.putconn(connection)
        raise self._server.busy()

    def close(self) -> None:
        self._opened = True
        self._pool.close()

    def in_child(self) -> None:
        """The pool's threads are gone, so the old pool can be neither used nor closed."""
        _abandoned.append(self._pool)
        self._start(closed=self._pool.closed and self._opened)
