"""Facts that a chat model or a person gives in their own wording."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from functools import partial
from typing import TYPE_CHECKING

from earmark.access import Access
from earmark.database import Database
from earmark.errors import NotFoundError, UsageError
from earmark.facts import knowledge, saving
from earmark.facts.known import Known
from earmark.facts.revisions import EDITED, FORGOTTEN, Revision
from earmark.facts.saving import Proposal
from earmark.learning import gate, intake
from earmark.learning.gate import Said
from earmark.learning.local import endings
from earmark.learning.local.topics import fact_topic, same_fact, subject_of, takes_over
from earmark.learning.local.wording import changes
from earmark.learning.local.wording.changes import ADDITION, things
from earmark.learning.own_words import fold
from earmark.stores import transcript
from earmark.stores.backend import Sql
from earmark.text.messages import teaches, text_of
from earmark.types import Entry, Fact

if TYPE_CHECKING:
    from earmark.learning.local.classifier.sentence_reader import Reader

_QUOTABLE_MESSAGES = 1_000
_ENDED = "Ended. Tell the user that /forget also erases the messages that hold it."
_NOT_CORRECTED = "`replaces` must repeat a known fact that the user has corrected, or asked you to forget"


def by_hand(sql: Sql, access: Access, origin: Revision, text: str, key: str | None, replaces: str | None) -> Fact:
    """An edit changes only the fact that it names. A new fact replaces one on its topic, and the result says so."""
    (held,) = knowledge.snapshots(sql, [access.writes("facts")])
    if replaces is not None and not held.values.get(replaces):
        raise NotFoundError(f"there is no fact {replaces!r}: list the facts to see their ids")
    chosen = replaces if key is None else saving.id_for_key(key)
    # A fact that has a key is replaced only through that key.
    revision = saving.stating(origin, text, topic=None if key is None else f"key {chosen}")
    recased = any(old.words != text and old.words.lower() == text.lower() for old in held.on(fact_topic(text)))
    if chosen or recased:
        revision = replace(revision, mark=EDITED)
    proposals = [Proposal("facts", chosen, [revision], takes_over=takes_over(text))]
    if replaces not in (None, chosen):
        proposals.append(Proposal("facts", replaces, [origin]))
    applied = saving.apply(sql, access, proposals)[0]
    named = (held.by_id[each].fact for each in dict.fromkeys((chosen, replaces)) if each in held.by_id)
    ended = tuple(fact.text for fact in (*applied.ended, *named) if fact.text != text)
    (now,) = knowledge.snapshots(sql, [held.namespace])
    return replace(now.values[str(applied.key)][-1], replaced=ended)


def by_model(database: Database, access: Access, origin: Revision, text: str, quote: str, replaces: str) -> str:
    """Carry out the `remember` tool, and return its answer. With no text, it ends the fact in `replaces`."""
    intake.catch_up(database, access.user)  # The user's own words are better than a rewording of them.
    with database.reading(access.user, access.thread_id) as (sql, thread):
        entries = transcript.between(sql, thread, thread.size - _QUOTABLE_MESSAGES, thread.size)
        known = knowledge.known(sql, access.reads("facts"))
        ended = _already_ended(sql, access, replaces, known)
    if ended and not text.strip():
        return _ENDED
    old = ended or (named_fact(known, replaces) if replaces.strip() else None)
    message_id, proposal = database.learning.use(partial(judged, text.strip(), quote, old, quotable(entries), origin))
    proposal = replace(proposal, ends=[]) if ended else proposal
    source = next(each for each in entries if each.message.id == message_id)
    proposal = from_speaker(proposal, intake.origin_of(thread, source).speaker)
    (revision,) = proposal.revisions
    if revision.value is not None:
        saved = already_saved(text, message_id, known)
        if saved and not proposal.ends:
            return f"Already saved: {saved.fact.text}"
        if saved:
            proposal = replace(proposal, revisions=[replace(origin, message_id=message_id)])
        elif changed_since(text, source, known, old):
            raise UsageError("the user has changed this since")
    with database.writing(access.user, access.thread_id) as (sql, thread):
        now = transcript.by_id(sql, thread, message_id)
        if now is None or text_of(now.message) != text_of(source.message):
            raise UsageError("that message has been changed or removed")
        (applied,) = saving.apply(sql, access, [replace(proposal, lasting=source.lasting)])
    if revision.value is not None:
        return f"Saved: {text.strip()}"
    if not applied.ended:
        raise UsageError("that fact cannot be changed from this conversation")
    return _ENDED


def _already_ended(sql: Sql, access: Access, text: str, known: Sequence[Known]) -> Known | None:
    """The model may name a fact that the same message has just ended."""
    if not text.strip() or any(same_fact(old.fact.text, text) for old in known):
        return None
    for held in knowledge.snapshots(sql, access.reads("facts")):
        for key, history in held.changed.items():
            if fact := next((each for each in held.values[key] if same_fact(each.text, text)), None):
                return Known(held.namespace, fact, [each for each in history if each.value == fact.text])
    return None


def quotable(entries: Sequence[Entry]) -> list[Said]:
    """The user's messages, newest first."""

    def each_said() -> Iterator[Said]:
        for before, entry in zip((None, *entries), entries, strict=False):
            if entry.message.type == "human" and teaches(entry.message):
                reply = text_of(before.message) if before and before.message.type == "ai" else ""
                yield Said(str(entry.message.id), text_of(entry.message), reply)

    return [*each_said()][::-1]


def named_fact(known: Sequence[Known], text: str) -> Known:
    for old in reversed(known):
        if text.strip() == old.fact.id or same_fact(old.fact.text, text) or same_fact(old.words, text):
            return old
    # The model may name it in other words. That will do if only one fact fits.
    wanted = things(text, broad=True)
    fitting = [old for old in known if wanted and wanted <= old.things and not changes.tells_of_change(old.words)]
    if len(fitting) != 1:
        raise UsageError(_NOT_CORRECTED)
    return fitting[0]


def judged(
    text: str, quote: str, old: Known | None, said: Sequence[Said], origin: Revision, reader: "Reader | None"
) -> tuple[str, Proposal]:
    """Pass a model's proposal through the gate. Return it, and the id of the message that it rests on."""
    if not text and old:
        message_id, sentence = gate.check_quote(quote, said)
        is_request = bool(endings.to_forget(sentence, [old], reader)) or _asks_to_forget(sentence, old)
        if not (is_request or (_corrects(old, sentence, sentence, reader) and changes.tells_of_change(sentence))):
            raise UsageError(_NOT_CORRECTED)
        ending = replace(origin, message_id=message_id, mark=FORGOTTEN if is_request else None)
        return message_id, Proposal("facts", None, [ending], ends=[old])
    text = knowledge.checked_fact(text)
    message_id = gate.check_remember(text, quote, said, reader, corrects=old.words if old else "")
    message = next(each.text for each in said if each.id == message_id)
    if old and not _corrects(old, text, message, reader):
        raise UsageError(_NOT_CORRECTED)
    quoted = replace(origin, quote=knowledge.checked_fact(quote), message_id=message_id)
    revision = saving.stating(quoted, text, subject=reader.read(text).subject if reader else None)
    replaces = takes_over(text) and not ADDITION.search(fold(quote))
    return message_id, Proposal("facts", None, [revision], ends=[old] if old else [], takes_over=replaces)


def from_speaker(proposal: Proposal, speaker: str | None) -> Proposal:
    (revision,) = proposal.revisions
    if not all(old.is_of(speaker) for old in proposal.ends):
        raise UsageError("that fact is about another speaker")
    if speaker and revision.value is not None:
        revision = replace(revision, speaker=speaker, value=f"{speaker}: {revision.value}")
    return replace(proposal, revisions=[revision])


def already_saved(text: str, message_id: str, known: Sequence[Known]) -> Known | None:
    """A fact from the same message that says as much."""
    topic, wanted = fact_topic(text), things(text, broad=True)
    from_there = (old for old in known if any(source[1] == message_id for source in old.fact.sources))
    return next((old for old in from_there if old.topic == topic or wanted <= old.things), None)


def changed_since(text: str, source: Entry, known: Sequence[Known], old: Known | None) -> bool:
    topic, time = fact_topic(text), source.time.timestamp()
    later = (each for each in known if each.order[0] > time and (each.topic == topic or each is old))
    return any(not same_fact(each.words, text) for each in later)


def _asks_to_forget(sentence: str, old: Known) -> bool:
    """The model has read the request, so the wording need only point the same way."""
    request = changes.FORGET.search(fold(sentence))
    pointed = things(sentence[request.end() :], broad=True) if request else set()
    return bool(request and (pointed & old.things or (old.subject and subject_of(sentence) == old.subject)))


def _corrects(old: Known, text: str, message: str, reader: "Reader | None") -> bool:
    """Whether `text`, which rests on the user's `message`, may take the place of the old fact."""
    before, after = things(old.words, broad=True), things(text, broad=True)
    subject = (reader.read(text).subject if reader else None) or subject_of(text) or subject_of(message)
    dropped = things(old.words) - after
    mentioned = not dropped or not dropped.isdisjoint(things(message, broad=True))
    if old.subject == "health" or ADDITION.search(fold(message)):
        return mentioned and bool(before & things(message, broad=True))  # A second allergy corrects nothing.
    respelled = any(SequenceMatcher(None, one, other).ratio() >= 0.75 for one in before for other in after)
    if respelled or (dropped and mentioned) or (subject and subject == old.subject):
        return True
    if old.topic == fact_topic(text) or reader is None:
        return old.topic == fact_topic(text)
    is_change = reader.read(message[:300]).change >= 0.5 or changes.tells_of_change(message)
    return is_change and reader.likeness(text, old.words) >= 0.35 and reader.infer(text, old.words).contradicts >= 0.9
