"""Finding a text's whole words within another, whatever its letter case, Unicode form, spacing or escaping."""

import html
import re
import unicodedata
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from itertools import accumulate, islice
from urllib.parse import unquote

from earmark.errors import UsageError
from earmark.text.ids import storable
from earmark.text.terms import UNSPACED

MIN_CHARS, MAX_CHARS = 3, 10_000
BLANKS = ("[forgotten]", "[…]")
_MIN_FRAGMENT = 4
_MAX_ESCAPINGS = 4  # JSON inside JSON inside a URL is three.

Span = tuple[int, int]
_Find = Callable[[str], list[Span]]  # It reads folded text.

_PLAIN = {
    **dict.fromkeys([*range(0x300, 0x370), 0xAD, 0x200B, 0x200C, 0x200D, 0x2060, 0xFEFF]),  # Accents; invisible marks.
    **dict.fromkeys(map(ord, "‘’ʼ"), "'"),
    **dict.fromkeys(range(0x2010, 0x2016), "-"),
}
_ESCAPE = re.compile(
    r"""\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2} | \\u[0-9a-f]{4} | \\[\\"'/nrt]
    | %[c-f][0-9a-f](?:%[89ab][0-9a-f]){1,3} | %[0-7][0-9a-f]
    | &(?:\#[0-9]{1,7}|\#x[0-9a-f]{1,6}|[a-z]{2,8});""",
    re.IGNORECASE | re.VERBOSE,
)
_SEAM = "\x1f"  # Stands between two content blocks. To a regular expression, it is a space.
# Where Earmark has cut a text: the text stops at an `end`, and goes on after a `start`.
_CUTS = re.compile(r"(?P<end>\[(?=…)|\[next offset)|(?P<start>…\])")
_LINE_EDGES = re.compile(r"(?P<end>\n|\Z)|(?P<start>^>?)", re.MULTILINE)
# In folded text, a number or a word. Where a script has no spaces, a word may end after any syllable but a katakana.
_MARKS = "".join(char for char in map(chr, range(0x483, 0x309B)) if unicodedata.category(char) in ("Mn", "Mc"))
_WORD = re.compile(
    rf"""\d+ | [ァ-ヺー][ァ-ヺー\u3099\u309a]* | [\u1100-\u115f][\u1160-\u11ff]* | [{UNSPACED}][{_MARKS}]*
    | (?:[^\W\d_{UNSPACED}\u1100-\u11ff]|[{_MARKS}])+ | [\u2600-\u27bf\U0001f300-\U0001faff]""",
    re.VERBOSE,
)
# Marks that another writing of the same words may lack: "Dr Moss", an address over two lines, "Anne Marie".
_PUNCTUATION = r"(?<=\w\w)(?:(?P<pause>[.,](?=\s)|(?<=\w{3}|\s\w\w)[.,。]$)|(?<=[a-z])(?P<hyphen>-)(?=[a-z]{2}))"
_NUMERALS = "零〇一二三四五六七八九十百千万"
_GOES_ON_BEFORE = re.compile(rf"(?<=\d\.)\d{{1,5}}(?!\d)|(?<=\d,)\d{{3}}(?!\d)|(?<=[{_NUMERALS}])[{_NUMERALS}]")
_GOES_ON_AFTER = re.compile(r"(?<=\d)(?<!\d{6})\.\d|(?<=\d)(?<!\d{4}),\d{3}(?!\d)|(?<=n)'t\b")


def _fold(text: str) -> str:
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", text).casefold()).translate(_PLAIN)


def quotes(text: str, quote: str) -> bool:
    """Whether the quote's words are in the text, whatever their case and punctuation."""
    return re.sub(r"\W", "", _fold(quote)) in re.sub(r"\W", "", _fold(text))


def _is_whole(text: str, start: int, stop: int) -> bool:
    """Whether a part of a folded text cuts no word or number in two. "500" is not in "1,500", nor "Don" in "don't"."""
    cuts_word = any(at and _WORD.fullmatch(text, at - 1, at + 1) for at in (start, stop) if at < len(text))
    cuts_syllable = "\u1160" <= text[stop : stop + 1] <= "\u11ff"
    return not (cuts_word or cuts_syllable or _GOES_ON_BEFORE.match(text, start) or _GOES_ON_AFTER.match(text, stop))


def _whole_matches(pattern: re.Pattern[str], text: str) -> list[Span]:
    spans, at = [], 0
    while found := pattern.search(text, at):
        if is_whole := _is_whole(text, *found.span()):
            spans.append(found.span())
        at = found.end() if is_whole else found.start() + 1
    return spans


def _spelled(words: Iterable[str]) -> str:
    """A long number may be grouped in any way."""
    text = " ".join(words)
    return re.sub(r"(?<=\d) (?=\d)", "", text) if sum(map(str.isdigit, text)) >= 4 else text


def spelling(text: str) -> str:
    """A text's words alone, as `runs_of` gives them. Empty if they would match too much, as the "c" of "C++" would."""
    words = _spelled(_WORD.findall(_fold(text)))
    return words if len(words.replace(" ", "").encode()) >= MIN_CHARS else ""


def runs_of(text: str, sizes: Collection[int]) -> Iterator[tuple[Span, str]]:
    """Each run of whole words in a folded text that has one of these numbers of letters and digits."""
    words = [*_WORD.finditer(text)]
    before = {letters: at for at, letters in enumerate(accumulate((len(each[0]) for each in words), initial=0))}
    for letters, first in before.items():
        for stop in filter(None, (before.get(letters + size) for size in sizes)):
            if _is_whole(text, *(span := (words[first].start(), words[stop - 1].end()))):
                yield span, _spelled(each[0] for each in words[first:stop])


def _pieces(text: str) -> Iterator[str]:
    """A pattern for each character of a folded text, and for what may lie between two."""
    digits = sum(map(str.isdigit, text))
    between_digits = r"[\s\-./(),]{0,3}" if digits >= 6 else r"[\s-]?" if digits >= 4 else None
    if digits >= 6 and text[0] in "+(":
        yield r"[+(]{0,2}"
        text = text.lstrip("+(")
    for found in re.finditer(rf"(?P<digit>\d)(?P<gap>[\s\-./(),]*)(?=\d)|(?P<space>\s+)|{_PUNCTUATION}|.", text):
        if found["digit"]:
            yield found["digit"]
            if between_digits and re.fullmatch(between_digits, found["gap"]):
                yield between_digits
            elif found["gap"]:
                yield r"[\s>]+".join(map(re.escape, re.split(r"\s+", found["gap"])))
        elif found["space"]:
            # `>` is a quoted line's margin. The others join words in URLs, file names and Markdown.
            in_words = text[found.start() - 1].isalnum() and text[found.end() : found.end() + 1].isalnum()
            yield r"[\s>+_*-]+" if in_words else r"[\s>+]+"
        elif found["pause"]:
            yield f"{re.escape(found[0])}?"
        elif found["hyphen"]:
            yield "[- ]"
        else:
            yield re.escape(found[0])


def _unescaped(found: re.Match[str]) -> str:
    escape = found[0]
    if escape[0] == "%":
        return unquote(escape)
    if escape[0] == "&":
        return html.unescape(escape)
    if escape[1] in "uU":
        return bytes.fromhex(escape.lower().replace("\\u", "")).decode("utf-16-be", "replace")
    return " " if escape[1].isalpha() else escape[1]


def _spans(find: _Find, text: str, escapings: int = _MAX_ESCAPINGS) -> list[Span]:
    spans = _direct_spans(find, text)
    plain = _ESCAPE.sub(_unescaped, text) if escapings and ("\\" in text or "%" in text or "&" in text) else text
    if plain != text and (inner := _spans(find, plain, escapings - 1)):
        # Where each escape ends in the plain text, and how much longer the original is up to there.
        ends, shifts = [0], [0]
        for found in _ESCAPE.finditer(text):
            shifts.append(shifts[-1] + len(found[0]) - len(_unescaped(found)))
            ends.append(found.end() - shifts[-1])
        spans += [(a + shifts[bisect_right(ends, a) - 1], b + shifts[bisect_right(ends, b) - 1]) for a, b in inner]
    return spans


def _direct_spans(find: _Find, text: str) -> list[Span]:
    found = find(_fold(text))
    if not found or text.isascii():
        return found
    pieces = [_fold(char) for char in text]
    origin = [index for index, piece in enumerate(pieces) for _ in piece]
    found = find("".join(pieces))
    origin.append(len(text))
    # A span runs up to the next letter, and so takes its last one's accents along.
    spans = [(origin[start], max(origin[stop - 1] + 1, origin[stop])) for start, stop in found]
    return spans or [(0, len(text))]


def _merged(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, stop in sorted(spans):
        if merged and start < merged[-1][1]:
            merged[-1] = merged[-1][0], max(stop, merged[-1][1])
        else:
            merged.append((start, stop))
    return merged


def _reach(text: str, indexes: range, letters: str) -> int | None:
    """Walk away from a cut. Return the furthest index, at a word's edge, where `letters` begin and run to the cut."""
    walked = ((index, char) for index in indexes for char in _fold(text[index])[:: indexes.step] if char.strip())
    seen, furthest = "", None
    for index, char in islice(walked, len(letters)):
        seen = char + seen
        beyond = index + indexes.step
        at_edge = beyond not in indexes or not (text[beyond].isascii() and text[beyond].isalnum())
        if len(seen) >= _MIN_FRAGMENT and at_edge and letters.startswith(seen):
            furthest = index
    return furthest


class Matcher:
    def __init__(self, text: object) -> None:
        if not isinstance(text, str):
            raise UsageError(f"what to forget must be text, not {type(text).__name__}")
        text = unicodedata.normalize("NFC", storable(text.strip(), keep_nul=True))
        # A wide character is a word or syllable, and two of them make a name.
        width = sum(2 if unicodedata.east_asian_width(char) == "W" else 1 for char in text if _fold(char).strip())
        if width < MIN_CHARS or len(text) > MAX_CHARS:
            raise UsageError(
                f"what to forget must have {MIN_CHARS} to {MAX_CHARS:,} characters: a shorter text matches too much"
            )
        self.letters = "".join(_fold(text).split())
        pieces = [*_pieces(_fold(text).strip())]
        self._find: _Find = partial(_whole_matches, re.compile("".join(pieces)))
        self._find_across_seams: _Find = partial(_whole_matches, re.compile(f"{_SEAM}?".join(pieces)))
        self.blank = next(blank for blank in (*BLANKS, "_") if not self._find(_fold(blank)))

    def spans(self, text: str, *, excerpts: bool = False) -> list[Span]:
        """Whole matches, and fragments at the mark of a cut. `excerpts` may have been cut at any line's edge."""
        cuts = [*_CUTS.finditer(text)] if "…" in text or "[next offset" in text else []
        cuts += _LINE_EDGES.finditer(text) if excerpts else ()
        return _merged([*_spans(self._find, text), *filter(None, (self._fragment(text, cut) for cut in cuts))])

    def _fragment(self, text: str, cut: re.Match[str]) -> Span | None:
        if cut["end"] is not None:
            start = _reach(text, range(cut.start() - 1, -1, -1), self.letters)
            return None if start is None else (start, start + len(text[start : cut.start()].rstrip()))
        last = _reach(text, range(cut.end(), len(text)), self.letters[::-1])
        return None if last is None else (last + 1 - len(text[cut.end() : last + 1].lstrip()), last + 1)

    def blanked(self, text: str, *, excerpts: bool = False) -> str:
        """The same object if the text is not in it."""
        return self._without(text, self.spans(text, excerpts=excerpts))

    def blanked_across(self, texts: Sequence[str]) -> list[str]:
        """For consecutive blocks of one message, where a match may begin in one and end in another."""
        spans = _merged(_spans(self._find_across_seams, _SEAM.join(texts)))
        starts = accumulate((len(text) + 1 for text in texts), initial=0)
        return [
            self._without(text, [(max(a - at, 0), b - at) for a, b in spans if a < at + len(text) and b > at and text])
            for text, at in zip(texts, starts, strict=False)
        ]

    def _without(self, text: str, spans: Sequence[Span]) -> str:
        parts, position = [], 0
        for start, stop in spans:
            parts += [text[position:start], self.blank]
            position = stop
        return "".join(parts) + text[position:] if spans else text

    def around(self, text: str, margin: int = 40) -> str:
        """The first match with a little of its context, on one line."""
        start, stop = next(iter(self.spans(text)), (0, 0))
        before, after = "…" * (start > margin), "…" * (stop + margin < len(text))
        return before + " ".join(text[max(0, start - margin) : stop + margin].split()) + after
