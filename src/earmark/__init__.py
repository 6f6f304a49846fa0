"""Earmark: a LangGraph agent whose memory can be relied on."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from earmark.context.budget import Budget
    from earmark.errors import (
        AccessError,
        BudgetError,
        BusyError,
        EarmarkError,
        FormatError,
        ModelError,
        NotFoundError,
        StorageError,
        UsageError,
    )
    from earmark.graph.build import build_graph
    from earmark.memory import Memory
    from earmark.nodes.run import Turn, current_turn
    from earmark.preferences.specs import PreferenceSpec
    from earmark.transfer.importing import ImportReport
    from earmark.types import Excerpt, Fact, Learning, Page, Preference, Task, Thread
    from earmark.user import UserMemory

__all__ = [
    "AccessError",
    "Budget",
    "BudgetError",
    "BusyError",
    "EarmarkError",
    "Excerpt",
    "Fact",
    "FormatError",
    "ImportReport",
    "Learning",
    "Memory",
    "ModelError",
    "NotFoundError",
    "Page",
    "Preference",
    "PreferenceSpec",
    "StorageError",
    "Task",
    "Thread",
    "Turn",
    "UsageError",
    "UserMemory",
    "build_graph",
    "current_turn",
]

# Loaded on first use, so that `earmark --help` does not wait for LangGraph. The rest are errors.
_HOMES = {
    "Budget": "context.budget",
    "Memory": "memory",
    "PreferenceSpec": "preferences.specs",
    "UserMemory": "user",
    "build_graph": "graph.build",
    "current_turn": "nodes.run",
    "Turn": "nodes.run",
    "ImportReport": "transfer.importing",
    **dict.fromkeys(("Excerpt", "Fact", "Learning", "Page", "Preference", "Task", "Thread"), "types"),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module 'earmark' has no attribute {name!r}")
        return getattr(import_module(f"earmark.{_HOMES.get(name, 'errors')}"), name)

    def __dir__() -> list[str]:
        return list(__all__)
