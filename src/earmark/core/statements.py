"""Reads the preferences and facts that a user's message states."""

import re
from dataclasses import dataclass
from typing import Literal

from earmark.core.secrets import holds_secret

Reach = Literal["saved", "thread", "turn"]


@dataclass(frozen=True)
class StatedPreference:
    key: str
    value: str
    reach: Reach
    quote: str


@dataclass(frozen=True)
class StatedFact:
    text: str
    reach: Reach


@dataclass(frozen=True)
class Statements:
    preferences: tuple[StatedPreference, ...] = ()
    facts: tuple[StatedFact, ...] = ()


def read_statements(message: str) -> Statements:
    preferences = [StatedPreference(m[1], m[2], "saved", m[0]) for m in re.finditer(r"pref:(\w+)=(\S*)", message)]
    if found := re.search(r"I prefer (table|bullets|prose)s?", message):
        preferences.append(StatedPreference("format", found[1], "saved", found[0]))
    if found := re.search(r"(?:below|under) (\d+) words", message):
        preferences.append(StatedPreference("max_words", found[1], "saved", found[0]))
    said = re.findall(r"\b(?:My name is|I live in|I'm allergic to) [^.?!\n]+", message)
    return Statements(tuple(preferences), tuple(StatedFact(text, "saved") for text in said if not holds_secret(text)))
