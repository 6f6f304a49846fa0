"""The `remember` tool, which the chat model gets on the local path."""

from collections.abc import Sequence
from dataclasses import replace

from earmark.access import Access
from earmark.database import Database
from earmark.errors import UsageError
from earmark.facts import knowledge, saving
from earmark.facts.checking import checked_text
from earmark.facts.records import Facts
from earmark.facts.revisions import FORGOTTEN, Revision
from earmark.facts.saving import Proposal
from earmark.learning import gate, timing, withholding
from earmark.learning.local import proposing
from earmark.learning.local.old_facts import OldFact, old_facts, words_of
from earmark.learning.local.topics import fact_topic, same_fact, takes_over
from earmark.learning.local.wording.changes import ADDITION, key_terms
from earmark.learning.local.wording.doubts import ROLE_PLAY
from earmark.learning.own_words import fold, sentences
from earmark.learning.withholding import Utterance
from earmark.stores import queue, transcript
from earmark.text.memory_requests import asks_to_forget
from earmark.text.messages import speaker_of
from earmark.types import Entry, microseconds

_QUOTABLE_MESSAGES = 200
_ENDED = "Ended. Tell the user that /forget also erases the messages that hold it."


def remember(
    database: Database, access: Access, origin: Revision, text: str, quote: str, replaces: str, *, trusted: bool
) -> str:
    """Return the tool's answer. With no text, it ends the fact in `replaces`.

    Unless the request is `trusted` to hold no outside text, which could have steered the model, only the user's own
    sentence is saved.
    """
    timing.after_messages(database, access.user)  # The user's own words are better than a rewording of them.
    with database.reading(access.user, access.thread_id) as (sql, thread):
        entries = transcript.between(sql, thread, thread.size - _QUOTABLE_MESSAGES, thread.size)
        facts = knowledge.facts(sql, access.reads("facts"))
    # This model sees the private turns in any case. What they teach stays within the thread.
    utterances = withholding.utterances([replace(each, lasting=True) for each in entries])
    source, sentence = _quoted(quote, utterances)
    entry = next(each for each in entries if each.position == source.entry.position)
    known = old_facts(facts)
    if any(ROLE_PLAY.search(fold(each.text)) for each in utterances if each.entry.position <= entry.position):
        raise UsageError("that was said in a role play")
    origin = replace(origin, message_id=entry.message.id, speaker=speaker_of(entry.message))
    olds = _replaced(replaces, facts, origin.speaker) if replaces.strip() else []
    if olds and not trusted and not key_terms(olds[0].words) & key_terms(source.text, broad=True):
        raise UsageError("the user's message does not speak of the fact in `replaces`")
    if not text.strip():
        if not replaces.strip():
            raise UsageError("give the fact as `text` and the user's exact words as `quote`")
        new = replace(origin.emptied(), mark=FORGOTTEN if asks_to_forget(fold(sentence)) else None)
    else:
        text = checked_text(text if trusted else sentence)
        evidence = gate.Evidence([*(each.text for each in utterances), source.reply, *(old.fact.text for old in known)])
        gate.check(text, None, None, source.text, evidence, entry.time.year)
        if not olds and (saved := _already_saved(text, str(entry.message.id), known)):
            return f"Already saved: {saved.fact.text}"
        new = proposing.stating(replace(origin, quote=gate.find_quote(quote, source.text)), text)
    _save(database, access, entry, new, olds, is_addition=ADDITION.search(fold(sentence)) is not None)
    return _ENDED if new.value is None else f"Saved: {text}"


def _save(
    database: Database, access: Access, entry: Entry, new: Revision, olds: Sequence[OldFact], *, is_addition: bool
) -> None:
    """The change takes its place in the order of saying from the quoted message, so anything said later still wins."""
    with database.writing(access.user, access.thread_id) as (sql, thread):
        if transcript.by_id(sql, thread, str(entry.message.id)) != entry:
            raise UsageError("that message has been changed or removed")
        new = replace(new, said=queue.last_said(sql, thread, entry.position) or microseconds(entry.time))
        proposal = Proposal("facts", None, [new], entry.lasting, late=True, ends=[old.record for old in olds])
        if new.value is None:
            (applied,) = saving.apply(sql, access, [proposal])
            if olds and not applied.ended:
                raise UsageError("that fact cannot be changed from this conversation")
            return
        text = words_of(new)
        replaces = takes_over(text) and not is_addition
        proposal = proposing.with_rivals(sql, access, proposal, takes_over=replaces, cautious=True)
        (applied,) = saving.apply(sql, access, [proposal])
        now = applied.key and knowledge.record(sql, access.writes("facts", lasting=entry.lasting), applied.key)
        if now and not (now.is_current and now.revisions[-1].order <= new.order) and not same_fact(now.fact.text, text):
            raise UsageError("the user has changed this since")


def _quoted(quote: str, utterances: Sequence[Utterance]) -> tuple[Utterance, str]:
    """The newest message that holds the quote, and the whole sentences around it."""
    for each in reversed(utterances):
        if (words := gate.find_quote(quote, each.text)) and (start := each.text.find(words)) >= 0:
            around = [span for span in sentences(fold(each.text)) if span[0] < start + len(words) and span[1] > start]
            return each, each.text[around[0][0] : around[-1][1]]
    raise UsageError("the user did not write that quote here, or it is private or a secret; copy their exact words")


def _replaced(text: str, facts: Facts, speaker: str | None) -> list[OldFact]:
    """The fact that the model names, by its id or in any words that fit only one. None if it has just ended."""
    known, wanted = old_facts(facts), key_terms(text, broad=True)
    named = [old for old in known if text.strip() == old.fact.id or same_fact(old.words, text)][-1:]
    if not named and any(same_fact(fact.text, text) for each in facts.changed for fact in each.values):
        return []
    named = named or [old for old in known if wanted and wanted <= old.terms]
    if len(named) != 1:
        raise UsageError("`replaces` must repeat a known fact that the user has corrected, or asked you to forget")
    if named[0].speaker != speaker:
        raise UsageError("that fact is about another speaker")
    return named


def _already_saved(text: str, message_id: str, known: Sequence[OldFact]) -> OldFact | None:
    """A fact from the same message that says as much."""
    topic, wanted = fact_topic(text), key_terms(text, broad=True)
    from_there = (old for old in known if any(source[1] == message_id for source in old.fact.sources))
    return next((old for old in from_there if old.topic == topic or wanted <= old.terms), None)
