"""Which messages are searched, where a long one is cut into passages, and what is kept of each."""

import hashlib
import re
import struct
from functools import lru_cache
from typing import NamedTuple

from langchain_core.messages import BaseMessage, ToolMessage

from earmark.text.messages import MEMORY_TOOLS, calls_of, dumps, full_text, role_of, text_of, without_thinking
from earmark.text.terms import terms_of
from earmark.types import Entry

# Raise this with any change to what `parts_of` or `terms_of` return. Stored indexes are then brought up to date.
INDEX_VERSION = 2

SHORTEST = 400  # The least characters in a passage of a long message.
WHOLE = 560  # A message up to this long is one passage.
_REACH = 50  # How far past SHORTEST a passage runs to finish its sentence.
_OVERLAP = 160

# A search would only find itself, and a saved fact is searched as a fact, for as long as it holds.
_UNSEARCHED_CALLS = {*MEMORY_TOOLS} - {"update_task"}
_JSON_ESCAPE = re.compile(r"\\[\\nrt]")
_SENTENCE_END = re.compile(r"[.!?]\s+|[\n。！？]\s*")
_SPACE = re.compile(r"\s+")

# The traits of a passage, as bits.
ASKS, ENDS_ASKING, PERSONAL, DATED, ONLY_ASKS = 1, 2, 4, 8, 16
_TRAITS = {
    ASKS: re.compile("[?？]"),
    ENDS_ASKING: re.compile(r"[?？]\s*$"),
    ONLY_ASKS: re.compile(r"\A(?:[^.!\n。！]*[?？]|(?:what|where|which|who|how|remind me|tell me)[^.!\n]*\.?)\s*\Z"),
    PERSONAL: re.compile(r"\b(?:i|my|me|we|our)\b"),
    DATED: re.compile(
        r"\b(?:yesterday|today|tomorrow|tonight|ago|recently|last|next|since|week|weekend|month|year|20\d\d"
        r"|(?:mon|tues|wednes|thurs|fri|satur|sun)day|january|february|march|april|june|july|august|september|october"
        r"|november|december|may \d+)s?\b"
    ),
}


class Passage(NamedTuple):
    id: int
    thread: int
    position: int
    start: int
    stop: int
    size: int  # Of all that is searched in its message.
    role: str
    time: float
    traits: int
    mark: int  # The same for a message and its copies in forks.
    speaker: int | None  # The code of its speaker's name.
    codes: bytes  # Of its terms, with repeats.

    @property
    def whole(self) -> bool:
        """Whether its message is short enough to need no cutting."""
        return self.size <= WHOLE


@lru_cache(maxsize=2**16)
def code(term: str) -> int:
    """The hash that stands for a term in the index."""
    return int.from_bytes(hashlib.blake2s(term.encode(), digest_size=4).digest(), signed=True)


def pack(text: str) -> bytes:
    terms = terms_of(text)
    return struct.pack(f"<{len(terms)}i", *map(code, terms))


def unpack(codes: bytes) -> tuple[int, ...]:
    return struct.unpack(f"<{len(codes) // 4}i", codes)


def traits_of(text: str) -> int:
    lower = text.lower()
    return sum(trait for trait, pattern in _TRAITS.items() if pattern.search(lower))


def speaker_of(message: BaseMessage) -> int | None:
    """A person's first name. A tool, or an agent such as `weather_agent`, is named for its subject instead."""
    if not message.name or "_" in message.name or isinstance(message, ToolMessage):
        return None
    return next(map(code, terms_of(message.name[:100])), None)


def parts_of(entry: Entry, thread: int) -> list[Passage]:
    """A message's passages, before they have ids. Their offsets are into its `full_text`."""
    message, time = entry.message, entry.time.timestamp()
    text, regions, words = full_text(message), _searched(message), len(text_of(message))
    identity = f"{message.id}\n{time}\n{text}".encode(errors="replace")
    mark = int.from_bytes(hashlib.blake2s(identity, digest_size=6).digest(), signed=True)
    size, role, speaker = sum(stop - start for start, stop in regions), role_of(message), speaker_of(message)
    found = []
    for first, last in regions:
        for start, stop in spans(text[first:last]):
            part = text[first + start : first + stop]
            part = _JSON_ESCAPE.sub(" ", part) if first >= words else part
            place = 0, thread, entry.position, first + start, first + stop, size
            found.append(Passage(*place, role, time, traits_of(part), mark, speaker, pack(part)))
    return found


def reply_start(message: BaseMessage) -> int:
    """Where its words begin, after any reasoning that a model wrote into them."""
    text = text_of(message)
    return len(text) - len(without_thinking(text)) if role_of(message) == "assistant" else 0


def _searched(message: BaseMessage) -> list[tuple[int, int]]:
    """The start and stop of its words, and of each tool call, in its `full_text`."""
    # What the memory tools return is already in memory, and would come back as an echo of it.
    if role_of(message) == "system" or (isinstance(message, ToolMessage) and message.name in MEMORY_TOOLS):
        return []
    words = len(text_of(message))
    regions, start = [(reply_start(message), words)], words + 1 if words else 0
    for call in calls_of(message):
        stop = start + len(f"{call['name']}({dumps(call['args'])})")
        if call["name"] not in _UNSEARCHED_CALLS:
            regions.append((start, stop))
        start = stop + 1
    return regions


def spans(text: str) -> list[tuple[int, int]]:
    """The start and stop of each passage. A sentence that one passage cuts short begins the next."""
    if len(text) <= WHOLE:
        return [(0, len(text))] if text.strip() else []
    found, start = [], 0
    while len(text) - start > SHORTEST + _REACH:
        least = start + SHORTEST
        end = _SENTENCE_END.search(text, least, least + _REACH) or _SPACE.search(text, least, least + _REACH)
        stop = end.end() if end else least
        found.append((start, stop))
        start = _start_before(text, stop)
    found.append((min(start, _start_before(text, len(text) - SHORTEST)), len(text)))
    return [(start, stop) for start, stop in found if not text[start:stop].isspace()]


def _start_before(text: str, at: int) -> int:
    if ends := [*_SENTENCE_END.finditer(text, max(0, at - _OVERLAP), at)]:
        return ends[-1].end()
    back = max(0, at - _REACH)
    space = _SPACE.search(text, back, at)
    return space.end() if space else back
