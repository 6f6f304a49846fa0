"""Keeps the dev server's own list of threads in step with the database, which other processes change too.

The server's API cannot give a listed thread its messages without adding a checkpoint, so this edits the list itself.
"""

import asyncio
import logging
from collections.abc import Callable
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

from starlette.types import ASGIApp, Receive, Scope, Send

from earmark import _langgraph
from earmark.database import Database
from earmark.environment import default_user
from earmark.errors import EarmarkError
from earmark.history import edits
from earmark.memory import Memory, database_of
from earmark.stores import threads
from earmark.stores.checkpoints.saver import thread_config
from earmark.types import Json, Thread

_MAX_LISTED = 1000  # The server holds its whole list in memory, and writes it out every few seconds.

_log = logging.getLogger("earmark")


class _Stored(NamedTuple):
    """A thread as the database has it."""

    thread: Thread
    version: object  # Differs whenever the thread does.
    values: Json
    cleared: datetime | None  # When undo or forget last replaced its checkpoints.


class ThreadList:
    """ASGI middleware. It catches up just before a request reads the list or a thread, so nothing polls.

    It does nothing in an image made by `langgraph dockerfile`, which is given the same langgraph.json.
    """

    def __init__(self, app: ASGIApp, memory: Callable[[], Memory]) -> None:
        self._app = app
        self._memory = memory
        self._versions: dict[str, object] = {}
        self._lock = asyncio.Lock()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and scope["method"] != "OPTIONS" and _langgraph.is_dev_server():
            subject = scope["path"].partition("/threads/")[2].partition("/")[0]
            if subject in ("search", "count") or _is_uuid(subject):
                try:
                    async with self._lock:
                        await self._catch_up(subject if _is_uuid(subject) else None)
                except EarmarkError as error:
                    _log.warning("the list of threads may be out of date: %s", error)
        await self._app(scope, receive, send)

    async def _catch_up(self, only: str | None) -> None:
        server = _langgraph.dev_server_state()
        before = {thread_id: entry["updated_at"] for thread_id, entry in _entries(server).items()}
        found = await asyncio.to_thread(self._changes, only, {*before})
        entries = _entries(server)
        for thread_id, stored in found.items():
            entry = entries.get(thread_id, {})
            if entry.get("updated_at") != before.get(thread_id) or entry.get("status") == "busy":
                continue  # The server has changed it meanwhile, or is about to.
            # Under sign-in, only a run of its owner's shows that the server knows whose thread it is.
            if stored and (entry.get("values") or not _langgraph.dev_server_has_auth()):
                _refresh(server, entry or _adopt(server, stored.thread), stored)
                self._versions[thread_id] = stored.version
            elif not stored and entry.get("values"):  # One with no values is new, and waits for its first run.
                server["threads"].remove(entry)
                server["runs"] = [run for run in server["runs"] if run["thread_id"] != entry["thread_id"]]
                self._versions.pop(thread_id, None)

    def _changes(self, only: str | None, listed: set[str]) -> dict[str, _Stored | None]:
        """The listed threads that have changed, with None for one that is gone, and the default user's new ones."""
        database, user = database_of(self._memory()), default_user()
        found: dict[str, _Stored | None] = {}
        with database.backend.read() as sql:
            own = [] if only else [each.id for each in threads.of_user(sql, user) if each.size or each.name]
            for thread_id in {only} if only else {*listed, *[*filter(_is_uuid, own)][:_MAX_LISTED]}:
                row, latest = threads.find(sql, thread_id), database.checkpointer.latest_id(thread_id)
                if row is None:
                    if latest is None and thread_id in listed:  # One that has checkpoints is another graph's.
                        found[thread_id] = None
                    continue
                version = row.record(), latest
                is_wanted = self._versions.get(thread_id) != version if thread_id in listed else row.user == user
                if is_wanted:
                    values = database.checkpointer.values(thread_id) if latest else edits.rebuilt_state(sql, row)
                    found[thread_id] = _Stored(row.record(), version, values, _cleared(database, thread_id))
        return found


def _is_uuid(thread_id: str) -> bool:
    """A server can name no other thread."""
    try:
        return str(UUID(thread_id)) == thread_id
    except ValueError:
        return False


def _cleared(database: Database, thread_id: str) -> datetime | None:
    restarts = database.checkpointer.list(thread_config(thread_id), filter={"source": "update", "step": 0})
    return max((datetime.fromisoformat(each.checkpoint["ts"]) for each in restarts), default=None)


def _entries(server: Any) -> dict[str, Json]:
    return {str(entry["thread_id"]): entry for entry in server["threads"]}


def _adopt(server: Any, thread: Thread) -> Json:
    entry = {
        "thread_id": UUID(thread.id),
        "created_at": thread.created,
        "updated_at": thread.updated,
        "metadata": _langgraph.dev_server_graph("agent"),
        "status": "idle",
        "config": {},
    }
    server["threads"].append(entry)
    return entry


def _refresh(server: Any, entry: Json, stored: _Stored) -> None:
    updated = max(entry["updated_at"], stored.thread.updated)
    entry.update(values=stored.values, updated_at=updated, state_updated_at=updated)
    if stored.thread.name:
        entry["metadata"]["thread_name"] = stored.thread.name
    else:
        entry["metadata"].pop("thread_name", None)
    if cleared := stored.cleared:  # The record of a run holds its input, which may be what was forgotten.
        runs, own = server["runs"], entry["thread_id"]
        server["runs"] = [run for run in runs if run["thread_id"] != own or run["created_at"] > cleared]
