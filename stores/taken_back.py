"""Traces of what users have taken back: keyed digests, and never the words. facts/taken_back.py gives them meaning."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from earmark.stores.backend import Sql

TraceKind = Literal["text", "fact", "turn"]


class Trace(NamedTuple):
    owner: str  # A digest too, since a project's name may be what is forgotten.
    kind: TraceKind
    digest: str
    size: int  # Of a text: how many letters and digits it has.
    said: int  # Where it was taken back, in the order of saying.
    request: str  # A digest of the message that asked for it, if one did.


def add(sql: Sql, user: str, traces: Iterable[Trace]) -> None:
    sql.many(
        f"INSERT INTO taken_back (user_id, {', '.join(Trace._fields)}) VALUES (?, ?, ?, ?, ?, ?, ?)"
        " ON CONFLICT DO NOTHING",
        [(user, *each) for each in traces],
    )


def since(sql: Sql, user: str, kind: TraceKind, said: int) -> list[Trace]:
    statement = f"SELECT {', '.join(Trace._fields)} FROM taken_back WHERE user_id = ? AND kind = ? AND said >= ?"
    return [*map(Trace._make, sql.rows(statement, user, kind, said))]


def withdraw(sql: Sql, user: str, requests: Iterable[str]) -> None:
    statement = "DELETE FROM taken_back WHERE user_id = ? AND kind = 'fact' AND request = ?"
    sql.many(statement, [(user, each) for each in requests])


def is_in_a_thread(sql: Sql, owner: str, message_digest: str) -> bool:
    statement = "SELECT 1 FROM messages m JOIN threads t ON t.key = m.thread WHERE t.user_id = ? AND m.digest = ?"
    return bool(sql.rows(f"{statement} LIMIT 1", owner, message_digest))
