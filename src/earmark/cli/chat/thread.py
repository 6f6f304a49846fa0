"""One thread as the chat sees it. It is stored only once something is said or set in it."""

from collections.abc import Iterable
from dataclasses import dataclass

from earmark.access import Access
from earmark.errors import NotFoundError, UsageError
from earmark.facts import knowledge, showing
from earmark.facts.revisions import Revision
from earmark.history import changes
from earmark.history.replay import Replay, replay
from earmark.memory import Memory, database_of
from earmark.preferences.specs import resolved
from earmark.stores import lines, threads, transcript
from earmark.stores.backend import Sql
from earmark.stores.threads import ThreadRow
from earmark.text.messages import text_of
from earmark.types import KINDS, Entry, Json, Thread
from earmark.user import UserMemory, owner_of

_MIN_PREFIX = 4


def find_thread(user: UserMemory, wanted: str) -> Thread:
    """By name, by id, or by the start of an id."""
    try:
        return user.thread(wanted)
    except NotFoundError:
        found = [each for each in user.threads() if len(wanted) >= _MIN_PREFIX and each.id.startswith(wanted)]
        if not found:
            raise
    if len(found) > 1:
        raise UsageError(f"{len(found)} threads have an id that starts with {wanted!r}: give more of it")
    return found[0]


@dataclass(frozen=True)
class Learned:
    text: str
    lasting: bool


class ChatThread:
    """When `incognito`, its preferences and facts are the thread's own, and long-term memory is out of reach."""

    def __init__(
        self, memory: Memory, user: UserMemory, thread_id: str, *, incognito: bool, shared: tuple[str, ...]
    ) -> None:
        self._database = database_of(memory)
        self._owner = owner_of(user)
        self.id = thread_id
        self.incognito = incognito
        self._access = Access(self._owner, thread_id, "thread" if incognito else "user", shared=shared)
        # A lasting value names no thread, so that it outlives this one.
        origin = Revision(None, "api", None, thread_id=thread_id if incognito else None)
        self.memory = UserMemory(self._database, self._access, origin)

    def _row(self, sql: Sql, thread_id: str) -> ThreadRow | None:
        thread = threads.find(sql, thread_id)
        return thread if thread and thread.user in (self._owner, *self._access.owners) else None

    def create(self) -> None:
        with self._database.backend.write(self._owner) as sql:
            self._database.open_thread(sql, self._owner, self.id, self._access.scope)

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
            if not (thread and (place := transcript.known(sql, thread, [message_id]).get(message_id))):
                return None
            return text_of(transcript.between(sql, thread, place.position, place.position + 1)[0].message)

    def replay(self, receipt: Json) -> list[Replay]:
        with self._database.backend.read() as sql:
            thread = self._row(sql, self.id)
            return replay(sql, thread, receipt) if thread else []

    def preferences(self) -> dict[str, Json]:
        """As the next turn will resolve them."""
        with self._database.backend.read() as sql:
            return resolved(knowledge.specs(sql), knowledge.current_preferences(sql, self._access.reads("preferences")))

    def ended(self, turn_id: str) -> list[tuple[str, bool]]:
        """The text of each fact that the turn ended, and whether the user had asked to forget it."""
        with self._database.backend.read() as sql:
            return showing.ended_in(sql, self._access, turn_id)

    def learned(self, turn_id: str) -> list[Learned]:
        with self._database.backend.read() as sql:
            return [
                Learned(
                    f"{key} = {each.value}" if kind == "preferences" else str(each.value), namespace.thread_id is None
                )
                for kind in KINDS
                for namespace in self._access.reads(kind)
                for key, history in knowledge.load(sql, namespace).items()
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
