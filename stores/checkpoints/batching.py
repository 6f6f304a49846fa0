"""Commits an ordinary turn's nine checkpointer writes in two transactions.

docs/benchmarks.md has what this saves over one transaction for each write.
"""

from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import ChannelVersions, Checkpoint, CheckpointMetadata

from earmark import _langgraph
from earmark.stores.backend import Backend
from earmark.stores.checkpoints.saver import Checkpointer
from earmark.stores.locks.leases import Lease, fenced


def lease_of(config: RunnableConfig) -> Lease | None:
    """The lease of the guarded run that this config belongs to. Its tools may pass the config on to other threads."""
    place = config["configurable"]
    run = place.get(_langgraph.RUN_KEY)
    return run.lease if run and run.thread_id == str(place["thread_id"]) else None


class BatchingCheckpointer(Checkpointer):
    """Between `hold_back` and `release`, unimportant writes are held back, and committed with the next important one.

    What is held back is the output of Earmark's own nodes, which the transcript has too and which are safe to run
    again. A tool's output, and the checkpoint before a model or tool runs, are never held back.
    """

    def __init__(self, backend: Backend) -> None:
        super().__init__(backend)
        self._held: dict[Lease, deque[Callable[[], object]]] = {}

    def hold_back(self, lease: Lease) -> None:
        """For the run with this lease. Whatever is still held back when the lease ends is written then."""
        self._held[lease] = deque()
        lease.at_end.append(partial(self.release, lease))

    def release(self, lease: Lease) -> None:
        if held := self._held.pop(lease, None):
            with fenced(lease), self._backend.write():
                _flush(held)

    def _held_for(self, config: RunnableConfig) -> deque[Callable[[], object]] | None:
        lease = lease_of(config)
        return self._held.get(lease) if lease and not config["configurable"].get("checkpoint_ns") else None

    def _is_locked(self, config: RunnableConfig) -> bool:
        return self._held_for(config) is not None

    def _can_wait(self, config: RunnableConfig, checkpoint: Checkpoint) -> bool:
        return self._is_locked(config) and _langgraph.leads_to(checkpoint, "record", "resolve_preferences")

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        held, write = self._held_for(config), partial(super().put, config, checkpoint, metadata, new_versions)
        if held is not None and self._can_wait(config, checkpoint):
            held.append(write)
            place = {"thread_id": config["configurable"]["thread_id"], "checkpoint_ns": ""}
            return {"configurable": {**place, "checkpoint_id": checkpoint["id"]}}
        with fenced(lease_of(config)), self._backend.write():
            _flush(held or deque())
            return write()

    def put_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        if not self._hold_writes(config, writes, task_id, task_path):
            with fenced(lease_of(config)):
                super().put_writes(config, writes, task_id, task_path)

    def _hold_writes(self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, path: str) -> bool:
        if (held := self._held_for(config)) is None or not _langgraph.is_node_task(path):
            return False
        held.append(partial(super().put_writes, config, list(writes), task_id, path))
        return True

    # Holding back needs no worker thread.

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        if self._can_wait(config, checkpoint):
            return self.put(config, checkpoint, metadata, new_versions)
        return await super().aput(config, checkpoint, metadata, new_versions)

    async def aput_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        if not self._hold_writes(config, writes, task_id, task_path):
            await super().aput_writes(config, writes, task_id, task_path)


def _flush(held: deque[Callable[[], object]]) -> None:
    while held:
        held.popleft()()
