"""Dividing a transcript into exchanges, and telling the model's replies from those that were added."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice

from langchain_core.messages import AIMessage, HumanMessage, SystemMessage

from earmark.lazy import cached_property
from earmark.stores import journal, transcript
from earmark.stores.backend import Sql
from earmark.stores.threads import ThreadRow
from earmark.text.messages import calls_of
from earmark.types import Entry, Json

_STEP = 50  # Messages read at a time.


@dataclass(frozen=True)
class Exchange:
    """A user's message, and all that follows it up to their next. With a receipt, it is a turn."""

    entries: list[Entry]
    receipt: Json | None

    @property
    def position(self) -> int:
        return self.entries[0].position

    @cached_property
    def replies(self) -> list[Entry]:
        """The assistant's messages that answer the receipt's requests."""
        if self.receipt is None:
            return []
        said = [each for each in self.entries if isinstance(each.message, AIMessage)]
        if self.receipt.get("sent"):
            following = (next((each for each in said if each.position > end), None) for end in _ends(self.receipt))
            return [*filter(None, following)]
        # Release 0.1 only counted its requests. Its turns ended with the first reply that called no tool.
        stop = next((index + 1 for index, each in enumerate(said) if not calls_of(each.message)), len(said))
        return said[max(0, stop - len(self.receipt["requests"])) : stop]

    @property
    def end(self) -> int:
        """The position of the turn's last reply. What follows it was no part of the turn's requests."""
        return self.replies[-1].position if self.replies else self.position

    @property
    def unanswered(self) -> Entry | None:
        """Its last message, if that is a user's or a tool's and the model has not replied."""
        if not isinstance(self.entries[0].message, HumanMessage) or (self.receipt and not self.receipt["open"]):
            return None
        last = next(each for each in reversed(self.entries) if not isinstance(each.message, SystemMessage))
        return None if isinstance(last.message, AIMessage) else last


def _ends(receipt: Json) -> Iterator[int]:
    """The position of each request's last message."""
    for plan in receipt["sent"]:
        for request in plan["requests"]:
            positions = chain.from_iterable(range(*span) for span in plan["spans"])
            yield max(islice(positions, request["messages"]), default=-1)


def exchanges(sql: Sql, thread: ThreadRow, start: int, stop: int) -> list[Exchange]:
    """Those that hold any position from `start` up to `stop`, each one whole."""
    groups: list[list[Entry]] = []
    asked = transcript.last_before(sql, thread, "user", start + 1)
    steps = range(asked.position if asked else 0, thread.size, _STEP)
    for entry in chain.from_iterable(transcript.between(sql, thread, at, at + _STEP) for at in steps):
        if isinstance(entry.message, HumanMessage) or not groups:
            if entry.position >= stop:
                break
            groups.append([])
        groups[-1].append(entry)
    return [Exchange(group, journal.receipt_at(sql, thread, group[0].position)) for group in groups]
