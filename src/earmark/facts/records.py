"""Facts as they are read. None of these objects changes, so OS threads can share them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from operator import attrgetter
from typing import Any, TypeVar, cast

from earmark.access import Namespace
from earmark.context.layout import as_shown
from earmark.facts import revisions
from earmark.facts.calendar import is_on_calendar
from earmark.facts.revisions import FORGOTTEN, Revision, Revisions, Span
from earmark.text.ids import page_key
from earmark.text.terms import content_terms
from earmark.types import Fact

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Record:
    """One fact id, with all its revisions. What derives from it is cached: after a write, thousands are read again."""

    namespace: Namespace
    id: str
    revisions: Revisions
    version: int = 0

    @cached_property
    def spans(self) -> list[Span]:
        return revisions.spans(self.revisions)

    @cached_property
    def values(self) -> list[Fact]:
        """Oldest first. There are none if it was removed."""
        return [revisions.as_fact(self.id, span) for span in self.spans]

    @cached_property
    def past(self) -> list[Fact]:
        """The values that have ended, less those that the user has asked to forget."""
        forgotten = max((each.order for each in self.revisions if each.mark == FORGOTTEN), default=-1)
        pairs = zip(self.spans, self.values, strict=True)
        return [fact for span, fact in pairs if span.ending and span.first.order > forgotten]

    @cached_property
    def is_current(self) -> bool:
        return self.revisions[-1].value is not None

    @cached_property
    def fact(self) -> Fact:
        """Its latest value."""
        return self.values[-1]

    @property
    def stated(self) -> Revision:
        """The revision that first gave that value."""
        return self.spans[-1].first

    @cached_property
    def order(self) -> tuple[int, str]:
        return self.stated.order, self.id

    @cached_property
    def is_filed(self) -> bool:
        """Whether a model or a person chose its pages. Rules can only guess at one."""
        return self.stated.topic is None or self.stated.filed

    @cached_property
    def shown(self) -> Fact:
        """Its latest value, marked if it is shared knowledge and not the user's."""
        return as_shown(self.namespace, self.fact)

    @cached_property
    def search_text(self) -> str:
        """With its last value before this, so that a message about the old one finds the new."""
        text = " ".join(dict.fromkeys(each.text for each in (self.fact, *self.past[-1:])))
        return f"{', '.join(self.fact.about)}: {text}" if self.is_filed else text

    @cached_property
    def terms(self) -> tuple[str, ...]:
        return tuple(content_terms(self.fact.text))

    @cached_property
    def pages(self) -> dict[str, str]:
        """The name of each page that it is or was on, as first spelled, by `page_key`."""
        return {page_key(name): name for fact in self.values[::-1] for name in fact.about[::-1]}

    @cached_property
    def on_pages(self) -> dict[str, str]:
        """The same for its latest value alone."""
        return {page_key(name): name for name in self.fact.about}

    @cached_property
    def was_on_calendar(self) -> bool:
        return any(map(is_on_calendar, self.values))

    @cached_property
    def last_saved(self) -> int:
        return max((each.saved or 0 for each in self.revisions), default=0)

    def as_of(self, saved: int) -> "Record | None":
        """As it was stored at a time, in microseconds."""
        if self.last_saved <= saved:
            return self
        kept = [each for each in self.revisions if (each.saved or 0) <= saved]
        return Record(self.namespace, self.id, kept) if any(each.value is not None for each in kept) else None


@dataclass(frozen=True, eq=False)
class Snapshot:
    """All the records of one namespace, as they were last read."""

    records: Mapping[str, Record]
    stamp: int = 0  # The highest version when they were read.


class Facts:
    """All that one run may read: the snapshots of its namespaces, weakest first."""

    def __init__(self, snapshots: Sequence[Snapshot], earlier: "Facts | None" = None) -> None:
        self.snapshots = snapshots
        self._memos: dict[str, Any] = {}
        # What derives from one page, under a key that begins with the page's. It outlasts a write to other pages.
        self.of_pages: dict[tuple[Any, ...], Any] = {}
        if earlier:
            for key, value in earlier.of_pages.copy().items():
                if key[0] in self.pages and earlier.pages.get(key[0]) == self.pages[key[0]]:
                    self.of_pages[key] = value

    def memo(self, name: str, work_out: Callable[[], T]) -> T:
        """Keep something that derives from these facts for as long as they are in use."""
        if name not in self._memos:
            self._memos[name] = work_out()
        return cast(T, self._memos[name])

    @cached_property
    def last_saved(self) -> int:
        return max(map(attrgetter("last_saved"), self.every), default=0)

    @property
    def every(self) -> Iterable[Record]:
        """All records, including those of removed facts, which have no words left."""
        return chain.from_iterable(snapshot.records.values() for snapshot in self.snapshots)

    @cached_property
    def records(self) -> list[Record]:
        """Each that still has words, in the order of saying."""
        return sorted([each for each in self.every if each.values], key=attrgetter("order"))

    def get(self, fact_id: str) -> Record | None:
        found = (snapshot.records.get(fact_id) for snapshot in reversed(self.snapshots))
        return next((each for each in found if each and each.values), None)

    @cached_property
    def overridden(self) -> set[Record]:
        """The current facts that one in a narrower namespace hides, as a project's hides a general one."""
        hidden: set[Record] = set()
        claimed: set[object] = set()
        for snapshot in reversed(self.snapshots) if len(self.snapshots) > 1 else ():
            current = [each for each in snapshot.records.values() if each.is_current and each.fact.kind == "fact"]
            hidden.update(each for each in current if each.id in claimed or _subject(each.stated) in claimed)
            claimed.update(name for each in current for name in (each.stated.overrides, _subject(each.stated)))
        return hidden

    @cached_property
    def visible(self) -> list[Record]:
        """Current or ended, less those that are overridden or forgotten."""
        hidden = self.overridden
        return [each for each in self.records if (each.is_current or each.past) and each not in hidden]

    @cached_property
    def current(self) -> list[Record]:
        return [each for each in self.visible if each.is_current]

    @cached_property
    def changed(self) -> list[Record]:
        """Those that have ended, or have had another value."""
        return [each for each in self.records if each.values[0].until]

    @cached_property
    def changed_elsewhere(self) -> dict[str, list[tuple[Record, Fact]]]:
        """By thread id: the values that were said there, and ended by hand or in another thread."""
        found: dict[str, list[tuple[Record, Fact]]] = {}
        for record in self.changed:
            for span, old in zip(record.spans, record.values, strict=True):
                if span.ending and old in record.past and not (record.is_current and record.fact.text == old.text):
                    for thread_id in {thread_id for thread_id, _ in old.sources} - {span.ending.thread_id}:
                        found.setdefault(thread_id, []).append((record, old))
        return found

    @cached_property
    def pages(self) -> dict[str, list[Record]]:
        """By `page_key`: each record that is or was on the page."""
        pages: dict[str, list[Record]] = {}
        for record in self.visible:
            for key in record.pages:
                pages.setdefault(key, []).append(record)
        return pages

    @cached_property
    def page_names(self) -> dict[str, str]:
        """The pages that have a current fact, as first spelled, by `page_key`. The one used last comes first."""
        found = []
        for key, records in self.pages.items():  # A page may be long, so only its ends are read.
            if newest := next(on_page(reversed(records), key), None):
                place = newest.order, [*newest.on_pages].index(key)
                found.append((place, key, next(on_page(records, key)).on_pages[key]))
        return {key: name for _, key, name in sorted(found, reverse=True)}


def on_page(records: Iterable[Record], name: str) -> Iterator[Record]:
    key = page_key(name)
    return (each for each in records if each.is_current and key in each.on_pages)


def _subject(revision: Revision) -> object:
    """What two facts have in common if one overrides the other."""
    return revision.topic or revision.wording or revision.value, revision.speaker
