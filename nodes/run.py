"""One call on a thread: who makes it, what it may read and write, and what its tools can know about it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from langchain_core.runnables import RunnableConfig

from earmark import _langgraph
from earmark.access import Access, project_of, user_of
from earmark.context.window import request_of
from earmark.database import Database
from earmark.errors import UsageError
from earmark.facts.revisions import Revision
from earmark.nodes.state import State
from earmark.stores.locks.leases import Lease
from earmark.types import Preference, Value
from earmark.user import UserMemory


@dataclass(frozen=True)
class Run(Access):
    thread_id: str = ""
    preferences: tuple[Preference, ...] = ()  # Given for this call only.
    compact: bool = False  # It summarizes the thread, and asks for no reply.
    resuming: bool = False
    lease: Lease | None = None  # Its hold on the thread's lock.
    context: object = field(default=None, compare=False)  # The caller's own.
    called: bool = False  # Another graph has called on it, so it answers even after an assistant's message.


def run_of(config: RunnableConfig) -> Run:
    """Inside the graph: the run that the guard let in."""
    run: Run = config["configurable"][_langgraph.RUN_KEY]
    return run


@dataclass(frozen=True)
class Turn:
    """`memory` is None when the turn may not reach other threads. What a tool saves there is undone with the turn.

    Its methods block, so an async tool uses `asyncio.to_thread`. A tool cannot `forget` or `erase`, nor undo, fork or
    add to its own thread, since those wait for its turn.
    """

    thread_id: str
    preferences: Mapping[str, Value]
    memory: UserMemory | None
    user_id: str | None = None
    project: str | None = None
    state: Mapping[str, Any] = field(default_factory=dict, repr=False)
    context: Any = None  # What the caller passed as `context=`.


@dataclass(frozen=True)
class ToolContext:
    database: Database
    run: Run
    state: State

    def origin(self, source: str) -> Revision:
        """A revision with no value yet, traced to this turn."""
        request = request_of(self.state["messages"])
        turn_id = request.id if request else None
        return Revision(None, source, self.database.now(), None, self.run.thread_id, turn_id, turn_id)


_context: ContextVar[ToolContext] = ContextVar("earmark_tool_context")


@contextmanager
def running_tool(context: ToolContext) -> Iterator[None]:
    token = _context.set(context)
    try:
        with context.database.locks.inside(context.run.thread_id):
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
    return turn_of(tool_context())


def turn_of(context: ToolContext) -> Turn:
    run, state = context.run, context.state
    values = {key: each["value"] for key, each in state["preferences"].items()}
    access = Access(run.user, run.thread_id, shared=run.shared)
    memory = UserMemory(context.database, access, context.origin("tool")) if run.lasting else None
    return Turn(run.thread_id, values, memory, user_of(run.user) or None, project_of(run.user), state, run.context)
