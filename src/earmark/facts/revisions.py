"""A fact or preference is a list of revisions, oldest first, and the last one is current.

Undo and forget only delete revisions. What they replaced then comes back, and a later change stays, by itself.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from itertools import takewhile

from earmark.learning.local.topics import same_fact
from earmark.types import Fact, Json, Preference, Value, utc

EDITED = "edited"  # A new value, however little it differs from the one before.
FORGOTTEN = "forgotten"  # An ending that the user asked for. Its fact is not recalled unasked either.
MERGED = "merged"  # A text that stands for several facts, or the ending of one of those.
REMOVED = "removed"  # All that is left of a deleted fact. It stops an old export from bringing the fact back.

_MAX_REPEATS = 10
_TEXT_FIELDS = ("quote", "thread_id", "message_id", "turn_id", "topic", "subject", "speaker", "mark")


@dataclass(frozen=True)
class Revision:
    value: Value | None  # None ends the item without a successor.
    source: str
    time: datetime | None
    quote: str | None = None
    thread_id: str | None = None
    message_id: str | None = None  # The message that holds the quote.
    turn_id: str | None = None  # The user's message whose turn saved it.
    topic: str | None = None  # Empty if the fact's own wording is its topic. None in what release 0.1 stored.
    subject: str | None = None
    speaker: str | None = None
    mark: str | None = None  # One of EDITED, FORGOTTEN, MERGED and REMOVED.
    also_from: tuple[tuple[str, str], ...] = ()  # The thread and id of each further message that it rests on.

    @property
    def sources(self) -> tuple[tuple[str, str], ...]:
        first = [(self.thread_id, self.message_id)] if self.thread_id and self.message_id else []
        return (*first, *self.also_from)

    def to_json(self) -> Json:
        fields = {**vars(self), "time": self.time and self.time.isoformat(), "also_from": self.also_from or None}
        # A revision that forgetting has emptied must keep none of the fact's words.
        hidden = ("topic", "subject", "speaker") if self.value is None else ()
        return {key: value for key, value in fields.items() if value is not None and key not in hidden}

    @classmethod
    def from_json(cls, fields: Json) -> "Revision":
        # An item that was put through the store by hand may hold nothing but a value.
        time = utc(datetime.fromisoformat(fields["time"])) if fields.get("time") else None
        texts: Json = {key: fields.get(key) for key in _TEXT_FIELDS}
        also_from = tuple((thread, message) for thread, message in fields.get("also_from", ()))
        return cls(fields.get("value"), fields.get("source", "api"), time, also_from=also_from, **texts)


Revisions = list[Revision]
Span = tuple[Revision, datetime | None]  # A value as it was first said, and when it stopped being current.


def from_item(item: Json | None) -> Revisions:
    return [Revision.from_json(fields) for fields in (*item.get("earlier", ()), item)] if item else []


def to_item(revisions: Sequence[Revision]) -> Json | None:
    # An imported fact leaves its emptied revision too, so that its file cannot bring it back.
    if all(each.value is None and each.mark != REMOVED and each.source != "imported" for each in revisions):
        return None
    *earlier, last = revisions
    return {**last.to_json(), "earlier": [revision.to_json() for revision in earlier]}


def repeats(earlier: Revision, later: Revision, *, exact: bool) -> bool:
    a, b = earlier.value, later.value
    if a == b or exact or later.mark == EDITED or not (isinstance(a, str) and isinstance(b, str)):
        return a == b
    said_by = f"{later.speaker}: " if later.speaker else ""
    return same_fact(a.removeprefix(said_by), b.removeprefix(said_by))


def added(revisions: Revisions, new: Revision, *, exact: bool) -> Revisions:
    """A repetition is noted once per thread, so that undoing it in one thread leaves it said in the other.

    Only the first telling and the latest few are kept, so a fact costs no more for being said in a thousand threads.
    """
    first = len(revisions)
    while first and repeats(revisions[first - 1], new, exact=exact):
        first -= 1
        if revisions[first].thread_id == new.thread_id:
            return revisions
    return [*revisions[: first + 1], *revisions[first + 1 :][2 - _MAX_REPEATS :], new]


def merged(revisions: Revisions, others: Sequence[Revision]) -> Revisions:
    """Slot revisions from another time in by date, so that an old import never replaces a newer value."""
    result = list(revisions)
    for new in others:
        if not any((each.value, each.time) == (new.value, new.time) for each in revisions):
            later = (index for index, each in enumerate(result) if each.time and new.time and each.time > new.time)
            result.insert(next(later, len(result)), new)
    return result


def spans(revisions: Revisions, *, exact: bool) -> list[Span]:
    found: list[Span] = []
    for revision in revisions:
        if found:
            last = found[-1][0]
            if repeats(last, revision, exact=exact):
                continue
            found[-1] = last, revision.time or last.time or utc(datetime.min)
        found.append((revision, None))
    return [span for span in found if span[0].value is not None]


def holds_at(record: Fact | Preference, time: datetime | None) -> bool:
    """Whether it was current at `time`, or is now."""
    if time is None:
        return record.until is None
    return (record.time is None or record.time <= time) and (record.until is None or time < record.until)


def _origin(revision: Revision, until: datetime | None) -> Json:
    names = ("quote", "time", "thread_id", "message_id")
    return {"until": until, **{name: getattr(revision, name) for name in names}}


def as_facts(fact_id: str, revisions: Revisions) -> list[Fact]:
    facts = []
    for first, until in spans(revisions, exact=False):
        since = revisions[revisions.index(first) :]
        tellings = takewhile(partial(repeats, first, exact=False), since[1:])
        sources = dict.fromkeys(source for each in (first, *tellings) for source in each.sources)
        described: Json = {"source": first.source, "topic": first.topic or first.subject, "sources": tuple(sources)}
        facts.append(Fact(id=fact_id, text=str(first.value), **described, **_origin(first, until)))
    return facts


def as_preferences(key: str, revisions: Revisions, level: str) -> list[Preference]:
    return [
        Preference(key=key, value=revision.value, source=level, **_origin(revision, until))
        for revision, until in spans(revisions, exact=True)
        if revision.value is not None
    ]


def moved(revisions: Revisions, threads: dict[str, str]) -> Revisions:
    """The same revisions, for threads that have new ids."""
    return [
        replace(
            each,
            thread_id=threads.get(each.thread_id or "", each.thread_id),
            also_from=tuple((threads.get(thread, thread), message) for thread, message in each.also_from),
        )
        for each in revisions
    ]
