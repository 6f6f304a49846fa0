"""What a database must provide. The other modules here share their SQL between backends."""

import re
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Protocol

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.store.base import BaseStore

from earmark.stores.locks.leases import Lock

EVERYONE = "\0"  # A write that names this takes turns with those of every user. No user's id holds a NUL.


class Sql(Protocol):
    """An open transaction. Statements mark their parameters with `?`."""

    database: str  # The path or address, for caches that several databases share.

    def run(self, statement: str, *parameters: object) -> None:
        """This and `many` may be queued and sent with a later statement. Their errors are then raised there."""

    def changed(self, statement: str, *parameters: object) -> int:
        """Return how many rows changed."""

    def rows(self, statement: str, *parameters: object) -> list[tuple[Any, ...]]: ...

    def each(self, statement: str, rows: Iterable[Sequence[object]]) -> list[list[tuple[Any, ...]]]:
        """`rows` for each of a few sets of parameters, in one round trip."""

    def many(self, statement: str, rows: Iterable[Sequence[object]]) -> None: ...


Document = tuple[int, Sequence[str]]  # A passage's id and its tokens, which hold only ASCII letters and digits.


class Keywords(Protocol):
    """An index from tokens to passages."""

    def add(self, sql: Sql, documents: Iterable[Document]) -> None:
        """Called once their rows are in `passages`."""

    def remove(self, sql: Sql, documents: Iterable[Document]) -> None:
        """Called with the tokens that were added, once their rows have left `passages`."""

    def matching(self, tokens: Sequence[str]) -> tuple[str, str, str]:
        """SQL for the passages `p` that hold every token.

        Return `<tables> WHERE <condition>` with one parameter, the ordering by falling id, and the parameter.
        Only the parameter depends on the tokens.
        """


class Vectors(Protocol):
    """Search among one user's passage vectors. `search.vectors.VectorIndex` defines the results."""

    def nearest(
        self, vector: bytes, thread: int, shared: bool, skip: Sequence[int], count: int
    ) -> tuple[list[int], float, float] | None: ...

    def cosines(self, ids: Sequence[int], vector: bytes) -> dict[int, float]: ...


class Backend(Protocol):
    """Transactions nest within an OS thread: an inner one, and every call on `saver`, joins the outer.

    A write must not begin inside a read. Driver errors leave as StorageError or BusyError.
    """

    kind: str  # "sqlite" or "postgres"

    @property
    def saver(self) -> BaseCheckpointSaver[str]: ...

    @property
    def store(self) -> BaseStore: ...

    @property
    def keywords(self) -> Keywords: ...

    def tables(self, sql: Sql) -> set[str]: ...

    def columns(self, sql: Sql, table: str) -> list[str]: ...

    def vectors(self, sql: Sql, ids: range, count: int) -> Vectors | None:
        """The database's own search of the `count` passages among these ids. None leaves it to this process."""

    def read(self) -> AbstractContextManager[Sql]:
        """A consistent view."""

    def quick_read(self) -> AbstractContextManager[Sql]:
        """A read whose statements need not agree with each other, which saves a round trip. Nest no other kind."""

    def write(self, user: str | None = None, *, checkpoints: str | None = None) -> AbstractContextManager[Sql]:
        """All or nothing, and refused if it comes from a run whose lease has ended.

        Writes take turns if they name the same user, or the checkpoints of the same thread. Of the users that nested
        writes name, only the first counts. Name a user before any checkpoints.
        """

    def try_lock(self, name: str, unless: str | None = None) -> Lock | None:
        """Take a lock that holds across processes and OS threads, without waiting. Fail if `unless` may be held."""

    def drop_checkpoints(self, thread_id: str, checkpoints: Sequence[tuple[str, str]]) -> None:
        """Delete the saver's rows for these (namespace, id) pairs."""

    def channel_texts(self, thread_id: str, channel: str) -> Iterable[str]:
        """The text values that a channel has in a thread's checkpoints. They may be read lazily."""

    def other_graphs(self, sql: Sql) -> list[tuple[str, str]]:
        """The (thread id, user_id) of checkpoints that have a user_id in their metadata, but no row in `threads`."""

    def checkpoints_of_run(self, run_id: str) -> list[tuple[str, str, str]]:
        """The (thread, namespace, id) of each checkpoint that a run wrote."""

    def purge(self, *, removed: bool) -> str | None:
        """Wipe the bytes of deleted rows. If that fails, say what remains and why.

        Unless the caller has `removed` something, only what earlier removals left is wiped.
        """

    def sync(self) -> None:
        """Make everything that is committed survive a power cut."""

    def backup(self, path: Path) -> None:
        """Write a consistent copy of the live database to a file."""

    def owns(self, path: Path) -> bool:
        """Whether this resolved path is one of the database's own files."""

    def close(self) -> None: ...


def without_nul(json_text: str) -> str:
    """Replace NUL in JSON text. PostgreSQL's JSONB refuses it even as an escape."""
    return re.sub(r"(\\\\)|\\u0000", lambda found: found[1] or "\ufffd", json_text)


def marks(values: Sequence[object]) -> str:
    """The parameter marks of `IN (...)`."""
    return ",".join("?" * len(values))


def among(
    sql: Sql, statement: str, parameters: Sequence[object], values: Sequence[object], then: str = ""
) -> list[tuple[Any, ...]]:
    """Run a statement that ends in `IN` over any number of values. `then` is any clause that follows the list."""
    found = []
    for start in range(0, len(values), 512):
        page = list(values[start : start + 512])
        # Padded to a few lengths, so that the driver's prepared statements are used again.
        page += page[-1:] * (-len(page) % (4 if len(page) < 32 else 32))
        found += sql.rows(f"{statement} ({marks(page)}) {then}", *parameters, *page)
    return found
