"""Files a sentence by rules: its topic and page, and the facts that it replaces."""

import re
from dataclasses import replace

from earmark.access import Access
from earmark.facts import knowledge
from earmark.facts.revisions import Revision, wording_of
from earmark.facts.saving import Proposal
from earmark.learning.local.old_facts import OldFact, words_of
from earmark.learning.local.subjects import CORE_SUBJECTS, is_core, subject_of
from earmark.learning.local.topics import fact_topic, same_fact
from earmark.learning.local.wording.patterns import INSTRUCTION, STANDING_ORDER
from earmark.learning.local.wording.plain import plain_wording
from earmark.learning.own_words import fold
from earmark.stores.backend import Sql

_SAYS_MORE = re.compile(
    r" (?:with|and|but|because|so|where|who|which|near|&|(?:at|for) .+ as) |[,;] [a-z\d]| \((?!asked)"
)


def stating(origin: Revision, words: str, *, topic: str | None = None, subject: str | None = None) -> Revision:
    """The revision that gives a fact. All that the rules make of it is stored, so that new rules do not move it."""
    plain = plain_wording(words)
    topic = topic or fact_topic(words)
    if topic == plain:
        topic = ""  # It is about nothing but itself.
    is_order = STANDING_ORDER.match(fold(words)) or INSTRUCTION.match(fold(words))
    return replace(
        origin,
        value=f"{origin.speaker}: {words}" if origin.speaker else words,
        topic=topic,
        subject=subject,
        wording=wording_of(plain),
        about=(_page(topic, subject or subject_of(words)),),
        core=origin.core or subject in CORE_SUBJECTS or is_core(words) or bool(is_order),
    )


def _page(topic: str, subject: str | None) -> str:
    """A topic such as "taste: jazz" names its page before the colon. One that is a key or a sentence names none."""
    named = re.fullmatch(r"(?!key |whether)([\w ]{1,30}\w)(?::.*)?", topic)
    return named[1] if named else subject or "general"


def with_rivals(sql: Sql, access: Access, proposal: Proposal, *, takes_over: bool, cautious: bool = False) -> Proposal:
    """Add to its `ends` the fact on the same topic, if the new one `takes_over`.

    `cautious` spares a fact that says something else too, such as "I live in Derby with my wife".
    """
    (new,) = proposal.revisions
    words = words_of(new)
    places = dict.fromkeys(access.writes("facts", lasting=lasting) for lasting in (proposal.lasting, False))
    found = (OldFact(each) for place in places for each in knowledge.alike(sql, place, new.wording, new.topic))
    alike = [old for old in found if old.speaker == new.speaker and old.topic == (new.topic or plain_wording(words))]
    same = None if proposal.ends else next((old for old in alike if same_fact(old.words, words)), None)
    rivals = [old.record for old in alike if takes_over and not same_fact(old.words, words)]
    if new.topic in ("employer", "job") and (same or len(rivals) > 1):
        rivals = []  # With two jobs, nothing says which one has ended.
    if cautious:
        rivals = [each for each in rivals if not _SAYS_MORE.search(each.fact.text)]
    ends = [*{(old.namespace, old.id): old for old in (*proposal.ends, *rivals)}.values()]
    if same:
        new = replace(new, wording=same.record.stated.wording)
    elif ends and not new.topic and (topic := ends[0].stated.topic):
        new = replace(new, topic=topic)  # "I left Leeds" is still about the home.
    return replace(proposal, revisions=[new], ends=ends)
