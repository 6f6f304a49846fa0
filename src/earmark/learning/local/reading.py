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
from earmark.learning.local.statements import read_statements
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
    """If a message's model or classifier is missing, rules save provisional facts, and it stays queued as "skimmed".

    With `wait`, the classifier is downloaded first. Otherwise that begins in the background.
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
    """What such a request names may itself be unread, so its own words are noted too."""
    for row in rows:
        _read(database, row, skim=True, wait=False)
        if thread := database.find_thread(row.thread_id):
            with database.backend.write(thread.user) as sql:
                said = read_statements(storable(text_of(entry.message))) if (entry := _entry(sql, thread, row)) else []
                named = [FORGET.sub("", fold(each.text), 1) for each in said if each.form == "forget"]
                TakenBack(sql, thread.user).note_fact([Revision(each, "user", None) for each in named], row.said)


def _read(database: Database, row: Queued, *, skim: bool, wait: bool) -> None:
    models = database.learners.local
    with database.backend.read() as sql:
        if not (thread := threads.find(sql, row.thread_id)) or not (entry := _entry(sql, thread, row)):
            return
    text = storable(text_of(entry.message))
    needs_classifier = models.classifier is not None and bool(read_statements(text))
    is_final = not row.for_model and not (needs_classifier and (skim or not models.is_ready(wait=wait)))
    if row.state == "skimmed":
        with database.backend.write(thread.user) as sql:
            intake.take_back_provisional(sql, thread.user, [row] if queue.still_wait(sql, [row]) else [])
    classifier = models.classifier if is_final else None
    found = _findings(database, thread, entry, row.said, classifier) if read_statements(text) else []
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
    def earlier(count: int) -> list[BaseMessage]:
        with database.backend.read() as sql:
            entries = transcript.between(sql, thread, entry.position - count, entry.position)
        return [each.message for each in entries if each.message.type == "human"]

    with database.backend.read() as sql:
        known = _changeable(sql, intake.access_of(thread, entry), speaker_of(entry.message), order)
    own = [each for each in earlier(_PREVIOUS_WITHIN) if each.name == entry.message.name]
    latest = [old for old in known[-50:] if own and (thread.id, own[-1].id) in old.fact.sources]
    text = storable(text_of(entry.message))
    found = extracting.findings(text, known, latest, classifier)
    if all(each.forget for each in found):
        return found
    with database.backend.read() as sql:
        near = transcript.between(sql, thread, entry.position - NEXT_TURN, entry.position + 1)
    if is_off_the_record(near):
        return [each for each in found if each.forget]
    recent = [text_of(each)[:_SCANNED_CHARS] for each in own]
    names = [old for old in known if old.topic == "name"]
    is_make_believe = (
        extracting.is_someone_else(text, known, in_doubt=any(doubts.SETS_UP.search(fold(each)) for each in recent))
        or any(doubts.FICTION.search(fold(each)) for each in recent[-_FICTION_LASTS:])
        or any(extracting.is_someone_else(each, names) for each in recent)
        or any(doubts.ROLE_PLAY.search(fold(text_of(each)[:_SCANNED_CHARS])) for each in earlier(_ROLE_PLAY_LASTS))
    )
    return [each for each in found if each.forget or not is_make_believe]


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
