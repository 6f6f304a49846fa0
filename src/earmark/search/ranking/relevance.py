"""Whether to recall anything when nobody asked for a search, and how much.

Every excerpt is billed until the next cut. So a question about the past gets all the room, and the less a message
sounds like one, the closer a passage must be to it and the less room there is.
"""

import math
from collections.abc import Collection
from typing import NamedTuple

from earmark.search.query.cues import Stance
from earmark.search.query.queries import Query
from earmark.search.ranking.scoring import Statistics
from earmark.text.passages import code


class Rule(NamedTuple):
    """A passage matches if it has either the `coverage` or the `likeness`."""

    coverage: float  # The share of a subject's terms that it holds, with rare terms weighing more.
    likeness: float
    share: float  # Of the room for recall.
    broad: bool  # One match lets in all that ranks well. Otherwise each excerpt must match.


_RECALLING = Rule(coverage=0.25, likeness=0.25, share=1, broad=True)
# A thread's first message has nothing in the window to refer to, so it is likelier to mean an earlier thread.
_FIRST_MESSAGE: dict[Stance, Rule] = {
    "recalling": _RECALLING,
    "personal": Rule(coverage=0.4, likeness=0.3, share=0.75, broad=True),
    "asking": Rule(coverage=0.55, likeness=0.37, share=0.6, broad=True),
    "stating": Rule(coverage=0.65, likeness=0.52, share=0.15, broad=False),
}
_LATER_MESSAGE: dict[Stance, Rule] = {
    "recalling": _RECALLING._replace(share=0.3),
    "personal": Rule(coverage=0.5, likeness=0.5, share=0.1, broad=False),
    "asking": Rule(coverage=0.55, likeness=0.55, share=0.1, broad=False),
    "stating": Rule(coverage=0.75, likeness=math.inf, share=0.1, broad=False),
}
_LONG_MESSAGE = Rule(coverage=0.5, likeness=0.38, share=0.6, broad=True)

MARGIN = 5.0  # A passage that scores this far below the best adds nothing to it.
LOOSE_LIKENESS = 0.2  # Under a broad rule, a passage needs this much, or one telling term, in itself or a neighbour.
_PADDING = 50  # Added to the count of passages.
_FEW, _COMMON = 8, 0.05  # A term is common if it is in more passages than this, and than this share of them.


def rule_for(query: Query, *, opening: bool, names_speaker: bool) -> Rule:
    """A question that names someone who has spoken is about the past too."""
    stance = "recalling" if names_speaker and query.stance != "stating" else query.stance
    if query.long:
        return _LONG_MESSAGE if stance == "recalling" else _LATER_MESSAGE[stance]
    if stance == "recalling" and (query.past or names_speaker):
        return _RECALLING
    return (_FIRST_MESSAGE if opening else _LATER_MESSAGE)[stance]


class _Subject(NamedTuple):
    weights: dict[int, float]
    needed: float  # The weight that a passage's terms must reach.
    one_of: set[int]  # It must also hold one of these.


class Relevance:
    """A rule, applied to one query and one history."""

    def __init__(self, query: Query, statistics: Statistics, rule: Rule) -> None:
        holders, total = statistics.holders, statistics.passages
        self._rule = rule
        self._subjects: list[_Subject] = []
        for subject in query.subjects:
            terms = {*map(code, subject)}
            terms = terms.difference(statistics.speakers) or terms
            # The floor and the padding keep a word that a short history lacks from outweighing those that it has.
            weights = {term: math.log(1 + (total + _PADDING) / max(holders[term], 2)) for term in terms}
            if query.stance == "stating":
                # A subject that comes up all the time is no reason to recall anything.
                terms = {term for term in terms if holders[term] <= max(_FEW, _COMMON * total)}
            if terms:
                self._subjects.append(_Subject(weights, rule.coverage * sum(weights.values()), terms))

    def matches(self, terms: Collection[int], likeness: float) -> bool:
        return any(
            likeness >= self._rule.likeness
            or (not each.one_of.isdisjoint(terms) and sum(each.weights.get(term, 0) for term in terms) >= each.needed)
            for each in self._subjects
        )

    def covers(self, terms: Collection[int], likeness: float) -> bool:
        """Whether it holds every telling term of a subject."""
        return any(each.weights.keys() <= {*terms} for each in self._subjects)

    def touches(self, terms: Collection[int], likeness: float) -> bool:
        """Whether it has anything at all to do with the query."""
        return likeness >= LOOSE_LIKENESS or any(not each.one_of.isdisjoint(terms) for each in self._subjects)
