"""Excerpts for a caller or a prompt, marked where they are outdated."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

from langchain_core.messages import AIMessage, HumanMessage

from earmark.access import Access, shared_name_of
from earmark.database import Database
from earmark.facts import knowledge
from earmark.learning import withholding
from earmark.preferences import saved
from earmark.search import outdated
from earmark.search.query.cues import asks_how_it_was, is_follow_up
from earmark.search.query.queries import asks_for_reply, clipped
from earmark.search.selection import Selection
from earmark.stores import threads, transcript
from earmark.text.chatter import chatter
from earmark.text.clipping import leading
from earmark.text.messages import role_of, text_of
from earmark.text.passages import reply_start
from earmark.text.secrets import asks_for_secret
from earmark.text.terms import content_terms
from earmark.types import Excerpt

_CANDIDATES = 8
_FACTS, _CLOSEST_FACTS = 3, 30  # A search looks at the 30 closest facts, and returns up to 3.
_BESIDE_PAGES, _BESIDE_SURE_PAGES = 600, 250  # The tokens for excerpts, if pages are shown too.
_COVERED_CHARS = 400  # A longer message may say more than the facts that it gave.
_LEFT_OFF_MESSAGES, _LEFT_OFF_TOKENS = 6, 90


def recall(
    database: Database,
    access: Access,
    query: str,
    *,
    limit: int = _CANDIDATES,
    max_chars: int | None = None,
    skip: Collection[str] = (),
    zone: ZoneInfo | None = None,
) -> list[Excerpt]:
    """The user's own search, which withholds nothing: a model gets only what is `quotable` of it.

    Without a `zone`, days are those of the user's saved one.
    """
    now = database.now().astimezone(zone or _saved_zone(database, access))
    facts = _saved_facts(database, access, query, now)[: (limit + 1) // 2]
    facts = facts if max_chars is None or sum(len(each.text) for each in facts) <= max_chars else []
    room = None if max_chars is None else max_chars - sum(len(each.text) for each in facts)
    found = database.search.recall(access, query, limit=limit - len(facts), max_chars=room, skip=skip, now=now)
    return facts + _marked(database, access, found)


class Unasked(NamedTuple):
    """What a request should quote. A receipt names each excerpt by its span, so each is an exact span of a message."""

    found: list[Excerpt]  # Best first.
    left_off: list[Excerpt]  # The end of the user's last thread, newest first.


def unasked(
    database: Database,
    access: Access,
    query: str,
    *,
    shown: list[str],
    opening: bool,
    tokens: int,
    zone: ZoneInfo,
    beside: Selection,
) -> Unasked:
    """`shown` has the ids of the window's messages. `opening` says that the query is a thread's first message.

    Excerpts are for what no fact covers. So `beside` pages they get less room, and skip the pages' sources.
    """
    now = database.now().astimezone(zone)
    if beside.pages and not asks_for_reply(query):
        tokens = min(tokens, _BESIDE_SURE_PAGES if beside.is_sure else _BESIDE_PAGES)
    found = database.search.unasked(access, query, tokens=tokens, opening=opening, skip=shown, now=now)
    left_off = _left_off(database, access) if opening and is_follow_up(query) else []
    if not (found or left_off):
        return Unasked([], [])
    with database.backend.quick_read() as sql:
        facts = knowledge.facts(sql, access.reads("facts"))
    on_pages = (record for view in beside.pages for record in facts.pages.get(view.key, ()))
    covered = {source for record in on_pages for revision in record.revisions for source in revision.sources}
    found = [each for each in found if not _is_needless(each, covered, for_reply=asks_for_reply(query))]
    wants_secret = asks_for_secret(clipped(query))
    found, left_off = (quotable(database, access, each, wants_secret=wants_secret) for each in (found, left_off))
    return Unasked(_marked(database, access, found, keep_all=asks_how_it_was(clipped(query))), left_off)


def quotable(database: Database, access: Access, found: Sequence[Excerpt], *, wants_secret: bool) -> list[Excerpt]:
    if not found:
        return []
    with database.backend.read() as sql:
        facts = knowledge.facts(sql, access.reads("facts"))
        return withholding.quotable(sql, found, facts, access.thread_id, wants_secret=wants_secret)


def _is_needless(excerpt: Excerpt, covered: set[tuple[str, str]], *, for_reply: bool) -> bool:
    """Whether it is small talk, or a short message that a page has taken in, or a reply that may echo one."""
    if not content_terms(excerpt.text) - chatter():
        return True
    if excerpt.role == "assistant":
        return not for_reply and any(thread_id == excerpt.thread_id for thread_id, _ in covered)
    return (excerpt.thread_id, excerpt.message_id) in covered and len(excerpt.text) <= _COVERED_CHARS


def _saved_facts(database: Database, access: Access, query: str, now: datetime) -> list[Excerpt]:
    """Current facts that hold at least half of the query's telling terms, best first.

    A fact in the user's own words is left out, since the message that it came from is found.
    """
    asked = content_terms(clipped(query)) - chatter()
    with database.backend.quick_read() as sql:
        facts = knowledge.facts(sql, access.reads("facts"))
    closest = database.search.closest_facts(access.user, facts, query, _CLOSEST_FACTS).facts if asked else []
    return [
        Excerpt(fact.text, fact.message_id or "", fact.thread_id or "", fact.time or now, "fact")
        for fact in (record.fact for record, _ in closest if record.is_current)
        if fact.source != "user" and 2 * len(asked & content_terms(fact.text)) >= len(asked)
    ][:_FACTS]


def _saved_zone(database: Database, access: Access) -> ZoneInfo:
    with database.backend.quick_read() as sql:
        return saved.zone(sql, access)


def _marked(database: Database, access: Access, excerpts: Sequence[Excerpt], *, keep_all: bool = True) -> list[Excerpt]:
    if not excerpts:
        return []
    with database.backend.quick_read() as sql:
        facts = knowledge.facts(sql, access.reads("facts"))
        loaded = knowledge.load_each(sql, access.reads("preferences"))
    preferences = (each for found in loaded.values() for each in found.values())
    return outdated.marked(excerpts, facts, preferences, keep_all=keep_all)


def _left_off(database: Database, access: Access) -> list[Excerpt]:
    """The end of the user's last thread, newest first. "And NVIDIA?" shares no word with it, so search misses it."""
    # Shared knowledge is the application's, and no conversation of the user's.
    owners = [owner for owner in access.owners if not shared_name_of(owner)]
    with database.backend.read() as sql:
        latest = filter(None, (threads.last_lasting(sql, owner, access.thread_id or "") for owner in owners))
        last = max(latest, key=lambda thread: (thread.updated, thread.key), default=None)
        if last is None:
            return []
        entries = transcript.between(sql, last, last.size - 4 * _LEFT_OFF_MESSAGES, last.size)
    excerpts = []
    for entry in reversed(entries):
        message, start = entry.message, reply_start(entry.message)
        text = leading(text_of(message)[start:], _LEFT_OFF_TOKENS)
        if entry.lasting and isinstance(message, HumanMessage | AIMessage) and text.strip():
            source = str(message.id), last.id, entry.time, role_of(message), message.name
            excerpts.append(Excerpt(text, *source, start=start))
    return _marked(database, access, excerpts[:_LEFT_OFF_MESSAGES])
