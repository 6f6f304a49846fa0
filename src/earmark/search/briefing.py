"""What a request would say of the user's memory, as one string for a program that builds its own prompt."""

from earmark.access import Access
from earmark.context import layout, prompt
from earmark.context.quoting import fitting_excerpts, in_time_order, quoted
from earmark.database import Database
from earmark.errors import UsageError
from earmark.facts import knowledge
from earmark.preferences import saved
from earmark.search import excerpts, selection
from earmark.search.unread import unread
from earmark.text.ids import storable

# Each part's greatest share of what the parts before it left.
_PREFERENCES, _FACTS, _PAGES, _UNREAD = 0.4, 0.5, 0.9, 0.6


def briefing(database: Database, access: Access, text: str, tokens: int) -> str:
    """Empty if there is nothing to say, or no room to say it."""
    if not isinstance(text, str):
        raise UsageError(f"context needs the user's message as text, not {type(text).__name__}")
    if type(tokens) is not int or tokens < 0:
        raise UsageError("tokens must be a whole number that is not negative")
    with database.backend.read() as sql:
        preferences, facts = saved.in_force(sql, access), knowledge.facts(sql, access.reads("facts"))
        waiting = unread(sql, access, facts)
    text, zone, sections = storable(text), prompt.zone_of(preferences), list[str]()
    now = database.now().astimezone(zone)

    def room(share: float = 1) -> int:
        return max(0, int((tokens - sum(map(prompt.size, [prompt.context_block([]), *sections]))) * share))

    lines = [
        prompt.defused(prompt.preference_line(key, each["value"]))
        for key, each in preferences.items()
        if each["source"] != "default"
    ]
    sections.append(prompt.section(prompt.PREFERENCES, prompt.within(prompt.PREFERENCES, lines, room(_PREFERENCES))))
    head = selection.head_facts(facts, now)
    shown = layout.fitting_facts([each.shown for each in head], room(_FACTS), zone)
    left = room() - sum(map(prompt.size, prompt.fact_sections(shown, zone))) - prompt.size(prompt.PAGES)
    view = selection.view_at(facts, "", now, int(left * _PAGES), can_read_on=False)
    found = selection.select(database, access, facts, text, view, shown=[each for each in head if each.shown in shown])
    pages = prompt.section(prompt.PAGES, [*found.pages.values()])
    shown = layout.fitting_facts([*shown, *(each.shown for each in found.facts)], room() - prompt.size(pages), zone)
    sections += [*map(prompt.defused, prompt.fact_sections(knowledge.by_time(shown), zone)), pages]
    waiting = fitting_excerpts(prompt.UNREAD, waiting, room(_UNREAD), zone)
    sections.append(quoted(prompt.UNREAD, waiting, zone))

    quotes, _ = excerpts.unasked(database, access, text, shown=[], opening=True, tokens=room(), zone=zone, beside=found)
    quotes = fitting_excerpts(prompt.RECALLED, quotes, room(), zone, shown=prompt.joined(sections))
    sections.append(quoted(prompt.RECALLED, in_time_order(quotes), zone))
    return prompt.context_block(sections) if any(sections) else ""
