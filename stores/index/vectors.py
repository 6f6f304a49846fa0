"""The vectors of passages and facts, and the record of the embedder that made them."""

import hashlib
from collections.abc import Mapping, Sequence

from earmark.stores import settings
from earmark.stores.backend import Sql, among
from earmark.stores.index.passages import Owner
from earmark.types import Json

_EMBEDDER = "embedder"


def embedder(sql: Sql) -> Json | None:
    recorded: Json | None = settings.get(sql, _EMBEDDER)
    return recorded


def adopt(sql: Sql, record: Json) -> None:
    """Record an embedder, and drop every vector that an earlier one made."""
    settings.put(sql, _EMBEDDER, record)
    sql.run("UPDATE search_owners SET embedded = 0, removals = removals + 1")
    sql.run("DELETE FROM passage_vectors")
    sql.run("DELETE FROM fact_vectors")


def put(sql: Sql, owner: Owner, vectors: Mapping[int, bytes], embedded: int) -> None:
    """A passage that was deleted while it was being embedded gets no vector."""
    sql.many(
        "INSERT INTO passage_vectors (id, vector) SELECT id, ? FROM passages WHERE id = ? ON CONFLICT DO NOTHING",
        [(vector, id_) for id_, vector in vectors.items()],
    )
    sql.run("UPDATE search_owners SET embedded = ? WHERE key = ? AND embedded < ?", embedded, owner.key, embedded)


def after(sql: Sql, owner: Owner, number: int, limit: int) -> list[tuple[int, int, int, bool, bytes]]:
    """The id, thread, sharing and vector of the next passages, and whether the user wrote each."""
    return sql.rows(
        "SELECT v.id, p.thread, p.shared, p.role = 'user', v.vector FROM passage_vectors v"
        " JOIN passages p ON p.id = v.id WHERE v.id > ? AND v.id <= ? ORDER BY v.id LIMIT ?",
        *(owner.id(number), owner.id(owner.embedded), limit),
    )


def remaining(sql: Sql, owner: Owner) -> list[int]:
    """The ids of the passages that have not been deleted."""
    statement = "SELECT id FROM passages WHERE id > ? AND id <= ?"
    return [id_ for (id_,) in sql.rows(statement, owner.id(0), owner.id(owner.last))]


def of_facts(sql: Sql, owner: Owner, digests: Sequence[bytes]) -> dict[bytes, bytes]:
    statement = "SELECT digest, vector FROM fact_vectors WHERE owner = ? AND digest IN"
    return dict(among(sql, statement, [owner.key], digests))


def put_facts(sql: Sql, owner: Owner, vectors: Mapping[bytes, bytes]) -> None:
    sql.many(
        "INSERT INTO fact_vectors (owner, digest, vector) VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
        [(owner.key, digest, vector) for digest, vector in vectors.items()],
    )


def fact_digest(text: str) -> bytes:
    return hashlib.blake2s(text.encode(errors="replace"), digest_size=12).digest()


def keep_facts(sql: Sql, owner: Owner, digests: set[bytes]) -> None:
    stored = {bytes(digest) for (digest,) in sql.rows("SELECT digest FROM fact_vectors WHERE owner = ?", owner.key)}
    sql.many(
        "DELETE FROM fact_vectors WHERE owner = ? AND digest = ?", [(owner.key, each) for each in stored - digests]
    )
    sql.run("UPDATE search_owners SET removals = removals + 1 WHERE key = ?", owner.key)
