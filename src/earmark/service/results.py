"""Around each tool call. Its result is stored the moment it finishes, so that no crash or resume runs it again."""

import dataclasses
from contextlib import suppress
from typing import Any

from langchain_core.messages import BaseMessage, ToolCall, ToolMessage
from langgraph.types import Command

from earmark.core.budget import check_fits
from earmark.core.errors import StorageError, UsageError
from earmark.core.layout import fixed_parts
from earmark.core.pairing import unanswered
from earmark.core.records import Json
from earmark.core.results import checked_result, describe_error, error_result, unparsed_result
from earmark.core.task import check_shape
from earmark.service import ledger
from earmark.service.turns import tool_context
from earmark.stores import transcript
from earmark.stores.backend import Sql
from earmark.stores.threads import ThreadRow


def settled(tool_call: ToolCall) -> ToolMessage | None:
    """The result of a call that need not, or cannot, be run."""
    context = tool_context()
    with context.services.reading(context.call.user, context.call.thread_id) as (sql, thread):
        group = _last_group(sql, thread)
    stored = (each for each in group if isinstance(each, ToolMessage) and each.tool_call_id == tool_call["id"])
    return next(stored, None) or unparsed_result(tool_call)


def kept(tool_call: ToolCall, output: Any) -> Any:
    """Check a tool's message or Command, and store its result."""
    context, result = tool_context(), None
    if isinstance(output, Command) and isinstance(output.update, dict):
        try:
            check_shape(output.update)
            check_pins(context.state["receipt"], output.update.get("pins", ()))
        except UsageError as error:
            return kept(tool_call, error_result(tool_call, describe_error(error)))
        messages = output.update.get("messages")
        if isinstance(messages, list):
            messages = [checked_result(tool_call, each) if isinstance(each, ToolMessage) else each for each in messages]
            output = dataclasses.replace(output, update=output.update | {"messages": messages})
            result = next((each for each in messages if isinstance(each, ToolMessage)), None)
    elif isinstance(output, ToolMessage):
        output = result = checked_result(tool_call, output)
    if result:
        services, call = context.services, context.call
        # The state has the result too. If the database is down, the next step will say so.
        with suppress(StorageError), services.writing(call.user, call.thread_id) as (sql, thread):
            group = _last_group(sql, thread)
            # A tool that was given up on may finish after the thread has moved on.
            awaited = group and result.tool_call_id in [each["id"] for each in unanswered(group)]
            if awaited and not transcript.known(sql, thread, [str(result.id)]):
                ledger.append(services, sql, thread, [(result, services.now())], shared=call.shared)
    return output


def check_pins(receipt: Json, pins: list[str], *, share: float = 1) -> None:
    if pins:
        others = {part: receipt["tokens"][part] for part in ("instructions", "tools")}
        check_fits(int(receipt["budget"] * share), fixed_parts([], 0, pins) | others)


def _last_group(sql: Sql, thread: ThreadRow) -> list[BaseMessage]:
    """The last assistant message and its results, if the transcript ends with those."""
    for head in transcript.latest(sql, thread, "assistant", 1):
        results = [each.message for each in transcript.between(sql, thread, head.position + 1, thread.size)]
        if all(isinstance(each, ToolMessage) for each in results):
            return [head.message, *results]
    return []
