"""Reading and changing preferences and facts, inside a transaction."""

import hashlib
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

from earmark.core import revisions
from earmark.core.errors import UsageError
from earmark.core.facts import fact_topic
from earmark.core.ids import storable
from earmark.core.messages import text_of
from earmark.core.preference_rules import disliked_format
from earmark.core.preferences import PreferenceSpec, Specs, sifted, spec_from_json, spec_to_json
from earmark.core.records import Entry, Fact, Preference, Scope
from earmark.core.revisions import Revision, Revisions
from earmark.core.statements import read_statements
from earmark.stores import items, settings
from earmark.stores.backend import Sql
from earmark.stores.items import KINDS, Kind, Shelf
from earmark.stores.threads import ThreadRow

MAX_FACT_CHARS = 2000
_Record = TypeVar("_Record", bound=Fact | Preference)


def specs(sql: Sql) -> Specs:
    return {key: spec_from_json(key, fields) for key, fields in (settings.get(sql, "preferences") or {}).items()}


def declare(sql: Sql, declared: Iterable[PreferenceSpec]) -> None:
    stored = settings.get(sql, "preferences") or {}
    settings.put(sql, "preferences", stored | {spec.key: spec_to_json(spec) for spec in declared})


def shelves(user: str, thread_id: str | None) -> list[Shelf]:
    return [Shelf(user, kind, thread_id) for kind in KINDS]


def visible(user: str, kind: Kind, thread_id: str, scope: Scope) -> list[Shelf]:
    """The shelves that a turn reads, weakest first."""
    own = [Shelf(user, kind, thread_id)]
    return {"user": [Shelf(user, kind), *own], "thread": own, "window": []}[scope]


def load(sql: Sql, shelf: Shelf) -> dict[str, Revisions]:
    return load_each(sql, [shelf])[shelf]


def load_each(sql: Sql, shelves: Sequence[Shelf]) -> dict[Shelf, dict[str, Revisions]]:
    return {
        shelf: {key: revisions.from_item(item) for key, item in found.items()}
        for shelf, found in items.every(sql, shelves).items()
    }


def fact_history(sql: Sql, shelf: Shelf) -> list[Fact]:
    return _facts(load(sql, shelf))


def _facts(found: dict[str, Revisions]) -> list[Fact]:
    return by_time([fact for key, each in found.items() for fact in revisions.as_facts(key, each)])


def preference_history(sql: Sql, shelf: Shelf) -> list[Preference]:
    return _preferences(shelf, load(sql, shelf))


def _preferences(shelf: Shelf, found: dict[str, Revisions]) -> list[Preference]:
    level = "saved" if shelf.thread_id is None else "thread"
    return by_time([one for key, each in found.items() for one in revisions.as_preferences(key, each, level)])


def by_time(records: list[_Record]) -> list[_Record]:
    return sorted(records, key=lambda record: record.time.timestamp() if record.time else 0)


def current_facts(sql: Sql, shelves: Sequence[Shelf]) -> list[Fact]:
    """Oldest first. A later shelf's fact hides an earlier one's on the same topic."""
    history = (fact for found in load_each(sql, shelves).values() for fact in _facts(found))
    return list({fact.id: fact for fact in history if not fact.until}.values())


def current_preferences(sql: Sql, shelves: Sequence[Shelf]) -> list[Preference]:
    """In the order of their shelves."""
    history = (one for shelf, found in load_each(sql, shelves).items() for one in _preferences(shelf, found))
    return [preference for preference in history if not preference.until]


def revise(sql: Sql, shelf: Shelf, key: str, revision: Revision, *, by_date: bool = False) -> Revisions:
    before = revisions.from_item(items.get(sql, shelf, key))
    exact = shelf.kind == "preferences"
    after = revisions.merged(before, [revision]) if by_date else revisions.added(before, revision, exact=exact)
    if after != before and (before or revision.value is not None):
        items.put(sql, shelf, key, revisions.to_item(after))
    return after


def fact_id(text: str, key: str | None = None) -> str:
    """Facts on one topic share an id, and so replace each other."""
    topic = fact_topic(text) if key is None else f"key:{key}"
    return hashlib.sha256(topic.encode()).hexdigest()[:12]


def checked_fact(text: object) -> str:
    if not isinstance(text, str) or not text.strip():
        raise UsageError("a fact cannot be empty: give some text")
    if len(text) > MAX_FACT_CHARS:
        raise UsageError(f"a fact can have at most {MAX_FACT_CHARS} characters: shorten or split it")
    return storable(text.strip())


def keep(
    sql: Sql, user: str, kind: Kind, key: str, revision: Revision, *, lasting: bool = True, by_date: bool = False
) -> Revisions:
    """Save for good, or for the revision's thread. A lasting value clears the override in the thread that gave it."""
    if lasting and revision.thread_id:
        revise(sql, Shelf(user, kind, revision.thread_id), key, replace(revision, value=None, quote=None))
    return revise(sql, _shelf_for(user, kind, revision, lasting), key, revision, by_date=by_date)


def _shelf_for(user: str, kind: Kind, revision: Revision, lasting: bool) -> Shelf:
    return Shelf(user, kind, None if lasting else revision.thread_id)


def learn(sql: Sql, thread: ThreadRow, entry: Entry, *, by_date: bool = False) -> None:
    """Save what a user's message states. What is not shared stays within its thread."""
    said = read_statements(storable(text_of(entry.message)))
    origin = Revision(None, "user", entry.time, None, thread.id, entry.message.id, entry.message.id)
    accepted, _ = sifted(specs(sql), said.preferences) if said.preferences else ([], [])
    found: list[tuple[Kind, str, str, Revision]] = [
        *(
            ("preferences", one.reach, key, replace(origin, value=value, quote=one.quote))
            for one, key, value in accepted
        ),
        *(
            ("facts", one.reach, fact_id(one.text), replace(origin, value=one.text, quote=one.text))
            for one in said.facts
        ),
    ]
    for one in said.facts:
        if (disliked := disliked_format(one.text)) and not any(key == "format" for _, key, _ in accepted):
            shelf = _shelf_for(thread.user, "preferences", origin, one.reach == "saved" and entry.shared)
            if any((each.key, each.value) == ("format", disliked) for each in current_preferences(sql, [shelf])):
                found.append(("preferences", one.reach, "format", origin))
    for kind, reach, key, revision in found:
        if reach != "turn":
            keep(sql, thread.user, kind, key, revision, lasting=reach == "saved" and entry.shared, by_date=by_date)


def rewrite(sql: Sql, shelf: Shelf, change: Callable[[str, Revisions], Revisions]) -> int:
    """Apply `change` to every item, and return how many it changed."""
    count = 0
    for key, before in load(sql, shelf).items():
        if (after := change(key, before)) != before:
            items.put(sql, shelf, key, revisions.to_item(after))
            count += 1
    return count


def retract(sql: Sql, thread: ThreadRow, message_ids: Collection[str]) -> dict[str, int]:
    """Take back what these messages and their turns taught."""
    ids = set(message_ids)

    def without(_: str, before: Revisions) -> Revisions:
        return [one for one in before if not (one.thread_id == thread.id and {one.message_id, one.turn_id} & ids)]

    counts: dict[str, int] = dict.fromkeys(KINDS, 0)
    for shelf in (*shelves(thread.user, None), *shelves(thread.user, thread.id)):
        counts[shelf.kind] += rewrite(sql, shelf, without)
    return counts
