"""From a path or URL to a backend."""

import os
import re
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from platformdirs import user_data_path

from earmark.errors import UsageError, missing_extra
from earmark.stores.backend import Backend
from earmark.stores.sqlite.backend import SqliteBackend

if TYPE_CHECKING:
    from earmark.stores.postgres.backend import PostgresBackend


def is_postgres(location: str) -> bool:
    return location.startswith(("postgresql://", "postgres://"))


def open_postgres(url: str, wait: float) -> "PostgresBackend":
    try:
        from earmark.stores.postgres.backend import PostgresBackend
    except ModuleNotFoundError as error:
        raise missing_extra("postgres", "a postgresql:// database") from error
    return PostgresBackend(url.strip(), wait)


def open_backend(location: str | os.PathLike[str] | None, wait: float) -> Backend:
    text = _chosen(location)
    return open_postgres(text, wait) if is_postgres(text) else SqliteBackend(sqlite_path(text), wait)


def check_exists(location: str | os.PathLike[str] | None) -> None:
    if not is_postgres(_chosen(location)) and not (path := sqlite_path(location)).is_file():
        raise UsageError(f"there is no database at {path}: check --db and EARMARK_DB")


def move_to_postgres(location: str | Path | None, url: str) -> tuple[dict[str, int], list[str]]:
    """All or nothing. Return each table's verified number of rows, and the file's tables that are not Earmark's."""
    if not is_postgres(url):
        raise UsageError("the target must be a URL: postgresql://user:password@host:5432/database")
    if not (path := sqlite_path(location)).is_file():
        raise UsageError(f"there is no database at {path}: give the SQLite file to move")
    with closing(open_backend(path, wait=60)) as source, closing(open_postgres(url, wait=60)) as target:
        from earmark.stores.postgres.move import move

        return move(source, target)


def _chosen(location: str | os.PathLike[str] | None) -> str:
    if location is None:
        location = os.environ.get("EARMARK_DB") or user_data_path("earmark", appauthor=False) / "memory.db"
    return os.fspath(location)


def sqlite_path(location: str | os.PathLike[str] | None) -> Path:
    text = _chosen(location)
    if is_postgres(text):
        raise UsageError("this needs a SQLite file, not a PostgreSQL database: give the file's path")
    # Taken for a path, a mistyped URL would put its password in a file's name.
    if re.search(r"^\s*postgres(ql)?:|(^|\s)password\s*=", text, re.IGNORECASE):
        raise UsageError("give a PostgreSQL database as a URL: postgresql://user:password@host:5432/database")
    if scheme := re.match(r"([A-Za-z][A-Za-z0-9+.-]+)://", text):
        raise UsageError(
            f"{scheme[1]}:// is not a database that Earmark knows: give a file path or a postgresql:// URL"
        )
    if text.strip() in ("", ":memory:") or "\0" in text:
        raise UsageError("the database must be a file: give a path, such as one in a temporary folder")
    # Resolved, so that every route to the file finds the same locks.
    return Path(text).expanduser().resolve()
