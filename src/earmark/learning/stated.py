"""Cuts a user's message into the clauses that they mean as their own, and reads the preferences that those set."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple

from earmark.learning.own_words import HIDDEN, own_voice, sentences
from earmark.preferences.clauses import QUESTION, UNREAL, Clause, Reach, clauses, reach_cue
from earmark.preferences.specs import StatedPreference
from earmark.preferences.wordings import disliked_format, read_setting, stopped_settings
from earmark.text.memory_requests import FORGET, REMEMBER, asks_of_memory

_MAX_SENTENCE_CHARS = 1_000
# A longer message is taken for a paste, with the user's own words at its edges.
_MAX_MESSAGE_CHARS = 8_000
_EDGE_CHARS = 500
_SCANNED_CHARS = 50_000  # At each end, for the marks that show where a paste begins and ends.

_COMMAND = re.compile(r"(?<![\w/:.-])pref: ?([^\s=\ufffc]{0,200})(?: = ?|=)((?:(?![,;]pref:)\S)*)")
_QUESTION = re.compile(QUESTION)
_POLITE = re.compile(r"(?:can|could|would|will) you\b")
_ATTRIBUTED = re.compile(r"(?:^|, )(?:(?!i )(?:my )?\w+ (?:said|says|wrote)|(?:said|says|wrote) \w+(?: \w+)?)$")
FIRST_PERSON = re.compile(r"(?:i|im|my|we)\b")
# "Soy vegana, qué cocino?" begins with a statement. "I live in Porto, right?" does not.
_CLOSING_QUESTION = re.compile(r"[,，](?: (?:\w+ ){2,}| ?(?:and )?(?:you|u)\b|[^\x00-\x7f]{4})[^,，]*$")


class Sentence(NamedTuple):
    start: int
    original: str
    voice: str  # Folded, with what the user only passes on hidden.
    parts: list[Clause]
    reaches: list[Reach | None]  # Of each part.
    settings: set[int]  # The parts that only set or call off a preference.


@dataclass
class Stated:
    """What one message says in the user's own voice."""

    preferences: list[StatedPreference] = field(default_factory=list)  # In the order given.
    stopped: list[StatedPreference] = field(default_factory=list)  # Values that the user calls off.
    disliked: list[StatedPreference] = field(default_factory=list)  # Formats that they say they do not like.
    sentences: list[Sentence] = field(default_factory=list)
    voice: str = ""
    asks_of_memory: bool = False  # Whether it plainly asks to remember or forget something.


@lru_cache(maxsize=128)  # A message is read when it is stored, for each request, and for the learner.
def read_stated(message: str) -> Stated:
    """Callers share the result, and must not change it."""
    if (left_out := len(message) - 2 * _SCANNED_CHARS) > 0:
        edges = read_stated(message[:_SCANNED_CHARS] + message[-_SCANNED_CHARS:])
        moved = [
            each._replace(start=each.start + left_out * (each.start >= _SCANNED_CHARS)) for each in edges.sentences
        ]
        return replace(edges, sentences=moved)
    found = Stated(voice=(voice := own_voice(message)))
    announced: Reach | None = None
    for start, end in sentences(voice):
        if len(message) > _MAX_MESSAGE_CHARS and end > _EDGE_CHARS and start < len(message) - _EDGE_CHARS:
            continue
        sentence = voice[start:end]
        if "pref:" in sentence:
            found.preferences += _commands(message, voice, start, end, announced)
            sentence = _COMMAND.sub(lambda command: ";".ljust(len(command[0])), sentence)
        if len(sentence) <= _MAX_SENTENCE_CHARS:
            parts = _asserted(sentence)
            _add(found, Sentence(start, message[start:end], sentence, parts, _reaches(parts, announced), set()))
            # "For this conversation:" on a line of its own governs what follows.
            if parts and not any(part.words for part in parts):
                announced = parts[-1].cue
    return found


def _add(found: Stated, sentence: Sentence) -> None:
    _, original, voice, parts, reaches, _ = sentence
    stops = _stops(original, voice, parts, reaches)
    settings = _settings(original, voice, parts, reaches, found.preferences[-1].reach if found.preferences else None)
    found.stopped += (each for stated in stops.values() for each in stated)
    found.preferences += (each for index, stated in settings.items() if index not in stops for each in stated)
    for part, reach in zip(parts, reaches, strict=True):
        if form := disliked_format(part.words):
            found.disliked.append(StatedPreference("format", form, reach or "saved", original))
    found.asks_of_memory |= any(map(asks_of_memory, (voice, *(part.words for part in parts))))
    # "I don't like tables any more" calls off a format, and is a fact too.
    only_settings = {*settings, *(index for index in stops if not FIRST_PERSON.match(parts[index].words))}
    found.sentences.append(sentence._replace(settings=only_settings))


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
        if UNREAL.match(part.words) and not (REMEMBER.match(part.words) or FORGET.match(part.words)):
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
        if part.cue and not (part.cue == "saved" and FIRST_PERSON.match(part.words)):
            announced = part.cue
    for index in reversed(range(1, len(parts))):
        later = parts[index]
        trailing = not later.words or (later.link == "and" and not FIRST_PERSON.match(later.words))
        if reaches[index - 1] is None and trailing:
            reaches[index - 1] = reaches[index]
    return reaches


def _settings(
    original: str, sentence: str, parts: list[Clause], reaches: list[Reach | None], earlier: Reach | None
) -> dict[int, list[StatedPreference]]:
    """The typed preferences of each clause that has any, by the clause's position."""
    found = {}
    for index, (part, reach) in enumerate(zip(parts, reaches, strict=True)):
        remember = REMEMBER.match(sentence, part.start, part.end)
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
