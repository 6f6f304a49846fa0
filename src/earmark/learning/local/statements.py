"""Cuts a user's message into the statements that may be facts. No model is used."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice
from typing import Literal

from earmark.learning.local.topics import MAX_LEARNED_CHARS, is_single_valued
from earmark.learning.local.wording import patterns
from earmark.learning.local.wording.word_classes import REFERS_BACK
from earmark.learning.own_words import HIDDEN
from earmark.learning.requests import FORGET, OFF_THE_RECORD, REMEMBER
from earmark.learning.secrets import holds_secret
from earmark.learning.stated import FIRST_PERSON, read_stated
from earmark.preferences.clauses import QUESTION, SAME_SUBJECT, Clause, Reach

_MAX_STATEMENTS = 50
_MAX_ORDER_CHARS = 150  # A longer sentence with "every time" in it describes a task.

_JOKING = re.compile(r"(?:^|[,.!?;(-] ?)(?:just|only) (?:kidding|joking)\b|\bjk\W*$", re.MULTILINE)
_CARRIES_ON = re.compile(rf"{SAME_SUBJECT}\b")
_REFERS_BACK = re.compile(REFERS_BACK)
_REQUEST = re.compile(
    rf"{QUESTION}|(?:please|find(?! (?:them|it)\b)|book|recommend|suggest|help|give|show|tell|let's|let me|write|plan"
    r"|list|explain|search|(?:draft|compose|create|generate|make) (?:an?|me|the|some))\b"
)
_WISH = re.compile(r"i(?:'d| would) (?:like|love)\b|i (?:need|want)\b|i(?:'m| am) looking\b")
_DESCRIBES_SELF = re.compile(r"i(?:'m| am| have| feel| use)\b(?! \w+ing\b)")
_SETS_THE_SCENE = re.compile(
    r"(?:due to|because|as|since|when|whenever|while|for|being|given|after|despite|on|at|in)\b"
)

Form = Literal["order", "plain", "forget", "other"]


@dataclass(frozen=True)
class Statement:
    """Words that the user means as their own, cut from the message at `start`.

    Its form is "order" after "remember that" or "always", "plain" if a pattern takes it for a fact, and "forget" if it
    opens like a request to forget. Only the local model can tell what an "other" is.
    """

    text: str
    reach: Reach
    form: Form
    start: int
    unquoted: str  # The folded text, with "x" in place of each quotation.


@lru_cache(maxsize=8)
def read_statements(message: str) -> tuple[Statement, ...]:
    stated = read_stated(message)
    said: dict[str, Statement] = {}
    for sentence in stated.sentences:
        for each in _statements(*sentence[1:]):
            said.setdefault(each.text, replace(each, start=sentence.start + each.start))
    withdrawn = OFF_THE_RECORD.search(stated.voice) or _JOKING.search(stated.voice)
    safe = (
        each
        for each in said.values()
        if each.form == "forget" or not (withdrawn or len(each.text) > MAX_LEARNED_CHARS or holds_secret(each.text))
    )
    return tuple(islice(safe, _MAX_STATEMENTS))


@dataclass
class _Span:
    start: int
    end: int
    reach: Reach
    form: Form
    words: str  # Of its first clause.
    alone: bool


def _statements(
    original: str, sentence: str, parts: list[Clause], reaches: list[Reach | None], skip: set[int]
) -> Iterator[Statement]:
    """Neighbouring clauses stay one statement, unless one of them could be replaced without the other."""
    spans: list[_Span] = []
    last: _Span | None = None
    for index, part in enumerate(parts):
        start, words, reach = part.start, part.words, reaches[index] or "saved"
        remember = REMEMBER.match(sentence, part.start, part.end)
        if remember:
            start = remember.end()
        elif index and _CARRIES_ON.match(words) and _shares_subject(parts[index - 1], last):
            words = f"i {words}"
        text = original[start : part.end]
        form = "order" if remember else _form(words, text, reaches[index], sentence)
        if index in skip or not words or (form == "other" and _REQUEST.match(words)):
            last = None
            continue
        alone = form == "forget" or (not _CARRIES_ON.match(words) and is_single_valued(text))
        span = _Span(start, part.end, reach, form, words, alone)
        if last and not remember and _continues(last, span, part, sentence):
            last.end, last.form = span.end, span.form if last.form == "other" else last.form
        else:
            spans.append(last := span)
    for span in spans:
        end = span.end + (sentence[span.end :] in (".", "!"))
        unquoted = re.sub(f"{HIDDEN}+", "x", sentence[span.start : end]).strip()
        if unquoted.strip("x.! "):
            yield Statement(original[span.start : end].strip(), span.reach, span.form, span.start, unquoted)


def _continues(last: _Span, span: _Span, part: Clause, sentence: str) -> bool:
    """Whether a clause belongs to the statement before it."""
    if last.alone or span.alone or last.reach != span.reach or _WISH.match(span.words):
        return False
    contrasts = "used to" in sentence[last.start : last.end]
    if contrasts or not FIRST_PERSON.match(part.words) or _REFERS_BACK.search(part.words):
        return True
    if FIRST_PERSON.match(last.words) or last.form != "other":
        return part.link not in ("", "and", "and also", ";")
    # What came before only leads in: "When I fly, I take the aisle".
    return span.form == "other" or (not part.link and _SETS_THE_SCENE.match(last.words) is not None)


def _shares_subject(before: Clause, last: _Span | None) -> bool:
    if not ((last and last.form != "other") or _DESCRIBES_SELF.match(before.words)):
        return False
    # In "I like to travel and live in hotels", "live" belongs to "like to".
    return not re.search(r"\b(?:like|love|want|prefer|plan|hope|going|used|need) to\b", before.words)


def _form(words: str, original: str, reach: Reach | None, sentence: str) -> Form:
    if FORGET.match(words):
        return "forget"
    is_instruction = reach == "saved" and patterns.INSTRUCTION.match(words) and len(sentence) < _MAX_ORDER_CHARS
    if is_instruction or patterns.STANDING_ORDER.match(words):
        return "other" if patterns.PASSING.search(words) and reach != "thread" else "order"
    if patterns.LOOKALIKE.match(words):
        return "other"
    is_habit = patterns.HABITS.match(words) and not patterns.PASSING.search(words)
    return "plain" if is_habit or patterns.IDENTITY.match(words) or patterns.INTRODUCTION.match(original) else "other"
