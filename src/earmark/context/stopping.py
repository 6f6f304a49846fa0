"""Ends a job early, at the limit of rounds or when it only repeats itself, and says so."""

from collections.abc import Sequence
from typing import Literal, TypeGuard

from langchain_core.messages import LC_AUTO_PREFIX, AIMessage, BaseMessage, ToolMessage

from earmark.context import prompt
from earmark.context.pairing import grouped
from earmark.context.plan import checksum
from earmark.context.receipts import own_requests
from earmark.text.messages import calls_of, text_of
from earmark.types import Json

Stop = Literal["stopped at the limit", "stopped in a loop"]

# A loop is a stretch of calls with the same calls and results as the stretch before it. These bound its length.
_SHORTEST, _LONGEST = 6, 32


def recent_calls(receipt: Json, messages: Sequence[BaseMessage]) -> list[str]:
    """A checksum of each of the turn's latest calls with its result. The receipt keeps them: the window may not."""
    if not (own_requests(receipt) and messages and messages[-1].type == "tool"):
        return []
    head, *answers = grouped(messages)[-1]
    results = {each.tool_call_id: _result(each) for each in answers if isinstance(each, ToolMessage)}
    latest = [
        checksum([call["name"], sorted(call["args"].items()), results.get(str(call["id"]))]) for call in calls_of(head)
    ]
    return [*receipt.get("recent_calls", ()), *latest][-2 * _LONGEST :]


def _result(message: ToolMessage) -> object:
    """LangChain gives each block of content a random id, which says nothing of progress."""
    if isinstance(message.content, str):
        return message.content
    return [each | {"id": None} if _has_random_id(each) else each for each in message.content]


def _has_random_id(block: object) -> TypeGuard[Json]:
    return isinstance(block, dict) and str(block.get("id")).startswith(LC_AUTO_PREFIX)


def stopped(receipt: Json, messages: Sequence[BaseMessage], max_rounds: int) -> Stop | None:
    """Why the next reply may call no tools, if it may not."""
    calls = recent_calls(receipt, messages) if own_requests(receipt) > 1 else []  # One round is no loop.
    if any({*calls[-size:]} == {*calls[-2 * size : -size]} for size in range(_SHORTEST, len(calls) // 2 + 1)):
        return "stopped in a loop"
    return "stopped at the limit" if own_requests(receipt) >= max_rounds else None


def last_reply(reply: BaseMessage, stop: Stop, max_rounds: int) -> BaseMessage:
    """The reply without its calls. It says why it is the last, since one that was asked for can pass for success."""
    why = (
        "because the same tool calls kept giving the same results"
        if stop == "stopped in a loop"
        else f"after {max_rounds} rounds of tool calls, the limit for one turn"
    )
    text = prompt.joined([text_of(reply), f"I stopped {why}. If work is left, tell me to continue."])
    return AIMessage(text) if calls_of(reply) else reply.model_copy(update={"content": text})
