"""Finds where a message states a fact that was taken back, whether or not the fact was learned from it."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta
from functools import cache, partial
from itertools import takewhile

from earmark.facts.records import Facts, Record
from earmark.facts.revisions import FORGOTTEN, TAKEN_BACK
from earmark.facts.taken_back import TakenBack
from earmark.learning.stated import read_stated
from earmark.stores import queue, threads, transcript
from earmark.stores.backend import Sql
from earmark.stores.threads import ThreadRow
from earmark.text.chatter import chatter
from earmark.text.ids import storable
from earmark.text.matching import Span
from earmark.text.memory_requests import FORGET
from earmark.text.messages import text_of
from earmark.text.terms import content_terms, terms_of
from earmark.text.tokens import is_common_word
from earmark.types import Entry, microseconds

Restated = Callable[[Entry], list[Span]]

_TIME_TO_REPLY = timedelta(minutes=10)  # The reply to a request to forget often repeats the fact.
_MOST_REMOVED = 50  # The latest removed facts, whose echoes are looked for in other threads.
_MOST_CHARS = 8_000  # Of a message that stands for a removed fact.


def taken_back(facts: Facts) -> list[Record]:
    return facts.memo("gone", lambda: [each for each in facts.every if each.revisions[-1].mark in TAKEN_BACK])


def gone_sources(facts: Facts) -> set[tuple[object, str | None]]:
    """The messages of the facts that were taken back: each id with its thread, and with its time, as in a fork."""

    def find() -> set[tuple[object, str | None]]:
        said = (each for record in taken_back(facts) for each in record.revisions)
        return {source for each in said for source in (*each.sources, (each.time, each.message_id))}

    return facts.memo("gone sources", find)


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


def retells(sql: Sql, facts: Facts, text: str, role: str, time: datetime) -> bool:
    """Whether a text states a fact that was taken back, in any thread. Only the user can say such a thing anew."""
    said = content_terms(text) if taken_back(facts) else set()
    for record, terms in facts.memo("gone terms", lambda: [*_gone_terms(sql, facts)]):
        ending, shared = record.revisions[-1], [each for each in terms if each in said]
        if shared == terms[:1] and len(terms) > 1 and is_common_word(terms[0]):
            continue  # "Live" alone does not retell "I live in Cork".
        if ending.mark == FORGOTTEN and ending.time and record.values:
            is_retold = bool(terms) and len(shared) >= len(terms) / 2 and time <= ending.time + _TIME_TO_REPLY
        else:
            is_retold = len(shared) > len(terms) / 2 and role == "assistant"
        if is_retold and not _is_said_anew(facts, terms, ending.order, time):
            return True
    return False


def _is_said_anew(facts: Facts, terms: Sequence[str], since: int, by: datetime) -> bool:
    """Whether a current fact has these terms, and was said after a place in the order of saying, and by a time."""
    later = takewhile(lambda each: each.stated.order > since, reversed(facts.current))
    wanted = {*terms} - {"user"}
    return any({*each.terms} - chatter() - {"user"} == wanted and (each.fact.time or by) <= by for each in later)


def _gone_terms(sql: Sql, facts: Facts) -> Iterator[tuple[Record, list[str]]]:
    """A removed fact has no words left, so the part of its message that states it stands for it, or else the whole."""
    record_of = cache(partial(TakenBack, sql))
    for age, record in enumerate(sorted(taken_back(facts), key=lambda each: -each.revisions[-1].order)):
        text, first = (record.fact.quote or record.fact.text) if record.values else "", record.revisions[0]
        parts = []
        if not text and age < _MOST_REMOVED and (thread := threads.find(sql, first.thread_id or "")):
            entry = transcript.by_id(sql, thread, first.message_id or "")
            text = storable(text_of(entry.message)) if entry else ""
            parts = [text[start:stop] for start, stop in places(record_of(thread.user), entry)] if entry else []
        for part in parts or [text[:_MOST_CHARS]]:
            yield record, [each for each in dict.fromkeys(terms_of(part)) if each not in chatter()]
