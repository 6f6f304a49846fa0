"""The check between what a model proposes and the user's memory. It tests what code can know, and not meaning."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from decimal import Decimal, InvalidOperation
from functools import cached_property
from itertools import pairwise, permutations

from text_to_num import alpha2digit

from earmark.errors import UsageError
from earmark.learning.own_words import fold
from earmark.text.secrets import holds_secret
from earmark.text.terms import content_terms, terms_of
from earmark.text.tokens import is_common_word

MAX_QUOTE_CHARS = 1_000

_LANGUAGES = ("en", "de", "es", "fr", "it", "nl", "pt")  # Those whose number words are understood.
_MAX_FACTORS = 8
_MONTH = r"(?:jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
# A model works dates out from words such as "tomorrow", so they need not be in any message.
_DATE = re.compile(
    rf"\b(?:\d{{4}}-\d\d(?:-\d\d)?|{_DAY} (?:of )?{_MONTH}(?:,? \d{{4}})?|{_MONTH}(?: {_DAY}\b)?,?(?: \d{{4}})?(?<=\d))"
    r"|\b(?:january|february|march|april|may|june|july|august|september|october|november|december)\b"
    r"|\b(?:mon|tues|wednes|thurs|fri|satur|sun)days?\b|\d{4}年(?:\d\d?月)?(?:\d\d?日)?",
    re.IGNORECASE,
)
_CLOCK = re.compile(r"\b(\d\d?):(\d\d)\b")
_FIGURE = re.compile(r"(\d+(?:[.,']\d+)*)(?: ?(k|m|bn|thousand|million|billion|grand)\b|(万))?", re.IGNORECASE)
_SCALES = {"k": 3, "thousand": 3, "grand": 3, "万": 4, "m": 6, "million": 6, "bn": 9, "billion": 9}
_WORD = re.compile(r"(?<![^\W_])[^\W\d_]+(?![^\W_])")  # The letters of a code, such as 9ZQ, are not a name.
_OPENS = re.compile(r"(?:^|[.!?:;(\"'“‘–—-])\W*$")
_AS_SUBJECT = re.compile(r"['’]s\b| (?:and|[a-z]+s)\b")


def find_quote(quote: str, message: str) -> str | None:
    """The message's own words for the quote, whose case, spacing and punctuation may differ."""
    message, pieces = _composed(message), re.findall(r"[^\W_]+", fold(_composed(quote[:MAX_QUOTE_CHARS])))
    wording = r"(?<![a-z0-9])" + r"[\W_]{1,20}+".join(map(re.escape, pieces)) + r"(?![a-z0-9])"
    found = re.search(wording, fold(message)) if pieces else None
    return message[found.start() : found.end()] if found else None


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


class Evidence:
    """The numbers and words that some texts hold."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._text = unicodedata.normalize("NFKC", "\n".join(texts))
        self._digits = re.sub(r"[ ().+-]", "", self._text)

    @cached_property
    def _numbers(self) -> set[Decimal]:
        return {Decimal(1), *_numbers_in(self._text)}  # "A cat" is one cat.

    @cached_property
    def _terms(self) -> set[str]:
        return content_terms(self._text)

    def has_number(self, number: Decimal) -> bool:
        return abs(number) in self._numbers

    def lacks(self, text: str) -> list[str]:
        """The figures and names in a text that are not here."""
        text = _CLOCK.sub(self._without_known_time, _DATE.sub("", unicodedata.normalize("NFKC", text)))
        figures = [each[0] for each in _FIGURE.finditer(text) if not self._has_figure(each)]
        return [*figures, *(name for name in _names_in(text) if not all(map(self._has_term, terms_of(name))))]

    def _without_known_time(self, time: re.Match[str]) -> str:
        hour, minute = map(Decimal, time.groups())
        is_known = not self._numbers.isdisjoint((hour, abs(hour - 12))) and (not minute or minute in self._numbers)
        return "" if is_known else time[0]

    def _has_figure(self, figure: re.Match[str]) -> bool:
        """A long number, such as a phone's, may be grouped in another way."""
        regrouped = len(figure[1]) >= 6 and figure[1] in self._digits
        return regrouped or not self._numbers.isdisjoint(_readings(figure))

    def _has_term(self, term: str) -> bool:
        """Many languages change the end of a name with its case, so its last two letters may differ."""
        if term in self._terms:
            return True
        size = max(4, len(term) - 2)
        return any(each[:size] == term[:size] for each in self._terms)


def check(text: str, amount: Decimal | None, unit: str | None, message: str, evidence: Evidence, year: int) -> None:
    """Refuse a fact that holds a secret, or a number or name from nowhere. It quotes `message`, said in `year`."""
    if holds_secret(text):
        raise UsageError("it holds a secret (a password, key or card number), which is never saved")
    if amount is not None and not (evidence.has_number(amount) or _is_derived(abs(amount), message)):
        raise UsageError(f"the user did not give the amount {amount:f}")
    # The text may also repeat the fact's own amount and unit, or name a year near the message's.
    unexplained = Evidence([f"user {unit or ''} {amount or 0:f} {year - 1} {year} {year + 1}"]).lacks(text)
    if invented := [each for each in evidence.lacks(text) if each in unexplained]:
        raise UsageError(f"the user did not say {invented[0]!r}")


def _is_derived(amount: Decimal, message: str) -> bool:
    """Whether two of its numbers multiply or divide to it, as in "two coffees at 3.50". Chinese numerals all pass."""
    if any(char.isnumeric() and not char.isdigit() for char in message):
        return True
    numbers = [*filter(None, _numbers_in(message))]
    pairs = permutations(numbers, 2) if len(numbers) <= _MAX_FACTORS else ()
    return any(amount in (one * other, round(one / other, 2)) for one, other in pairs if max(one, other) < 10**9)


def _numbers_in(text: str) -> set[Decimal]:
    numbers: set[Decimal] = set()
    ungrouped = re.sub(r"(?<=\d) (?=\d{3}\b)", "", text)
    for version in {text, ungrouped, *(alpha2digit(text, language, 0) for language in _LANGUAGES)}:
        for figure in _FIGURE.finditer(version):
            numbers.update(_readings(figure), map(Decimal, re.findall(r"\d+", figure[1])))
        # "Four fifty" and "4 euros 50" are prices.
        for whole, cents in pairwise(re.finditer(r"\d+", version)):
            if len(cents[0]) == 2 and re.fullmatch(r" (?:\w+ ){0,2}", version[whole.end() : cents.start()]):
                numbers.add(Decimal(f"{whole[0]}.{cents[0]}"))
    return numbers


def _readings(figure: re.Match[str]) -> Iterator[Decimal]:
    """A comma or a point may mark the decimals or the thousands, and "m" may be millions or metres."""
    digits, scale = figure[1].replace("'", ""), _SCALES.get((figure[2] or figure[3] or "").lower(), 0)
    for thousands, decimals in (",.", ".,"):
        plain = re.sub(rf"\{thousands}(?=\d{{3}}|\d\d,\d{{3}})", "", digits).replace(decimals, ".")
        try:
            yield from (Decimal(plain), Decimal(plain).scaleb(scale))
        except InvalidOperation:  # As with a version, 1.2.3.
            yield Decimal(re.sub(r"\D", "", digits))


def _names_in(text: str) -> Iterator[str]:
    """Its capitalised words. One that opens a sentence counts only if it is unusual, and reads as the subject."""
    for word in _WORD.finditer(text):
        if word[0][0].isupper() and len(word[0]) > 1:
            stems = [word[0], *(stem + ending for stem in terms_of(word[0]) for ending in ("", "e"))]
            is_subject = _AS_SUBJECT.match(text, word.end()) and not any(map(is_common_word, stems))
            if is_subject or not _OPENS.search(text[: word.start()]):
                yield word[0]
