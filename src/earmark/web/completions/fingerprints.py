"""Recognizing a message that a client sends again, without keeping its text."""

import hashlib
import json
import re
from collections.abc import Iterable
from itertools import accumulate

from earmark.stores import settings
from earmark.stores.backend import Backend
from earmark.text.messages import dumps
from earmark.types import Json
from earmark.web.api.shapes import Message
from earmark.web.completions.asked import without_documents, words_of

# Open WebUI keeps a reply's reasoning and tool calls in these, and may or may not send them back.
_DETAILS = re.compile(r"<details\b[^<>]*>(?:(?!<details\b).)*?</details>", re.DOTALL)


def secret_of(backend: Backend) -> bytes:
    with backend.write("") as sql:
        return settings.digest_key(sql)


def _arguments(call: Json) -> str | None:
    """In one spelling. An id alone does not tell calls apart, since some models number them from 0 in each reply."""
    try:
        return json.dumps(json.loads(call["function"].get("arguments") or "{}"), sort_keys=True)
    except (AttributeError, KeyError, TypeError, ValueError, RecursionError):
        return None


class Fingerprints:
    def __init__(self, secret: bytes, owner: str) -> None:
        self._secret, self._owner = secret, owner

    def _keyed(self, *parts: object) -> str:
        return hashlib.blake2b(dumps([self._owner, *parts]).encode(), key=self._secret, digest_size=16).hexdigest()

    def digest(self, message: Message) -> str:
        """It stays the same when a client trims a message, adds documents, or respells its parts or calls."""
        text = words_of(message)
        if message.role == "assistant":
            text = _DETAILS.sub("", text)
        elif message.role == "user":
            text = without_documents(text).strip() or text
        parts = message.content if isinstance(message.content, list) else []
        calls = [[call.get("id"), _arguments(call)] for call in message.tool_calls or ()]
        attached = [part for part in parts if "text" not in part]
        return self._keyed(message.role, text.strip(), attached, calls, message.tool_call_id)

    def paths(self, chat: str | None, digests: Iterable[str]) -> list[str]:
        """One for the chat itself, then one for each message together with all that came before it."""
        return list(accumulate(digests, self._keyed, initial=self._keyed(chat)))
