"""The passages that search ranks, and their keyword index.

A passage holds offsets into its message and hashes of its terms, never text. Each user's passages have consecutive ids
and index terms of their own, so a search reads nothing of any other user.
"""

import json
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from langchain_core.messages import BaseMessage

from earmark.stores.backend import Backend, Sql, among, marks
from earmark.stores.threads import ThreadRow
from earmark.text.messages import from_json
from earmark.text.passages import INDEX_VERSION, WHOLE, Passage, code, parts_of, unpack
from earmark.types import Entry

_ID_BITS = 32
_AFTER_ALL = 1 << 62  # Above every thread's key.
OWN = 0  # An extra term of every passage that the user wrote, so that a flood of tool output cannot hide those.


class Owner(NamedTuple):
    """A user's part of the index."""

    key: int  # Never reused.
    last: int  # The number of the newest passage. Numbers are never reused.
    embedded: int  # Every passage up to this number has a vector.
    passages: int
    terms: int
    removals: int  # Rises whenever vectors are deleted, which tells every process to drop its copy of them.
    version: int  # The INDEX_VERSION that its passages have, or are being brought to.
    # Messages before this thread key and position may still have an older version's passages. None do at (0, 0).
    stale_thread: int
    stale_position: int

    @property
    def stale(self) -> bool:
        return self.version != INDEX_VERSION or self.stale_thread > 0

    def id(self, number: int) -> int:
        return (self.key << _ID_BITS) + number

    def number(self, id_: int) -> int:
        return id_ - self.id(0)


class View(NamedTuple):
    """What a search sees: one thread, and perhaps the shared passages of all the others."""

    thread: int
    shared: bool


_COLUMNS = ", ".join(f"p.{column}" for column in Passage._fields)
_VISIBLE = "(p.thread = ? OR p.shared + ? = 2)"


def _tokens(owner: Owner, codes: Iterable[int]) -> list[str]:
    return [f"{owner.key:x}x{each & 0xFFFFFFFF:08x}" for each in codes]


def _thread_code(thread: int) -> int:
    """Lets a search of one thread pass over the postings of all the others."""
    return code(f"thread {thread}")


def _document(owner: Owner, thread: int, role: str, codes: bytes) -> list[str]:
    return _tokens(owner, {*unpack(codes), _thread_code(thread), *([OWN] if role == "user" else [])})


def owner_of(sql: Sql, user: str) -> Owner | None:
    rows = sql.rows(f"SELECT {', '.join(Owner._fields)} FROM search_owners WHERE user_id = ?", user)
    return Owner(*rows[0]) if rows else None


def ensure_owner(sql: Sql, user: str) -> Owner:
    """If another version wrote to the owner's index last, all of it is marked stale."""
    fields = ", ".join(Owner._fields)
    if not (owner := owner_of(sql, user)):
        statement = f"INSERT INTO search_owners (user_id, version) VALUES (?, ?) RETURNING {fields}"
        return Owner(*sql.rows(statement, user, INDEX_VERSION)[0])
    if owner.version != INDEX_VERSION:
        owner = owner._replace(version=INDEX_VERSION, stale_thread=_AFTER_ALL, stale_position=0)
        save_progress(sql, owner)
    return owner


def save_progress(sql: Sql, owner: Owner) -> None:
    statement = "UPDATE search_owners SET version = ?, stale_thread = ?, stale_position = ? WHERE key = ?"
    sql.run(statement, owner.version, owner.stale_thread, owner.stale_position, owner.key)


def stale_threads(sql: Sql, user: str, owner: Owner, limit: int) -> list[str]:
    """The ids of the next threads to upgrade."""
    statement = "SELECT id FROM threads WHERE user_id = ? AND key <= ? ORDER BY key DESC LIMIT ?"
    return [id_ for (id_,) in sql.rows(statement, user, owner.stale_thread, limit)]


def add(backend: Backend, sql: Sql, thread: ThreadRow, entries: Sequence[Entry]) -> None:
    insert(backend, sql, thread, [(part, entry.lasting) for entry in entries for part in parts_of(entry, thread.key)])


def insert(backend: Backend, sql: Sql, thread: ThreadRow, parts: Sequence[tuple[Passage, bool]]) -> None:
    """Each passage comes with whether other threads may read it."""
    owner = ensure_owner(sql, thread.user)
    rows = [(part._replace(id=owner.id(n)), int(shared)) for n, (part, shared) in enumerate(parts, owner.last + 1)]
    if not rows:
        return
    sql.many(
        f"INSERT INTO passages ({', '.join(Passage._fields)}, shared, owner) VALUES ({marks(Passage._fields)}, ?, ?)",
        [(*passage, shared, owner.key) for passage, shared in rows],
    )
    backend.keywords.add(
        sql, [(passage.id, _document(owner, thread.key, passage.role, passage.codes)) for passage, _ in rows]
    )
    sql.run(
        "UPDATE search_owners SET last = last + ?, passages = passages + ?, terms = terms + ? WHERE key = ?",
        *(len(rows), len(rows), sum(len(passage.codes) for passage, _ in rows) // 4, owner.key),
    )


def revise(backend: Backend, sql: Sql, owner: Owner, old: Passage, new: Passage) -> None:
    """Give a passage new terms and traits. Its text is the same, so it keeps its id and its vector."""
    statement = "UPDATE passages SET size = ?, traits = ?, speaker = ?, codes = ? WHERE id = ?"
    sql.run(statement, new.size, new.traits, new.speaker, new.codes, old.id)
    if new.codes != old.codes:
        backend.keywords.remove(sql, [(old.id, _document(owner, old.thread, old.role, old.codes))])
        backend.keywords.add(sql, [(old.id, _document(owner, old.thread, old.role, new.codes))])
        more = (len(new.codes) - len(old.codes)) // 4
        sql.run("UPDATE search_owners SET terms = terms + ? WHERE key = ?", more, owner.key)


def between(sql: Sql, thread: int, start: int, stop: int) -> list[Passage]:
    """The passages of the messages at these positions, in order."""
    statement = f"SELECT {_COLUMNS} FROM passages p WHERE thread = ? AND position >= ? AND position < ?"
    return sorted(map(Passage._make, sql.rows(statement, thread, start, stop)))


def remove(backend: Backend, sql: Sql, thread: ThreadRow, start: int, stop: int) -> int:
    owner = owner_of(sql, thread.user)
    condition = "thread = ? AND position >= ? AND position < ?"
    return _delete(backend, sql, owner, condition, thread.key, start, stop) if owner else 0


def erase(backend: Backend, sql: Sql, owner: Owner) -> None:
    _delete(backend, sql, owner, "owner = ?", owner.key)
    sql.run("DELETE FROM search_owners WHERE key = ?", owner.key)


def _delete(backend: Backend, sql: Sql, owner: Owner, condition: str, *parameters: object) -> int:
    rows = sorted(sql.rows(f"DELETE FROM passages WHERE {condition} RETURNING id, thread, role, codes", *parameters))
    if rows:
        backend.keywords.remove(sql, ((id_, _document(owner, *rest)) for id_, *rest in rows))
        sql.many("DELETE FROM passage_vectors WHERE id = ?", [row[:1] for row in rows])
        sql.run(
            "UPDATE search_owners SET passages = passages - ?, terms = terms - ?, removals = removals + 1"
            " WHERE key = ?",
            *(len(rows), sum(len(codes) for *_, codes in rows) // 4, owner.key),
        )
    return len(rows)


def holding(
    backend: Backend, sql: Sql, owner: Owner, view: View, groups: Sequence[Sequence[int]], limit: int
) -> list[list[int]]:
    """For each group of terms, the ids of the newest passages that hold them all."""
    here = [] if view.shared else [_thread_code(view.thread)]
    matches = [backend.keywords.matching(_tokens(owner, [*codes, *here])) for codes in groups]
    if not matches:
        return []
    tables, newest_first, _ = matches[0]
    statement = f"SELECT p.id FROM {tables} AND {_VISIBLE} ORDER BY {newest_first} LIMIT ?"
    found = sql.each(statement, [(query, view.thread, int(view.shared), limit) for *_, query in matches])
    return [[id_ for (id_,) in rows] for rows in found]


def by_thread(backend: Backend, sql: Sql, owner: Owner, codes: Sequence[int]) -> dict[int, list[int]]:
    """In private threads too: the positions of the messages that have a passage with all these terms."""
    tables, _, query = backend.keywords.matching(_tokens(owner, codes))
    found: dict[int, list[int]] = {}
    for thread, position in sql.rows(f"SELECT DISTINCT p.thread, p.position FROM {tables}", query):
        found.setdefault(thread, []).append(position)
    return found


def during(sql: Sql, owner: Owner, view: View, start: float, stop: float, limit: int, *, own: bool) -> list[int]:
    """The newest passages of a period. With `own`, only the openings of the user's messages."""
    kind = "AND role = 'user' AND start = 0" if own else ""
    statement = f"SELECT id FROM passages p WHERE owner = ? AND time >= ? AND time < ? AND {_VISIBLE} {kind}"
    parameters = owner.key, start, stop, view.thread, int(view.shared), limit
    return [id_ for (id_,) in sql.rows(f"{statement} ORDER BY time DESC LIMIT ?", *parameters)]


def speakers(sql: Sql, owner: Owner, codes: Sequence[int]) -> set[int]:
    """Those of these terms that name a speaker."""
    statement = (
        f"WITH asked (code) AS (VALUES {','.join(['(?)'] * len(codes))}) SELECT code FROM asked"
        " WHERE EXISTS (SELECT 1 FROM passages WHERE owner = ? AND speaker = code)"
    )
    return {code for (code,) in sql.rows(statement, *codes, owner.key)} if codes else set()


def at(sql: Sql, view: View, places: Iterable[tuple[int, int]]) -> list[Passage]:
    """The message at each (thread, position): all of a short one, and the first passage of a long one."""
    threads: dict[int, list[int]] = {}
    for thread, position in sorted(places):
        threads.setdefault(thread, []).append(position)
    first = f"(start = 0 OR size <= {WHOLE})"
    statement = f"SELECT {_COLUMNS} FROM passages p WHERE {_VISIBLE} AND {first} AND thread = ? AND position IN"
    return [
        Passage._make(row)
        for thread, positions in threads.items()
        for row in among(sql, statement, (view.thread, int(view.shared), thread), positions)
    ]


def after(sql: Sql, owner: Owner, number: int, limit: int) -> list[Passage]:
    statement = f"SELECT {_COLUMNS} FROM passages p WHERE id > ? AND id <= ? ORDER BY id LIMIT ?"
    return [*map(Passage._make, sql.rows(statement, owner.id(number), owner.id(owner.last), limit))]


def count_after(sql: Sql, owner: Owner, number: int) -> int:
    statement = "SELECT COUNT(*) FROM passages WHERE id > ? AND id <= ?"
    return int(sql.rows(statement, owner.id(number), owner.id(owner.last))[0][0])


def users(sql: Sql) -> list[str]:
    return [user for (user,) in sql.rows("SELECT user_id FROM search_owners ORDER BY key")]


def fetch(sql: Sql, view: View, ids: Collection[int]) -> list[Passage]:
    """Those of these passages that still exist and that the view sees."""
    statement = f"SELECT {_COLUMNS} FROM passages p WHERE {_VISIBLE} AND id IN"
    return [*map(Passage._make, among(sql, statement, (view.thread, int(view.shared)), sorted(ids)))]


def written_by_user(sql: Sql, ids: Sequence[int]) -> set[int]:
    return {id_ for (id_,) in among(sql, "SELECT id FROM passages WHERE role = 'user' AND id IN", (), ids)}


def of_messages(sql: Sql, thread: int, message_ids: Collection[str]) -> dict[int, int]:
    """The mark of each passage of these messages, by its id."""
    # A window comes as a list, in order, and is usually one unbroken run. Its ends are then enough.
    if isinstance(message_ids, list) and message_ids:
        # Subqueries, since PostgreSQL may plan a join that reads the window again for each passage.
        place = "(SELECT position FROM messages WHERE thread = ? AND id = ?)"
        first, last = (thread, message_ids[0]), (thread, message_ids[-1])
        statement = (
            f"SELECT id, mark FROM passages WHERE thread = ? AND position BETWEEN {place} AND {place}"
            f" AND {place} - {place} = ?"
        )
        if found := sql.rows(statement, thread, *first, *last, *last, *first, len(message_ids) - 1):
            return dict(found)
    # As a join, SQLite would read every passage of the thread.
    places = among(sql, "SELECT position FROM messages WHERE thread = ? AND id IN", (thread,), [*message_ids])
    statement = "SELECT id, mark FROM passages WHERE thread = ? AND position IN"
    return dict(among(sql, statement, (thread,), [position for (position,) in places]))


def source(sql: Sql, passage: Passage) -> tuple[str, BaseMessage]:
    """A passage's thread id and message."""
    [(thread_id, id_, body)] = sql.rows(
        "SELECT t.id, m.id, m.body FROM messages m JOIN threads t ON t.key = m.thread"
        " WHERE m.thread = ? AND m.position = ?",
        *(passage.thread, passage.position),
    )
    return thread_id, from_json({**json.loads(body), "kind": passage.role, "id": id_})
