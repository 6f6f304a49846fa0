"""One owner's part of a search. However long their history, it reads a bounded number of postings."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from earmark.search.index.embedder import Space
from earmark.search.query.dates import Period
from earmark.stores.backend import Backend, Sql, Vectors
from earmark.stores.index import passages
from earmark.stores.index.passages import OWN, Owner, View
from earmark.text.passages import Passage

TermsById = dict[int, set[int]]  # For each passage's id, the query's terms that it is known to hold.


class VectorSearch(NamedTuple):
    """What it takes to search by meaning."""

    space: Space
    vectors: Vectors
    query: bytes


class Nearest(NamedTuple):
    """The passages closest in meaning, and the mean and spread of likeness over all of the owner's."""

    likeness: dict[int, float]
    mean: float
    spread: float


class Source:
    def __init__(self, backend: Backend, sql: Sql, owner: Owner, view: View, by_meaning: VectorSearch | None) -> None:
        self.owner = owner
        self._sql = sql
        self._view = view
        self._by_meaning = by_meaning
        self._search = partial(passages.holding, backend, sql, owner, view)

    def postings(
        self, terms: Sequence[int], limit: int, skip: Collection[int], *, thorough: bool
    ) -> tuple[dict[int, float], TermsById]:
        """Read the newest passages of each term. Also return about how many passages hold each term."""
        owner = self.owner
        holders: dict[int, float] = {}
        held: TermsById = defaultdict(set)
        for term, ids in zip(terms, self._holding([[term] for term in terms], limit, skip), strict=True):
            holders[term] = len(ids)
            if len(ids) >= limit:
                # Its rate among recent passages may be a burst, so go only part of the way to what that rate implies.
                implied = len(ids) * owner.passages / (owner.last - owner.number(ids[-1]) + 1)
                holders[term] = min(max(limit, limit**0.25 * implied**0.75), owner.passages)
            for id_ in ids:
                held[id_].add(term)

        # An old passage that has only common terms is still found by their combination, or as the user's own.
        common = sorted((term for term in holders if holders[term] >= limit), key=holders.__getitem__)
        wanted = [[*common[:1], OWN], [*common[:2], OWN], common[:2], common[:4]] if thorough else [common[:3]]
        groups = [together for together in dict.fromkeys(map(tuple, wanted)) if len(together) > 1]
        for together, ids in zip(groups, self._holding(groups, limit // 4, skip), strict=True):
            for id_ in ids:
                held[id_].update(term for term in together if term != OWN)
        return holders, held

    def _holding(self, groups: Sequence[Sequence[int]], limit: int, skip: Collection[int]) -> Iterator[list[int]]:
        for terms, ids in zip(groups, self._search(groups, limit), strict=True):
            crowded = len(ids) == limit and sum(id_ in skip for id_ in ids) > limit // 2
            yield self._search([terms], limit + len(skip))[0] if crowded else ids

    def nearest(self, count: int, skip: Collection[int]) -> Nearest | None:
        if not self._by_meaning:
            return None
        space, vectors, query = self._by_meaning
        if not (found := vectors.nearest(query, self._view.thread, self._view.shared, [*skip], count)):
            return None
        ids, mean, spread = found
        return Nearest(self.likeness(ids), space.likeness(mean), spread / (1 - space.floor))

    def likeness(self, ids: Sequence[int]) -> dict[int, float]:
        """For those of these passages that are this owner's and have a vector."""
        if not self._by_meaning:
            return {}
        space, vectors, query = self._by_meaning
        return {id_: space.likeness(cosine) for id_, cosine in vectors.cosines(self._own(ids), query).items()}

    def during(self, period: Period, limit: int, *, own: bool = False) -> list[int]:
        return passages.during(self._sql, self.owner, self._view, *period, limit, own=own)

    def fetch(self, ids: Collection[int]) -> list[Passage]:
        return passages.fetch(self._sql, self._view, self._own(ids))

    def around(self, leaders: Sequence[Passage], offsets: Collection[int], known: Sequence[Passage]) -> list[Passage]:
        """The messages at these offsets from this owner's leaders, but for those that are known."""
        own = {*self._own([each.id for each in leaders])}
        places = {(each.thread, each.position + offset) for each in leaders if each.id in own for offset in offsets}
        return passages.at(self._sql, self._view, places - {(each.thread, each.position) for each in known})

    def _own(self, ids: Collection[int]) -> list[int]:
        return [id_ for id_ in ids if 0 < self.owner.number(id_) <= self.owner.last]
