"""A fact or preference is a list of revisions, in the order of saying, and the last one is current.

Undo only deletes revisions. So the value before them is current again, unless a later revision has replaced it.
"""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

from earmark.types import Day, Details, EndReason, Fact, Json, Preference, Value, microseconds, utc

EDITED = "edited"  # A new value, however little it differs from the one before.
FORGOTTEN = "forgotten"  # An ending that the user asked for. Its fact is not recalled unasked either.
MERGED = "merged"  # Release 0.2 could merge facts. This marks the merged text, and the endings of its parts.
REMOVED = "removed"  # All that is left of a deleted fact. It stops an old export from bringing the fact back.
TAKEN_BACK = (FORGOTTEN, REMOVED)

DETAILS = tuple(each.name for each in fields(Details))
_MAX_REPEATS = 10


@dataclass(frozen=True)
class Revision(Details):
    value: Value | None  # None ends the item without a successor.
    source: str
    time: datetime | None
    quote: str | None = None
    thread_id: str | None = None
    message_id: str | None = None  # The message that holds the quote.
    turn_id: str | None = None  # The user's message whose turn saved it.
    topic: str | None = None  # What rules took it to be about: empty for nothing but itself, None if none read it.
    subject: str | None = None  # What the classifier took it to be about, such as "health". Broader than a topic.
    speaker: str | None = None
    mark: str | None = None  # One of EDITED, FORGOTTEN, MERGED and REMOVED.
    also_from: tuple[tuple[str, str], ...] = ()  # The thread and id of each further message that it rests on.
    wording: str | None = None  # A digest that two tellings of one fact share.
    ends: EndReason | None = None  # How the value before it ended, if not by a change.
    successor: str | None = None  # The id of the fact that took its place, if that is another.
    overrides: str | None = None  # The id of a general fact that it hides within its project.
    filed: bool = False  # Whether a person has moved it to its pages.
    said: int | None = None  # Its place in the owner's order of saying, which no wrong clock upsets.
    saved: int | None = None  # When it was stored, in microseconds. A receipt rebuilds a page as of such a time.

    @property
    def order(self) -> int:
        return self.said or (microseconds(self.time) if self.time else 0)

    @property
    def sources(self) -> tuple[tuple[str, str], ...]:
        first = [(self.thread_id, self.message_id)] if self.thread_id and self.message_id else []
        return (*first, *self.also_from)

    @property
    def details(self) -> Json:
        return {name: getattr(self, name) for name in DETAILS}

    def words(self, key: str | None = None) -> list[str]:
        """All that forgetting looks through, its value first. Give a preference's `key`."""
        if self.value is None:
            return []
        value = f"{key}={self.value}" if key else str(self.value)
        amount = "" if self.amount is None else f"{self.amount:f}"
        return [value, self.quote or "", *self.about, self.unit or "", amount, self.speaker or ""]

    def emptied(self) -> "Revision":
        """Where and when it was said, with none of its words. It ends the value before it."""
        kept = ("thread_id", "message_id", "turn_id", "mark", "also_from", "ends", "said", "saved")
        return Revision(None, self.source, self.time, **{name: getattr(self, name) for name in kept})

    def to_json(self) -> Json:
        given = {key: value for key, value in vars(self).items() if value != getattr(_BLANK, key)}
        texts = {key: given[key].isoformat() for key in ("time", "date", "expires") if key in given}
        return given | texts | ({} if self.amount is None else {"amount": f"{self.amount:f}"})

    @classmethod
    def from_json(cls, stored: Json) -> "Revision":
        # A preference that was put through the store by hand may hold nothing but a value.
        given: Json = {"value": None, "source": "api", "time": None}
        for key in stored.keys() & vars(_BLANK).keys():
            given[key] = _PARSERS[key](stored[key]) if key in _PARSERS and stored[key] is not None else stored[key]
        return cls(**given)


_BLANK = Revision(None, "", None)
_PARSERS: Json = {
    "time": lambda text: utc(datetime.fromisoformat(text)),
    "date": Day.fromisoformat,
    "expires": Day.fromisoformat,
    "amount": Decimal,
    "about": tuple,
    "also_from": lambda pairs: tuple(map(tuple, pairs)),
}

Revisions = list[Revision]


class Span(NamedTuple):
    """One value: each telling of it, and the revision that ended it."""

    tellings: Revisions
    ending: Revision | None

    @property
    def first(self) -> Revision:
        return self.tellings[0]

    @property
    def until(self) -> datetime | None:
        return (self.ending.time or self.first.time or utc(datetime.min)) if self.ending else None


def wording_of(text: str) -> str:
    """Letter case, spacing and a closing full stop make no difference."""
    return hashlib.blake2s(re.sub(r"\s+", " ", text).casefold().strip(" .").encode(), digest_size=8).hexdigest()


def from_item(item: Json | None) -> Revisions:
    return [Revision.from_json(each) for each in (*item.get("earlier", ()), item)] if item else []


def to_item(revisions: Sequence[Revision]) -> Json:
    *earlier, last = revisions
    return {**last.to_json(), "earlier": [revision.to_json() for revision in earlier]}


def repeats(earlier: Revision, later: Revision) -> bool:
    reworded = later.wording is not None and later.wording == earlier.wording and later.mark != EDITED
    same_speaker = earlier.speaker == later.speaker
    return (earlier.value == later.value or reworded) and same_speaker and earlier.details == later.details


def added(revisions: Revisions, new: Revision) -> Revisions:
    """A repetition is noted, so that it outlasts an undo of another, and beats what was said before it but read later.

    Only the first telling and the latest few are kept, so a fact costs no more for being said in a thousand threads.
    """
    first = len(revisions)  # Where the tellings of the same value begin.
    while first and repeats(revisions[first - 1], new):
        first -= 1
    tellings, origin = revisions[first:], (new.thread_id, new.mark == FORGOTTEN)
    same_thread = [each for each in tellings if (each.thread_id, each.mark == FORGOTTEN) == origin]
    if same_thread and (new.value is None or (new.said or 0) <= same_thread[-1].order):
        return revisions
    # Of a thread's tellings, the first and the last are enough.
    between = [each for each in tellings[1:] if each not in same_thread[1:]]
    return [*revisions[: first + 1], *between[-(_MAX_REPEATS - 2) :], new]


def merged(revisions: Revisions, others: Sequence[Revision]) -> Revisions:
    """Slot revisions in by when they were said, so that what is read late never replaces a newer value."""
    result = list(revisions)
    for new in others:
        if not any((each.value, each.time) == (new.value, new.time) for each in revisions):
            later = (index for index, each in enumerate(result) if new.order and each.order > new.order)
            result.insert(next(later, len(result)), new)
    return result


def spans(revisions: Sequence[Revision]) -> list[Span]:
    found: list[Span] = []
    for revision in revisions:
        if found and repeats(found[-1].first, revision):
            found[-1].tellings.append(revision)
            continue
        if found:
            found[-1] = found[-1]._replace(ending=revision)
        found.append(Span([revision], None))
    return [span for span in found if span.first.value is not None]


def holds_at(record: Fact | Preference, time: datetime | None) -> bool:
    """Whether it was current at `time`, or is now. What turned out wrong never was."""
    if time is None:
        return record.until is None
    if isinstance(record, Fact) and record.ended == "wrong":
        return False
    return (record.time is None or record.time <= time) and (record.until is None or time < record.until)


def _origin(span: Span) -> Json:
    names = ("quote", "time", "thread_id", "message_id")
    return {"until": span.until, **{name: getattr(span.first, name) for name in names}}


def as_fact(fact_id: str, span: Span) -> Fact:
    first, ending = span.first, span.ending
    successor = None
    if ending:
        successor = ending.successor if ending.value is None else fact_id  # A new value keeps the id.
    return Fact(
        id=fact_id,
        text=str(first.value),
        source=first.source,
        topic=first.topic or first.subject,
        sources=tuple(dict.fromkeys(source for each in span.tellings for source in each.sources)),
        ended=None if ending is None else ending.ends or "changed",
        replaced_by=successor,
        **first.details,
        **_origin(span),
    )


def as_preferences(key: str, revisions: Revisions, level: str) -> list[Preference]:
    return [
        Preference(key=key, value=span.first.value, source=level, **_origin(span))
        for span in spans(revisions)
        if span.first.value is not None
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
