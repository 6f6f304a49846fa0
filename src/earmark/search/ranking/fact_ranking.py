"""Orders facts by how close they are to a request. Import this lazily: it loads numpy."""

import math
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from earmark.search.index.embedder import Space
from earmark.search.index.vectors import stacked
from earmark.text.terms import content_terms

_KEYWORDS = 0.1  # What a fact with all of the request's terms gains, on the scale of likeness.
_BEARS_ON = 0.25
_KEPT_USERS = 64


class Meaning(NamedTuple):
    """A request's vector, and the way to get those of facts. That gives None if the embedder fails."""

    space: Space
    vector: bytes
    of_facts: Callable[[Sequence[str]], Sequence[bytes] | None]


class FactRanker:
    """The same facts are ranked on every turn, so each user's are kept as a table."""

    def __init__(self) -> None:
        self._tables: dict[str, _Table] = {}
        self._lock = threading.Lock()

    def clear(self, user: str) -> None:
        with self._lock:
            self._tables.pop(user, None)

    def order(
        self, user: str, query: str, texts: Sequence[str], meaning: Meaning | None, limit: int
    ) -> list[tuple[int, bool]]:
        """The index of each of the closest texts, and whether it bears on the request. Equals keep their order."""
        with self._lock:
            table = self._tables.pop(user, None)
            if table is None or len(table.rows) > 2 * len(texts) + 100:  # Most of its facts have gone.
                table = _Table()
            self._tables[user] = table
            if len(self._tables) > _KEPT_USERS:
                del self._tables[next(iter(self._tables))]
        with table.lock:
            rows = table.rows_of(texts)
            keywords, likeness = table.keyword_scores(query, rows), table.likeness(meaning, rows) if meaning else None
        scores = keywords if likeness is None else keywords + likeness
        least = np.partition(scores, -limit)[-limit] if len(scores) > limit else -np.inf
        best = np.flatnonzero(scores >= least)
        best = best[np.argsort(-scores[best], kind="stable")[:limit]]
        bears = scores[best] >= (_KEYWORDS / 2 if likeness is None else _BEARS_ON)
        return list(zip(best.tolist(), bears.tolist(), strict=True))


class _Table:
    """A row for each fact text that has been ranked."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.rows: dict[str, int] = {}
        self._holders: defaultdict[str, list[int]] = defaultdict(list)  # The rows that have each term.
        self._last: tuple[Sequence[str], np.ndarray] | None = None
        self._space: Space | None = None
        self._vectors, self._embedded = np.empty((0, 0), np.float32), 0

    def rows_of(self, texts: Sequence[str]) -> np.ndarray:
        if self._last is None or self._last[0] is not texts:
            for text in sorted(set(texts).difference(self.rows)):
                row = self.rows[text] = len(self.rows)
                for term in content_terms(text):
                    self._holders[term].append(row)
            self._last = texts, np.fromiter(map(self.rows.__getitem__, texts), np.intp, len(texts))
        return self._last[1]

    def keyword_scores(self, query: str, rows: np.ndarray) -> np.ndarray:
        scores, weights = np.zeros(len(rows)), []
        for term in sorted(content_terms(query) & self._holders.keys()):
            holds = np.zeros(len(self.rows), bool)
            holds[self._holders[term]] = True
            if count := int(holds[rows].sum()):
                weights.append(math.log(1 + len(rows) / count))
                scores += weights[-1] * holds[rows]
        return scores * _KEYWORDS / (math.hypot(*weights) or 1)

    def likeness(self, meaning: Meaning, rows: np.ndarray) -> np.ndarray | None:
        if self._space != meaning.space:
            self._space, self._embedded = meaning.space, 0
            self._vectors = np.empty((0, len(meaning.vector)), np.float32)
        if self._embedded < len(self.rows):
            if (found := meaning.of_facts([*self.rows][self._embedded :])) is None:
                return None
            if len(self._vectors) < len(self.rows):
                self._vectors = np.resize(self._vectors, (len(self.rows) + 64, len(meaning.vector)))
            self._vectors[self._embedded : len(self.rows)] = _unit(found)
            self._embedded = len(self.rows)
        # Not `@`: BLAS would wake a pool of spinning threads for so small a product.
        cosines = np.einsum("ij,j->i", self._vectors[: self._embedded], _unit([meaning.vector])[0])[rows]
        return np.asarray((cosines - meaning.space.floor) / (1 - meaning.space.floor))


def _unit(vectors: Sequence[bytes]) -> np.ndarray:
    floats = stacked(vectors).astype(np.float32)
    return np.asarray(floats / np.maximum(np.linalg.norm(floats, axis=1, keepdims=True), 1))
