"""The checkpointer that applications get.

Earmark's own graph runs inside a guard, which locks the thread and checks its owner. A host agent, or an application's
own graph, is "unguarded", so its owner is checked here. If an undo or a forget overtakes such a run, it is stale, and
what it goes on to save is dropped.
"""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, cast

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import ChannelVersions, Checkpoint, CheckpointMetadata, CheckpointTuple

from earmark import _langgraph
from earmark.access import user_of
from earmark.database import Database, check_owner
from earmark.errors import UsageError
from earmark.history import edits, forgetting
from earmark.options import options_of, signed_in_user
from earmark.stores.checkpoints.batching import BatchingCheckpointer, lease_of
from earmark.stores.checkpoints.saver import thread_config
from earmark.stores.checkpoints.unguarded import UnguardedRun
from earmark.stores.threads import ThreadRow
from earmark.text.ids import ANONYMOUS
from earmark.workers import in_worker


def _starts_unguarded(config: RunnableConfig) -> bool:
    return _langgraph.starts_run(config["configurable"]) and not lease_of(config)


def _run_of(config: RunnableConfig) -> tuple[object, str]:
    """The run's identity and its thread."""
    return _langgraph.run_identity(config["configurable"]), str(config["configurable"]["thread_id"])


class MemoryCheckpointer(BatchingCheckpointer):
    """Deleting, copying or rolling back a thread through LangGraph does the same to its transcript."""

    def __init__(self, database: Database) -> None:
        super().__init__(database.backend)
        self._database = database
        self._steps = database.locks.steps

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        if not self._needs_lock(config):
            return self._load(config)
        with self._steps.step(*_run_of(config)):
            return self._load_checked(config)

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        if not (_langgraph.is_langchain_agent(config) and await in_worker(self._needs_lock, config)):
            return await in_worker(self._load_checked if signed_in_user() else self._load, config)
        async with self._steps.astep(*_run_of(config)):
            return await in_worker(self._load_checked, config)

    def _needs_lock(self, config: RunnableConfig) -> bool:
        """Whether a host agent begins a run on a thread that is Earmark's, or that its middleware may be creating."""
        thread = self._check_owner(config)
        if not (self._steps.in_use and _langgraph.is_langchain_agent(config) and _starts_unguarded(config)):
            return False
        saved = None if thread else super().get_tuple(thread_config(_run_of(config)[1]))
        if saved and not (_langgraph.has_work(saved.checkpoint) or self._check_owner(config)):
            return False  # A turn has ended without making a transcript, so this agent has no middleware.
        self._steps.runs.drop(*_run_of(config))
        return True

    def _load_checked(self, config: RunnableConfig) -> CheckpointTuple | None:
        self._check_owner(config)  # Another user may have begun the thread while this run waited.
        return self._load(config)

    def _load(self, config: RunnableConfig) -> CheckpointTuple | None:
        saved = super().get_tuple(config)
        if _starts_unguarded(config):
            self._steps.runs.begin(UnguardedRun(*_run_of(config), saved.checkpoint["id"] if saved else None))
        return saved

    def _unguarded(self, config: RunnableConfig) -> UnguardedRun | None:
        in_run = _langgraph.runtime_of(config["configurable"]) is not None
        return self._steps.runs.find(*_run_of(config)) if in_run and not lease_of(config) else None

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        if not (run := self._unguarded(config)):
            return super().put(config, checkpoint, metadata, new_versions)
        namespace = config["configurable"].get("checkpoint_ns", "")
        # Erase finds another graph's threads by this, and LangGraph saves it only when it is given in the config.
        if (user := options_of(config, served=True).get("user_id")) is not None:
            metadata = cast(CheckpointMetadata, {**metadata, "user_id": user if type(user) is int else str(user)})
        with self._saving(config), self._writing(run.thread_id):
            if is_current := not self._steps.runs.is_stale(run):
                super().put(config, checkpoint, metadata, new_versions)
        # Only after the commit: a step in another thread that could not see this checkpoint would call the run stale.
        if is_current and not namespace:
            run.checkpoint_id = checkpoint["id"]
        place = {"thread_id": run.thread_id, "checkpoint_ns": namespace, "checkpoint_id": checkpoint["id"]}
        return {"configurable": place}

    def put_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        if not (run := self._unguarded(config)):
            super().put_writes(config, writes, task_id, task_path)
            return
        with self._saving(config), self._writing(run.thread_id):
            if not self._steps.runs.is_stale(run):
                super().put_writes(config, writes, task_id, task_path)

    def _saving(self, config: RunnableConfig) -> AbstractContextManager[None]:
        return self._steps.saving(*_run_of(config)) if self._unguarded(config) else nullcontext()

    # The wait for a worker thread is a part of saving too.

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        with self._saving(config):
            return await super().aput(config, checkpoint, metadata, new_versions)

    async def aput_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        with self._saving(config):
            await super().aput_writes(config, writes, task_id, task_path)

    def list(self, config: RunnableConfig | None, **options: Any) -> Iterator[CheckpointTuple]:
        if config and "thread_id" in config.get("configurable", {}):
            self._check_owner(config)
        return super().list(config, **options)

    def _check_owner(self, config: RunnableConfig) -> ThreadRow | None:
        """A host agent has no guard around its runs. Its first read is the one moment before its input is stored.

        Return the thread, if the config is a host agent's and the thread is Earmark's.
        """
        if not _langgraph.is_langchain_agent(config):
            if user := signed_in_user():  # A server also reads checkpoints without going through a graph.
                self._database.find_thread(str(config["configurable"]["thread_id"]), user)
            return None
        options = options_of(config, served=True)
        thread = self._database.find_thread(options["thread_id"], options.get("user_id"))
        nameless_run = options.get("user_id") is None and _langgraph.runtime_of(options) is not None
        if thread and nameless_run and user_of(thread.user) not in self._database.default_users:
            check_owner(thread, ANONYMOUS)
        return thread

    def delete_thread(self, thread_id: str) -> None:
        if thread := self._database.find_thread(str(thread_id), signed_in_user()):
            forgetting.delete_thread(self._database, thread.user, thread.id)
        super().delete_thread(thread_id)

    def copy_thread(self, source_thread_id: str, target_thread_id: str) -> None:
        if self._database.find_thread(str(target_thread_id)):
            raise UsageError(f"thread {target_thread_id!r} exists already: copy to a new id")
        if (thread := self._database.find_thread(str(source_thread_id), signed_in_user())) is None:
            super().copy_thread(source_thread_id, target_thread_id)
            return
        with self._database.editing(thread.user, thread.id) as (sql, source):
            edits.copy(self._database, sql, source, str(target_thread_id))
            super().copy_thread(source_thread_id, target_thread_id)

    def delete_for_runs(self, run_ids: Sequence[str]) -> None:
        run_ids = list(run_ids)
        touched = {row[0] for run_id in run_ids for row in self._backend.checkpoints_of_run(str(run_id))}
        super().delete_for_runs(run_ids)
        for thread in filter(None, map(self._database.find_thread, touched)):
            with self._database.editing(thread.user, thread.id) as (sql, row):
                edits.rewind(self._database, sql, row, self.values(row.id))
