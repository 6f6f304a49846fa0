"""A request to the model, taken apart again."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from langchain_core.messages import BaseMessage, HumanMessage, SystemMessage, ToolMessage

from earmark.context import prompt
from earmark.text.messages import calls_of, text_of

_PARTS = {
    prompt.PREFERENCES: "preferences",
    prompt.NEW_PREFERENCES: "preferences",
    prompt.REPLACED: "replaced",
    prompt.FACTS: "facts",
    prompt.PAGES: "pages",
    prompt.UNREAD: "unread",
    prompt.PINS: "pins",
    prompt.SUMMARY: "summary",
    prompt.TASK: "task",
    prompt.RECALLED: "recall",
    prompt.LEFT_OFF: "last thread",
}
_CONTEXT = re.compile(r"\s*<context>\n(.*?)\n</context>\s*", re.DOTALL)
_NOTES = re.compile(r"Today is |Pages\b|Reply |Tell the user |No more tool calls")  # These lines have no heading.


@dataclass(frozen=True)
class Reading:
    question: str
    note: str  # What was added to the question.
    parts: dict[str, str]  # Everything before the question, by the name of its section.
    window: list[BaseMessage]  # The messages of earlier turns.
    results: dict[str, str]  # What this turn's tools have returned so far.

    @property
    def text(self) -> str:
        return "\n".join(self.parts.values())

    def where(self, text: str) -> list[str]:
        return [name for name, part in self.parts.items() if text.casefold() in part.casefold()]


def read(messages: Sequence[BaseMessage]) -> Reading:
    asked = max(index for index, message in enumerate(messages) if isinstance(message, HumanMessage))
    blocks = [block for each in messages if each.type != "system" for block in _CONTEXT.findall(text_of(each))]
    plain = [each.model_copy(update={"content": _CONTEXT.sub("", text_of(each))}) for each in messages]
    system = [text_of(message) for message in messages if isinstance(message, SystemMessage)]
    window = [each for each in plain[:asked] if each.type != "system" and each.content != prompt.OPENING]
    instructions, heading, pins = "\n".join(system).partition(f"\n\n{prompt.PINS}")
    parts = {"instructions": instructions} | _sections("\n".join([*blocks, heading + pins]))
    parts["window"] = "\n".join(map(text_of, window))
    names = {call["id"]: call["name"] for message in messages[asked:] for call in calls_of(message)}
    results = {names[each.tool_call_id]: text_of(each) for each in plain[asked:] if isinstance(each, ToolMessage)}
    latest = _CONTEXT.search(text_of(messages[asked]))
    parts = {name: part for name, part in parts.items() if part}
    return Reading(text_of(plain[asked]), latest[1] if latest else "", parts, window, results)


def _sections(text: str) -> dict[str, str]:
    sections: dict[str, list[str]] = {}
    name = "notes"
    for line in text.splitlines():
        if line in _PARTS:
            name = _PARTS[line]
        elif _NOTES.match(line):
            sections.setdefault("notes", []).append(line)
        elif line:
            sections.setdefault(name, []).append(line)
    return {name: "\n".join(lines) for name, lines in sections.items()}
