"""This process's embedder: whether it works, and whether it is the one that made the database's vectors."""

import math
import time
import uuid
import warnings
from collections.abc import Sequence
from itertools import combinations
from typing import Literal, NamedTuple

from langchain_core.embeddings import Embeddings

from earmark.environment import setting
from earmark.errors import ModelError
from earmark.stores.backend import EVERYONE, Backend, Sql
from earmark.stores.index import vectors
from earmark.text.ids import storable
from earmark.types import Json

# Unrelated texts. Their vectors identify an embedder, and show how alike it finds texts that share nothing.
_PROBES = [
    "I prefer window seats, and my dog sleeps through every flight.",
    "The invoice for order 4417 was paid by bank transfer.",
    "Simmer the lentils with cumin until they are soft.",
    "Why does this recursive function overflow the stack?",
]
_SAME = 0.98  # One model's output varies a little between processors and servers.
_MAX_CHARS = 2000
_RECENT = 4096  # Vectors.
_SLOW, _LONGEST_PAUSE = 1.0, 300.0  # Seconds. After a slow failure, the embedder is not called for a while.


class Space(NamedTuple):
    """Names the embedder that a database has adopted. Vectors of different spaces cannot be compared."""

    id: str
    floor: float  # The cosine that it gives to unrelated texts.

    def likeness(self, cosine: float) -> float:
        """From 0 for unrelated texts to 1 for the same text, whatever the embedder."""
        return (cosine - self.floor) / (1 - self.floor)


class Embedder:
    def __init__(self, backend: Backend, embeddings: Embeddings) -> None:
        self._backend = backend
        self._embeddings = embeddings
        self.english_only = getattr(embeddings, "english_only", False) is True
        self._require_files = getattr(embeddings, "require_files", lambda: None)  # The default one downloads them.
        self._probes: list[bytes] | None = None
        self._judged: tuple[str, Space | None] | None = None
        self._warned: set[str] = set()
        self._failures = 0
        self._paused_until = 0.0
        # A message is embedded to rank facts, to recall passages, for the index and for the learner.
        self._recent: dict[bytes, bytes] = {}  # By the digest of the text, as a query.
        self._symmetric = getattr(embeddings, "embeds_queries_as_documents", False) is True

    def space(self) -> Space | None:
        """None while search must do with keywords. The first embedder that works on a database is recorded."""
        self._probes = self._probes or self.documents(_PROBES)
        if not self._probes:
            return None
        with self._backend.read() as sql:
            recorded = vectors.embedder(sql)
        if recorded is None:
            with self._backend.write(EVERYONE) as sql:
                if (recorded := vectors.embedder(sql)) is None:
                    vectors.adopt(sql, recorded := self._record(self._probes))
        judged = self._judged
        if judged is None or judged[0] != recorded["id"]:
            judged = self._judged = recorded["id"], self._judge(recorded, self._probes)
        return judged[1]

    def current(self, sql: Sql, space: Space) -> bool:
        """Whether this is still the database's space. Another process may have reindexed."""
        return (vectors.embedder(sql) or {}).get("id") == space.id

    def adopt(self) -> None:
        """Make this the database's embedder. The old vectors are dropped only once it has been seen to work."""
        try:
            self._probes = None
            self._probes = self._embed(_PROBES, as_query=False)
        except Exception as error:
            raise ModelError(f"cannot reindex, because the embedder failed ({_reason(error)})") from error
        self._failures, self._paused_until, self._recent = 0, 0.0, {}
        with self._backend.write(EVERYONE) as sql:
            vectors.adopt(sql, self._record(self._probes))

    def documents(self, texts: Sequence[str]) -> list[bytes] | None:
        return self._remembered(texts, as_query=False) if self._symmetric else self._attempt(texts, as_query=False)

    def query(self, text: str) -> bytes | None:
        return found[0] if (found := self._remembered([text], as_query=True)) else None

    def _remembered(self, texts: Sequence[str], *, as_query: bool) -> list[bytes] | None:
        digests = [*map(vectors.fact_digest, texts)]
        known = {digest: vector for digest in digests if (vector := self._recent.get(digest))}
        if missing := {digest: text for digest, text in zip(digests, texts, strict=True) if digest not in known}:
            if (found := self._attempt([*missing.values()], as_query=as_query)) is None:
                return None
            known.update(zip(missing, found, strict=True))
            if len(self._recent) >= _RECENT:
                self._recent = {}
            self._recent.update(known)
        return [known[digest] for digest in digests]

    def _attempt(self, texts: Sequence[str], *, as_query: bool) -> list[bytes] | None:
        started = time.monotonic()
        if started < self._paused_until:
            return None
        try:
            self._require_files()
            found = self._embed(texts, as_query=True) if as_query else self._embed_or_zeros(texts)
        except Exception as error:  # An application's embedder may raise anything.
            # A slow failure, such as a timeout, must not be paid for on every turn.
            self._failures += 1
            took = time.monotonic() - started
            if took > _SLOW:
                self._paused_until = time.monotonic() + min(took * 4 ** min(self._failures, 6), _LONGEST_PAUSE)
            self._warn("failed", f"the embedder failed ({_reason(error)}): searching by keyword until it works again")
            return None
        self._failures = 0
        return found

    def _embed_or_zeros(self, texts: Sequence[str]) -> list[bytes]:
        """A text that the embedder always refuses gets a vector of zeros, or it would hold up all that follow it."""
        for _ in range(2 if len(texts) == 1 else 1):
            try:
                return self._embed(texts, as_query=False)
            except Exception as error:
                if not self._probes:
                    raise
                refusal = error
                [working] = self._embed(_PROBES[:1], as_query=False)
        if half := len(texts) // 2:
            return self._embed_or_zeros(texts[:half]) + self._embed_or_zeros(texts[half:])
        self._warn("refused", f"the embedder refused a text ({_reason(refusal)}): only keywords will find it")
        return [bytes(len(working))]

    def _embed(self, texts: Sequence[str], *, as_query: bool) -> list[bytes]:
        from earmark.search.index.vectors import quantized

        texts = [storable(text[:_MAX_CHARS]) for text in texts]
        model = self._embeddings
        found = quantized([model.embed_query(texts[0])] if as_query else model.embed_documents(texts))
        if len(found) != len(texts) or (self._probes and len(found[0]) != len(self._probes[0])):
            raise ValueError("it returned the wrong number or length of vectors")
        return found

    def _name(self) -> str:
        model = getattr(self._embeddings, "model", None) or getattr(self._embeddings, "model_name", None)
        return model if isinstance(model, str) else type(self._embeddings).__name__

    def _record(self, probes: Sequence[bytes]) -> Json:
        return {"id": uuid.uuid4().hex, "name": self._name(), "probes": [probe.hex() for probe in probes]}

    def _judge(self, recorded: Json, probes: Sequence[bytes]) -> Space | None:
        pairs = zip(probes, map(bytes.fromhex, recorded["probes"]), strict=True)
        alike = all(ours == theirs or _cosine(ours, theirs) >= _SAME for ours, theirs in pairs)
        distinct = len(set(probes)) > 1
        if alike and (distinct or recorded["name"] == self._name()):
            unrelated = [_cosine(*pair) for pair in combinations(probes, 2)] if distinct else [0]
            return Space(recorded["id"], min(max(math.fsum(unrelated) / len(unrelated), 0), 0.9))
        self._warn(
            "differs",
            f"this database was indexed by another embedder ({recorded['name']}) than this one ({self._name()}):"
            " searching by keyword until you call memory.reindex() or go back to that embedder",
        )
        return None

    def _warn(self, kind: str, message: str) -> None:
        if kind not in self._warned:
            self._warned.add(kind)
            warnings.warn(message, stacklevel=2)


def chosen(embeddings: Embeddings | Literal["auto"] | None) -> Embeddings | None:
    if embeddings == "auto":
        from earmark.models.local import minilm

        off = setting("EARMARK_EMBEDDINGS").lower() == "off"
        return minilm.MiniLM() if minilm.installed() and not off else None
    return embeddings


def _cosine(a: bytes, b: bytes) -> float:
    from earmark.search.index.vectors import cosines, stacked

    return float(cosines(stacked([a]), b)[0]) if len(a) == len(b) else 0.0


def _reason(error: Exception) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())[:200]
