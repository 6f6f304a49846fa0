"""Whose memory the inspector shows, and how it names their threads and messages."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from fastapi import Body, Depends, Query, Request
from langchain_core.messages import BaseMessage

from earmark.access import covers, project_of
from earmark.database import owned, owner_for
from earmark.memory import database_of
from earmark.stores import threads
from earmark.stores.backend import Sql
from earmark.stores.threads import ThreadRow
from earmark.text.ids import checked_id
from earmark.text.messages import block_text, calls_of, full_text, role_of
from earmark.types import Entry, Json
from earmark.user import owner_of
from earmark.web.api.users import User

BRIEF_CHARS = 280


class Viewer:
    """One user, with all of their projects. `owner` is the project that is open, or else the user."""

    def __init__(self, request: Request, user: User) -> None:
        self.database, self.user_id, self.owner = database_of(request.app.state.memory), user.id, owner_of(user)

    @contextmanager
    def reading(self, thread_id: str) -> Iterator[tuple[Sql, ThreadRow]]:
        with self.database.backend.read() as sql:
            owner = owner_for(self.user_id, threads.find(sql, checked_id(thread_id, "thread_id")))
            yield sql, owned(sql, owner, thread_id)

    def find(self, sql: Sql, thread_id: str | None) -> ThreadRow | None:
        """None if it has been deleted or is not this user's. An imported receipt may name anybody's thread."""
        thread = threads.find(sql, thread_id) if thread_id else None
        return thread if thread and covers(self.user_id, thread.user) else None


Viewing = Annotated[Viewer, Depends()]
Words = Annotated[str, Body(embed=True)]
Count = Annotated[int, Query(ge=0)]


def title_of(thread: ThreadRow) -> str:
    return thread.name or thread.title or thread.id


def about(thread: ThreadRow) -> Json:
    return vars(thread.record()) | {"project": project_of(thread.user), "imported": bool(thread.origin)}


def described(message: BaseMessage, chars: int | None = None) -> Json:
    """`more` counts the characters that are left out of `text`, and `blocks` names what it holds besides text."""
    text = full_text(message)
    blocks = [] if isinstance(message.content, str) else message.content
    return {
        "message_id": message.id,
        "role": role_of(message),
        "name": message.name,
        "text": text[:chars],
        "more": len(text) - len(text[:chars]),
        "calls": bool(calls_of(message)),
        "blocks": sorted({str(each.get("type")) for each in blocks if isinstance(each, dict) and not block_text(each)}),
    }


def brief(thread: ThreadRow, entry: Entry, chars: int = BRIEF_CHARS) -> Json:
    place = {"thread_id": thread.id, "thread": title_of(thread), "position": entry.position, "time": entry.time}
    return place | described(entry.message, chars)
