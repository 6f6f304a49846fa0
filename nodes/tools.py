"""Runs one tool call. Each call is its own task, so a finished one is saved even if another never ends."""

import asyncio
from typing import Any, TypedDict

from langchain_core.messages import ToolCall, ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import ContextThreadPoolExecutor
from langchain_core.tools import StructuredTool
from langgraph.pregel._read import ChannelRead

from earmark.core.errors import UsageError
from earmark.core.inputs import checked_message
from earmark.core.pairing import UNPARSED
from earmark.nodes.agent import Agent, describe_error
from earmark.nodes.state import State
from earmark.service.turns import ToolContext, running_tool


class ToolTask(TypedDict):
    call: ToolCall


def run_tool(agent: Agent, task: ToolTask, config: RunnableConfig) -> Any:
    call = task["call"]
    if UNPARSED in call["args"]:
        return _unparsed(call)
    with running_tool(_context(agent, config)):
        tool = agent.tools.tools_by_name.get(call["name"])
        if isinstance(tool, StructuredTool) and tool.func is None:
            # An async-only tool gets a loop of its own, off this thread, which may be running one already.
            with ContextThreadPoolExecutor(1) as pool:
                return _checked(pool.submit(asyncio.run, agent.tools.ainvoke([call], config)).result())
        return _checked(agent.tools.invoke([call], config))


async def arun_tool(agent: Agent, task: ToolTask, config: RunnableConfig) -> Any:
    call = task["call"]
    if UNPARSED in call["args"]:
        return _unparsed(call)
    with running_tool(_context(agent, config)):
        return _checked(await agent.tools.ainvoke([call], config))


def _context(agent: Agent, config: RunnableConfig) -> ToolContext:
    state = ChannelRead.do_read(config, select=list(State.__annotations__))
    return ToolContext(agent.assistant, agent.call(config), state)


def _unparsed(call: ToolCall) -> Any:
    text = "Error: the arguments were not valid JSON. Call the tool again."
    return _checked({"messages": [ToolMessage(text, tool_call_id=call["id"], name=call["name"], status="error")]})


def _checked(output: Any) -> Any:
    """Give each result an id now, so that one rescued after a crash is known for the same message."""
    if isinstance(output, dict):
        return {"messages": [_storable(message) for message in output["messages"]]}
    return output


def _storable(result: ToolMessage) -> Any:
    try:
        return checked_message(result)
    except UsageError as error:
        return checked_message(
            result.model_copy(update={"content": describe_error(error), "artifact": None, "status": "error"})
        )
