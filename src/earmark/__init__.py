"""Earmark: a LangGraph agent whose memory can be relied on."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from earmark.core.budget import Budget
    from earmark.core.errors import (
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
    from earmark.core.preferences import PreferenceSpec
    from earmark.graph.build import build_graph
    from earmark.service.memory import Memory
    from earmark.service.turns import current_turn
    from earmark.service.user import UserMemory

__all__ = [
    "AccessError",
    "Budget",
    "BudgetError",
    "BusyError",
    "EarmarkError",
    "FormatError",
    "Memory",
    "ModelError",
    "NotFoundError",
    "PreferenceSpec",
    "StorageError",
    "UsageError",
    "UserMemory",
    "build_graph",
    "current_turn",
]

# Loaded on first use, so that `earmark --help` does not wait for LangGraph. The rest are errors.
_HOMES = {
    "Budget": "core.budget",
    "Memory": "service.memory",
    "PreferenceSpec": "core.preferences",
    "UserMemory": "service.user",
    "build_graph": "graph.build",
    "current_turn": "service.turns",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module 'earmark' has no attribute {name!r}")
        return getattr(import_module(f"earmark.{_HOMES.get(name, 'core.errors')}"), name)

    def __dir__() -> list[str]:
        return list(__all__)
