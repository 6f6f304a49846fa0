"""Search of a user's messages and facts, by keyword and, where there is an embedder, by meaning."""

import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple

from langchain_core.embeddings import Embeddings

from earmark.access import Access
from earmark.errors import ModelError, UsageError
from earmark.facts import knowledge
from earmark.facts.records import Facts, Record
from earmark.search.index import large
from earmark.search.index.embedder import Embedder, Space, chosen
from earmark.search.index.fact_texts import texts_of
from earmark.search.index.upgrading import upgrade
from earmark.search.query.cues import is_english
from earmark.search.query.queries import Query, clipped, read_query, without_names
from earmark.search.ranking import choosing
from earmark.search.ranking.candidates import Lookup, Wanted
from earmark.search.ranking.relevance import Rule, rule_for
from earmark.search.ranking.sources import Source, VectorSearch
from earmark.stores import threads
from earmark.stores.backend import Backend, Sql
from earmark.stores.index import passages, unindexed, vectors
from earmark.stores.index.passages import Owner, View
from earmark.stores.threads import ThreadRow
from earmark.text.chatter import chatter
from earmark.text.passages import Passage, code
from earmark.text.terms import content_terms
from earmark.types import Entry, Excerpt

if TYPE_CHECKING:
    from earmark.search.index.vector_cache import VectorCache
    from earmark.search.ranking.fact_ranking import FactRanker

Progress = Callable[[int, int], None]  # Called with how many passages are done, and of how many.

BEARS_ON = 0.27  # The score from which a fact or a page's name has to do with a message.
_CATCH_UP = 256  # How many passages an explicit search embeds first. Any others are found by keyword meanwhile.
_UPGRADE, _UPGRADE_BEFORE_REQUEST = 2000, 200  # How much work goes into a stale index at a time.
_TYPICAL_SHORT, _TYPICAL_TOKENS = 100, 50  # The characters of a short message, and its tokens once it is quoted.
_LEAST_ROOM = 200  # Tokens: enough for one passage of a long message.
_MOST_UNASKED = 400  # Messages, however large the budget.


class Closest(NamedTuple):
    """Best first, each with its score."""

    facts: list[tuple[Record, float]]  # Ended ones too.
    pages: dict[str, float]  # By `page_key`, for the name alone.


class _Extent(NamedTuple):
    """What a search would cover. It is read before the query is embedded, which may then be needless."""

    here: ThreadRow | None  # The thread that it runs in.
    skip: Collection[str]  # The ids of messages to leave out.
    skipped: dict[int, int]  # The mark of each of their passages, by its id.
    size: int  # How many passages the owners have.
    speakers: set[int]  # The query's terms that name a speaker.
    stale: bool  # An owner's index is from another release.


class Search:
    """Methods that take `sql` join the caller's write. Call the others outside any transaction."""

    def __init__(self, backend: Backend, embeddings: Embeddings | Literal["auto"] | None) -> None:
        self._backend = backend
        model = chosen(embeddings)
        self._embedder = None if model is None else Embedder(backend, model)
        self._facts: FactRanker | None = None

    @cached_property
    def _vector_cache(self) -> "VectorCache":
        from earmark.search.index.vector_cache import VectorCache

        assert self._embedder is not None
        return VectorCache(self._backend, self._embedder)

    def add(self, sql: Sql, thread: ThreadRow, entries: Sequence[Entry]) -> None:
        """Index entries by keyword. To replace a message, `remove` it first. A large one waits for `catch_up`."""
        waiting = {entry.position for entry in entries if large.is_large(entry)}
        for position in waiting:
            unindexed.add(sql, thread, position)
        passages.add(self._backend, sql, thread, [entry for entry in entries if entry.position not in waiting])

    def remove(self, sql: Sql, thread: ThreadRow, start: int, stop: int) -> int:
        """Return how many passages these positions had."""
        unindexed.remove(sql, thread, start, stop)
        return passages.remove(self._backend, sql, thread, start, stop)

    def drop_fact_vectors(self, sql: Sql, user: str) -> None:
        """Those of the facts that have gone."""
        index = texts_of(knowledge.facts(sql, Access(user).reads("facts")))
        texts = {*index.texts, *index.names, *index.entry_texts}
        if self._facts:
            self._facts.keep_only(user, texts)
        if owner := passages.owner_of(sql, user):
            vectors.keep_facts(sql, owner, {*map(vectors.fact_digest, texts)})

    def erase_user(self, sql: Sql, user: str) -> None:
        self.drop_fact_vectors(sql, user)
        if owner := passages.owner_of(sql, user):
            passages.erase(self._backend, sql, owner)
            if self._embedder:
                self._vector_cache.drop(owner)

    def catch_up(self, user: str, *, limit: int | None = None, progress: Progress | None = None) -> bool:
        """Index large messages, upgrade some of a stale index, and embed up to `limit` passages that have no vector.

        Return whether the limit was reached, so that more may wait.
        """
        with self._backend.quick_read() as sql:
            owner, places = passages.owner_of(sql, user), unindexed.of_user(sql, user)
        for place in places:
            large.index(self._backend, *place)
        if owner and owner.stale:
            upgrade(self._backend, user, _UPGRADE)
        waiting = owner and (places or owner.stale or owner.embedded < owner.last)
        if not (waiting and self._embedder and (space := self._embedder.space())):
            return False
        return self._embed([user], space, sys.maxsize if limit is None else limit, progress) == limit

    def reindex(self, progress: Progress | None = None) -> None:
        """Adopt this process's embedder: drop every vector, and embed again."""
        if not self._embedder:
            raise UsageError("there is no embedder to reindex with: install the 'semantic' extra, or pass embeddings=")
        self._embedder.adopt()
        with self._backend.read() as sql:
            users = passages.users(sql)
        for user in users:
            upgrade(self._backend, user, sys.maxsize)
        if not (space := self._embedder.space()) or self._embed(users, space, sys.maxsize, progress) is None:
            raise ModelError("reindexing stopped, as the embedder failed or was replaced: search will catch up later")

    def _embed(self, users: Sequence[str], space: Space, limit: int, progress: Progress | None) -> int | None:
        """Return how many passages it embedded, or None if the embedder failed or was replaced."""
        done = total = 0
        if progress:
            with self._backend.read() as sql:
                owners = filter(None, (passages.owner_of(sql, user) for user in users))
                total = sum(min(limit, passages.count_after(sql, owner, owner.embedded)) for owner in owners)

        def advance(count: int) -> None:
            nonlocal done
            done += count
            if progress:
                progress(done, max(done, total))

        worked = all(self._vector_cache.catch_up(user, space, limit, advance) for user in users)
        return done if worked else None

    def closest_facts(self, user: str, facts: Facts, query: str, limit: int) -> Closest:
        """Entries of amounts go by keyword alone: there may be thousands, and their page's name has their meaning."""
        index = texts_of(facts)
        if not facts.visible or not query.strip():
            return Closest([], {})
        from earmark.search.ranking.fact_ranking import FactRanker, Meaning

        self._facts = self._facts or FactRanker()
        query, meaning = clipped(query), None
        terms = content_terms(query) - chatter()
        if embedded := self._embedded(query):
            meaning = Meaning(*embedded, lambda new: self._vector_cache.fact_vectors(user, embedded[0], new))
        best = self._facts.best((user, "facts"), terms, index.texts, meaning, limit)
        names = self._facts.best((user, "pages"), terms, index.names, meaning, limit) if index.names else []
        entries = (
            self._facts.best((user, "amounts"), terms, index.entry_texts, None, limit // 4) if index.entries else []
        )
        records = [(index.records[at], score) for at, score in best] + [
            (index.entries[at], score) for at, score in entries
        ]
        return Closest(sorted(records, key=lambda each: -each[1]), {index.names[at]: score for at, score in names})

    def prepare_facts(self, user: str) -> None:
        """Embed the facts that are new, so that the next request need not wait for it."""
        with self._backend.quick_read() as sql:
            facts = knowledge.facts(sql, Access(user).reads("facts"))
        self.closest_facts(user, facts, "facts", 1)  # Any query will do.

    def recall(
        self,
        access: Access,
        query: str,
        *,
        limit: int,
        max_chars: int | None = None,
        skip: Collection[str] = (),
        now: datetime,
    ) -> list[Excerpt]:
        """The best excerpt of each of the best messages, among those that `access` may read.

        `skip` holds ids of messages in its thread. `now` is in the user's time zone.
        """
        if limit <= 0 or not access.beyond_window or not query.strip():
            return []
        for name in _readable(access):
            self.catch_up(name, limit=_CATCH_UP)
        asked = read_query(query, now, brief=False)
        if not (extent := self._extent(access, asked, skip)):
            return []
        messages = min(limit, extent.size, limit if max_chars is None else max_chars // _TYPICAL_SHORT)
        with self._ranked(access, asked, extent, Wanted(messages, prefer_short=max_chars is not None)) as (sql, ranked):
            return choosing.best_of_each(sql, ranked, extent.here, limit, max_chars)

    def unasked(
        self, access: Access, message: str, *, tokens: int, opening: bool, skip: Collection[str] = (), now: datetime
    ) -> list[Excerpt]:
        """What is worth quoting beside a user's message, best first, in at most about `tokens`. Often nothing."""
        asked = read_query(message, now, brief=True)
        if not access.beyond_window or not (asked.subjects or (asked.periods and asked.stance == "recalling")):
            return []
        if not (extent := self._extent(access, asked, skip)):
            return []
        if extent.stale:
            for name in _readable(access):
                upgrade(self._backend, name, _UPGRADE_BEFORE_REQUEST)
            extent = self._extent(access, asked, skip) or extent
        rule = rule_for(asked, opening=opening, names_speaker=bool(extent.speakers))
        room = max(int(tokens * rule.share), min(tokens, _LEAST_ROOM))
        wanted = Wanted(min(room // _TYPICAL_TOKENS, extent.size, _MOST_UNASKED), prefer_short=True, rule=rule)
        with self._ranked(access, asked, extent, wanted) as (sql, ranked):
            return choosing.within(sql, ranked, extent.here, room)

    def _extent(self, access: Access, asked: Query, skip: Collection[str]) -> _Extent | None:
        """None if there is no passage to find."""
        with self._backend.quick_read() as sql:
            thread = threads.find(sql, access.thread_id) if access.thread_id is not None else None
            here = thread if thread and thread.user == access.user else None
            skipped = passages.of_messages(sql, here.key, skip) if here else {}
            owners = _owners(sql, access, here)
            size = sum(owner.passages for owner in owners)
            if size <= len(skipped):
                return None
            speakers = {each for owner in owners for each in passages.speakers(sql, owner, [*map(code, asked.terms)])}
        return _Extent(here, skip, skipped, size, speakers, any(owner.stale for owner in owners))

    @contextmanager
    def _ranked(
        self, access: Access, asked: Query, extent: _Extent, wanted: Wanted
    ) -> Iterator[tuple[Sql, list[Passage]]]:
        names = [term for term in asked.terms if code(term) in extent.speakers]
        text = without_names(asked.text, names) if 0 < len(names) < len(asked.terms) else asked.text
        embedded = self._embedded(text) if self._meaning_helps(asked, wanted.rule) else None
        with self._backend.read() as sql:
            with ExitStack() as stack:
                sources = [
                    Source(self._backend, sql, owner, view, stack.enter_context(self._by_meaning(sql, owner, embedded)))
                    for owner, view in _owners(sql, access, extent.here).items()
                ]
                lookup = Lookup(sql, sources, extent.skip, extent.skipped, wanted)
                ranked = lookup.best(asked, extent.speakers) if sources else []
            yield sql, ranked

    def _meaning_helps(self, asked: Query, rule: Rule | None) -> bool:
        """Embedding the query delays the request, so unasked recall does it only if a likeness could match."""
        if rule is None or self._embedder is None:
            return rule is None
        understood = not self._embedder.english_only or is_english(asked.text)
        return understood and rule.likeness <= 1 and not asked.only_dates

    def _embedded(self, query: str) -> tuple[Space, bytes] | None:
        space = self._embedder.space() if self._embedder and query.strip() else None
        vector = self._embedder.query(query) if self._embedder and space else None
        return (space, vector) if space and vector and any(vector) else None

    @contextmanager
    def _by_meaning(
        self, sql: Sql, owner: Owner, embedded: tuple[Space, bytes] | None
    ) -> Iterator[VectorSearch | None]:
        if self._embedder and embedded and self._embedder.current(sql, embedded[0]):
            with self._vector_cache.index(sql, owner) as index:
                yield VectorSearch(embedded[0], index, embedded[1]) if index else None
        else:
            yield None


def _readable(access: Access) -> list[str]:
    """Sorted, so that every search locks the owners' vectors in the same order."""
    return sorted({*access.owners, access.user})


def _owners(sql: Sql, access: Access, here: ThreadRow | None) -> dict[Owner, View]:
    """The owners that have passages, each with what `access` sees of them."""
    return {
        owner: View(here.key if here and name == access.user else 0, shared=name in access.owners)
        for name in _readable(access)
        if (owner := passages.owner_of(sql, name)) and owner.passages
    }
