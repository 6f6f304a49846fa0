"""The facts that a request may show."""

from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

from langchain_core.messages import BaseMessage

from earmark.access import Access, Namespace
from earmark.database import Database
from earmark.facts import knowledge, revisions
from earmark.facts.records import Record
from earmark.learning.stated import read_stated
from earmark.search.query.cues import chatter
from earmark.stores.backend import Sql
from earmark.text.ids import storable
from earmark.text.messages import text_of
from earmark.text.terms import content_terms
from earmark.types import Excerpt, Fact

_TIME_TO_REPLY = timedelta(minutes=10)  # The reply to a request to forget often repeats the fact.


class Held(NamedTuple):
    """A current fact, and where it is stored."""

    namespace: Namespace
    fact: Fact


class Standing(NamedTuple):
    newest: list[Held]  # Oldest first.
    core: list[Held]  # Those that belong in every request, such as a name or an allergy. Newest first.
    total: int


def standing(sql: Sql, access: Access, limit: int) -> Standing:
    """The facts to show whatever is asked: up to `limit` of the newest, and of the core ones."""
    known = knowledge.facts(sql, access.reads("facts")).current
    return Standing(_held(known[-limit:]), _held([each for each in known[::-1] if each.fact.core][:limit]), len(known))


def closest(database: Database, access: Access, query: str, limit: int, *, fill: bool = False) -> list[Held]:
    """The facts that bear on a message, best first. Call this outside any transaction.

    Many requests have little in common with the fact that matters, so where there is room, `fill` adds the next best.
    """
    with database.backend.quick_read() as sql:
        known = knowledge.facts(sql, access.reads("facts"))
    ranked = database.search.closest_facts(access.user, query, known.texts, limit)
    return _held([known.current[index] for index, bears in ranked if bears or fill])


def histories(sql: Sql, wanted: Sequence[tuple[Namespace, str]]) -> list[list[Fact]]:
    """Every value that each of these fact ids has had, oldest first. The current one has no `until`."""
    known = {place: knowledge.facts(sql, [place]) for place in {place for place, _ in wanted}}
    return [found.values if (found := known[place].get(key)) else [] for place, key in wanted]


def ended_in(sql: Sql, access: Access, turn_id: str) -> list[tuple[str, bool]]:
    """The text of each fact that a turn ended or replaced, and whether the user had asked to forget it."""
    return [
        (str(old.value), new.mark == revisions.FORGOTTEN)
        for *_, old, new in (each.revisions for each in knowledge.facts(sql, access.reads("facts")).changed)
        if (new.thread_id, new.turn_id) == (access.thread_id, turn_id)
        and old.value is not None
        and not revisions.repeats(old, new)
    ]


def forgotten_by(sql: Sql, access: Access, message: BaseMessage) -> int:
    """How many facts have ended because this message of the user's asked to forget them."""
    if not read_stated(storable(text_of(message))).asks_of_memory:
        return 0
    return sum(asked for _, asked in ended_in(sql, access, str(message.id)))


def without_forgotten(sql: Sql, access: Access, excerpts: Sequence[Excerpt]) -> list[Excerpt]:
    """Leave out what states a fact that the user has asked to forget: its source, the request, and any echo."""
    kept = list(excerpts)
    for record in knowledge.facts(sql, access.reads("facts")).changed if kept else ():
        if (ending := record.revisions[-1]).mark == revisions.FORGOTTEN and ending.time:
            fact = record.fact
            sources, until = {*fact.sources, *ending.sources}, ending.time + _TIME_TO_REPLY
            telling = content_terms(fact.quote or fact.text) - chatter()
            kept = [
                each
                for each in kept
                if (each.thread_id, each.message_id) not in sources
                and not (each.time <= until and telling and 2 * len(telling & content_terms(each.text)) >= len(telling))
            ]
    return kept


def _held(known: Sequence[Record]) -> list[Held]:
    return [Held(each.namespace, each.fact) for each in known]
