"""Where a request needs cache marks. Claude caches nothing without them; OpenAI, Gemini and DeepSeek need none.

A mark is no part of the prefix that a provider compares, so it may move from one request to the next.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, SystemMessage, ToolMessage

from earmark.errors import UsageError
from earmark.models.chat.providers import class_names
from earmark.text.messages import calls_of
from earmark.types import Json

_MAX_MARKS = 4
_LOOKBACK = 20  # Claude looks for an earlier request's end only this many blocks before a mark.
_MARK = {"type": "ephemeral"}
# Bedrock refuses a mark for a model that cannot cache.
_CLAUDE_THAT_CACHES = re.compile(r"claude-(?!v2|instant|3-(?:haiku|sonnet|opus|5-sonnet))")


def needs_marks(client: object) -> bool:
    names = class_names(client)
    if "ChatBedrockConverse" in names or "ChatBedrock" in names:
        model = f"{vars(client).get('base_model_id')} {vars(client).get('model_id')}"
        return bool(_CLAUDE_THAT_CACHES.search(model)) or ("amazon.nova" in model and "ChatBedrockConverse" in names)
    return "ChatAnthropic" in names


def chosen_mark(client: object) -> Json:
    """A mark for five minutes, or for an hour if the application asks: that makes each write dearer."""
    chosen = (getattr(client, "metadata", None) or {}).get("cache_ttl") or "5m"
    if chosen not in ("5m", "1h"):
        raise UsageError(f'cache_ttl must be "5m" or "1h", not {chosen!r}')
    return _MARK if chosen == "5m" else _MARK | {"ttl": chosen}


def marked(client: object, messages: Sequence[BaseMessage], options: Json) -> tuple[list[BaseMessage], Json]:
    """The messages and call options to send, for a client that `needs_marks`. The application's own marks stay.

    The request's end is marked, for the next request to read. So is the system message's, which outlasts an undo.
    """
    messages = list(messages)
    if "cache_control" in options or "cache_control" in (getattr(client, "model_kwargs", None) or {}):
        return messages, options
    own = list(_marks_in([options.get("tools"), getattr(client, "system", None), *(m.content for m in messages)]))
    if len(own) >= _MAX_MARKS or any(_marks_in(messages[-1].content)):
        return messages, options
    # A mark may not come before one that lasts longer. So beside the application's marks, only the end is marked.
    lifetimes = {each.get("ttl", "5m") for each in own}
    mark = _MARK if "5m" in lifetimes else chosen_mark(client)
    if "ChatBedrockConverse" in class_names(client) and lifetimes - {"5m"}:
        return [*messages[:-1], _with_cache_point(messages[-1], mark)], options
    if "ChatAnthropic" in class_names(client) and not own:
        for index in _earlier_ends(messages):
            messages[index] = _with_mark(messages[index], mark)
    # With this option each client marks the request's end. Bedrock's also marks the tools and the system message.
    return messages, options | {"cache_control": mark}


def _marks_in(value: Any) -> Iterator[Json]:
    """The marks on a list of blocks or tools, in Anthropic's or Bedrock's form."""
    if isinstance(value, list | tuple):
        for each in value:
            yield from _marks_in(each)
    elif isinstance(value, Mapping):
        if mark := value.get("cache_control") or value.get("cachePoint"):
            yield mark
        yield from _marks_in(value.get("content"))


def _earlier_ends(messages: list[BaseMessage]) -> Iterator[int]:
    """The system message, and the previous request's last message if many tool calls have put it out of reach."""
    if isinstance(messages[0], SystemMessage):
        yield 0
    reply = max((index for index, each in enumerate(messages) if isinstance(each, AIMessage)), default=0)
    if reply > 1 and sum(map(_count_blocks, messages[reply:])) >= _LOOKBACK:
        yield reply - 1


def _count_blocks(message: BaseMessage) -> int:
    """At least as many as the provider will see."""
    if isinstance(message, ToolMessage):
        return 1
    return (1 if isinstance(message.content, str) else len(message.content)) + len(calls_of(message))


def _blocks(message: BaseMessage) -> list[Json]:
    parts = [message.content] if isinstance(message.content, str) else message.content
    return [{"type": "text", "text": part} if isinstance(part, str) else part for part in parts]


def _with_mark(message: BaseMessage, mark: Json) -> BaseMessage:
    if not message.content:
        return message
    *earlier, last = _blocks(message)
    return message.model_copy(update={"content": [*earlier, last | {"cache_control": mark}]})


def _with_cache_point(message: BaseMessage, mark: Json) -> BaseMessage:
    return message.model_copy(update={"content": [*_blocks(message), {"cachePoint": mark | {"type": "default"}}]})
