"""Mends the fact that the user has just given, when their next message corrects it."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher

from earmark.learning.local.old_facts import OldFact
from earmark.learning.local.topics import is_single_valued
from earmark.learning.local.wording.changes import CORRECTION, things
from earmark.learning.own_words import fold

_MAX_VALUE_WORDS = 3
_NOT = re.compile(r",? (?:and )?not (?P<wrong>[^,.!?]+)|^not (?P<first>[^,.!?]+), (?:it'?s |but )?", re.IGNORECASE)
_ONE_VALUE = re.compile(r"\b(?:allergic to|have an?) \w+$")
_DAYS = "(?:mon|tues|wednes|thurs|fri|satur|sun)day"
_MONTHS = "january|february|march|april|may|june|july|august|september|october|november|december"
# A value replaces one of its own kind.
_KINDS = tuple(
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"[\w.+-]+@[\w.-]+\w",
        r"\+?\d(?:[\d .:()/-]*\d)?(?:st|nd|rd|th)?|\b(?:two|three|four|five|six|seven|eight|nine|ten)\b",
        rf"\b{_DAYS}\b",
        rf"\b(?:{_MONTHS})\b",
    )
)


def corrected(text: str, before: str, just_said: Sequence[OldFact]) -> tuple[OldFact, str | None] | None:
    """The fact that `text` corrects, and its right wording if that is known.

    `before` is the message that `just_said` came from.
    """
    opening = CORRECTION.match(fold(text))
    rest = text[opening.end() if opening else 0 :].strip(" *.!")
    denial = _NOT.search(rest)
    right = (_NOT.sub("", rest, count=1) if denial else rest).strip(" ,")
    wrong = (denial["wrong"] or denial["first"]).strip() if denial else None
    if not right or not just_said:
        return None
    is_sentence = re.search(r"\b(?:i|im|my|we|is|are|has|have|he|she)\b", fold(right)) is not None
    if not is_sentence or not things(re.sub(r"\d", "", right)):  # "She's 8" gives only a value.
        wrong = wrong or _mistaken(right, before, just_said)
    place = re.compile(rf"(?<!\w){re.escape(wrong)}(?!\d|(?<!\d)\w)", re.IGNORECASE) if wrong else None
    holder = next((old for old in just_said if place.search(old.words)), None) if place else None
    if place and holder and (value := _value(right, str(wrong), is_sentence=is_sentence)):
        return holder, place.sub(lambda _: value, holder.words, count=1)
    # A whole statement takes the place of the one that it has most in common with.
    closest = max(just_said, key=lambda old: len(old.things & things(right, broad=True)))
    about_same = is_sentence and closest.things & things(right, broad=True)
    if about_same or (holder and is_sentence):
        return holder or closest, right
    return (closest, None) if len(just_said) == 1 and (wrong or "").lower() in ("me", "mine") else None


def _value(right: str, wrong: str, *, is_sentence: bool) -> str | None:
    for kind in _KINDS:
        if kind.fullmatch(wrong) and len(values := kind.findall(right)) == 1:
            return str(values[0])
    return None if is_sentence or len(right.split()) > _MAX_VALUE_WORDS else right


def _mistaken(right: str, before: str, just_said: Sequence[OldFact]) -> str | None:
    """The words of the earlier message that `right` is meant to replace. They need not be part of a fact."""
    for kind in _KINDS:
        if value := kind.search(right):
            return max(kind.findall(before), key=lambda each: _alike(each, value[0]), default=None)
    closest = max(re.findall(r"\w+", before), key=lambda word: _alike(word, right), default="")
    if _alike(closest, right) >= 0.6:
        return closest
    # Nothing is spelled like it. Then only a message that gave one value and nothing else leaves no doubt.
    words = just_said[0].words.rstrip(".!")
    if len(just_said) == 1 and len(before) < len(words) + 12 and (is_single_valued(words) or _ONE_VALUE.search(words)):
        last = re.search(r".*\b(?:in|at|to|for|is|an?|am|i'?m|called) ((?:\w+ ?){1,3})$", words, re.IGNORECASE)
        return last[1] if last else None
    return None


def _alike(one: str, other: str) -> float:
    return SequenceMatcher(None, one.lower(), other.lower()).ratio()
