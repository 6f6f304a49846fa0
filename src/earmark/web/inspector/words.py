"""Finding a query's words in a text, to show where it matched."""

import re
import unicodedata
from collections import Counter

from earmark.text.terms import content_terms
from earmark.types import Json

Span = tuple[int, int]

# In scripts that put no space after a word, each character counts as one.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17d3\u3041-\u30ff\u3400-\u9fff\uac00-\ud7af"
_MARKS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0966-\u0dff"  # Accents and vowel signs are not \w.
WORD = re.compile(rf"[{_UNSPACED}]|(?:[^\W_{_UNSPACED}]|[{_MARKS}])+")
_JOINED = re.compile(r"\w+(?:[-./:@,]\w+)+")  # Search finds "A-1234" by "A1234" too.
_ACCENT = re.compile("[\u0300-\u036f]")
_NEAR = 200  # Characters between the first and last word of one match.


def folded(text: str) -> str:
    """Without letter case or accents."""
    return text.lower() if text.isascii() else _ACCENT.sub("", unicodedata.normalize("NFKD", text).casefold())


def phrase_in(text: str, phrase: str) -> list[Span]:
    """Where it stands as whole words, in any letter case."""
    return [each.span() for each in re.finditer(rf"(?<!\w){re.escape(phrase)}(?!\w)", text, re.IGNORECASE)]


def best_match(text: str, query: str) -> list[Span]:
    """The query's words in the first stretch of the text that has the most of them."""
    wanted = content_terms(query)
    hits = _hits(WORD, text, wanted) or _hits(_JOINED, text, wanted)
    held: Counter[str] = Counter()
    most, best, first = 0, slice(0), 0
    for last, ((_, stop), terms) in enumerate(hits):
        held.update(terms)
        while first < last and stop - hits[first][0][0] > _NEAR:
            held -= Counter(hits[first][1])
            first += 1
        if len(held) > most:
            most, best = len(held), slice(first, last + 1)
    return [span for span, _ in hits[best]]


def _hits(words: re.Pattern[str], text: str, wanted: set[str]) -> list[tuple[Span, set[str]]]:
    return [(word.span(), terms) for word in words.finditer(text) if (terms := wanted & content_terms(word[0]))]


def snippet(text: str, spans: list[Span], before: int = 24, after: int = 120) -> Json:
    """The text around the spans, and where they are in it."""
    first, last = (spans[0][0], spans[-1][1]) if spans else (0, 0)
    start, stop = max(0, first - before), last + after
    if start and (space := text.find(" ", start, first)) >= 0:
        start = space + 1
    lead = "…" if start else ""
    shift = len(lead) - start
    shown = lead + text[start:stop] + ("…" if stop < len(text) else "")
    return {"text": shown, "marks": [(begin + shift, end + shift) for begin, end in spans]}
