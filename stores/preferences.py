"""Preferences: items in the LangGraph store's own table.

They are written here rather than through `BaseStore`, whose get-then-put loses updates between processes and cannot
commit together with the message that stated them.
"""

import json
from collections.abc import Sequence

from earmark.access import Namespace
from earmark.stores.backend import Sql, among, without_nul
from earmark.text.messages import dumps
from earmark.types import Json


def every(sql: Sql, namespaces: Sequence[Namespace]) -> dict[Namespace, dict[str, Json]]:
    found: dict[str, dict[str, Json]] = {namespace.prefix: {} for namespace in namespaces}
    statement = "SELECT prefix, key, CAST(value AS TEXT) FROM store WHERE prefix IN"
    for prefix, key, value in among(sql, statement, (), [*found]):
        found[prefix][key] = json.loads(value)
    return dict(zip(namespaces, found.values(), strict=True))


def get(sql: Sql, namespace: Namespace, key: str) -> Json | None:
    rows = sql.rows("SELECT CAST(value AS TEXT) FROM store WHERE prefix = ? AND key = ?", namespace.prefix, key)
    return dict(json.loads(rows[0][0])) if rows else None


def put(sql: Sql, namespace: Namespace, key: str, value: Json | None) -> None:
    """None deletes the item."""
    if value is None:
        sql.run("DELETE FROM store WHERE prefix = ? AND key = ?", namespace.prefix, key)
    else:
        sql.run(
            "INSERT INTO store (prefix, key, value) VALUES (?, ?, ?)"
            " ON CONFLICT (prefix, key) DO UPDATE SET value = excluded.value, updated_at = CURRENT_TIMESTAMP",
            *(namespace.prefix, key, without_nul(dumps(value))),
        )


def clear(sql: Sql, namespace: Namespace) -> None:
    sql.run("DELETE FROM store WHERE prefix = ?", namespace.prefix)
