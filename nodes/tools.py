"""Runs one tool call. Its result is stored the moment it finishes, so that no crash or resume runs it again."""

import dataclasses
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any, cast

from langchain_core.messages import BaseMessage, ToolCall, ToolMessage
from langgraph.errors import GraphBubbleUp, GraphInterrupt
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import Command

from earmark.context.layout import check_pins
from earmark.context.pairing import unanswered
from earmark.context.task import after_results, check_shape
from earmark.context.tool_results import checked_result, describe_error, error_result, unparsed_result
from earmark.database import Database
from earmark.errors import StorageError, UsageError
from earmark.history import edits
from earmark.nodes.run import Run, ToolContext, running_tool
from earmark.nodes.state import State
from earmark.stores import transcript, waiting_calls
from earmark.stores.backend import Sql
from earmark.stores.threads import ThreadRow
from earmark.text.inputs import checked_value
from earmark.workers import in_tool_thread, in_worker


def run_tool(database: Database, run: Run, request: ToolCallRequest, execute: Callable[[ToolCallRequest], Any]) -> Any:
    """ToolNode calls this in a worker thread, which Ctrl-C does not stop, so the result is still stored."""
    context, call = ToolContext(database, run, cast(State, request.state)), request.tool_call
    with running_tool(context):
        try:
            output = _ready_result(context, call) or execute(request)
        except GraphInterrupt:
            _note_waiting(context, call)
            raise
        except Exception as error:
            output = _failed(call, error)
        return _stored(context, call, output)


async def arun_tool(
    database: Database, run: Run, request: ToolCallRequest, execute: Callable[[ToolCallRequest], Awaitable[Any]]
) -> Any:
    context, call = ToolContext(database, run, cast(State, request.state)), request.tool_call
    with running_tool(context):
        try:
            output = await in_worker(_ready_result, context, call) or await execute(_in_own_thread(request))
        except GraphInterrupt:
            await in_worker(_note_waiting, context, call)
            raise
        except Exception as error:
            output = _failed(call, error)
        return await in_worker(_stored, context, call, output)


def _in_own_thread(request: ToolCallRequest) -> ToolCallRequest:
    """LangChain would run a sync tool in the default executor, which a host agent's routing and sync models need."""
    if request.tool is None or getattr(request.tool, "coroutine", True) is not None:
        return request
    return request.override(
        tool=request.tool.model_copy(update={"ainvoke": partial(in_tool_thread, request.tool.invoke)})
    )


def _failed(call: ToolCall, error: Exception) -> ToolMessage:
    if isinstance(error, GraphBubbleUp):
        raise error
    return error_result(call, describe_error(error))


def _ready_result(context: ToolContext, call: ToolCall) -> ToolMessage | None:
    """The result of a call that has run already, or that cannot be run. Any other call begins now."""
    with context.database.writing(context.run.user, context.run.thread_id) as (sql, thread):
        waiting_calls.remove(sql, thread, str(call["id"]))
        group = _last_group(sql, thread)
    stored = (each for each in group if isinstance(each, ToolMessage) and each.tool_call_id == call["id"])
    return next(stored, None) or unparsed_result(call)


def _note_waiting(context: ToolContext, call: ToolCall) -> None:
    with context.database.writing(context.run.user, context.run.thread_id) as (sql, thread):
        for reply in _last_group(sql, thread)[:1]:
            waiting_calls.add(sql, thread, str(reply.id), str(call["id"]))


def _refusal(context: ToolContext, call: ToolCall, results: list[BaseMessage]) -> ToolMessage | None:
    """Parallel calls each check their pin against the same state. This checks the last against those before it."""
    artifact = vars(results[-1]).get("artifact")
    if call["name"] == "update_task" and isinstance(artifact, dict) and artifact.get("pin"):
        try:
            check_pins(context.state["receipt"], after_results({}, context.state["pins"], results)[1], share=0.75)
        except UsageError as error:
            return error_result(call, f"Refused: {error}")
    return None


def _stored(context: ToolContext, call: ToolCall, output: Any) -> Any:
    """Check a tool's message or Command, store its result, and return what the state should get."""
    result = None
    if isinstance(output, Command) and isinstance(output.update, dict):
        try:
            check_shape(output.update)
            if "task" in output.update:
                output = dataclasses.replace(
                    output, update=output.update | {"task": checked_value(output.update["task"])}
                )
            check_pins(context.state["receipt"], output.update.get("pins", ()))
        except UsageError as error:
            return _stored(context, call, error_result(call, describe_error(error)))
        messages = output.update.get("messages")
        if isinstance(messages, list):
            messages = [checked_result(call, each) if isinstance(each, ToolMessage) else each for each in messages]
            output = dataclasses.replace(output, update=output.update | {"messages": messages})
            result = next((each for each in messages if isinstance(each, ToolMessage)), None)
    elif isinstance(output, ToolMessage):
        output = result = checked_result(call, output)
    if result:
        database, run = context.database, context.run
        # The state has the result too. If the database is down, the next step will say so.
        with suppress(StorageError), database.writing(run.user, run.thread_id) as (sql, thread):
            group = _last_group(sql, thread)
            # A tool that was given up on may finish after the thread has moved on.
            awaited = group and result.tool_call_id in [each["id"] for each in unanswered(group)]
            if awaited and not transcript.known(sql, thread, [str(result.id)]):
                if output is result and (refusal := _refusal(context, call, [*group[1:], result])):
                    output = result = refusal
                edits.append(database, sql, thread, [(result, database.now())], lasting=run.lasting)
    return output


def _last_group(sql: Sql, thread: ThreadRow) -> list[BaseMessage]:
    """The last assistant message and its results, if the transcript ends with those."""
    for head in transcript.latest(sql, thread, "assistant", 1):
        results = [each.message for each in transcript.between(sql, thread, head.position + 1, thread.size)]
        if all(isinstance(each, ToolMessage) for each in results):
            return [head.message, *results]
    return []
