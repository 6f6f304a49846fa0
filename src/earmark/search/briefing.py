"""What a request would say of the user's memory, as one string for a program that builds its own prompt."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import tzinfo

from earmark.access import Access
from earmark.context import layout, prompt
from earmark.context.quoting import fitting_excerpts, quoted
from earmark.database import Database
from earmark.errors import UsageError
from earmark.preferences import saved
from earmark.search import excerpts, showing
from earmark.search.showing import Held
from earmark.text.ids import storable
from earmark.types import Fact

# Each part's greatest share of what the parts before it left.
_PREFERENCES, _FACTS = 0.4, 0.6


def briefing(database: Database, access: Access, text: str, tokens: int) -> str:
    """Empty if there is nothing to say, or no room to say it."""
    if not isinstance(text, str):
        raise UsageError(f"context needs the user's message as text, not {type(text).__name__}")
    if type(tokens) is not int or tokens < 0:
        raise UsageError("tokens must be a whole number that is not negative")
    text, room = storable(text), tokens - prompt.size(prompt.context_block([]))
    with database.backend.quick_read() as sql:
        preferences = saved.in_force(sql, access)
    zone = prompt.zone_of(preferences)
    lines = [
        prompt.defused(prompt.preference_line(key, each["value"]))
        for key, each in preferences.items()
        if each["source"] != "default"
    ]
    sections = [prompt.section(prompt.PREFERENCES, prompt.within(prompt.PREFERENCES, lines, int(room * _PREFERENCES)))]
    room -= prompt.size(sections[0])

    found, _ = excerpts.unasked(database, access, text, shown=[], opening=True, tokens=max(room, 0), zone=zone)
    facts = _facts(database, access, text, int(room * _FACTS) if found else room, zone)
    about = [*map(prompt.defused, prompt.fact_sections(facts, zone))]
    room -= sum(map(prompt.size, about))
    found = fitting_excerpts(prompt.RECALLED, found, room, zone, shown=prompt.joined(about))
    sections += [*about, quoted(prompt.RECALLED, found, zone)]
    return prompt.context_block(sections) if any(sections) else ""


def _facts(database: Database, access: Access, text: str, tokens: int, zone: tzinfo) -> list[Fact]:
    """All of them if they fit. Otherwise the core ones, those closest to the text, and the newest. Oldest first."""

    def fitting(held: Sequence[Held], tokens: int) -> list[Fact]:
        return layout.fitting_facts([layout.as_shown(*each) for each in held], tokens, zone)

    most = max(1, tokens // layout.TOKENS_PER_FACT)
    with database.backend.quick_read() as sql:
        newest, core, total = showing.standing(sql, access, most)
    if len(facts := fitting(newest, tokens)) == total:
        return facts
    with database.backend.quick_read() as sql:  # Shared knowledge must not crowd out the user's own facts.
        newest, core, _ = showing.standing(sql, replace(access, shared=()), most)
    closest = showing.closest(database, access, text, most, fill=True)
    others = [layout.as_shown(*each) for each in (*closest, *reversed(newest))]
    facts = layout.fitting_facts([*fitting(core, tokens // 2), *others], tokens, zone)
    return sorted(facts, key=lambda fact: fact.time.timestamp() if fact.time else 0)
