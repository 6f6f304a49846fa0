"""Rebuilds a turn's requests from its receipt."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

from langchain_core.messages import BaseMessage

from earmark.access import Access, shared_owners
from earmark.context import prompt, rendering
from earmark.context.plan import QUOTING, Mark, Note, Plan, Sources, refs, request_checksum
from earmark.context.task import task_lines
from earmark.context.window import shaped
from earmark.facts import knowledge
from earmark.history.sources import look_up
from earmark.stores import transcript
from earmark.stores.backend import Sql
from earmark.stores.threads import ThreadRow
from earmark.types import Excerpt, Fact, Json

ItemKind = Literal[
    "system",
    "preference",
    "fact",
    "replaced",
    "page",
    "pin",
    "summary",
    "task",
    "unfinished",
    "unread",
    "left_off",
    "recalled",
]


@dataclass(frozen=True)
class Item:
    """One thing that a request held beside its messages."""

    kind: ItemKind
    text: str | None  # None if it has been forgotten, removed or edited since.
    source: Fact | Excerpt | None = None
    ref: Any = None  # How the receipt names a preference, a fact or an excerpt.
    beside: str | None = None  # The id of the message that it was added to.


@dataclass(frozen=True)
class Replay:
    """One request. The application's instructions and tools are not stored, so they are not here."""

    system: list[str | None]  # What the system message held after the instructions. None for what has gone since.
    messages: list[BaseMessage]  # After the system message, with their notes.
    items: list[Item]
    exact: bool  # Whether `messages` is byte for byte what was sent. It is not once any of it has been forgotten.


def replay(sql: Sql, thread: ThreadRow, receipt: Json) -> list[Replay]:
    """One for each request of the turn. A receipt from release 0.1 gives none."""
    found = []
    for plan in receipt.get("sent", ()):
        sources, access = Sources(), Access(thread.user, thread.id, shared=shared_owners(plan["shared"]))
        look_up(sql, thread, access, knowledge.facts(sql, access.reads("facts")), plan, sources)
        window = [
            each.message for start, stop in plan["spans"] for each in transcript.between(sql, thread, start, stop)
        ]
        found += [_request(plan, mark, window, sources) for mark in plan["requests"]]
    return found


def _request(plan: Plan, mark: Mark, window: list[BaseMessage], sources: Sources) -> Replay:
    notes = plan["notes"][: mark["notes"]]
    body = shaped(window[: mark["messages"]], plan["shape"])
    messages, ids = rendering.with_notes(body, notes, sources), {at: each.id for at, each in enumerate(body)}
    system, pins = [*map(sources.texts.get, plan["system"])], [*map(sources.texts.get, plan["pins"])]
    items = [Item("system", text) for text in system] + [Item("pin", text) for text in pins]
    if kept := [text for text in pins if text is not None]:
        system.append(rendering.pins_section(kept))
    items += [replace(item, beside=ids.get(note["at"])) for note in notes for item in _items(note, sources)]
    whole = all(item.text is not None for item in items)
    return Replay(system, messages, items, whole and request_checksum(messages) == mark["checksum"])


def _items(note: Note, sources: Sources) -> Iterator[Item]:
    for preference in note.get("preferences", ()):
        value = sources.preferences.get(preference["checksum"]) if "checksum" in preference else prompt.NOT_SET
        yield Item("preference", None if value is None else f"{preference['key']}: {value}", ref=preference)
    for ref in (*note.get("replaced", ()), *note.get("facts", ())):
        fact = sources.facts.get(ref)
        yield Item("replaced" if ref in note.get("replaced", ()) else "fact", fact.text if fact else None, fact, ref)
    yield from (Item("page", sources.texts.get(ref["checksum"])) for ref in refs([note], "names", "pages"))
    yield from (Item("pin", sources.texts.get(ref)) for ref in note.get("pins", ()))
    if "summary" in note:
        yield Item("summary", sources.texts.get(note["summary"][0]))
    for kind in QUOTING:
        for quoted in refs([note], kind):
            excerpt = sources.quoted(quoted)
            yield Item(kind, excerpt.text if excerpt else None, excerpt, quoted)
    yield from (_task("unfinished", ref["checksum"], sources) for ref in note.get("unfinished", ()))
    if "task" in note:
        yield _task("task", note["task"][0], sources)


def _task(kind: ItemKind, ref: str, sources: Sources) -> Item:
    task = sources.tasks.get(ref)
    return Item(kind, None if task is None else "\n".join(task_lines(task)))
