"""What a query asks for."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from earmark.search.query.cues import STANCES, Stance, asks_what_is_open, gives_order, speaks_of_the_past, stance_of
from earmark.search.query.dates import Period, dates_in
from earmark.text.chatter import chatter
from earmark.text.terms import content_terms, terms_of

MAX_CHARS = 1200
MAX_TERMS = 32
_QUESTION_TERMS, _REMARK_TERMS = 16, 6  # For the search that runs on every turn.
_MAX_QUESTIONS = 3
_SELF_CONTAINED = 300  # A message this long brings its own material, and its "my" and "I tried" refer to that.

_SENTENCE = re.compile(r"(?:[^.!?\n。！？]|\.(?=\S))+[.!?。！？]*")
_FOR_TIME = re.compile(r"\b(?:when (?:did|was|were|is|will|do)|how long|(?:what|which) (?:date|day|month|year))", re.I)
_FOR_REPLY = re.compile(
    r"(?i)(?<!can )(?<!could )(?<!would )(?<!do )\byou (?:sa|t|g|wr|recomm|sugg|advi|expl|ment|provid|list|creat|made)"
    r"|\b(?:(?:was|were) your|your (?:earlier|last|previous)) (?:answer|reply|advice|suggestion|recommendation)"
)
_NAME = re.compile(r"(\w+)(?:['’]s\b)?")


@dataclass(frozen=True)
class Query:
    text: str  # What to embed.
    terms: tuple[str, ...]
    stance: Stance  # That of the sentence that asks most plainly for the past.
    subjects: tuple[frozenset[str], ...]  # The telling terms of each such sentence, and of the whole query.
    periods: tuple[Period, ...]
    days: tuple[frozenset[str], ...]  # The terms of each day that it names.
    for_time: bool  # It asks when.
    for_reply: bool  # It asks what the assistant said.
    past: bool  # Its question is worded in the past.
    long: bool  # It probably holds the material that it is about.

    @property
    def only_dates(self) -> bool:
        """Whether it names a time and no subject, as "What did we talk about yesterday?" does."""
        return bool(self.periods) and not self.subjects


def clipped(text: str) -> str:
    """A long message puts its request at one end."""
    return text if len(text) <= MAX_CHARS else f"{text[: MAX_CHARS // 3]}\n{text[-MAX_CHARS * 2 // 3 :]}"


def asks_for_reply(text: str) -> bool:
    """Whether it asks what the assistant said."""
    return _FOR_REPLY.search(clipped(text)) is not None


def read_query(query: str, now: datetime, *, brief: bool) -> Query:
    """`now` is in the user's time zone. `brief` keeps fewer terms, for the search that runs on every turn."""
    text = clipped(query)
    stances = {sentence: stance_of(sentence) for sentence in _SENTENCE.findall(text)[::-1]}
    sentences = [*stances]
    stance = max(stances.values(), key=STANCES.index, default=STANCES[0])
    questions = [each for each in sentences if stances[each] == stance != "stating"][:_MAX_QUESTIONS]

    ends_first = [*questions, *sentences[:1], *sentences[-1:], *sentences]
    ordered = [*dict.fromkeys(term for sentence in ends_first for term in terms_of(sentence))]
    if brief and questions:
        ordered = sorted(ordered, key=chatter().__contains__)[:_QUESTION_TERMS]
    elif brief:
        # Longer words are rarer. A passage on the same subject will have these too.
        ordered = sorted((term for term in ordered if term not in chatter()), key=len, reverse=True)[:_REMARK_TERMS]
    terms = tuple(ordered[:MAX_TERMS])

    dates = dates_in(" ".join(questions) if brief else text, now)
    telling = frozenset(terms) - chatter() - content_terms(dates.words)
    subjects = dict.fromkeys([*(telling & content_terms(each) for each in questions), telling])
    # One word of an aside or of a remark is too little to go on.
    least = 1 if stance == "recalling" or (questions and len(telling) == 1) else 2
    return Query(
        " ".join(reversed(questions)) if questions and len(query) > MAX_CHARS else text,
        terms,
        stance,
        tuple(subject for subject in subjects if len(subject) >= least),
        tuple(dates.periods),
        tuple(frozenset(terms_of(words)) for words in dates.days),
        for_time=bool(_FOR_TIME.search(text)),
        for_reply=asks_for_reply(text),
        past=any(map(speaks_of_the_past, questions)),
        long=len(query) > _SELF_CONTAINED,
    )


def need_of(message: str) -> Literal["none", "general", "personal"]:
    """How much a reply may depend on who is asking. An order, or a line with no full stop, is taken as personal."""
    sentences = _SENTENCE.findall(message.strip())
    stances = {*map(stance_of, sentences)}
    if stances & {"personal", "recalling"} or any(map(gives_order, sentences)):
        return "personal"
    if "asking" in stances or "?" in message:
        return "general"
    return "none" if message.rstrip().endswith((".", "!")) else "personal"


def questions_in(message: str) -> list[str]:
    """The parts of a message that asks two or three things. Otherwise none."""
    parts = re.split(r"(?<=\?)\s+|(?:,? and|,) (?=wh|how)|, and ", message)
    asking = [each for each in parts if stance_of(each) != "stating"]
    asking = [each for each in asking if content_terms(each) - chatter() or asks_what_is_open(each)]
    return asking if 2 <= len(asking) <= 3 else []


def without_names(text: str, names: Collection[str]) -> str:
    """People seldom say their own name, so it only pulls a query's meaning towards greetings."""
    return " ".join(_NAME.sub(lambda word: "" if content_terms(word[1]) & {*names} else word[0], text).split())
