"""Blanking a text out of messages and state, while leaving them in a shape that providers accept."""

import base64
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from earmark.text.matching import BLANKS, Matcher
from earmark.text.messages import block_text, calls_of, dumps, full_text, marked, text_of
from earmark.types import Json

_BLANKED = "earmark_blanked"  # A key of `response_metadata`, which no provider is sent.
_NOTE_TOOLS = ("remember", "update_task")
_QUOTING_TOOLS = ("recall", "read_message")

# The keys of messages and content blocks, by what their values are. Under any other key lies free-form data.
_FIXED = frozenset(
    """type role status index mime_type media_type format detail cache_control tool_call_id tool_use_id call_id
    usage usage_metadata token_usage model model_name model_provider output_version system_fingerprint service_tier
    finish_reason stop_reason""".split()  # noqa: SIM905
)
_SHAPED = frozenset(
    """content source image image_url file input_audio function function_call tool_calls invalid_tool_calls
    tool_call_chunks summary annotations citations extras additional_kwargs response_metadata""".split()  # noqa: SIM905
)
_WORDS = frozenset(
    """text thinking reasoning reasoning_content refusal name title context filename url data base64 file_data file_id
    signature encrypted_content args arguments input partial_json artifact error output result json""".split()  # noqa: SIM905
)
_KNOWN = _FIXED | _SHAPED | _WORDS

_BASE64 = re.compile(r"(data:[^,\s]{0,200};base64,)?([A-Za-z0-9+/]+={0,2})")
_DATA_URL = re.compile(r"(data:[^,\s]{0,200};base64,[A-Za-z0-9+/]+={0,2})")
_RANDOM_ID = re.compile(r"[a-z]+[_-][\w-]{16,}|[0-9a-f-]{32,}")
_NO_ACCIDENT = 8  # A text this long does not occur in random data by chance.


class Needle(Matcher):
    """Each method returns the very object that it was given if the text is not in it."""

    def found_in(self, value: Any) -> bool:
        return self.scrubbed(value) is not value

    def scrubbed(self, value: Any, *, free_form: bool = False) -> Any:
        """In free-form data, such as a tool's arguments, all keys and numbers are words too."""
        if isinstance(value, str):
            return self._text(value)
        if isinstance(value, BaseMessage):
            return self._message(value)
        if isinstance(value, dict):
            pairs = [self._free(*pair) if free_form else self._field(value, *pair) for pair in value.items()]
            same = all(new and _same(new, old) for new, old in zip(pairs, value.items(), strict=True))
            return value if same else dict(filter(None, pairs))
        if isinstance(value, list | tuple):
            items = [self.scrubbed(each, free_form=free_form) for each in value]
            return value if _same(items, value) else items
        if value is None or isinstance(value, bool) or (isinstance(value, int | float) and not free_form):
            return value
        return self.blank if self.spans(repr(value)) else value

    def _text(self, text: str) -> str:
        if ";base64," not in text:
            return self.blanked(text)
        parts = _DATA_URL.split(text)
        new = [self._encoded(part) if index % 2 else self.blanked(part) for index, part in enumerate(parts)]
        return text if _same(new, parts) else "".join(new)

    def _encoded(self, text: str) -> str:
        """Base64 holds any few letters by chance. If it encodes a text file, the words in that count."""
        head, _, data = text.rpartition(",")
        with suppress(ValueError):
            words = base64.b64decode(data).decode()
            if (clean := self.blanked(words)) is not words:
                return text[: len(head) + bool(head)] + base64.b64encode(clean.encode()).decode()
        return self.blanked(text) if len(self.letters) >= _NO_ACCIDENT else text

    def _free(self, key: Any, value: Any) -> tuple[Any, Any]:
        """A key and value of free-form data."""
        return self.scrubbed(key, free_form=True), self._value(key, value)

    def _value(self, key: Any, value: Any) -> Any:
        if isinstance(value, str) and key not in ("content", "text") and _is_base64(key, value):
            return self._encoded(value)
        return self.scrubbed(value, free_form=True)

    def _field(self, holder: Json, key: Any, value: Any) -> tuple[Any, Any] | None:
        """A key and value of a message or block. None drops it: a provider may refuse a renamed key or a blanked id."""
        is_call = "name" in holder and not holder.keys().isdisjoint(("args", "input", "arguments", "function"))
        if key in _FIXED or str(key).startswith("earmark_"):
            return key, value
        if key in ("id", "name") and (is_call or "function" in holder):
            return key, value  # A tool's name is the application's, and its result is paired with it by id.
        if key == "id":
            by_chance = len(self.letters) < _NO_ACCIDENT and _RANDOM_ID.fullmatch(str(value))
            return (key, value) if by_chance or not self.spans(str(value)) else None
        if key in _SHAPED:
            return key, self.scrubbed(value)
        if key not in _WORDS and self.spans(str(key)):
            return None
        if key in ("arguments", "partial_json") and isinstance(value, str):
            with suppress(ValueError, RecursionError):
                parsed = json.loads(value)
                return key, value if (clean := self.scrubbed(parsed, free_form=True)) is parsed else dumps(clean)
        return key, self._value(key, value)

    def _message(self, message: BaseMessage) -> BaseMessage:
        fields = vars(message)
        rest = {key: value for key, value in fields.items() if key not in ("id", "name", "content")}
        update = dict(filter(None, (self._field(rest, key, rest[key]) for key in rest.keys() & _KNOWN)))
        update["content"] = self._content(message)
        if message.name and message.type not in ("tool", "function") and self.spans(message.name):
            update["name"] = None  # Providers allow only letters, digits, _ and - in a speaker's name.
        if all(value is fields[key] for key, value in update.items()):
            return message
        # Log probabilities spell the reply out, token by token.
        update["response_metadata"] = {k: v for k, v in update["response_metadata"].items() if k != "logprobs"}
        return marked(message.model_copy(update=update), _BLANKED)

    def _content(self, message: BaseMessage) -> Any:
        content = message.content
        if isinstance(content, str):
            quoting = isinstance(message, ToolMessage) and message.name in _QUOTING_TOOLS
            return self.blanked(content, excerpts=True) if quoting else self._text(content)
        blocks = [self._block(block, message) for block in content]
        # The text may also begin in one block and end in the next.
        texts = {at: text for at, each in enumerate(blocks) if (text := _words_of(each))}
        if len(texts) > 1 and not any(";base64," in text for text in texts.values()):
            for (at, text), clean in zip(texts.items(), self.blanked_across([*texts.values()]), strict=True):
                if clean is not text:
                    blocks[at] = clean if isinstance(blocks[at], str) else blocks[at] | {"text": clean}
        return content if _same(blocks, content) else blocks

    def _block(self, block: Any, message: BaseMessage) -> Any:
        clean = self.scrubbed(block)
        if clean is block or isinstance(message, AIMessage) or _words_of(block) or _links(clean) == _links(block):
            return clean
        return {"type": "text", "text": self.blank}  # A provider would try to fetch the blanked address, and fail.


def _same(new: Sequence[object], old: Sequence[object]) -> bool:
    return all(one is other for one, other in zip(new, old, strict=True))


def _words_of(block: Any) -> str:
    return block if isinstance(block, str) else block_text(block)


def _is_base64(key: object, text: str) -> bool:
    long_enough = len(text) >= (16 if key in ("data", "base64", "file_data") else 64)
    return long_enough and len(text) % 4 == 0 and text.lower() != text and bool(_BASE64.fullmatch(text))


def _links(block: Any) -> list[object]:
    """The addresses and ids of the files that a block refers to."""
    if not isinstance(block, dict):
        return []
    own = [each for key in ("url", "image_url", "file_id") if isinstance(each := block.get(key), str)]
    inner = [link for each in block.values() for link in _links(each)]
    return [*(each for each in own if not each.startswith("data:")), *inner]


def without_notes(message: BaseMessage) -> BaseMessage:
    """Blank what the model wrote through its memory tools, which may put a forgotten text in other words."""
    if isinstance(message, ToolMessage) and message.name in _NOTE_TOOLS:
        return marked(message.model_copy(update={"content": "[…]", "artifact": None}), _BLANKED)
    calls = calls_of(message)
    if not any(call["name"] in _NOTE_TOOLS for call in calls):
        return message
    blanked = [call | {"args": {}} if call["name"] in _NOTE_TOOLS else call for call in calls]
    # Providers keep copies of the arguments in content blocks and additional_kwargs.
    update = {"tool_calls": blanked, "content": text_of(message), "additional_kwargs": {}}
    return marked(message.model_copy(update=update), _BLANKED)


def would_restore(stored: BaseMessage, given: BaseMessage) -> bool:
    """Whether storing `given` in its place could bring back a forgotten text."""
    if stored.response_metadata.get(_BLANKED):
        return True
    # Release 0.1 left no mark, so go by what it wrote.
    if isinstance(stored, ToolMessage) and stored.name in _NOTE_TOOLS:
        return stored.content == "[…]"
    emptied = any(call["name"] in _NOTE_TOOLS and not call["args"] for call in calls_of(stored))
    return emptied or full_text(stored).count(BLANKS[0]) > full_text(given).count(BLANKS[0])
