"""Changing preferences and facts, inside a transaction. `apply` is the only way that a value gets in."""

import hashlib
import secrets
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from earmark import log
from earmark.access import Access, Namespace, namespaces
from earmark.facts import knowledge, revisions
from earmark.facts.records import Record
from earmark.facts.revisions import FORGOTTEN, MERGED, REMOVED, TAKEN_BACK, Revision, Revisions
from earmark.facts.taken_back import TakenBack
from earmark.stores import facts as stored
from earmark.stores import preferences, queue, transcript
from earmark.stores.backend import Sql
from earmark.stores.threads import ThreadRow
from earmark.text.matching import BLANKS
from earmark.types import CATEGORIES, Category, Fact


@dataclass(frozen=True)
class Proposal:
    """New revisions of one fact or preference. A revision with no value ends it."""

    category: Category
    key: str | None  # With None, `apply` takes the id of the fact that this repeats or replaces, or makes one.
    revisions: Sequence[Revision]
    lasting: bool = True  # False keeps it within its thread.
    late: bool = False  # It was said earlier, and takes its place in that order instead of replacing a newer value.
    ends: Sequence[Record] = ()  # Facts that it ends. Any that has changed since it was read is left alone.


@dataclass(frozen=True)
class Applied:
    key: str | None
    ended: Sequence[Fact] = ()


def id_for_key(key: str) -> str:
    return hashlib.sha256(f"key:{key}".encode()).hexdigest()[:12]


def apply(sql: Sql, access: Access, proposals: Iterable[Proposal]) -> list[Applied]:
    return [
        (_apply_statement if proposal.key is None else _apply_to_key)(sql, access, proposal) for proposal in proposals
    ]


def _apply_to_key(sql: Sql, access: Access, proposal: Proposal) -> Applied:
    target, key = access.writes(proposal.category, lasting=proposal.lasting), str(proposal.key)
    own = access.writes(proposal.category, lasting=False)
    if own != target:  # The thread's own value would otherwise go on hiding the new one.
        _revise(sql, own, key, [replace(proposal.revisions[-1].emptied(), thread_id=access.thread_id)])
    new = proposal.revisions
    if proposal.late and proposal.category == "facts":  # A file may bring values that were taken back since.
        record = TakenBack(sql, target.user)
        held = {(each.value, each.time) for each in knowledge.revisions_of(sql, target, key)}
        new = [each if (each.value, each.time) in held or not record.has_fact(each) else _removed(each) for each in new]
    _revise(sql, target, key, new, late=proposal.late)
    return Applied(key)


def _apply_statement(sql: Sql, access: Access, proposal: Proposal) -> Applied:
    (new,) = proposal.revisions
    target, own = access.writes("facts", lasting=proposal.lasting), access.writes("facts", lasting=False)
    ends = [old for old in proposal.ends if old.namespace in (target, own) and _is_unchanged(sql, old)]
    key = None
    if proposal.late and BLANKS[0] in str(new.value):
        new = new.emptied()  # It was read from what a forget had left.
    elif proposal.late and TakenBack(sql, target.user).has_fact(new):
        _revise(sql, target, _new_id(), [_removed(new)])  # So that its message is known to hold a removed fact.
    elif new.value is not None:
        same = next((old for old in knowledge.alike(sql, target, new.wording) if _is_retold(old, new)), None)
        if same and same.id in (old.id for old in ends):
            same = None  # It replaces a fact with the same words, and so differs in a detail.
        elif proposal.late and not same:
            same = _ended_since(sql, target, new)
        # The new value goes under the id of the fact that it follows, so that they share one history.
        follows = same or next((old for old in ends if old.namespace == target), None)
        key = follows.id if follows else _new_id()
        _revise(sql, target, key, [_as_retold(new, same.stated) if same else new], late=proposal.late)
    if proposal.late:  # It cannot end what was said after it.
        ends = [old for old in ends if old.stated.order <= new.order]
    for old in ends:
        if (old.namespace, old.id) != (target, key):
            _revise(sql, old.namespace, old.id, [replace(new.emptied(), successor=key)], late=proposal.late)
    return Applied(key, [old.fact for old in ends])


def _ended_since(sql: Sql, namespace: Namespace, new: Revision) -> Record | None:
    """The fact that a late telling repeats, if that has ended since it was said. The ending is then the last word."""
    ended = knowledge.records(sql, namespace, stored.ended_with_wording(sql, namespace, new.wording))
    return next((old for old in ended if old.revisions[-1].order > new.order and _is_retold(old, new)), None)


def _removed(revision: Revision) -> Revision:
    return replace(revision.emptied(), mark=REMOVED)


def _is_retold(old: Record, new: Revision) -> bool:
    """Two coffees at one price are two amounts, and the same words on two lists are two items."""
    before = old.stated
    same = (before.kind, before.date, before.expires, before.speaker) == (new.kind, new.date, new.expires, new.speaker)
    return same and new.kind != "amount" and (new.topic is not None or {*new.about} <= {*before.about})


def _as_retold(new: Revision, before: Revision) -> Revision:
    """The same words keep the details that they had, unless they come with another figure, as a budget may."""
    told = replace(new, **before.details)
    if new.amount in (None, before.amount):
        return told
    return replace(told, amount=new.amount, unit=new.unit or before.unit, period=new.period or before.period)


def _is_unchanged(sql: Sql, old: Record) -> bool:
    now = knowledge.record(sql, old.namespace, old.id)
    return now is not None and now.is_current and now.fact.text == old.fact.text


def _new_id() -> str:
    """Later ids sort later, which keeps the facts of one message in their order."""
    return f"{time.time_ns() // 1000:013x}{secrets.token_hex(2)[:3]}"


def _revise(sql: Sql, namespace: Namespace, key: str, new: Sequence[Revision], *, late: bool = False) -> None:
    if namespace.category == "facts":
        new = [replace(each, saved=each.saved or time.time_ns() // 1000) for each in new]
    after = before = knowledge.revisions_of(sql, namespace, key)
    is_latest = len(new) == 1 and before and new[0].order > before[-1].order
    if late and not is_latest:
        after = revisions.merged(before, new) if before else list(new)
    else:
        for revision in new:
            after = revisions.added(after, revision)
    if after != before and _is_worth_keeping(after):
        write(sql, namespace, key, after)
        for request in (each for each in new if each.mark == FORGOTTEN):
            earlier = [each for each in after if each.order <= request.order]
            TakenBack(sql, namespace.user).note_fact(earlier, request.order, (request.thread_id, request.message_id))
        ended = new[-1].value is None
        fields = {"kind": namespace.category, "id": key if namespace.category == "facts" else None}
        log.event("save", namespace.user, new[-1].thread_id, **fields, source=new[-1].source, ended=ended)


def _is_worth_keeping(history: Revisions) -> bool:
    """A fact that was taken back or imported is kept with no words: it bars its messages, and its return in a file."""
    return any(each.value is not None or each.mark in TAKEN_BACK or each.source == "imported" for each in history)


def write(sql: Sql, namespace: Namespace, key: str, history: Revisions) -> None:
    """Replace all of an item's revisions."""
    history = history if _is_worth_keeping(history) else []
    if namespace.category == "preferences":
        preferences.put(sql, namespace, key, revisions.to_item(history) if history else None)
    else:
        values = Record(namespace, key, history).values
        stored.put(sql, namespace, key, [each.to_json() for each in history], values[-1] if values else None)


def remove(sql: Sql, access: Access, fact_id: str, now: datetime) -> bool:
    """Delete a fact's words and those of its history. False if there is no such fact."""
    found = False
    for namespace in (each for each in access.reads("facts") if each.user == access.user):
        history = knowledge.revisions_of(sql, namespace, fact_id)
        if any(each.value is not None for each in history):
            TakenBack(sql, namespace.user).note_fact(history, queue.next_said(sql, namespace.user, now))
            write(sql, namespace, fact_id, [*map(_removed, history)])
            knowledge.drop_kept(namespace, {fact_id})
            queue.drop_refusals_and_error(sql, namespace.user)
            log.event("remove", namespace.user, namespace.thread_id, id=fact_id)
            found = True
    return found


def clear(sql: Sql, namespace: Namespace) -> int:
    """Return how many facts or preferences there were."""
    items = knowledge.load(sql, namespace)
    (stored if namespace.category == "facts" else preferences).clear(sql, namespace)
    knowledge.drop_kept(namespace, {*items})
    return sum(any(each.value is not None for each in history) for history in items.values())


def rewrite(sql: Sql, namespace: Namespace, change: Callable[[str, Revisions], Revisions]) -> int:
    """Let `change` take revisions out of every item, or alter them. Return how many items it changed."""
    before = knowledge.load(sql, namespace)
    after = {key: change(key, history) for key, history in before.items()}
    # Once a merge has lost its text, the facts that it stood for hold again.
    if undone := _merges(before.values()) - _merges(after.values()):
        for key, history in after.items():
            after[key] = [each for each in history if not (each.mark == MERGED and each.sources in undone)]
    changed = {key for key in after if after[key] != before[key]}
    for key in changed:
        write(sql, namespace, key, after[key])
    if changed:
        knowledge.drop_kept(namespace, changed)
    return sum(any(each.value is not None for each in before[key]) for key in changed)


def _merges(histories: Iterable[Revisions]) -> set[object]:
    return {each.sources for history in histories for each in history if each.mark == MERGED and each.value is not None}


def retract(sql: Sql, thread: ThreadRow, message_ids: Collection[str], *, undo: bool = False) -> dict[str, int]:
    """Take back what these messages and their turns taught. Only an `undo` takes back a request to forget."""
    gone = {(thread.id, message_id) for message_id in message_ids}
    queue.drop_refusals_and_error(sql, thread.user)
    if undo:
        TakenBack(sql, thread.user).withdraw(gone)

    def stays(one: Revision) -> bool:
        return (one.mark == FORGOTTEN and not undo) or gone.isdisjoint((*one.sources, (one.thread_id, one.turn_id)))

    def without(_: str, before: Revisions) -> Revisions:
        after = [*filter(stays, before)]
        if before[-1].mark in TAKEN_BACK:
            return [*_in_forks(sql, thread, [each for each in before if not stays(each)]), *after]
        return after

    counts: dict[str, int] = dict.fromkeys(CATEGORIES, 0)
    for namespace in (*namespaces(thread.user, None), *namespaces(thread.user, thread.id)):
        counts[namespace.category] += rewrite(sql, namespace, without)
    return counts


def _in_forks(sql: Sql, thread: ThreadRow, tellings: Revisions) -> Iterator[Revision]:
    """For a fact that was taken back: a fork's copy of its message must stay withheld once the original has gone."""
    for telling in tellings:
        if telling.mark != FORGOTTEN and telling.message_id and telling.time:
            holders = transcript.threads_with(sql, thread.user, telling.message_id, telling.time)
            if holders and thread.id not in holders:
                yield replace(_removed(telling), thread_id=holders[0])


def copy(sql: Sql, source: ThreadRow, target: ThreadRow) -> None:
    """Give a fork the facts and preferences that hold only within the thread that it was made from."""
    proposals = [
        Proposal(namespace.category, key, revisions.moved(each, {source.id: target.id}), lasting=False, late=True)
        for namespace in namespaces(source.user, source.id)
        for key, each in knowledge.load(sql, namespace).items()
    ]
    apply(sql, Access(target.user, target.id), proposals)
