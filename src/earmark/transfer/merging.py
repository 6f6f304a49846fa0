"""Adding what a file holds to what a user has. Nothing that is there already is overwritten."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import datetime
from itertools import count, groupby
from typing import NamedTuple
from uuid import UUID, uuid5

from earmark import access
from earmark.context.receipts import relinked, without_text
from earmark.database import Database
from earmark.facts import knowledge, revisions, saving
from earmark.facts.revisions import Revision, Revisions
from earmark.facts.saving import Proposal
from earmark.history import changes, edits, returning
from earmark.history.redact import Needle
from earmark.lazy import cached_property
from earmark.learning import intake
from earmark.preferences import saved
from earmark.stores import journal, queue, threads, transcript
from earmark.stores.backend import Sql
from earmark.stores.queue import Queued
from earmark.stores.threads import ThreadRow
from earmark.text.ids import MAX_LENGTH, checked_name, storable
from earmark.text.messages import TAKEN_OFF_THE_RECORD, digest
from earmark.transfer.exporting import origin_of
from earmark.transfer.formats.records import UNNUMBERED, Contents, ImportedThread, Items, fingerprint
from earmark.types import Entry, utc

_NAMESPACE = UUID("6f1d0c52-8f0b-4a57-9a43-2f4e7c1b9d35")  # Fixed for good: a second import must find the first.
_LATEST_ORDER = 2**62
_MAY_BE_SEVERAL = ("employer", "job")  # Topics on which one fact does not end another.
_Forgotten = Callable[[datetime | None], Needle | None]  # Finds the texts that were forgotten since a time.


class Outcome(NamedTuple):
    thread_id: str
    new: bool
    messages: int  # How many it gained.
    restated: bool  # Whether its summary, task or pins changed.
    queued: list[Queued]  # The messages that now wait for the learner, and did not before.


class Merger:
    """One import into one owner's memory. `lasting` and `conversation` are each one transaction."""

    def __init__(self, database: Database, owner: str, moved: dict[str, str], *, learn: bool) -> None:
        """`moved` goes from the thread ids in an Earmark export to ours. The mergers of one import share it."""
        self._database = database
        self.owner = owner
        self._learn = learn
        self._moved = moved
        self._altered: set[tuple[str | None, str | None]] = set()  # Messages edited or forgotten here since.
        self._numbers: dict[str, Iterator[int]] = {}

    @cached_property
    def _own(self) -> dict[str, str]:
        """The user's threads, by origin."""
        with self._database.backend.read() as sql:
            owned = threads.of_user(sql, self.owner)
            once_empty = {fingerprint("earmark", thread.id): thread.id for thread in owned}
            return once_empty | {origin_of(sql, thread): thread.id for thread in owned}

    @cached_property
    def _taught(self) -> dict[str, set[tuple[str | None, str | None]]]:
        """By category: the thread and message ids of the messages that have taught something."""
        with self._database.backend.read() as sql:
            loaded = knowledge.load_each(sql, access.namespaces(self.owner, None))
        return {
            namespace.category: {(each.thread_id, each.message_id) for history in items.values() for each in history}
            for namespace, items in loaded.items()
        }

    def thread_id(self, sql: Sql, origin: str) -> str:
        """Callers choose thread ids freely, so even a derived one may be taken."""
        derived = (str(uuid5(_NAMESPACE, ascii((self.owner, origin, attempt)))) for attempt in count())
        return self._own.get(origin) or next(
            each
            for each in derived
            if not (taken := threads.find(sql, each)) or (taken.user, taken.origin) == (self.owner, origin)
        )

    def lasting(self, items: Items) -> None:
        with self._database.backend.write(self.owner) as sql:
            self._merge_items(sql, None, items)

    def conversation(self, given: ImportedThread) -> Outcome:
        database, origin = self._database, given.origin
        with database.backend.read() as sql:
            while not given.native and (divergence := self._divergence(sql, self.thread_id(sql, origin), given)):
                origin = fingerprint(origin, divergence)
            thread_id = self.thread_id(sql, origin)
        with database.locks.hold(thread_id), database.backend.write(self.owner) as sql:
            new = threads.find(sql, thread_id) is None
            given = self._without_taken_back(sql, thread_id, given)
            thread = database.open_thread(sql, self.owner, thread_id, given.scope)
            if new:
                thread.origin, thread.title = origin, edits.title_of(given.title)
                thread.name = self._free_name(sql, given.name)
            size, queued_before = thread.size, queue.of_thread(sql, thread)
            restated = self._merge(sql, thread, given)
            rows = queue.of_thread(sql, thread).values()
            queued = [row for row in rows if row.state == "waiting" and row.position not in queued_before]
            if new and given.times:
                thread.title, (thread.created, thread.updated) = storable(given.title), given.times
            threads.save(sql, thread)
            if restated or (new and given.native):
                edits.restart(database, sql, thread)
        return Outcome(thread_id, new, thread.size - size, restated, queued)

    def _without_taken_back(self, sql: Sql, thread_id: str, given: ImportedThread) -> ImportedThread:
        """Without the turns that were undone here, and the texts that were forgotten after they were said."""
        # A time after `now` counts as older than any forget, and so must all the times of an undated file.
        now = utc(datetime.min) if given.undated else self._database.now()
        kept = {each.message.id: each for each in returning.dated(sql, self.owner, given.entries, now)}
        if undone := {each.message.id for each in given.entries} - kept.keys():
            self._altered |= {(thread_id, each) for each in undone}
            receipts = {id_: each for id_, each in given.receipts.items() if id_ in kept}
            given = replace(given, title="", times=None, changes=[], receipts=receipts)
        blanked = next((each for each in given.entries if kept.get(each.message.id, each) != each), None)
        since = blanked.time if blanked else min((each.time for each in given.entries), default=None)
        if needle := returning.forgotten(sql, self.owner, now)(since):
            from_blanked_on = [range(blanked.position, len(given.entries))] if blanked else []
            given = replace(
                given,
                title=needle.scrubbed(given.title),
                name=None if needle.found_in(given.name) else given.name,
                changes=changes.without(given.changes, needle, from_blanked_on)[0],
                receipts={id_: without_text(each, needle.found_in) for id_, each in given.receipts.items()},
            )
        return replace(given, entries=[*kept.values()])

    def _divergence(self, sql: Sql, thread_id: str, given: ImportedThread) -> str | None:
        """Where a plain list stops being the thread that has its name and opening, if it is another conversation."""
        ids = [str(entry.message.id) for entry in given.entries]
        if not (ids and ids[0].startswith(UNNUMBERED) and (thread := threads.find(sql, thread_id))):
            return None
        held = {str(entry.message.id) for entry in transcript.entries(sql, thread)}
        if not any(each.startswith(UNNUMBERED) for each in held.difference(ids)):
            return None
        return next((each for each in ids if each not in held), None)

    def _free_name(self, sql: Sql, wanted: str | None) -> str | None:
        if not (wanted := storable(wanted or "").strip()):
            return None
        name = wanted = checked_name(wanted[:MAX_LENGTH], "a thread's name")[:MAX_LENGTH]
        while threads.named(sql, self.owner, name):
            name = f"{wanted[: MAX_LENGTH - 10]} ({next(self._numbers.setdefault(wanted, count(2)))})"
        return name

    def _merge(self, sql: Sql, thread: ThreadRow, given: ImportedThread) -> bool:
        """Return whether the thread's summary, task or pins changed."""
        known = transcript.known(sql, thread, [str(entry.message.id) for entry in given.entries])
        held = [(entry, known[entry.message.id]) for entry in given.entries if entry.message.id in known]
        altered = {(thread.id, entry.message.id) for entry, here in held if here.digest != digest(entry.message)}
        self._altered |= altered
        for entry in transcript.latest(sql, thread, "user", thread.size):
            if TAKEN_OFF_THE_RECORD in entry.message.response_metadata:
                self._altered.add((thread.id, entry.message.id))
        # Whether the file begins with this very transcript. Only then do its positions and summary apply here.
        behind = len(held) == thread.size and not altered and all(a.position == b.position for a, b in held)

        fresh = [entry for entry in given.entries if entry.message.id not in known]
        start = thread.size
        self._append(sql, thread, fresh, private=thread.scope != "user" and not given.native)
        positions = {each: place.position for each, place in known.items()}
        positions |= {str(entry.message.id): start + index for index, entry in enumerate(fresh)}
        for message_id, receipt in given.receipts.items():
            if message_id not in known or (behind and fresh):  # The last turn here may have been unfinished.
                journal.put_receipt(
                    sql, thread, positions[message_id], relinked(receipt, lambda id_: self._moved.get(id_, id_))
                )
        self._merge_items(sql, thread.id, given.items)
        queue.add_read(sql, thread, [positions[id_] for id_ in given.read & positions.keys() if id_ not in known])
        self._queue_unread(sql, thread, given.unread & positions.keys(), given.said)
        if self._learn and not (given.native or given.misdated):
            self._learn_from(sql, thread, {*positions}, undated=given.undated)

        if not (given.changes and behind and (given.native or not start)):
            return False
        own = journal.changes(sql, thread)
        if len(own) < len(given.changes) and own == given.changes[: len(own)]:
            edits.set_journal(sql, thread, given.changes)
            return True
        return False

    def _append(self, sql: Sql, thread: ThreadRow, entries: list[Entry], *, private: bool) -> None:
        for lasting, run in groupby(entries, lambda entry: entry.lasting and not private):
            edits.append(self._database, sql, thread, [(entry.message, entry.time) for entry in run], lasting=lasting)

    def _queue_unread(self, sql: Sql, thread: ThreadRow, ids: set[str], places: dict[str, int]) -> None:
        """A message that waited for the learner when it was exported waits here too, unless it has been read here."""
        queued, for_model = queue.of_thread(sql, thread), self._database.learners.uses_model(self.owner)
        for entry in sorted(transcript.by_ids(sql, thread, [*ids]), key=lambda each: each.position):
            if entry.position not in queued:
                said = places.get(str(entry.message.id))
                intake.enqueue(self._database, sql, thread, entry, for_model=for_model, said=said)

    def _merge_items(self, sql: Sql, thread_id: str | None, given: Items) -> None:
        forgotten_since = returning.forgotten(sql, self.owner, self._database.now())
        for namespace in access.namespaces(self.owner, thread_id):
            for key, theirs in given.get(namespace.category, {}).items():
                held = knowledge.revisions_of(sql, namespace, key)
                name = key if namespace.category == "preferences" else None
                wanted = [*self._still_wanted(theirs, held, name, forgotten_since)]
                latest = max((each.order for each in wanted), default=0)
                queue.next_said(sql, self.owner, min(latest, _LATEST_ORDER))  # What is said here next comes after it.
                if namespace.category == "facts":
                    self._merge_fact(sql, namespace, key, wanted, is_new=not held)
                else:
                    proposal = Proposal("preferences", key, wanted, lasting=thread_id is None, late=True)
                    saving.apply(sql, access.Access(self.owner, thread_id), [proposal])

    def _still_wanted(
        self, theirs: Revisions, held: Revisions, name: str | None, forgotten_since: _Forgotten
    ) -> Iterator[Revision]:
        """The file's revisions of one fact or preference, less what has been taken back here."""
        # A revision that forgetting emptied keeps its time, and so is not brought back.
        emptied = {(each.time, each.message_id) for each in held if each.value is None}
        # What is still held was said anew since any forget, even if a wrong clock dated it earlier.
        standing = {(each.value, each.time) for each in held}
        for each in revisions.moved(theirs, self._moved):
            if (each.time, each.message_id) in emptied or (each.thread_id, each.message_id) in self._altered:
                continue
            needle = None if (each.value, each.time) in standing else forgotten_since(each.time)
            yield each.emptied() if needle and needle.found_in(each.words(name)) else each

    def _merge_fact(self, sql: Sql, place: access.Namespace, key: str, given: Revisions, *, is_new: bool) -> None:
        if any(each.value is not None and not each.about for each in given):  # It is from release 0.1 or 0.2.
            from earmark.learning.local.upgrading import upgraded

            given = upgraded(given, self._database.now())
        if not given:
            return
        reach = access.Access(self.owner, place.thread_id)
        saving.apply(sql, reach, [Proposal("facts", key, given, lasting=place.thread_id is None, late=True)])
        new = knowledge.record(sql, place, key)
        if not (is_new and new and new.is_current and new.fact.kind == "fact") or new.stated.topic in _MAY_BE_SEVERAL:
            return
        # Another database gives its own id to a fact on the same topic, so the older of the two has to end here.
        for other in knowledge.alike(sql, place, new.stated.wording, new.stated.topic):
            one, two = other.stated, new.stated
            is_rival = one.wording == two.wording or (one.topic and one.topic == two.topic)
            if is_rival and one.speaker == two.speaker and (one.time, one.message_id) != (two.time, two.message_id):
                older, newer = sorted((new, other), key=lambda each: each.order)
                ending = replace(newer.stated.emptied(), successor=newer.id)
                saving.apply(sql, reach, [Proposal("facts", None, [ending], place.thread_id is None, ends=[older])])

    def _learn_from(self, sql: Sql, thread: ThreadRow, ids: set[str], *, undated: bool) -> None:
        """From the stored messages, not the file's: they may have been imported before, and text forgotten since."""
        queued, for_model = queue.of_thread(sql, thread), self._database.learners.uses_model(self.owner)
        for entry in transcript.entries(sql, thread):
            source = (thread.id, entry.message.id)
            is_unread = entry.message.type == "human" and entry.message.id in ids and entry.position not in queued
            if not is_unread or source in self._taught["facts"]:
                continue
            if source in self._taught["preferences"]:  # Those are saved at once, even if the learner never reads it.
                intake.enqueue(self._database, sql, thread, entry, for_model=for_model)
            else:
                intake.take_in(self._database, sql, thread, entry, late=True, resent=undated)


class Mergers:
    """A Merger for each owner that one import feeds."""

    def __init__(self, database: Database, user: str, *, learn: bool) -> None:
        self._database = database
        self._user = user
        self._learn = learn
        self._moved: dict[str, str] = {}
        self._made: dict[str, Merger] = {}

    def of(self, project: str | None) -> Merger:
        """A file's projects become the user's. An import into a project or shared knowledge all stays there."""
        confined = access.project_of(self._user) or access.shared_name_of(self._user)
        owner = self._user if confined else access.project_owner(self._user, project)
        if owner not in self._made:
            self._made[owner] = Merger(self._database, owner, self._moved, learn=self._learn)
        return self._made[owner]

    def begin(self, contents: Contents) -> list[str]:
        """Return the keys of the declarations that were left out."""
        with self._database.backend.write("") as sql:
            self._moved.clear()
            for given, origin in contents.origins.items():
                self._moved[given] = self.of(contents.projects.get(given)).thread_id(sql, origin)
            declared = saved.specs(sql)
            # Declarations hold for every user, and their defaults reach prompts: one user's file sets none for others.
            if not threads.of_others(sql, self._user):
                saved.declare(sql, [spec for spec in contents.declarations if spec.key not in declared])
                declared = saved.specs(sql)
        return [spec.key for spec in contents.declarations if declared.get(spec.key) != spec]
