"""Changing preferences and facts, inside a transaction. `apply` is the only way that a value gets in."""

import hashlib
import secrets
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from earmark import log
from earmark.access import Access, Namespace, namespaces
from earmark.facts import knowledge, revisions
from earmark.facts.known import Known, Snapshot
from earmark.facts.revisions import MERGED, REMOVED, Revision, Revisions
from earmark.learning.local.topics import fact_topic, plain_wording, same_fact
from earmark.stores import facts as stored
from earmark.stores import learning as progress
from earmark.stores.backend import Sql
from earmark.stores.threads import ThreadRow
from earmark.types import KINDS, Fact, Kind


@dataclass(frozen=True)
class Proposal:
    """New revisions of one fact or preference. A revision with no value ends it."""

    kind: Kind
    key: str | None  # With None, `apply` takes the id of the fact that this repeats or replaces, or makes one.
    revisions: Sequence[Revision]
    lasting: bool = True  # False keeps it within its thread.
    by_date: bool = False  # It comes from another time, as in an import, and must not replace a newer value.
    ends: Sequence[Known] = ()  # Facts that it ends. Any that has changed since it was read is left alone.
    takes_over: bool = False  # Whether it also replaces the fact that has its topic.


@dataclass(frozen=True)
class Applied:
    key: str | None
    ended: Sequence[Fact] = ()


def stating(origin: Revision, words: str, *, topic: str | None = None, subject: str | None = None) -> Revision:
    """The revision that gives a fact. Its topic is stored, so that a later change to the rules does not move it."""
    topic = topic or fact_topic(words)
    value = f"{origin.speaker}: {words}" if origin.speaker else words
    return replace(origin, value=value, topic="" if topic == plain_wording(words) else topic, subject=subject)


def id_for_key(key: str) -> str:
    return hashlib.sha256(f"key:{key}".encode()).hexdigest()[:12]


def apply(sql: Sql, access: Access, proposals: Iterable[Proposal]) -> list[Applied]:
    return [
        (_apply_statement if proposal.key is None else _apply_to_key)(sql, access, proposal) for proposal in proposals
    ]


def _apply_to_key(sql: Sql, access: Access, proposal: Proposal) -> Applied:
    target, key = access.writes(proposal.kind, lasting=proposal.lasting), str(proposal.key)
    own = access.writes(proposal.kind, lasting=False)
    if own != target:  # The thread's own value would otherwise go on hiding the new one.
        _revise(sql, own, key, [replace(_ending(proposal.revisions[-1]), thread_id=access.thread_id)])
    is_import = proposal.kind == "facts" and proposal.by_date and not stored.get(sql, target, key)
    _revise(sql, target, key, proposal.revisions, by_date=proposal.by_date)
    if is_import:
        _keep_the_newer(sql, target, key)
    return Applied(key)


def _keep_the_newer(sql: Sql, namespace: Namespace, key: str) -> None:
    """Another database gives its own id to a fact on the same topic."""
    (held,) = knowledge.snapshots(sql, [namespace])
    new = held.by_id.get(key)
    if new and new.topic not in ("employer", "job"):  # A person may have two, and both may be in the file.
        for other in held.on(new.topic):
            older, newer = sorted((new, other), key=lambda each: each.order)
            if other is not new and other.is_of(new.speaker) and _source(other) != _source(new):
                _revise(sql, namespace, older.fact.id, [_ending(held.items[newer.fact.id][-1])])


def _source(known: Known) -> object:
    return known.fact.time, known.fact.message_id


def _apply_statement(sql: Sql, access: Access, proposal: Proposal) -> Applied:
    (new,) = proposal.revisions
    target, own = access.writes("facts", lasting=proposal.lasting), access.writes("facts", lasting=False)
    places = [*dict.fromkeys((target, own))]
    held = dict(zip(places, knowledge.snapshots(sql, places), strict=True))
    ends = [old for old in proposal.ends if old.namespace in held and _is_current(old, held[old.namespace])]
    key = None
    if new.value is not None:
        words = str(new.value).removeprefix(f"{new.speaker}: ") if new.speaker else str(new.value)
        topics = new.topic or plain_wording(words), plain_wording(words)
        alike = [old for each in held.values() for old in each.on(*topics) if old.is_of(new.speaker)]
        same = None if ends else next((old for old in alike if same_fact(old.words, words)), None)
        rivals = [old for old in alike if old.topic == topics[0] and old is not same] if proposal.takes_over else []
        if topics[0] in ("employer", "job") and (same or len(rivals) > 1):
            rivals = []  # With two jobs, nothing says which one has ended.
        same = same or next((old for old in alike if old.plain == topics[1]), None)
        ends = [*{(old.namespace, old.fact.id): old for old in (*ends, *rivals)}.values()]
        # The new value goes under the id of the fact that it follows, so that they share one history.
        follows = next((old for old in (same, *ends) if old and old.namespace == target), None)
        key = follows.fact.id if follows else _new_id()
        if follows and not new.topic and follows.topic != follows.plain:
            new = replace(new, topic=follows.topic)
        _revise(sql, target, key, [new], by_date=proposal.by_date)
        ends = [old for old in ends if not (same and old.fact.id == same.fact.id)]
    if proposal.by_date:
        ends = [old for old in ends if not (old.fact.time and new.time and old.fact.time > new.time)]
    for old in ends:
        if (old.namespace, old.fact.id) != (target, key):
            _revise(sql, old.namespace, old.fact.id, [_ending(new)])
    return Applied(key, [old.fact for old in ends])


def _is_current(old: Known, held: Snapshot) -> bool:
    now = held.by_id.get(old.fact.id)
    return now is not None and now.fact.text == old.fact.text


def _new_id() -> str:
    """Later ids sort later, which keeps the facts of one message in their order."""
    return f"{time.time_ns() // 1000:013x}{secrets.token_hex(2)[:3]}"


def _ending(revision: Revision) -> Revision:
    return replace(revision, value=None, quote=None, topic=None, subject=None, speaker=None)


def _revise(sql: Sql, namespace: Namespace, key: str, new: Sequence[Revision], *, by_date: bool = False) -> None:
    after = before = knowledge.revisions_of(sql, namespace, key)
    latest, time = before[-1].time if before else None, new[0].time if new else None
    if by_date and not (len(new) == 1 and latest and time and time > latest):
        after = revisions.merged(before, new) if before else list(new)
    else:
        for revision in new:
            after = revisions.added(after, revision, exact=namespace.kind == "preferences")
    if after != before and (item := revisions.to_item(after)):
        stored.put(sql, namespace, key, item)
        fields = {"kind": namespace.kind, "id": key if namespace.kind == "facts" else None, "source": new[-1].source}
        log.event("save", namespace.user, new[-1].thread_id, **fields, ended=new[-1].value is None)


def remove(sql: Sql, access: Access, fact_id: str) -> bool:
    """Delete a fact's words and those of its history. False if there is no such fact."""
    found = False
    for namespace in (each for each in access.reads("facts") if each.user == access.user):
        history = knowledge.revisions_of(sql, namespace, fact_id)
        if any(each.value is not None for each in history):
            emptied = [replace(_ending(each), mark=REMOVED) for each in history]
            stored.put(sql, namespace, fact_id, revisions.to_item(emptied))
            knowledge.drop_snapshot(namespace)
            log.event("remove", namespace.user, namespace.thread_id, id=fact_id)
            found = True
    return found


def clear(sql: Sql, namespace: Namespace) -> int:
    """Return how many facts or preferences there were."""
    held = sum(any(each.value is not None for each in history) for history in knowledge.load(sql, namespace).values())
    stored.clear(sql, namespace)
    knowledge.drop_snapshot(namespace)
    return held


def rewrite(sql: Sql, namespace: Namespace, change: Callable[[str, Revisions], Revisions]) -> int:
    """Let `change` take revisions out of every item, or empty them. Return how many items it changed."""
    before = knowledge.load(sql, namespace)
    after = {key: change(key, history) for key, history in before.items()}
    # Once a merge has lost its text, the facts that it stood for hold again.
    undone = _merges(before.values()) - _merges(after.values())
    count = 0
    for key, history in after.items():
        kept = [each for each in history if not (each.mark == MERGED and each.sources in undone)]
        if kept != before[key]:
            stored.put(sql, namespace, key, revisions.to_item(kept))
            count += any(each.value is not None for each in before[key])
    if count:
        knowledge.drop_snapshot(namespace)
    return count


def _merges(histories: Iterable[Revisions]) -> set[object]:
    return {each.sources for history in histories for each in history if each.mark == MERGED and each.value is not None}


def retract(sql: Sql, thread: ThreadRow, message_ids: Collection[str]) -> dict[str, int]:
    """Take back what these messages and their turns taught."""
    gone = {(thread.id, message_id) for message_id in message_ids}
    progress.take_back(sql, thread, message_ids)

    def without(_: str, before: Revisions) -> Revisions:
        return [one for one in before if gone.isdisjoint((*one.sources, (one.thread_id, one.turn_id)))]

    counts: dict[str, int] = dict.fromkeys(KINDS, 0)
    for namespace in (*namespaces(thread.user, None), *namespaces(thread.user, thread.id)):
        counts[namespace.kind] += rewrite(sql, namespace, without)
    return counts


def copy(sql: Sql, source: ThreadRow, target: ThreadRow) -> None:
    """Give a fork the facts and preferences that hold only within the thread that it was made from."""
    proposals = [
        Proposal(namespace.kind, key, revisions.moved(each, {source.id: target.id}), lasting=False, by_date=True)
        for namespace in namespaces(source.user, source.id)
        for key, each in knowledge.load(sql, namespace).items()
    ]
    apply(sql, Access(target.user, target.id), proposals)
