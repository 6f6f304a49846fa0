"""Waiting in line for a thread's lock."""

import threading
import time
from collections.abc import Callable

from earmark.errors import BusyError
from earmark.stores.backend import Backend
from earmark.stores.locks.leases import Lease, Lock

Check = Callable[[], object]  # Called before a caller begins to wait. It may raise, to refuse the caller.


class Claim:
    """One caller's attempts to take a thread's lock.

    A caller who must wait first takes a second lock, the place next in line. That stops the holder from taking the
    thread again at once, turn after turn, while the caller waits.
    """

    def __init__(self, backend: Backend, thread_id: str, wait: float, before_waiting: Check) -> None:
        self._backend = backend
        self._thread_id = thread_id
        self._before_waiting = before_waiting
        self._waiting = False
        self._wait = wait
        self._deadline = time.monotonic() + wait
        self._place: Lock | None = None
        self._lease: Lease | None = None
        self._released = False
        self._mutex = threading.Lock()

    def attempt(self) -> Lease | None:
        with self._mutex:
            if not (self._lease or self._released) and (lock := self._try()):
                self._lease = Lease(lock)
            return self._lease

    def _try(self) -> Lock | None:
        lock, place_in_line = f"thread:{self._thread_id}", f"next:{self._thread_id}"
        if not self._waiting:
            if won := self._backend.try_lock(lock, unless=place_in_line):
                return won
            self._before_waiting()
            self._waiting = True
        self._place = self._place or self._backend.try_lock(place_in_line)
        if self._place and (won := self._backend.try_lock(lock)):
            place, self._place = self._place, None
            place.release()
            return won
        if time.monotonic() > self._deadline:
            raise BusyError(
                f"thread {self._thread_id!r} is busy: another turn held it for over {self._wait:g} s; try again,"
                " or raise `wait` in Memory.open"
            )
        return None

    def release(self) -> None:
        """Cancelling does not stop a worker thread, so an attempt may be under way, or still to come."""
        with self._mutex:
            held, self._place, self._lease, self._released = (self._place, self._lease), None, None, True
            for each in held:
                if each:
                    each.release()
