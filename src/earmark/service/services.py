"""The parts behind one open Memory."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache

from langchain_core.messages import BaseMessage

from earmark.core.errors import AccessError, NotFoundError
from earmark.core.ids import checked_id
from earmark.core.records import Scope, utc
from earmark.service.search import Search
from earmark.stores import threads
from earmark.stores.backend import Backend, Sql
from earmark.stores.checkpointer import Checkpointer
from earmark.stores.locks import Locks
from earmark.stores.threads import ThreadRow
from earmark.stores.transcript import Known


@dataclass(frozen=True)
class Services:
    backend: Backend
    checkpointer: Checkpointer
    locks: Locks
    search: Search
    keep_checkpoints: int
    clock: Callable[[], datetime]
    default_users: set[str | None] = field(default_factory=set)  # Of the agents that were built on this Memory.

    # By thread key: the message objects that were last found in its transcript, and where. The checkpointer hands a run
    # the same objects only while nothing else has changed the thread, so these need not be looked up again.
    checked: Callable[[int], dict[str | None, tuple[BaseMessage, Known]]] = field(
        default_factory=lambda: lru_cache(256)(lambda key: {})
    )

    def now(self) -> datetime:
        return utc(self.clock())

    def claim(self, sql: Sql, user: str, thread_id: str, scope: Scope) -> ThreadRow:
        """The user's thread, made now if it is new."""
        return check_owner(threads.claim(sql, thread_id, user, scope, self.now()), user)

    @contextmanager
    def reading(self, user: str, thread_id: object) -> Iterator[tuple[Sql, ThreadRow]]:
        with self.backend.read() as sql:
            yield sql, owned(sql, user, thread_id)

    @contextmanager
    def writing(self, user: str, thread_id: object) -> Iterator[tuple[Sql, ThreadRow]]:
        """For a caller that holds the thread's lock."""
        with self.backend.write(user) as sql:
            yield sql, owned(sql, user, thread_id)

    @contextmanager
    def editing(self, user: str, thread_id: object) -> Iterator[tuple[Sql, ThreadRow]]:
        """Wait for a running turn to end, then write."""
        with self.reading(user, thread_id) as (_, thread):
            pass
        with self.locks.hold(thread.id), self.writing(user, thread.id) as opened:
            yield opened


def owned(sql: Sql, user: str, thread_id: object) -> ThreadRow:
    thread = threads.find(sql, checked_id(thread_id, "thread_id"))
    if thread is None:
        raise NotFoundError(f"there is no thread {str(thread_id)!r}: list the threads to see their ids")
    return check_owner(thread, user)


def check_owner(thread: ThreadRow, user: str) -> ThreadRow:
    if thread.user != user:
        raise AccessError(
            f"thread {thread.id!r} belongs to another user: pass its owner's user_id, or use a new thread"
        )
    return thread
