"""Shares the budget among the parts of a request, at a cut."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, tzinfo

from langchain_core.messages import SystemMessage

from earmark.access import Namespace, shared_name_of
from earmark.context import prompt, rendering, small_models
from earmark.context.budget import Room, check_fits
from earmark.context.plan import Note, PageRef, PreferenceRef, Sources
from earmark.text.tokens import REQUEST_OVERHEAD, count_message
from earmark.types import Fact, Json, minutes_from_utc

# Each part's greatest share of what the parts before it left.
_PREFERENCES, _CLOSING, _TASK, _FACTS, _SUMMARY, _KEPT_FREE = 0.25, 0.25, 0.3, 0.4, 0.6, 0.3
_DATE_TOKENS = 24
_FULL_SHARE = 8000  # Memory takes no more of a larger budget than of this one.


def note_allowance(limit: int) -> int:
    """For all that one message brings."""
    return min(limit, _FULL_SHARE) * 2 // 5


def recall_allowance(limit: int) -> int:
    return min(limit, _FULL_SHARE) // 4


def unread_allowance(limit: int) -> int:
    return min(limit, _FULL_SHARE) // 6


def kept_free(limit: int) -> int:
    """The window is full once it leaves less than this for a turn's note."""
    return limit // 12


def fixed_parts(instructions: Sequence[str], tool_tokens: int, pins: Sequence[str]) -> dict[str, int]:
    """The sizes of what every request must carry whole. Pins may stand under two headings."""
    return {
        "instructions": REQUEST_OVERHEAD + count_message(SystemMessage("")) + sum(map(prompt.size, instructions)),
        "tools": tool_tokens,
        "pins": prompt.size(rendering.pins_section(pins)) + (prompt.size(prompt.PINS) if len(pins) > 1 else 0),
    }


def check_pins(receipt: Json, pins: list[str], *, share: float = 1) -> None:
    """Refuse pins that would not fit this share of the turn's budget, beside its instructions and tools."""
    if pins:
        others = {part: receipt["tokens"][part] for part in ("instructions", "tools")}
        check_fits(int(receipt["budget"] * share), fixed_parts([], 0, pins) | others)


@dataclass(frozen=True)
class Material:
    """What holds now, apart from messages, facts and excerpts."""

    limit: int
    fixed: dict[str, int]
    now: datetime  # In the user's time zone.
    preferences: list[PreferenceRef]  # Those that are set.
    pins: Sequence[str]  # Without the application's, which go in the system message.
    summary: str
    task: Json
    refused: Sequence[str]
    last_round: bool
    recall: bool
    forgot: bool
    small: bool  # Whether to word it for a very small model.

    @property
    def offset(self) -> int:
        return minutes_from_utc(self.now)

    @property
    def manner(self) -> list[PreferenceRef]:
        return [ref for ref in self.preferences if ref["key"] in prompt.MANNER]


@dataclass(frozen=True)
class Layout:
    head: Note
    note: Note  # For the turn's message, so far without facts, pages and excerpts.
    room: dict[str, int]


def lay_out(material: Material, facts: Sequence[Fact], names: list[PageRef], sources: Sources) -> Layout:
    """`facts` are those for the head, the most needed first."""
    room = Room(material.limit, material.fixed)
    room.take(2 * (rendering.framing() + (small_models.MOST_EXTRA if material.small else 0)))
    head = Note(at=0, small=material.small, offset=material.offset, pins=[*map(sources.text, material.pins)])

    lines = {
        prompt.preference_line(ref["key"], sources.preferences[ref["checksum"]]): ref for ref in material.preferences
    }
    head["preferences"] = [lines[each] for each in prompt.within(prompt.PREFERENCES, lines, room.share(_PREFERENCES))]
    room.take(rendering.size(Note(preferences=head["preferences"]), sources))

    note = Note(offset=material.offset, today=material.now.date().isoformat())
    allowance = _DATE_TOKENS + room.share(_CLOSING)
    notices = Note(refused=[*material.refused]), Note(forgot=material.forgot)
    for more in (Note(last_round=material.last_round), Note(manner=material.manner), *notices):
        if rendering.size(note | more, sources) <= allowance:
            note |= more
    task_room = room.share(_TASK)
    if material.task:
        note["task"] = [sources.task(material.task), task_room]
    room.take(rendering.size(note, sources))

    fact_room, zone = min(room.share(_FACTS), _FULL_SHARE // 5), material.now.tzinfo
    assert zone is not None
    fitting = sorted(fitting_facts(facts, fact_room, zone), key=lambda fact: fact.time.timestamp() if fact.time else 0)
    head["facts"] = [*map(sources.fact, fitting)]
    room.take(rendering.size(Note(facts=head["facts"]), sources))
    if (size := rendering.size(Note(names=names), sources)) <= room.share(_FACTS):
        head["names"] = names
        room.take(size)

    summary_room = room.share(_SUMMARY)
    if material.summary:
        head["summary"] = [sources.text(material.summary), summary_room]
        room.take(rendering.size(Note(summary=head["summary"]), sources))

    if material.recall:
        room.take(min(kept_free(material.limit), room.share(_KEPT_FREE)))
    summary_room = max(0, summary_room - prompt.size(prompt.SUMMARY) - 4)
    rooms = {"window": room.left, "summary": summary_room, "facts": fact_room, "task": task_room}
    return Layout(head, note, rooms)


def fitting_facts(facts: Sequence[Fact], tokens: int, zone: tzinfo) -> list[Fact]:
    """Those that fit in a section, in order, each once."""
    lines = {prompt.defused(prompt.fact_line(fact, zone)): fact for fact in facts}
    if any(fact.source == prompt.SHARED for fact in facts):
        tokens -= prompt.size(prompt.SHARED_FACTS)
    return [lines[line] for line in prompt.within(prompt.FACTS, lines, tokens)]


def as_shown(namespace: Namespace, fact: Fact) -> Fact:
    return replace(fact, source=prompt.SHARED) if shared_name_of(namespace.user) else fact
