"""Messages from text, or from OpenAI's and Anthropic's content blocks."""

import json
from collections import Counter
from collections.abc import Iterable
from datetime import datetime

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolCall, ToolMessage

from earmark.context.pairing import UNPARSED
from earmark.text.ids import storable
from earmark.text.inputs import checked_message
from earmark.text.messages import block_text, calls_of, is_reasoning
from earmark.transfer.formats.fields import Malformed, objects, optional
from earmark.types import Entry, Json

_ROLES = {role: role for role in ("user", "assistant", "system", "tool")}
_ROLES |= {"human": "user", "developer": "system", "function": "tool", "observation": "tool"}
_ROLES |= dict.fromkeys(("ai", "model", "bot", "gpt", "chatgpt", "bing", "bard", "function_call"), "assistant")
_MEDIA = ("image", "image_url", "input_image", "audio", "document", "file", "input_file")


def known_role(given: str) -> str | None:
    """LangChain's class names, such as AIMessageChunk, are roles too."""
    return _ROLES.get(given.strip().lower().removesuffix("chunk").removesuffix("message"))


def words(content: object) -> str:
    blocks = content if isinstance(content, list) else [content]
    texts = (block_text(each) if isinstance(each, dict) else each for each in blocks)
    return "\n".join(text for text in texts if isinstance(text, str) and text)


def messages_of(speaker: str, fields: Json, dropped: Counter[str]) -> list[BaseMessage]:
    """One message, several if it holds tool results, or none. Blocks that are not kept are counted in `dropped`."""
    role, content, name = known_role(speaker), fields.get("content"), optional(fields, "name", str) or None
    if role == "tool":
        return [_result(content, optional(fields, "tool_call_id", str), name, dropped, failed=False)]
    messages: list[BaseMessage] = []
    texts: list[object] = []
    calls = [_call(each, optional(each, "function", dict) or each) for each in objects(fields, "tool_calls")]

    def flush() -> None:
        text = words(texts)
        if role == "assistant" and (text.strip() or calls):
            messages.append(AIMessage(text, tool_calls=list(calls), name=name))
        elif role in ("user", "system") and text.strip():
            messages.append((HumanMessage if role == "user" else SystemMessage)(text, name=name))
        elif text.strip():
            dropped["text with an unknown role"] += 1
        texts.clear()
        calls.clear()

    for block in map(_typed, content if isinstance(content, list) else [content]):
        kind = optional(block, "type", str) if isinstance(block, dict) else ""
        if isinstance(block, dict) and kind == "tool_use":
            calls.append(_call(block, block))
        elif isinstance(block, dict) and kind == "tool_result":
            if role == "assistant":  # In a user's message the results go first, next to their calls.
                flush()
            call_id, tool = optional(block, "tool_use_id", str), optional(block, "name", str)
            failed = block.get("is_error") is True
            messages.append(_result(block.get("content"), call_id, tool or None, dropped, failed=failed))
        elif kind and not words(block) and not kind.endswith("text"):
            dropped["reasoning" if is_reasoning(block) else kind] += 1
        else:
            texts.append(block)
    flush()
    return messages


def _typed(block: object) -> object:
    """Gemini's and Bedrock's blocks have no `type`: the key that is filled says what they hold."""
    if not isinstance(block, dict) or block.get("type"):
        return str(block) if isinstance(block, int | float) else block
    if block.get("thought"):
        return {"type": "reasoning"}
    filled = [key for key, value in block.items() if value]
    return block | {"type": "text" if "text" in filled or not filled else filled[0]}


def _call(fields: Json, function: Json) -> ToolCall:
    given: object = next((function[key] for key in ("arguments", "input", "args") if function.get(key)), {})
    try:
        arguments = json.loads(given) if isinstance(given, str) else given
    except (ValueError, RecursionError):
        arguments = None
    return ToolCall(
        name=optional(function, "name", str) or "unknown",
        args=arguments if isinstance(arguments, dict) else {UNPARSED: given},
        id=optional(fields, "id", str),
        type="tool_call",
    )


def _result(content: object, call_id: str, name: str | None, dropped: Counter[str], *, failed: bool) -> ToolMessage:
    if isinstance(content, list):
        dropped.update(each["type"] for each in content if _is_media(each))
        content = [each for each in content if not _is_media(each)]
    text = words(content) or (json.dumps(content, ensure_ascii=False) if content else "")
    return ToolMessage(text, tool_call_id=call_id, name=name, status="error" if failed else "success")


def _is_media(block: object) -> bool:
    """A row that a tool found, such as {"type": "file", "name": "a.txt"}, is not."""
    if not isinstance(block, dict) or block.get("type") not in _MEDIA:
        return False
    return bool(block.keys() & {"source", "data", "base64", "image_url", "file_data"})


def entries_of(groups: Iterable[tuple[str, datetime, list[BaseMessage]]]) -> list[Entry]:
    """Number the messages that each (id, time) gave, and pair tool results with calls where ids are missing."""
    entries: dict[str, Entry] = {}
    waiting: dict[str, str] = {}
    for group_id, time, messages in groups:
        for index, message in enumerate(messages):
            message.id = storable(f"{group_id}:{index}" if index else group_id)
            if isinstance(message, ToolMessage):
                message.tool_call_id = message.tool_call_id or next(iter(waiting), message.id)
                called = waiting.pop(message.tool_call_id, None)
                message.name = message.name or called
            else:
                for number, call in enumerate(calls_of(message)):
                    call["id"] = call["id"] or f"call_{len(entries)}_{number}"
                waiting = {call["id"]: call["name"] for call in calls_of(message)}
            if message.id in entries:
                raise Malformed("two of its messages have one id")
            entries[message.id] = Entry(len(entries), checked_message(message), time, True)
    return list(entries.values())
