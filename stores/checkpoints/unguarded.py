"""Runs that Earmark's guard does not enclose: a host agent's, and those of the application's own graphs.

They may save a checkpoint after an undo, a forget or an erase has cleared their thread, which would bring back what was
removed. So each run's last checkpoint is noted, and the run may write only for as long as that one is stored.
"""

import threading
from dataclasses import dataclass

from earmark.stores import threads
from earmark.stores.backend import Backend

_REMEMBERED = 10_000  # Nothing says when a run ends, so the latest ones are kept.


@dataclass
class UnguardedRun:
    identity: object  # Kept, so that no other object gets its id.
    thread_id: str
    checkpoint_id: str | None


class UnguardedRuns:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._runs: dict[tuple[int, str], UnguardedRun] = {}
        self._lapses: dict[tuple[int, str, str], tuple[object, object]] = {}
        self._mutex = threading.Lock()

    def begin(self, run: UnguardedRun) -> None:
        with self._mutex:
            self._runs[id(run.identity), run.thread_id] = run
            if len(self._runs) > _REMEMBERED:
                del self._runs[next(iter(self._runs))]

    def find(self, identity: object, thread_id: str) -> UnguardedRun | None:
        return self._runs.get((id(identity), thread_id))

    def drop(self, identity: object, thread_id: str) -> None:
        with self._mutex:
            self._runs.pop((id(identity), thread_id), None)

    def note_lapse(self, identity: object, thread_id: str, agent: str) -> None:
        """Note where the transcript ends, since a host agent's lock is about to lapse in mid-turn."""
        end = self._end(thread_id)
        with self._mutex:
            self._lapses[id(identity), thread_id, agent] = identity, end
            if len(self._lapses) > _REMEMBERED:
                del self._lapses[next(iter(self._lapses))]

    def was_overtaken(self, identity: object, thread_id: str, agent: str) -> bool:
        """Whether the transcript has grown or shrunk since that lapse."""
        with self._mutex:
            lapse = self._lapses.pop((id(identity), thread_id, agent), None)
        return lapse is not None and lapse[1] != self._end(thread_id)

    def _end(self, thread_id: str) -> object:
        with self._backend.quick_read() as sql:
            thread = threads.find(sql, thread_id)
        return thread and (thread.key, thread.size, thread.updated)

    def is_stale(self, run: UnguardedRun | None) -> bool:
        if run is None or run.checkpoint_id is None:
            return False
        statement = "SELECT 1 FROM checkpoints WHERE thread_id = ? AND checkpoint_ns = '' AND checkpoint_id = ?"
        with self._backend.quick_read() as sql:
            return not sql.rows(statement, run.thread_id, run.checkpoint_id)
