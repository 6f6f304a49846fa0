"""One thread as the chat sees it. It is stored only once something is said or set in it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from earmark.core import changes
from earmark.core.errors import NotFoundError, UsageError
from earmark.core.messages import text_of
from earmark.core.preferences import checked_key, resolved, validated
from earmark.core.records import Entry, Fact, Json, Preference, Thread, Value
from earmark.core.revisions import Revision
from earmark.service import knowledge
from earmark.service.memory import Memory, services_of
from earmark.service.user import UserMemory
from earmark.stores import items, lines, threads, transcript
from earmark.stores.backend import Sql
from earmark.stores.items import KINDS, Kind, Shelf
from earmark.stores.threads import ThreadRow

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


class Conversation:
    """When `incognito`, its preferences and facts are the thread's own, and long-term memory is out of reach."""

    def __init__(self, memory: Memory, user: UserMemory, thread_id: str, *, incognito: bool) -> None:
        self._services = services_of(memory)
        self._user = user
        self.id = thread_id
        self.incognito = incognito

    def _row(self, sql: Sql, thread_id: str) -> ThreadRow | None:
        thread = threads.find(sql, thread_id)
        return thread if thread and thread.user == self._user.id else None

    def _shelves(self, kind: Kind) -> list[Shelf]:
        return knowledge.visible(self._user.id, kind, self.id, "thread" if self.incognito else "user")

    def _claim(self, sql: Sql) -> None:
        self._services.claim(sql, self._user.id, self.id, "thread" if self.incognito else "user")

    def create(self) -> None:
        with self._services.backend.write(self._user.id) as sql:
            self._claim(sql)

    def record(self) -> Thread | None:
        with self._services.backend.read() as sql:
            thread = self._row(sql, self.id)
        return thread.record() if thread else None

    def state(self) -> Json:
        """The summary, task, pins and cursor. Reading them needs no graph, and so no model."""
        with self._services.backend.read() as sql:
            thread = self._row(sql, self.id)
        return changes.blank() | (thread.state if thread else {})

    def ending(self, count: int) -> list[Entry]:
        with self._services.backend.read() as sql:
            thread = self._row(sql, self.id)
            return transcript.between(sql, thread, max(0, thread.size - count), thread.size) if thread else []

    def words(self, message_id: str, thread_id: str | None = None) -> str | None:
        """The text of a message in this or another of the user's threads, if it is still there."""
        with self._services.backend.read() as sql:
            thread = self._row(sql, thread_id or self.id)
            if not (thread and (place := transcript.known(sql, thread, [message_id]).get(message_id))):
                return None
            return text_of(transcript.between(sql, thread, place.position, place.position + 1)[0].message)

    def history(self) -> list[Fact | Preference]:
        """Every revision of what this thread's turns can see."""
        found: list[Fact | Preference] = []
        with self._services.backend.read() as sql:
            for shelf in self._shelves("preferences"):
                found += knowledge.preference_history(sql, shelf)
            for shelf in self._shelves("facts"):
                found += knowledge.fact_history(sql, shelf)
        return knowledge.by_time(found)

    def preferences(self) -> dict[str, Json]:
        """As the next turn will resolve them."""
        with self._services.backend.read() as sql:
            return resolved(knowledge.specs(sql), knowledge.current_preferences(sql, self._shelves("preferences")))

    def learned(self, turn_id: str) -> list[Learned]:
        with self._services.backend.read() as sql:
            return [
                Learned(f"{key} = {each.value}" if kind == "preferences" else str(each.value), shelf.thread_id is None)
                for kind in KINDS
                for shelf in self._shelves(kind)
                for key, history in knowledge.load(sql, shelf).items()
                for each in history
                if each.turn_id == turn_id and each.value is not None
            ]

    def set_preference(self, key: str, value: str) -> tuple[str, Value]:
        with self._services.backend.write(self._user.id) as sql:
            key, checked = validated(knowledge.specs(sql), key, value)
            self._keep(sql, "preferences", key, checked)
        return key, checked

    def remove_preference(self, key: str) -> None:
        key = checked_key(key)
        if not any(isinstance(each, Preference) and each.key == key and not each.until for each in self.history()):
            raise NotFoundError(f"no preference {key!r} is set: /pref lists them")
        with self._services.backend.write(self._user.id) as sql:
            self._keep(sql, "preferences", key, None)

    def remember(self, text: str) -> str:
        text = knowledge.checked_fact(text)
        with self._services.backend.write(self._user.id) as sql:
            self._keep(sql, "facts", knowledge.fact_id(text), text)
        return text

    def _keep(self, sql: Sql, kind: Kind, key: str, value: Value | None) -> None:
        """A lasting revision names no thread, so that it outlives this one; the override here ends separately."""
        revision = Revision(value, "api", self._services.now())
        if self.incognito:
            self._claim(sql)
        else:
            knowledge.revise(sql, Shelf(self._user.id, kind), key, revision)
        own = replace(revision, value=value if self.incognito else None, thread_id=self.id)
        knowledge.revise(sql, Shelf(self._user.id, kind, self.id), key, own)

    def remove_fact(self, fact_id: str) -> None:
        if not any(isinstance(each, Fact) and each.id == fact_id for each in self.history()):
            raise NotFoundError(f"there is no fact {fact_id!r}: /memory shows the ids")
        with self._services.backend.write(self._user.id) as sql:
            for shelf in self._shelves("facts"):
                items.put(sql, shelf, fact_id, None)
            self._services.search.drop_fact_vectors(sql, self._user.id)

    def typed_lines(self) -> Iterable[str]:
        """The line history, oldest first."""
        if self.incognito:
            return []
        with self._services.backend.read() as sql:
            return lines.of_user(sql, self._user.id).values()

    def add_typed_line(self, line: str) -> None:
        if not self.incognito:
            with self._services.backend.write(self._user.id) as sql:
                lines.add(sql, self._user.id, line)
