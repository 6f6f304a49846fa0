"""Thread locks for an agent that Earmark does not run, and so sees only step by step."""

import asyncio
import threading
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field

from earmark.stores.backend import Lease
from earmark.stores.locks import POLL, Claim, Locks

# No hook fires when a run pauses at an interrupt or its stream is dropped, so a lock lapses this long after a step.
_LINGER = 1.0


@dataclass
class Run:
    """One run's hold on its thread."""

    identity: object
    thread_id: str
    claim: Claim
    lease: Lease | None = None
    steps: int = 0
    over: bool = False
    begun: bool = False
    reply_id: str | None = None
    refusal: Exception | None = None
    timer: threading.Timer | None = None
    mutex: threading.Lock = field(default_factory=threading.Lock)

    def attempt(self) -> bool:
        with self.mutex:
            if self.steps and not self.lease:
                self.lease = self.claim.attempt()
            return self.lease is not None


class HostedLocks:
    def __init__(self, locks: Locks) -> None:
        self._locks = locks
        self._runs: dict[tuple[int, str], Run] = {}
        self._mutex = threading.Lock()

    @contextmanager
    def step(self, identity: object, thread_id: str) -> Iterator[Run]:
        """`identity` is any object that the steps of one run share. Setting `over` frees the lock at the step's end."""
        run, failed = self._enter(identity, thread_id), True
        try:
            while not run.attempt():
                time.sleep(POLL)
            yield run
            failed = False
        finally:
            self._leave(run, failed)

    @asynccontextmanager
    async def astep(self, identity: object, thread_id: str) -> AsyncIterator[Run]:
        run, failed = self._enter(identity, thread_id), True
        try:
            while not await asyncio.to_thread(run.attempt):
                await asyncio.sleep(POLL)
            yield run
            failed = False
        finally:
            await asyncio.shield(asyncio.to_thread(self._leave, run, failed))

    def _enter(self, identity: object, thread_id: str) -> Run:
        with self._mutex:
            run = self._runs.setdefault(
                (id(identity), thread_id), Run(identity, thread_id, self._locks.claim(thread_id))
            )
            run.steps += 1
            if run.timer:
                run.timer.cancel()
            return run

    def _leave(self, run: Run, failed: bool) -> None:
        with self._mutex:
            run.steps -= 1
            run.over |= failed
            if not (run.steps or run.over):
                run.timer = threading.Timer(_LINGER, self._free, [run])
                run.timer.daemon = True
                run.timer.start()
                return
        self._free(run)

    def _free(self, run: Run) -> None:
        with self._mutex:
            key = id(run.identity), run.thread_id
            if run.steps or self._runs.get(key) is not run:
                return
            del self._runs[key]
        with run.mutex:
            run.claim.release()
