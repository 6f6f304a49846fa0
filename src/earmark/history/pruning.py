"""Dropping idle threads."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta

from earmark import log
from earmark.access import shared_name_of
from earmark.database import Database
from earmark.errors import NotFoundError, UsageError
from earmark.history import forgetting
from earmark.history.forgetting import Removed
from earmark.learning import timing
from earmark.stores import queue, threads


def prune(
    database: Database, older_than: timedelta, *, dry_run: bool, progress: Callable[[int, int], None] | None
) -> Removed:
    """Each thread goes whole or not at all, and the disk is wiped once, at the end."""
    if not isinstance(older_than, timedelta) or older_than < timedelta(0):
        raise UsageError("older_than must be a timedelta that is not negative, such as timedelta(days=90)")
    since = database.now().timestamp() - older_than.total_seconds()
    with database.backend.read() as sql:
        # Shared knowledge is written once and then only read, so it always looks idle.
        idle = [each for each in threads.idle(sql, since) if not shared_name_of(each.user)]
    unread = set[int]()  # What a thread has yet to teach must not go with it.
    for owner in dict.fromkeys(each.user for each in idle):
        unread |= _would_stay_unread(database, owner) if dry_run else _unread_after_catching_up(database, owner)
    idle = [each for each in idle if each.key not in unread]
    if dry_run:
        return forgetting.removed([("threads", len(idle)), ("messages", sum(each.size for each in idle))])
    counts = Counter[str]()
    for done, thread in enumerate(idle, 1):
        with suppress(NotFoundError):
            counts += forgetting.delete_thread(database, thread.user, thread.id, keep_learned=True, idle_since=since)
        if progress:
            progress(done, len(idle))
    log.event("prune", None, None, **counts)
    # Also when nothing was idle, to finish the wipe of a run that was interrupted.
    return forgetting.purged(database, forgetting.removed(counts.items()))


def _unread_after_catching_up(database: Database, owner: str) -> set[int]:
    """The keys of the threads that still have messages for the learner."""
    timing.catch_up(database, owner)
    with database.backend.read() as sql:
        return {each.thread for each in queue.waiting(sql, owner) if each.for_model or each.state == "waiting"}


def _would_stay_unread(database: Database, owner: str) -> set[int]:
    """The same without reading anything, if no call to the learner were to fail."""
    with database.backend.read() as sql:
        rows = queue.waiting(sql, owner)
    if database.learners.uses_model(owner):
        return {each.thread for each in rows if each.retry_at > database.now().timestamp()}  # Set aside for now.
    return {each.thread for each in rows if each.for_model}
