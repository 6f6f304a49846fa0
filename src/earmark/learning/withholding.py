"""Which words of a conversation a learner may be sent."""

from collections.abc import Sequence
from typing import NamedTuple

from earmark.learning.own_words import fold, sentences
from earmark.learning.requests import OFF_THE_RECORD
from earmark.learning.secrets import holds_secret
from earmark.text.ids import storable
from earmark.text.messages import teaches, text_of, without_thinking
from earmark.types import Entry

MAX_MESSAGE_CHARS = 8_000  # Of a longer message, the learner gets both ends. Search still finds the rest.
_REPLY_CHARS = 200


class Utterance(NamedTuple):
    entry: Entry
    text: str  # Empty if all of it is withheld.
    reply: str  # The end of the assistant's message before it, unless that is withheld.


def utterances(entries: Sequence[Entry]) -> list[Utterance]:
    """One for each of the user's messages among consecutive entries.

    A reply may repeat whatever came before it. So one that follows a tool's result is withheld, and so is every one
    that follows withheld words.
    """
    found, reply, after_tool, after_withheld = [], "", False, False
    for entry in entries:
        text = storable(text_of(entry.message))
        if entry.message.type == "ai":
            reply = without_thinking(text).strip()
        elif entry.message.type == "tool":
            after_tool = True
        elif entry.message.type == "human":
            whole = clipped(text, MAX_MESSAGE_CHARS)
            words = sendable(whole, reply) if entry.lasting and teaches(entry.message) else ""
            hidden = after_tool or after_withheld or holds_secret(reply[-2 * _REPLY_CHARS :])
            found.append(Utterance(entry, words, "" if hidden else _ending(reply)))
            reply, after_tool, after_withheld = "", False, after_withheld or words != whole
    return found


def sendable(text: str, reply: str) -> str:
    """The message less its secrets, or nothing if it is off the record. A secret may be the answer to `reply`."""
    reply = reply[-_REPLY_CHARS:]
    asked = [reply[start:end] for start, end in sentences(fold(reply))]
    if OFF_THE_RECORD.search(fold(text)):
        return ""
    if not holds_secret(text):
        return "" if any(_gives_secret(question, text) for question in asked) else text
    parts = [text[start:end] for start, end in sentences(fold(text))]
    rest = "\n".join(part for part in parts if not holds_secret(part))
    # A key or a block of settings may run over several lines, of which only the first shows what it is.
    return "" if "\n" in text or holds_secret(rest) or len(rest) == len("\n".join(parts)) else rest


def _gives_secret(question: str, answer: str) -> bool:
    return holds_secret(f"{question.rstrip('?？.:')} is {answer[:80]}") and not holds_secret(question)


def clipped(text: str, chars: int) -> str:
    return text if len(text) <= chars else f"{text[: chars * 3 // 4]}\n[…]\n{text[-chars // 4 :]}"


def _ending(reply: str) -> str:
    """Its last sentences, as far as they fit."""
    if len(reply) <= _REPLY_CHARS:
        return reply
    tail = reply[-_REPLY_CHARS:]
    starts = [start for start, _ in sentences(fold(tail))]
    return "…" + tail[starts[1] if len(starts) > 1 else 0 :]
