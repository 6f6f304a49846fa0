"""Facts: a row for each id. `revisions` is its record, and the other columns repeat its latest value for SQL."""

import json
import secrets
from collections.abc import Sequence
from datetime import date
from decimal import Decimal

from earmark.access import Namespace
from earmark.stores import settings
from earmark.stores.backend import Sql, among, marks
from earmark.text.ids import from_namespace_label, page_key
from earmark.text.messages import dumps
from earmark.types import Fact, Json

_AS_SAID = ("topic", "wording", "date", "expires", "amount", "unit")  # Columns that are copied from a revision.
_COLUMNS = ("version", "revisions", *_AS_SAID, "text", "kind", "core", "ended")
_HIGHEST = "SELECT COALESCE(MAX(version), 0) FROM facts WHERE prefix = ?"
_PUT = (
    f"INSERT INTO facts (prefix, id, user_id, {', '.join(_COLUMNS)}) VALUES (?, ?, ?, ({_HIGHEST}) + {marks(_COLUMNS)})"
    f" ON CONFLICT (prefix, id) DO UPDATE SET {', '.join(f'{each} = excluded.{each}' for each in _COLUMNS)}"
)
_IN_STORE = "facts_in_store"  # A setting that holds while the store still has facts from release 0.1 or 0.2.


def stamps(sql: Sql, namespaces: Sequence[Namespace]) -> dict[Namespace, int]:
    """The highest version in each namespace that has facts. Any write changes it."""
    found = sql.each(_HIGHEST, [(each.prefix,) for each in namespaces])
    return {each: version for each, [(version,)] in zip(namespaces, found, strict=True) if version}


def versions(sql: Sql, namespace: Namespace, above: int = 0) -> dict[str, int]:
    return dict(sql.rows("SELECT id, version FROM facts WHERE prefix = ? AND version > ?", namespace.prefix, above))


def checksum(sql: Sql, namespace: Namespace) -> int:
    """The sum of the last 32 bits of each version."""
    [(total,)] = sql.rows("SELECT SUM(version & 4294967295) FROM facts WHERE prefix = ?", namespace.prefix)
    return int(total or 0)


def load(sql: Sql, namespace: Namespace, ids: Sequence[str]) -> list[tuple[str, int, list[Json]]]:
    """The id, version and revisions of each that exists."""
    rows = among(sql, "SELECT id, version, revisions FROM facts WHERE prefix = ? AND id IN", [namespace.prefix], ids)
    return [(id_, version, json.loads(revisions)) for id_, version, revisions in rows]


def worded(sql: Sql, namespace: Namespace, wording: str | None) -> list[str]:
    """The ids of the current facts that have this wording."""
    statement = "SELECT id FROM facts WHERE prefix = ? AND wording = ? AND ended IS NULL"
    return [id_ for (id_,) in sql.rows(statement, namespace.prefix, wording)]


def ended_with_wording(sql: Sql, namespace: Namespace, wording: str | None) -> list[str]:
    statement = "SELECT id FROM facts WHERE prefix = ? AND wording = ? AND ended IS NOT NULL"
    return [id_ for (id_,) in sql.rows(statement, namespace.prefix, wording)]


def on_topic(sql: Sql, namespace: Namespace, topic: str) -> list[str]:
    """The ids of the current facts that have this topic, or that were saved without the rules that give one."""
    current = "SELECT id FROM facts WHERE prefix = ? AND kind = 'fact' AND ended IS NULL AND topic"
    statement = f"{current} = ? UNION ALL {current} IS NULL"
    return [id_ for (id_,) in sql.rows(statement, namespace.prefix, topic, namespace.prefix)]


def amounts(
    sql: Sql, namespaces: Sequence[Namespace], page: str, since: date, until: date
) -> list[tuple[str, Decimal]]:
    """The unit and amount of each entry on a page. The caller adds them, since SQLite would use floats."""
    statement = (
        "SELECT f.unit, f.amount FROM fact_pages p JOIN facts f ON f.prefix = p.prefix AND f.id = p.id"
        " WHERE p.page = ? AND f.kind = 'amount' AND f.amount IS NOT NULL AND f.ended IS NULL"
        " AND f.date BETWEEN ? AND ? AND p.prefix IN"
    )
    parameters = page_key(page), since.isoformat(), until.isoformat()
    rows = among(sql, statement, parameters, [each.prefix for each in namespaces])
    return [(unit or "", Decimal(amount)) for unit, amount in rows]


def put(sql: Sql, namespace: Namespace, id_: str, revisions: Sequence[Json], latest: Fact | None) -> None:
    """No revisions deletes the row. `latest` is None if they have all lost their words."""
    place = namespace.prefix, id_
    sql.run("DELETE FROM fact_pages WHERE prefix = ? AND id = ?", *place)
    # Versions rise by a random step, so that a write that was rolled back is never taken for a later one.
    step = 1 + secrets.randbits(32)
    if not revisions:
        sql.run("DELETE FROM facts WHERE prefix = ? AND id = ?", *place)
        # A deletion must change the namespace's stamp too.
        raised = f"UPDATE facts SET version = version + ? WHERE prefix = ? AND version = ({_HIGHEST})"
        sql.run(raised, step, namespace.prefix, namespace.prefix)
        return
    said = next((each for each in reversed(revisions) if "value" in each), {})
    shown = (latest.text, latest.kind, int(latest.core), latest.ended) if latest else (None, None, 0, "removed")
    sql.run(_PUT, *place, namespace.user, namespace.prefix, step, dumps(revisions), *map(said.get, _AS_SAID), *shown)
    if latest:
        pages = dict.fromkeys(map(page_key, latest.about))
        sql.many("INSERT INTO fact_pages (prefix, id, page) VALUES (?, ?, ?)", [(*place, page) for page in pages])


def clear(sql: Sql, namespace: Namespace) -> None:
    for table in ("facts", "fact_pages"):
        sql.run(f"DELETE FROM {table} WHERE prefix = ?", namespace.prefix)


def left_in_store(sql: Sql) -> list[Namespace] | None:
    """The namespaces whose facts an earlier release put in the LangGraph store. None once all have been moved."""
    if not settings.get(sql, _IN_STORE):
        return None
    found = []
    for (prefix,) in sql.rows("SELECT DISTINCT prefix FROM store WHERE prefix LIKE ?", "earmark.%.facts"):
        match prefix.split("."):
            case ["earmark", user, "facts"]:
                found.append(Namespace(from_namespace_label(user), "facts"))
            case ["earmark", user, "threads", thread_id, "facts"]:
                found.append(Namespace(from_namespace_label(user), "facts", from_namespace_label(thread_id)))
    return found


def note_all_moved(sql: Sql) -> None:
    sql.run("DELETE FROM settings WHERE key = ?", _IN_STORE)
