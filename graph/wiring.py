"""Makes nodes of the steps, each with a sync and an async form, so that one graph serves both."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from functools import partial
from typing import Any, TypedDict

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import ToolCall
from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.runnables.config import ContextThreadPoolExecutor
from langchain_core.tools import BaseTool, StructuredTool
from langgraph.prebuilt import ToolNode
from langgraph.prebuilt.tool_node import ToolCallRequest

from earmark.context.tool_results import describe_error
from earmark.errors import UsageError
from earmark.graph.instructions import RunInstructions
from earmark.models.chat.adapting import adapted
from earmark.models.chat.asking import Steps, adrive, drive
from earmark.models.chat.wrappers import with_tools
from earmark.nodes.agent import Agent
from earmark.nodes.run import Run, Turn, run_of
from earmark.nodes.state import State, with_new_window
from earmark.nodes.tools import arun_tool, run_tool
from earmark.stores.locks.leases import cancelled_with, fenced
from earmark.text.messages import MEMORY_TOOLS
from earmark.types import Json
from earmark.workers import in_worker


class ToolTask(TypedDict):
    """Each call is its own task, so a finished one is saved even if another never ends."""

    call: ToolCall


class _SyncOrAsync(Runnable[Any, Any]):
    """RunnableLambda would do, but it would show each node twice in a trace."""

    def __init__(self, name: str, sync: Callable[..., Any], async_: Callable[..., Awaitable[Any]]) -> None:
        self.name, self._sync, self._async = name, sync, async_

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return self._sync(input, config)

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return await self._async(input, config)


class _Node(_SyncOrAsync):
    """A node that may write only while its run holds the thread's lock, and is cancelled when that ends.

    A web server's cancellation can cut LangGraph's own clean-up short, and the model call would then run on.
    """

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        with fenced(run_of(config or {}).lease):
            return self._sync(input, config)

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        lease = run_of(config or {}).lease
        with fenced(lease), cancelled_with(lease):
            return await self._async(input, config)


class Wiring:
    def __init__(self, agent: Agent, instructions: Callable[[Turn], str] | None) -> None:
        self._agent = agent
        self._instructions = instructions and RunInstructions(agent, instructions)

    def _given(self, state: State, config: RunnableConfig) -> tuple[Agent, Run, State]:
        """A step's arguments. A run's own instructions are added once it has begun on a request."""
        run = run_of(config)
        if self._instructions and state.get("receipt", {}).get("open"):
            state = self._instructions.added_to(run, state)
        return self._agent, run, state

    def node(self, step: Callable[[Agent, Run, State], State], *, early: bool = False) -> Runnable[Any, Any]:
        """Its async form runs in a worker thread, since it uses the database. An `early` one needs no instructions."""

        def sync(state: State, config: RunnableConfig) -> Any:
            given = (self._agent, run_of(config), state) if early else self._given(state, config)
            return with_new_window(step(*given))

        return _Node(step.__name__, sync, lambda *given: in_worker(sync, *given))

    def asking(self, step: Callable[[Agent, Run, State], Steps[State]]) -> Runnable[Any, Any]:
        """For a step that calls a model."""

        def steps(state: State, config: RunnableConfig) -> Steps[State]:
            return (yield from step(*self._given(state, config)))

        return _Node(step.__name__, lambda *given: drive(steps(*given)), lambda *given: adrive(steps(*given)))

    def route(self, choose: Callable[[Agent, Run, State], Any]) -> Runnable[Any, Any]:
        def sync(state: State, config: RunnableConfig) -> Any:
            return choose(*self._given(state, config))

        async def async_(state: State, config: RunnableConfig) -> Any:
            return await in_worker(sync, state, config) if self._instructions else sync(state, config)

        return _SyncOrAsync(choose.__name__, sync, async_)

    def tools(self, tools: Sequence[BaseTool]) -> Runnable[Any, Any]:
        def wrap(runner: Callable[..., Any], request: ToolCallRequest, execute: object) -> Any:
            return runner(self._agent.database, run_of(request.runtime.config), request, execute)

        node = ToolNode(
            tools,
            handle_tool_errors=describe_error,
            wrap_tool_call=partial(wrap, run_tool),
            awrap_tool_call=partial(wrap, arun_tool),
        )

        def sync(task: ToolTask, config: RunnableConfig) -> Any:
            tool = node.tools_by_name.get(task["call"]["name"])
            if isinstance(tool, StructuredTool) and tool.func is None:
                # An async-only tool gets a loop of its own, off this thread, which may be running one already.
                with ContextThreadPoolExecutor(1) as pool:
                    return pool.submit(asyncio.run, node.ainvoke([task["call"]], config)).result()
            return node.invoke([task["call"]], config)

        return _Node("tools", sync, lambda task, config: node.ainvoke([task["call"]], config))


def hosted_tools(tools: Iterable[object]) -> list[Json]:
    """A provider's own tools, such as {"type": "web_search"}. It runs them, so they pass through as they are."""
    return [tool for tool in tools if isinstance(tool, dict)]


def bind(
    model: BaseChatModel, tools: Sequence[BaseTool | Callable[..., Any] | Json], memory_tools: Sequence[BaseTool]
) -> tuple[Runnable[Any, Any], list[BaseTool]]:
    """The model with its tools bound, and those that run here. A model that cannot call tools gets no memory tools."""
    if not isinstance(model, Runnable):
        raise UsageError(f"model must be a LangChain chat model, such as ChatOpenAI(...), not {type(model).__name__}")
    try:
        hosted, local = hosted_tools(tools), [tool for tool in tools if not isinstance(tool, dict)]
        own = list(ToolNode(local).tools_by_name.values())
    except (ValueError, TypeError, AttributeError) as error:
        raise UsageError(f"tools must be a list of LangChain tools or documented functions: {error}") from error
    if len(own) < len(local):
        raise UsageError("two tools have the same name: rename one")
    if taken := [tool.name for tool in own if tool.name in MEMORY_TOOLS]:
        raise UsageError(f"{taken[0]!r} is the name of one of Earmark's own tools: rename yours")
    every = [*own, *memory_tools]
    try:
        return with_tools(adapted(model), [*every, *hosted]) if every or hosted else adapted(model), every
    except (NotImplementedError, AttributeError) as error:
        if tools:
            raise UsageError(f"{type(model).__name__} cannot call tools: choose another model, or pass none") from error
        return adapted(model), []
