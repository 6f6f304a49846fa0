"""The log of one Claude Code session. The program writes many of its `user` lines itself."""

import re
from collections import Counter
from pathlib import PurePath

from langchain_core.messages import BaseMessage

from earmark.transfer.formats.blocks import messages_of
from earmark.transfer.formats.fields import objects, optional
from earmark.transfer.formats.plain import as_conversation, as_message
from earmark.transfer.formats.products.trees import Node, thread_of
from earmark.transfer.formats.records import ImportedThread, fingerprint
from earmark.transfer.formats.sources import Source
from earmark.types import Json

_NOT_SAID = ("isMeta", "isCompactSummary", "isApiErrorMessage")
_INSERTED = re.compile(
    r"<((?:command|local-command|bash|system|task|user-prompt|teammate)-[\w-]+|ide_\w+)[ >].*?(</\1>|\Z)"
    r"|\A\[Request interrupted by user[\w ]*\]",
    re.DOTALL,
)


def matches(fields: Json) -> bool:
    """Whether it is a line that only such a log has."""
    marked = fields.keys() & {"parentUuid", "leafUuid", "isSidechain", "isMeta", "isCompactSummary"}
    bookkeeping = fields.get("type") == "file-history-snapshot" or (
        "sessionId" in fields and not as_message(fields) and not as_conversation(fields)
    )
    return "type" in fields and bool(marked or bookkeeping)


def read(lines: list[Json], source: Source) -> ImportedThread:
    of_subagent = PurePath(source.place).parent.name == "subagents"
    own = [] if of_subagent else [line for line in lines if not line.get("isSidechain")]
    nodes = _nodes(own)
    titles = [optional(line, "summary", str) for line in own if optional(line, "leafUuid", str) in nodes]
    titles += [optional(line, "customTitle", str) for line in own]
    session = next((line["sessionId"] for line in reversed(own) if line.get("sessionId")), source.stem)
    thread = thread_of(
        nodes,
        _messages,
        origin=fingerprint("claude-code", session, next(iter(nodes), "")),
        title=next(filter(None, reversed(titles)), source.stem),
        fallback=source.modified,
        leaf=next((key for key in reversed(nodes) if nodes[key].message), ""),
    )
    thread.parts_left_out["attachment"] += sum(line.get("type") == "attachment" for line in own)
    if delegated := sum("message" in line for line in lines) - sum("message" in line for line in own):
        thread.problems.append(f"{delegated:,} of its messages, which passed between Claude Code and a subagent")
    return thread


def _nodes(lines: list[Json]) -> dict[str, Node]:
    """Tools that run side by side, and compaction, break the chain of parents. There the log's order holds."""
    nodes: dict[str, Node] = {}
    previous = ""
    last: Json = {}  # The latest message.
    for index, line in enumerate(lines):
        key, message = optional(line, "uuid", str) or f"line-{index}", optional(line, "message", dict)
        if key in nodes or not (message or "uuid" in line):
            continue
        replies = message.get("role") == "assistant"
        if replies and message.get("id") and message["id"] == last.get("id"):  # A reply has a line for each block.
            last["content"], message = [*objects(last, "content"), *objects(message, "content")], {}
        parent = optional(line, "parentUuid", str)
        if parent not in nodes or not message or _has_results(message) or (replies and _has_results(last)):
            parent = previous
        nodes[key], previous = Node(parent, line.get("timestamp"), message and line), key
        last = message or last
    return nodes


def _has_results(message: Json) -> bool:
    return any(block.get("type") == "tool_result" for block in objects(message, "content"))


def _messages(line: Json, dropped: Counter[str]) -> list[BaseMessage]:
    if not line or any(map(line.get, _NOT_SAID)):
        return []
    message = line["message"]
    role = optional(message, "role", str) or optional(line, "type", str)
    blocks = objects(message, "content") or [{"type": "text", "text": message.get("content")}]
    for block in blocks:
        if role == "user" and block.get("type") == "text":
            text, found = _INSERTED.subn("", optional(block, "text", str))
            block["text"] = text.strip()
            dropped["text that Claude Code inserted"] += found
    return messages_of(role, {"content": blocks}, dropped)
