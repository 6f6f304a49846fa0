"""The facts of one namespace, ready to be shown and compared. A snapshot never changes, so OS threads can share it."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from operator import attrgetter

from earmark.access import Namespace
from earmark.facts import revisions
from earmark.facts.revisions import Revisions
from earmark.learning.local.topics import CORE_SUBJECTS, fact_topic, is_core, plain_wording, subject_of
from earmark.learning.local.wording.changes import things
from earmark.types import Fact


class Known:
    """A current fact."""

    def __init__(self, namespace: Namespace, fact: Fact, history: Revisions) -> None:
        self.namespace, self.fact = namespace, fact
        self._said = next(each for each in reversed(history) if each.value is not None)
        self.speaker = self._said.speaker
        self.words = fact.text.removeprefix(f"{self.speaker}: ") if self.speaker else fact.text
        self.plain = plain_wording(self.words)
        # Release 0.1 stored no topic.
        self.topic = fact_topic(self.words) if self._said.topic is None else self._said.topic or self.plain
        self.order = fact.time.timestamp() if fact.time else 0, fact.id

    @cached_property
    def subject(self) -> str | None:
        return self._said.subject or subject_of(self.words)

    @cached_property
    def core(self) -> bool:
        """Whether it belongs in every request, as a name or an allergy does."""
        return self._said.subject in CORE_SUBJECTS or is_core(self.words)

    @cached_property
    def things(self) -> set[str]:
        return things(self.words, broad=True)

    def is_of(self, speaker: str | None) -> bool:
        """Release 0.1 stored no speaker, so its facts may be anyone's."""
        return self.speaker == speaker or self._said.topic is None


class Current(tuple[Known, ...]):
    """Facts, oldest first."""

    def __new__(cls, facts: Iterable[Known] = ()) -> "Current":
        return super().__new__(cls, sorted(facts, key=attrgetter("order")))

    def of(self, speaker: str | None) -> tuple[Known, ...]:
        return self if self._speakers <= {speaker} else tuple(each for each in self if each.is_of(speaker))

    @cached_property
    def _speakers(self) -> set[str | None]:
        return set(map(attrgetter("speaker"), self))

    @cached_property
    def texts(self) -> tuple[str, ...]:
        return tuple(map(attrgetter("fact.text"), self))

    @cached_property
    def core(self) -> tuple[Known, ...]:
        """Newest first."""
        return tuple(filter(attrgetter("core"), reversed(self)))


class Snapshot:
    def __init__(self, namespace: Namespace) -> None:
        self.namespace = namespace
        self.version: str | None = None
        self.items: dict[str, Revisions] = {}
        self.values: dict[str, list[Fact]] = {}  # Each value that an item has had.
        self.by_id: dict[str, Known] = {}
        self.changed: dict[str, Revisions] = {}  # The items that have had more than one value.
        self._by_topic: dict[str, tuple[Known, ...]] = {}

    def updated(self, items: Mapping[str, Revisions], version: str | None) -> "Snapshot":
        """A copy with these items put in. An empty list takes its item out."""
        new = Snapshot(self.namespace)
        new.version = version
        new.items, new.values, new.by_id = self.items.copy(), self.values.copy(), self.by_id.copy()
        new.changed, new._by_topic = self.changed.copy(), self._by_topic.copy()
        for key, history in items.items():
            new._take_out(key)
            if history:
                new._put_in(key, history)
        return new

    def _take_out(self, key: str) -> None:
        self.items.pop(key, None)
        self.values.pop(key, None)
        self.changed.pop(key, None)
        if old := self.by_id.pop(key, None):
            for topic in {old.topic, old.plain}:
                if others := tuple(each for each in self._by_topic.pop(topic) if each is not old):
                    self._by_topic[topic] = others

    def _put_in(self, key: str, history: Revisions) -> None:
        self.items[key] = history
        facts = self.values[key] = revisions.as_facts(key, history)
        if facts and facts[0].until:
            self.changed[key] = history
        if facts and not facts[-1].until:
            known = self.by_id[key] = Known(self.namespace, facts[-1], history)
            for topic in {known.topic, known.plain}:
                self._by_topic[topic] = (*self._by_topic.get(topic, ()), known)

    def on(self, *topics: str) -> list[Known]:
        """The current facts that have one of these as their topic or their plain wording."""
        return [*dict.fromkeys(each for topic in topics for each in self._by_topic.get(topic, ()))]

    @cached_property
    def current(self) -> Current:
        return Current(self.by_id.values())
