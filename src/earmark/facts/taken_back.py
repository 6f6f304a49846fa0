"""The one record of what was taken back. Whatever was said before that stays out, however late it arrives.

It holds keyed digests: of a forgotten text, of the ways to recognize a removed fact, and of an undone or deleted turn.
"""

import hashlib
from collections.abc import Callable, Iterable, Iterator

from earmark.access import user_of
from earmark.facts.revisions import Revision
from earmark.lazy import cached_property
from earmark.stores import settings
from earmark.stores import taken_back as stored
from earmark.stores.backend import Sql
from earmark.stores.taken_back import Trace, TraceKind
from earmark.text.ids import page_key
from earmark.text.matching import Span, runs_of, spelling
from earmark.text.terms import content_terms
from earmark.text.tokens import is_common_word


class TakenBack:
    """One owner's record, within one transaction. `said` is always a place in the order of saying."""

    def __init__(self, sql: Sql, owner: str) -> None:
        self._sql, self._owner, self._user = sql, owner, user_of(owner)

    @cached_property
    def _key(self) -> bytes:
        return settings.digest_key(self._sql)

    def _digest(self, *parts: object) -> str:
        return hashlib.blake2b(ascii((self._user, *parts)).encode(), key=self._key, digest_size=12).hexdigest()

    def _note(self, kind: TraceKind, digests: Iterable[str], said: int, size: int = 0, request: str = "") -> None:
        owner = self._digest(self._owner)
        stored.add(self._sql, self._user, [Trace(owner, kind, each, size, said, request) for each in digests])

    def _since(self, kind: TraceKind, said: int) -> list[Trace]:
        """What a user takes back is taken back in their projects too."""
        traces = stored.since(self._sql, self._user, kind, said)
        owners = {self._digest(self._owner), self._digest(self._user)} if traces else ()
        return [each for each in traces if each.owner in owners]

    def note_text(self, text: str, said: int) -> None:
        if words := spelling(text):
            self._note("text", [self._digest(words)], said, len(words.replace(" ", "")))

    def note_fact(self, values: Iterable[Revision], said: int, request: tuple[object, object] | None = None) -> None:
        """`request` has the thread and id of the message that asked to forget it."""
        with_words = (each for each in values if each.value is not None)
        digests = {self._digest(*signature) for each in with_words for signature in _signatures(each)}
        self._note("fact", digests, said, request=self._digest(*request) if request else "")

    def note_turns(self, turns: Iterable[tuple[str, str]], said: int) -> None:
        """Each is known by its thread's id and the user's text, or by its message's id and no text."""
        self._note("turn", {self._digest(id_, text.strip()) for id_, text in turns}, said)

    def withdraw(self, requests: Iterable[tuple[str, str]]) -> None:
        """For requests to forget that are undone."""
        stored.withdraw(self._sql, self._user, [self._digest(*each) for each in requests])

    def texts(self, said: int) -> Callable[[str], list[Span]]:
        """A function that finds, in a folded text, all that has been forgotten since `said`."""
        traces = self._since("text", said)
        sizes, digests = {each.size for each in traces}, {each.digest for each in traces}

        def find(text: str) -> list[Span]:
            return [span for span, words in runs_of(text, sizes) if self._digest(words) in digests]

        return find

    @cached_property
    def forgets(self) -> list[int]:
        """The places where texts were forgotten, in order."""
        return sorted(each.said for each in self._since("text", 0))

    def has_fact(self, revision: Revision) -> bool:
        """Whether it gives a fact that was taken back after it was said."""
        gone = {each.digest for each in self._since("fact", revision.order)} if revision.value is not None else None
        return bool(gone and any(self._digest(*signature) in gone for signature in _signatures(revision)))

    @cached_property
    def _facts(self) -> dict[str, int]:
        return {each.digest: each.said for each in sorted(self._since("fact", 0), key=lambda each: each.said)}

    @property
    def has_any_fact(self) -> bool:
        return bool(self._facts)

    def place_of(self, words: str) -> int | None:
        """The last place where a fact with these words was taken back."""
        return self._facts.get(self._digest(*_words(words), None))

    def has_turn(self, id_: str, text: str = "") -> bool:
        return bool(self._turns) and self._digest(id_, text.strip()) in self._turns

    @cached_property
    def _turns(self) -> set[str]:
        return {each.digest for each in self._since("turn", 0)}


def _words(text: str) -> list[str]:
    return sorted(content_terms(text) - {"user"}) or [text.casefold()]


def _signatures(revision: Revision) -> Iterator[tuple[object, ...]]:
    """The ways to recognize a fact again: by its text, by its quote, or by a page and the names in a short text."""
    # Two coffees at one price are two amounts, and one event on two days is two events.
    occasion = {"amount": revision.time, "event": revision.date}.get(revision.kind)
    when, words = occasion and occasion.isoformat(), _words(str(revision.value))
    yield *words, when
    if revision.kind != "fact":  # One quote often gives a whole list.
        return
    if len(quoted := _words(revision.quote or "")) > 1:
        yield *quoted, when
    for page in {*map(page_key, revision.about)} - {"general"}:
        # "Lives in Cork" and "Home is in Cork" are one fact on the page "home": a name, and at most one other word.
        own = [each for each in words if each not in content_terms(page)]
        names = [each for each in own if not is_common_word(each)]
        if names and len(own) <= len(names) + 1:
            yield (page, revision.speaker), *names
