"""`UserMemory`, the public class for one user's memory. It checks arguments, and hands the work to the layers below."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from decimal import Decimal

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage, HumanMessage
from langchain_core.runnables import Runnable

from earmark import log
from earmark.access import Access, covers, shared_name_of, user_of
from earmark.database import Database, owner_for
from earmark.errors import NotFoundError, UsageError
from earmark.facts import filing, knowledge, listing, revisions, saving
from earmark.facts.checking import checked_day, checked_ids, checked_label, checked_reason, checked_text
from earmark.facts.records import Facts
from earmark.facts.revisions import Revision, Revisions
from earmark.facts.saving import Proposal
from earmark.history import branching, forgetting, tasks
from earmark.history.forgetting import Removed
from earmark.learning import by_hand, status, timing
from earmark.learning.passes import Consolidation
from earmark.preferences import saved
from earmark.preferences.specs import checked_key, validated
from earmark.search import excerpts
from earmark.search.briefing import briefing
from earmark.stores import journal, queue, threads, transcript
from earmark.stores.backend import Sql
from earmark.text.ids import checked_id, checked_name
from earmark.transfer import adding, exporting
from earmark.transfer.adding import GivenMessage
from earmark.transfer.importing import Import, ImportReport, Progress
from earmark.types import (
    Day,
    EndReason,
    Excerpt,
    Fact,
    Json,
    Kind,
    Learning,
    Page,
    Period,
    Preference,
    Task,
    Thread,
    Value,
    utc,
)
from earmark.workers import in_worker


class UserMemory:
    """What `Memory.user` and `Memory.shared` return. It can reach only that owner's data."""

    def __init__(self, database: Database, access: Access, origin: Revision | None = None) -> None:
        """`origin` says where the changes that are made through this object come from."""
        self._database = database
        self._access = access
        self._user = access.user
        self._origin = origin or Revision(None, "api", None)

    @property
    def id(self) -> str:
        return shared_name_of(self._user) or user_of(self._user)

    def _owner(self, thread_id: str) -> str:
        """Given its id, a user reaches a thread of any of their projects."""
        return owner_for(self._user, self._database.find_thread(checked_id(thread_id, "thread_id")))

    def _save(self, sql: Sql, key: str, value: Value | None) -> Revisions:
        revision = replace(self._said_now(sql), value=value)
        saving.apply(sql, self._access, [Proposal("preferences", key, [revision])])
        return knowledge.revisions_of(sql, self._access.writes("preferences"), key)

    @contextmanager
    def _writing(self) -> Iterator[Sql]:
        """What it wrote survives a power cut."""
        with self._database.backend.write(self._user) as sql:
            yield sql
        self._database.backend.sync()

    def _said_now(self, sql: Sql) -> Revision:
        now = self._database.now()
        return replace(self._origin, time=now, said=queue.next_said(sql, self._user, now))

    def _read_facts(self, *, wait: bool = True) -> tuple[Facts, Day]:
        """With the day that it is for the user."""
        for owner in self._access.owners if wait else ():
            timing.catch_up(self._database, owner)
        with self._database.backend.read() as sql:
            today = self._database.now().astimezone(saved.zone(sql, self._access)).date()
            return knowledge.facts(sql, self._access.reads("facts")), today

    def _preferences(self, sql: Sql) -> list[Preference]:
        return [one for each in self._access.reads("preferences") for one in saved.history(sql, each)]

    def preferences(self, *, at: datetime | None = None) -> dict[str, Preference]:
        """The saved preferences, now or as they stood `at` a time. Defaults are not listed."""
        with self._database.backend.read() as sql:
            return {each.key: each for each in self._preferences(sql) if revisions.holds_at(each, at and utc(at))}

    def set_preference(self, key: str, value: Value) -> Preference:
        """An empty or invalid value is refused, and the old one stays."""
        with self._writing() as sql:
            key, value = validated(saved.specs(sql), key, value)
            history = self._save(sql, key, value)
        return revisions.as_preferences(key, history, self._access.writes("preferences").level)[-1]

    def remove_preference(self, key: str) -> None:
        """Go back to the default. The old value stays in the history."""
        key = checked_key(key)
        own = [each for each in self._access.reads("preferences") if each.user == self._user]
        with self._writing() as sql:
            if all(each.key != key for each in saved.current(sql, own)):
                raise NotFoundError(f"no preference {key!r} is saved here: list the preferences to see their keys")
            self._save(sql, key, None)

    def facts(self, *, at: datetime | None = None, about: str | None = None, wait: bool = True) -> list[Fact]:
        """The current facts, or those known `at` a time, oldest first. `about` names one page.

        With `wait`, the learner first reads what waits for this user. If it fails, this warns.
        """
        page = None if about is None else checked_label(about)
        known, today = self._read_facts(wait=wait)
        return listing.holding(known, page, at, today)

    def pages(self, *, wait: bool = True) -> list[Page]:
        """Each page that has a current fact, by name."""
        return listing.pages(*self._read_facts(wait=wait))

    def totals(
        self, about: str, since: Day | None = None, until: Day | None = None, *, wait: bool = True
    ) -> dict[str, Decimal]:
        """The sum of a page's amounts for each unit, between two days that both count."""
        period = checked_day(since, "since") or Day.min, checked_day(until, "until") or Day.max
        for owner in self._access.owners if wait else ():
            timing.catch_up(self._database, owner)
        with self._database.backend.read() as sql:
            return knowledge.totals(sql, self._access.reads("facts"), checked_label(about), *period)

    def remember(
        self,
        text: str,
        *,
        key: str | None = None,
        replaces: str | None = None,
        kind: Kind = "fact",
        about: str | Iterable[str] = (),
        date: Day | None = None,
        expires: Day | None = None,
        amount: Decimal | int | float | str | None = None,
        unit: str | None = None,
        period: Period | None = None,
        core: bool = False,
        reason: EndReason = "changed",
    ) -> Fact:
        """Save a fact on the pages in `about`. It replaces the id in `replaces`, or one saved with the same `key`.

        With no `about`, it also replaces a fact on the same topic, and an edit keeps the details that it does not give.
        The result's `replaced` has the text of each fact that ended. With `reason="wrong"`, those were a mistake.
        """
        key = None if key is None else checked_id(key, "a fact's key")
        replaces = None if replaces is None else checked_id(replaces, "a fact's id")
        details: Json = {"kind": kind, "about": about, "date": date, "expires": expires, "core": core}
        details |= {"amount": amount, "unit": unit, "period": period}
        with self._writing() as sql:
            origin = replace(self._said_now(sql), ends=None if reason == "changed" else checked_reason(reason))
            return by_hand.remember(sql, self._access, origin, checked_text(text), details, key, replaces)

    def end_fact(self, id: str, reason: EndReason = "done") -> Fact:
        """End a fact as "done", "cancelled", "changed" or "wrong". It stays in the history."""
        return self.end_facts([id], reason)[0]

    def end_facts(self, ids: Iterable[str], reason: EndReason = "done") -> list[Fact]:
        """End several facts, all or none."""
        with self._writing() as sql:
            return [by_hand.end(sql, self._access, self._said_now(sql), each, reason) for each in checked_ids(ids)]

    def move_facts(self, ids: Iterable[str], to: str, *, source: str | None = None) -> None:
        """Put facts, with their histories, on the page `to`: in place of the page `source`, or else of all theirs."""
        place, ids = self._access.writes("facts"), checked_ids(ids)
        with self._writing() as sql:
            if missing := {*ids} - {each.id for each in knowledge.records(sql, place, ids) if each.values}:
                raise by_hand.no_fact(min(missing))
            filing.move(sql, place, {*ids}, checked_label(to), None if source is None else checked_label(source))

    def rename_page(self, name: str, to: str) -> None:
        """If there is a page named `to` already, the two are merged."""
        place, name = self._access.writes("facts"), checked_label(name)
        with self._writing() as sql:
            if not listing.ever_on(knowledge.facts(sql, [place]), name):
                raise NotFoundError(f"there is no page {name!r}: list the pages to see their names")
            filing.move(sql, place, None, checked_label(to), name)

    def learning(self) -> Learning:
        """What waits for the learner and why, what it has learned and refused, and what that cost."""
        return status.status(self._database, self._user)

    def consolidate(self, model: BaseChatModel) -> Consolidation:
        """Have this model read, now, every message that no model has read. If it fails, this raises ModelError."""
        if not isinstance(model, Runnable):
            raise UsageError("consolidate needs a LangChain chat model, such as ChatOpenAI(...)")
        return timing.consolidate(self._database, self._user, model)

    def remove_fact(self, id: str) -> None:
        """Delete a fact and its history. The messages that it came from stay; `forget` reaches those."""
        self.remove_facts([id])

    def remove_facts(self, ids: Iterable[str]) -> None:
        """Delete several facts, all or none."""
        with self._writing() as sql:
            for each in checked_ids(ids):
                if not saving.remove(sql, self._access, each, self._database.now()):
                    raise by_hand.no_fact(each)
            self._database.search.drop_fact_vectors(sql, self._user)

    def history(self, key: str | None = None, *, wait: bool = True) -> list[Fact | Preference]:
        """Every revision of one fact (by id), one preference (by key) or all, oldest first; `until` ends each."""
        known, _ = self._read_facts(wait=wait)
        facts = [fact for each in known.records if key in (None, each.id) for fact in each.values]
        with self._database.backend.read() as sql:
            preferences = [each for each in self._preferences(sql) if key in (None, each.key)]
        return knowledge.by_time([*facts, *preferences])

    def add_messages(self, thread_id: str, messages: Iterable[GivenMessage], *, learn: bool = False) -> int:
        """Store and index messages, all or none. Return how many were new.

        Each is a dict of `role`, `content` and optional `id`, `name` and `time`. Known ids are skipped. With `learn`,
        the user's words teach as they do in a turn.
        """
        added, urgent_read = adding.add_messages(self._database, self._user, thread_id, messages, learn=learn)
        timing.wait_for(urgent_read)
        return added

    async def aadd_messages(self, thread_id: str, messages: Iterable[GivenMessage], *, learn: bool = False) -> int:
        added, urgent_read = await in_worker(
            adding.add_messages, self._database, self._user, thread_id, messages, learn=learn
        )
        await timing.await_for(urgent_read)
        return added

    @log.span("search_memory")
    def recall(self, query: str, *, limit: int = 10, max_chars: int | None = None) -> list[Excerpt]:
        """Excerpts from every thread that is not incognito, best first, with at most `max_chars` of text in all."""
        if not isinstance(query, str):
            raise UsageError(f"the query must be text, not {type(query).__name__}")
        if limit < 0 or (max_chars is not None and max_chars < 0):
            raise UsageError("limit and max_chars cannot be negative")
        return excerpts.recall(self._database, self._access, query, limit=limit, max_chars=max_chars)

    async def arecall(self, query: str, *, limit: int = 10, max_chars: int | None = None) -> list[Excerpt]:
        return await in_worker(self.recall, query, limit=limit, max_chars=max_chars)

    @log.span("search_memory")
    def context(self, text: str, *, tokens: int = 1500) -> str:
        """Preferences, facts and the excerpts that bear on a user's message, for any prompt. It stores nothing."""
        return briefing(self._database, self._access, text, tokens)

    async def acontext(self, text: str, *, tokens: int = 1500) -> str:
        return await in_worker(self.context, text, tokens=tokens)

    def tasks(self) -> list[Task]:
        """Each thread's unfinished task, most recently changed first. Incognito threads are left out."""
        with self._database.backend.read() as sql:
            return tasks.listed(sql, self._access)

    def close_task(self, thread_id: str) -> None:
        """Drop a thread's task, and any run that is paused in it."""
        tasks.close(self._database, self._owner(thread_id), thread_id)

    def threads(self) -> list[Thread]:
        """Most recently used first."""
        with self._database.backend.read() as sql:
            return [thread.record() for thread in threads.of_user(sql, self._user) if thread.size or thread.name]

    def thread(self, name_or_id: str) -> Thread:
        with self._database.backend.read() as sql:
            thread = threads.named(sql, self._user, checked_name(name_or_id, "a thread's name"))
            thread = thread or threads.find(sql, checked_id(name_or_id, "thread_id"))
        if thread is None or not covers(self._user, thread.user):
            raise NotFoundError(f"there is no thread named {name_or_id!r}: list the threads to see their names")
        return thread.record()

    def name_thread(self, thread_id: str, name: str) -> None:
        name = checked_name(name.strip() if isinstance(name, str) else name, "a thread's name")
        with self._database.writing(self._owner(thread_id), thread_id) as (sql, thread):
            if (other := threads.named(sql, thread.user, name)) and other.id != thread.id:
                raise UsageError(f"another thread is named {name!r}: choose a different name")
            thread.name = name
            threads.save(sql, thread)

    def transcript(self, thread_id: str) -> list[BaseMessage]:
        """Every message, whole."""
        with self._database.reading(self._owner(thread_id), thread_id) as (sql, thread):
            return [entry.message for entry in transcript.entries(sql, thread)]

    def receipts(self, thread_id: str) -> list[Json]:
        """Each turn's receipt, oldest first."""
        with self._database.reading(self._owner(thread_id), thread_id) as (sql, thread):
            return list(journal.receipts(sql, thread).values())

    def undo(self, thread_id: str) -> HumanMessage:
        """Take back the last turn and what it taught. Return the user's message that began it."""
        return branching.undo(self._database, self._owner(thread_id), thread_id)

    def fork(self, thread_id: str) -> str:
        """Copy a thread into an independent one, and return its id."""
        return branching.fork(self._database, self._owner(thread_id), thread_id)

    def export(self, path: str | os.PathLike[str], *, thread_id: str | None = None) -> None:
        """Write everything of this user's, or one thread, as JSON. A thread goes to a `.md` path as Markdown."""
        exporting.to_file(self._database, self._user if thread_id is None else self._owner(thread_id), path, thread_id)

    def import_file(
        self,
        path: str | os.PathLike[str],
        *,
        learn: bool = False,
        progress: Progress | None = None,
        person: str | None = None,
    ) -> ImportReport:
        """Add what is new in Earmark's or another product's export, or in message lists: a file, zip or folder.

        With `learn`, other products' chats and memories teach. `person` chooses among several people's, by id.
        """
        job = Import(self._database, self._user, learn=learn)
        job.read(path, progress, person)
        job.report.facts += job.learn(progress)
        job.embed(progress)
        return job.report

    def forget(self, text: str, *, dry_run: bool = False) -> Removed:
        """Remove a text from everything of this user's, and what was derived from it. `dry_run` only finds it."""
        return forgetting.forget(self._database, self._user, text, dry_run=dry_run)

    def delete_thread(self, thread_id: str) -> Removed:
        """Delete a thread, with the facts and preferences that came from it."""
        owner = self._owner(thread_id)
        counts = forgetting.delete_thread(self._database, owner, thread_id)
        forgetting.blank_withdrawn_results(self._database, user_of(owner))
        log.event("delete", owner, str(thread_id), **counts)
        return forgetting.purged(self._database, forgetting.removed(counts.items()))

    def erase(self) -> Removed:
        """Delete everything of this user's."""
        return forgetting.erase(self._database, self._user)


def owner_of(user: UserMemory) -> str:
    """For Earmark's own front ends: the id that this user, project or shared knowledge is stored under."""
    return user._user
