"""Recognises text that must never be saved as a fact automatically."""

import re

_SECRET = re.compile(r"\b(?:password|passcode|pin|api key|token) is \S|\bsk-[\w-]{16}", re.IGNORECASE)


def holds_secret(text: str) -> bool:
    return _SECRET.search(text) is not None
