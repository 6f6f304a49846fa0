"""Cuts a user's message into the preferences that it sets and the statements that may be facts. No model is used."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import islice
from typing import Literal

from earmark.learning.local.topics import MAX_LEARNED_CHARS, is_single_valued
from earmark.learning.local.wording import patterns
from earmark.learning.local.wording.changes import FORGET
from earmark.learning.local.wording.word_classes import REFERS_BACK
from earmark.learning.own_words import HIDDEN, own_voice, sentences
from earmark.learning.secrets import holds_secret
from earmark.preferences.clauses import QUESTION, SAME_SUBJECT, UNREAL, WITHDRAWN, Clause, Reach, clauses, reach_cue
from earmark.preferences.wordings import read_setting, stopped_settings

__all__ = ["Reach", "StatedPreference", "Statement", "Statements", "read_statements"]

_MAX_STATEMENTS = 50
_MAX_ORDER_CHARS = 150  # A longer sentence with "every time" in it describes a task.
_MAX_SENTENCE_CHARS = 1_000
# A longer message is taken for a paste, with the user's own words at its edges.
_MAX_MESSAGE_CHARS = 8_000
_EDGE_CHARS = 500
_SCANNED_CHARS = 50_000  # At each end, for the marks that show where a paste begins and ends.

_COMMAND = re.compile(r"(?<![\w/:.-])pref: ?([^\s=\ufffc]{0,200})(?: = ?|=)((?:(?![,;]pref:)\S)*)")
_QUESTION = re.compile(QUESTION)
_POLITE = re.compile(r"(?:can|could|would|will) you\b")
_ATTRIBUTED = re.compile(r"(?:^|, )(?:(?!i )(?:my )?\w+ (?:said|says|wrote)|(?:said|says|wrote) \w+(?: \w+)?)$")
_FIRST_PERSON = re.compile(r"(?:i|im|my|we)\b")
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
# "Soy vegana, qué cocino?" begins with a statement. "I live in Porto, right?" does not.
_CLOSING_QUESTION = re.compile(r"[,，](?: (?:\w+ ){2,}| ?(?:and )?(?:you|u)\b|[^\x00-\x7f]{4})[^,，]*$")

Form = Literal["order", "plain", "forget", "other"]


@dataclass(frozen=True)
class StatedPreference:
    key: str
    value: str
    reach: Reach
    quote: str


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


@dataclass(frozen=True)
class Statements:
    preferences: tuple[StatedPreference, ...] = ()
    stopped: tuple[StatedPreference, ...] = ()  # Values that the user calls off.
    said: tuple[Statement, ...] = field(default=(), compare=False)

    @property
    def facts(self) -> list[Statement]:
        """The statements that are facts by their wording alone."""
        return [each for each in self.said if each.form in ("order", "plain")]


@lru_cache(maxsize=8)  # A turn reads its message to learn from it, and again for each request.
def read_statements(message: str) -> Statements:
    """Preferences come in the order given, and are not yet validated."""
    if (left_out := len(message) - 2 * _SCANNED_CHARS) > 0:
        edges = read_statements(message[:_SCANNED_CHARS] + message[-_SCANNED_CHARS:])
        moved = (replace(each, start=each.start + left_out * (each.start >= _SCANNED_CHARS)) for each in edges.said)
        return replace(edges, said=tuple(moved))
    voice = own_voice(message)
    preferences: list[StatedPreference] = []
    stopped: list[StatedPreference] = []
    said: dict[str, Statement] = {}
    announced: Reach | None = None
    for start, end in sentences(voice):
        if len(message) > _MAX_MESSAGE_CHARS and end > _EDGE_CHARS and start < len(message) - _EDGE_CHARS:
            continue
        sentence, original = voice[start:end], message[start:end]
        if "pref:" in sentence:
            preferences += _commands(message, voice, start, end, announced)
            sentence = _COMMAND.sub(lambda command: ";".ljust(len(command[0])), sentence)
        if len(sentence) > _MAX_SENTENCE_CHARS:
            continue
        parts = _asserted(sentence)
        reaches = _reaches(parts, announced)
        stops = _stops(original, sentence, parts, reaches)
        settings = _settings(original, sentence, parts, reaches, preferences[-1].reach if preferences else None)
        stopped += (each for stated in stops.values() for each in stated)
        preferences += (each for index, stated in settings.items() if index not in stops for each in stated)
        # "I don't like tables any more" calls off a format, and is a fact too.
        skip = {*settings, *(index for index in stops if not _FIRST_PERSON.match(parts[index].words))}
        for each in _statements(original, sentence, parts, reaches, skip):
            said.setdefault(each.text, replace(each, start=start + each.start))
        # "For this conversation:" on a line of its own governs what follows.
        if parts and not any(part.words for part in parts):
            announced = parts[-1].cue
    withdrawn = WITHDRAWN.search(voice) is not None
    safe = (
        each
        for each in said.values()
        if each.form == "forget" or not (withdrawn or len(each.text) > MAX_LEARNED_CHARS or holds_secret(each.text))
    )
    return Statements(tuple(preferences), tuple(stopped), tuple(islice(safe, _MAX_STATEMENTS)))


def _commands(message: str, voice: str, start: int, end: int, announced: Reach | None) -> Iterator[StatedPreference]:
    reach = reach_cue(_COMMAND.sub("", voice[start:end])) or announced or "saved"
    for command in _COMMAND.finditer(voice, start, end):
        said = command[2].rstrip(".,;!?")
        value = message[command.start(2) : command.start(2) + len(said)]
        quote = message[command.start() : command.start(2)] + value
        key = message[command.start(1) : command.end(1)]
        yield StatedPreference(key, value.strip("\"'“”‘’`") if said.startswith(HIDDEN) else value, reach, quote)


def _asserted(sentence: str) -> list[Clause]:
    """The clauses that the user means, without those asked, imagined or reported."""
    parts = clauses(sentence, 0, len(sentence))
    asks = bool({"?", "？"} & set(sentence[-3:])) or sentence.endswith("吗")
    if asks and not any(_QUESTION.match(part.words) or part.words.startswith("please") for part in parts):
        closing = re.search(r"[, ]*¿", sentence) or _CLOSING_QUESTION.search(sentence)
        parts, asks = clauses(sentence, 0, closing.start()) if closing else [], False
    if parts and _ATTRIBUTED.search(parts[-1].words):
        return []
    kept, asking = [], False
    for part in parts:
        if UNREAL.match(part.words) and not (patterns.REMEMBER.match(part.words) or FORGET.match(part.words)):
            break
        if _QUESTION.match(part.words) and not _POLITE.match(part.words):
            asking = True
        elif not asking or not asks or part.link in ("as", "since", "because"):
            kept.append(part)
    return kept


def _reaches(parts: list[Clause], announced: Reach | None) -> list[Reach | None]:
    """A cue carries forward through its sentence, and back from the end over clauses joined by "and"."""
    reaches: list[Reach | None] = []
    for part in parts:
        # "I always use tabs" says nothing of how long the next clause holds.
        reaches.append(part.cue or announced)
        if part.cue and not (part.cue == "saved" and _FIRST_PERSON.match(part.words)):
            announced = part.cue
    for index in reversed(range(1, len(parts))):
        later = parts[index]
        trailing = not later.words or (later.link == "and" and not _FIRST_PERSON.match(later.words))
        if reaches[index - 1] is None and trailing:
            reaches[index - 1] = reaches[index]
    return reaches


def _settings(
    original: str, sentence: str, parts: list[Clause], reaches: list[Reach | None], earlier: Reach | None
) -> dict[int, list[StatedPreference]]:
    """The typed preferences of each clause that has any, by the clause's position."""
    found = {}
    for index, (part, reach) in enumerate(zip(parts, reaches, strict=True)):
        remember = patterns.REMEMBER.match(sentence, part.start, part.end)
        start = remember.end() if remember else part.start
        quote = original[start : part.end]
        setting = read_setting(sentence[start : part.end], quote, continues=bool(reach or earlier))
        if setting is None:
            continue
        # "I prefer tables; stay below 150 words" is one wish, but "…; put that in GBP" is about one reply.
        follows = earlier if setting.whole and not re.search(r"\b(?:that|this|show it|put it)\b", part.words) else None
        earlier = reach or ("saved" if setting.lasting or remember else follows or "turn")
        found[index] = [StatedPreference(key, value, earlier, quote) for key, value in setting.values.items()]
    return found


def _stops(
    original: str, sentence: str, parts: list[Clause], reaches: list[Reach | None]
) -> dict[int, list[StatedPreference]]:
    """The values that each clause calls off, by the clause's position."""
    found = {}
    for index, (part, reach) in enumerate(zip(parts, reaches, strict=True)):
        quote = original[part.start : part.end]
        if values := stopped_settings(sentence[part.start : part.end], quote):
            found[index] = [StatedPreference(key, value, reach or "saved", quote) for key, value in values.items()]
    return found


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
        remember = patterns.REMEMBER.match(sentence, part.start, part.end)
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
    if contrasts or not _FIRST_PERSON.match(part.words) or _REFERS_BACK.search(part.words):
        return True
    if _FIRST_PERSON.match(last.words) or last.form != "other":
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
