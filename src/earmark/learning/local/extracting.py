"""Finds what a user's message adds, changes and ends. With no `reader`, the wording alone decides."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from earmark.learning.local import endings
from earmark.learning.local.corrections import corrected
from earmark.learning.local.old_facts import OldFact
from earmark.learning.local.statements import Statement, read_statements
from earmark.learning.local.topics import (
    MAX_LEARNED_CHARS,
    fact_topic,
    is_single_valued,
    same_fact,
    subject_of,
    takes_over,
)
from earmark.learning.local.wording import changes
from earmark.learning.local.wording.answers import answer_to, subject_asked
from earmark.learning.local.wording.word_classes import FIRST_PERSON, REFERS_BACK
from earmark.learning.own_words import fold
from earmark.learning.secrets import holds_secret
from earmark.preferences.clauses import Reach
from earmark.text.tokens import is_common_word

if TYPE_CHECKING:
    from earmark.learning.local.classifier.sentence_reader import Reader

# How sure the classifier must be. A pattern is evidence too. Each further sentence is one more chance of a mistake,
# and a long message is more often a task or a paste.
_KEEP_IF_PLAIN, _KEEP_ALONE, _KEEP, _KEEP_IF_LONGER, _KEEP_IF_DOUBTFUL = 0.15, 0.4, 0.5, 0.7, 0.95
_SHORT_MESSAGE_CHARS, _LONG_MESSAGE_CHARS, _DOCUMENT_CHARS = 150, 400, 800
_MAX_READ = 24
_MAX_FOLLOW_UP_CHARS = 120  # A longer message is neither a correction nor a short answer.
_FIRST_PERSON, _REFERS_BACK = re.compile(FIRST_PERSON), re.compile(REFERS_BACK)
# How one occasion went is left to recall. As a fact it would be in every request.
_HOW_IT_WENT = re.compile(r"\b(?:went (?:\w+ )?(?:badly|well|fine|ok|okay|great|terribly|wrong)|was a disaster)\W*$")
_WISH = re.compile(r"i (?:want|need)\b")
_SETS_A_TASK = re.compile(
    r"\bhow (?:(?:do|can|would|should) i|to|many)\b|\b(?:help|give|show) me\b"
    r"|(?:^|[.?!:,\n] ?|\bplease |\byou (?:to )?)(?:write|explain|create|generate|calculate|implement|fix|suggest)\b"
)
_ABOUT_OTHERS = re.compile(r"\b(?:your?|he|she|they)\b")
_OF_TASTES = re.compile(r"\b(?:tastes?|preferences?|my mind)\b")
_COMPOSING = re.compile(r"\b(?:write|draft|compose|make)\b.{0,30}\b(?:story|speech|poem|song|script|scene|character)")
_REMARK = re.compile(
    r"(?:that|this|it(?!'?s \w+$)|those|these|they|there|you|your|wow|sounds|thank|how|what|is|are|does|act)\b|\w+\W*$"
)


@dataclass(frozen=True)
class Heard:
    """A user's message, and what came just before it in its thread."""

    text: str
    reply: str = ""  # The assistant's message.
    before: str = ""  # The user's own.
    just_said: Sequence[OldFact] = ()  # The facts that came from that.


@dataclass(frozen=True)
class Finding:
    words: str | None  # None if it only ends facts.
    quote: str
    reach: Reach = "saved"
    subject: str | None = None
    ends: Sequence[OldFact] = ()
    takes_over: bool = False
    forget: bool = False  # The user asked to have them forgotten.
    topic: str | None = None  # Set where the words alone do not show it.


def findings(heard: Heard, known: Sequence[OldFact], reader: "Reader | None") -> list[Finding]:
    """`known` is oldest first, and holds only what the same speaker said earlier."""
    said = read_statements(heard.text)
    if found := _correction(heard, said, reader) or _short_answer(heard, said, known, reader):
        return [found]
    requests = forget_requests(heard, known, reader)
    facts = list(_facts(heard, said, known, reader))
    return [*requests, *([] if _introduces_another(heard.text, facts, known) else facts)]


def worded_to_teach(text: str) -> bool:
    """False if `findings` with no reader can find nothing in the message, whatever came before it."""
    if len(text.strip()) <= _MAX_FOLLOW_UP_CHARS:
        return True
    return any(each.form != "other" or changes.given_up(each.unquoted) for each in read_statements(text))


def forget_requests(heard: Heard, known: Sequence[OldFact], reader: "Reader | None") -> list[Finding]:
    return [
        Finding(None, each.text, ends=ends, forget=True)
        for each in read_statements(heard.text)
        if each.form == "forget" and (ends := endings.to_forget(each.text, known, reader, heard.just_said))
    ]


def _correction(heard: Heard, said: Sequence[Statement], reader: "Reader | None") -> Finding | None:
    text = heard.text.strip()
    if not (heard.just_said and said) or len(text) > _MAX_FOLLOW_UP_CHARS or "?" in text or holds_secret(text):
        return None
    if not (changes.CORRECTS.search(fold(text)) or (reader and reader.read(text).correction >= 0.7)):
        return None
    if not (found := corrected(text, heard.before, heard.just_said)):
        return None
    old, words = found
    reach: Reach = "thread" if old.namespace.thread_id else "saved"
    return Finding(words, text, reach, old.subject, [old], takes_over(words or ""))


def _short_answer(
    heard: Heard, said: Sequence[Statement], known: Sequence[OldFact], reader: "Reader | None"
) -> Finding | None:
    """ "Leeds" means nothing alone, so it is kept with the question that it answers."""
    question = answer_to(heard.reply, heard.text)
    if not question or any(each.form != "other" or each.reach != "saved" for each in said):
        return None
    answer, subject = heard.text.strip(), subject_asked(question)
    reading = reader.read(f"{question} {answer}") if reader else None
    if not (reading.fact + reading.change >= (0.3 if subject else _KEEP_ALONE) if reading else subject):
        return None
    if holds_secret(f"{question.rstrip('?')} is {answer}") or holds_secret(answer):
        return None
    subject = subject or (reading.subject if reading else None)
    topic = subject if subject in ("name", "home", "employer", "job", "age") and subject_asked(question) else None
    if topic and any(old.topic == topic and changes.things(answer) <= old.things for old in known):
        return None
    return Finding(f'{answer} (asked: "{question}")', answer, subject=subject, takes_over=bool(topic), topic=topic)


def _facts(
    heard: Heard, said: Sequence[Statement], known: Sequence[OldFact], reader: "Reader | None"
) -> Iterator[Finding]:
    is_long = len(heard.text) > _LONG_MESSAGE_CHARS
    readable = [each for each in said if _worth_reading(each, is_long=is_long)][:_MAX_READ] if reader else []
    kept: list[tuple[Statement, str | None, bool]] = []
    for index, each in enumerate(said):
        if each.form == "forget" or each.reach == "turn":
            continue
        is_change, subject, keep = changes.tells_of_change(each.unquoted), None, each.form != "other"
        if reader and each in readable:
            reading = reader.read(each.unquoted)
            if reading.forget >= 0.7 and not is_long and each.form != "order":
                if ends := endings.to_forget(each.text, known, reader, heard.just_said):
                    yield Finding(None, each.text, ends=ends, forget=True)
                continue
            keep = reading.fact + reading.change >= _needed(each, heard.text)
            # In a document's worth of text, only the details that say who the user is are likely to be theirs.
            keep = keep and (len(heard.text) < _DOCUMENT_CHARS or each.form == "order" or bool(reading.subject))
            subject, is_change = reading.subject, reading.change >= 0.5 or bool(changes.given_up(each.unquoted))
        if not keep:
            # "Gave up coffee" is worth keeping if it ends something, whatever else is known of it.
            if changes.given_up(each.unquoted) and not is_long and not (reader and subject):
                found = _finding(each, subject, known, reader, is_change=True)
                yield from [found] if found.ends else []
            continue
        if index and (joined := _joined(heard.text, said[index - 1], each)):
            if kept and kept[-1][0].start + len(kept[-1][0].text) == said[index - 1].start + len(said[index - 1].text):
                earlier, earlier_subject, earlier_change = kept[-1]
                if longer := _joined(heard.text, earlier, each):
                    kept[-1] = longer, earlier_subject or subject, earlier_change or is_change
                    continue
            else:
                each = joined
        kept.append((each, subject, is_change))
    for each, subject, is_change in kept:
        found = _finding(each, subject, known, reader, is_change=is_change)
        # "My tastes have changed" names nothing.
        is_vague = _OF_TASTES.search(each.unquoted) and changes.things(each.text) <= changes.BROAD
        if found.ends or not is_vague:
            yield found


def _worth_reading(statement: Statement, *, is_long: bool) -> bool:
    """Reading a sentence takes some milliseconds, so those that cannot be about the user are passed over."""
    words = statement.unquoted
    if statement.form in ("forget", "order") or _FIRST_PERSON.search(words):
        return statement.form != "forget"
    return not is_long and not (words.isascii() and _REMARK.match(words))


def _needed(statement: Statement, message: str) -> float:
    """How sure the classifier must be of a fact."""
    words = statement.unquoted
    if statement.form == "order":  # In a long message, "keep in mind that you must…" is a part of the task.
        return _KEEP if len(message) > _LONG_MESSAGE_CHARS and _ABOUT_OTHERS.search(words[:20]) else 0
    if _HOW_IT_WENT.search(words):
        return 1
    if len(message) > _LONG_MESSAGE_CHARS:
        return _KEEP_IF_LONGER if statement.form == "plain" else _KEEP_IF_DOUBTFUL
    if statement.form == "plain":
        return _KEEP_IF_PLAIN
    if len(message) - len(statement.text) < 10:  # It is the whole message, but for a greeting.
        return _KEEP_ALONE
    if _SETS_A_TASK.search(fold(message)) and len(message) >= _SHORT_MESSAGE_CHARS and _FIRST_PERSON.search(words):
        return _KEEP_IF_DOUBTFUL
    if _FIRST_PERSON.search(words):
        if _WISH.match(words):  # In a message with more to it, a wish is mostly about the task in hand.
            return _KEEP_IF_DOUBTFUL
        return _KEEP if len(message) < _SHORT_MESSAGE_CHARS else _KEEP_IF_LONGER
    # "In Python, how do I…" only leads in. Other sentences that name no speaker are likelier in a short message.
    leads_in = re.match(r"(?:in|on|with|without|using|for|because|given)\b", words)
    return 1 if leads_in else _KEEP_IF_LONGER if len(message) < _SHORT_MESSAGE_CHARS else _KEEP_IF_DOUBTFUL


def _joined(message: str, earlier: Statement, later: Statement) -> Statement | None:
    """ "I love her films" needs the sentence before it to say whose."""
    text = message[earlier.start : later.start + len(later.text)]
    between = message[earlier.start + len(earlier.text) : later.start]
    leans = _REFERS_BACK.search(" ".join(later.unquoted.split()[:6])) and not is_single_valued(later.text)
    apart = earlier.form == "forget" or earlier.reach != later.reach or is_single_valued(earlier.text)
    if not leans or apart or len(between) > 2 or len(text) > MAX_LEARNED_CHARS or not changes.things(earlier.text):
        return None
    return replace(earlier, text=text)


def _finding(
    said: Statement, subject: str | None, known: Sequence[OldFact], reader: "Reader | None", *, is_change: bool
) -> Finding:
    words, by_wording = said.text, subject_of(said.text)
    replaces = takes_over(words)
    if reader and by_wording in ("home", "employer") and subject not in (by_wording, "address", "job"):
        # The wording says "I live in…", but the model sees no place in it. Only a capital outweighs that.
        replaces = replaces and re.search(r"\b(?:in|at|for) (?:the )?[A-Z]", words) is not None
        by_wording = by_wording if replaces else None
    if by_wording in ("home", "employer") and not changes.is_negative(words) and (place := changes.things(words)):
        # "We finally moved to York" is no news that ends "I live in York".
        same = (old for old in known if old.topic == by_wording and not changes.is_negative(old.words))
        if any(place == changes.things(old.words) for old in same):
            return Finding(words, words, said.reach, subject)
    if not replaces and is_single_valued(words) and not is_change:
        return Finding(words, words, said.reach, subject)
    others = [old for old in known if said.reach == "saved" or old.namespace.thread_id]
    ends = endings.ended_by(words, subject or by_wording, others, reader, is_change=is_change)
    ends = [old for old in ends if not same_fact(old.words, words)]
    if len(ends) == 1 and ends[0].subject == "medicine" and not changes.things(words) & ends[0].things:
        # "Doc upped my dose to 100" must not lose the medicine's name.
        names = [word for word in re.findall(r"[^\W\d]{4,}", ends[0].words) if not is_common_word(word)]
        words = f"{words} (about: {names[-1]})" if names else words
    return Finding(words, said.text, said.reach, subject, ends, replaces)


def _introduces_another(message: str, facts: Sequence[Finding], known: Sequence[OldFact]) -> bool:
    """Whether the message gives someone else's details, with no lead-in that says so.

    The signs are a different name together with a different home or job, or any of those beside a request for fiction.
    """
    new = {fact_topic(each.words): each.words for each in facts if each.words and each.takes_over}
    if not new.keys() & {"name", "home", "employer", "job"}:
        return False
    differing = {old.topic for old in known if old.topic in new and not changes.things(new[old.topic]) & old.things}
    is_renamed = "name" in differing and not changes.tells_of_change(new["name"])
    return (is_renamed and len(differing) > 1) or (bool(differing) and _COMPOSING.search(fold(message)) is not None)
