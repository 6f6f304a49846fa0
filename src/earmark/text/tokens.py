"""Counts tokens with no download, erring high.

No rule on length can be both safe and tight: "information" is one token, and a made-up word as long is five. So text
is encoded with a bundled vocabulary, SmolLM2's. It is a small one, and larger ones tend to need fewer tokens.
"""

import json
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import Any
from urllib.parse import unquote_to_bytes

from langchain_core.messages import BaseMessage
from tiktoken import Encoding

from earmark.text.messages import is_reasoning
from earmark.text.pdf import pages_in
from earmark.text.remembering import remembered

REQUEST_OVERHEAD = 4  # The chat template's opening of the reply.
_MESSAGE_OVERHEAD = 6
_TOOL_OVERHEAD = 8
_MEDIA_ALLOWANCE = 1600
_PDF_PAGE = 3000  # For its text and its image, as Claude reads both.
_MARGIN_PERCENT = 5

_MEDIA_TYPES = frozenset(
    {"image", "image_url", "input_image", "audio", "input_audio", "video", "file", "input_file", "document", "media"}
)
_MEDIA_KEYS = frozenset({"image", "video", "document", "inline_data", "inlineData", "file_data", "fileData"})
_CALL_TYPES = frozenset({"tool_use", "tool_call", "function_call"})
_OPAQUE_KEYS = frozenset(
    {"signature", "thought_signature", "encrypted_content", "encrypted_index", "redacted_content", "redactedContent"}
)
# Where SmolLM2 cuts text before merging, but with bounded runs, so that no input takes more than linear time.
_PIECE = r"'(?:[stmd]|re|ve|ll)| ?\p{L}{1,96}|\p{N}{1,16}| ?[^\s\p{L}\p{N}]{1,96}|\s{1,96}(?![^\s\p{N}])|\s"


@remembered
def count_text(text: str) -> int:
    return len(_encoding().encode_ordinary(text)) * (100 + _MARGIN_PERCENT) // 100


def count_message(message: BaseMessage) -> int:
    """A message as it is sent: its framing, name, content and tool calls."""
    # By field, since attributes and isinstance are slow on pydantic classes and this runs over the window every turn.
    fields = message.__dict__
    content = fields["content"]
    total = _MESSAGE_OVERHEAD + (count_text(content) if type(content) is str else _count_content(content))
    if fields["name"]:
        total += 1 + count_text(fields["name"])
    if fields.get("tool_calls") or fields.get("invalid_tool_calls"):
        for call in (*fields.get("tool_calls", ()), *fields.get("invalid_tool_calls", ())):
            total += _TOOL_OVERHEAD + _count_json([call.get("id"), call.get("name"), call.get("args")])
    if reasoning := fields["additional_kwargs"].get("reasoning_content"):  # DeepSeek and Ollama get it back.
        total += _count_content(reasoning)
    if legacy_call := fields["additional_kwargs"].get("function_call"):
        total += _TOOL_OVERHEAD + _count_json(legacy_call)
    if "tool_call_id" in fields:
        total += count_text(fields["tool_call_id"])
    return total


def count_tools(schemas: Sequence[Mapping[str, Any]]) -> int:
    """Tool schemas in OpenAI's format."""
    return sum(_TOOL_OVERHEAD + _count_json(schema) for schema in schemas)


def _count_content(content: object) -> int:
    if isinstance(content, str):
        return count_text(content)
    if isinstance(content, list):
        return sum(1 + _count_content(block) for block in content)  # Servers join blocks with a newline.
    if not isinstance(content, Mapping):
        return _count_json(content)
    kind, source = str(content.get("type")), content.get("source")
    if isinstance(content.get("text"), str):
        return count_text(content["text"])
    if is_reasoning(content):
        return _count_json(_readable(content))
    if kind in _CALL_TYPES:
        return 0  # It is counted among the message's tool calls.
    if isinstance(source, Mapping) and source.get("type") in ("text", "content"):
        return _count_content(source.get("data") or source.get("content"))
    if kind in _MEDIA_TYPES or "base64" in content or ("type" not in content and not _MEDIA_KEYS.isdisjoint(content)):
        # A tool's own data may look like a file block, and is then sent as text.
        return (pages_in(content) * _PDF_PAGE or _MEDIA_ALLOWANCE) + _count_content(content.get("content") or "")
    if kind == "tool_result":
        return _TOOL_OVERHEAD + _count_content(content.get("content"))
    return _count_json(_readable(content))


def _readable(value: object) -> object:
    """Signatures and encrypted reasoning run to thousands of characters, and are not billed as that text."""
    if isinstance(value, list):
        return [*map(_readable, value)]
    if not isinstance(value, Mapping):
        return value
    if value.get("type") == "redacted_thinking":
        return ""
    return {key: _readable(each) for key, each in value.items() if key not in _OPAQUE_KEYS}


def _count_json(value: object) -> int:
    return count_text(json.dumps(value, ensure_ascii=False, default=str, skipkeys=True))


@cache
def _encoding() -> Encoding:
    _credit, tokens = files(__package__).joinpath("vocabulary.txt").read_text("ascii").split("\n---\n", 1)
    merged = (unquote_to_bytes(token.replace("+", " ")) for token in tokens.split())
    ranks = {token: rank for rank, token in enumerate((*(bytes([byte]) for byte in range(256)), *merged))}
    return Encoding("earmark", pat_str=_PIECE, mergeable_ranks=ranks, special_tokens={})


def is_common_word(word: str) -> bool:
    """Whether it is an ordinary English word and not a name. The token vocabulary serves as the dictionary."""
    return count_text(f" {word.lower()}") == 1
