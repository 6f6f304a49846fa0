"""LangGraph's SQLite saver and store, fitted to Earmark's connections."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.store.base import BaseStore, Op, PutOp, Result
from langgraph.store.sqlite import SqliteStore

from earmark.stores.checkpoints.encoding import Serializer
from earmark.stores.locks.leases import committing
from earmark.stores.sqlite.connections import Connections
from earmark.workers import in_worker


class Saver(SqliteSaver):
    """Joins the caller's transaction, so that a checkpoint and the rows that go with it commit together."""

    def __init__(self, connections: Connections) -> None:
        BaseCheckpointSaver.__init__(self, serde=Serializer())
        self._connections = connections
        self.is_setup = True

    @property
    def conn(self) -> sqlite3.Connection:  # type: ignore[override]
        sql = self._connections.current
        assert sql is not None, "the saver reaches for its connection only inside cursor()"
        return sql.connection

    @contextmanager
    def cursor(self, transaction: bool = True) -> Iterator[sqlite3.Cursor]:
        with self._connections.transaction(write=transaction) as sql, closing(sql.connection.cursor()) as cursor:
            yield cursor


class Store(BaseStore):
    """SqliteStore on a pooled connection. It serves async callers too, which SqliteStore refuses."""

    def __init__(self, connections: Connections) -> None:
        self._connections = connections

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        ops = list(ops)
        writes = any(isinstance(op, PutOp) for op in ops)
        with self._connections.alone() if writes else self._connections.borrowed() as connection, committing():
            store = SqliteStore(connection)
            store.is_setup = True
            return store.batch(ops)

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await in_worker(self.batch, list(ops))
