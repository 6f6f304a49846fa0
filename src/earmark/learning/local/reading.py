"""Reads an owner's queue with rules and the classifier, a message at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from langchain_core.messages import BaseMessage

from earmark.access import Access
from earmark.database import Database
from earmark.facts import knowledge, saving
from earmark.facts.revisions import FORGOTTEN, Revision
from earmark.facts.saving import Proposal
from earmark.facts.taken_back import TakenBack
from earmark.learning import intake
from earmark.learning.local import extracting, proposing
from earmark.learning.local.extracting import Finding
from earmark.learning.local.old_facts import OldFact, old_facts
from earmark.learning.local.statements import MAX_STATEMENTS, read_statements
from earmark.learning.local.wording import doubts
from earmark.learning.own_words import fold
from earmark.learning.stated import read_stated
from earmark.learning.withholding import NEXT_TURN, is_off_the_record
from earmark.preferences.wordings import disliked_format
from earmark.stores import queue, threads, transcript
from earmark.stores.backend import Sql
from earmark.stores.queue import Queued
from earmark.stores.threads import ThreadRow
from earmark.text.ids import storable
from earmark.text.memory_requests import FORGET
from earmark.text.messages import speaker_of, text_of
from earmark.types import Entry

if TYPE_CHECKING:
    from earmark.learning.local.classifier.weights import Classifier

_PREVIOUS_WITHIN = 12  # Messages. A turn's tool calls lie between the user's last two.
_ROLE_PLAY_LASTS = 200  # Messages.
_FICTION_LASTS = 3  # The user's messages.
_SCANNED_CHARS = 1_000  # Of each earlier message.


def read_waiting(
    database: Database, owner: str, *, before_reply: bool, wait: bool, progress: Callable[[int, int], None] | None
) -> None:
    """Read each message that waits. With `wait`, a missing classifier is downloaded first, not in the background.

    If a message's model or classifier is not there yet, rules alone *skim* it: they save provisional facts, and it
    stays in the queue to be read again.
    """
    models = database.learners.local
    with database.backend.quick_read() as sql:
        rows = queue.waiting(sql, owner)
    for done, row in enumerate(rows, 1):
        if before_reply and row is rows[-1] and models.classifier:
            if row.urgent:  # The request must leave out what is to be forgotten, and the classifier would delay it.
                _read(database, row, skim=True, wait=False)
        elif row.state == "waiting" or (not row.for_model and models.is_ready(wait=wait)):
            _read(database, row, skim=False, wait=wait)
        if progress:
            progress(done, len(rows))


def read_forgets(database: Database, rows: Sequence[Queued]) -> None:
    """Read requests to forget. The fact that one names may not be saved yet, so its words are noted as taken back."""
    for row in rows:
        _read(database, row, skim=True, wait=False)
        if thread := database.find_thread(row.thread_id):
            with database.backend.write(thread.user) as sql:
                entry = _entry(sql, thread, row)
                said = read_statements(storable(text_of(entry.message))) if entry else ()
                named = [FORGET.sub("", fold(each.text), 1) for each in said if each.form == "forget"]
                TakenBack(sql, thread.user).note_fact([Revision(each, "user", None) for each in named], row.said)


def _read(database: Database, row: Queued, *, skim: bool, wait: bool) -> None:
    models = database.learners.local
    with database.backend.read() as sql:
        if not (thread := threads.find(sql, row.thread_id)) or not (entry := _entry(sql, thread, row)):
            return
    text = storable(text_of(entry.message))
    has_statements = bool(read_statements(text))
    lacks_classifier = has_statements and models.classifier is not None and (skim or not models.is_ready(wait=wait))
    is_final = not (row.for_model or lacks_classifier)
    if row.state == "skimmed":
        with database.backend.write(thread.user) as sql:
            intake.take_back_provisional(sql, thread.user, [row] if queue.still_wait(sql, [row]) else [])
    classifier = models.classifier if is_final else None
    found = _findings(database, thread, entry, row.said, classifier) if has_statements else []
    with database.backend.write(thread.user) as sql:
        # Another process may have read the message meanwhile. If an edit or a forget changed it, it is read again.
        if queue.still_wait(sql, [row]) and _entry(sql, thread, row) == entry:
            queue.update(sql, [row._replace(state="local" if is_final else "skimmed")])
            access, origin = intake.access_of(thread, entry), replace(intake.origin_of(thread, entry), said=row.said)
            for each in (*found, *_no_longer_disliked(sql, access, text, origin)):
                saving.apply(sql, access, [_proposal(sql, access, origin, each)])


def _entry(sql: Sql, thread: ThreadRow, row: Queued) -> Entry | None:
    return next(iter(transcript.between(sql, thread, row.position, row.position + 1)), None)


def _changeable(sql: Sql, access: Access, speaker: str | None, order: int) -> Sequence[OldFact]:
    """The facts that a message may end: those that its speaker gave before it, where it may write."""
    places = [*dict.fromkeys(access.writes("facts", lasting=lasting) for lasting in (True, False))]
    known = old_facts(knowledge.facts(sql, places))
    return [old for old in known if old.speaker == speaker and old.order[0] <= order]


def _findings(
    database: Database, thread: ThreadRow, entry: Entry, order: int, classifier: "Classifier | None"
) -> list[Finding]:
    with database.backend.read() as sql:
        known = _changeable(sql, intake.access_of(thread, entry), speaker_of(entry.message), order)
        earlier = _messages_before(sql, thread, entry, _PREVIOUS_WITHIN)
    own = [each for each in earlier if each.name == entry.message.name]
    latest = [old for old in known[-MAX_STATEMENTS:] if own and (thread.id, own[-1].id) in old.fact.sources]
    found = extracting.findings(storable(text_of(entry.message)), known, latest, classifier)
    if all(each.forget for each in found):
        return found
    with database.backend.read() as sql:
        is_in_doubt = _is_in_doubt(sql, thread, entry, own, known)
    return [each for each in found if each.forget or not is_in_doubt]


def _is_in_doubt(
    sql: Sql, thread: ThreadRow, entry: Entry, own: Sequence[BaseMessage], known: Sequence[OldFact]
) -> bool:
    """Whether the message may be off the record or make-believe. `own` has its speaker's last few messages."""
    recent = [text_of(each)[:_SCANNED_CHARS] for each in own]
    may_be_a_game = any(doubts.SETS_UP.search(fold(each)) for each in recent)
    names = [old for old in known if old.topic == "name"]
    return (
        is_off_the_record(transcript.between(sql, thread, entry.position - NEXT_TURN, entry.position + 1))
        or extracting.is_someone_else(storable(text_of(entry.message)), known, in_doubt=may_be_a_game)
        or any(doubts.FICTION.search(fold(each)) for each in recent[-_FICTION_LASTS:])
        or any(extracting.is_someone_else(each, names) for each in recent)
        or any(
            doubts.ROLE_PLAY.search(fold(text_of(each)[:_SCANNED_CHARS]))
            for each in _messages_before(sql, thread, entry, _ROLE_PLAY_LASTS)
        )
    )


def _messages_before(sql: Sql, thread: ThreadRow, entry: Entry, within: int) -> list[BaseMessage]:
    """Those from the user's side."""
    entries = transcript.between(sql, thread, entry.position - within, entry.position)
    return [each.message for each in entries if each.message.type == "human"]


def _no_longer_disliked(sql: Sql, access: Access, text: str, origin: Revision) -> Iterator[Finding]:
    """ "I prefer tables" is a preference, and ends the fact "I don't like tables"."""
    for stated in read_stated(text).preferences:
        if stated.key == "format" and stated.reach == "saved":
            known = _changeable(sql, access, origin.speaker, origin.order)
            yield Finding(None, text, ends=[old for old in known if disliked_format(old.words) == stated.value])


def _proposal(sql: Sql, access: Access, origin: Revision, found: Finding) -> Proposal:
    lasting, ends = found.reach == "saved", [old.record for old in found.ends]
    if not found.words:
        ending = replace(origin.emptied(), mark=FORGOTTEN) if found.forget else origin.emptied()
        return Proposal("facts", None, [ending], lasting, late=True, ends=ends)
    new = proposing.stating(replace(origin, quote=found.quote), found.words, subject=found.subject)
    proposal = Proposal("facts", None, [new], lasting, late=True, ends=ends)
    return proposing.with_rivals(sql, access, proposal, takes_over=found.takes_over, cautious=True)
