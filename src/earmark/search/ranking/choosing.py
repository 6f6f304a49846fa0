"""Turns the best passages into excerpts, within the room that there is."""

import math
from collections import defaultdict
from collections.abc import Sequence

from earmark.stores.backend import Sql
from earmark.stores.index import passages
from earmark.stores.threads import ThreadRow
from earmark.text.messages import full_text
from earmark.text.passages import Passage
from earmark.text.tokens import count_text
from earmark.types import Excerpt, from_seconds

_LABEL_TOKENS = 18  # About what it takes to say who said an excerpt, and when.
_UNCUT = 1000  # A user's message up to this long is quoted whole: the fact may be in a part that did not match.
_PER_MESSAGE = 3
_MISSES = 8  # After this many excerpts that did not fit, the room is taken as full.


def best_of_each(
    sql: Sql, ranked: Sequence[Passage], here: ThreadRow | None, limit: int, max_chars: int | None
) -> list[Excerpt]:
    """One passage for each message. One that does not fit is passed over, since a shorter one may."""
    taken: dict[int, Passage] = {}
    room = math.inf if max_chars is None else max_chars
    for passage in ranked:
        if len(taken) < limit and passage.mark not in taken and passage.stop - passage.start <= room:
            taken[passage.mark] = passage
            room -= passage.stop - passage.start
    return [_excerpt(sql, each, here) for each in taken.values()]


def within(sql: Sql, ranked: Sequence[Passage], here: ThreadRow | None, tokens: int) -> list[Excerpt]:
    """Excerpts for a request. A long message may give a few, if they overlap little."""
    taken: dict[int, list[Passage]] = defaultdict(list)
    excerpts, misses = [], 0
    for passage in ranked:
        if passage.role == "user" and passage.size <= min(_UNCUT, tokens * 2):
            passage = passage._replace(start=0, stop=passage.size)
        others = taken[passage.mark]
        if len(others) >= _PER_MESSAGE or any(_mostly_in(passage, other) for other in others):
            continue
        excerpt = _excerpt(sql, passage, here)
        if (size := count_text(excerpt.text) + _LABEL_TOKENS) <= tokens:
            tokens -= size
            others.append(passage)
            excerpts.append(excerpt)
        elif (misses := misses + 1) == _MISSES:
            break
    return excerpts


def _mostly_in(passage: Passage, other: Passage) -> bool:
    return 2 * (min(passage.stop, other.stop) - max(passage.start, other.start)) > passage.stop - passage.start


def _excerpt(sql: Sql, passage: Passage, here: ThreadRow | None) -> Excerpt:
    thread_id, message = passages.source(sql, passage)
    message_id = str(message.id)
    # A fork holds copies of its parent's messages. The copy to name is the one in the current thread.
    if here and here.id != thread_id and passage.mark in passages.of_messages(sql, here.key, [message_id]).values():
        thread_id = here.id
    text = full_text(message)[passage.start : passage.stop]
    return Excerpt(
        text, message_id, thread_id, from_seconds(passage.time), passage.role, message.name, start=passage.start
    )
