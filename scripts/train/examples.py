"""The classifier's training examples, from sentences/*.txt and the training part of the public data.

In those files, a line such as `[change home]` gives the act and the subject of the sentences below it. Sentences are
separated by " / " or a line break, and `{a|b}` stands for one sentence with a and one with b.
"""

import itertools
import json
import random
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import splits

from earmark.learning.own_words import fold, sentences

HERE = Path(__file__).parent
_MAX_VARIANTS = 14
_OPENINGS = ("btw ", "oh and ", "fyi ", "well, ", "so ", "yeah ", "actually ", "by the way, ", "ok so ", "honestly ")
_ENDINGS = (" btw", " lol", " if that matters", ", just so you know", " haha", " tbh")

# These only label public data that has no labels for single sentences.
_FIRST_PERSON = re.compile(r"\b(?:i|my|me)\b")
_TASTE = re.compile(r"\b(?:love|like|enjoy|prefer|fan|favou?rite|into|hate|dislike|always|fascinated|drawn)\b")
_CHANGE = re.compile(r"used to|any ?more|no longer|gone off|grown (?:out|to)|shifted|changed")
_MAYBE_CHANGE = re.compile(rf"{_CHANGE.pattern}|\b(?:just|recently|now|quit|moved|lost|new|stopped|lately|gave up)\b")
_MAYBE_SUBJECT = re.compile(
    r"\b(?:live|living|moved?|home|from|work\w*|job|employ\w*|am an?|i'?\s?m an?|name|old|\d+|married|single|wife"
    r"|husband|divorce\w*|\w+friend|engaged|veg\w+|eat|diet|drink|allerg\w+|drive|car|truck|school|college|stud\w+"
    r"|teach|retired|business|company|suffer|have|medic\w+|disab\w+|blind|deaf|wheelchair|graduat\w+|grade)\b"
)


class Example(NamedTuple):
    text: str
    acts: tuple[str, ...]  # Any of these is right.
    subject: str | None  # None if it is not known.
    weight: float = 1.0


def every(data: Path) -> list[Example]:
    return [*_own(), *_persona(data), *_memora(data), *_requests(data)]


def _own() -> Iterator[Example]:
    chance = random.Random(0)
    for file in sorted((HERE / "sentences").glob("*.txt")):
        for line in file.read_text(encoding="utf-8").splitlines():
            if line.startswith("["):
                act, subject = [*line.strip("[]").split(), None][:2]
            elif line and not line.startswith("#"):
                for template in line.split(" / "):
                    variants = _variants(template)
                    chosen = chance.sample(variants, min(len(variants), _MAX_VARIANTS))
                    yield from (Example(text, (act,), subject, 3 / len(chosen) ** 0.3) for text in chosen)
                    if file.stem != "languages":
                        for text in chosen[:3]:
                            padded = (chance.choice(_OPENINGS) + text, text + chance.choice(_ENDINGS))
                            yield Example(chance.choice(padded), (act,), subject)


def _variants(template: str) -> list[str]:
    choices = [part.split("|") for part in re.split(r"[{}]", template)]
    return ["".join(parts) for parts in itertools.product(*choices)]


def _statements(message: str) -> list[str]:
    found = (message[start:end] for start, end in sentences(fold(message)))
    return [text for text in found if not text.endswith("?") and 1 < len(text) < 300]


def _fact(text: str, weight: float = 1.0) -> Example:
    acts = ("fact", "change") if _MAYBE_CHANGE.search(fold(text)) else ("fact",)
    return Example(text, acts, None if _MAYBE_SUBJECT.search(fold(text)) else "other", weight)


def _persona(data: Path) -> Iterator[Example]:
    yield from (_fact(text, 0.5) for text in splits.persona_statements(data, held_out=False))
    labels = json.loads((HERE / "persona_labels.json").read_bytes())["training_sentences"]
    facts, others = set(labels["fact"].split()), set(labels["none"].split())
    turns = splits.persona_turns(data, held_out=False)
    for text in dict.fromkeys(text for _, turn, _ in turns for text in _statements(turn)):
        if splits.digest(text) in facts:
            yield _fact(text, 2)
        elif splits.digest(text) in others:
            yield Example(text, ("none",), None, 2)
        elif re.match(r"(?:that|you|wow|sounds|thank)", text) and not _FIRST_PERSON.search(text):
            yield Example(text, ("none",), None, 0.5)


def _memora(data: Path) -> Iterator[Example]:
    for session in itertools.chain(*splits.memora(data, "tastes", held_out=False).values()):
        item = str(session["details"]["item"]).lower().split()[-1][:5]
        for text in (text for _, turn, _ in session["turns"] for text in _statements(turn)):
            if session["operation"] != "add" and _CHANGE.search(text):
                yield Example(text, ("change",), "other")
            elif item in fold(text).replace(",", "") and _FIRST_PERSON.search(fold(text)):
                yield Example(text, ("fact",) if session["operation"] == "add" else ("fact", "change"), "other")
    passing = set()
    for session in itertools.chain(*splits.memora(data, "weekly", held_out=False).values()):
        brief = session["details"].get("category") in ("food_expenses", "step_tracker", "todo_list")
        for role, turn, shares in session["turns"]:
            if role == "user" and (brief or not shares):
                passing.update(_statements(turn))
    for text in sorted(passing):
        if not (_FIRST_PERSON.search(fold(text)) and _TASTE.search(text)):
            yield Example(text, ("none",), None, 0.5)


def _requests(data: Path) -> Iterator[Example]:
    for prompt in splits.requests(data, held_out=False):
        for index, text in enumerate(_statements(prompt)):
            personal = _FIRST_PERSON.search(fold(text))
            if index < 3 or personal:
                yield Example(text, ("none",), None, 1.5 if personal else 0.5)
