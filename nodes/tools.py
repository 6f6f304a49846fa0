"""Runs one tool call. Each call is its own task, so a finished one is saved even if another never ends."""

import asyncio
from typing import Any, TypedDict

from langchain_core.messages import ToolCall
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import ContextThreadPoolExecutor
from langchain_core.tools import StructuredTool
from langgraph.pregel._read import ChannelRead

from earmark.nodes.agent import Agent
from earmark.nodes.state import State
from earmark.service.turns import ToolContext, running_tool


class ToolTask(TypedDict):
    call: ToolCall


def run_tool(agent: Agent, task: ToolTask, config: RunnableConfig) -> Any:
    call = task["call"]
    with running_tool(_context(agent, config)):
        tool = agent.tools.tools_by_name.get(call["name"])
        if isinstance(tool, StructuredTool) and tool.func is None:
            # An async-only tool gets a loop of its own, off this thread, which may be running one already.
            with ContextThreadPoolExecutor(1) as pool:
                return pool.submit(asyncio.run, agent.tools.ainvoke([call], config)).result()
        return agent.tools.invoke([call], config)


async def arun_tool(agent: Agent, task: ToolTask, config: RunnableConfig) -> Any:
    with running_tool(_context(agent, config)):
        return await agent.tools.ainvoke([task["call"]], config)


def _context(agent: Agent, config: RunnableConfig) -> ToolContext:
    state = ChannelRead.do_read(config, select=list(State.__annotations__))
    return ToolContext(agent.assistant.services, agent.call(config), state)
