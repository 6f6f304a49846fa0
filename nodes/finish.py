"""Ends a turn."""

from functools import partial

from earmark.database import Database
from earmark.learning import timing
from earmark.nodes.run import Run

_IN_TURN, _IN_JOB = 64, 16  # Passages to embed. `close` waits for one job.


def finish(database: Database, run: Run) -> timing.UrgentRead:
    """After a run's last step, while it still holds the thread: work that the request need not wait for."""
    urgent_read = timing.after_messages(database, run.user)
    if not database.learners.worker.has(("embed", run.user)):
        _embed(database, run.user, _IN_TURN)
    database.checkpointer.thin(run.thread_id, database.keep_checkpoints)
    return urgent_read


def _embed(database: Database, owner: str, limit: int) -> None:
    """What is over the limit, as of a large message, is left to the background: later turns must not wait for it."""
    if database.search.catch_up(owner, limit=limit):
        database.learners.worker.schedule(("embed", owner), 0, partial(_embed, database, owner, _IN_JOB))
