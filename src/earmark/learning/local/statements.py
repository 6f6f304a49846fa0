"""Cuts a user's message into the statements that may be facts. No model is used."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice
from typing import Literal

from earmark.learning.local.topics import single_valued_topic
from earmark.learning.local.wording import doubts, patterns
from earmark.learning.local.wording.plain import MAX_LEARNED_CHARS
from earmark.learning.local.wording.word_classes import REFERS_BACK
from earmark.learning.own_words import HIDDEN, fold
from earmark.learning.stated import FIRST_PERSON, Sentence, read_stated
from earmark.preferences.clauses import QUESTION, SAME_SUBJECT, Clause, Reach
from earmark.text.memory_requests import FORGET, OFF_THE_RECORD, REMEMBER
from earmark.text.secrets import holds_secret

MAX_STATEMENTS = 50
_MAX_ORDER_CHARS = 150  # A longer sentence with "every time" in it describes a task.

_JOKING = re.compile(r"(?:^|[,.!?;(-] ?)(?:just|only) (?:kidding|joking)\b|\bjk\W*$", re.MULTILINE)
_CARRIES_ON = re.compile(rf"{SAME_SUBJECT}\b")
_REFERS_BACK = re.compile(REFERS_BACK)
_REQUEST = re.compile(
    rf"{QUESTION}|(?:please|find(?! (?:them|it)\b)|book|recommend|suggest|help|give|show|tell|let's|let me|write|plan"
    r"|list|explain|search|(?:draft|compose|create|generate|make) (?:an?|me|the|some)"
    r"|(?:don'?t|do not|never) .*forget)\b"
)
_WISH = re.compile(r"i(?:'d| would) (?:like|love)\b|i (?:need|want)\b|i(?:'m| am) looking\b")
_DESCRIBES_SELF = re.compile(r"i(?:'m| am| have| feel| use)\b(?! \w+ing\b)")
_SETS_THE_SCENE = re.compile(
    r"(?:due to|because|as|since|when|whenever|while|for|being|given|after|despite|on|at|in)\b"
)
_NEGATED = re.compile(r"\b(?:don'?t|do not|never)\b[^,]*(?:, ever)?\W*$")
_PRONOUN = re.compile(r"\b(?:he|she|him|his|her|they|them|their)\b", re.IGNORECASE)
_NOUN = re.compile(r"\b(?:[Mm]y|[Oo]ur|an?|the|\w{3,}s(?! out))\b|(?<=.) [A-Z]\w|^[A-Z]\w+ (?:is|has|and)\b")
_HEADING = re.compile(r"\w[^.!?\n]*(?:[:：] *\n|\n\s*(?:[-*•]|1[.)]) )")
# A sentence that was cut at a list, or at an abbreviation such as "Pt.".
_CUT_SHORT = re.compile(r"(?:[:：]|: 1\.|\b(?!Ltd|Rd|St|[JS]r)[A-Z][b-df-hj-np-tv-xz]{1,3}\.)$")

Form = Literal["order", "plain", "forget", "other"]


@dataclass(frozen=True)
class Statement:
    """Words that the user means as their own, cut from the message at `start`.

    Its form is "order" after "remember that" or "always", "plain" if a pattern takes it for a fact, and "forget" if it
    opens like a request to forget. Only the classifier can tell what an "other" is.
    """

    text: str
    reach: Reach
    form: Form
    start: int
    unquoted: str  # The folded text, with "x" in place of each quotation.


@lru_cache(maxsize=8)
def read_statements(message: str) -> tuple[Statement, ...]:
    stated = read_stated(message)
    found: dict[str, Statement] = {}
    # Once there is doubt, it holds for the rest of the message.
    in_doubt = _is_all_in_doubt(message, stated.voice)
    for sentence in stated.sentences:
        if _HEADING.match(stated.voice, sentence.start) and any(part.words for part in sentence.parts):
            in_doubt = True  # Neither a heading nor what stands under it means anything alone.
        fiction = doubts.FICTION.search(sentence.voice)
        for each in _statements(sentence):
            is_made_up = fiction and (fiction.start() <= each.start or len(sentence.parts) > 1 or ":" in each.text)
            if each.form == "forget" or (not (in_doubt or is_made_up) and _stands_alone(each, sentence.voice)):
                found.setdefault(each.text, replace(each, start=sentence.start + each.start))
        in_doubt = in_doubt or fiction is not None
    return tuple(islice(found.values(), MAX_STATEMENTS))


def _is_all_in_doubt(message: str, voice: str) -> bool:
    """Whether it is a letter, a role play, a joke or off the record."""
    signs = (doubts.ROLE_PLAY, OFF_THE_RECORD, _JOKING)
    return doubts.LETTER.search(fold(message)) is not None or any(sign.search(voice) for sign in signs)


def _stands_alone(statement: Statement, sentence: str) -> bool:
    """Whether it is fit to keep, and will mean the same in another thread on another day."""
    text = statement.text
    if len(text) > MAX_LEARNED_CHARS or holds_secret(text) or _CUT_SHORT.search(text):
        return False
    if (pronoun := _PRONOUN.search(text)) and not _NOUN.search(text[: pronoun.start()]):
        return False
    if statement.reach != "saved":
        return True
    if statement.form == "order":
        return not doubts.LIMITED.search(statement.unquoted)
    # A question that follows may have a day of its own: "I'm vegan, what can I cook tonight?"
    asked = re.compile(rf"\b{QUESTION}").search(sentence, statement.start + len(text))
    return not (doubts.LIMITED.search(sentence[: asked.start() if asked else None]) or doubts.OCCASION.search(text))


@dataclass
class _Span:
    start: int
    end: int
    reach: Reach
    form: Form
    words: str  # Of its first clause.
    alone: bool  # It joins no neighbour, since it may have to be replaced by itself.


def _statements(sentence: Sentence) -> Iterator[Statement]:
    for span in _spans(sentence):
        end = span.end + 1 if sentence.voice[span.end :] in (".", "!") else span.end
        unquoted = re.sub(f"{HIDDEN}+", "x", sentence.voice[span.start : end]).strip()
        if unquoted.strip("x.! "):
            yield Statement(sentence.original[span.start : end].strip(), span.reach, span.form, span.start, unquoted)


def _spans(sentence: Sentence) -> list[_Span]:
    """Neighbouring clauses stay one statement, unless one of them could be replaced without the other."""
    _, original, voice, parts, reaches, settings = sentence
    spans: list[_Span] = []
    last: _Span | None = None
    for index, part in enumerate(parts):
        start, words, reach = part.start, part.words, reaches[index] or "saved"
        remember = REMEMBER.match(voice, part.start, part.end)
        if remember:
            start = remember.end()
        elif index and _CARRIES_ON.match(words) and _shares_subject(parts[index - 1], last):
            words = f"i {words}"
        if start and unicodedata.category(original[start - 1]) == "Sc":  # A clause's start leaves out the £ of "£38".
            start -= 1
        text = original[start : part.end]
        form = "order" if remember else _form(words, text, reaches[index], voice)
        is_negated = form == "forget" and _NEGATED.search(voice[: part.start])
        if index in settings or not words or is_negated or (form == "other" and _REQUEST.match(words)):
            last = None
            continue
        alone = form == "forget" or (not _CARRIES_ON.match(words) and single_valued_topic(text) is not None)
        span = _Span(start, part.end, reach, form, words, alone)
        if last and not remember and _continues(last, span, part, voice):
            last.end = span.end
            last.form = span.form if last.form == "other" else last.form
        else:
            last = span
            spans.append(span)
    return spans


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
