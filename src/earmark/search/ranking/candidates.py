"""One search over the owners that it may read. Their passages are ranked together, and only a bounded few of them."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

from earmark.search.query.queries import Query
from earmark.search.ranking.relevance import MARGIN, Relevance, Rule
from earmark.search.ranking.repeats import demoted, telling_terms
from earmark.search.ranking.scoring import DAY_BEFORE, LENT, WEEK_AFTER, Meaning, Ranking, Statistics
from earmark.search.ranking.sources import Source, TermsById
from earmark.stores.backend import Sql
from earmark.stores.index import passages
from earmark.text.passages import ENDS_ASKING, Passage, code

_LEAST_SPREAD = 0.05  # Of likeness. Where all passages are much alike, a tiny difference must not look large.
_TRIES = 3


class _Effort(NamedTuple):
    postings: int  # How many passages are read for each term.
    candidates: int  # From each source: keywords, meaning, dates.
    leaders: int  # Candidates whose neighbours are read.


_NARROW = _Effort(postings=32, candidates=12, leaders=8)


def _effort(wanted: int) -> _Effort:
    return _Effort(postings=200 + 4 * wanted, candidates=20 + wanted, leaders=6 + wanted)


class Wanted(NamedTuple):
    messages: int  # About how many to find.
    prefer_short: bool
    rule: Rule | None = None  # What makes a passage worth recalling unasked. None for a search that was asked for.


class _Ranked(NamedTuple):
    passages: list[Passage]
    repeats: int  # How many candidates were copies of others, earlier askings of the query, or replies to those.


class Lookup:
    def __init__(
        self, sql: Sql, sources: Sequence[Source], skip: Collection[str], skipped: dict[int, int], wanted: Wanted
    ) -> None:
        """`skipped` has the mark of each passage of the messages in `skip`."""
        self._sql = sql
        self._sources = sources
        self._wanted = wanted
        self._narrow = wanted.rule is not None and not wanted.rule.broad
        self._effort = _NARROW if self._narrow else _effort(wanted.messages)
        self._skipped_messages = skip
        self._skip = skipped

    def best(self, query: Query, speakers: Collection[int]) -> list[Passage]:
        """Look again if the candidates were taken up by forks' copies, by repeats, or by one long message."""
        marks = {*self._skip.values()}
        for _ in range(_TRIES):
            ranked, repeats = self._ranked(query, speakers)
            count = self._effort.candidates
            too_few = len(ranked) >= count and len({each.mark for each in ranked}) < self._wanted.messages
            if forks := {each.thread for each in ranked if each.mark in marks}:
                for fork in forks:
                    copies = passages.of_messages(self._sql, fork, self._skipped_messages)
                    self._skip |= {id_: mark for id_, mark in copies.items() if mark in marks}
            elif repeats > count // 2 or (too_few and not self._narrow):
                self._effort = _effort(4 * count)
            else:
                break
        return [each for each in ranked if each.mark not in marks]

    def _ranked(self, query: Query, speakers: Collection[int]) -> _Ranked:
        rule = self._wanted.rule
        statistics, held = self._postings(query, speakers, thorough=not self._narrow)
        meaning, likeness = self._by_meaning()
        dated = set() if self._narrow else {*self._by_date(query)}.difference(self._skip)
        relevance = rule and Relevance(query, statistics, rule)
        if relevance:
            matches = {id_ for id_ in likeness if relevance.matches((), likeness[id_])}
            enough = {terms for terms in {*map(frozenset, held.values())} if relevance.matches(terms, 0)}
            matches |= {id_ for id_, terms in held.items() if frozenset(terms) in enough}
            if not (matches or (dated and query.stance == "recalling") or (speakers and not self._narrow)):
                return _Ranked([], 0)
            if self._narrow or query.only_dates:
                held = {id_: terms for id_, terms in held.items() if id_ in matches}
                likeness = {id_: value for id_, value in likeness.items() if id_ in matches}
        ids = self._by_keyword(statistics, held) | {*likeness} | dated

        ranking = Ranking(query, statistics, meaning, prefer_short=self._wanted.prefer_short)
        eligible = self._with_neighbours(ranking, ids)
        if relevance:
            eligible = [each for each in eligible if self._worth_recalling(each, query, ranking, relevance)]
        scored, copies, repeats = demoted(ranking.scored(eligible), ranking.echoes)
        # A date lifts a score a long way, and what was said at another time may still be the answer.
        margin = MARGIN * (2 if query.periods else 1) if relevance else math.inf
        ordered = [each for score, each in scored if score >= scored[0][0] - margin]
        # Whoever searches for exact words expects them first, before any neighbour or likeness.
        exact = [each for _, each in scored if ranking.is_exact(each)][:1]
        ordered = [*dict.fromkeys([*exact, *ordered, *([] if relevance else copies)])]
        return _Ranked(ordered, len(ids & (repeats | {each.id for each in ranking.echoes})))

    def _with_neighbours(self, ranking: Ranking, ids: set[int]) -> list[Passage]:
        found = [each for source in self._sources for each in source.fetch(ids)]
        ranking.add(found)
        if not self._narrow:
            prompts = self._prompts(ranking, found)
            ranking.add(prompts)
            found += prompts
        # Reading neighbours is most of the work, so it is done only for the passages that lead without them.
        leaders = [each for _, each in ranking.scored(found) if each.whole][: self._effort.leaders]
        around = [each for source in self._sources for each in source.around([*leaders, *ranking.echoes], LENT, found)]
        ranking.add(around)
        # Of a long message, only a passage that was found for itself is worth showing.
        return found + [each for each in around if each.whole and each.id not in self._skip]

    def _prompts(self, ranking: Ranking, found: Sequence[Passage]) -> list[Passage]:
        """The user's messages that its long replies answer, but for those already found."""
        replies = [parts[0] for parts in ranking.long_replies.values()]
        before = (each for source in self._sources for each in source.around(replies, [-1], found))
        return [each for each in before if each.role == "user" and each.id not in self._skip]

    def _worth_recalling(self, passage: Passage, query: Query, ranking: Ranking, relevance: Relevance) -> bool:
        if self._narrow:
            # The model can say again what it said, and a question says little, so those must be very close.
            informs = passage.role == "tool" or (passage.role == "user" and not passage.traits & ENDS_ASKING)
            may_answer = passage.speaker or (query.stance != "stating" and passage not in ranking.echoes)
            test = relevance.matches if informs or query.past else relevance.covers
            eligible = (informs or may_answer) and telling_terms(passage)
            return bool(eligible) and ranking.passes(passage, test, near=False)
        in_period = any(start <= passage.time < stop for start, stop in query.periods)
        by_person = passage.role == "user" or passage.speaker is not None
        return in_period or (not query.only_dates and ranking.passes(passage, relevance.touches, near=by_person))

    def _postings(self, query: Query, speakers: Collection[int], *, thorough: bool) -> tuple[Statistics, TermsById]:
        terms = [*map(code, query.terms)]
        holders: dict[int, float] = dict.fromkeys(terms, 0)
        held: TermsById = {}
        for source in self._sources:
            counts, found = source.postings(terms, self._effort.postings, self._skip, thorough=thorough)
            holders = {term: count + counts[term] for term, count in holders.items()}
            held |= {id_: terms for id_, terms in found.items() if id_ not in self._skip}
        owners = [source.owner for source in self._sources]
        sizes = sum(owner.passages for owner in owners), sum(owner.terms for owner in owners)
        return Statistics(*sizes, holders, speakers), held

    def _by_meaning(self) -> tuple[Meaning | None, dict[int, float]]:
        """How to score meaning, and the likeness of the nearest passages."""
        found = [(each.nearest(self._effort.candidates, self._skip), each.owner.passages) for each in self._sources]
        nearest, weights = [each for each, _ in found if each], [size for each, size in found if each]
        if not nearest:
            return None, {}
        mean = fmean([each.mean for each in nearest], weights)
        spread = math.sqrt(fmean([each.spread**2 + (each.mean - mean) ** 2 for each in nearest], weights))
        likeness = {id_: value for each in nearest for id_, value in each.likeness.items()}
        return Meaning(self._likeness, mean, max(spread, _LEAST_SPREAD)), likeness

    def _likeness(self, ids: list[int]) -> dict[int, float]:
        return {id_: value for source in self._sources for id_, value in source.likeness(ids).items()}

    def _by_keyword(self, statistics: Statistics, held: TermsById) -> set[int]:
        weights = {term: statistics.weight(term) for term in statistics.holders}
        groups: dict[frozenset[int], list[int]] = defaultdict(list)
        for id_, terms in held.items():
            groups[frozenset(terms)].append(id_)
        ordered = [
            id_
            for terms in sorted(groups, key=lambda terms: -math.fsum(map(weights.__getitem__, terms)))
            for id_ in sorted(groups[terms], reverse=True)
        ]
        count = self._effort.candidates
        # Long replies have many passages each, and must not crowd out what the user said.
        best, rest = ordered[:count], ordered[count : count * 10]
        if rest and len(passages.written_by_user(self._sql, best)) < count // 3:
            own = passages.written_by_user(self._sql, rest)
            best += [id_ for id_ in rest if id_ in own][: count // 2]
        return {*best}

    def _by_date(self, query: Query) -> Iterator[int]:
        count = self._effort.candidates
        for start, stop in query.periods:
            for source in self._sources:
                yield from source.during((start, stop), count)
                if query.only_dates:
                    yield from source.during((start, stop), 4 * count, own=True)
                else:
                    yield from source.during((start - DAY_BEFORE, stop + WEEK_AFTER), count)
