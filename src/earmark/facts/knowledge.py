"""Reading facts, and the revisions of facts and preferences alike, inside a transaction."""

import threading
from collections import OrderedDict
from collections.abc import Sequence
from datetime import date
from decimal import Decimal
from functools import lru_cache
from typing import TypeVar

from earmark.access import Namespace
from earmark.facts import revisions
from earmark.facts.records import Facts, Record, Shelf
from earmark.facts.revisions import Revision, Revisions
from earmark.stores import facts as stored
from earmark.stores import preferences
from earmark.stores.backend import Backend, Sql
from earmark.types import Fact, Preference

_Dated = TypeVar("_Dated", bound=Fact | Preference)

# Each turn ranks all of its user's facts, and parsing thousands would take longer than the rest of the turn.
# So the shelves that were read last are kept, and only the rows that have changed are read again.
_MAX_KEPT = 100_000
_kept: OrderedDict[Namespace, Shelf] = OrderedDict()
_lock = threading.Lock()


def records(sql: Sql, namespace: Namespace, ids: Sequence[str]) -> list[Record]:
    return [
        Record(namespace, id_, [*map(Revision.from_json, history)], version)
        for id_, version, history in stored.load(sql, namespace, ids)
    ]


def record(sql: Sql, namespace: Namespace, fact_id: str) -> Record | None:
    return next(iter(records(sql, namespace, [fact_id])), None)


def alike(sql: Sql, namespace: Namespace, wording: str | None, topic: str | None = None) -> list[Record]:
    """The current facts with this wording, and those that may be on this topic."""
    ids = {*stored.worded(sql, namespace, wording), *(stored.on_topic(sql, namespace, topic) if topic else ())}
    return records(sql, namespace, sorted(ids))


def facts(sql: Sql, namespaces: Sequence[Namespace]) -> Facts:
    """While none of them changes, the same object is returned."""
    return _together(tuple(_shelves(sql, namespaces).values()))


@lru_cache(128)
def _together(shelves: tuple[Shelf, ...]) -> Facts:
    return Facts(shelves)


def _shelves(sql: Sql, namespaces: Sequence[Namespace]) -> dict[Namespace, Shelf]:
    stamps = stored.stamps(sql, namespaces)
    return {each: _shelf(sql, each, stamps[each.prefix]) for each in namespaces if each.prefix in stamps}


def _shelf(sql: Sql, namespace: Namespace, stamp: stored.Stamp) -> Shelf:
    with _lock:
        kept = _kept.get(namespace, Shelf({}))
        if kept.stamp == stamp:
            _kept.move_to_end(namespace)
            return kept
    versions = stored.versions(sql, namespace)
    found = {id_: each for id_, each in kept.records.items() if versions.get(id_) == each.version}
    found |= {each.id: each for each in records(sql, namespace, [*(versions.keys() - found.keys())])}
    with _lock:
        _kept.pop(namespace, None)
        size = len(found) + sum(len(each.records) for each in _kept.values())
        while _kept and size > _MAX_KEPT:
            size -= len(_kept.popitem(last=False)[1].records)
        _kept[namespace] = Shelf(found)
        return _kept[namespace]


def drop_kept(namespace: Namespace, ids: set[str]) -> None:
    """So that deleted text does not stay in this process's memory."""
    with _lock:
        if kept := _kept.get(namespace):
            _kept[namespace] = Shelf({id_: each for id_, each in kept.records.items() if id_ not in ids})
    _together.cache_clear()


def some_are_in_store(backend: Backend) -> bool:
    """Whether an earlier release's facts have yet to move to their table."""
    with backend.quick_read() as sql:
        return stored.left_in_store(sql) is not None


def totals(sql: Sql, namespaces: Sequence[Namespace], page: str, since: date, until: date) -> dict[str, Decimal]:
    sums: dict[str, Decimal] = {}
    for unit, amount in stored.amounts(sql, namespaces, page, since, until):
        sums[unit] = sums.get(unit, 0) + amount
    return sums


def revisions_of(sql: Sql, namespace: Namespace, key: str) -> Revisions:
    if namespace.category == "preferences":
        return revisions.from_item(preferences.get(sql, namespace, key))
    return found.revisions if (found := record(sql, namespace, key)) else []


def load(sql: Sql, namespace: Namespace) -> dict[str, Revisions]:
    return load_each(sql, [namespace])[namespace]


def load_each(sql: Sql, namespaces: Sequence[Namespace]) -> dict[Namespace, dict[str, Revisions]]:
    found: dict[Namespace, dict[str, Revisions]] = {each: {} for each in namespaces}
    for namespace, items in preferences.every(sql, [each for each in found if each.category == "preferences"]).items():
        found[namespace] = {key: revisions.from_item(item) for key, item in items.items()}
    for namespace, shelf in _shelves(sql, [each for each in found if each.category == "facts"]).items():
        found[namespace] = {key: each.revisions for key, each in shelf.records.items()}
    return found


def by_time(dated: list[_Dated]) -> list[_Dated]:
    return sorted(dated, key=lambda each: each.time.timestamp() if each.time else 0)
