"""Saved facts as the rules compare them with a new statement."""

from functools import cached_property
from weakref import WeakKeyDictionary

from earmark.facts.records import Facts, Record
from earmark.facts.revisions import Revision
from earmark.learning.local.subjects import subject_of
from earmark.learning.local.topics import fact_topic
from earmark.learning.local.wording.changes import key_terms
from earmark.learning.local.wording.plain import plain_wording


def words_of(revision: Revision) -> str:
    """Its text, without the speaker's name that is put before it."""
    return str(revision.value).removeprefix(f"{revision.speaker}: " if revision.speaker else "")


class OldFact:
    """What the rules work out about a fact is kept, since each new statement is compared with every fact."""

    def __init__(self, record: Record) -> None:
        # A copy: the record itself is this object's key in the weak cache below, and would never be freed.
        self.record = Record(record.namespace, record.id, record.revisions)
        self.namespace, self.fact, self.order = record.namespace, record.fact, record.order
        self._stated, self.speaker = record.stated, record.stated.speaker
        self.words = words_of(record.stated)

    @cached_property
    def plain(self) -> str:
        return plain_wording(self.words)

    @cached_property
    def topic(self) -> str:
        return fact_topic(self.words) if self._stated.topic is None else self._stated.topic or self.plain

    @cached_property
    def subject(self) -> str | None:
        return self._stated.subject or subject_of(self.words)

    @cached_property
    def terms(self) -> set[str]:
        return key_terms(self.words, broad=True)


_made: WeakKeyDictionary[Record, OldFact] = WeakKeyDictionary()


def old_facts(facts: Facts) -> list[OldFact]:
    """The current ones, oldest first. Rules know nothing of lists, events and amounts, and leave them alone."""
    plain = (each for each in facts.current if each.fact.kind == "fact")
    return [_made.get(each) or _made.setdefault(each, OldFact(each)) for each in plain]
