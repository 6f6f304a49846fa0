"""An open database."""

import os
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta
from typing import Literal, Self

from langchain_core.embeddings import Embeddings
from langchain_core.language_models import BaseChatModel
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.store.base import BaseStore

from earmark.access import Access, project_owner, shared_owner
from earmark.database import Database
from earmark.errors import ModelError, UsageError
from earmark.facts import knowledge
from earmark.history import pruning
from earmark.history.checkpointer import MemoryCheckpointer
from earmark.history.forgetting import Removed
from earmark.learning import timing
from earmark.learning.choice import Learners
from earmark.preferences import saved
from earmark.preferences.specs import PreferenceSpec
from earmark.search.engine import Search
from earmark.search.index.embedder import chosen
from earmark.stores import owners, queue
from earmark.stores.backend import Backend
from earmark.stores.checkpoints.saver import Checkpointer
from earmark.stores.location import open_backend
from earmark.stores.locks.thread_locks import Locks
from earmark.text.ids import checked_name
from earmark.transfer.exporting import checked_path
from earmark.types import utc
from earmark.user import UserMemory


def _now() -> datetime:
    return datetime.now(UTC)


def _upgrade_facts(backend: Backend, now: datetime) -> None:
    if knowledge.some_are_in_store(backend):
        from earmark.learning.local.upgrading import move_out_of_store

        move_out_of_store(backend, now)


class Memory:
    """All three tiers, in one database. `Memory.open` makes this context manager. OS threads can share it."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._checkpointer = MemoryCheckpointer(database)

    @classmethod
    def open(
        cls,
        location: str | os.PathLike[str] | None = None,
        *,
        preferences: Iterable[PreferenceSpec] = (),
        embeddings: Embeddings | Literal["auto"] | None = "auto",
        learner: BaseChatModel | Literal["auto", "local"] = "auto",
        keep_checkpoints: int = 32,
        wait: float = 60,
        clock: Callable[[], datetime] = _now,
    ) -> Self:
        """Open or create a SQLite file or PostgreSQL database: `location`, else EARMARK_DB, else the default file.

        `preferences` declares an application's own keys. `embeddings` is any LangChain embedder, None for keywords
        only, or "auto" for the local model where it is installed. `learner` reads the users' messages for facts: a
        chat model, "local" for rules and a classifier, or "auto" for EARMARK_LEARNER, else the agent's own model.
        Time travel reaches back `keep_checkpoints` checkpoints. A caller waits `wait` seconds for a busy thread.
        """
        declared = list(preferences)
        if not all(isinstance(spec, PreferenceSpec) for spec in declared):
            raise UsageError('preferences must be a list of PreferenceSpec, such as PreferenceSpec("units", str)')
        if not (embeddings is None or embeddings == "auto" or hasattr(embeddings, "embed_documents")):
            raise UsageError('embeddings must be a LangChain Embeddings, None or "auto"')
        if type(keep_checkpoints) is not int or keep_checkpoints < 1 or not wait >= 0:
            raise UsageError("keep_checkpoints must be a whole number above 0, and wait cannot be negative")
        learners = Learners(learner, with_classifier=chosen(embeddings) is not None)
        backend = open_backend(location, wait)
        try:
            if declared:
                with backend.write("") as sql:
                    saved.declare(sql, declared)
            _upgrade_facts(backend, utc(clock()))
            search = Search(backend, embeddings)
        except BaseException:
            backend.close()
            raise
        locks = Locks(backend, wait)
        return cls(Database(backend, Checkpointer(backend), locks, search, keep_checkpoints, clock, learners))

    @property
    def checkpointer(self) -> BaseCheckpointSaver[str]:
        """LangGraph's saver. Its `delete_thread` and `copy_thread` do the same to the transcript."""
        return self._checkpointer

    @property
    def store(self) -> BaseStore:
        """LangGraph's store, which holds the preferences."""
        return self._database.backend.store

    def user(self, id: str | int, *, project: str | None = None) -> UserMemory:
        """With a `project`, it reads the user's general memory and the project's, and changes only the project's."""
        return UserMemory(self._database, Access(project_owner(checked_name(id, "user_id"), project)))

    def shared(self, name: str) -> UserMemory:
        """Facts and messages for many users. A run reads them if it names them in `shared`, and never writes them."""
        return UserMemory(self._database, Access(shared_owner(name)))

    def users(self) -> list[str]:
        """The id of each user of whom anything is stored, sorted."""
        with self._database.backend.read() as sql:
            return list(owners.projects_by_user(sql))

    def prune(
        self, older_than: timedelta, *, dry_run: bool = False, progress: Callable[[int, int], None] | None = None
    ) -> Removed:
        """Delete every user's threads that have been idle this long. The facts and preferences they taught stay."""
        return pruning.prune(self._database, older_than, dry_run=dry_run, progress=progress)

    def backup(self, path: str | os.PathLike[str]) -> None:
        """Write a consistent copy of a SQLite database, even while it is in use. For PostgreSQL, use pg_dump."""
        self._database.backend.backup(checked_path(self._database, path))

    def reindex(self, progress: Callable[[int, int], None] | None = None) -> None:
        """Make this Memory's embedder the database's, and embed everything again."""
        self._database.search.reindex(progress)

    def flush(self) -> None:
        """Read every message that waits for the learner. If that fails, it raises ModelError, and nothing is lost."""
        with self._database.backend.read() as sql:
            waiting = queue.owners_waiting(sql)
        failures = []
        for owner in waiting:
            try:
                timing.read_now(self._database, owner, everything=True)
            except ModelError as error:  # One user's bad batch must not hold up the others'.
                failures.append(error)
        if failures:
            raise failures[0]

    def close(self) -> None:
        """Wait for any learner call in flight. The messages that are still unread wait for the next opening."""
        try:
            self._database.learners.close()
        finally:
            self._database.backend.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def database_of(memory: Memory) -> Database:
    """For Earmark's own front ends."""
    if not isinstance(memory, Memory):
        raise UsageError(f"memory must come from Memory.open(), not be a {type(memory).__name__}")
    return memory._database
