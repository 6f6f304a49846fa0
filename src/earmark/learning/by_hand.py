"""Facts that a person, an application or a client saves and ends in their own wording."""

from dataclasses import replace

from earmark.access import Access
from earmark.errors import NotFoundError, UsageError
from earmark.facts import knowledge, saving
from earmark.facts.checking import checked_details, checked_reason
from earmark.facts.records import Record
from earmark.facts.revisions import EDITED, Revision, wording_of
from earmark.facts.saving import Proposal
from earmark.preferences import saved
from earmark.stores.backend import Sql
from earmark.types import Details, EndReason, Fact, Json


def no_fact(fact_id: str) -> NotFoundError:
    return NotFoundError(f"there is no fact {fact_id!r}: list the facts to see their ids")


def remember(
    sql: Sql, access: Access, origin: Revision, text: str, details: Json, key: str | None, replaces: str | None
) -> Fact:
    """An edit changes only the fact that it names. With no pages given, a new fact replaces one on its topic."""
    place, chosen = access.writes("facts"), replaces if key is None else saving.id_for_key(key)
    named = [each for each in knowledge.records(sql, place, [*filter(None, (chosen, replaces))]) if each.values]
    if replaces is not None and all(each.id != replaces for each in named):
        raise no_fact(replaces)
    if named:
        origin = replace(origin, speaker=named[0].stated.speaker, overrides=named[0].stated.overrides)
    if named and not details["about"] and named[0].stated.topic is None:
        given = {name: each for name, each in details.items() if name != "about" and each != getattr(Details(), name)}
        details = named[0].stated.details | given
    new = replace(origin, value=text, wording=wording_of(text), **_checked(sql, access, origin, details))
    proposal = Proposal("facts", chosen, [replace(new, mark=EDITED) if chosen else new])
    if not details["about"] and new.kind == "fact":
        proposal = _by_rules(sql, access, proposal, text, key)
    elif not chosen and new.kind != "amount":  # The same words again set that fact's details.
        same = (each for each in knowledge.alike(sql, place, new.wording) if _is_on_same_page(each, new))
        proposal = replace(proposal, key=next((each.id for each in same), None))
    (applied,) = saving.apply(sql, access, [proposal])
    if replaces not in (None, chosen):
        saving.apply(sql, access, [Proposal("facts", replaces, [replace(origin, successor=chosen)])])
    ended = (*applied.ended, *(each.fact for each in named if each.is_current))
    (now,) = knowledge.records(sql, place, [str(applied.key)])
    return replace(now.fact, replaced=tuple(fact.text for fact in ended if fact.text != text))


def _checked(sql: Sql, access: Access, origin: Revision, details: Json) -> Json:
    details = checked_details(details)
    if details["kind"] == "amount" and details["amount"] is None:
        raise UsageError('a fact of kind "amount" needs an amount')
    if details["kind"] == "amount" and origin.time and not details["date"]:
        details["date"] = origin.time.astimezone(saved.zone(sql, access)).date()
    return details


def _is_on_same_page(old: Record, new: Revision) -> bool:
    return (old.fact.kind, old.fact.date) == (new.kind, new.date) and not {*new.about}.isdisjoint(old.fact.about)


def _by_rules(sql: Sql, access: Access, proposal: Proposal, text: str, key: str | None) -> Proposal:
    """For a fact that names no page: rules choose one, and find the fact that it replaces."""
    from earmark.learning.local import proposing, topics

    # A fact that has a key is replaced only through that key.
    new = proposing.stating(proposal.revisions[0], text, topic=None if key is None else f"key {proposal.key}")
    if proposal.key:
        return replace(proposal, revisions=[new])
    others = (each.fact.text for each in knowledge.alike(sql, access.writes("facts"), new.wording))
    recased = any(other != text and other.lower() == text.lower() for other in others)
    proposal = replace(proposal, revisions=[replace(new, mark=EDITED) if recased else new])
    return proposing.with_rivals(sql, access, proposal, takes_over=topics.takes_over(text))


def end(sql: Sql, access: Access, origin: Revision, fact_id: str, reason: EndReason) -> Fact:
    checked_reason(reason)
    for place in dict.fromkeys((access.writes("facts", lasting=False), access.writes("facts"))):
        if (old := knowledge.record(sql, place, fact_id)) and old.values:
            if not old.is_current:
                raise UsageError(f"fact {fact_id!r} has ended already")
            saving.apply(sql, access, [Proposal("facts", None, [replace(origin, ends=reason)], ends=[old])])
            return knowledge.records(sql, place, [fact_id])[0].fact
    raise no_fact(fact_id)
