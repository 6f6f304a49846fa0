"""Importing a file, a zip or a folder."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from earmark import access, log
from earmark.database import Database
from earmark.errors import FormatError
from earmark.facts import knowledge
from earmark.facts.checking import MAX_FACT_CHARS, MAX_NAME_CHARS, checked_label
from earmark.facts.revisions import Revision, Revisions, wording_of
from earmark.learning import timing
from earmark.stores import owners, queue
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


def import_path(
    database: Database,
    user: str,
    path: str | os.PathLike[str],
    *,
    learn: bool,
    progress: Progress | None,
    person: str | None = None,
) -> ImportReport:
    """Everything but learning and embedding. A damaged file does not keep a folder's other files out."""
    checked_path(database, path)
    report, mergers, before = ImportReport(), Mergers(database, user, learn=learn), _lasting(database, user)
    failures: list[FormatError] = []
    with ExitStack() as stack:
        sources = sources_in(Path(os.path.expanduser(path)), stack, report.unread)  # noqa: PTH111 - as in checked_path.
        people = People(sources, access.user_of(user), person)
        done, total, unknown = 0, sum(source.size for source in sources), 0

        def advance(read: int) -> None:
            if progress:
                progress("reading", done + read, total)

        for source in sources:
            try:
                found = _admitted(reading.read(source, advance), source.place, people)
                _merge(_with_facts(found, source.place, learn=learn), mergers, report)
            except reading.UnknownFormat as error:
                unknown += 1
                if len(sources) == 1:
                    raise
                report.skipped.append(Skipped(source.place, error.reason))
            except FormatError as error:
                failures.append(error)
            done += source.size
    if unknown == len(sources):
        raise FormatError(
            f"no JSON file in {path} holds chats: {report.skipped[0].place} is {report.skipped[0].reason}"
        )
    if failures:
        others = f"; {len(failures) - 1} more of the files failed" if failures[1:] else ""
        kept = len(report.added) + len(report.updated)
        raise FormatError(f"{failures[0]} (whole conversations imported: {kept}{others})") from failures[0]
    changed = [place[0].category for place, each in _lasting(database, user).items() if before.get(place) != each]
    report.preferences, report.facts = changed.count("preferences"), changed.count("facts")
    log.event("import", user, messages=report.messages, facts=report.facts, preferences=report.preferences)
    return report


def covered_by(database: Database, user: str) -> list[str]:
    """The owners that an import may have fed."""
    with database.backend.read() as sql:
        return owners.with_projects(sql, user)


def read_backlog(database: Database, user: str, progress: Progress | None) -> int:
    """Return how many facts the learner added or changed. If it fails, this warns, and the messages wait."""
    before = _lasting(database, user)
    for owner in covered_by(database, user):
        timing.catch_up(database, owner, partial(progress, "learning") if progress else None)
    return sum(before.get(place) != each for place, each in _lasting(database, user).items())


def leave_unread(database: Database, thread_ids: Iterable[str]) -> None:
    """Take these threads' waiting messages off the queue."""
    for thread in filter(None, map(database.find_thread, thread_ids)):
        with database.backend.write(thread.user) as sql:
            for row in queue.of_thread(sql, thread).values():
                if row.state == "waiting":
                    queue.remove(sql, thread.key, row.position, row.position + 1)


def embed(database: Database, user: str, progress: Progress | None) -> None:
    for owner in covered_by(database, user):
        database.search.catch_up(owner, progress=partial(progress, "embedding") if progress else None)


def _lasting(database: Database, user: str) -> dict[tuple[access.Namespace, str], Revisions]:
    with database.backend.read() as sql:
        return {
            (namespace, key): each
            for owner in owners.with_projects(sql, user)
            for namespace in access.namespaces(owner, None)
            for key, each in knowledge.load(sql, namespace).items()
        }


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
                Revision(text, "imported", found.time, about=(page,), wording=wording_of(text))
            ]
    yield from (Lasting({"facts": each}, project) for project, each in facts.items())
    if unwanted:
        yield Skipped(place, f"its memories ({unwanted:,}), which become facts only with --learn")


def _merge(results: Iterable[Found], mergers: Mergers, report: ImportReport) -> None:
    for found in results:
        match found:
            case Skipped():
                report.skipped.append(found)
            case Contents():
                reason = "declarations hold for all users here, so its values follow this database's own, if any"
                report.skipped += [Skipped(f"the declaration of {key!r}", reason) for key in mergers.begin(found)]
            case Lasting():
                mergers.of(found.project).lasting(found.items)
            case ImportedThread():
                outcome = mergers.of(found.project).conversation(found)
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
