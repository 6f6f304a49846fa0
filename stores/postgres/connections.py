"""A pool of connections, and their transactions."""

import hashlib
import itertools
import re
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any

import psycopg
from psycopg_pool import ConnectionPool, PoolTimeout

from earmark.core.errors import StorageError
from earmark.core.ids import storable
from earmark.stores.postgres.server import Connection, Server

CLOSED = "this Memory is closed: open it again, or use it inside its `with` block"


def lock_key(name: str) -> int:
    return int.from_bytes(hashlib.blake2b(name.encode(), digest_size=8, person=b"earmark").digest(), signed=True)


@lru_cache(1024)
def _numbered(statement: str) -> str:
    numbers = itertools.count(1)
    return re.sub(r"\?", lambda _: f"${next(numbers)}", statement)


def _sendable(parameters: Sequence[object]) -> list[object]:
    return [storable(each) if type(each) is str and "\0" in each else each for each in parameters]


class PostgresSql:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.locked = False
        self._cursor = psycopg.RawCursor(connection)

    def run(self, statement: str, *parameters: object) -> int:
        return self._cursor.execute(_numbered(statement), _sendable(parameters)).rowcount

    def rows(self, statement: str, *parameters: object) -> list[tuple[Any, ...]]:
        return self._cursor.execute(_numbered(statement), _sendable(parameters), binary=True).fetchall()

    def many(self, statement: str, rows: Iterable[Sequence[object]]) -> None:
        if sendable := [*map(_sendable, rows)]:
            self._cursor.executemany(_numbered(statement), sendable)


class Connections:
    """An OS thread holds at most one connection, and never while a model answers, so callers cannot deadlock."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._local = threading.local()
        self._free = threading.Semaphore(server.pool_size)
        self._pool = ConnectionPool(
            kwargs=server.arguments,
            configure=server.configure,
            min_size=0,
            max_size=server.pool_size,
            num_workers=1,
            reconnect_timeout=0,
            open=True,
        )

    @contextmanager
    def transaction(self, *, write: bool, user: str | None = None) -> Iterator[PostgresSql]:
        if outer := getattr(self._local, "sql", None):
            self._lock(outer, user)
            yield outer
            return
        if not self._free.acquire(timeout=min(self._server.wait, threading.TIMEOUT_MAX)):
            raise self._server.busy()
        try:
            with self._server.explained():
                connection = self._begin("BEGIN" if write else "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
                try:
                    self._local.sql = sql = PostgresSql(connection)
                    self._lock(sql, user)
                    yield sql
                    connection.commit()
                except BaseException:
                    with suppress(psycopg.Error):
                        connection.rollback()
                    raise
                finally:
                    self._pool.putconn(connection)
        finally:
            self._local.sql = None
            self._free.release()

    def _lock(self, sql: PostgresSql, user: str | None) -> None:
        if user is not None and not sql.locked:
            sql.run("SELECT pg_advisory_xact_lock(?)", lock_key(f"user:{user}"))
            sql.locked = True

    def _begin(self, statement: str) -> Connection:
        deadline = time.monotonic() + max(self._server.wait, 10)
        while time.monotonic() < deadline:
            if self._pool.closed:
                raise StorageError(CLOSED)
            try:
                connection = self._pool.getconn(timeout=0.5)
            except PoolTimeout:
                self._server.connect().close()  # The pool keeps the reason to itself.
                continue
            try:
                connection.execute(statement)
            except psycopg.OperationalError:  # Left from before a restart.
                connection.close()
                self._pool.putconn(connection)
            else:
                return connection
        raise self._server.busy()

    def close(self) -> None:
        self._pool.close()
