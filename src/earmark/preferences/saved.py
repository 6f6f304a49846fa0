"""Reading saved preferences and their declarations, inside a transaction."""

from collections.abc import Iterable, Sequence
from zoneinfo import ZoneInfo

from earmark.access import Access, Namespace
from earmark.context.prompt import zone_of
from earmark.facts import knowledge, revisions
from earmark.facts.revisions import Revisions
from earmark.preferences.precedence import resolved
from earmark.preferences.specs import PreferenceSpec, Specs, spec_from_json, spec_to_json
from earmark.stores import settings
from earmark.stores.backend import Sql
from earmark.types import Json, Preference


def specs(sql: Sql) -> Specs:
    return {key: spec_from_json(key, fields) for key, fields in (settings.get(sql, "preferences") or {}).items()}


def declare(sql: Sql, declared: Iterable[PreferenceSpec]) -> None:
    stored = settings.get(sql, "preferences") or {}
    settings.put(sql, "preferences", stored | {spec.key: spec_to_json(spec) for spec in declared})


def history(sql: Sql, namespace: Namespace) -> list[Preference]:
    return _values(namespace, knowledge.load(sql, namespace), None)


def current(sql: Sql, namespaces: Sequence[Namespace], speaker: str | None = None) -> list[Preference]:
    """In the order of their namespaces. A `speaker` does not get those that another named speaker stated."""
    loaded = knowledge.load_each(sql, namespaces).items()
    return [each for namespace, found in loaded for each in _values(namespace, found, speaker) if not each.until]


def _values(namespace: Namespace, found: dict[str, Revisions], speaker: str | None) -> list[Preference]:
    values = []
    for key, every in found.items():
        own = [each for each in every if speaker is None or each.speaker in (None, speaker)]
        values += revisions.as_preferences(key, own, namespace.level)
    return knowledge.by_time(values)


def in_force(sql: Sql, access: Access) -> dict[str, Json]:
    """With the defaults, as a turn that states none would resolve them."""
    return resolved(specs(sql), current(sql, access.reads("preferences")))


def zone(sql: Sql, access: Access) -> ZoneInfo:
    return zone_of(in_force(sql, access))
