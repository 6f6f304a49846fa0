"""Runs jobs in the background, each when its time comes."""

import logging
import threading
import time
from collections.abc import Callable, Hashable

from earmark.stores.locks.process_forks import ForkAware

_MOST_THREADS = 8

_log = logging.getLogger("earmark")


class Worker(ForkAware):
    """Its threads end when nothing is scheduled, and never keep a program from ending."""

    def __init__(self) -> None:
        self.in_child()
        self.watch_forks()

    def in_child(self) -> None:
        self._jobs: dict[Hashable, tuple[float, Callable[[], None]]] = {}
        self._changed = threading.Condition()
        self._threads = 0
        self._running: list[Hashable] = []  # The keys of the jobs that have begun.
        self._next_look = 0.0  # When the idle thread that keeps the time will wake.
        self.closed = False

    def schedule(self, key: Hashable, delay: float, job: Callable[[], None]) -> None:
        """It takes the place of any job with this key that has not begun."""
        with self._changed:
            if not self.closed:
                self._jobs[key] = (due := time.monotonic() + delay), job
                if due < self._next_look:
                    self._changed.notify_all()
                self._keep_time()

    def has(self, key: Hashable) -> bool:
        """Whether a job with this key waits or runs."""
        with self._changed:
            return key in self._jobs or key in self._running

    def _keep_time(self) -> None:
        """Start a thread to wait for the next job, if all the others are busy."""
        if self._jobs and self._threads == len(self._running) and self._threads < _MOST_THREADS:
            self._threads += 1
            threading.Thread(target=self._serve, name="earmark-learner", daemon=True).start()

    def _serve(self) -> None:
        while found := self._next():
            key, job = found
            try:
                job()
            except Exception as error:  # Its messages still wait, so the next job reads them.
                _log.warning("learning stopped with %s", type(error).__name__)
            with self._changed:
                self._running.remove(key)
                self._changed.notify_all()

    def _next(self) -> tuple[Hashable, Callable[[], None]] | None:
        with self._changed:
            # One idle thread is enough to keep the time.
            while self._jobs and self._threads - len(self._running) == 1:
                key = min(self._jobs, key=lambda each: self._jobs[each][0])
                self._next_look = self._jobs[key][0]
                if (left := self._next_look - time.monotonic()) <= 0:
                    _, job = self._jobs.pop(key)
                    self._running.append(key)
                    self._keep_time()
                    return key, job
                self._changed.wait(left)
            self._threads -= 1
            return None

    def wait_until_idle(self) -> None:
        """Until no job runs or is due."""
        with self._changed:
            while self._running or any(due <= time.monotonic() for due, _ in self._jobs.values()):
                self._changed.wait()

    def close(self) -> None:
        """Wait for the jobs that are running, and start no other."""
        with self._changed:
            self.closed = True
            self._jobs.clear()
            self._changed.notify_all()
            self._changed.wait_for(lambda: not self._running)
