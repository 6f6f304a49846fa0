"""Gives each node and route a sync and an async form, so that one graph serves both."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig
from langgraph._internal._runnable import RunnableCallable

from earmark.core.records import Json
from earmark.nodes.agent import Agent
from earmark.nodes.state import State
from earmark.nodes.tools import arun_tool, run_tool
from earmark.service.calls import Call
from earmark.service.steps import Steps, arun, run


class Wiring:
    """RunnableCallable is what LangGraph wraps plain functions in. RunnableLambda would trace each node twice."""

    def __init__(self, agent: Agent) -> None:
        self._agent = agent

    def node(self, function: Callable[[Agent, Call, State], Json]) -> Runnable[Any, Any]:
        """Its async form runs in a worker thread, since it uses the database."""

        def sync(state: State, config: RunnableConfig) -> Json:
            return function(self._agent, self._agent.call(config), state)

        async def threaded(state: State, config: RunnableConfig) -> Json:
            return await asyncio.to_thread(sync, state, config)

        return RunnableCallable(sync, threaded, name=function.__name__, trace=False)

    def asking(self, function: Callable[[Agent, Call, State], Steps[Json]]) -> Runnable[Any, Any]:
        """For a node that calls a model."""

        def sync(state: State, config: RunnableConfig) -> Json:
            return run(function(self._agent, self._agent.call(config), state))

        async def awaited(state: State, config: RunnableConfig) -> Json:
            return await arun(function(self._agent, self._agent.call(config), state))

        return RunnableCallable(sync, awaited, name=function.__name__, trace=False)

    def tools(self) -> Runnable[Any, Any]:
        return RunnableCallable(
            partial(run_tool, self._agent), partial(arun_tool, self._agent), name="tools", trace=False
        )

    def route(self, function: Callable[[Agent, Call, State], Any]) -> Runnable[Any, Any]:
        def sync(state: State, config: RunnableConfig) -> Any:
            return function(self._agent, self._agent.call(config), state)

        async def inline(state: State, config: RunnableConfig) -> Any:
            return sync(state, config)

        return RunnableCallable(sync, inline, name=function.__name__, trace=False)
