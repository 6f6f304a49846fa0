"""The server's keys. Only their hashes are stored. A key is long and random, so a quick hash is enough."""

import hashlib
import secrets
from typing import NamedTuple

from earmark.stores.backend import Sql


class Key(NamedTuple):
    id: str  # The key's first characters. They are no secret.
    user: str | None  # None in a front end's key, which names a user in each request.
    name: str
    created: float


def _hashed(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def add(sql: Sql, user: str | None, name: str, now: float) -> str:
    """Return the key, which cannot be read again."""
    key = Key(f"em-{secrets.token_hex(4)}", user, name, now)
    secret = f"{key.id}-{secrets.token_hex(24)}"
    sql.run("INSERT INTO api_keys (id, user_id, name, created, hash) VALUES (?, ?, ?, ?, ?)", *key, _hashed(secret))
    return secret


def find(sql: Sql, secret: str) -> Key | None:
    rows = sql.rows("SELECT id, user_id, name, created FROM api_keys WHERE hash = ?", _hashed(secret))
    return Key(*rows[0]) if rows else None


def every(sql: Sql) -> list[Key]:
    return [Key(*row) for row in sql.rows("SELECT id, user_id, name, created FROM api_keys ORDER BY created, id")]


def revoke(sql: Sql, id_or_secret: str) -> bool:
    return bool(sql.changed("DELETE FROM api_keys WHERE id = ? OR hash = ?", id_or_secret, _hashed(id_or_secret)))
