"""Forgetting a text, and finding the parts of it that stay.

Forget matches a text whole. "My address is 14 Elm Road." does not match the reply "Noted: 14 Elm Road", so the person
must be shown that reply, and offered the shorter text.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from math import log2
from re import Match
from typing import Annotated

from fastapi import Body

from earmark.access import Namespace, namespaces
from earmark.context.task import task_lines
from earmark.errors import UsageError
from earmark.facts import knowledge
from earmark.history import changes, forgetting
from earmark.history.redact import Needle
from earmark.stores import owners, threads, transcript
from earmark.stores.backend import Sql
from earmark.text.messages import full_text
from earmark.text.terms import content_terms
from earmark.types import Json
from earmark.web.inspector.viewer import Viewing
from earmark.web.inspector.words import WORD, folded, snippet

_OFFERED = 6
_WEIGHED = 200  # Parts that are counted in full, longest first.


def forget(
    viewer: Viewing,
    texts: Annotated[list[str], Body(min_length=1, max_length=200)],
    dry_run: Annotated[bool, Body()],
    whole: Annotated[str, Body()] = "",
) -> Json:
    """It covers all of the user's projects. `left` has the parts that stay, of the texts and of `whole`."""
    needles = {text: Needle(text) for text in sorted(texts, key=len, reverse=True)}
    results = []
    for text in needles:  # Longest first, since a text is no longer found once a part of it has gone.
        removed = forgetting.forget(viewer.database, viewer.user_id, text, dry_run=dry_run, examples=None)
        results.append({"text": text, "counts": dict(removed), **vars(removed)})
    with viewer.database.backend.read() as sql:
        left = _parts_left("\n".join([*texts, whole]), _texts_left(sql, viewer.user_id, [*needles.values()]))
    return {"results": results, "left": left}


def _texts_left(sql: Sql, user: str, needles: list[Needle]) -> Iterator[str]:
    """What stays once these are forgotten. A message stays with blanks in it, and any other text goes whole."""
    others: list[str] = []
    places: list[Namespace] = []
    for owner in owners.with_projects(sql, user):
        places += namespaces(owner, None)
        for thread in threads.of_user(sql, owner):
            places += namespaces(owner, thread.id)
            held = changes.blank() | thread.state
            others += [
                thread.name or "",
                thread.title if thread.origin else "",
                held["summary"],
                *held["pins"],
                *task_lines(held["task"]),
            ]
            yield from (_blanked(full_text(entry.message), needles) for entry in transcript.entries(sql, thread))
    for items in knowledge.load_each(sql, places).values():
        values = (each for history in items.values() for each in history if each.value is not None)
        others += (" · ".join(filter(None, (str(each.value), each.quote, *each.about))) for each in values)
    yield from (text for text in others if not any(needle.found_in(text) for needle in needles))


def _blanked(text: str, needles: list[Needle]) -> str:
    for needle in needles:
        text = needle.blanked(text)
    return text


@dataclass
class _Part:
    words: tuple[str, ...]  # Folded.
    text: str  # As the first place that holds it spells it.
    example: Json
    places: set[int]

    def holds(self, other: "_Part") -> bool:
        return f" {' '.join(other.words)} " in f" {' '.join(self.words)} "


def _parts_left(text: str, others: Iterator[str]) -> list[Json]:
    """The runs of the text's words that other texts have, most telling first."""
    if len(words := WORD.findall(text)) < 2:
        return []
    indexes = defaultdict(list)
    for index, word in enumerate(words):
        indexes[folded(word)].append(index)
    telling = {folded(word) for word in words if content_terms(word)}
    parts: dict[tuple[str, ...], _Part] = {}
    for number, other in enumerate(others):
        plain = folded(other)
        if not any(word in plain for word in telling):
            continue
        for run in _shared_runs(other, indexes):
            # "is 14 Elm Road" is offered as "14 Elm Road".
            if kept := [index for index, word in enumerate(run) if folded(word[0]) in telling]:
                key = tuple(folded(word[0]) for word in run[kept[0] : kept[-1] + 1])
                start, stop = run[kept[0]].start(), run[kept[-1]].end()
                if key not in parts:
                    parts[key] = _Part(key, other[start:stop], snippet(other, [(start, stop)], after=40), set())
                parts[key].places.add(number)
    longest = sorted(filter(_can_be_forgotten, parts.values()), key=lambda part: -len(part.words))[:_WEIGHED]
    counts = {part.words: len(set().union(*(each.places for each in longest if each.holds(part)))) for part in longest}
    # Names and numbers, which are most often what a person wants gone.
    marked = {folded(word) for word in words[1:] if not word.islower()}

    def weight(part: _Part) -> tuple[float, bool, int]:
        """Long parts that are in many places come first. Single words come last: names, then the rarest."""
        count, size = counts[part.words], len(telling.intersection(part.words))
        return (size * log2(1 + count), True, size) if size > 1 else (0, part.words[0] in marked, -count)

    best = sorted(longest, key=weight, reverse=True)[:_OFFERED]
    return [{"text": part.text, "count": counts[part.words], "example": part.example} for part in best]


def _shared_runs(text: str, indexes: dict[str, list[int]]) -> Iterator[list[Match[str]]]:
    """Each stretch of the text whose words follow one another in the forgotten text, where they have `indexes`."""
    run: list[Match[str]] = []
    ends: set[int] = set()
    for word in WORD.finditer(text):
        at = indexes.get(folded(word[0]), ())
        if not (ends := {index for index in at if index - 1 in ends}):
            if run:
                yield run
            run, ends = [], set(at)
        if ends:
            run.append(word)
    if run:
        yield run


def _can_be_forgotten(part: _Part) -> bool:
    """A text that is too short is refused."""
    with suppress(UsageError):
        return bool(Needle(part.text))
    return False
