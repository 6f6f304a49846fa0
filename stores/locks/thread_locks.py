"""Taking turns on a thread."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar

from earmark.errors import UsageError
from earmark.stores.backend import Backend
from earmark.stores.checkpoints.unguarded import UnguardedRuns
from earmark.stores.locks.claim import Check, Claim
from earmark.stores.locks.leases import POLL, Lease
from earmark.stores.locks.step_locks import StepLocks
from earmark.workers import in_worker

_inside: ContextVar[Sequence[tuple["Locks", str]]] = ContextVar("earmark_inside")


def _nothing() -> None:
    pass


class Locks:
    def __init__(self, backend: Backend, wait: float) -> None:
        self._backend = backend
        self._wait = wait
        self.steps = StepLocks(self.claim, UnguardedRuns(backend))

    @contextmanager
    def inside(self, thread_id: str) -> Iterator[None]:
        """Mark code that runs under this thread's lock. If it asked for the lock again, it would wait for itself."""
        mark = [(self, thread_id)]
        token = _inside.set(mark)
        try:
            yield
        finally:
            mark.clear()  # A task that was started in the block inherits the mark, and may outlive the block.
            _inside.reset(token)

    def check_outside(self, thread_id: str) -> None:
        if (self, thread_id) in _inside.get(()):
            raise UsageError(
                f"a tool cannot run or change thread {thread_id!r}, which is running it: use another thread"
            )

    def claim(self, thread_id: str, before_waiting: Check = _nothing) -> Claim:
        self.check_outside(thread_id)
        return Claim(self._backend, thread_id, self._wait, before_waiting)

    @contextmanager
    def hold(self, thread_id: str, before_waiting: Check = _nothing) -> Iterator[Lease]:
        claim = self.claim(thread_id, before_waiting)
        try:
            while (lease := claim.attempt()) is None:
                time.sleep(POLL)
            yield lease
        finally:
            claim.release()

    @asynccontextmanager
    async def ahold(self, thread_id: str, before_waiting: Check = _nothing) -> AsyncIterator[Lease]:
        """It waits on the event loop. Waiting in worker threads could leave none for the lock's holder."""
        claim = self.claim(thread_id, before_waiting)
        try:
            while (lease := await in_worker(claim.attempt)) is None:
                await asyncio.sleep(POLL)
            yield lease
        finally:
            await asyncio.shield(in_worker(claim.release))
