"""Every private name of LangGraph's and LangChain's that Earmark relies on.

tests/packaging/test_langgraph_contract.py has a test for each, and pyproject.toml caps the libraries at the minor
versions that those tests have passed on.
"""

import os
import sys
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from traceback import walk_stack
from typing import Any

from langgraph._internal._config import ensure_config
from langgraph.checkpoint.base import Checkpoint, PendingWrite, empty_checkpoint
from langgraph.checkpoint.base import id as checkpoint_ids
from langgraph.pregel._loop import AsyncPregelLoop, SyncPregelLoop
from langgraph.pregel._task_status import read_task_statuses
from langgraph.pregel._utils import is_xxh3_128_hexdigest

__all__ = ["ensure_config"]  # The public one of that name does not merge a graph's own config with the caller's.

# Where a run's `configurable` carries Earmark's Run. LangGraph neither saves nor streams a key with this prefix.
RUN_KEY = "__pregel_earmark_run"


def runtime_of(configurable: Mapping[str, Any]) -> Any:
    """The Runtime of the run that this config belongs to, or None outside a run."""
    return configurable.get("__pregel_runtime")


def run_identity(configurable: Mapping[str, Any]) -> object:
    """An object that all the steps of one run share."""
    return runtime_of(configurable).control


def starts_run(configurable: Mapping[str, Any]) -> bool:
    """Whether a checkpoint is read to begin a top-level run, and not for a subgraph, a node or `get_state`."""
    inside = configurable.get("checkpoint_ns") or "__pregel_task_id" in configurable
    return runtime_of(configurable) is not None and not inside


def checkpointer_of(configurable: Mapping[str, Any], default: object = None) -> object:
    """The checkpointer that a running graph hands down. It is None if that graph has none."""
    return configurable.get("__pregel_checkpointer", default)


def is_langchain_agent(config: Mapping[str, Any]) -> bool:
    """Whether the config comes from a graph that `create_agent` or deepagents made."""
    return config.get("metadata", {}).get("ls_integration") in ("langchain_create_agent", "deepagents")


def is_node_task(task_path: str) -> bool:
    """Whether an edge started the task. The others come from a `Send`, as tool calls do."""
    return task_path.startswith("~__pregel_pull")


def is_own_channel(name: str) -> bool:
    """Whether LangGraph uses the channel for its own bookkeeping, so that it is no key of the state."""
    return name.startswith(("__", "branch:", "join:"))


def leads_to(checkpoint: Checkpoint, *nodes: str) -> bool:
    """Whether the checkpoint holds a run's input, or is followed by one of these nodes."""
    triggers = {"__start__", *(f"branch:to:{node}" for node in nodes)}
    return not triggers.isdisjoint(checkpoint.get("updated_channels") or ())


def has_work(checkpoint: Checkpoint) -> bool:
    """Whether a run stopped at this checkpoint with steps still to take."""
    values = checkpoint["channel_values"]
    waiting = (value for name, value in values.items() if name.startswith(("__pregel_tasks", "join:")))
    return any(waiting) or any(name.startswith(("__start__", "branch:")) for name in values)


def names_closed_interrupt(answer: object, writes: Sequence[PendingWrite], *, replay: bool) -> bool:
    """Whether an answer by interrupt id names one that is not waiting. A `replay` asks the answered ones again."""
    if not (isinstance(answer, dict) and all(isinstance(key, str) and is_xxh3_128_hexdigest(key) for key in answer)):
        return False
    tasks = read_task_statuses(writes).values()
    return not answer.keys() <= {each.id for task in tasks if replay or not task.finished for each in task.interrupts}


def starting_loop() -> Any:
    """The loop of the run whose state is being loaded, or None. LangGraph passes it to nothing that it calls then."""
    starts = SyncPregelLoop.__enter__.__code__, AsyncPregelLoop.__aenter__.__code__
    return next((frame.f_locals["self"] for frame, _ in walk_stack(sys._getframe()) if frame.f_code in starts), None)


def make_ids_after(checkpoint_id: str) -> None:
    """The checkpoint with the greatest id counts as the latest, and ids come from the clock, which may be behind."""
    with suppress(ValueError):
        if (number := uuid.UUID(checkpoint_id)).version == 6:
            time = (number.int >> 80 << 12) | (number.int >> 64 & 0xFFF)
            if time > (checkpoint_ids._last_v6_timestamp or 0):
                checkpoint_ids._last_v6_timestamp = time  # type: ignore[assignment]


def needs_earlier_checkpoints(metadata: Mapping[str, Any]) -> bool:
    """A graph with a DeltaChannel rebuilds its state from earlier checkpoints."""
    return bool(metadata.get("counters_since_delta_snapshot"))


def checkpoint_of(values: dict[str, Any], version: str) -> Checkpoint:
    """A checkpoint that holds these values and has nothing left to run."""
    # `empty_checkpoint` names layout 2, which LangGraph would try to migrate.
    versions: Any = dict.fromkeys(values, version)
    return {**empty_checkpoint(), "v": 4, "channel_values": values, "channel_versions": versions}


def request_user_id() -> str | None:
    """Who a LangGraph server is answering. It puts that in a run's config, but not in that of a read or an update."""
    utils = sys.modules.get("langgraph_api.utils")
    context = utils.get_auth_ctx() if utils else None
    return utils.get_user_id(context.user) if utils and context else None


def is_dev_server() -> bool:
    """Whether this process is `langgraph dev`. A deployed server has another runtime, and none of the names below."""
    return os.environ.get("LANGGRAPH_RUNTIME_EDITION") == "inmem"


def dev_server_has_auth() -> bool:
    from langgraph_api.config import LANGGRAPH_AUTH

    return bool(LANGGRAPH_AUTH)


def dev_server_state() -> Any:
    """The dev server's lists of "threads" and "runs". Importing its modules reads its configuration."""
    from langgraph_runtime_inmem.database import GLOBAL_STORE

    return GLOBAL_STORE


def dev_server_graph(preferred: str) -> dict[str, str]:
    """The metadata that ties a listed thread to this graph, or else to the dev server's first."""
    from langgraph_api.graph import GRAPHS, get_assistant_id

    graph_id = preferred if preferred in GRAPHS else next(iter(GRAPHS))
    return {"graph_id": graph_id, "assistant_id": get_assistant_id(graph_id)}
