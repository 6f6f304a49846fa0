"""Importing a file, a zip or a folder."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from pathlib import Path

from earmark import access, log
from earmark.database import Database
from earmark.errors import FormatError
from earmark.facts import knowledge
from earmark.facts.checking import MAX_FACT_CHARS, MAX_NAME_CHARS, checked_label
from earmark.facts.revisions import REMOVED, Revision, Revisions, wording_of
from earmark.learning import status, timing
from earmark.stores import owners, queue
from earmark.stores.queue import Queued
from earmark.text.ids import storable
from earmark.text.secrets import holds_secret
from earmark.transfer.exporting import checked_path
from earmark.transfer.formats import reading
from earmark.transfer.formats.records import Contents, Found, ImportedThread, Lasting, Remembered, Skipped
from earmark.transfer.formats.sources import sources_in
from earmark.transfer.merging import Mergers
from earmark.transfer.people import People

# Called with "reading" and bytes, "learning" and messages, then "embedding" and passages: how many are done,
# and of how many.
Progress = Callable[[str, int, int], None]
_Saved = dict[tuple[access.Namespace, str], Revisions]  # Facts and preferences, by namespace and key.


@dataclass
class ImportReport:
    """`added`, `updated` and `threads` hold thread ids. `skipped` and `unread` give each `place` and `reason`."""

    added: list[str] = field(default_factory=list)  # The ids of new threads.
    updated: list[str] = field(default_factory=list)  # The ids of threads that gained something.
    unchanged: int = 0  # Conversations that were here already.
    messages: int = 0
    preferences: int = 0  # Lasting ones that are new or have new revisions.
    facts: int = 0
    left_out: int = 0  # Messages that were hidden, empty, on another branch or written by the program.
    skipped: list[Skipped] = field(default_factory=list)  # What was read and not imported.
    parts_left_out: Counter[str] = field(default_factory=Counter)  # Of messages, by kind: reasoning, images and such.
    threads: list[str] = field(default_factory=list)  # The ids of all that the files hold, changed or not.
    unread: list[Skipped] = field(default_factory=list)  # The other files in a zip or folder.


class Import:
    """One import into a user's memory. Its steps are `read`, then `learn` or `leave_unread`, then `embed`."""

    def __init__(self, database: Database, user: str, *, learn: bool) -> None:
        self._database = database
        self._user = user
        self._learn = learn
        self._mergers = Mergers(database, user, learn=learn)
        self._queued: list[tuple[str, Queued]] = []  # Each with its owner.
        self.report = ImportReport()

    def read(self, path: str | os.PathLike[str], progress: Progress | None, person: str | None) -> None:
        """A damaged file does not keep a folder's other files out."""
        checked_path(self._database, path)
        report, before = self.report, self._lasting()
        failures: list[FormatError] = []
        with ExitStack() as stack:
            expanded = Path(os.path.expanduser(path))  # noqa: PTH111 - as in checked_path.
            sources = sources_in(expanded, stack, report.unread)
            people = People(sources, access.user_of(self._user), person)
            done, total, unknown = 0, sum(source.size for source in sources), 0

            def advance(read: int) -> None:
                if progress:
                    progress("reading", done + read, total)

            for source in sources:
                try:
                    admitted = _admitted(reading.read(source, advance), source.place, people)
                    for found in _with_facts(admitted, source.place, learn=self._learn):
                        self._merge(found)
                except reading.UnknownFormat as error:
                    unknown += 1
                    if len(sources) == 1:
                        raise
                    report.skipped.append(Skipped(source.place, error.reason))
                except FormatError as error:
                    failures.append(error)
                done += source.size
        if unknown == len(sources):
            first = report.skipped[0]
            raise FormatError(f"no JSON file in {path} holds chats: {first.place} is {first.reason}")
        if failures:
            others = f"; {len(failures) - 1} more of the files failed" if failures[1:] else ""
            kept = len(report.added) + len(report.updated)
            raise FormatError(f"{failures[0]} (whole conversations imported: {kept}{others})") from failures[0]
        changed = self._changed_since(before)
        report.preferences, report.facts = changed["preferences"], changed["facts"]
        log.event("import", self._user, messages=report.messages, facts=report.facts, preferences=report.preferences)

    def _merge(self, found: Found) -> None:
        report = self.report
        match found:
            case Skipped():
                report.skipped.append(found)
            case Contents():
                reason = "declarations hold for all users here, so its values follow this database's own, if any"
                report.skipped += [Skipped(f"the declaration of {key!r}", reason) for key in self._mergers.begin(found)]
            case Lasting():
                self._mergers.of(found.project).lasting(found.items)
            case ImportedThread():
                merger = self._mergers.of(found.project)
                outcome = merger.conversation(found)
                self._queued += [(merger.owner, row) for row in outcome.queued]
                report.threads.append(outcome.thread_id)
                report.messages += outcome.messages
                report.left_out += found.left_out
                report.parts_left_out += found.parts_left_out
                if outcome.new:
                    report.added.append(outcome.thread_id)
                elif outcome.messages or outcome.restated:
                    report.updated.append(outcome.thread_id)
                else:
                    report.unchanged += 1

    def estimate(self) -> status.Estimate:
        """About what `learn` will take."""
        return status.estimate(self._database, self._owners())

    def learn(self, progress: Progress | None) -> int:
        """Return how many facts the learner added or changed. If it fails, this warns, and the messages wait."""
        before = self._lasting()
        for owner in self._owners():
            timing.catch_up(self._database, owner, partial(progress, "learning") if progress else None)
        return self._changed_since(before).total()

    def leave_unread(self) -> None:
        """Take off the learner's queue what this import put there. Importing again puts it back."""
        for owner, rows in groupby(self._queued, lambda pair: pair[0]):
            with self._database.backend.write(owner) as sql:
                for _, row in rows:
                    if queue.still_wait(sql, [row]):
                        queue.remove(sql, row.thread, row.position, row.position + 1)

    def embed(self, progress: Progress | None) -> None:
        for owner in self._owners():
            self._database.search.catch_up(owner, progress=partial(progress, "embedding") if progress else None)

    def _owners(self) -> list[str]:
        """Those that the import may have fed."""
        with self._database.backend.read() as sql:
            return owners.with_projects(sql, self._user)

    def _lasting(self) -> _Saved:
        with self._database.backend.read() as sql:
            return {
                (namespace, key): history
                for owner in owners.with_projects(sql, self._user)
                for namespace in access.namespaces(owner, None)
                for key, history in knowledge.load(sql, namespace).items()
            }

    def _changed_since(self, before: _Saved) -> Counter[str]:
        """How many lasting items of each category are new or have new revisions."""
        now = [pair for pair in self._lasting().items() if any(each.mark != REMOVED for each in pair[1])]
        return Counter(
            namespace.category for (namespace, key), history in now if before.get((namespace, key)) != history
        )


def _admitted(results: Iterable[Found], place: str, people: People) -> Iterator[Found]:
    others: Counter[str] = Counter()
    for found in results:
        if isinstance(found, ImportedThread | Remembered) and found.person and not people.admits(found.person):
            others[found.person.id] += 1
        else:
            yield found
    for person, number in others.items():
        whose = f"{number:,} of {person!r}" if person else f"{number:,} of nobody named"
        yield Skipped(f"{place}, {whose}", "one import takes one person's chats and memories: choose with --person ID")


def _with_facts(results: Iterable[Found], place: str, *, learn: bool) -> Iterator[Found]:
    """Another product's memories become facts that are marked as imported."""
    facts: dict[str | None, dict[str, Revisions]] = defaultdict(dict)  # By project.
    unwanted = 0
    for found in results:
        if not isinstance(found, Remembered):
            yield found
        elif not learn:
            unwanted += 1
        elif len(found.text) > MAX_FACT_CHARS:
            yield Skipped(found.place, f"a memory of over {MAX_FACT_CHARS:,} characters: split it")
        elif holds_secret(found.text) or holds_secret(f"{found.heading}: {found.text}"):
            yield Skipped(found.place, "a memory that holds a secret, such as a password")
        else:
            text = storable(f"{found.heading}: {found.text}" if found.listed and found.heading else found.text).strip()
            page = checked_label(found.heading.strip()[:MAX_NAME_CHARS] or "imported")
            facts[found.project][found.key] = [
                Revision(text, "imported", found.time, about=(page,), expires=found.expires, wording=wording_of(text))
            ]
    yield from (Lasting({"facts": each}, project) for project, each in facts.items())
    if unwanted:
        yield Skipped(place, f"its memories ({unwanted:,}), which become facts only with --learn")
