"""The checkpointer that applications get."""

from collections.abc import Iterator, Sequence
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import CheckpointTuple

from earmark.core.errors import UsageError
from earmark.core.ids import ANONYMOUS
from earmark.service import calls, forgetting, ledger, recording
from earmark.service.services import Services, check_owner
from earmark.stores import threads
from earmark.stores.batching import BatchingCheckpointer
from earmark.stores.threads import ThreadRow


class MemoryCheckpointer(BatchingCheckpointer):
    """Deleting, copying or rolling back a thread through LangGraph does the same to its transcript."""

    def __init__(self, services: Services) -> None:
        super().__init__(services.backend)
        self._services = services
        # A host agent has no guard around its runs. Its first read is the one moment before its input is stored.
        self.checks_owners = False

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        self._check_owner(config)
        return super().get_tuple(config)

    def list(self, config: RunnableConfig | None, **options: Any) -> Iterator[CheckpointTuple]:
        if config and "thread_id" in config.get("configurable", {}):
            self._check_owner(config)
        return super().list(config, **options)

    def _check_owner(self, config: RunnableConfig) -> None:
        if not self.checks_owners:
            return
        options = calls.options_of(config, served=True)
        thread = calls.look_up(self._services, options)
        nameless_run = options.get("user_id") is None and "__pregel_runtime" in options
        if thread and nameless_run and thread.user not in self._services.default_users:
            check_owner(thread, ANONYMOUS)

    def _thread(self, thread_id: object) -> ThreadRow | None:
        with self._backend.read() as sql:
            return threads.find(sql, str(thread_id))

    def delete_thread(self, thread_id: str) -> None:
        if thread := self._thread(thread_id):
            forgetting.delete_thread(self._services, thread.user, thread.id)
        super().delete_thread(thread_id)

    def copy_thread(self, source_thread_id: str, target_thread_id: str) -> None:
        if self._thread(target_thread_id):
            raise UsageError(f"thread {target_thread_id!r} exists already: copy to a new id")
        if (thread := self._thread(source_thread_id)) is None:
            super().copy_thread(source_thread_id, target_thread_id)
            return
        with self._services.editing(thread.user, thread.id) as (sql, source):
            ledger.copy(self._services, sql, source, str(target_thread_id))
            super().copy_thread(source_thread_id, target_thread_id)

    def delete_for_runs(self, run_ids: Sequence[str]) -> None:
        run_ids = list(run_ids)
        touched = {row[0] for run_id in run_ids for row in self._backend.checkpoints_of_run(str(run_id))}
        super().delete_for_runs(run_ids)
        for thread in filter(None, map(self._thread, touched)):
            with self._services.editing(thread.user, thread.id) as (sql, row):
                recording.rewind(self._services, sql, row, self.values(row.id))
