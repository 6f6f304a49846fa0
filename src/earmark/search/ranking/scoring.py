"""Scores passages against a query.

A score is a sum of log-odds. Most weights were fitted on LoCoMo and rounded. Those for roles, long messages and bare
questions were set by judgement, since LoCoMo cannot measure them.
"""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from earmark.search.query.queries import Query
from earmark.search.ranking.repeats import Scored, is_bare_question, is_echo
from earmark.text.passages import ASKS, DATED, ENDS_ASKING, PERSONAL, SHORTEST, Passage, code, unpack

_K1, _B = 0.9, 0.5  # BM25.
_KEYWORDS = 0.43  # The weight of the keywords' z-score.
_LEAST_SPREAD = 0.125  # Without this floor, one very rare term would outweigh everything else.
_PADDING = 50  # Added to the count of passages, or no match would stand out in a short history.
# The weights of meaning: a passage's own, its closest neighbour's, and that of the question that it answers.
_MEANING, _NEARBY_MEANING, _QUESTION_MEANING = 0.52, 0.36, 0.22
# How much of a term counts when it is in a message this far before (-) or after (+).
LENT = {-1: 0.6, -2: 0.6, 1: 0.6, 2: 0.5}
_LENT_BY_QUESTION = 0.85
# A long reply often puts the user's message in other words. That helps only where there is no search by meaning.
_LENT_BY_LONG_REPLY = 0.4
_PAUSE = 6 * 3600  # Seconds of silence that end a conversation.
_SPEAKER, _OWN = 2.5, 1.7  # For the speaker that the query names, or else for the user.
_BARE_QUESTION = -1.5  # A user's message that only asks seldom holds an answer.
_ECHO_MEANING = 3.0  # The most that an earlier asking of the same question lends its neighbours.
_NAME_AS_WORD = 0.15  # In a message, a speaker's name is mostly a greeting to them.
_IN_PERIOD, _NEAR_PERIOD = 2.2, 2.6
DAY_BEFORE, WEEK_AFTER = 86_400, 7 * 86_400  # People tell of a day for some time after it.
_TRAITS = {ENDS_ASKING: -0.65, PERSONAL: 0.35, DATED: 0.5}
_DATED_IF_FOR_TIME = 2.0
_OPENS = 0.7  # For a message that opens a conversation.
_LENGTH, _FULL_LENGTH = 0.3, 200  # A longer message says more, up to this many characters.
_PER_PASSAGE = 0.6  # Taken off a long message, since it has many chances to match.


@dataclass(frozen=True)
class Meaning:
    """Likeness to the query, from 0 (unrelated texts) to 1, with its mean and spread over the user's passages."""

    likeness: Callable[[list[int]], Mapping[int, float]]  # By id, for those that have a vector.
    mean: float
    spread: float


@dataclass(frozen=True)
class Statistics:
    passages: int
    terms: int
    holders: Mapping[int, float]  # For each code in the query: how many passages hold it.
    speakers: Collection[int]  # Those of them that name a speaker.

    def weight(self, term: int) -> float:
        holders = self.holders[term]
        rarity = math.log(1 + (self.passages - holders + 0.5) / (holders + 0.5))
        return rarity * _NAME_AS_WORD if term in self.speakers else rarity


class Ranking:
    def __init__(self, query: Query, statistics: Statistics, meaning: Meaning | None, *, prefer_short: bool) -> None:
        """`prefer_short` weighs each passage against the room that it takes."""
        self._prefer_short = prefer_short
        self._query = query
        self._speakers = statistics.speakers
        self._meaning = meaning
        self._days = [{*map(code, terms)} for terms in query.days]
        self._weights = _scaled_weights(statistics)
        self._wanted = len(statistics.holders)
        self._mean_terms = max(1, statistics.terms / statistics.passages)
        self._places: dict[tuple[int, int], Passage] = {}
        # The passages of long replies that lend terms, by the place of the message that they answer.
        self.long_replies: dict[tuple[int, int], list[Passage]] = {}
        self._likeness: dict[int, float] = {}
        self._hits: dict[int, dict[int, float]] = {}
        self._z_scores: dict[int, float] = {}  # Of meaning.
        self._asked = {code(term) for subject in query.subjects[:1] for term in subject}
        self.echoes: set[Passage] = set()

    def add(self, passages: Sequence[Passage]) -> None:
        """Make passages known, to be ordered or to lend to their neighbours."""
        if self._meaning:
            self._likeness |= self._meaning.likeness([each.id for each in passages])
        for each in passages:
            self._places[each.thread, each.position] = each
            self._hits[each.id] = self._keywords(each)
            self._z_scores[each.id] = self._z_score(each)
            if each.role == "assistant" and not (each.whole or self._query.for_reply or self._meaning):
                self.long_replies.setdefault((each.thread, each.position - 1), []).append(each)
            if is_echo(each, self._asked):
                self.echoes.add(each)
                self._z_scores[each.id] = min(self._z_scores[each.id], _ECHO_MEANING)

    def scored(self, passages: Iterable[Passage]) -> list[Scored]:
        """Best first, and newest first among equals."""
        scored = [(score, each) for each in passages if (score := self._score(each)) is not None]
        if self._prefer_short:
            scored = [(score - _cost(each), each) for score, each in scored]
        return sorted(scored, key=lambda pair: (pair[0], pair[1].time, pair[1].id), reverse=True)

    def is_exact(self, passage: Passage) -> bool:
        """Whether it holds every term of the query, and is not just the same question."""
        return len(self._hits[passage.id]) == self._wanted > 0 and passage not in self.echoes

    def passes(self, passage: Passage, test: Callable[[Collection[int], float], bool], *, near: bool) -> bool:
        """Test its terms and likeness, or those of the question that it answers. With `near`, any neighbour will do."""
        around = self._neighbours(passage).items()
        judged = [passage, *(each for offset, each in around if near or (offset == -1 and each.traits & ASKS))]
        return any(test(self._hits[each.id], self._likeness.get(each.id, 0)) for each in judged)

    def _keywords(self, passage: Passage) -> dict[int, float]:
        codes = unpack(passage.codes)
        damping = _K1 * (1 - _B + _B * len(codes) / self._mean_terms)
        counts = ((term, codes.count(term)) for term in self._weights.keys() & codes)
        return {term: self._weights[term] * count * (_K1 + 1) / (count + damping) for term, count in counts}

    def _z_score(self, passage: Passage) -> float:
        meaning = self._meaning
        if meaning is None:
            return 0
        if passage.id not in self._likeness:
            return sum(self._hits[passage.id].values())  # With no vector yet, its keywords stand in for meaning.
        return (self._likeness[passage.id] - meaning.mean) / meaning.spread

    def _neighbours(self, passage: Passage) -> dict[int, Passage]:
        """A short message often takes its subject from those around it, up to a long message or a pause."""
        found: dict[int, Passage] = {}
        if passage.whole:
            for offset in LENT:
                other = self._places.get((passage.thread, passage.position + offset))
                reached = offset in (-1, 1) or offset // 2 in found
                if other and reached and other.whole and abs(other.time - passage.time) < _PAUSE:
                    found[offset] = other
        return found

    def _score(self, passage: Passage) -> float | None:
        """None if nothing ties the passage to the query."""
        hits, own = dict(self._hits[passage.id]), self._z_scores[passage.id]
        neighbours = self._neighbours(passage)
        replies = self.long_replies.get((passage.thread, passage.position), []) if passage.role == "user" else []
        lenders = [(_LENT_BY_LONG_REPLY, each) for each in replies]
        nearby, asked = 0.0 if neighbours else max(0, own) * LENT[1], 0.0
        for offset, other in neighbours.items():
            share, z_score = LENT[offset], self._z_scores[other.id]
            if offset == -1 and other.traits & ASKS:
                share, asked = _LENT_BY_QUESTION, max(0, z_score)
            nearby = max(nearby, z_score)
            lenders.append((share, other))
        for share, other in lenders:
            for term, value in self._hits[other.id].items():
                hits[term] = max(hits.get(term, 0), share * value)
        named = self._named(passage)
        if not (hits or named or self._meaning):
            return None
        meaning = _MEANING * own + _NEARBY_MEANING * nearby + _QUESTION_MEANING * asked
        return sum(hits.values()) + meaning + named + self._prior(passage) + _OPENS * self._opens(passage)

    def _named(self, passage: Passage) -> float:
        """What it gains if the query names its speaker or its date."""
        score = _SPEAKER * (passage.speaker in self._speakers)
        if any(terms <= self._hits[passage.id].keys() for terms in self._days):
            score += _IN_PERIOD + _NEAR_PERIOD  # Mentioning the day counts as being said on it.
        elif periods := self._query.periods:
            score += _IN_PERIOD * any(start <= passage.time < stop for start, stop in periods)
            score += _NEAR_PERIOD * any(a - DAY_BEFORE <= passage.time < b + WEEK_AFTER for a, b in periods)
        return score

    def _prior(self, passage: Passage) -> float:
        """How likely a passage of its kind is to hold an answer, whatever its subject."""
        score = _LENGTH * math.log(min(passage.size, _FULL_LENGTH))
        if passage.whole:
            score += sum(weight for trait, weight in _TRAITS.items() if passage.traits & trait)
        else:
            score -= _PER_PASSAGE * math.log(min(passage.size / SHORTEST, 10))
        if is_bare_question(passage):
            score += _BARE_QUESTION
        if self._query.for_time and passage.traits & DATED:
            score += _DATED_IF_FOR_TIME
        if not (self._speakers or self._query.for_reply) and (passage.role == "user" or passage.speaker is not None):
            score += _OWN
        return score

    def _opens(self, passage: Passage) -> bool:
        """People bring their news at the start of a conversation."""
        before = self._places.get((passage.thread, passage.position - 2))
        return passage.position < 2 or (before is not None and passage.time - before.time >= _PAUSE)


def _scaled_weights(statistics: Statistics) -> dict[int, float]:
    """Scaled so that their sum in a passage is a z-score, as its meaning is."""
    weights = {term: statistics.weight(term) for term, holders in statistics.holders.items() if holders}
    shares = {term: statistics.holders[term] / (statistics.passages + _PADDING) for term in weights}
    spread = math.sqrt(sum(weights[term] ** 2 * share * (1 - share) for term, share in shares.items()))
    scale = max(spread, _LEAST_SPREAD * math.hypot(*weights.values()))
    return {term: _KEYWORDS * weight / scale for term, weight in weights.items()}


def _cost(passage: Passage) -> float:
    """The room that it takes, with the line that says who said it and when."""
    return math.log(passage.stop - passage.start + 100)
