"""Reads an owner's queue with rules and the classifier, a message at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from earmark.access import Access
from earmark.database import Database
from earmark.facts import knowledge, saving
from earmark.facts.revisions import FORGOTTEN, Revision
from earmark.facts.saving import Proposal
from earmark.learning import intake
from earmark.learning.local import extracting, proposing
from earmark.learning.local.extracting import Finding, Heard
from earmark.learning.local.old_facts import OldFact, old_facts
from earmark.learning.local.statements import read_statements
from earmark.learning.stated import read_stated
from earmark.preferences.wordings import disliked_format
from earmark.stores import queue, threads, transcript
from earmark.stores.backend import Sql
from earmark.stores.queue import Queued
from earmark.stores.threads import ThreadRow
from earmark.text.ids import storable
from earmark.text.messages import text_of
from earmark.types import Entry

_LOOK_BACK = 12  # Messages. A turn's tool calls lie between the user's last two.


def read_waiting(
    database: Database, owner: str, *, before_reply: bool, wait: bool, progress: Callable[[int, int], None] | None
) -> None:
    """Rules skim a message whose proper reader is missing, so that memory is not empty meanwhile. It goes on waiting.

    With `wait`, the classifier is downloaded first. Otherwise that begins in the background.
    """
    models = database.learners.local
    with database.backend.quick_read() as sql:
        rows = queue.waiting(sql, owner)
    for done, row in enumerate(rows, 1):
        if before_reply and row is rows[-1] and models.reader:
            if row.urgent:  # The request must leave out what is to be forgotten, and the classifier would delay it.
                _read(database, row, skim=True, wait=False)
        elif row.state == "waiting" or (not row.for_model and models.is_ready(wait=wait)):
            _read(database, row, skim=False, wait=wait)
        if progress:
            progress(done, len(rows))


def _read(database: Database, row: Queued, *, skim: bool, wait: bool) -> None:
    models = database.learners.local
    with database.backend.read() as sql:
        if not (thread := threads.find(sql, row.thread_id)) or not (entry := _entry(sql, thread, row)):
            return
    text = storable(text_of(entry.message))
    needs_classifier = models.reader is not None and bool(read_statements(text))
    is_final = not row.for_model and not (needs_classifier and (skim or not models.is_ready(wait=wait)))
    if row.state == "skimmed":
        with database.backend.write(thread.user) as sql:
            intake.without_skimming(sql, thread.user, [row] if queue.still_wait(sql, [row]) else [])
    found: list[Finding] = []
    if read_statements(text) and (needs_classifier or extracting.worded_to_teach(text)):
        with database.backend.read() as sql:
            heard, known = _setting(sql, thread, entry, row.said)
        found = extracting.findings(heard, known, models.reader if is_final else None)
    with database.backend.write(thread.user) as sql:
        # Another process may have read the message meanwhile. If an edit or a forget changed it, it is read again.
        if queue.still_wait(sql, [row]) and _entry(sql, thread, row) == entry:
            queue.update(sql, [row._replace(state="local" if is_final else "skimmed")])
            access, origin = intake.access_of(thread, entry), replace(intake.origin_of(thread, entry), said=row.said)
            for each in (*found, *_no_longer_disliked(sql, access, text, origin)):
                saving.apply(sql, access, [_proposal(sql, access, origin, each)])


def _entry(sql: Sql, thread: ThreadRow, row: Queued) -> Entry | None:
    return next(iter(transcript.between(sql, thread, row.position, row.position + 1)), None)


def _changeable(sql: Sql, access: Access, speaker: str | None, said: int) -> Sequence[OldFact]:
    """The facts that a message may end: those that its speaker gave before it, where it may write."""
    places = [*dict.fromkeys(access.writes("facts", lasting=lasting) for lasting in (True, False))]
    known = old_facts(knowledge.facts(sql, places))
    return [old for old in known if old.speaker == speaker and old.order[0] <= said]


def _setting(sql: Sql, thread: ThreadRow, entry: Entry, said: int) -> tuple[Heard, Sequence[OldFact]]:
    known = _changeable(sql, intake.access_of(thread, entry), intake.origin_of(thread, entry).speaker, said)
    earlier = [each.message for each in transcript.between(sql, thread, entry.position - _LOOK_BACK, entry.position)]
    reply = text_of(earlier[-1]) if earlier and earlier[-1].type == "ai" else ""
    own = next((each for each in reversed(earlier) if each.type == "human" and each.name == entry.message.name), None)
    source = own and (thread.id, own.id)
    just_said = [old for old in known[-50:] if source in old.fact.sources]
    return Heard(storable(text_of(entry.message)), storable(reply), text_of(own) if own else "", just_said), known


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
    new = proposing.stating(replace(origin, quote=found.quote), found.words, topic=found.topic, subject=found.subject)
    proposal = Proposal("facts", None, [new], lasting, late=True, ends=ends)
    return proposing.with_rivals(sql, access, proposal, takes_over=found.takes_over)
