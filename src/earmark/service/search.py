"""Search of a user's messages and facts."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from datetime import datetime
from typing import Literal

from langchain_core.embeddings import Embeddings

from earmark.core.messages import text_of
from earmark.core.records import Entry, Excerpt, from_seconds
from earmark.core.terms import content_terms
from earmark.stores import passages, threads
from earmark.stores.backend import Backend, Sql
from earmark.stores.threads import ThreadRow

Progress = Callable[[int, int], None]


class Search:
    def __init__(self, backend: Backend, embeddings: Embeddings | Literal["auto"] | None) -> None:
        self._backend = backend

    def add(self, sql: Sql, thread: ThreadRow, entries: Sequence[Entry]) -> None:
        passages.add(self._backend, sql, thread, entries)

    def remove(self, sql: Sql, thread: ThreadRow, start: int, stop: int) -> int:
        return passages.remove(self._backend, sql, thread, start, stop)

    def drop_fact_vectors(self, sql: Sql, user: str) -> None:
        """Keyword search keeps none."""

    def erase_user(self, sql: Sql, user: str) -> None:
        if owner := passages.owner_of(sql, user):
            passages.erase(self._backend, sql, owner)

    def catch_up(self, user: str, *, limit: int | None = None, progress: Progress | None = None) -> None:
        """The keyword index is never behind."""

    def reindex(self, progress: Progress | None = None) -> None:
        """Keyword search has no embedder to adopt."""

    def rank_facts(self, user: str, query: str, texts: Sequence[str]) -> list[int]:
        terms = content_terms(query)
        return sorted(range(len(texts)), key=lambda index: -len(terms & content_terms(texts[index])))

    def recall(
        self,
        user: str,
        query: str,
        *,
        limit: int,
        max_chars: int | None = None,
        thread_id: str | None = None,
        only_thread: bool = False,
        skip: Collection[str] = (),
        relevant_only: bool = False,
        now: datetime,
    ) -> list[Excerpt]:
        with self._backend.read() as sql:
            if not (owner := passages.owner_of(sql, user)):
                return []
            thread = threads.find(sql, thread_id) if thread_id else None
            view = passages.View(thread.key if thread and thread.user == user else 0, not only_thread)
            seen = set(passages.of_messages(sql, view.thread, skip).values())
            scores: dict[int, float] = Counter()  # type: ignore[assignment]
            for term in sorted(content_terms(query))[:32]:
                ids = passages.holding(self._backend, sql, owner, view, [passages.code(term)], 200)
                for id_ in ids:
                    scores[id_] += math.log(1 + owner.passages / len(ids))
            found: list[Excerpt] = []
            room = math.inf if max_chars is None else max_chars
            for passage in sorted(passages.fetch(sql, view, scores), key=lambda each: -scores[each.id]):
                if len(found) < limit and passage.mark not in seen and passage.stop - passage.start <= room:
                    seen.add(passage.mark)
                    room -= passage.stop - passage.start
                    place, message = passages.source(sql, passage)
                    text, time = text_of(message)[passage.start : passage.stop], from_seconds(passage.time)
                    found.append(Excerpt(text, str(message.id), place, time, passage.role, message.name))
            return found
