"""Excerpts for a caller or a prompt, marked where they are outdated."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from zoneinfo import ZoneInfo

from langchain_core.messages import AIMessage, HumanMessage

from earmark.core import outdated, prompt
from earmark.core.clip import clip_text
from earmark.core.messages import role_of, text_of
from earmark.core.records import Excerpt
from earmark.service import knowledge
from earmark.service.calls import Call
from earmark.service.services import Services
from earmark.stores import threads, transcript

_CANDIDATES = 8
_LEFT_OFF_MESSAGES, _LEFT_OFF_TOKENS = 6, 90


def marked(services: Services, user: str, excerpts: Sequence[Excerpt], call: Call | None = None) -> list[Excerpt]:
    if not excerpts:
        return []
    levels = ([None] if call is None or call.shared else []) + ([call.thread_id] if call else [])
    with services.backend.glance() as sql:
        loaded = knowledge.load_each(sql, [each for level in levels for each in knowledge.shelves(user, level)]).items()
    facts = (each for shelf, found in loaded if shelf.kind == "facts" for each in found.values())
    preferences = (each for shelf, found in loaded if shelf.kind != "facts" for each in found.values())
    return outdated.marked(excerpts, facts, preferences)


def search(services: Services, call: Call, query: str, skip: Collection[str], *, relevant_only: bool) -> list[Excerpt]:
    if call.scope == "window":
        return []
    found = services.search.recall(
        call.user,
        query,
        limit=_CANDIDATES,
        thread_id=call.thread_id,
        only_thread=not call.shared,
        skip=skip,
        relevant_only=relevant_only,
        now=services.now(),
    )
    return marked(services, call.user, found, call)


def left_off(services: Services, call: Call) -> list[Excerpt]:
    """The end of the user's last thread, newest first. "And NVIDIA?" shares no word with it, so search misses it."""
    with services.backend.read() as sql:
        last = threads.last_shared(sql, call.user, call.thread_id) if call.shared else None
        if last is None:
            return []
        entries = transcript.between(sql, last, last.size - 4 * _LEFT_OFF_MESSAGES, last.size)
    said = [each for each in entries if each.shared and isinstance(each.message, HumanMessage | AIMessage)]
    excerpts = [
        Excerpt(clip_text(text, _LEFT_OFF_TOKENS), str(each.message.id), last.id, each.time, role_of(each.message))
        for each in reversed(said)
        if (text := text_of(each.message)).strip()
    ]
    return marked(services, call.user, excerpts[:_LEFT_OFF_MESSAGES], call)


@dataclass
class Quoted:
    """Excerpts as a prompt shows them, within an allowance."""

    room: int
    zone: ZoneInfo
    sections: list[str] = field(default_factory=list)
    excerpts: list[Excerpt] = field(default_factory=list)

    def add(self, heading: str, excerpts: Sequence[Excerpt], *, share: float = 1, reverse: bool = False) -> None:
        """`excerpts` come best first; `reverse` shows those that fit the other way round."""
        lines = {prompt.quotation(each, self.zone): each for each in excerpts if not self._has(each)}
        kept = prompt.within(heading, lines, int(self.room * share))
        section = prompt.section(heading, kept[::-1] if reverse else kept)
        self.sections.append(section)
        self.excerpts += [lines[line] for line in kept]
        self.room -= prompt.size(section)

    def _has(self, excerpt: Excerpt) -> bool:
        return any(excerpt.text in each.text and excerpt.time == each.time for each in self.excerpts)

    @property
    def text(self) -> str:
        return prompt.joined(self.sections)
