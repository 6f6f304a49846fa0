"""The one list of the places that hold a user's data.

Deleting, erasing, forgetting, forking and the move to PostgreSQL all go by it, so a new table needs only its line here.
tests/storage/test_places.py fails while a table of either schema is missing.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

from earmark.access import namespaces
from earmark.stores.backend import Backend, Sql, marks
from earmark.stores.threads import ThreadRow

# The column that says whose a row is. `thread` holds threads.key, `owner` holds search_owners.key, and `prefix` holds
# a Namespace's prefix. Rows of the `index` are deleted by search/engine.py, with their message or their user.
Link = Literal["thread", "thread_id", "user_id", "owner", "prefix", "index"]


@dataclass(frozen=True)
class Place:
    table: str
    link: Link
    # Columns that hold the user's words as plain text. Forgetting deletes each row that has the text in one of them.
    # Messages, facts, the journal and checkpoints name none: history/sweeping.py rewrites those.
    words: tuple[str, ...] = ()
    cache: bool = False  # Its rows are made again when they are missed, so forgetting deletes all of the user's.
    forked: bool = False  # A fork gets a copy of its thread's rows. Its link must be `thread`.
    counted_as: str | None = None  # Its name in what a removal reports.
    only_on: str | None = None  # The one backend that has this table.


# Rows are deleted in this order.
PLACES = (
    Place("messages", "thread", forked=True, counted_as="messages"),
    Place("changes", "thread", forked=True),
    Place("receipts", "thread", forked=True, counted_as="receipts"),
    Place("waiting_calls", "thread", forked=True),
    Place("unindexed_messages", "thread"),
    Place("store", "prefix"),
    Place("facts", "prefix"),
    Place("fact_pages", "prefix"),
    Place("learning_queue", "thread"),
    Place("learners", "user_id"),
    Place("refusals", "user_id", words=("text", "reason"), counted_as="refusals"),
    Place("typed_lines", "user_id", words=("line",), counted_as="line_history"),
    Place("taken_back", "user_id"),
    Place("sent_messages", "user_id"),
    Place("replaced_messages", "user_id", cache=True),
    Place("checkpoints", "thread_id", counted_as="checkpoints"),
    Place("checkpoint_messages", "thread_id"),
    Place("writes", "thread_id", only_on="sqlite"),
    Place("checkpoint_writes", "thread_id", only_on="postgres"),
    Place("checkpoint_blobs", "thread_id", only_on="postgres"),
    Place("passages", "index"),
    Place("keywords", "index"),
    Place("passage_vectors", "index"),
    Place("fact_vectors", "owner", cache=True),
    Place("search_owners", "index"),
    Place("threads", "user_id"),
)

# Tables that hold nothing of any user's memory.
SETTINGS = ("settings", "api_keys")
BOOKKEEPING = ("earmark_migrations", "store_migrations", "checkpoint_migrations")

_Rows = tuple[str, list[object]]  # A condition and its parameters.


def on(backend: Backend) -> list[Place]:
    return [place for place in PLACES if place.only_on in (None, backend.kind)]


def unlisted(tables: Iterable[str]) -> list[str]:
    """The tables that are not Earmark's. SQLite's own tables, and those behind its keyword index, are left out."""
    listed = {*(place.table for place in PLACES), *SETTINGS, *BOOKKEEPING}
    inner = {f"keywords_{part}" for part in ("config", "data", "idx", "docsize")}
    return sorted(name for name in tables if name not in listed | inner and not name.startswith("sqlite_"))


def _in_namespaces(user: str, thread_id: str | None) -> _Rows:
    prefixes: list[object] = [each.prefix for each in namespaces(user, thread_id)]
    return f"prefix IN ({marks(prefixes)})", prefixes


def _of_thread(place: Place, thread: ThreadRow) -> _Rows | None:
    rows: dict[Link, _Rows] = {
        "thread": ("thread = ?", [thread.key]),
        "thread_id": ("thread_id = ?", [thread.id]),
        "prefix": _in_namespaces(thread.user, thread.id),
    }
    return ("key = ?", [thread.key]) if place.table == "threads" else rows.get(place.link)


def _of_user(place: Place, user: str) -> _Rows | None:
    """The rows that belong to no thread."""
    rows: dict[Link, _Rows] = {
        "user_id": ("user_id = ?", [user]),
        "owner": ("owner IN (SELECT key FROM search_owners WHERE user_id = ?)", [user]),
        "prefix": _in_namespaces(user, None),
    }
    return rows.get(place.link)


def delete_thread(backend: Backend, sql: Sql, thread: ThreadRow) -> Counter[str]:
    """Delete a thread's rows. Take its passages out of the search index first."""
    return _delete(sql, ((place, _of_thread(place, thread)) for place in on(backend)))


def delete_user(backend: Backend, sql: Sql, user: str) -> Counter[str]:
    """Delete what is left of a user once their threads are gone. Take the user out of the search index afterwards."""
    return _delete(sql, ((place, _of_user(place, user)) for place in on(backend)))


def _delete(sql: Sql, chosen: Iterable[tuple[Place, _Rows | None]]) -> Counter[str]:
    counts = Counter[str]()
    for place, rows in chosen:
        if rows:
            count = sql.changed(f"DELETE FROM {place.table} WHERE {rows[0]}", *rows[1])
            counts += {place.counted_as: count} if place.counted_as else {}
    return counts


def forget(
    backend: Backend, sql: Sql, whose: str | ThreadRow, holds: Callable[[str], bool], *, apply: bool
) -> Counter[str]:
    """Count a user's or a thread's rows whose words hold a text. With `apply`, delete those and the caches."""
    counts = Counter[str]()
    for place in on(backend):
        if not (rows := _of_user(place, whose) if isinstance(whose, str) else _of_thread(place, whose)):
            continue
        chosen, parameters = f"FROM {place.table} WHERE {rows[0]}", rows[1]
        if place.cache and apply:
            sql.run(f"DELETE {chosen}", *parameters)
        for column in place.words:
            found = [text for (text,) in sql.rows(f"SELECT {column} {chosen}", *parameters) if text and holds(text)]
            counts[place.counted_as or place.table] += len(found)
            if apply:
                sql.many(f"DELETE {chosen} AND {column} = ?", [(*parameters, text) for text in found])
    return counts


def fork(backend: Backend, sql: Sql, source: ThreadRow, target: ThreadRow) -> None:
    for place in on(backend):
        if place.forked:
            rest = ", ".join(name for name in backend.columns(sql, place.table) if name != "thread")
            copied = f"SELECT ?, {rest} FROM {place.table} WHERE thread = ?"
            sql.run(f"INSERT INTO {place.table} (thread, {rest}) {copied}", target.key, source.key)
