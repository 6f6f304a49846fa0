"""The words of a text as search sees them: folded, stemmed, and without those that say nothing."""

import re
import unicodedata
from functools import lru_cache

import snowballstemmer

_STOP_WORDS = """
a about above after again against all also am an and any are aren as at be because been before being below between
both but by can cannot could couldn d did didn do does doesn doing don down during each few for from further had hadn
has hasn have haven having he her here hers herself him himself his how i if in into is isn it its itself just ll m
me might more most must my myself no nor not now of off on once only or other our ours ourselves out over own re s same
shall she should shouldn so some such t than that the their theirs them themselves then there these they this those
through to too under until up us ve very was wasn we were weren what when where which while who whom whose why will
with would wouldn you your yours yourself yourselves
"""
_STOP = frozenset(_STOP_WORDS.split())

# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul: scripts that do not put a space after each word.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17d3\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003134f"
_LETTER = rf"(?:[^\W_{UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])"  # Indic vowel signs are not \w.
_WORD = re.compile(rf"([{UNSPACED}]+)|{_LETTER}+(?:[-_./:@,]{_LETTER}+)*")
_ASCII_WORD = re.compile(r"[a-z0-9]+(?:[-_./:@,][a-z0-9]+)*")
_JOINER = re.compile(r"[-_./:@,]")
_ORDINAL = re.compile(r"(\d+)(?:st|nd|rd|th)")
_ACCENT = re.compile("[\u0300-\u036f\u0591-\u05c7\u064b-\u065f]")
_BARE = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
_LONGEST = 64


def content_terms(text: str) -> set[str]:
    return set(terms_of(text))


def terms_of(text: str) -> list[str]:
    """In order, with repeats."""
    if text.isascii():
        return [term for word in _ASCII_WORD.findall(text.lower()) for term in _of_word(word[:_LONGEST])]
    terms: list[str] = []
    for found in _WORD.finditer(_fold(text)):
        if run := found[1]:
            terms += [*run, *(run[at : at + 2] for at in range(len(run) - 1))]
        else:
            terms += _of_word(found[0][:_LONGEST])
    return terms


def _fold(text: str) -> str:
    bare = _ACCENT.sub("", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", bare).translate(_BARE)


@lru_cache(20_000)
def _of_word(word: str) -> tuple[str, ...]:
    parts = _JOINER.split(word)
    terms = [_stem(part) for part in parts if part and part not in _STOP]
    if len(parts) > 1 and any(map(str.isdigit, word)):
        terms.append("".join(parts))  # A-1234 is found by A1234 too, and ranks above B-1234.
    return tuple(terms)


def _stem(word: str) -> str:
    if not (word.isascii() and word.isalpha()):
        return ordinal[1] if (ordinal := _ORDINAL.fullmatch(word)) else word
    # A stemmer holds the word that it is working on, so OS threads cannot share one.
    return str(snowballstemmer.stemmer("english").stemWord(word))
