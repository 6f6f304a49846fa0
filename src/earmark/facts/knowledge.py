"""Reading facts, and the revisions of facts and preferences alike, inside a transaction."""

import threading
from collections import OrderedDict
from collections.abc import Sequence
from datetime import date
from decimal import Decimal
from typing import TypeVar

from earmark.access import Namespace
from earmark.facts import revisions
from earmark.facts.records import Facts, Record, Snapshot
from earmark.facts.revisions import Revision, Revisions
from earmark.stores import facts as stored
from earmark.stores import preferences
from earmark.stores.backend import Backend, Sql
from earmark.types import Fact, Preference

_Dated = TypeVar("_Dated", bound=Fact | Preference)

# Each turn ranks all of its user's facts, and parsing thousands would take longer than the rest of the turn.
# So the snapshots that were read last are kept, and only the rows that have changed are read again.
_MAX_KEPT = 100_000
_MAX_COMBINED = 128
_kept: OrderedDict[tuple[str, Namespace], Snapshot] = OrderedDict()  # By database too.
_combined: OrderedDict[tuple[str, tuple[Namespace, ...]], Facts] = OrderedDict()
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
    found = _snapshots(sql, namespaces)
    key, snapshots = (sql.database, tuple(found)), [*found.values()]
    if (known := _combined.get(key)) is None or known.snapshots != snapshots:
        known = Facts(snapshots, known)
    with _lock:
        _combined[key] = known
        _combined.move_to_end(key)
        if len(_combined) > _MAX_COMBINED:
            _combined.popitem(last=False)
    return known


def _snapshots(sql: Sql, namespaces: Sequence[Namespace]) -> dict[Namespace, Snapshot]:
    return {each: _snapshot(sql, each, stamp) for each, stamp in stored.stamps(sql, namespaces).items()}


def _snapshot(sql: Sql, namespace: Namespace, stamp: int) -> Snapshot:
    key = sql.database, namespace
    with _lock:
        kept = _kept.get(key, Snapshot({}))
        if kept.stamp == stamp:
            _kept.move_to_end(key)
            return kept
    # As a rule facts have only been added or changed, and those have the highest versions. If the checksum shows
    # otherwise, as after a deletion or a rollback, every version is compared.
    versions = stored.versions(sql, namespace, above=kept.stamp) if kept.stamp else {}
    found = {**kept.records, **{each.id: each for each in records(sql, namespace, [*versions])}}
    if sum([each.version & 0xFFFFFFFF for each in found.values()]) != stored.checksum(sql, namespace):
        versions = stored.versions(sql, namespace)
        found = {id_: each for id_, each in found.items() if versions.get(id_) == each.version}
        found |= {each.id: each for each in records(sql, namespace, [id_ for id_ in versions if id_ not in found])}
    with _lock:
        _kept.pop(key, None)
        size = len(found) + sum(len(each.records) for each in _kept.values())
        while _kept and size > _MAX_KEPT:
            size -= len(_kept.popitem(last=False)[1].records)
        _kept[key] = Snapshot(found, stamp)
        return _kept[key]


def drop_kept(namespace: Namespace, ids: set[str]) -> None:
    """So that deleted text does not stay in this process's memory."""
    with _lock:
        for key in [key for key in _kept if key[1] == namespace]:
            _kept[key] = Snapshot({id_: each for id_, each in _kept[key].records.items() if id_ not in ids})
        for stale in [each for each in _combined if namespace in each[1]]:
            del _combined[stale]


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
    for namespace, snapshot in _snapshots(sql, [each for each in found if each.category == "facts"]).items():
        found[namespace] = {key: each.revisions for key, each in snapshot.records.items()}
    return found


def by_time(dated: list[_Dated]) -> list[_Dated]:
    return sorted(dated, key=lambda each: each.time.timestamp() if each.time else 0)
