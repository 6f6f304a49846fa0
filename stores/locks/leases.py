"""A run's hold on its thread, and the fence that refuses its writes once that hold has ended.

Cancelling a run does not stop its worker threads, and may not stop its tasks. What they wrote afterwards would land
behind the next turn, an undo or a forget. So a run's code is marked with its lease, and every commit checks the mark.
"""

import asyncio
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Protocol

from earmark.errors import EarmarkError, StorageError

POLL = 0.01  # Seconds between attempts to take a lock.

_mark: ContextVar[list["Lease"]] = ContextVar("earmark_lease")


class Lock(Protocol):
    """A backend's lock. It is freed when its process dies."""

    def release(self) -> None: ...


class Lease:
    def __init__(self, lock: Lock) -> None:
        self._lock = lock
        self._process = os.getpid()
        self._ended = False
        self._commits = 0
        self._changed = threading.Condition()
        self.at_end: list[Callable[[], object]] = []  # Called just before the lease ends. They may still write.

    def check(self) -> None:
        if self._ended:
            raise StorageError("this run has ended, and no longer holds its thread: nothing more of it is saved")

    @contextmanager
    def committing(self) -> Iterator[Lock]:
        with self._changed:
            self.check()
            self._commits += 1
        try:
            yield self._lock
        finally:
            with self._changed:
                self._commits -= 1
                self._changed.notify_all()

    def release(self) -> None:
        """Commits that are under way finish first, so the next holder sees them."""
        if self._process != os.getpid():
            return
        try:
            while self.at_end:
                with suppress(EarmarkError):  # Only a run that has failed already leaves anything to write here.
                    self.at_end.pop()()
        finally:
            with self._changed:
                self._ended = True
                self._changed.wait_for(lambda: not self._commits)
            self._lock.release()


@contextmanager
def fenced(lease: Lease | None) -> Iterator[None]:
    """Mark the code in this block, and the threads and tasks that it starts, as writing under the lease."""
    if lease is None:
        yield
        return
    mark = [lease]
    token = _mark.set(mark)
    try:
        yield
        mark.clear()  # The block was not cut short, so a task that it left running is the application's own.
    finally:
        _mark.reset(token)


@contextmanager
def cancelled_with(lease: Lease | None) -> Iterator[None]:
    """Cancel the current task if the lease ends while the task is in this block."""
    loop, inside = asyncio.get_running_loop(), [asyncio.current_task()]

    def cancel() -> None:
        for task in filter(None, inside):
            task.cancel()

    def at_end() -> None:
        if inside:
            with suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(cancel)

    if lease:
        lease.at_end.append(at_end)
    try:
        yield
    finally:
        inside.clear()


@contextmanager
def committing() -> Iterator[Lock | None]:
    """Backends commit inside this. It gives the lock that the write depends on, if there is one."""
    lease = next(iter(_mark.get(())), None)
    if lease is None or lease._process != os.getpid():
        yield None
    else:
        with lease.committing() as lock:
            yield lock
