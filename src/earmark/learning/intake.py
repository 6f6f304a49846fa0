"""Learns from a user's messages.

`learn` runs in the transaction that stores a message. It saves what the next request needs, and leaves the message in
a queue for the local model. `catch_up` works through that queue after the reply, so the request does not wait for the
model, and a crash loses nothing.
"""

from bisect import bisect
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from earmark.access import Access
from earmark.database import Database
from earmark.facts import knowledge, saving
from earmark.facts.known import Known
from earmark.facts.revisions import FORGOTTEN, Revision
from earmark.facts.saving import Proposal
from earmark.learning.local import extracting
from earmark.learning.local.extracting import Finding, Heard
from earmark.learning.local.statements import Statements, read_statements
from earmark.preferences.specs import sifted
from earmark.preferences.wordings import disliked_format
from earmark.stores import learning as progress
from earmark.stores import threads, transcript
from earmark.stores.backend import Sql
from earmark.stores.threads import ThreadRow
from earmark.text.ids import storable
from earmark.text.messages import teaches, text_of
from earmark.types import Entry

_LOOK_BACK = 12  # Messages. A turn's tool calls lie between the user's last two.
_QUEUE_PAGE = 200


def learn(database: Database, sql: Sql, thread: ThreadRow, entry: Entry, *, by_date: bool = False) -> None:
    """What is said in private stays within its thread.

    A live message is the latest word, whatever the clock says. One from another time, as in an import, goes `by_date`.
    """
    if not teaches(entry.message):
        return
    said = read_statements(text := storable(text_of(entry.message)))
    access, origin = access_of(thread, entry), origin_of(thread, entry)
    proposals = [*_preferences(sql, access, origin, said)]
    if said.said and database.learning.reader:
        progress.queue(sql, thread, entry.position, str(entry.message.id), by_date=by_date)
        if any(each.form == "forget" for each in said.said):  # This cannot wait: the request must leave the fact out.
            heard, known = _setting(sql, thread, entry, by_date=by_date)
            proposals += _proposals(origin, extracting.forget_requests(heard, known, None))
    elif said.said and extracting.worded_to_teach(text):
        heard, known = _setting(sql, thread, entry, by_date=by_date)
        proposals += _proposals(origin, extracting.findings(heard, known, None))
    saving.apply(sql, access, (replace(each, by_date=by_date) for each in proposals))


def catch_up(database: Database, user: str) -> None:
    """Learn from the user's queued messages. Call this outside any transaction."""
    while True:
        with database.backend.quick_read() as sql:
            waiting = progress.queued(sql, user, _QUEUE_PAGE)
        for thread_id, message_id, by_date in waiting:
            _read_queued(database, thread_id, message_id, by_date=by_date)
        if len(waiting) < _QUEUE_PAGE:
            return


def _read_queued(database: Database, thread_id: str, message_id: str, *, by_date: bool) -> None:
    with database.backend.read() as sql:
        thread = threads.find(sql, thread_id)
        entry = thread and transcript.by_id(sql, thread, message_id)
        if not (thread and entry):
            return
        heard, known = _setting(sql, thread, entry, by_date=by_date)
    found = database.learning.use(partial(extracting.findings, heard, known))
    with database.backend.write(thread.user) as sql:
        # An edit or a forget may have changed the message meanwhile. It then stays queued, and is read as it is now.
        if _text(sql, thread, entry) == heard.text and progress.dequeue(sql, thread, message_id):
            proposals = _proposals(origin_of(thread, entry), found)
            saving.apply(sql, access_of(thread, entry), (replace(each, by_date=by_date) for each in proposals))


def _text(sql: Sql, thread: ThreadRow, entry: Entry) -> str | None:
    stored = transcript.by_id(sql, thread, str(entry.message.id))
    return storable(text_of(stored.message)) if stored else None


def access_of(thread: ThreadRow, entry: Entry) -> Access:
    return Access(thread.user, thread.id, "user" if entry.lasting else "thread")


def origin_of(thread: ThreadRow, entry: Entry) -> Revision:
    message, speaker = entry.message, storable(entry.message.name or "")[:64] or None
    return Revision(None, "user", entry.time, None, thread.id, message.id, message.id, speaker=speaker)


def _changeable(sql: Sql, access: Access, origin: Revision, *, by_date: bool) -> Sequence[Known]:
    """The facts that a message may end: those that its speaker gave before it, where it may write."""
    places = [*dict.fromkeys(access.writes("facts", lasting=lasting) for lasting in (True, False))]
    known = knowledge.known(sql, places).of(origin.speaker)
    if by_date and origin.time:
        return known[: bisect(known, origin.time.timestamp(), key=lambda old: old.order[0])]
    return known


def _setting(sql: Sql, thread: ThreadRow, entry: Entry, *, by_date: bool) -> tuple[Heard, Sequence[Known]]:
    known = _changeable(sql, access_of(thread, entry), origin_of(thread, entry), by_date=by_date)
    earlier = [each.message for each in transcript.between(sql, thread, entry.position - _LOOK_BACK, entry.position)]
    reply = text_of(earlier[-1]) if earlier and earlier[-1].type == "ai" else ""
    own = next((each for each in reversed(earlier) if each.type == "human" and each.name == entry.message.name), None)
    source = own and (thread.id, own.id)
    just_said = [old for old in known[-50:] if source in old.fact.sources]
    return Heard(storable(text_of(entry.message)), storable(reply), text_of(own) if own else "", just_said), known


def _proposals(origin: Revision, found: Sequence[Finding]) -> Iterator[Proposal]:
    for each in found:
        revision = replace(origin, speaker=None, mark=FORGOTTEN if each.forget else None)
        if each.words:
            quoted = replace(origin, quote=each.quote)
            revision = saving.stating(quoted, each.words, topic=each.topic, subject=each.subject)
        yield Proposal("facts", None, [revision], each.reach == "saved", ends=each.ends, takes_over=each.takes_over)


def _preferences(sql: Sql, access: Access, origin: Revision, said: Statements) -> Iterator[Proposal]:
    origin = replace(origin, speaker=None)
    accepted, _ = sifted(knowledge.specs(sql), said.preferences) if said.preferences else ([], [])
    called_off = {(each.key, each.value): each.reach for each in said.stopped}
    called_off |= {("format", form): each.reach for each in said.facts if (form := disliked_format(each.text))}
    for old in knowledge.current_preferences(sql, access.reads("preferences")) if called_off else ():
        reach = called_off.get((old.key, str(old.value)), "turn")
        if reach == "saved" or (reach == "thread" and old.source == "thread"):
            yield Proposal("preferences", old.key, [origin], lasting=old.source != "thread")
    for stated, key, value in accepted:
        if stated.reach != "turn":
            revision = replace(origin, value=value, quote=stated.quote)
            yield Proposal("preferences", key, [revision], lasting=stated.reach == "saved")
        if key == "format" and stated.reach == "saved":
            about_it = (old for old in _changeable(sql, access, origin, by_date=True) if len(old.words) < 60)
            if dislikes := [old for old in about_it if disliked_format(old.words) == value]:
                yield Proposal("facts", None, [origin], ends=dislikes)
