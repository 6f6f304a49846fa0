"""Keeps what was taken back out of old messages that arrive in a file, or in a history that a client resends."""

import re
from bisect import bisect_left
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cache
from itertools import pairwise

from langchain_core.messages import BaseMessage

from earmark.facts.taken_back import TakenBack
from earmark.history.redact import Needle, without_notes
from earmark.stores import transcript
from earmark.stores.backend import Sql
from earmark.stores.taken_back import is_in_a_thread
from earmark.stores.threads import ThreadRow
from earmark.text.matching import BLANKS, Span
from earmark.text.messages import calls_of, digest, text_of
from earmark.types import Entry, microseconds


class Forgotten(Needle):
    """Finds the forgotten texts by their traces, without knowing them."""

    def __init__(self, find: Callable[[str], list[Span]]) -> None:
        self.letters, self.blank = "", BLANKS[0]
        self._find = self._find_across_seams = find


def forgotten(sql: Sql, owner: str, now: datetime) -> Callable[[datetime | None], Needle | None]:
    """A function from a time to the texts that were forgotten since. With no time, or a future one, it gives all."""
    record = TakenBack(sql, owner)

    @cache
    def needle(first: int) -> Needle | None:
        return Forgotten(record.texts(record.forgets[first])) if first < len(record.forgets) else None

    return lambda time: needle(bisect_left(record.forgets, microseconds(time) if time and time <= now else 0))


def dated(
    sql: Sql, owner: str, entries: Sequence[Entry], now: datetime, only: Container[object] | None = None
) -> Iterator[Entry]:
    """The entries without undone turns, or texts that were forgotten after their time.

    If `only` is given, it has the ids of the old messages. The others are being said now.
    """
    record, forgotten_since = TakenBack(sql, owner), forgotten(sql, owner, now)
    turn_was_undone = turn_held_text = False
    for entry in entries:
        message, is_old = entry.message, only is None or entry.message.id in only
        if message.type == "human":
            turn_was_undone, turn_held_text = is_old and record.has_turn(str(message.id)), False
        if is_old and (needle := forgotten_since(entry.time)):
            message = needle.scrubbed(message)
            turn_held_text = turn_held_text or message is not entry.message
        if not turn_was_undone:
            yield replace(entry, message=without_notes(message) if turn_held_text else message)


def history_in(messages: Sequence[BaseMessage]) -> int:
    """How many of an input's messages are history: those up to the last reply that the user's words follow."""
    last = max((at for at, each in enumerate(messages) if each.type == "human"), default=0)
    return max((at + 1 for at, each in enumerate(messages[:last]) if each.type in ("ai", "tool")), default=0)


def sifted(sql: Sql, thread: ThreadRow, given: Sequence[BaseMessage]) -> list[BaseMessage]:
    """A whole input, as `resent` would leave it, and with forgotten text out of the messages that have known ids."""
    known = transcript.known(sql, thread, [str(each.id) for each in given])
    new = resent(sql, thread, [each for each in given if each.id not in known])
    old = [each for each in given[: history_in(given)] if each.id in known]
    kept = {each.id: each for each in (*without_forgotten(sql, thread.user, old), *new)}
    return [kept.get(each.id, each) for each in given if each.id in kept or each.id in known]


def resent(sql: Sql, thread: ThreadRow, new: Sequence[BaseMessage]) -> list[BaseMessage]:
    """Of an input's messages that have new ids, those to store. A client may send all the thread's again."""
    if not (count := history_in(new)):
        return list(new)
    history, latest = new[:count], new[count:]
    stored = [each.message for each in transcript.entries(sql, thread) if _is_spoken(each.message)]
    is_copy, record = _is_copy(history, stored), TakenBack(sql, thread.user)
    unmatched = [text_of(each).strip() for each in stored if is_copy and each.type == "human"]
    needle = Forgotten(record.texts(0)) if record.forgets else None
    kept, is_known = [], is_copy
    for message, clean in zip(history, without_forgotten(sql, thread.user, history), strict=True):
        if message.type == "human":  # The rest of a turn goes as its first message does.
            # It may have been undone with a blank in it, even if those words have been said anew since.
            blanked = needle.scrubbed(message) if needle else message
            is_gone = any(record.has_turn(thread.id, text_of(each)) for each in (message, blanked))
            is_known = is_gone or _take(unmatched, text_of(message).strip())
        if message.type in ("system", "remove") or not is_known:
            kept.append(clean)
    is_retry = is_copy and _same(stored[-1:], latest)
    return kept if is_retry else [*kept, *latest]


def _is_copy(history: Sequence[BaseMessage], stored: Sequence[BaseMessage]) -> bool:
    """A whole history begins as the thread does. One that was cut short has the thread's last exchange."""
    spoken = [*filter(_is_spoken, history)]
    ends = stored[-2:], stored[-3:-1]  # The last turn may have failed.
    return _same(stored[:2], spoken[:2]) or any(_same(end, pair) for pair in pairwise(spoken) for end in ends)


def without_forgotten(sql: Sql, owner: str, messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """Blank forgotten texts in messages of unknown age, but for system messages.

    One that a thread still has, word for word, stays too: it must have been said after the forget.
    """
    if not (record := TakenBack(sql, owner)).forgets:
        return list(messages)
    pairs = zip(messages, map(Forgotten(record.texts(0)).scrubbed, messages), strict=True)
    return [
        given if clean is given or given.type == "system" or is_in_a_thread(sql, owner, digest(given)) else clean
        for given, clean in pairs
    ]


def _take(stored: list[str], given: str) -> bool:
    """Remove the stored text that `given` is a copy of, if there is one."""
    found = given if given in stored else next((each for each in stored if _fits(each, given)), None)
    if found is not None:
        stored.remove(found)
    return found is not None


def _is_spoken(message: BaseMessage) -> bool:
    """Clients often keep no tool calls."""
    return message.type == "human" or (message.type == "ai" and not calls_of(message))


def _same(stored: Sequence[BaseMessage], given: Sequence[BaseMessage]) -> bool:
    return 0 < len(stored) == len(given) and all(
        one.type == other.type and _fits(text_of(one).strip(), text_of(other).strip())
        for one, other in zip(stored, given, strict=True)
    )


def _fits(stored: str, given: str) -> bool:
    """Whether they are the same text. A blank in the stored one stands for any words."""
    if BLANKS[0] not in stored:
        return stored == given
    first, *middle, last = map(re.escape, stored.split(BLANKS[0]))
    return bool(re.fullmatch(first + "".join(f"(?>.+?{each})" for each in middle) + f".+{last}", given, re.DOTALL))
