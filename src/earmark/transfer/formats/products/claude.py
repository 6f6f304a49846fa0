"""A conversation in Claude.ai's data export."""

from collections import Counter
from datetime import datetime

from langchain_core.messages import BaseMessage, ToolMessage

from earmark.transfer.formats.blocks import messages_of, words
from earmark.transfer.formats.fields import objects, optional, required
from earmark.transfer.formats.products.trees import Node, thread_of
from earmark.transfer.formats.records import ImportedThread, Person, fingerprint
from earmark.types import Json


def matches(fields: Json) -> bool:
    return "chat_messages" in fields


def read(fields: Json, fallback: datetime) -> ImportedThread:
    required(fields["chat_messages"] or [], list, "chat_messages")
    nodes: dict[str, Node] = {}
    previous = ""
    for index, message in enumerate(objects(fields, "chat_messages")):
        key = optional(message, "uuid", str) or f"message-{index}"
        nodes[key] = Node(optional(message, "parent_message_uuid", str) or previous, message.get("created_at"), message)
        previous = key
    thread = thread_of(
        nodes,
        _messages,
        origin=fingerprint("claude", fields.get("uuid") or (fields.get("created_at"), fields.get("name"))),
        title=optional(fields, "name", str),
        fallback=fallback,
        began=fields.get("created_at"),
        leaf=optional(fields, "current_leaf_message_uuid", str),
    )
    thread.person = Person("Claude.ai", optional(optional(fields, "account", dict), "uuid", str))
    return thread


def _messages(message: Json, dropped: Counter[str]) -> list[BaseMessage]:
    blocks, text = objects(message, "content"), optional(message, "text", str)
    # `text` may hold the reasoning too, so it only stands in for missing text blocks.
    if not words(blocks).strip() and all(block.get("thinking") != text for block in blocks):
        blocks.append({"type": "text", "text": text})
    written = words(blocks)
    for index, block in enumerate(blocks):
        if block.get("type") == "voice_note":
            spoken = optional(block, "transcript", str) or optional(block, "text", str)
            blocks[index] = {"type": "text", "text": "" if spoken in written else spoken}
    messages = messages_of(optional(message, "sender", str), {"content": blocks}, dropped)
    dropped["file"] += len(objects(message, "files"))
    # A file is not the user's own words, so it is kept as a tool's result: searchable, and never learned from.
    attached = (
        f"[Attachment: {optional(each, 'file_name', str) or 'pasted text'}]\n{content}"
        for each in objects(message, "attachments")
        if (content := optional(each, "extracted_content", str))
    )
    return [*messages, *(ToolMessage(each, tool_call_id="", name="attachment") for each in attached)]
