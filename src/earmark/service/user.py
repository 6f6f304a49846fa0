"""One user's memory."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import datetime
from typing import Any
from uuid import uuid4

from langchain_core.messages import BaseMessage, HumanMessage

from earmark.core import revisions
from earmark.core.errors import NotFoundError, UsageError
from earmark.core.ids import checked_id, checked_name
from earmark.core.inputs import checked_message
from earmark.core.preferences import checked_key, validated
from earmark.core.records import Excerpt, Fact, Json, Preference, Thread, Value, utc
from earmark.core.revisions import Revision
from earmark.service import exporting, forgetting, importing, knowledge, ledger, recalling
from earmark.service.forgetting import Removed
from earmark.service.importing import ImportReport, Progress
from earmark.service.services import Services
from earmark.stores import items, journal, threads, transcript
from earmark.stores.items import Shelf


class UserMemory:
    """What `Memory.user` returns. It can reach only that user's data."""

    def __init__(self, services: Services, user: str, origin: Revision | None = None) -> None:
        """`origin` says where the changes that are made through this object come from."""
        self._services = services
        self._user = user
        self._origin = origin or Revision(None, "api", None)
        self._facts, self._preferences = Shelf(user, "facts"), Shelf(user, "preferences")

    @property
    def id(self) -> str:
        return self._user

    def _revision(self, value: Value | None) -> Revision:
        return replace(self._origin, value=value, time=self._services.now())

    def preferences(self, *, at: datetime | None = None) -> dict[str, Preference]:
        """The saved preferences, now or as they stood `at` a time. Defaults are not listed."""
        with self._services.backend.read() as sql:
            history = knowledge.preference_history(sql, self._preferences)
        return {each.key: each for each in history if revisions.holds_at(each, at and utc(at))}

    def set_preference(self, key: str, value: Value) -> Preference:
        """An empty or invalid value is refused, and the old one stays."""
        with self._services.backend.write(self._user) as sql:
            key, value = validated(knowledge.specs(sql), key, value)
            kept = knowledge.keep(sql, self._user, "preferences", key, self._revision(value))
        return revisions.as_preferences(key, kept, "saved")[-1]

    def remove_preference(self, key: str) -> None:
        """Go back to the default. The old value stays in the history."""
        if (key := checked_key(key)) not in self.preferences():
            raise NotFoundError(f"no preference {key!r} is saved: list the preferences to see their keys")
        with self._services.backend.write(self._user) as sql:
            knowledge.keep(sql, self._user, "preferences", key, self._revision(None))

    def facts(self, *, at: datetime | None = None) -> list[Fact]:
        """The current facts, or those known `at` a time, oldest first."""
        with self._services.backend.read() as sql:
            history = knowledge.fact_history(sql, self._facts)
        return [fact for fact in history if revisions.holds_at(fact, at and utc(at))]

    def remember(self, text: str, *, key: str | None = None, replaces: str | None = None) -> Fact:
        """Save a fact. It replaces one on the same topic, one saved with the same `key`, or the id in `replaces`."""
        text = knowledge.checked_fact(text)
        fact_id = knowledge.fact_id(text, None if key is None else checked_id(key, "a fact's key"))
        with self._services.backend.write(self._user) as sql:
            if replaces is not None and replaces != fact_id:
                self._require_fact(items.get(sql, self._facts, checked_id(replaces, "a fact's id")), replaces)
                knowledge.keep(sql, self._user, "facts", replaces, self._revision(None))
            kept = knowledge.keep(sql, self._user, "facts", fact_id, self._revision(text))
        return revisions.as_facts(fact_id, kept)[-1]

    def remove_fact(self, id: str) -> None:
        """Delete a fact and its history. The messages that it came from stay; `forget` reaches those."""
        with self._services.backend.write(self._user) as sql:
            self._require_fact(items.get(sql, self._facts, checked_id(id, "a fact's id")), id)
            items.put(sql, self._facts, id, None)
            self._services.search.drop_fact_vectors(sql, self._user)

    @staticmethod
    def _require_fact(item: Json | None, fact_id: str) -> None:
        if item is None:
            raise NotFoundError(f"there is no fact {fact_id!r}: list the facts to see their ids")

    def history(self, key: str | None = None) -> list[Fact | Preference]:
        """Every revision of one fact (by id), one preference (by key) or all, oldest first; `until` ends each."""
        with self._services.backend.read() as sql:
            facts = knowledge.fact_history(sql, self._facts)
            preferences = knowledge.preference_history(sql, self._preferences)
        return knowledge.by_time(
            [
                *(each for each in facts if key in (None, each.id)),
                *(each for each in preferences if key in (None, each.key)),
            ]
        )

    def add_messages(
        self, thread_id: str, messages: Iterable[Mapping[str, Any] | BaseMessage], *, learn: bool = False
    ) -> int:
        """Store and index messages, all or none, with no chat model call. Return how many were new.

        Each is a dict of `role`, `content` and optional `id`, `name` and `time`. Known ids are skipped. With `learn`,
        the user's plain statements become facts and preferences.
        """
        services, thread_id = self._services, checked_id(thread_id, "thread_id")
        if isinstance(messages, str | Mapping):
            raise UsageError("messages must be a list of messages")
        checked = [self._dated(message) for message in messages]
        with services.locks.hold(thread_id), services.backend.write(self._user) as sql:
            thread = services.claim(sql, self._user, thread_id, "user")
            added = ledger.add_new(services, sql, thread, checked, learn=learn)
        services.search.catch_up(self._user)
        return added

    def _dated(self, given: Mapping[str, Any] | BaseMessage) -> tuple[BaseMessage, datetime]:
        if not isinstance(given, Mapping):
            return checked_message(given), self._services.now()
        time = given.get("time") or self._services.now()
        if not isinstance(time, datetime):
            raise UsageError(f"a message's time must be a datetime, not {type(time).__name__}")
        fields = {key: value for key, value in given.items() if key != "time"}
        if fields.get("id") is not None:
            fields["id"] = checked_id(fields["id"], "a message's id")
        return checked_message(fields), utc(time)

    def recall(self, query: str, *, limit: int = 10, max_chars: int | None = None) -> list[Excerpt]:
        """Excerpts from all shared threads, best first, with at most `max_chars` of text in all."""
        if not isinstance(query, str):
            raise UsageError(f"the query must be text, not {type(query).__name__}")
        if limit < 0 or (max_chars is not None and max_chars < 0):
            raise UsageError("limit and max_chars cannot be negative")
        services = self._services
        found = services.search.recall(self._user, query, limit=limit, max_chars=max_chars, now=services.now())
        return recalling.marked(services, self._user, found)

    def threads(self) -> list[Thread]:
        """Most recently used first."""
        with self._services.backend.read() as sql:
            return [thread.record() for thread in threads.of_user(sql, self._user) if thread.size or thread.name]

    def thread(self, name_or_id: str) -> Thread:
        with self._services.backend.read() as sql:
            thread = threads.named(sql, self._user, checked_name(name_or_id, "a thread's name"))
            thread = thread or threads.find(sql, checked_id(name_or_id, "thread_id"))
        if thread is None or thread.user != self._user:
            raise NotFoundError(f"there is no thread named {name_or_id!r}: list the threads to see their names")
        return thread.record()

    def name_thread(self, thread_id: str, name: str) -> None:
        name = checked_name(name.strip() if isinstance(name, str) else name, "a thread's name")
        with self._services.writing(self._user, thread_id) as (sql, thread):
            if (other := threads.named(sql, self._user, name)) and other.id != thread.id:
                raise UsageError(f"another thread is named {name!r}: choose a different name")
            thread.name = name
            threads.save(sql, thread)

    def transcript(self, thread_id: str) -> list[BaseMessage]:
        with self._services.reading(self._user, thread_id) as (sql, thread):
            return [entry.message for page in transcript.pages(sql, thread) for entry in page]

    def receipts(self, thread_id: str) -> list[Json]:
        """Each turn's receipt, oldest first."""
        with self._services.reading(self._user, thread_id) as (sql, thread):
            return list(journal.receipts(sql, thread).values())

    def undo(self, thread_id: str) -> HumanMessage:
        """Take back the last turn and what it taught. Return the user's message that began it."""
        with self._services.editing(self._user, thread_id) as (sql, thread):
            last = next(iter(transcript.latest(sql, thread, "user", 1)), None)
            if last is None or not isinstance(last.message, HumanMessage):
                raise NotFoundError("this thread has no turn to undo")
            start = last.position
            # System messages and the user's other messages that came in the same input go with it.
            while any(
                each.message.type == "system" or (each.message.type == "human" and each.time == last.time)
                for each in transcript.between(sql, thread, start - 1, start)
            ):
                start -= 1
            ledger.cut(self._services, sql, thread, start, keep_manual=True)
            ledger.restart(self._services, sql, thread)
        return last.message

    def fork(self, thread_id: str) -> str:
        """Copy a thread into an independent one, and return its id."""
        services = self._services
        with services.editing(self._user, thread_id) as (sql, source):
            target = ledger.copy(services, sql, source, str(uuid4()))
            services.checkpointer.restart(target.id, services.checkpointer.values(source.id))
            ledger.restart(services, sql, target)
        return target.id

    def export(self, path: str | os.PathLike[str], *, thread_id: str | None = None) -> None:
        """Write everything of this user's, or one thread, as JSON. A thread goes to a `.md` path as Markdown."""
        exporting.to_file(self._services, self._user, path, thread_id)

    def import_file(
        self, path: str | os.PathLike[str], *, learn: bool = False, progress: Progress | None = None
    ) -> ImportReport:
        """Add what is new in an Earmark, ChatGPT or Claude.ai export or in message lists: a file, zip or folder.

        With `learn`, the user's plain statements in other products' chats become facts and preferences.
        """
        report = importing.import_path(self._services, self._user, path, learn=learn, progress=progress)
        importing.embed(self._services, self._user, progress)
        return report

    def forget(self, text: str, *, dry_run: bool = False) -> Removed:
        """Remove a text, in any letter case, from everything of this user's, and what was derived from it."""
        return forgetting.forget(self._services, self._user, text, dry_run=dry_run)

    def delete_thread(self, thread_id: str) -> Removed:
        """Delete a thread, with the facts and preferences that came from it."""
        counts = forgetting.delete_thread(self._services, self._user, thread_id)
        return forgetting.purged(self._services, forgetting.removed(counts.items()))

    def erase(self) -> Removed:
        """Delete everything of this user's."""
        return forgetting.erase(self._services, self._user)
