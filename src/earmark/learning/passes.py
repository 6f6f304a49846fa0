"""Has a chat model read an owner's queue, a batch at a time. Call these outside any transaction."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from earmark import log
from earmark.access import Access
from earmark.database import Database
from earmark.errors import ModelError
from earmark.facts import knowledge
from earmark.facts.records import Facts
from earmark.learning import batches, intake
from earmark.learning.applying import Applier
from earmark.learning.batches import Batch
from earmark.learning.reader import Reader, Unreachable, Unreadable, changes_in
from earmark.stores import queue
from earmark.stores.backend import Sql
from earmark.stores.queue import Queued

_FIRST_PAUSE, _LONGEST_PAUSE = 30, 900  # Seconds to back off. It doubles with each failure in a row.
_SET_ASIDE_SECONDS = 3600  # Seconds before a message that the model failed on is tried again. It doubles too.
_MOST_FAILED_IN_A_ROW = 8
_MOST_REREADS = 3
_POLL = 0.05

Progress = Callable[[int, int], None]  # Called with how many messages are done, and of how many.


@dataclass
class Consolidation:
    """What a learner did. `saved` and `ended` hold the facts' texts, and `refused` the gate's reasons."""

    turns: int = 0
    calls: int = 0
    saved: list[str] = field(default_factory=list)
    ended: list[str] = field(default_factory=list)
    refused: list[str] = field(default_factory=list)


@contextmanager
def claimed(database: Database, owner: str, *, wait: bool) -> Iterator[bool]:
    """Lock an owner's queue, so that it is read in order. Yields False if another worker has it, unless `wait`."""
    while not (lock := database.backend.try_lock(f"learn:{owner}")) and wait:
        time.sleep(_POLL)
    try:
        yield lock is not None
    finally:
        if lock:
            lock.release()


class Pass:
    """One pass over the messages that wait now. Run it inside `claimed`."""

    def __init__(self, database: Database, owner: str, reader: Reader, progress: Progress | None = None) -> None:
        self._database, self._owner, self._reader, self._progress = database, owner, reader, progress
        self._report = Consolidation()

    def run(self, *, everything: bool = False) -> Consolidation:
        """Raises ModelError if any message stays unread. `everything` includes those that were set aside."""
        with self._database.backend.quick_read() as sql:
            rows, failures = queue.waiting(sql, self._owner), queue.progress(sql, self._owner).failures
        now = self._database.now().timestamp()
        aside = [[each] for each in rows if each.retry_at and (everything or each.retry_at <= now)]
        fresh = batches.split([each for each in rows if not each.retry_at], batches.batch_tokens(self._reader.window))
        if not (aside or fresh):
            return self._report
        try:
            error = self._work_through(deque([*aside, *fresh]), failures, len(rows))
        except ModelError as stopped:
            pause = min(_FIRST_PAUSE * 2 ** min(failures, 10), _LONGEST_PAUSE)
            self._note_outcome(failures + 1, self._database.now().timestamp() + pause, stopped)
            raise ModelError(f"{str(stopped).rstrip('.')}. The unread messages wait, and nothing is lost.") from stopped
        self._note_outcome(0, 0, error)
        if self._report.saved and not self._database.learners.worker.closed:
            self._database.search.prepare_facts(self._owner)
        if error:
            raise ModelError(f"{str(error).rstrip('.')}. It read the other messages, and will try this again.")
        return self._report

    def _note_outcome(self, failures: int, retry_at: float, error: ModelError | None) -> None:
        with self._database.backend.write(self._owner) as sql:
            queue.note_outcome(sql, self._owner, failures, retry_at, str(error) if error else None)

    @log.span("upsert_memory")
    def _work_through(self, todo: deque[list[Queued]], failures: int, total: int) -> ModelError | None:
        """Halve a batch that fails until the message at fault stands alone. Return the error of any set aside.

        That message is set aside only once a later batch succeeds. Until then, the model itself may be at fault.
        """
        suspects: list[Queued] = []
        error: ModelError | None = None
        while todo and not self._database.learners.worker.closed:
            rows = todo.popleft()
            try:
                again = self._read(rows)
            except Unreachable:
                raise
            except ModelError as failure:
                if not (failures or rows[0].retry_at or isinstance(failure, Unreadable)):
                    raise  # A first timeout or server error may be chance, so back off before halving.
                if len(rows) > 1:
                    todo.extendleft([rows[len(rows) // 2 :], rows[: len(rows) // 2]])
                    continue
                error = failure
                if rows[0].retry_at:  # It has failed alone before.
                    self._set_aside(rows)
                    continue
                suspects += rows
                if len(suspects) > min(failures + 1, _MOST_FAILED_IN_A_ROW):
                    raise
            else:
                self._set_aside(suspects)
                suspects = []
                if again:
                    todo.appendleft(again)
                if self._progress:
                    self._progress(self._report.turns, total)
        if error and suspects and not self._report.turns:
            raise error
        self._set_aside(suspects)
        return error

    def _set_aside(self, rows: Sequence[Queued]) -> None:
        for row in rows:
            retry_at = self._database.now().timestamp() + _SET_ASIDE_SECONDS * 2 ** min(row.tries, 8)
            with self._database.backend.write(self._owner) as sql:
                queue.update(sql, [row._replace(tries=row.tries + 1, retry_at=retry_at)])

    def _read(self, rows: list[Queued]) -> list[Queued]:
        """Return the messages to read once more, since an entry for them was malformed."""
        for attempt in range(_MOST_REREADS):
            with self._database.backend.write(self._owner) as sql:
                rows = [each for each in rows if queue.still_wait(sql, [each])]
                rows = intake.take_back_provisional(sql, self._owner, rows)
                # A fact that is saved during the call may be the later word on something in the batch, which is then
                # read again. That is done only once, or steady saving would hold up the queue.
                last_saved = math.inf if attempt else self._facts(sql).last_saved
            batch = batches.gather(self._database, self._owner, rows, self._reader.window)
            if (again := self._ask_and_save(rows, batch, last_saved)) is not None:
                return again
        raise Unreachable("the messages kept changing while the learner read them")

    def _ask_and_save(self, rows: list[Queued], batch: Batch, last_saved: float) -> list[Queued] | None:
        """None if something in the batch was taken back meanwhile. Any entry might then rest on that."""
        database, changes = self._database, []
        if batch.messages:
            self._report.calls += 1
            answer, *tokens = self._reader.ask(batch.text)
            with database.backend.write(self._owner) as sql:
                queue.note_call(sql, self._owner, *tokens)
            changes = changes_in(answer)
        with database.backend.write(self._owner) as sql:
            if not self._is_unchanged(sql, rows, batch) or self._facts(sql).last_saved > last_saved:
                return None
            outcome = Applier(sql, self._owner, batch, database.now()).apply(changes)
            again = [each._replace(tries=1) for each in rows if each in outcome.misread and not each.tries]
            queue.update(sql, [*(each._replace(state="model", retry_at=0) for each in rows), *again])
            queue.add_refusals(sql, self._owner, outcome.refused)
        self._report.turns += len(rows) - len(again)
        self._report.saved += outcome.saved
        self._report.ended += outcome.ended
        self._report.refused += [each.reason for each in outcome.refused]
        counts = {"saved": len(outcome.saved), "ended": len(outcome.ended), "refused": len(outcome.refused)}
        log.event("learn", self._owner, None, messages=len(rows), **counts)
        return again

    def _facts(self, sql: Sql) -> Facts:
        return knowledge.facts(sql, Access(self._owner).reads("facts"))

    def _is_unchanged(self, sql: Sql, rows: list[Queued], batch: Batch) -> bool:
        """Whether the messages and facts that the learner was sent are all still there, word for word."""
        facts = self._facts(sql)
        words = [(each.text, each.reply, each.earlier) for each in batches.unread(sql, rows, facts)]
        if words != [(each.text, each.reply, each.earlier) for each in batch.messages]:
            return False
        sent = filter(None, (facts.get(each.id) for each in batch.known.values()))
        kept = {(record.id, fact.text) for record in sent for fact in record.values}
        return queue.still_wait(sql, rows) and all((each.id, each.fact.text) in kept for each in batch.known.values())
