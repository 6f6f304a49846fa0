"""A conversation in ChatGPT's data export."""

import json
import re
from collections import Counter
from dataclasses import replace
from datetime import datetime

from langchain_core.messages import BaseMessage

from earmark.text.ids import checked_name
from earmark.transfer.formats.blocks import messages_of, words
from earmark.transfer.formats.fields import objects, optional, required
from earmark.transfer.formats.products.trees import Node, branch, thread_of
from earmark.transfer.formats.records import ImportedThread, fingerprint
from earmark.types import Json

# Between U+E200 and U+E201 stand a kind and its arguments. An entity's are ["type", "name", ...].
_ENTITY = re.compile('\ue200entity\ue202\\["[^"\ue200]*", ?"([^"\ue200]*)"[^\ue200\ue201]*\ue201')
_CITATION = re.compile("\ue200[^\ue200\ue201]*\ue201|[\ue200-\ue20f]")


def matches(fields: Json) -> bool:
    return "mapping" in fields and bool(
        fields.keys() & {"current_node", "create_time", "conversation_id", "title", "id"}
    )


def read(fields: Json, fallback: datetime) -> ImportedThread:
    nodes = {
        key: Node(optional(node, "parent", str), (said := optional(node, "message", dict)).get("create_time"), said)
        for key, node in required(fields["mapping"], dict, "mapping").items()
        if isinstance(node, dict)
    }
    leaf, began = optional(fields, "current_node", str), fields.get("create_time")
    identity = fields.get("conversation_id") or fields.get("id") or (began, branch(nodes, leaf, began, fallback)[:2])
    origin, title = fingerprint("chatgpt", identity), optional(fields, "title", str)
    thread = thread_of(nodes, _messages, origin=origin, title=title, fallback=fallback, began=began, leaf=leaf)
    project_only = fields.get("memory_scope") == "project_v2"
    if project_only and (project := fields.get("gizmo_id") or fields.get("conversation_template_id")):
        thread.project = checked_name(project, "its project's id")
    if fields.get("is_do_not_remember") or (project_only and not thread.project):
        thread.scope, thread.entries = "thread", [replace(entry, lasting=False) for entry in thread.entries]
    return thread


def _messages(message: Json, dropped: Counter[str]) -> list[BaseMessage]:
    author, content = optional(message, "author", dict), optional(message, "content", dict)
    role = optional(author, "role", str)
    parts = optional(content, "parts", list) or [content.get("text")]
    text = words([part.get("text") if isinstance(part, dict) else part for part in parts])  # Speech is transcribed.
    if role == "assistant" and optional(message, "recipient", str).startswith("canmore."):
        text = _canvas(text)
    elif optional(message, "metadata", dict).get("is_visually_hidden_from_conversation") or (
        role == "assistant" and message.get("recipient") not in (None, "all")
    ):
        return []
    if role != "user":
        text = _CITATION.sub("", _ENTITY.sub(r"\1", text))
    dropped["file"] += sum(isinstance(part, dict) and not part.get("text") for part in parts)
    return messages_of(role, {"content": text, "name": author.get("name")}, dropped) if text.strip() else []


def _canvas(call: str) -> str:
    """What the assistant wrote in a canvas. An edit gives its new text: its pattern is a regex, and is never run."""
    try:
        fields = required(json.loads(call, strict=False), dict, "a canvas")
    except (ValueError, RecursionError):  # The call was cut short.
        return call and f"[Canvas]\n{call}"
    if document := optional(fields, "content", str):
        return f"[Canvas: {optional(fields, 'name', str) or 'untitled'}]\n{document}"
    edits = words([each.get("replacement") for each in objects(fields, "updates")])
    comments = words([each.get("comment") for each in objects(fields, "comments")])
    return f"[Canvas edit]\n{edits}" if edits else comments and f"[Canvas comments]\n{comments}"
