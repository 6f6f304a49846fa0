"""What Claude.ai, mem0 and Open WebUI wrote about their users."""

import re
from collections.abc import Iterator
from dataclasses import replace

from markdown_it import MarkdownIt

from earmark.learning.own_words import sentences
from earmark.text.ids import checked_name
from earmark.transfer.formats.fields import optional
from earmark.transfer.formats.plain import as_message
from earmark.transfer.formats.records import Person, Remembered, Skipped, fingerprint
from earmark.transfer.formats.times import time_of
from earmark.types import Json

_CLAUDES_KEYS = ("conversations_memory", "project_memories")
_NONE_IN_MEM0: Json = {"results": []}
# A line that is all bold or italic serves as a heading, unless it is a sentence.
_EMPHASIZED_LINE = re.compile(r"^ {0,3}(\*\*?|__?)([^*_\n]+)(?<![.!])\1:?[ \t]*\r?$", re.MULTILINE)


def matches(fields: Json) -> bool:
    listed = (each for each in _listed(fields) if isinstance(each, dict))
    return _is_claudes(fields) or fields == _NONE_IN_MEM0 or any(map(_product, [fields, *listed]))


def read(fields: Json, place: str) -> Iterator[Remembered | Skipped]:
    if _is_claudes(fields):
        person = Person("Claude.ai", optional(fields, "account_uuid", str))
        yield from _from_markdown(fields.get("conversations_memory"), Remembered("", "", place, person))
        for project, text in optional(fields, "project_memories", dict).items():
            yield from _from_markdown(text, Remembered("", "", place, person, checked_name(project, "a project's id")))
        if not any(map(fields.get, _CLAUDES_KEYS)):
            yield Skipped(place, "no memories")
        others = (key for key in fields if "memor" in key and key not in _CLAUDES_KEYS and fields[key])
        yield from (Skipped(place, f"its {key!r}, which Earmark does not read") for key in others)
        return
    if _product(fields):
        yield from _from_record(fields, place)
    for number, each in enumerate(_listed(fields), 1):
        yield from _from_record(each if isinstance(each, dict) else {}, f"{place}, memory {number}")
    if fields == _NONE_IN_MEM0:
        yield Skipped(place, "no memories")
    if fields.get("next"):
        yield Skipped(place, "its later pages, which the file lacks: save and import each page")
    if fields.get("relations"):
        yield Skipped(place, "its graph of relations, which Earmark does not read")


def _is_claudes(fields: Json) -> bool:
    return any(key in fields for key in _CLAUDES_KEYS)


def _listed(fields: Json) -> list[object]:
    return optional(fields, "results", list) or optional(fields, "memories", list)


def _product(fields: Json) -> str | None:
    if "id" in fields and isinstance(fields.get("memory"), str):
        return "mem0"
    if as_message(fields) or "rating" in fields:  # ChatGPT's feedback on a reply has the same keys as a memory.
        return None
    return "Open WebUI" if fields.keys() >= {"id", "user_id", "content"} else None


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
        last_day = time_of(marks.get("expiration_date"))
        expires = last_day.date() if last_day else None
        yield Remembered(key, text, place, Person(product, person), time=time_of(given), expires=expires)


def _from_markdown(markdown: object, blank: Remembered) -> Iterator[Remembered | Skipped]:
    """A memory for each sentence, under its heading."""
    if not isinstance(markdown, str | None):
        yield Skipped(blank.place, "a memory that is not text")
        return
    heading = ""
    lead_in, lead_level = "", 0  # Such as "Allergic to:", which its bullets complete.
    tokens = MarkdownIt().parse(_EMPHASIZED_LINE.sub(r"# \2", markdown or ""))
    for index, token in enumerate(tokens):
        parts = token.children or [token]
        text = "".join(" " if each.type.endswith("break") else each.content for each in parts).strip()
        if text and token.level <= lead_level:
            lead_in = ""
        if text and tokens[index - 1].type == "heading_open":
            heading = text.removesuffix(":")
        elif text:
            for start, end in sentences("".join(char.lower()[0] for char in text)):
                sentence = f"{lead_in} {text[start:end]}".strip()
                if sentence.endswith(":") and any(
                    each.type.endswith("list_open") for each in tokens[index : index + 3]
                ):
                    lead_in, lead_level = sentence, token.level
                else:
                    key = fingerprint("Claude.ai", blank.project, heading, sentence)
                    yield replace(blank, key=key, text=sentence, heading=heading, listed=token.level > 1)
