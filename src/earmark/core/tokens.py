"""Counts tokens without a tokenizer, erring high."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

REQUEST_OVERHEAD = 5
_MESSAGE_OVERHEAD = 6
_TOOL_OVERHEAD = 8
_MEDIA_ALLOWANCE = 1600
_MEDIA_TYPES = frozenset({"image", "image_url", "input_image", "audio", "input_audio", "video", "file", "input_file"})
_PIECE = re.compile(rb" ?[A-Za-z][a-z]{0,6}|.", re.DOTALL)


def count_text(text: str) -> int:
    return math.ceil(len(_PIECE.findall(text.encode("utf-8", "replace"))) * 1.05)


def count_message(message: BaseMessage) -> int:
    blocks = [message.content] if isinstance(message.content, str) else message.content
    total = _MESSAGE_OVERHEAD + count_text(message.name or "") + sum(map(_count_block, blocks))
    if isinstance(message, AIMessage):
        for call in (*message.tool_calls, *message.invalid_tool_calls):
            total += _TOOL_OVERHEAD + _count_json([call["id"], call["name"], call["args"]])
    if isinstance(message, ToolMessage):
        total += count_text(message.tool_call_id)
    return total


def count_tools(schemas: Sequence[Mapping[str, Any]]) -> int:
    return sum(_TOOL_OVERHEAD + _count_json(schema) for schema in schemas)


def _count_block(block: str | Mapping[str, Any]) -> int:
    if isinstance(block, str):
        return count_text(block)
    if block.get("type") in _MEDIA_TYPES:
        return _MEDIA_ALLOWANCE
    text = block.get("text")
    return count_text(text) if isinstance(text, str) else _count_json(block)


def _count_json(value: object) -> int:
    return count_text(json.dumps(value, ensure_ascii=False, default=str))
