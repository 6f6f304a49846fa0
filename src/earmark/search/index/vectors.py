"""Vectors at one byte a dimension, and the search for the nearest. Import this lazily: it loads numpy."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

_EXACT_UP_TO = 3000
_SHORTLIST = 1000
_SAMPLE = 500


def quantized(vectors: Sequence[Sequence[float]]) -> list[bytes]:
    """Only a vector's direction matters, so each is scaled to fill the range of a byte."""
    array = np.asarray(vectors, dtype=np.float32)
    if array.ndim != 2 or not array.size or not np.isfinite(array).all():
        raise ValueError("it did not return a list of finite numbers for each text")
    peaks = np.maximum(np.abs(array).max(axis=1, keepdims=True), 1e-30)
    return [row.tobytes() for row in np.rint(array / peaks * 127).astype(np.int8)]


def stacked(vectors: Sequence[bytes]) -> Array:
    return np.frombuffer(b"".join(vectors), dtype=np.int8).reshape(len(vectors), -1)


def cosines(rows: Array, vector: bytes) -> Array:
    return _cosines(rows, _lengths(rows), vector)


def _lengths(rows: Array) -> Array:
    floats = rows.astype(np.float32)
    return np.asarray(np.maximum(np.sqrt(np.einsum("ij,ij->i", floats, floats)), 1))


def _cosines(rows: Array, lengths: Array, vector: bytes) -> Array:
    query = stacked([vector])
    # Not `@`: BLAS would wake a pool of spinning threads for so small a product.
    products = np.einsum("ij,j->i", rows.astype(np.float32), query[0].astype(np.float32))
    return np.asarray(products / (lengths * _lengths(query)))


def _signs(rows: Array) -> Array:
    bits = np.packbits(rows > 0, axis=1)
    return np.pad(bits, ((0, 0), (0, -bits.shape[1] % 8))).view(np.uint64)


class VectorIndex:
    """One user's passage vectors, in order of id. Not safe to use from two OS threads at once."""

    def __init__(self, dimensions: int, capacity: int) -> None:
        self._size = 0
        self._columns: dict[str, Array] = {
            "ids": np.empty(capacity, np.int64),
            "threads": np.empty(capacity, np.int64),
            "shared": np.empty(capacity, np.bool_),
            "own": np.empty(capacity, np.bool_),
            "lengths": np.empty(capacity, np.float32),
            "rows": np.empty((capacity, dimensions), np.int8),
            "signs": np.empty((capacity, -(-dimensions // 64)), np.uint64, order="F"),
        }

    @property
    def weight(self) -> int:
        return sum(column.nbytes for column in self._columns.values())

    def _column(self, name: str) -> Array:
        return self._columns[name][: self._size]

    def extend(self, passages: Sequence[tuple[int, int, int, bool, bytes]]) -> None:
        ids, threads, shared, own, vectors = zip(*passages, strict=True)
        rows, size = stacked(vectors), self._size + len(passages)
        added = ids, threads, shared, own, _lengths(rows), rows, _signs(rows)
        for (name, column), values in zip([*self._columns.items()], added, strict=True):
            if size > len(column):
                grown = np.empty_like(column, shape=(size + size // 8 + 16, *column.shape[1:]))
                grown[: self._size] = column[: self._size]
                column = self._columns[name] = grown
            column[self._size : size] = values
        self._size = size

    def keep_only(self, ids: Sequence[int]) -> None:
        kept = np.isin(self._column("ids"), np.array(ids, dtype=np.int64))
        first, size = int(kept.argmin()), int(kept.sum())  # An undo takes the last few, and the others need not move.
        for column in self._columns.values() if size < self._size else ():
            column[first:size] = column[first : self._size][kept[first:]]
            column[size : self._size] = 0
        self._size = size

    def __len__(self) -> int:
        return self._size

    def nearest(
        self, vector: bytes, thread: int, shared: bool, skip: Sequence[int], count: int
    ) -> tuple[list[int], float, float] | None:
        """The ids of the nearest passages and of the nearest that the user wrote, then the mean and spread of all."""
        visible = self._column("threads") == thread
        if shared:
            visible |= self._column("shared")
        visible[self._find(skip)] = False
        places = np.flatnonzero(visible)
        if not len(places):
            return None
        if len(places) <= _EXACT_UP_TO:
            sample = found = self._cosines(places, vector)
        else:
            sample = self._cosines(places[:: len(places) // _SAMPLE], vector)
            places = self._shortlist(vector, visible, max(_SHORTLIST, 2 * count))
            found = self._cosines(places, vector)
        ordered = places[np.argsort(found, kind="stable")[::-1]]
        best = np.union1d(ordered[:count], ordered[self._column("own")[ordered]][: count // 2])
        return self._column("ids")[best].tolist(), float(sample.mean()), float(sample.std())

    def cosines(self, ids: Sequence[int], vector: bytes) -> dict[int, float]:
        """For those of these passages that have a vector."""
        places = self._find(ids)
        return dict(zip(self._column("ids")[places].tolist(), self._cosines(places, vector).tolist(), strict=True))

    def _find(self, ids: Sequence[int]) -> Array:
        known, wanted = self._column("ids"), np.array(ids, dtype=np.int64)
        places = np.minimum(np.searchsorted(known, wanted), self._size - 1)
        return np.asarray(places[known[places] == wanted])

    def _cosines(self, places: Array, vector: bytes) -> Array:
        return _cosines(self._column("rows")[places], self._column("lengths")[places], vector)

    def _shortlist(self, vector: bytes, visible: Array, count: int) -> Array:
        """Vectors that point the same way agree in most of their signs, which are far quicker to compare."""
        distances = np.zeros(self._size, np.uint16)
        for words, word in zip(self._column("signs").T, _signs(stacked([vector]))[0], strict=True):
            distances += np.bitwise_count(words ^ word)
        distances[~visible] = np.iinfo(np.uint16).max
        count = min(count, int(visible.sum()))
        cut = np.partition(distances, count - 1)[count - 1]
        closer = np.flatnonzero(distances < cut)
        return np.sort(np.concatenate([closer, np.flatnonzero(distances == cut)[len(closer) - count :]]))
