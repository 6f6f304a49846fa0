"""Small values that hold for the whole database."""

import json
import secrets
from typing import Any

from earmark.stores.backend import Sql
from earmark.text.messages import dumps


def get(sql: Sql, key: str) -> Any:
    rows = sql.rows("SELECT value FROM settings WHERE key = ?", key)
    return json.loads(rows[0][0]) if rows else None


def digest_key(sql: Sql) -> bytes:
    """The database's own key for digests, so that they cannot be matched with another's. The first call writes."""
    if (key := get(sql, "digest_key")) is None:
        statement = "INSERT INTO settings (key, value) VALUES ('digest_key', ?) ON CONFLICT DO NOTHING"
        sql.run(statement, dumps(secrets.token_hex(32)))
    return bytes.fromhex(key or get(sql, "digest_key"))


def put(sql: Sql, key: str, value: object) -> None:
    sql.run(
        "INSERT INTO settings (key, value) VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET value = excluded.value",
        key,
        dumps(value),
    )
