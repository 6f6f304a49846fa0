"""The facts that a request may show."""

from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

from langchain_core.messages import BaseMessage

from earmark.access import Access, Namespace
from earmark.database import Database
from earmark.facts import knowledge, revisions
from earmark.facts.known import Known
from earmark.learning.local.statements import read_statements
from earmark.learning.local.wording.changes import DETAILS, things
from earmark.stores.backend import Sql
from earmark.text.messages import text_of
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
    known = knowledge.known(sql, access.reads("facts"))
    return Standing(_held(known[-limit:]), _held(known.core[:limit]), len(known))


def closest(database: Database, access: Access, query: str, limit: int, *, fill: bool = False) -> list[Held]:
    """The facts that bear on a message, best first. Call this outside any transaction.

    Many requests have little in common with the fact that matters, so where there is room, `fill` adds the next best.
    """
    with database.backend.quick_read() as sql:
        known = knowledge.known(sql, access.reads("facts"))
    ranked = database.search.closest_facts(access.user, query, known.texts, limit)
    return _held([known[index] for index, bears in ranked if bears or fill])


def histories(sql: Sql, wanted: Sequence[tuple[Namespace, str]]) -> list[list[Fact]]:
    """Every value that each of these fact ids has had, oldest first. The current one has no `until`."""
    namespaces = [*dict.fromkeys(namespace for namespace, _ in wanted)]
    held = dict(zip(namespaces, knowledge.snapshots(sql, namespaces), strict=True))
    return [held[namespace].values.get(key, []) for namespace, key in wanted]


def ended_in(sql: Sql, access: Access, turn_id: str) -> list[tuple[str, bool]]:
    """The text of each fact that a turn ended or replaced, and whether the user had asked to forget it."""
    return [
        (str(old.value), new.mark == revisions.FORGOTTEN)
        for *_, old, new in knowledge.changed(sql, access.reads("facts"))
        if (new.thread_id, new.turn_id) == (access.thread_id, turn_id)
        and old.value is not None
        and not revisions.repeats(old, new, exact=False)
    ]


def forgotten_by(sql: Sql, access: Access, message: BaseMessage) -> int:
    """How many facts have ended because this message of the user's asked to forget them."""
    if not any(each.form == "forget" for each in read_statements(text_of(message)).said):
        return 0
    return sum(asked for _, asked in ended_in(sql, access, str(message.id)))


def without_forgotten(sql: Sql, access: Access, excerpts: Sequence[Excerpt]) -> list[Excerpt]:
    """Leave out what states a fact that the user has asked to forget: its source, the request, and any echo."""
    kept = list(excerpts)
    for history in knowledge.changed(sql, access.reads("facts")) if kept else ():
        if (ending := history[-1]).mark == revisions.FORGOTTEN and ending.time:
            fact = revisions.as_facts("", history)[-1]
            sources, until = {*fact.sources, *ending.sources}, ending.time + _TIME_TO_REPLY
            telling = things(fact.quote or fact.text) - DETAILS
            kept = [
                each
                for each in kept
                if (each.thread_id, each.message_id) not in sources
                and not (each.time <= until and telling and 2 * len(telling & things(each.text)) > len(telling))
            ]
    return kept


def _held(known: Sequence[Known]) -> list[Held]:
    return [Held(each.namespace, each.fact) for each in known]
