"""Keeps the dev server's own list of threads in step with the database, which other processes change too.

The server's API cannot give a listed thread its messages without adding a checkpoint, so this edits the list itself.
"""

import asyncio
import logging
from collections.abc import Callable
from typing import Any
from uuid import UUID

from starlette.types import ASGIApp, Receive, Scope, Send

from earmark import _langgraph
from earmark.environment import default_user
from earmark.errors import EarmarkError
from earmark.graph import overview
from earmark.graph.overview import Overview
from earmark.memory import Memory, database_of
from earmark.types import Json

_log = logging.getLogger("earmark")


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
            if subject in ("search", "count") or overview.is_uuid(subject):
                try:
                    async with self._lock:
                        await self._catch_up(subject if overview.is_uuid(subject) else None)
                except EarmarkError as error:
                    _log.warning("the list of threads may be out of date: %s", error)
        await self._app(scope, receive, send)

    async def _catch_up(self, only: str | None) -> None:
        server = _langgraph.dev_server_state()
        before = {thread_id: entry["updated_at"] for thread_id, entry in _entries(server).items()}
        found = await asyncio.to_thread(self._changes, only, {each: self._versions.get(each) for each in before})
        entries = _entries(server)
        for thread_id, current in found.items():
            entry = entries.get(thread_id)
            if (entry and entry["updated_at"]) != before.get(thread_id) or (entry and entry["status"] == "busy"):
                continue  # The server has changed it meanwhile, or is about to.
            if current and _langgraph.dev_server_has_auth() and not (entry and entry.get("values")):
                continue  # Only a run of its owner's shows that the server knows whose thread it is.
            if current:
                entry = entry or _adopt(server, current)
                _refresh(server, entry, current)
                self._versions[thread_id] = current.version
            elif entry and entry.get("values"):  # One with no values is new, and waits for its first run.
                server["threads"].remove(entry)
                server["runs"] = [run for run in server["runs"] if run["thread_id"] != entry["thread_id"]]
                self._versions.pop(thread_id, None)

    def _changes(self, only: str | None, listed: dict[str, object]) -> dict[str, Overview | None]:
        database, user = database_of(self._memory()), default_user()
        ids = {only} if only else {*listed, *overview.recent_ids(database, user)}
        return overview.changes(database, user, ids, listed)


def _entries(server: Any) -> dict[str, Json]:
    return {str(entry["thread_id"]): entry for entry in server["threads"]}


def _adopt(server: Any, current: Overview) -> Json:
    entry = {
        "thread_id": UUID(current.thread.id),
        "created_at": current.thread.created,
        "updated_at": current.thread.updated,
        "metadata": _langgraph.dev_server_graph("agent"),
        "status": "idle",
        "config": {},
    }
    server["threads"].append(entry)
    return entry


def _refresh(server: Any, entry: Json, current: Overview) -> None:
    updated = max(entry["updated_at"], current.thread.updated)
    entry.update(values=current.values, updated_at=updated, state_updated_at=updated)
    if current.thread.name:
        entry["metadata"]["thread_name"] = current.thread.name
    else:
        entry["metadata"].pop("thread_name", None)
    if current.cleared:  # The record of a run holds its input, which may be what was forgotten.
        server["runs"] = [
            run
            for run in server["runs"]
            if run["thread_id"] != entry["thread_id"] or run["created_at"] > current.cleared
        ]
