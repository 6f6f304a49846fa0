"""What an open Memory is made of. Everything below the public classes works on this."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING

from earmark.access import covers, project_of, shared_name_of, user_of
from earmark.errors import AccessError, NotFoundError
from earmark.stores import threads
from earmark.stores.backend import Backend, Sql
from earmark.stores.checkpoints.saver import Checkpointer
from earmark.stores.locks.thread_locks import Locks
from earmark.stores.threads import ThreadRow
from earmark.text.ids import checked_id, checked_name
from earmark.types import Scope, utc

if TYPE_CHECKING:
    from earmark.learning.choice import Learners
    from earmark.search.engine import Search


@dataclass(frozen=True)
class Database:
    backend: Backend
    checkpointer: Checkpointer
    locks: Locks
    search: "Search"
    keep_checkpoints: int
    clock: Callable[[], datetime]
    learners: "Learners"
    default_users: set[str | None] = field(default_factory=set)  # Of the agents that were built on this Memory.

    def now(self) -> datetime:
        return utc(self.clock())

    def open_thread(self, sql: Sql, user: str, thread_id: str, scope: Scope) -> ThreadRow:
        """The user's thread, made now if it is new."""
        return check_owner(threads.find_or_create(sql, thread_id, user, scope, self.now()), user)

    def find_thread(self, thread_id: str, user: object = None) -> ThreadRow | None:
        """The thread, if it exists. It is refused if `user` is given and it is neither theirs nor their project's."""
        with self.backend.quick_read() as sql:
            thread = threads.find(sql, thread_id)
        if thread and user is not None:
            check_owner(thread, owner_for(checked_name(user, "user_id"), thread))
        return thread

    @contextmanager
    def reading(self, user: str, thread_id: object, *, quick: bool = False) -> Iterator[tuple[Sql, ThreadRow]]:
        """`quick` is for a caller that holds the thread's lock, and needs no consistent view beyond the thread."""
        with self.backend.quick_read() if quick else self.backend.read() as sql:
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


def owner_for(caller: str, thread: ThreadRow | None) -> str:
    """A caller who names only the user reaches a project's thread, in that project."""
    return thread.user if thread and covers(caller, thread.user) else caller


def check_owner(thread: ThreadRow, user: str) -> ThreadRow:
    if thread.user == user:
        return thread
    if shared_name_of(thread.user):
        reason = "holds shared knowledge, which no conversation can write: use another thread id"
    elif user_of(thread.user) == user_of(user):
        place = f"project {project!r}" if (project := project_of(thread.user)) else "no project"
        reason = f"belongs to {place}, and cannot move: leave the project out, or use a new thread"
    else:
        reason = "belongs to another user: pass its owner's user_id, or use a new thread"
    raise AccessError(f"thread {thread.id!r} {reason}")
