"""One thread as the chat sees it. It is stored only once something is said or set in it."""

from collections.abc import Iterable

from earmark.access import Access
from earmark.cli.listings import remembered
from earmark.facts import knowledge
from earmark.facts.revisions import Revision
from earmark.history import changes
from earmark.history.replay import Replay, replay
from earmark.memory import Memory, database_of
from earmark.preferences import saved
from earmark.stores import lines, threads, transcript
from earmark.stores.backend import Sql
from earmark.stores.threads import ThreadRow
from earmark.text.messages import text_of
from earmark.types import Entry, Json, Thread
from earmark.user import UserMemory, owner_of


class ChatThread:
    """When `incognito`, its preferences and facts are the thread's own, and long-term memory is out of reach."""

    def __init__(
        self, memory: Memory, user: UserMemory, thread_id: str, *, incognito: bool, shared: tuple[str, ...]
    ) -> None:
        self._database = database_of(memory)
        self._owner = owner_of(user)
        self.id = thread_id
        self.incognito = incognito
        self.access = Access(self._owner, thread_id, "thread" if incognito else "user", shared=shared)
        # A lasting value names no thread, so that it outlives this one.
        origin = Revision(None, "api", None, thread_id=thread_id if incognito else None)
        self.memory = UserMemory(self._database, self.access, origin)

    def _row(self, sql: Sql, thread_id: str) -> ThreadRow | None:
        thread = threads.find(sql, thread_id)
        return thread if thread and thread.user in (self._owner, *self.access.owners) else None

    def create(self) -> None:
        with self._database.backend.write(self._owner) as sql:
            self._database.open_thread(sql, self._owner, self.id, self.access.scope)

    def record(self) -> Thread | None:
        with self._database.backend.read() as sql:
            thread = self._row(sql, self.id)
        return thread.record() if thread else None

    def state(self) -> Json:
        """The summary, task, pins and cursor. Reading them needs no graph, and so no model."""
        with self._database.backend.read() as sql:
            thread = self._row(sql, self.id)
        return changes.blank() | (thread.state if thread else {})

    def ending(self, count: int) -> list[Entry]:
        with self._database.backend.read() as sql:
            thread = self._row(sql, self.id)
            return transcript.between(sql, thread, max(0, thread.size - count), thread.size) if thread else []

    def words(self, message_id: str, thread_id: str | None = None) -> str | None:
        """The text of a message in this or another of the user's threads, if it is still there."""
        with self._database.backend.read() as sql:
            thread = self._row(sql, thread_id or self.id)
            entry = transcript.by_id(sql, thread, message_id) if thread else None
        return text_of(entry.message) if entry else None

    def replay(self, receipt: Json) -> list[Replay]:
        with self._database.backend.read() as sql:
            thread = self._row(sql, self.id)
            return replay(sql, thread, receipt) if thread else []

    def preferences(self) -> dict[str, Json]:
        """As the next turn will resolve them."""
        with self._database.backend.read() as sql:
            return saved.in_force(sql, self.access)

    def preferences_set(self, turn_id: str) -> list[str]:
        """A notice for each preference that the turn saved."""
        with self._database.backend.read() as sql:
            return [
                remembered(f"{key} = {each.value}", lasting=namespace.thread_id is None)
                for namespace, items in knowledge.load_each(sql, self.access.reads("preferences")).items()
                for key, history in items.items()
                for each in history
                if each.turn_id == turn_id and each.value is not None
            ]

    def to_change(self) -> UserMemory:
        """`memory`, for saving something. What is saved in private needs a thread to belong to."""
        if self.incognito:
            self.create()
        return self.memory

    def typed_lines(self) -> Iterable[str]:
        """The line history, oldest first."""
        if self.incognito:
            return []
        with self._database.backend.read() as sql:
            return lines.of_user(sql, self._owner).values()

    def add_typed_line(self, line: str) -> None:
        if not self.incognito:
            with self._database.backend.write(self._owner) as sql:
                lines.add(sql, self._owner, line)
