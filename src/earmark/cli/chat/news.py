"""What has been learned since the chat last said so. A learner works in the background, and may finish at any time."""

import time
from collections.abc import Iterator

from earmark.access import Access
from earmark.cli.listings import remembered
from earmark.cli.terminal import one_line
from earmark.database import Database
from earmark.facts import knowledge
from earmark.facts.records import Record
from earmark.facts.revisions import FORGOTTEN
from earmark.stores import queue

_LEARNED = ("model", "user", "tool")  # A change by hand is reported by its own command.


class News:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._began, self._began_at = time.time_ns() // 1000, database.now()
        self._told: set[object] = set()

    def lines(self, access: Access) -> list[str]:
        with self._database.backend.read() as sql:
            facts, error = knowledge.facts(sql, access.reads("facts")), queue.progress(sql, access.user).error
            refused = [each for each in queue.refusals(sql, access.user) if each.time >= self._began_at]
        found = [each for record in facts.records for each in self._changes(record)]
        found += [(each, one_line(f"Not saved: {one_line(each.text, 80)} ({each.reason})")) for each in refused]
        found += [(error, one_line(f"Some messages wait unread: {error}"))] if error else []
        fresh = [line for key, line in dict(found).items() if key not in self._told]
        self._told.update(key for key, _ in found)
        return fresh

    def _changes(self, record: Record) -> Iterator[tuple[object, str]]:
        for span in record.spans:
            text = str(span.first.value)
            for each in (*span.tellings, *filter(None, [span.ending])):
                if (each.saved or 0) < self._began or each.source not in _LEARNED:
                    continue
                if each is not span.ending:
                    yield (each.sources, text), remembered(text, lasting=record.namespace.thread_id is None)
                elif each.mark == FORGOTTEN:
                    hint = "The messages that hold it stay; /forget erases those for good."
                    yield (each.sources, record.id), f"No longer remembered: {one_line(text, 200)} {hint}"
                else:
                    how = "Done" if each.ends == "done" else "No longer current"
                    yield (each.sources, record.id), f"{how}: {one_line(text, 200)}"
