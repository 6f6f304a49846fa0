"""The check between what a model proposes and the user's memory. It tests what code can know, and not meaning."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from decimal import Decimal
from functools import cached_property, lru_cache
from itertools import permutations

from earmark.errors import UsageError
from earmark.preferences.wordings import CURRENCIES
from earmark.text.figures import FIGURE, numbers_in, readings
from earmark.text.secrets import holds_secret
from earmark.text.terms import content_terms, terms_of
from earmark.text.tokens import is_common_word

MAX_QUOTE_CHARS = 1_000

_MAX_FACTORS = 8
_MONTH = r"(?:jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
# A model works dates out from words such as "tomorrow", so they need not be in any message.
_DATE = re.compile(
    rf"\b(?:\d{{4}}-\d\d(?:-\d\d)?|{_DAY} (?:of )?{_MONTH}(?:,? \d{{4}})?|{_MONTH}(?: {_DAY}\b)?,?(?: \d{{4}})?(?<=\d))"
    r"|\b(?:january|february|march|april|may|june|july|august|september|october|november|december)\b"
    r"|\b(?:mon|tues|wednes|thurs|fri|satur|sun)days?\b|\b(?:mon|tues?|wed|thur?s?|fri|sat|sun)\b"
    r"|\b\d\d?[./]\d\d?[./]\d{4}|\b\d\d?\.? (?:de )?[^\W\d]{3,} (?:de )?20\d\d"  # 14.03.2026, 14 de marzo de 2026
    r"|\d{4}[年년]|\d\d?[月월] ?(?:\d\d?[日号일])?",
    re.IGNORECASE,
)
_CLOCK = re.compile(r"(?:\bT|\b)(\d\d?)(?::(\d\d)(?::00)?|(?:\.(\d\d))?(?= ?[ap]\.?m\b))(?!\d)", re.IGNORECASE)
_WORD = re.compile(r"(?<![^\W_])[^\W\d_]+(?![^\W_])")  # The letters of a code, such as 9ZQ, are not a name.
_NO_NAMES = " ".join(["User PM Dr Mr Mrs Ms Prof", *CURRENCIES])  # They have capitals all the same.
_OPENS = re.compile(r"(?:^|[.!?:;(\"'“‘–—-])\W*$")
_AS_SUBJECT = re.compile(r"['’]s\b| (?:and|[a-z]+s)\b|, (?:the|his|her|their) |[)\"'”’]")
# German gives every noun a capital, so there a name is known by the word before it.
_GERMAN = re.compile(r"\b(?:[Ii]ch|[Dd]er|das|ist|und|für|nicht|habe|gerne?|[Mm]?ein(?:e[mnrs]?)?)\b")
_BEFORE_GERMAN_NAME = re.compile(r"\b(?:in|nach|aus|bei|heißt|namens|Herrn?|Dr\.?) $")


def find_quote(quote: str, message: str) -> str | None:
    """The message's own words for the quote. Case, accents, spacing and punctuation may differ, and "…" skips words."""
    message = unicodedata.normalize("NFC", message)
    letters, pieces = _letters(message), [*filter(None, map(_letters, re.split(r"\.{3}|…", quote[:MAX_QUOTE_CHARS])))]
    if not (pieces and pieces[0] in letters):
        return None
    places = [at for at, char in enumerate(message) for _ in _plain(char)]  # Of each letter, in the message.
    found: list[int] = []
    for piece in pieces:
        at = letters.find(piece, found[-1] + 1 if found else 0)
        while at >= 0 and (_is_mid_word(message, places[at]) or _is_mid_word(message, places[at + len(piece) - 1] + 1)):
            at = letters.find(piece, at + 1)
        if at < 0:
            return None
        found += [at, at + len(piece) - 1]
    return message[places[found[0]] : places[found[-1]] + 1][:MAX_QUOTE_CHARS]


def _letters(text: str) -> str:
    """Its letters and digits, in their plainest form."""
    return "".join(map(_plain, unicodedata.normalize("NFC", text)))


@lru_cache(10_000)
def _plain(char: str) -> str:
    parts = unicodedata.normalize("NFKD", char).casefold()
    is_accent = "\u0300" <= char <= "\u036f" or "\ufe00" <= char <= "\ufe0f"  # Or an emoji's choice of style.
    if unicodedata.category(char).startswith("M") and not is_accent:  # Such as a vowel sign of Hindi.
        return parts
    return "".join(filter(str.isalnum, parts))


def _is_mid_word(text: str, at: int) -> bool:
    return at > 0 and re.fullmatch("[A-Za-z]{2}|[0-9]{2}", text[at - 1 : at + 1]) is not None


class Evidence:
    """The numbers and words that some texts hold."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._text = unicodedata.normalize("NFKC", "\n".join(texts))
        self._digits = re.sub(r"[ ().+-]", "", self._text)

    @cached_property
    def _numbers(self) -> set[Decimal]:
        return {Decimal(1), *numbers_in(self._text)}  # "A cat" is one cat.

    @cached_property
    def _with_parts(self) -> set[Decimal]:
        """Also each run of digits alone, such as the hour of "9.30". No amount may rest on one of those."""
        return {*self._numbers, *map(Decimal, re.findall(r"\d+", self._text))}

    @cached_property
    def _terms(self) -> set[str]:
        return content_terms(self._text)

    def has_number(self, number: Decimal) -> bool:
        return abs(number) in self._numbers

    def lacks(self, text: str, message: str = "") -> list[str]:
        """The figures and names in a text that are not here. The `message` that it rests on shows its language."""
        text = _CLOCK.sub(self._without_known_time, _DATE.sub("", unicodedata.normalize("NFKC", text)))
        figures = [each[0] for each in FIGURE.finditer(text) if not self._has_figure(each)]
        names = _checkable_names(text, message)
        return [*figures, *(name for name in names if not all(map(self._has_term, terms_of(name))))]

    def _without_known_time(self, time: re.Match[str]) -> str:
        """On either clock. "A quarter to four" names the next hour, and "930" is 9:30."""
        hour, minute = int(time[1]), int(time[2] or time[3] or 0)
        hours = [each % 12 + half for each in ([hour, hour + 1] if minute >= 30 else [hour]) for half in (0, 12)]
        is_known = not self._with_parts.isdisjoint(hours) and (not minute or minute in self._with_parts)
        return "" if is_known or any(each * 100 + minute in self._numbers for each in hours) else time[0]

    def _has_figure(self, figure: re.Match[str]) -> bool:
        """A long number, such as a phone's, may be grouped in another way."""
        regrouped = len(figure[1]) >= 6 and figure[1] in self._digits
        return regrouped or not self._with_parts.isdisjoint(readings(figure))

    def _has_term(self, term: str) -> bool:
        """Many languages change the end of a name with its case, so its last two letters may differ."""
        if term in self._terms:
            return True
        size = max(4, len(term) - 2)
        return any(each[:size] == term[:size] for each in self._terms)


def check(text: str, amount: Decimal | None, unit: str | None, message: str, evidence: Evidence, year: int) -> None:
    """Refuse a fact that holds a secret, or a number or name from nowhere. It quotes `message`, said in `year`."""
    if holds_secret(text) or holds_secret(unit or ""):
        raise UsageError("it holds a secret (a password, key or card number), which is never saved")
    if amount is not None and not (evidence.has_number(amount) or _is_derived(abs(amount), message)):
        raise UsageError(f"the user did not give the amount {amount:f}")
    if lacking := evidence.lacks(text, message):
        # The text may also repeat the fact's own amount and unit, or name a year that the message implies.
        implied = Evidence([_NO_NAMES, unit or "", f"{amount or 0:f}", *map(str, _years_implied(message, year))])
        unexplained = implied.lacks(text, message)
        if invented := [each for each in lacking if each in unexplained]:
            raise UsageError(f"the user did not say {invented[0]!r}")


def _years_implied(message: str, year: int) -> Iterator[int]:
    """As by "next spring", "three years ago" or "in '89"."""
    for number in (0, 1, *(int(each) for each in numbers_in(message) if each < 100 and each % 1 == 0)):
        yield from (year - number, year + number)
    for short in re.findall(r"['’](\d\d)\b", message):
        yield from (1900 + int(short), 2000 + int(short))


def _is_derived(amount: Decimal, message: str) -> bool:
    """Whether two of its numbers give it, as in "two coffees at 3.50" or "12, plus a tip of 2"."""
    if not re.search(r"\d", message) and any(char.isalpha() and char > "ÿ" for char in message):
        return True  # It may be spelled out, in a language whose number words are not understood.
    numbers = [each for each in numbers_in(message) if Decimal("0.001") <= each < 10**9]
    pairs = permutations(numbers, 2) if len(numbers) <= _MAX_FACTORS else ()
    return any(amount in (one * other, one + other, round(one / other, 2)) for one, other in pairs)


def _checkable_names(text: str, message: str) -> list[str]:
    if _GERMAN.search(message) and not re.search(r"\b[Uu]ser\b", text):
        capitalised = (word for word in _WORD.finditer(text) if word[0][0].isupper())
        return [word[0] for word in capitalised if _BEFORE_GERMAN_NAME.search(text[: word.start()])]
    if _is_latin(text) and not _is_latin(message):
        return []  # It is a translation, and code cannot tell that Beijing is 北京.
    return [*_names_in(text)]


def _is_latin(text: str) -> bool:
    scripts = [unicodedata.name(char, "").startswith("LATIN") for char in text if char.isalpha()]
    return scripts.count(True) >= scripts.count(False)


def _names_in(text: str) -> Iterator[str]:
    """Its capitalised words. One that opens a sentence must be unusual, and read as a subject or an aside."""
    for word in _WORD.finditer(text):
        if word[0][0].isupper() and len(word[0]) > 1:
            stems = [word[0], *(stem + ending for stem in terms_of(word[0]) for ending in ("", "e"))]
            is_subject = _AS_SUBJECT.match(text, word.end()) and not any(map(is_common_word, stems))
            if is_subject or not _OPENS.search(text[: word.start()]):
                yield word[0]
