"""What a tool can know about the turn that called it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from earmark.core.errors import UsageError
from earmark.core.records import Value
from earmark.core.revisions import Revision
from earmark.core.window import request_of
from earmark.service.calls import Call
from earmark.service.services import Services
from earmark.service.user import UserMemory


@dataclass(frozen=True)
class Turn:
    """`memory` is None when the turn may not reach other threads. What a tool saves there is undone with the turn."""

    thread_id: str
    preferences: Mapping[str, Value]
    memory: UserMemory | None


@dataclass(frozen=True)
class ToolContext:
    services: Services
    call: Call
    state: Mapping[str, Any]

    def origin(self, source: str) -> Revision:
        """A revision with no value yet, traced to this turn."""
        request = request_of(self.state["messages"])
        turn_id = request.id if request else None
        return Revision(None, source, self.services.now(), None, self.call.thread_id, turn_id, turn_id)


_context: ContextVar[ToolContext] = ContextVar("earmark_tool_context")


@contextmanager
def running_tool(context: ToolContext) -> Iterator[None]:
    token = _context.set(context)
    try:
        with context.services.locks.inside(context.call.thread_id):
            yield
    finally:
        _context.reset(token)


def tool_context() -> ToolContext:
    try:
        return _context.get()
    except LookupError:
        raise UsageError("there is no current turn: call this from a tool that Earmark is running") from None


def current_turn() -> Turn:
    """Inside a tool, sync or async: the resolved preferences and the user's memory."""
    context = tool_context()
    call, values = context.call, {key: each["value"] for key, each in context.state["preferences"].items()}
    memory = UserMemory(context.services, call.user, context.origin("tool")) if call.shared else None
    return Turn(call.thread_id, values, memory)
