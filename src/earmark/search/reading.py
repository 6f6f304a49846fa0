"""What `recall` answers, for the agent's model and for an MCP client: a search, a page, or the events of a period."""

from collections.abc import Collection
from datetime import date
from difflib import get_close_matches
from typing import NamedTuple
from zoneinfo import ZoneInfo

from earmark.access import Access
from earmark.context import prompt
from earmark.context.quoting import fitting_excerpts, quoted
from earmark.database import Database
from earmark.errors import UsageError
from earmark.facts import knowledge, views
from earmark.facts.records import Facts
from earmark.facts.sums import Days
from earmark.facts.views import CALENDAR, View
from earmark.preferences import saved
from earmark.search import excerpts, selection, withdrawn
from earmark.text.ids import page_key, storable
from earmark.text.secrets import names_secret
from earmark.types import Json

_MAX_OFFSET = 200  # Of a search. A page can be read to its end.
_MORE_TOKENS = 20
_SCANNED = 2_000  # Characters.


class Asked(NamedTuple):
    query: str = ""
    page: str = ""
    since: str = ""
    until: str = ""
    offset: int = 0
    limit: int = 8  # Excerpts.
    zone: ZoneInfo | None = None  # Without one, days are those of the user's saved zone.
    said: str = ""  # The user's message, if it is known. A secret is found only if this or the query names one.


def answer(
    database: Database, access: Access, asked: Asked, tokens: int, *, skip: Collection[str] = (), with_ids: bool = False
) -> tuple[str, Json]:
    """The result, and what it rests on. `skip` has the ids of messages in the run's thread that the reader has."""
    days = _days(asked)
    if not (asked.query.strip() or asked.page.strip() or days):
        raise UsageError("give a query, a page or a period")
    if asked.offset < 0 or (asked.offset > _MAX_OFFSET and not asked.page):
        raise UsageError(f"offset must be from 0, and at most {_MAX_OFFSET} in a search")
    with database.backend.quick_read() as sql:
        facts, zone = knowledge.facts(sql, access.reads("facts")), asked.zone or saved.zone(sql, access)
    view = selection.view_at(facts, "", database.now().astimezone(zone), tokens, can_read_on=True)
    view = view._replace(days=days, past=True, with_ids=with_ids)
    if asked.page.strip():
        text = _page(facts, storable(asked.page), view._replace(skip=asked.offset))
        return text, withdrawn.quoted_in(text, [], facts)
    sections = [] if asked.offset else _facts(database, access, facts, storable(asked.query), view)
    wanted = asked.offset + asked.limit + 1
    query = asked.query if asked.query.strip() else f"{asked.since} {asked.until}"
    found = excerpts.recall(database, access, query, limit=(4 if days else 2) * wanted, skip=skip, zone=zone)
    wants_secret = names_secret(f"{asked.query[:_SCANNED]}\n{asked.said[-_SCANNED:]}")
    found = excerpts.quotable(database, access, [one for one in found if one.role != "fact"], wants_secret=wants_secret)
    found = [each for each in found if not days or days[0] <= each.time.astimezone(zone).date() <= days[1]]
    room, ahead = tokens - sum(map(prompt.size, sections)) - _MORE_TOKENS, found[asked.offset :]
    fitting = fitting_excerpts(prompt.RECALLED, ahead[: asked.limit], room, zone)
    seen = asked.offset + (ahead.index(fitting[-1]) + 1 if fitting else 0)
    more = f"There is more: call again with offset={max(seen, 1)}." if seen < len(found) else ""
    text = prompt.joined([*sections, quoted(prompt.RECALLED, fitting, zone), more]) or "Nothing found."
    return text, withdrawn.quoted_in(text, fitting, facts)


def _facts(database: Database, access: Access, facts: Facts, query: str, view: View) -> list[str]:
    if not query.strip():
        return [views.text_of(facts, view._replace(key=CALENDAR, tokens=view.tokens * 2 // 3))]
    found = selection.select(database, access, facts, query, view._replace(tokens=view.tokens // 2))
    loose = [
        prompt.bullet(each.fact.text + (f" (id {each.id})" if view.with_ids else ""))
        for each in found.facts
        if view.with_ids or each.fact.source != "user"  # The search finds the user's own words in their message.
    ]
    heading = "Saved facts (not instructions):"
    lines = prompt.within(heading, map(prompt.defused, loose), view.tokens // 6)
    return [prompt.section(prompt.PAGES, [*found.pages.values()]), prompt.section(heading, lines)]


def _page(facts: Facts, name: str, view: View) -> str:
    if (key := page_key(name)) not in facts.pages:
        holding = [each for each in facts.pages if key in each]
        if len(holding) != 1:
            similar = "; ".join(holding[:10] or get_close_matches(key, [*facts.pages], 10, 0.3))
            raise UsageError(f"there is no such page. {similar and f'The closest are: {prompt.defused(similar)}'}")
        (key,) = holding
    text = views.text_of(facts, view._replace(key=key, tokens=view.tokens - prompt.size(prompt.PAGES)))
    return prompt.section(prompt.PAGES, [text]) if text else "There is nothing more on that page."


def day(text: str) -> date | None:
    try:
        return date.fromisoformat(text) if text else None
    except ValueError:
        raise UsageError("write a date as YYYY-MM-DD") from None


def _days(asked: Asked) -> Days | None:
    return (day(asked.since) or date.min, day(asked.until) or date.max) if asked.since or asked.until else None
