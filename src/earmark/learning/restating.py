"""Finds where a message states a fact that was taken back, whether or not the fact was learned from it."""

from collections.abc import Callable

from earmark.facts.taken_back import TakenBack
from earmark.learning.stated import read_stated
from earmark.stores import queue
from earmark.stores.backend import Sql
from earmark.stores.threads import ThreadRow
from earmark.text.ids import storable
from earmark.text.matching import Span
from earmark.text.memory_requests import FORGET
from earmark.text.messages import text_of
from earmark.types import Entry, microseconds

Restated = Callable[[Entry], list[Span]]


def places(record: TakenBack, entry: Entry) -> dict[Span, int]:
    """For each such sentence or clause, the last place in the order of saying where its fact was taken back."""
    if not record.has_any_fact:
        return {}
    found = {}
    for sentence in read_stated(storable(text_of(entry.message))).sentences:
        whole = 0, len(sentence.voice)
        for start, stop in [whole, *((part.start, part.end) for part in sentence.parts)]:
            request = FORGET.match(sentence.voice, start, stop)  # "Forget that I live in Cork" states it too.
            if place := record.place_of(sentence.original[request.end() if request else start : stop]):
                found[sentence.start + start, sentence.start + stop] = place
                if (start, stop) == whole:
                    break
    return found


def in_thread(sql: Sql, thread: ThreadRow, record: TakenBack | None = None) -> Restated:
    """A function from a message to its parts that state such a fact, and were said before it was taken back."""
    record = record or TakenBack(sql, thread.user)

    def restated(entry: Entry) -> list[Span]:
        found = places(record, entry)
        said = (queue.said_at(sql, thread, entry.position) or microseconds(entry.time)) if found else 0
        return [span for span, place in found.items() if said <= place]

    return restated
