"""Keeps users' vectors up to date, in the database and in this process. Import this lazily: it loads numpy."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import groupby

from earmark.search.index.embedder import Embedder, Space
from earmark.search.index.vectors import VectorIndex
from earmark.stores.backend import Backend, Sql, Vectors
from earmark.stores.index import passages, vectors
from earmark.stores.index.passages import Owner
from earmark.text.messages import full_text
from earmark.text.passages import Passage

_BATCH = 64
_PAGE = 4000
_CACHE_BYTES = 128 << 20
_CACHED_USERS = 1000


@dataclass
class _CachedVectors:
    """What this process holds of one user's vectors."""

    space: str
    removals: int
    lock: threading.Lock = field(default_factory=threading.Lock)
    index: VectorIndex | None = None
    loaded: int = 0  # The number of the last passage in the index.
    weight: int = 0


class VectorCache:
    def __init__(self, backend: Backend, embedder: Embedder) -> None:
        self._backend = backend
        self._embedder = embedder
        self._lock = threading.Lock()
        self._copies: OrderedDict[int, _CachedVectors] = OrderedDict()
        self._weight = 0

    def catch_up(self, user: str, space: Space, limit: int, advance: Callable[[int], None]) -> bool:
        """Embed up to `limit` passages, oldest first. False if the embedder failed or was replaced."""
        while limit > 0:
            with self._backend.read() as sql:
                owner = passages.owner_of(sql, user)
                if owner is None or owner.embedded == owner.last:
                    break
                size = min(limit, _BATCH)
                batch = passages.after(sql, owner, owner.embedded, size)
                texts = _texts(sql, batch)
            found = self._embedder.documents(texts) if texts else []
            if found is None:
                return False
            with self._backend.write(user) as sql:
                if not self._embedder.current(sql, space):
                    return False
                embedded = owner.number(batch[-1].id) if len(batch) == size else owner.last
                vectors.put(sql, owner, dict(zip((each.id for each in batch), found, strict=True)), embedded)
            limit -= len(batch)
            advance(len(batch))
        return True

    @contextmanager
    def index(self, sql: Sql, owner: Owner) -> Iterator[Vectors | None]:
        if served := self._backend.vectors(sql, range(owner.id(1), owner.id(owner.embedded) + 1), owner.passages):
            yield served
            return
        copy = self._copy(owner, (vectors.embedder(sql) or {})["id"])
        with copy.lock:
            if copy.index and copy.removals < owner.removals:
                copy.index.keep_only(vectors.remaining(sql, owner))
            copy.removals = owner.removals  # If this view is the older one, the next search checks again.
            while copy.loaded < owner.embedded:
                rows = vectors.after(sql, owner, copy.loaded, _PAGE)
                if rows:
                    copy.index = copy.index or VectorIndex(len(rows[0][-1]), owner.passages + 16)
                    copy.index.extend(rows)
                copy.loaded = owner.number(rows[-1][0]) if len(rows) == _PAGE else owner.embedded
            self._weigh(owner, copy)
            yield copy.index

    def fact_vectors(self, user: str, space: Space, texts: Sequence[str]) -> list[bytes] | None:
        digests = [*map(vectors.fact_digest, texts)]
        with self._backend.read() as sql:
            owner = passages.owner_of(sql, user)
        if owner is None:
            with self._backend.write(user) as sql:
                owner = passages.ensure_owner(sql, user)
        with self._backend.read() as sql:
            if not self._embedder.current(sql, space):
                return None
            known = vectors.of_facts(sql, owner, digests)
        missing = [*{digest: text for digest, text in zip(digests, texts, strict=True) if digest not in known}.items()]
        for start in range(0, len(missing), _BATCH):
            batch = dict(missing[start : start + _BATCH])
            if (found := self._embedder.documents([*batch.values()])) is None:
                return None
            added = dict(zip(batch, found, strict=True))
            known.update(added)
            with self._backend.write(user) as sql:
                # If anything was forgotten meanwhile, one of these may be its vector.
                now = passages.owner_of(sql, user)
                if now and (now.key, now.removals) == (owner.key, owner.removals):
                    vectors.put_facts(sql, owner, added)
        return [known[digest] for digest in digests]

    def drop(self, owner: Owner) -> None:
        with self._lock:
            self._drop(owner.key)

    def _drop(self, key: int) -> None:
        if copy := self._copies.pop(key, None):
            self._weight -= copy.weight

    def _copy(self, owner: Owner, space: str) -> _CachedVectors:
        with self._lock:
            copy = self._copies.get(owner.key)
            if copy is None or copy.space != space:
                self._drop(owner.key)
                copy = self._copies[owner.key] = _CachedVectors(space, owner.removals)
            self._copies.move_to_end(owner.key)
            return copy

    def _weigh(self, owner: Owner, copy: _CachedVectors) -> None:
        """Drop the copies that were used longest ago. The last one stays, whatever its size."""
        weight = copy.index.weight if copy.index else 0
        with self._lock:
            if self._copies.get(owner.key) is copy:
                self._weight += weight - copy.weight
                copy.weight = weight
            while len(self._copies) > (1 if self._weight > _CACHE_BYTES else _CACHED_USERS):
                self._drop(next(iter(self._copies)))


def _texts(sql: Sql, batch: Sequence[Passage]) -> list[str]:
    texts: list[str] = []
    for _, group in groupby(batch, lambda each: (each.thread, each.position)):
        parts = [*group]
        text = full_text(passages.source(sql, parts[0])[1])
        texts += [text[part.start : part.stop] for part in parts]
    return texts
