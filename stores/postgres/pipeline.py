"""Statements over libpq's pipeline mode: those that need no answer travel with the next one that does.

A turn runs dozens of small statements, and a round trip costs more than any of them. docs/benchmarks.md has
what this saves over plain psycopg calls. psycopg's own pipeline mode saves the round trips too, but its cursors
cost as much CPU as they save.
"""

import itertools
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import psycopg
from psycopg import generators
from psycopg.abc import PQGen
from psycopg.adapt import PyFormat, Transformer
from psycopg.errors import error_from_result
from psycopg.pq import ExecStatus, Format, TransactionStatus
from psycopg.pq.abc import PGresult
from psycopg.types.numeric import Int8BinaryDumper, Int8Dumper

from earmark.stores.locks.process_forks import ForkAware, drop_descriptor
from earmark.text.ids import storable

_MAX_QUEUED = 500
_MAX_PREPARED = 500
_MARKS = re.compile(r"(?<!NOT) IN \((?:\?(?:,\?)*)?\)|\?")


@lru_cache(1024)
def _translated(statement: str) -> tuple[bytes, list[int | slice] | None]:
    """Number the marks. An `IN` list becomes one array, so that one plan serves every length.

    Also return where each new parameter lies among the old, if that differs.
    """
    places: list[int | slice] = []
    taken = 0

    def mark(found: re.Match[str]) -> str:
        nonlocal taken
        start, taken = taken, taken + found[0].count("?")
        places.append(start if found[0] == "?" else slice(start, taken))
        return f"${len(places)}" if found[0] == "?" else f" = ANY(${len(places)})"

    return _MARKS.sub(mark, statement).encode(), places if any(isinstance(each, slice) for each in places) else None


def _sendable(value: object) -> object:
    if isinstance(value, list):
        return [*map(_sendable, value)]
    return storable(value) if isinstance(value, str) else value


class Pipeline(psycopg.Connection[tuple[Any, ...]], ForkAware):
    """A connection that is also the `Sql` of its open transaction. One OS thread uses it at a time."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        for dumper in (Int8Dumper, Int8BinaryDumper):  # Else each size of number would need its own plan.
            self.adapters.register_dumper(int, dumper)
        self._values = Transformer(self)
        self.database = f"{self.info.host}:{self.info.port}/{self.info.dbname}"
        self._queued: list[tuple[str, Sequence[object]]] = []
        self._begin: str | None = None
        self.pooled_settings: str | None = None  # Behind a pooler: the statement that each transaction starts with.
        self._names: dict[tuple[bytes, tuple[int, ...] | None], bytes] = {}
        self._numbers = itertools.count()
        self.watch_forks()

    def in_child(self) -> None:
        """On a shared socket, two processes would read each other's rows, and a dead one's locks would stay held."""
        if not self.closed:
            drop_descriptor(self.fileno())

    def open_transaction(self, begin: str | None) -> None:
        self._begin = begin

    def end_transaction(self, *, commit: bool) -> None:
        if not commit:
            self._queued = []
        if not (self.pooled_settings and self._queued):  # Behind a pooler, only BEGIN sets the isolation level.
            self._begin = None
        if self._begin or self.pgconn.transaction_status != TransactionStatus.IDLE:
            self._queued.append(("COMMIT" if commit else "ROLLBACK", ()))
        # Statements that are sent together are one transaction anyway.
        if (results := self.send()) and commit and results[-1].command_status == b"ROLLBACK":
            raise psycopg.errors.InFailedSqlTransaction("an earlier statement failed, so nothing was saved")

    def run(self, statement: str, *parameters: object) -> None:
        self._queued.append((statement, parameters))
        if len(self._queued) >= _MAX_QUEUED:
            self.send()

    def many(self, statement: str, rows: Iterable[Sequence[object]]) -> None:
        for row in rows:
            self.run(statement, *row)

    def changed(self, statement: str, *parameters: object) -> int:
        return self._answer(statement, parameters).command_tuples or 0

    def rows(self, statement: str, *parameters: object) -> list[tuple[Any, ...]]:
        return self._load(self._answer(statement, parameters))

    def each(self, statement: str, rows: Iterable[Sequence[object]]) -> list[list[tuple[Any, ...]]]:
        asked = [(statement, row) for row in rows]
        self._queued += asked
        if not asked:
            return []
        # A result without rows belongs to the preparing of a statement.
        return [self._load(result) for result in self.send() if result.status == ExecStatus.TUPLES_OK][-len(asked) :]

    def records(self, statement: str, *parameters: object) -> list[dict[str, Any]]:
        result = self._answer(statement, parameters)
        names = [(result.fname(column) or b"").decode() for column in range(result.nfields)]
        return [dict(zip(names, row, strict=True)) for row in self._load(result)]

    def _load(self, result: PGresult) -> list[tuple[Any, ...]]:
        if not result.ntuples:
            return []
        self._values.set_pgresult(result)
        rows: list[tuple[Any, ...]] = self._values.load_rows(0, result.ntuples, tuple)
        self._values.set_pgresult(None)
        return rows

    def _answer(self, statement: str, parameters: Sequence[object]) -> PGresult:
        self._queued.append((statement, parameters))
        return self.send()[-1]

    def send(self) -> list[PGresult]:
        """Run everything that is queued, and return the results."""
        queued, self._queued = self._queued, []
        if (
            self.pooled_settings
            and (queued or self._begin)
            and self.pgconn.transaction_status == TransactionStatus.IDLE
        ):
            queued.insert(0, (self.pooled_settings, ()))
        if self._begin:
            queued.insert(0, (self._begin, ()))
            self._begin = None
        if not queued:
            return []
        known = len(self._names)
        try:
            results = self.wait(self._exchange(queued))
        except BaseException:
            self.close()  # Nobody knows what is still on its way.
            raise
        for result in results:
            if result.status == ExecStatus.FATAL_ERROR:
                self._names = dict(itertools.islice(self._names.items(), known))  # The newer may not be prepared.
                raise error_from_result(result)
        return results

    def _exchange(self, queued: Sequence[tuple[str, Sequence[object]]]) -> PQGen[list[PGresult]]:
        link = self.pgconn
        link.enter_pipeline_mode()
        for statement, parameters in queued:
            self._write(statement, parameters)
        link.pipeline_sync()
        yield from generators.send(link)
        results: list[PGresult] = []
        while (result := (yield from generators.fetch(link))) is not None:
            if result.status == ExecStatus.PIPELINE_SYNC:
                link.exit_pipeline_mode()
                return results
            results.append(result)
            link.get_result()  # None, at once: it marks the end of a statement's results.
        raise psycopg.OperationalError("the server closed the connection")

    def _write(self, statement: str, parameters: Sequence[object]) -> None:
        text, places = _translated(statement)
        if places:
            parameters = [parameters[each] if isinstance(each, int) else [*parameters[each]] for each in places]
        formats = [PyFormat.AUTO] * len(parameters)
        try:
            values = self._values.dump_sequence(parameters, formats)
        except (psycopg.DataError, UnicodeError):
            values = self._values.dump_sequence([*map(_sendable, parameters)], formats)
        types = self._values.types
        if (name := self._names.get((text, types))) is None:
            name = b""
            if len(self._names) < _MAX_PREPARED and not self.pooled_settings:
                name = self._names[text, types] = b"earmark%d" % next(self._numbers)
            self.pgconn.send_prepare(name, text, types)
        self.pgconn.send_query_prepared(name, values, self._values.formats, Format.BINARY)

    def is_alive(self) -> bool:
        """Without a round trip. A server that stops sends a reason, then hangs up: hence two reads."""
        try:
            self.pgconn.consume_input()
            self.pgconn.consume_input()
        except psycopg.OperationalError:
            return False
        return True
