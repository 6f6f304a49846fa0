"""The user's messages that still wait for the learner. Until it has read them, other threads see them as they are."""

from collections.abc import Collection

from earmark.access import Access, shared_name_of
from earmark.facts.records import Facts
from earmark.learning import batches
from earmark.stores import queue
from earmark.stores.backend import Sql
from earmark.text.messages import text_of
from earmark.types import Excerpt

_MOST, _CHARS = 40, 1_000


def unread(sql: Sql, access: Access, facts: Facts) -> list[Excerpt]:
    """Newest first. The run's own thread has its window and its summary instead."""
    owners: Collection[str] = [owner for owner in access.owners if not shared_name_of(owner)]
    rows = sorted(
        (row for owner in owners for row in queue.waiting(sql, owner, newest=2 * _MOST)), key=lambda r: r.said
    )
    elsewhere = [row for row in rows if row.for_model and row.thread_id != access.thread_id]
    found = []
    for each in reversed(batches.unread(sql, elsewhere[-_MOST:], facts) if elsewhere else []):
        message = each.entry.message
        if each.text[:_CHARS] == text_of(message)[:_CHARS]:  # Nothing in it is withheld.
            found.append(
                Excerpt(each.text[:_CHARS], str(message.id), each.thread.id, each.entry.time, "user", message.name)
            )
    return found
