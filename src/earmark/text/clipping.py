"""Showing the start and end of what is too long to show whole."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from langchain_core.messages import AIMessage, BaseMessage

from earmark.text.messages import attachments_of, calls_of, dumps, is_reasoning, text_of
from earmark.text.tokens import count_message, count_text

T = TypeVar("T")

_MAX_CHARS_PER_TOKEN = 8
# Old requests are rebuilt with these two and with the wording in `cleared`, so a change needs a new key in the plan.
_WORTH_CLEARING = 200  # Tokens.
_OPENING_CHARS = 40


def clip_text(text: str, tokens: int, gap: Callable[[int, int], str] = lambda start, stop: " […] ") -> str:
    """`gap` words what stands in for text[start:stop]."""
    if count_text(text) <= tokens:
        return text
    keep = min(len(text) - 1, tokens * _MAX_CHARS_PER_TOKEN)
    while keep > 1:
        start, stop = keep // 2, len(text) - (keep - keep // 2)
        clipped = text[:start] + gap(start, stop) + text[stop:]
        size = count_text(clipped)
        if size <= tokens:
            return clipped
        keep = int(keep * min(0.95, tokens / size))
    return ""


def leading(text: str, tokens: int) -> str:
    """The longest start of the text that fits, roughly."""
    text = text[: tokens * _MAX_CHARS_PER_TOKEN]
    while text and (size := count_text(text)) > tokens:
        text = text[: int(len(text) * min(0.95, tokens / size))]
    return text


def within(items: Iterable[T], tokens: int, size: Callable[[T], int]) -> list[T]:
    """The first items, as far as they fit."""
    kept = []
    for item in items:
        if (tokens := tokens - size(item)) < 0:
            break
        kept.append(item)
    return kept


def even_share(sizes: Iterable[int], room: int) -> int:
    """The cap under which all fit in the room: short ones stay whole, and long ones share the rest evenly."""
    waiting = sorted(sizes, reverse=True)
    left = room
    while waiting and waiting[-1] * len(waiting) <= left:
        left -= waiting.pop()
    return left // len(waiting) if waiting else room


def clip_message(message: BaseMessage, tokens: int, *, pageable: bool) -> BaseMessage:
    """Still over `tokens` only if its framing and the names of its tool calls are."""
    if count_message(message) <= tokens:
        return message

    def gap(start: int, stop: int) -> str:
        how = f': read_message(id="{message.id}", offset={start})' if pageable and tokens > 150 else ""
        return f"\n[… {stop - start} characters left out{how} …]\n"

    clipped = message.model_copy(update={"content": "", "additional_kwargs": _signatures(message, tokens // 4)})
    if isinstance(clipped, AIMessage) and (calls := calls_of(message)):
        each = tokens // (2 * len(calls))
        clipped.tool_calls = [call | {"args": _clip_arguments(call["args"], each)} for call in calls]

    text, media = text_of(message), list[Any]()
    attachments = attachments_of(message)
    # Reasoning is signed, so it stays whole or goes.
    reasoning = [block for block in message.content if is_reasoning(block)] if isinstance(message.content, list) else []
    if count_message(clipped.model_copy(update={"content": reasoning})) > tokens * 0.75:
        reasoning = []
    for block in attachments:
        trial = clipped.model_copy(update={"content": [*media, block]})
        if count_message(trial) <= tokens - min(count_text(text), tokens // 4) - 20:
            media.append(block)
    if len(media) < len(attachments):
        text += f"\n[{len(attachments) - len(media)} attachments left out]"
    clipped.content = [*reasoning, *media]
    text = clip_text(text, tokens - count_message(clipped) - 4, gap)
    clipped.content = (
        [*reasoning, *([{"type": "text", "text": text}] if text else []), *media] if reasoning or media else text
    )
    return clipped


def is_worth_clearing(message: BaseMessage) -> bool:
    return message.type == "tool" and count_message(message) > _WORTH_CLEARING


def cleared(message: BaseMessage, *, pageable: bool) -> BaseMessage:
    """A long tool result as one line: what it was, and how to read it again. Any other message stays as it is."""
    if not is_worth_clearing(message):
        return message
    text = text_of(message)
    opening = " ".join(text[:_OPENING_CHARS].split())
    how = f'read_message(id="{message.id}")' if pageable else "repeat the call, if that is safe"
    line = f'[Cleared: {len(text)} characters from {message.name or "a tool"}, "{opening}…". To read it: {how}]'
    return message.model_copy(update={"content": line})


def _signatures(message: BaseMessage, tokens: int) -> dict[str, Any]:
    """What providers need back with a tool call: Gemini its signatures, and DeepSeek its reasoning."""
    kept = {key: value for key, value in message.additional_kwargs.items() if "signature" in key}
    if isinstance(reasoning := message.additional_kwargs.get("reasoning_content"), str):
        kept["reasoning_content"] = clip_text(reasoning, tokens)
    return kept


def _clip_arguments(arguments: dict[str, Any], tokens: int) -> dict[str, Any]:
    text = dumps(arguments)
    if count_text(text) <= tokens:
        return arguments
    # Half, because quoting it as one JSON string escapes its own quotes.
    return {"clipped": clip_text(text, tokens // 2)} if tokens > 20 else {}
