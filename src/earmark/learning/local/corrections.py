"""Mends the fact that the user has just given, when their next message is a correction and nothing more."""

import re
from collections.abc import Sequence

from earmark.learning.local.old_facts import OldFact

_MAX_CHARS = 80
_OPENING = (
    r"\W*(?:(?:oh|sorry|oops|no|wait|actually|my bad|typo|correction|i meant?|make that|it'?s|it is)\b[\s,.:!]*)+"
)
_FIGURE = r"([$£€¥₹]?)(\d(?:[\d ,.:]*\d)?)"
_NEW_FIGURE = re.compile(rf"(?=.*(?:sorry|oops|typo|correction|meant|my bad)){_OPENING}{_FIGURE}[.!]?", re.IGNORECASE)
_NEW_WORD = re.compile(rf"{_OPENING}(\w+),? not (?!me\b)(\w+)[.!]?", re.IGNORECASE)


def corrected(message: str, latest: Sequence[OldFact]) -> tuple[OldFact, str] | None:
    """The fact that is corrected, and its right wording: "Sorry, it's £38", or "It's John, not Jon"."""
    text = message.strip().replace("’", "'")
    if len(latest) != 1 or len(text) > _MAX_CHARS:
        return None
    (old,) = latest
    if (new := _NEW_FIGURE.fullmatch(text)) and len(figures := [*re.finditer(_FIGURE, old.words)]) == 1:
        (wrong,) = figures
        if wrong[1] or not new[1]:  # "50 euros" must not become "£38 euros".
            return old, old.words.replace(wrong[0], (new[1] or wrong[1]) + new[2])
    if new := _NEW_WORD.fullmatch(text):
        words, count = re.subn(rf"\b{new[2]}\b", new[1], old.words, flags=re.IGNORECASE)
        return (old, words) if count == 1 else None
    return None
