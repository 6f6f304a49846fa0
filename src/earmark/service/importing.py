"""Importing a file, a zip or a folder."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from earmark.core.errors import FormatError
from earmark.core.revisions import Revisions
from earmark.importers import reading
from earmark.importers.records import Contents, Conversation, Lasting, Skipped
from earmark.importers.sources import Source, sources_in
from earmark.service import knowledge
from earmark.service.exporting import checked_path
from earmark.service.merging import Merger
from earmark.service.services import Services

# Called with "reading" and bytes, then with "embedding" and passages: how many are done, and of how many.
Progress = Callable[[str, int, int], None]


@dataclass
class ImportReport:
    added: list[str] = field(default_factory=list)  # The ids of new threads.
    updated: list[str] = field(default_factory=list)  # The ids of threads that gained something.
    unchanged: int = 0  # Conversations that were here already.
    messages: int = 0
    preferences: int = 0  # Lasting ones that are new or have new revisions.
    facts: int = 0
    left_out: int = 0  # Messages that were hidden, empty or on another branch.
    skipped: list[Skipped] = field(default_factory=list)


def import_path(
    services: Services, user: str, path: str | os.PathLike[str], *, learn: bool, progress: Progress | None
) -> ImportReport:
    """Everything but the embedding. A damaged file does not keep a folder's other files out."""
    checked_path(services, path)
    report, merger, before = ImportReport(), Merger(services, user, learn=learn), _lasting(services, user)
    failures: list[FormatError] = []
    with ExitStack() as stack:
        sources = sources_in(Path(os.path.expanduser(path)), stack)  # noqa: PTH111 - as in checked_path.
        done, total, unknown = 0, sum(source.size for source in sources), 0

        def advance(read: int) -> None:
            if progress:
                progress("reading", done + read, total)

        for source in sources:
            try:
                _import_source(source, merger, report, advance)
            except reading.UnknownFormat:
                unknown += 1
                if len(sources) == 1:
                    raise
                report.skipped.append(Skipped(source.place, reading.UNKNOWN))
            except FormatError as error:
                failures.append(error)
            done += source.size
    if unknown == len(sources):
        raise FormatError(f"each JSON file in {path} is {reading.UNKNOWN}: give one of those")
    if failures:
        others = f"; {len(failures) - 1} more of the files failed" if failures[1:] else ""
        kept = len(report.added) + len(report.updated)
        raise FormatError(f"{failures[0]} (whole conversations imported: {kept}{others})") from failures[0]
    report.preferences, report.facts = (
        sum(old.get(key) != each for key, each in new.items())
        for old, new in zip(before, _lasting(services, user), strict=True)
    )
    return report


def embed(services: Services, user: str, progress: Progress | None) -> None:
    services.search.catch_up(user, progress=partial(progress, "embedding") if progress else None)


def _lasting(services: Services, user: str) -> list[dict[str, Revisions]]:
    with services.backend.read() as sql:
        return [knowledge.load(sql, shelf) for shelf in knowledge.shelves(user, None)]


def _import_source(source: Source, merger: Merger, report: ImportReport, advance: Callable[[int], None]) -> None:
    for found in reading.read(source, advance):
        match found:
            case Skipped():
                report.skipped.append(found)
            case Contents():
                merger.begin(found)
            case Lasting():
                merger.lasting(found.shelves)
            case Conversation():
                outcome = merger.conversation(found)
                report.messages += outcome.messages
                report.left_out += found.left_out
                if outcome.new:
                    report.added.append(outcome.thread_id)
                elif outcome.messages or outcome.restated:
                    report.updated.append(outcome.thread_id)
                else:
                    report.unchanged += 1
