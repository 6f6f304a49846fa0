"""When the queue is read. Call these outside any transaction."""

import asyncio
import warnings
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from itertools import pairwise

from earmark.database import Database
from earmark.errors import ModelError
from earmark.learning import intake, passes
from earmark.learning.batches import BATCH_TOKENS
from earmark.learning.passes import Consolidation, Pass, Progress
from earmark.learning.reader import Reader
from earmark.models.chat.wrappers import Model
from earmark.stores import queue
from earmark.stores.queue import Queued
from earmark.types import microseconds

BATCH_MESSAGES = 25  # Messages for a batch in steady chat.
IDLE_SECONDS = 300
URGENT_SECONDS = 60  # How long a call waits for a request to remember or forget to be read.
_SETTLE_SECONDS = 2  # Messages that are added in a burst are a backlog, which is cheaper to read in large batches.
_BURST = 200  # How many of the newest such messages are looked at.

# The reading of a plain request to remember or forget, which the call waits for once its reply is out.
UrgentRead = Future[None] | None


def before_reply(database: Database, owner: str) -> None:
    """Once a turn's message is stored."""
    if database.learners.uses_model(owner):
        _when_idle(database, owner)  # In case the turn fails.
    else:
        _read_locally(database, owner, before_reply=True)


def after_messages(database: Database, owner: str, *, burst: bool = False) -> UrgentRead:
    """After a turn, or a `burst` of added messages: start a batch if one is due."""
    if not database.learners.uses_model(owner):
        _read_locally(database, owner)
        return None
    with database.backend.quick_read() as sql:
        rows = queue.waiting(sql, owner, newest=_BURST if burst else BATCH_MESSAGES)
    if rows:
        _when_idle(database, owner)
    # A request that was made before this turn, or long ago, is only a part of the backlog.
    lately = microseconds(database.now()) - URGENT_SECONDS * 10**6
    just_said = [each for each in rows if each.said > lately] if burst else rows[-1:]
    if any(each.urgent for each in just_said):
        urgent_read: Future[None] = Future()
        urgent_read.set_running_or_notify_cancel()  # A caller who stops waiting does not stop the reading.
        database.learners.worker.schedule(urgent_read, 0, partial(_read_urgently, database, owner, urgent_read))
        return urgent_read
    if _is_due(rows):
        delay = _SETTLE_SECONDS if burst and sum(each.size for each in rows) < BATCH_TOKENS else 0
        database.learners.worker.schedule(("due", owner), delay, partial(_in_background, database, owner, idle=False))
    return None


def wait_for(urgent_read: UrgentRead) -> None:
    if urgent_read:
        with suppress(TimeoutError):
            urgent_read.result(URGENT_SECONDS)


async def await_for(urgent_read: UrgentRead) -> None:
    if urgent_read:
        await asyncio.wait([asyncio.wrap_future(urgent_read)], timeout=URGENT_SECONDS)


def _is_due(rows: Sequence[Queued]) -> bool:
    """Enough has gathered, the user has opened another thread, or they have come back to unread messages."""
    rows = [each for each in rows if not each.retry_at]
    if len(rows) >= BATCH_MESSAGES or sum(each.size for each in rows) >= BATCH_TOKENS:
        return True
    return any(
        (later.thread != earlier.thread and later.position <= 1) or later.said - earlier.said > IDLE_SECONDS * 10**6
        for earlier, later in pairwise(rows)
    )


def _when_idle(database: Database, owner: str, retry_at: float = 0) -> None:
    """Schedule a reading for when the user has been idle a while, or for `retry_at` if that is still to come."""
    delay = max(retry_at - database.now().timestamp(), 0) or IDLE_SECONDS
    database.learners.worker.schedule(("idle", owner), delay, partial(_in_background, database, owner, idle=True))


def _in_background(database: Database, owner: str, *, idle: bool, wait: bool = False) -> None:
    """If the user is `idle`, whatever waits is read. Otherwise only a batch that is still due is."""
    with passes.claimed(database, owner, wait=wait) as mine:
        with database.backend.quick_read() as sql:
            rows, retry_at = queue.waiting(sql, owner, newest=BATCH_MESSAGES), queue.progress(sql, owner).retry_at
        if not (rows and (reader := database.learners.reader(owner))):
            return
        if not mine or retry_at > database.now().timestamp():
            _when_idle(database, owner, retry_at)
        elif idle or _is_due(rows):
            try:
                Pass(database, owner, reader).run()
            except ModelError:  # `user.learning()` has the reason.
                with database.backend.quick_read() as sql:
                    retry_at = queue.progress(sql, owner).retry_at
                _when_idle(database, owner, retry_at)


def _read_urgently(database: Database, owner: str, urgent_read: Future[None]) -> None:
    try:
        _in_background(database, owner, idle=True, wait=True)
    finally:
        urgent_read.set_result(None)


def read_now(database: Database, owner: str, *, everything: bool = False, progress: Progress | None = None) -> None:
    """Read all that waits, or raise ModelError. `everything` includes the messages that a model has failed on."""
    with database.backend.quick_read() as sql:
        if not queue.waiting(sql, owner, newest=1):
            return
    if (reader := database.learners.reader(owner)) is None:
        _read_locally(database, owner, wait=True, progress=progress)
        return
    with passes.claimed(database, owner, wait=True):
        Pass(database, owner, reader, progress).run(everything=everything)


def catch_up(database: Database, owner: str, progress: Progress | None = None) -> None:
    """Like `read_now`, for a caller that can go on with what is known."""
    try:
        read_now(database, owner, progress=progress)
    except ModelError as error:
        warnings.warn(str(error), RuntimeWarning, stacklevel=4)


def honour_forgets(database: Database, owner: str, thread_id: str) -> None:
    """Before a thread is deleted: rules read its requests to forget that still wait, since no learner ever will."""
    with database.backend.quick_read() as sql:
        rows = [each for each in queue.waiting(sql, owner) if each.urgent and each.thread_id == thread_id]
    if rows:
        from earmark.learning.local import reading as local

        local.read_forgets(database, rows)


def consolidate(database: Database, owner: str, model: Model) -> Consolidation:
    with passes.claimed(database, owner, wait=True):
        with database.backend.write(owner) as sql:
            intake.enqueue_unread(database, sql, owner)
        return Pass(database, owner, Reader(model)).run(everything=True)


def _read_locally(
    database: Database, owner: str, *, before_reply: bool = False, wait: bool = False, progress: Progress | None = None
) -> None:
    from earmark.learning.local import reading as local  # With a learner, none of the local path is imported.

    local.read_waiting(database, owner, before_reply=before_reply, wait=wait, progress=progress)
