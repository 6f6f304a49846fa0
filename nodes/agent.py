"""What the nodes of one graph share."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.prebuilt import ToolNode
from langgraph.prebuilt.tool_node import ToolCallRequest

from earmark.core.errors import UsageError
from earmark.core.records import Json
from earmark.core.results import describe_error
from earmark.core.task import MEMORY_TOOLS
from earmark.service import results
from earmark.service.assistant import Assistant
from earmark.service.calls import Call
from earmark.service.tools import make_memory_tools


@dataclass(frozen=True)
class Agent:
    assistant: Assistant
    tools: ToolNode
    # By thread id. The guard keeps a call here while it holds the thread's lock; config would be saved and streamed.
    running: dict[str, Call] = field(default_factory=dict)

    def call(self, config: RunnableConfig) -> Call:
        return self.running[str(config["configurable"]["thread_id"])]


def equip(
    model: BaseChatModel, tools: Sequence[BaseTool | Callable[..., Any]], with_memory_tools: bool
) -> tuple[ToolNode, Runnable[Any, Any], list[Json], bool]:
    """The tools' runner, the model with them bound, their schemas, and whether the memory tools are among them."""
    if not isinstance(model, Runnable):
        raise UsageError(f"model must be a LangChain chat model, such as ChatOpenAI(...), not {type(model).__name__}")
    try:
        own = list(ToolNode(tools).tools_by_name.values())
    except (ValueError, TypeError, AttributeError) as error:
        raise UsageError(f"tools must be a list of LangChain tools or documented functions: {error}") from error
    if len(own) < len(tools):
        raise UsageError("two tools have the same name: rename one")
    if taken := [tool.name for tool in own if tool.name in MEMORY_TOOLS]:
        raise UsageError(f"{taken[0]!r} is the name of one of Earmark's own tools: rename yours")
    every = own + (make_memory_tools() if with_memory_tools else [])
    try:
        bound = model.bind_tools(every) if every else model
    except (NotImplementedError, AttributeError) as error:
        if own:
            raise UsageError(f"{type(model).__name__} cannot call tools: choose another model, or pass none") from error
        return equip(model, (), False)
    schemas = [convert_to_openai_tool(tool) for tool in every]
    return (
        ToolNode(every, handle_tool_errors=describe_error, wrap_tool_call=_run, awrap_tool_call=_arun),
        bound,
        schemas,
        with_memory_tools,
    )


def _run(request: ToolCallRequest, execute: Callable[[ToolCallRequest], Any]) -> Any:
    """ToolNode calls this in a worker thread, which Ctrl-C does not stop, so the result is still stored."""
    return results.kept(request.tool_call, results.settled(request.tool_call) or execute(request))


async def _arun(request: ToolCallRequest, execute: Callable[[ToolCallRequest], Awaitable[Any]]) -> Any:
    output = await asyncio.to_thread(results.settled, request.tool_call) or await execute(request)
    return await asyncio.to_thread(results.kept, request.tool_call, output)
