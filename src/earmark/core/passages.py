"""Which messages are searched, and where a long one is cut into passages."""

import re

from langchain_core.messages import BaseMessage, ToolMessage

from earmark.core.messages import role_of, text_of

SHORTEST = 400
_WHOLE = 560
_REACH = 50  # How far past SHORTEST a passage runs to finish its sentence.
_OVERLAP = 160

# What these return is already in memory, and would come back as an echo of it.
_MEMORY_TOOLS = frozenset({"recall", "read_message", "remember", "update_task"})
_SENTENCE_END = re.compile(r"[.!?]\s+|[\n。！？]\s*")
_SPACE = re.compile(r"\s+")


def searched_text(message: BaseMessage) -> str:
    if role_of(message) == "system" or (isinstance(message, ToolMessage) and message.name in _MEMORY_TOOLS):
        return ""
    return text_of(message)


def spans(text: str) -> list[tuple[int, int]]:
    """The start and stop of each passage. A sentence that one passage cuts short begins the next."""
    if len(text) <= _WHOLE:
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
