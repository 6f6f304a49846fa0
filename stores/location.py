"""From a path or URL to a backend."""

import os
import re
from pathlib import Path

from platformdirs import user_data_path

from earmark.core.errors import UsageError
from earmark.stores.backend import Backend
from earmark.stores.sqlite.backend import SqliteBackend


def open_backend(location: str | os.PathLike[str] | None, wait: float) -> Backend:
    if location is None:
        location = os.environ.get("EARMARK_DB") or user_data_path("earmark", appauthor=False) / "memory.db"
    text = os.fspath(location)
    if scheme := re.match(r"([A-Za-z][A-Za-z0-9+.-]+)://", text):
        raise UsageError(
            f"{scheme[1]}:// is not a database that Earmark knows: give a file path or a postgresql:// URL"
        )
    if text.strip() in ("", ":memory:") or "\0" in text:
        raise UsageError("the database must be a file: give a path, such as one in a temporary folder")
    # Resolved, so that every route to the file finds the same locks.
    return SqliteBackend(Path(text).expanduser().resolve(), wait)
