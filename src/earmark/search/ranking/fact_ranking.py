"""Orders facts by how close they are to a request. Import this lazily: it loads numpy."""

import math
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from itertools import filterfalse
from typing import NamedTuple

import numpy as np

from earmark.search.index.embedder import Space
from earmark.search.index.vectors import stacked
from earmark.text.terms import content_terms

_WITH_MEANING = 0.3  # What a fact with all of the request's terms gains, on the scale of likeness.
_WITHOUT_MEANING = 0.6  # The same where terms are all that there is, as a root, so that a part of them counts too.
_PADDING = 20  # Added to the count of facts, so that a few give sound weights too.
_KEPT_TABLES, _KEPT_RANKINGS = 128, 40


class Meaning(NamedTuple):
    """A request's vector, and the way to get those of facts. That gives None if the embedder fails."""

    space: Space
    vector: bytes
    of_facts: Callable[[Sequence[str]], Sequence[bytes] | None]


class FactRanker:
    """The same facts are ranked on every turn, so each user's are kept as a table."""

    def __init__(self) -> None:
        self._tables: dict[tuple[str, str], _Table] = {}
        self._lock = threading.Lock()

    def keep_only(self, user: str, texts: Collection[str]) -> None:
        with self._lock:
            tables = [table for (owner, _), table in self._tables.items() if owner == user]
        for table in tables:
            with table.lock:
                table.keep_only(texts)

    def best(
        self, table_name: tuple[str, str], terms: set[str], texts: Sequence[str], meaning: Meaning | None, limit: int
    ) -> list[tuple[int, float]]:
        """The index and score of each of the closest texts. Of equals, the last comes first."""
        with self._lock:
            table = self._tables.pop(table_name, None)
            if table is None or len(table.texts) > 2 * len(texts) + 100:  # Most of its facts have gone.
                table = _Table()
            self._tables[table_name] = table
            if len(self._tables) > _KEPT_TABLES:
                del self._tables[next(iter(self._tables))]
        asked = hash((frozenset(terms), meaning and meaning[:2]))
        with table.lock:
            rows = table.rows_of(texts)
            ranked = table.ranked
            if (earlier := ranked.get(asked)) and earlier[0] >= limit:
                return earlier[1][:limit]
            shares, likeness = table.term_shares(terms, rows), table.likeness(meaning, rows) if meaning else None
        scores = _WITHOUT_MEANING * np.sqrt(shares) if likeness is None else likeness + _WITH_MEANING * shares
        least = np.partition(scores, -limit)[-limit] if len(scores) > limit else -np.inf
        best = np.flatnonzero((scores >= least) & (scores > 0))[::-1]
        best = best[np.argsort(-scores[best], kind="stable")[:limit]]
        found = list(zip(best.tolist(), scores[best].tolist(), strict=True))
        if likeness is not None and len(ranked) < _KEPT_RANKINGS:
            ranked[asked] = limit, found
        return found


class _Table:
    """A row for each fact text that has been ranked."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.texts: list[str] = []  # Empty where a fact has been deleted.
        # The learner ranks by each message again. While the texts are the same, it gets what the turn did.
        self.ranked: dict[int, tuple[int, list[tuple[int, float]]]] = {}  # The limit and the result.
        self._rows: dict[str, int] = {}
        self._holders: defaultdict[str, list[int]] = defaultdict(list)  # The rows that have each term.
        self._last: tuple[Sequence[str], np.ndarray] | None = None
        self._space: Space | None = None
        self._vectors, self._embedded = np.empty((0, 0), np.float32), 0

    def keep_only(self, texts: Collection[str]) -> None:
        for text in self._rows.keys() - texts:
            row = self._rows.pop(text)
            self.texts[row], self._last = "", None
            for term in content_terms(text):
                self._holders[term].remove(row)
                if not self._holders[term]:
                    del self._holders[term]

    def rows_of(self, texts: Sequence[str]) -> np.ndarray:
        if self._last is None or self._last[0] is not texts:
            self.ranked = {}
            for text in sorted({*filterfalse(self._rows.__contains__, texts)}):
                row = self._rows[text] = len(self.texts)
                self.texts.append(text)
                for term in content_terms(text):
                    self._holders[term].append(row)
            self._last = texts, np.fromiter(map(self._rows.__getitem__, texts), np.intp, len(texts))
        return self._last[1]

    def term_shares(self, terms: set[str], rows: np.ndarray) -> np.ndarray:
        """How much of the request each row holds. Rare terms weigh more, and those that no row has weigh half."""
        found, weights = np.zeros(len(self.texts)), 0.0
        for term in sorted(terms):
            holders = self._holders.get(term, [])
            weight = math.log(1 + (len(rows) + _PADDING) / max(len(holders), 1)) / (1 if holders else 2)
            found[holders] += weight
            weights += weight
        return np.asarray(found[rows] / (weights or 1))

    def likeness(self, meaning: Meaning, rows: np.ndarray) -> np.ndarray | None:
        if self._space != meaning.space:
            self._space, self._embedded = meaning.space, 0
            self._vectors = np.empty((0, len(meaning.vector)), np.float32)
        if self._embedded < len(self.texts):
            if (found := meaning.of_facts(self.texts[self._embedded :])) is None:
                return None
            if len(self._vectors) < len(self.texts):
                more = len(self.texts) * 17 // 16 + 64 - len(self._vectors)
                self._vectors = np.pad(self._vectors, ((0, more), (0, 0)))
            self._vectors[self._embedded : len(self.texts)] = _unit(found)
            self._embedded = len(self.texts)
        # Not `@`: BLAS would wake a pool of spinning threads for so small a product.
        cosines = np.einsum("ij,j->i", self._vectors[: self._embedded], _unit([meaning.vector])[0])[rows]
        return np.asarray((cosines - meaning.space.floor) / (1 - meaning.space.floor))


def _unit(vectors: Sequence[bytes]) -> np.ndarray:
    floats = stacked(vectors).astype(np.float32)
    return np.asarray(floats / np.maximum(np.linalg.norm(floats, axis=1, keepdims=True), 1))
