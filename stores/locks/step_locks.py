"""Thread locks for a host agent. Earmark does not run its loop, and so sees it only one step at a time."""

import asyncio
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass

from earmark.errors import EarmarkError, StorageError
from earmark.stores.checkpoints.unguarded import UnguardedRuns
from earmark.stores.locks.claim import Claim
from earmark.stores.locks.leases import POLL, Lease, fenced
from earmark.stores.locks.process_forks import ForkAware
from earmark.workers import in_worker

# No hook fires when a run pauses at an interrupt or its stream is dropped, so a lock lapses this long after a step.
_LINGER = 1.0


@dataclass
class Hold:
    """One run's hold on its thread."""

    identity: object
    thread_id: str
    agent: str
    claim: Claim
    lease: Lease | None = None
    steps: int = 0  # How many are running.
    saves: int = 0  # How many checkpoints wait to be saved.
    active: float = 0  # When the last of either ended, on the monotonic clock.
    stale: bool = False  # Whether the thread changed while the lock had lapsed.
    over: bool = False
    begun: bool = False  # Whether the model has been called.
    reply_id: str | None = None
    refusal: Exception | None = None
    timer: threading.Timer | None = None

    def check(self) -> None:
        if self.stale:
            raise StorageError(
                f"another turn, an undo or a forget changed thread {self.thread_id!r} between two steps of this run:"
                " send the message again"
            )


class StepLocks(ForkAware):
    def __init__(self, claim: Callable[[str], Claim], runs: UnguardedRuns) -> None:
        self._claim = claim
        self.runs = runs
        self.in_use = False  # Whether any middleware has been built on this database.
        self.in_child()
        self.watch_forks()

    def in_child(self) -> None:
        self._holds: dict[tuple[int, str, str], Hold] = {}
        self._mutex = threading.Lock()

    @contextmanager
    def step(self, identity: object, thread_id: str, agent: str = "") -> Iterator[Hold]:
        """`identity` is any object that the steps of one run share. Its agents take turns, told apart by `agent`.

        Setting `over` on the hold frees the lock at the step's end.
        """
        hold, failed = self._enter(identity, thread_id, agent), True
        try:
            while not (hold.lease or self._attempt(hold)):
                time.sleep(POLL)
            with fenced(hold.lease):
                yield hold
            failed = False
        finally:
            self._leave(hold, failed)

    @asynccontextmanager
    async def astep(self, identity: object, thread_id: str, agent: str = "") -> AsyncIterator[Hold]:
        hold, failed = self._enter(identity, thread_id, agent), True
        try:
            while not (hold.lease or await in_worker(self._attempt, hold)):
                await asyncio.sleep(POLL)
            with fenced(hold.lease):
                yield hold
            failed = False
        finally:
            await asyncio.shield(in_worker(self._leave, hold, failed))

    @contextmanager
    def saving(self, identity: object, thread_id: str) -> Iterator[None]:
        """While a run waits to save a checkpoint, as on a busy database, its lock does not lapse."""
        with self._mutex:
            holds = [each for each in self._holds.values() if each.identity is identity and each.thread_id == thread_id]
            for hold in holds:
                hold.saves += 1
        try:
            yield
        finally:
            with self._mutex:
                for hold in holds:
                    hold.saves, hold.active = hold.saves - 1, time.monotonic()

    def _attempt(self, hold: Hold) -> Lease | None:
        if lease := hold.claim.attempt():
            cleared = self.runs.is_stale(self.runs.find(hold.identity, hold.thread_id))
            hold.stale |= cleared or self.runs.was_overtaken(hold.identity, hold.thread_id, hold.agent)
            hold.lease = lease
        return lease

    def _enter(self, identity: object, thread_id: str, agent: str) -> Hold:
        with self._mutex:
            key = id(identity), thread_id, agent
            hold = self._holds[key] = self._holds.get(key) or Hold(identity, thread_id, agent, self._claim(thread_id))
            hold.steps += 1
            return hold

    def _leave(self, hold: Hold, failed: bool) -> None:
        with self._mutex:
            hold.steps, hold.active = hold.steps - 1, time.monotonic()
            hold.over |= failed
            if not (hold.over or hold.timer):
                self._watch(hold, _LINGER)
            if hold.steps or not hold.over:
                return
            self._drop(hold)
        hold.claim.release()

    def _watch(self, hold: Hold, seconds: float) -> None:
        hold.timer = threading.Timer(seconds, self._lapse, [hold])
        hold.timer.daemon = True
        hold.timer.start()

    def _lapse(self, hold: Hold) -> None:
        with self._mutex:
            if hold.over:
                return
            left = _LINGER if hold.steps or hold.saves else hold.active + _LINGER - time.monotonic()
            if left > 0:
                self._watch(hold, left)
                return
            self._drop(hold)
        try:
            if hold.begun:
                with suppress(EarmarkError):
                    self.runs.note_lapse(hold.identity, hold.thread_id, hold.agent)
        finally:
            hold.claim.release()

    def _drop(self, hold: Hold) -> None:
        self._holds.pop((id(hold.identity), hold.thread_id, hold.agent), None)
        if hold.timer:
            hold.timer.cancel()
