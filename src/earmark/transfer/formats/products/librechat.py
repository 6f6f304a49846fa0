"""A conversation that LibreChat exported, flat or with its replies nested."""

import re
from collections import Counter
from datetime import datetime

from langchain_core.messages import BaseMessage

from earmark.transfer.formats.blocks import messages_of, words
from earmark.transfer.formats.fields import objects, optional
from earmark.transfer.formats.products.trees import Node, thread_of
from earmark.transfer.formats.records import ImportedThread, fingerprint
from earmark.types import Json

_REASONING = re.compile(r"\A\s*:::thinking.*?:::\s*", re.DOTALL)


def matches(fields: Json) -> bool:
    return any("isCreatedByUser" in each for each in _top_level(fields))


def read(fields: Json, fallback: datetime) -> ImportedThread:
    nodes: dict[str, Node] = {}
    waiting, previous = [("", each) for each in reversed(_top_level(fields))], ""
    while waiting:
        outer, message = waiting.pop()
        key = optional(message, "messageId", str) or f"message-{len(nodes)}"
        parent = outer or message.get("parentMessageId", previous)
        nodes[key], previous = Node(str(parent), message.get("createdAt"), message), key
        waiting += [(key, each) for each in reversed(objects(message, "children"))]
    origin = fingerprint("librechat", fields.get("conversationId") or (fields.get("title"), next(iter(nodes))))
    return thread_of(nodes, _messages, origin=origin, title=optional(fields, "title", str), fallback=fallback)


def _top_level(fields: Json) -> list[Json]:
    return objects(fields, "messagesTree") or objects(fields, "messages")


def _messages(message: Json, dropped: Counter[str]) -> list[BaseMessage]:
    role = "user" if message.get("isCreatedByUser") is True else "assistant"
    blocks = [block for part in objects(message, "content") for block in _blocks(part)]
    if not words(blocks).strip():
        text = optional(message, "text", str)
        if role == "assistant":
            text, found = _REASONING.subn("", text)
            dropped["reasoning"] += found
        blocks.append({"type": "text", "text": text})
    dropped["file"] += len(objects(message, "files")) + len(objects(message, "attachments"))
    return messages_of(role, {"content": blocks}, dropped)


def _blocks(part: Json) -> list[Json]:
    """One part of a message, in Anthropic's form."""
    if call := optional(part, "tool_call", dict):
        use = {"type": "tool_use", "id": call.get("id"), "name": call.get("name"), "input": call.get("args")}
        return [use, {"type": "tool_result", "tool_use_id": call.get("id"), "content": call.get("output")}]
    if text := optional(part, "text", dict):
        return [part | {"text": text.get("value")}]
    return [{"type": "reasoning"} if part.get("type") == "think" else part]
