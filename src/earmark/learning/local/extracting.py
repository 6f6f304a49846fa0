"""Finds what a user's message adds, changes and ends. In doubt it saves nothing, and ends nothing."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from earmark.learning.local import endings
from earmark.learning.local.corrections import corrected
from earmark.learning.local.old_facts import OldFact
from earmark.learning.local.statements import Statement, read_statements
from earmark.learning.local.topics import fact_topic, takes_over
from earmark.learning.local.wording import changes, doubts
from earmark.learning.local.wording.word_classes import FIRST_PERSON
from earmark.learning.own_words import fold
from earmark.preferences.clauses import Reach

if TYPE_CHECKING:
    from earmark.learning.local.classifier.weights import Classifier

# How sure the classifier must be that a statement is a fact.
_KEEP_IF_PLAIN = 0.15  # A pattern agrees.
_KEEP_ALONE = 0.4  # It is the whole message.
_KEEP = 0.5
_KEEP_IF_LONGER = 0.7  # A longer message is more often a task or a paste.
_KEEP_IF_DOUBTFUL = 0.95

_SHORT_MESSAGE_CHARS, _LONG_MESSAGE_CHARS = 150, 400
_GREETING_CHARS = 16
_MAX_CLASSIFIED = 24
_PLACES = ("home", "employer")
_IDENTITY = (*_PLACES, "name", "job", "age")
_FIRST_PERSON = re.compile(FIRST_PERSON)
_NAMES_NOTHING = re.compile(r"\b(?:(?:tastes?|preferences?)\b.* (?:changed|shifted|evolved)|changed my mind)\b")
_REMARK = re.compile(r"(?:it(?!s \w+$)|that|this|those|these|there|you|your|wow|sounds|thank|is|are|does)\b|\w+\W*$")
# "I used to hate jazz" leaves "I love jazz" true, and "I'm a chef" may be a second job or a hobby.
_GIVES_NO_SUCCESSOR = re.compile(r"\bused to\b|^i(?:'?m| am) an? (?!.*\b(?:now|these days|again)\b)")
_QUESTIONS = re.compile(r"(?<=[.!,])[^.!?,\n]*\?")


@dataclass(frozen=True)
class Finding:
    words: str | None  # None if it only ends facts.
    quote: str
    reach: Reach = "saved"
    subject: str | None = None
    ends: Sequence[OldFact] = ()
    takes_over: bool = False  # Whether it replaces the fact on its topic.
    forget: bool = False  # The user asked to have the facts in `ends` forgotten.


def findings(
    message: str, known: Sequence[OldFact], latest: Sequence[OldFact], classifier: "Classifier | None"
) -> list[Finding]:
    """`known` is what the same speaker said earlier, oldest first. `latest` is what their previous message gave."""
    if correction := corrected(message, latest):
        old, words = correction
        return [Finding(words, message.strip(), "thread" if old.namespace.thread_id else "saved", old.subject, [old])]
    statements = read_statements(message)
    requests = [
        Finding(None, each.text, ends=ends, forget=True)
        for each in statements
        if each.form == "forget" and (ends := endings.to_forget(each.text, known, latest))
    ]
    claims = [each for each in statements if each.form != "forget" and each.reach != "turn"]
    found = (
        _finding(each, message, known, classifier if index < _MAX_CLASSIFIED else None)
        for index, each in enumerate(claims)
    )
    return [*requests, *filter(None, found)]


def is_someone_else(message: str, known: Sequence[OldFact], *, in_doubt: bool = False) -> bool:
    """Whether "I" may not be the user: it gives another name, home, job or age, and tells of no change."""
    statements = read_statements(message)
    for index, each in enumerate(statements):
        topic = fact_topic(each.text)
        is_rival = topic in _IDENTITY and takes_over(each.text) and any(old.topic == topic for old in known)
        if each.form == "order" or not is_rival or _is_known(each.text, known):
            continue
        # Whatever leads in, and any further text, may say whose words these are or for how long they hold.
        told = _QUESTIONS.sub("", fold(message).strip())
        if len(told) > _LONG_MESSAGE_CHARS or "\n\n" in told or doubts.LIMITED.search(told):
            return True
        opens = statements[0].start <= _GREETING_CHARS and all(lead.form != "other" for lead in statements[:index])
        is_plain = opens and len(message) <= _SHORT_MESSAGE_CHARS and topic != "name" and not in_doubt
        if not (is_plain or changes.tells_of_change(message[: each.start + len(each.text)])):
            return True
    return False


def _is_known(words: str, known: Sequence[OldFact]) -> bool:
    """Whether it only repeats a known fact, as "We finally moved to York" does "I live in York"."""
    topic, value = fact_topic(words), changes.key_terms(words) - changes.DETAILS
    alike = (old.words for old in known if old.topic == topic and not changes.is_negative(old.words))
    return bool(value) and topic in _IDENTITY and value in (changes.key_terms(each) - changes.DETAILS for each in alike)


def _finding(
    statement: Statement, message: str, known: Sequence[OldFact], classifier: "Classifier | None"
) -> Finding | None:
    words, subject = statement.text, None
    keep = statement.form != "other"
    if classifier and (needed := _certainty_needed(statement, message)) < 1:
        chance, subject = classifier.classify(statement.unquoted)
        keep = chance >= needed
    ends = endings.ended_by(words, [old for old in known if statement.reach == "saved" or old.namespace.thread_id])
    names_nothing = _NAMES_NOTHING.search(statement.unquoted) and not changes.given_up(words)
    if names_nothing or not (keep or (ends and len(message) <= _LONG_MESSAGE_CHARS)):
        return None
    replaces = takes_over(words) and not (_is_known(words, known) or _GIVES_NO_SUCCESSOR.search(statement.unquoted))
    if classifier and fact_topic(words) in _PLACES and subject not in (*_PLACES, "address", "job"):
        # The wording says "I live in…", but the classifier sees no place in it. Only a capital outweighs that.
        replaces = replaces and re.search(r"\b(?:in|to|at|for) (?:the )?[A-Z]", words) is not None
    return Finding(words, words, statement.reach, subject, ends, replaces)


def _certainty_needed(statement: Statement, message: str) -> float:
    """How sure the classifier must be of a fact. At 1 it is not asked."""
    words, is_long = statement.unquoted, len(message) > _LONG_MESSAGE_CHARS
    if statement.form == "order":  # In a long message, "keep in mind that you must…" is a part of the task.
        return _KEEP if is_long and re.search(r"\byour?\b", words) else 0
    if statement.form == "plain":
        return _KEEP_IF_LONGER if is_long else _KEEP_IF_PLAIN
    is_personal = _FIRST_PERSON.search(words)
    is_heading = words[-1].isalnum() and message.startswith("\n", statement.start + len(statement.text))
    if is_long or is_heading or (not is_personal and words.isascii() and _REMARK.match(words)):
        return 1
    if len(message) - len(statement.text) < _GREETING_CHARS:
        return _KEEP_ALONE
    if not is_personal:  # It may be a piece of a list, or of a sentence.
        return _KEEP_IF_LONGER if statement.start == 0 and "\n" not in message.strip() else 1
    if re.match(r"i (?:want|need)\b", words):  # In a message with more to it, a wish is mostly about the task in hand.
        return _KEEP_IF_DOUBTFUL
    return _KEEP if len(message) < _SHORT_MESSAGE_CHARS else _KEEP_IF_LONGER
