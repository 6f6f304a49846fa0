"""Preferences and facts: items in the LangGraph store's own table.

They are written here rather than through `BaseStore`, whose get-then-put loses updates between processes and cannot
commit together with the message that taught them.
"""

import json
from collections.abc import Sequence
from typing import Literal, NamedTuple

from earmark.core.ids import namespace_label, storable_json
from earmark.core.messages import dumps
from earmark.core.records import Json
from earmark.stores.backend import Sql, marks

Kind = Literal["preferences", "facts"]
KINDS: tuple[Kind, ...] = ("preferences", "facts")


class Shelf(NamedTuple):
    """A user's items of one kind: the lasting ones, or those that hold for one thread."""

    user: str
    kind: Kind
    thread_id: str | None = None

    @property
    def prefix(self) -> str:
        thread = () if self.thread_id is None else ("threads", namespace_label(self.thread_id))
        return ".".join(("earmark", namespace_label(self.user), *thread, self.kind))


def every(sql: Sql, shelves: Sequence[Shelf]) -> dict[Shelf, dict[str, Json]]:
    found: dict[str, dict[str, Json]] = {shelf.prefix: {} for shelf in shelves}
    statement = f"SELECT prefix, key, CAST(value AS TEXT) FROM store WHERE prefix IN ({marks(shelves)})"
    for prefix, key, value in sql.rows(statement, *found) if found else ():
        found[prefix][key] = json.loads(value)
    return dict(zip(shelves, found.values(), strict=True))


def get(sql: Sql, shelf: Shelf, key: str) -> Json | None:
    rows = sql.rows("SELECT CAST(value AS TEXT) FROM store WHERE prefix = ? AND key = ?", shelf.prefix, key)
    return dict(json.loads(rows[0][0])) if rows else None


def put(sql: Sql, shelf: Shelf, key: str, value: Json | None) -> None:
    """None deletes the item."""
    if value is None:
        sql.run("DELETE FROM store WHERE prefix = ? AND key = ?", shelf.prefix, key)
    else:
        sql.run(
            "INSERT INTO store (prefix, key, value) VALUES (?, ?, ?)"
            " ON CONFLICT (prefix, key) DO UPDATE SET value = excluded.value, updated_at = CURRENT_TIMESTAMP",
            *(shelf.prefix, key, storable_json(dumps(value))),
        )


def clear(sql: Sql, shelf: Shelf) -> int:
    return sql.changed("DELETE FROM store WHERE prefix = ?", shelf.prefix)
