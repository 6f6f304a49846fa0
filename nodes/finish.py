"""Ends a turn."""

from earmark.database import Database
from earmark.learning import timing
from earmark.nodes.run import Run


def finish(database: Database, run: Run) -> timing.Promise:
    """After a run's last step, while it still holds the thread: work that the request need not wait for."""
    promise = timing.after_messages(database, run.user)
    database.search.catch_up(run.user, limit=64)
    database.checkpointer.thin(run.thread_id, database.keep_checkpoints)
    return promise
