"""What Claude.ai, mem0 and Open WebUI wrote about their users."""

import re
from collections.abc import Iterator
from dataclasses import replace

from markdown_it import MarkdownIt

from earmark.learning.own_words import sentences
from earmark.text.ids import checked_name
from earmark.transfer.formats.fields import objects, optional
from earmark.transfer.formats.plain import as_message
from earmark.transfer.formats.records import Person, Remembered, Skipped, fingerprint
from earmark.transfer.formats.times import time_of
from earmark.types import Json

# A line that is all bold or italic serves as a heading.
_EMPHASIZED_LINE = re.compile(r"^(\*\*?|__?)([^*_\n]+)\1:?[ \t]*\r?$", re.MULTILINE)


def matches(fields: Json) -> bool:
    return _is_claudes(fields) or any(map(_product, [fields, *_listed(fields)]))


def read(fields: Json, place: str) -> Iterator[Remembered | Skipped]:
    if _is_claudes(fields):
        person = Person("Claude.ai", optional(fields, "account_uuid", str))
        yield from _from_markdown(fields.get("conversations_memory"), Remembered("", "", place, person))
        for project, text in optional(fields, "project_memories", dict).items():
            yield from _from_markdown(text, Remembered("", "", place, person, checked_name(project, "a project's id")))
        return
    if _product(fields):
        yield from _from_record(fields, place)
    for number, each in enumerate(_listed(fields), 1):
        yield from _from_record(each, f"{place}, memory {number}")
    if fields.get("next"):
        yield Skipped(place, "the later pages of these memories, which the file lacks: save and import each page")
    if fields.get("relations"):
        yield Skipped(place, "its graph of relations, which Earmark does not read")


def _is_claudes(fields: Json) -> bool:
    return "conversations_memory" in fields or "project_memories" in fields


def _listed(fields: Json) -> list[Json]:
    return objects(fields, "results") or objects(fields, "memories")


def _product(fields: Json) -> str | None:
    if "id" in fields and isinstance(fields.get("memory"), str):
        return "mem0"
    return "Open WebUI" if fields.keys() >= {"id", "user_id", "content"} and not as_message(fields) else None


def _from_record(fields: Json, place: str) -> Iterator[Remembered | Skipped]:
    product, text = _product(fields), optional(fields, "memory", str) or optional(fields, "content", str)
    marks = optional(fields, "metadata", dict) | {key: value for key, value in fields.items() if value}
    person = str(marks.get("user_id") or marks.get("actor_id") or "")
    if not product or not text.strip():
        yield Skipped(place, "not a memory with an id and a text")
    elif "assistant" in (marks.get("attributed_to"), marks.get("role")) or (marks.get("agent_id") and not person):
        yield Skipped(place, "the assistant's memory, not the user's")
    else:
        given = fields.get("updated_at") or fields.get("created_at")
        if given and not time_of(given):
            yield Skipped(place, "its date, which is ambiguous or unreadable: write it as 2024-03-25T10:15Z")
        key = fingerprint(product, person, fields["id"] or text)
        yield Remembered(key, text, place, Person(product, person), time=time_of(given))


def _from_markdown(markdown: object, blank: Remembered) -> Iterator[Remembered | Skipped]:
    """A memory for each sentence, under its heading."""
    if not isinstance(markdown, str | None):
        yield Skipped(blank.place, "a memory that is not text")
        return
    heading, opened = "", ""
    for token in MarkdownIt().parse(_EMPHASIZED_LINE.sub(r"# \2", markdown or "")):
        parts = token.children or [token]
        text = "".join(" " if each.type.endswith("break") else each.content for each in parts).strip()
        if text and opened == "heading_open":
            heading = text.removesuffix(":")
        elif text:
            for start, end in sentences(text):
                key = fingerprint("Claude.ai", blank.project, heading, sentence := text[start:end].strip())
                yield replace(blank, key=key, text=sentence, heading=heading, listed=token.level > 1)
        opened = token.type
