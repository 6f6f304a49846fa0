"""Messages as text and as JSON."""

import hashlib
import json
from typing import Any

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    ChatMessage,
    FunctionMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
)
from pydantic_core import to_jsonable_python

from earmark.text.ids import storable
from earmark.types import Entry, Json

_CLASSES: dict[str, type[BaseMessage]] = {
    "user": HumanMessage,
    "assistant": AIMessage,
    "system": SystemMessage,
    "tool": ToolMessage,
    "function": FunctionMessage,
    "chat": ChatMessage,
}
MEMORY_TOOLS = ("remember", "recall", "update_task", "read_message")
# Keys of `response_metadata`, which no provider is sent.
_NO_LEARNING = "earmark_no_learning"
TAKEN_OFF_THE_RECORD = "earmark_off_the_record"
STAYS_OFF_THE_RECORD = "earmark_stays_off_the_record"  # The user's next message is off the record too.
_REASONING = ("thinking", "redacted_thinking", "reasoning", "reasoning_content")


def role_of(message: BaseMessage) -> str:
    return next((role for role, kind in _CLASSES.items() if isinstance(message, kind)), "chat")


def text_of(message: BaseMessage) -> str:
    """The words of a message, without images, reasoning or tool calls."""
    if isinstance(message.content, str):
        return message.content
    texts = (block if isinstance(block, str) else block_text(block) for block in message.content)
    return "\n".join(text for text in texts if text)


def block_text(block: Json) -> str:
    return str(block.get("text") or "") if block.get("type") in ("text", "input_text", "output_text") else ""


def without_thinking(text: str) -> str:
    """Some local models open their reply with their reasoning, inside <think> tags that may never close."""
    return text.partition("</think>")[2].lstrip() if text.lstrip().startswith("<think>") else text


def is_reasoning(block: object) -> bool:
    return isinstance(block, dict) and block.get("type") in _REASONING


def without_reasoning(message: BaseMessage) -> BaseMessage:
    """Providers tie a reasoning block to all that came before it, and tie its message's other blocks to it.

    What a tool call must come back with stays: DeepSeek's reasoning, and Gemini's signature.
    """
    if "reasoning_content" in message.additional_kwargs and not calls_of(message):
        rest = {key: value for key, value in message.additional_kwargs.items() if key != "reasoning_content"}
        message = message.model_copy(update={"additional_kwargs": rest})
    if isinstance(message.content, str) or not (isinstance(message, AIMessage) and any(map(_is_tied, message.content))):
        return message
    return message.model_copy(update={"content": text_of(message)})


def _is_tied(block: str | Json) -> bool:
    """Whether only the provider that wrote the block can take it back."""
    if isinstance(block, str):
        return False
    return is_reasoning(block) or block.get("type") == "function_call" or "signature" in (block.get("extras") or ())


def attachments_of(message: BaseMessage) -> list[Any]:
    """The blocks of a user's or tool's message that are not text."""
    if isinstance(message.content, str) or isinstance(message, AIMessage):
        return []
    return [block for block in message.content if isinstance(block, dict) and not block_text(block)]


def calls_of(message: BaseMessage) -> list[Any]:
    calls: list[Any] = vars(message).get("tool_calls", [])  # isinstance is slow on pydantic classes.
    return calls


def full_text(message: BaseMessage) -> str:
    """The words of a message, then its tool calls."""
    calls = [f"{call['name']}({dumps(call['args'])})" for call in calls_of(message)]
    return "\n".join(filter(None, [text_of(message), *calls]))


def marked(message: BaseMessage, key: str) -> BaseMessage:
    return message.model_copy(update={"response_metadata": message.response_metadata | {key: True}})


def is_quotable(entry: Entry) -> bool:
    """False once a message has been made private, or taken off the record."""
    return entry.lasting and TAKEN_OFF_THE_RECORD not in entry.message.response_metadata


def not_for_learning(message: BaseMessage) -> BaseMessage:
    """A copy that is marked for good as coming from a turn with `learn=False`."""
    return marked(message, _NO_LEARNING)


def teaches(message: BaseMessage) -> bool:
    """Whether it is a user's message that facts and preferences may come from."""
    # LangChain's middleware puts a model's text, such as a summary, in a user's message, and marks it with `lc_source`.
    barred = message.response_metadata.get(_NO_LEARNING) or message.additional_kwargs.get("lc_source")
    return isinstance(message, HumanMessage) and not barred


def speaker_of(message: BaseMessage) -> str | None:
    return storable(message.name or "")[:64] or None


def to_json(message: BaseMessage) -> Json:
    """Every field that is set, under `kind` (the role). A value that JSON cannot hold becomes its repr."""
    fields = {key: value for key, value in message if key != "type" and not _unset(value)}
    return {"kind": role_of(message), **fields, "content": message.content}


def _unset(value: object) -> bool:
    return value is None or (isinstance(value, list | dict) and not value)


def from_json(fields: Json) -> BaseMessage:
    fields = dict(fields)
    return _CLASSES[fields.pop("kind")](**fields)


def dumps(value: object) -> str:
    """Compact JSON that any database can store."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=_plain, skipkeys=True)
    return storable(text)


def _plain(value: object) -> object:
    try:
        return to_jsonable_python(value, fallback=repr, bytes_mode="base64")
    except ValueError:
        return repr(value)


def digest(message: BaseMessage) -> str:
    """Changes when a message is edited, and not when a client resends it without its metadata."""
    said = message.content if isinstance(message.content, str) else dumps(message.content)
    if calls := calls_of(message):
        said += dumps([(call["name"], call["args"]) for call in calls])
    return hashlib.blake2b(storable(said, keep_nul=True).encode(), digest_size=6).hexdigest()
