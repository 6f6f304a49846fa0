"""A chat in Open WebUI's export."""

import re
from collections import Counter
from datetime import datetime

from langchain_core.messages import BaseMessage

from earmark.transfer.formats.blocks import messages_of, words
from earmark.transfer.formats.fields import objects, optional
from earmark.transfer.formats.products.trees import Node, thread_of
from earmark.transfer.formats.records import ImportedThread, Person, fingerprint
from earmark.types import Json

# Open WebUI writes these into a reply's text. A tool's result must not pass for the assistant's words.
_INSERTED = re.compile(r'<details type="(reasoning|tool_calls|code_interpreter)".*?(</details>\s*|\Z)', re.DOTALL)


def matches(fields: Json) -> bool:
    return "messages" in optional(_chat(fields), "history", dict) or "messages" in optional(fields, "chat", dict)


def read(fields: Json, fallback: datetime) -> ImportedThread:
    chat = _chat(fields)
    history = optional(chat, "history", dict)
    nodes = {
        key: Node(optional(message, "parentId", str), message.get("timestamp"), message)
        for key, message in optional(history, "messages", dict).items()
        if isinstance(message, dict)
    }
    opening: object = next(iter(nodes), "")  # With the title, it tells apart chats that have no id.
    if not nodes:  # A chat that was saved through the API may have only the flat list.
        listed = enumerate(objects(chat, "messages"))
        nodes = {f"message-{at}": Node(f"message-{at - 1}", each.get("timestamp"), each) for at, each in listed}
        opening = objects(chat, "messages")[:1]
    thread = thread_of(
        nodes,
        _messages,
        origin=fingerprint("open-webui", fields.get("id") or (chat.get("title"), opening)),
        title=optional(fields, "title", str) or optional(chat, "title", str),
        fallback=fallback,
        began=fields.get("created_at") or chat.get("timestamp"),
        leaf=optional(history, "currentId", str),
    )
    thread.person = Person("Open WebUI", optional(fields, "user_id", str))
    return thread


def _chat(fields: Json) -> Json:
    return optional(fields, "chat", dict) or fields


def _messages(message: Json, dropped: Counter[str]) -> list[BaseMessage]:
    role, content = optional(message, "role", str), message.get("content")
    if role == "assistant" and isinstance(content, str):
        dropped.update(found[1] for found in _INSERTED.finditer(content))
        content = _INSERTED.sub("", content)
    if not words(content).strip() and (output := objects(message, "output")):
        content = [
            part for item in output for part in (objects(item, "content") if item.get("type") == "message" else [item])
        ]
    dropped["file"] += len(objects(message, "files"))
    return messages_of(role, {"content": content}, dropped)
