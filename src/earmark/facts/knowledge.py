"""Reading preferences and facts, inside a transaction."""

import threading
from collections import OrderedDict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import TypeVar

from earmark.access import Namespace
from earmark.errors import UsageError
from earmark.facts import revisions
from earmark.facts.known import Current, Snapshot
from earmark.facts.revisions import Revisions
from earmark.preferences.specs import PreferenceSpec, Specs, spec_from_json, spec_to_json
from earmark.stores import facts as stored
from earmark.stores import settings
from earmark.stores.backend import Sql
from earmark.text.ids import storable
from earmark.types import Fact, Preference

MAX_FACT_CHARS = 2000
_Record = TypeVar("_Record", bound=Fact | Preference)

# Reading thousands of facts for each turn would be slow, so this process keeps them, and checks their version.
_MAX_KEPT_FACTS = 100_000
_MAX_SNAPSHOTS = 512
_snapshots: OrderedDict[str | None, Snapshot] = OrderedDict()  # By version, which no two databases share.
_snapshots_lock = threading.Lock()


def specs(sql: Sql) -> Specs:
    return {key: spec_from_json(key, fields) for key, fields in (settings.get(sql, "preferences") or {}).items()}


def declare(sql: Sql, declared: Iterable[PreferenceSpec]) -> None:
    stored = settings.get(sql, "preferences") or {}
    settings.put(sql, "preferences", stored | {spec.key: spec_to_json(spec) for spec in declared})


def revisions_of(sql: Sql, namespace: Namespace, key: str) -> Revisions:
    return revisions.from_item(stored.get(sql, namespace, key))


def load(sql: Sql, namespace: Namespace) -> dict[str, Revisions]:
    return load_each(sql, [namespace])[namespace]


def load_each(sql: Sql, namespaces: Sequence[Namespace]) -> dict[Namespace, dict[str, Revisions]]:
    return {
        namespace: {key: revisions.from_item(item) for key, item in found.items()}
        for namespace, found in stored.every(sql, namespaces).items()
    }


def snapshots(sql: Sql, namespaces: Sequence[Namespace]) -> list[Snapshot]:
    """The facts of each namespace. Only those that changed since this process last looked are read."""
    logs = stored.change_logs(sql, namespaces)
    found = {each: snapshot for each, log in logs.items() if (snapshot := _caught_up(sql, each, log))}
    for namespace, items in load_each(sql, [each for each in namespaces if each not in found]).items():
        log = logs.get(namespace)
        found[namespace] = Snapshot(namespace).updated(items, log[-1].version if log else None)
        if log:
            _keep(found[namespace])
    return [found[each] for each in namespaces]


def _caught_up(sql: Sql, namespace: Namespace, log: Sequence[stored.Change]) -> Snapshot | None:
    for place in reversed(range(len(log))):
        with _snapshots_lock:
            if (kept := _snapshots.get(log[place].version)) is None:
                continue
            _snapshots.move_to_end(kept.version)
        if keys := {change.key for change in log[place + 1 :]}:
            newer = kept.updated({key: revisions_of(sql, namespace, key) for key in keys}, log[-1].version)
            return _keep(newer, instead_of=kept)
        return kept
    return None


def _keep(snapshot: Snapshot, instead_of: Snapshot | None = None) -> Snapshot:
    with _snapshots_lock:
        _snapshots.pop(instead_of.version if instead_of else None, None)
        _snapshots[snapshot.version] = snapshot
        size = sum(len(each.items) for each in _snapshots.values())
        while len(_snapshots) > (1 if size > _MAX_KEPT_FACTS else _MAX_SNAPSHOTS):
            size -= len(_snapshots.popitem(last=False)[1].items)
    return snapshot


def drop_snapshot(namespace: Namespace) -> None:
    """So that deleted text does not stay in this process's memory."""
    with _snapshots_lock:
        for each in [each for each in _snapshots.values() if each.namespace == namespace]:
            del _snapshots[each.version]
    _combined.cache_clear()


def known(sql: Sql, namespaces: Sequence[Namespace]) -> Current:
    """The current facts, oldest first. While none changes, the same tuple is returned."""
    holding = tuple(each for each in snapshots(sql, namespaces) if each.by_id)
    return _combined(holding) if len(holding) > 1 else holding[0].current if holding else Current()


@lru_cache(32)
def _combined(holding: tuple[Snapshot, ...]) -> Current:
    """A later namespace's fact hides an earlier one's on the same topic."""
    hidden = {
        old
        for index, later in enumerate(holding[1:], 1)
        for fact in later.current
        for earlier in holding[:index]
        for old in earlier.on(fact.topic)
        if old.is_of(fact.speaker)
    }
    return Current(fact for each in holding for fact in each.current if fact not in hidden)


def changed(sql: Sql, namespaces: Sequence[Namespace]) -> list[Revisions]:
    """The history of each fact that has ended or been replaced."""
    return [history for each in snapshots(sql, namespaces) for history in each.changed.values()]


def fact_history(sql: Sql, namespace: Namespace) -> list[Fact]:
    items = sorted(load(sql, namespace).items())
    return by_time([fact for key, each in items for fact in revisions.as_facts(key, each)])


def preference_history(sql: Sql, namespace: Namespace) -> list[Preference]:
    return _preferences(namespace, load(sql, namespace))


def _preferences(namespace: Namespace, found: dict[str, Revisions]) -> list[Preference]:
    return by_time([one for key, each in found.items() for one in revisions.as_preferences(key, each, namespace.level)])


def by_time(records: list[_Record]) -> list[_Record]:
    return sorted(records, key=lambda record: record.time.timestamp() if record.time else 0)


def current_preferences(sql: Sql, namespaces: Sequence[Namespace]) -> list[Preference]:
    """In the order of their namespaces."""
    history = (one for namespace, found in load_each(sql, namespaces).items() for one in _preferences(namespace, found))
    return [preference for preference in history if not preference.until]


def checked_fact(text: object) -> str:
    if not isinstance(text, str) or not text.strip():
        raise UsageError("a fact cannot be empty: give some text")
    if len(text) > MAX_FACT_CHARS:
        raise UsageError(f"a fact can have at most {MAX_FACT_CHARS} characters: shorten or split it")
    return storable(text.strip())
