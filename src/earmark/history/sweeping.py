"""One pass over an owner's data, in search of a text to forget."""

from collections import Counter
from dataclasses import dataclass, field

from langchain_core.messages import HumanMessage

from earmark.access import Namespace, namespaces
from earmark.context import receipts
from earmark.database import Database
from earmark.facts import saving
from earmark.facts.revisions import Revision, Revisions
from earmark.facts.taken_back import TakenBack
from earmark.history import changes, edits
from earmark.history.redact import Needle, without_notes
from earmark.stores import journal, places, queue, transcript
from earmark.stores.backend import Sql
from earmark.stores.threads import ThreadRow
from earmark.text.matching import quotes
from earmark.text.messages import full_text, text_of
from earmark.types import Json

_NO_WORDS = ("cursor", "receipt")  # Keys of the state. The few words in a receipt are found in the journal's copy.


@dataclass
class Sweep:
    """It counts the matches, and removes them if `apply` is set."""

    database: Database
    needle: Needle
    apply: bool
    # What is left of each user message that held the text, by thread and message id.
    left: dict[tuple[str | None, str | None], str]
    examples: int | None = 0  # How many matches to keep the words of. None keeps all.
    counts: Counter[str] = field(default_factory=Counter)
    matches: list[tuple[str, str]] = field(default_factory=list)

    def found(self, place: str, text: str) -> None:
        self.counts[place] += 1
        if self.examples is None or len(self.matches) < self.examples:
            self.matches.append((place, self.needle.around(text)))

    def lasting(self, sql: Sql, user: str) -> None:
        for namespace in namespaces(user, None):
            self._namespace(sql, namespace)
        self._rows(sql, user)
        if self.apply:
            self.database.search.drop_fact_vectors(sql, user)
            queue.drop_refusals_and_error(sql, user)

    def _rows(self, sql: Sql, whose: str | ThreadRow) -> None:
        self.counts.update(places.forget(self.database.backend, sql, whose, self.needle.found_in, apply=self.apply))

    def _namespace(self, sql: Sql, namespace: Namespace) -> None:
        def words(key: str, revision: Revision) -> list[str]:
            return revision.words(key if namespace.category == "preferences" else None)

        def change(key: str, before: Revisions) -> Revisions:
            hits = [each for each in before if self.needle.found_in(words(key, each)) or self._unfounded(each)]
            if hits:
                self.found(namespace.category, words(key, hits[-1])[0])
            if hits and self.apply and namespace.category == "facts":
                said = queue.next_said(sql, namespace.user, self.database.now())
                TakenBack(sql, namespace.user).note_fact(hits, said)
            # The revision is emptied, not deleted, so that forgetting a home does not bring back the one before it.
            after = [each.emptied() if each in hits else each for each in before]
            return after if self.apply else before

        saving.rewrite(sql, namespace, change)

    def _unfounded(self, revision: Revision) -> bool:
        """Whether the words that it quotes are gone from their message, as when they were a part of the text."""
        left = self.left.get((revision.thread_id, revision.message_id))
        return left is not None and not quotes(left, revision.quote or "")

    def thread(self, sql: Sql, thread: ThreadRow) -> None:
        """If anything in the thread holds the text, its checkpoints are replaced too."""
        before = self.counts.total()
        for text in filter(self.needle.found_in, (thread.title, thread.name)):
            self.found("titles", str(text))
        turns = self._messages(sql, thread)
        self._rows(sql, thread)
        for namespace in namespaces(thread.user, thread.id):
            self._namespace(sql, namespace)
        history, counts = changes.without(journal.changes(sql, thread), self.needle, turns)
        self.counts.update(counts)
        for position, receipt in journal.receipts(sql, thread).items():
            if (clean := receipts.without_text(receipt, self.needle.found_in)) is not receipt:
                self.counts["receipts"] += 1
                if self.apply:
                    journal.put_receipt(sql, thread, position, clean)
        checkpointer = self.database.checkpointer
        if self.counts.total() == before and not self.needle.found_in(checkpointer.contents(thread.id, _NO_WORDS)):
            return
        self.counts["checkpoints"] += checkpointer.count(thread.id)
        if self.apply:
            thread.title = self.needle.scrubbed(thread.title)
            thread.name = None if self.needle.found_in(thread.name) else thread.name
            edits.set_journal(sql, thread, history)
            edits.restart(self.database, sql, thread, self._state)

    def _state(self, state: Json) -> Json:
        return {key: self.needle.scrubbed(value) for key, value in state.items()}

    def _messages(self, sql: Sql, thread: ThreadRow) -> list[range]:
        """Return the positions of each turn that held the text, from the first message that did."""
        turns: list[range] = []
        first_hit = None
        for entry in transcript.entries(sql, thread):
            if isinstance(entry.message, HumanMessage) and first_hit is not None:
                turns.append(range(first_hit, entry.position))
                first_hit = None
            clean = self.needle.scrubbed(entry.message)
            if clean is not entry.message:
                self.found("messages", full_text(entry.message))
                first_hit = entry.position if first_hit is None else first_hit
                if isinstance(clean, HumanMessage):
                    self.left[thread.id, clean.id] = text_of(clean)
            if self.apply and first_hit is not None and (clean := without_notes(clean)) is not entry.message:
                edits.overwrite(self.database, sql, thread, entry, clean)
        return turns if first_hit is None else [*turns, range(first_hit, thread.size)]
