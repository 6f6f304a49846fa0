"""What happens to a user's message in the transaction that stores it: its preferences are saved, and it is queued."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from earmark.access import Access, Namespace
from earmark.database import Database
from earmark.facts import knowledge, saving
from earmark.facts.revisions import Revision, Revisions
from earmark.facts.saving import Proposal
from earmark.facts.taken_back import TakenBack
from earmark.learning import restating
from earmark.learning.stated import Stated, read_stated
from earmark.learning.withholding import MAX_MESSAGE_CHARS
from earmark.preferences import saved
from earmark.preferences.specs import sifted
from earmark.stores import queue, threads, transcript
from earmark.stores.backend import Sql
from earmark.stores.queue import Queued
from earmark.stores.threads import ThreadRow
from earmark.text.ids import storable
from earmark.text.messages import digest, speaker_of, teaches, text_of
from earmark.types import Entry, microseconds

_FRAME_TOKENS = 50  # What a message costs a batch beyond its words: the reply's end, and the JSON around both.


def take_in(
    database: Database, sql: Sql, thread: ThreadRow, entry: Entry, *, late: bool = False, resent: bool = False
) -> None:
    """A live message is the latest word, whatever the clock says. A `late` one, as in an import, goes by its time.

    One that is `resent` has no time, but never passes for saying anew what was taken back.
    """
    if not teaches(entry.message):
        return
    access, said = access_of(thread, entry), _place(database, sql, thread, entry, late=late, resent=resent)
    origin = replace(origin_of(thread, entry), said=said)
    proposals = _preferences(sql, access, origin, read_stated(storable(text_of(entry.message))))
    saving.apply(sql, access, [replace(each, late=late) for each in proposals])
    _add(sql, thread, entry, said, for_model=database.learners.uses_model(thread.user))


def _place(database: Database, sql: Sql, thread: ThreadRow, entry: Entry, *, late: bool, resent: bool = False) -> int:
    """Its place in the order of saying."""
    now = database.now()
    said = queue.next_said(sql, thread.user, now)
    if late:
        if own := queue.said_at(sql, thread, entry.position):
            return own  # It was edited, or is read again.
        # Within a thread, the order of its messages counts for more than their times.
        said = min(said, max(microseconds(entry.time), queue.last_said(sql, thread, entry.position)))
    elif resent and (original := queue.said_elsewhere(sql, thread, digest(entry.message))):
        said = max(original, queue.last_said(sql, thread, entry.position))  # A copy does not say it anew.
    if resent or (late and entry.time > now):  # Its time is unknown, so it counts as older than any taking back of it.
        said = min([said, *restating.places(TakenBack(sql, thread.user), entry).values()])
    return said


def enqueue(
    database: Database, sql: Sql, thread: ThreadRow, entry: Entry, *, for_model: bool, said: int | None = None
) -> None:
    """Queue an old message, whose preferences have been saved already. An export may give its place as `said`."""
    if said:
        queue.next_said(sql, thread.user, said)
    elif entry.time > database.now():  # Its time is wrong, so it must not beat what was said since it was stored.
        said = queue.last_said(sql, thread, entry.position) or 1 + entry.position
    _add(sql, thread, entry, said or _place(database, sql, thread, entry, late=True), for_model=for_model)


def _add(sql: Sql, thread: ThreadRow, entry: Entry, said: int, *, for_model: bool) -> None:
    if for_model and not entry.lasting:
        return
    text = storable(text_of(entry.message))
    size = len(text[:MAX_MESSAGE_CHARS].encode()) // 4 + _FRAME_TOKENS
    queue.add(sql, thread, entry.position, said, size, for_model=for_model, urgent=read_stated(text).asks_of_memory)


def enqueue_unread(database: Database, sql: Sql, owner: str) -> None:
    """Queue all that no model has read. What has ended or been removed must not come back from its first message."""
    closed = {
        source
        for record in knowledge.facts(sql, [Access(owner).writes("facts")]).every
        for source in {source for each in record.revisions for source in each.sources}
        if not (record.is_current and source in record.fact.sources)
    }
    queue.add_copies_as_read(sql, owner)
    for thread in threads.of_user(sql, owner):
        queued = queue.of_thread(sql, thread)
        for entry in reversed(transcript.latest(sql, thread, "user", thread.size)):
            is_unread = entry.position not in queued or queued[entry.position].state == "local"
            if is_unread and teaches(entry.message) and (thread.id, entry.message.id) not in closed:
                enqueue(database, sql, thread, entry, for_model=True)


def take_back_provisional(sql: Sql, owner: str, rows: Sequence[Queued]) -> list[Queued]:
    """Before a model or the classifier reads these messages, delete the facts that rules saved from them meanwhile."""
    skimmed = [each for each in rows if each.state == "skimmed"]
    places = {(each.thread_id, each.said) for each in skimmed}

    def without(_: str, history: Revisions) -> Revisions:
        return [each for each in history if each.mark or (each.thread_id, each.said) not in places]

    if skimmed:
        for thread_id in {None, *(each.thread_id for each in skimmed)}:
            saving.rewrite(sql, Namespace(owner, "facts", thread_id), without)
        queue.update(sql, [each._replace(state="waiting") for each in skimmed])
    return [each._replace(state="waiting") for each in rows]


def access_of(thread: ThreadRow, entry: Entry) -> Access:
    """What is said in private stays within its thread."""
    return Access(thread.user, thread.id, "user" if entry.lasting else "thread")


def origin_of(thread: ThreadRow, entry: Entry) -> Revision:
    message = entry.message
    return Revision(None, "user", entry.time, None, thread.id, message.id, message.id, speaker=speaker_of(message))


def _preferences(sql: Sql, access: Access, origin: Revision, said: Stated) -> Iterator[Proposal]:
    accepted, _ = sifted(saved.specs(sql), said.preferences) if said.preferences else ([], [])
    called_off = {(each.key, each.value): each.reach for each in (*said.stopped, *said.disliked)}
    for old in saved.current(sql, access.reads("preferences"), origin.speaker) if called_off else ():
        reach = called_off.get((old.key, str(old.value)), "turn")
        if reach == "saved" or (reach == "thread" and old.source == "thread"):
            yield Proposal("preferences", old.key, [origin], lasting=old.source != "thread")
    for stated, key, value in accepted:
        if stated.reach != "turn":
            revision = replace(origin, value=value, quote=stated.quote)
            yield Proposal("preferences", key, [revision], lasting=stated.reach == "saved")
