"""Ids and names that callers choose."""

import re
import unicodedata
from urllib.parse import unquote
from uuid import UUID

from earmark.errors import UsageError

MAX_LENGTH = 256
ANONYMOUS = ""  # Owns threads begun with no user. No caller can give this id, and it has no shared memory.


def storable(text: str, *, keep_nul: bool = False) -> str:
    """Replace lone surrogates, which UTF-8 refuses, and NUL, which PostgreSQL refuses. Call it where text comes in.

    A message keeps its NULs, since it is stored as JSON text, where they are escaped.
    """
    if not text.isascii():
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text if keep_nul else text.replace("\0", "\ufffd")


def checked_id(value: object, what: str) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | UUID):
        raise UsageError(f"{what} must be text or a number, not {type(value).__name__}")
    text = str(value)
    if not text.strip():
        raise UsageError(f"{what} is empty: give some text")
    if len(text) > MAX_LENGTH:
        raise UsageError(f"{what} has {len(text)} characters: use at most {MAX_LENGTH}")
    if storable(text) != text:
        raise UsageError(f"{what} holds a NUL or a lone surrogate: remove it")
    return text


def checked_name(value: object, what: str) -> str:
    """Like `checked_id`, for what people type: both Unicode forms of é are one name."""
    return unicodedata.normalize("NFC", checked_id(value, what))


def namespace_label(text: str) -> str:
    """Encode one-to-one for a store namespace, which refuses dots and treats some characters as wildcards."""
    escaped = re.sub(r"[^A-Za-z0-9@-]", lambda found: "".join(f"~{byte:02x}" for byte in found[0].encode()), text)
    return escaped or "~"


def from_namespace_label(label: str) -> str:
    return "" if label == "~" else unquote(label.replace("~", "%"))


def page_key(name: str) -> str:
    """Names that differ only in letter case or spacing are one page's."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())
