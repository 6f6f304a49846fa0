"""A plan: what a request is made of, as references. Any worker can render the same bytes from it.

A cut begins a plan. Until the next cut, each request only adds to it, so providers can read the rest from their cache.
Receipts store plans, so a plan holds ids, positions and checksums, and none of what anybody said.
"""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Final, Literal, NotRequired

from langchain_core.messages import BaseMessage
from typing_extensions import TypedDict

from earmark.text.messages import dumps
from earmark.types import Excerpt, Fact, Json, Value

# Why a request was built afresh.
Reason = Literal["first request", "window full", "new setup", "something changed", "request refused"]


class PreferenceRef(TypedDict, total=False):
    """With a key alone, it says that the preference is no longer set."""

    key: str
    checksum: str
    message: str  # The id of the message that states it, if it was not saved.
    value: Value  # One that the caller gave for this call, which is stored nowhere else.


class ExcerptRef(TypedDict):
    thread_id: str | None  # None is the receipt's own thread.
    message_id: str
    span: list[int]
    outdated: bool
    parts: NotRequired[list[list[int]]]  # The outdated ones, if the rest still holds.
    checksum: str


class PageRef(TypedDict):
    """How a page was shown. `facts.views.View` explains the fields, and makes the text again from them."""

    page: str  # A checksum of its key.
    as_of: int
    today: str
    offset: int
    tokens: int
    checksum: str  # Of its text.
    # Every checkpoint holds the plan, so these are left out where they have their defaults.
    days: NotRequired[list[str]]
    past: NotRequired[bool]
    first: NotRequired[list[str]]
    fill: NotRequired[bool]
    can_read_on: NotRequired[bool]


class TaskRef(TypedDict):
    """Another thread's unfinished task."""

    thread_id: str
    checksum: str
    day: str  # When it last changed.
    days_ago: int
    resumable: bool  # Whether the model has the tool to take it over.
    tokens: int  # The most that it may take.


class Note(TypedDict, total=False):
    """What Earmark adds to one message. The head is the note on a plan's first message."""

    at: int  # The message's index in the request, not counting the system message.
    small: bool  # Worded for a very small model. The head says so for the whole plan.
    offset: int  # The user's time zone, in minutes from UTC, for dates.
    preferences: list[PreferenceRef]
    facts: list[str]
    replaced: list[str]  # Facts that an earlier note shows, and that no longer hold.
    names: list[PageRef]  # The list of the pages' names.
    pages: list[PageRef]
    unread: list[ExcerptRef]  # Messages that wait for the learner.
    pins: list[str]
    summary: list[Any]  # Its checksum, and the tokens that it may take.
    left_off: list[ExcerptRef]
    recalled: list[ExcerptRef]
    unfinished: list[TaskRef]
    task: list[Any]
    today: str
    manner: list[PreferenceRef]  # Restated as an instruction beside the question.
    acknowledge: bool  # For a small model, when the message only states a preference.
    refused: list[str]
    forgot: bool  # The message asked to forget a fact, and that has ended.
    last_round: bool


class Shape(TypedDict):
    """How the window's messages are changed for sending. Each clip is decided once."""

    pageable: bool  # Whether a clip says how to read on.
    plain: int  # This many messages are from before the cut, and go without their reasoning.
    bare: int  # This many go without their attachments.
    clips: list[list[int]]  # A message's index, and the tokens that it may take.
    merged: list[list[int]]  # The same for a message that is told as one with its tool results.
    cleared: NotRequired[int]  # Among this many messages, each long tool result gives way to a line about it.


class Mark(TypedDict):
    """One request: how many of the plan's messages and notes it held, and its checksum."""

    messages: int
    notes: int
    checksum: str


class Plan(TypedDict):
    reason: Reason
    setup: str  # A checksum of the model, tools, instructions and access.
    gone: NotRequired[str]  # A checksum of the ids of the facts that had been taken back.
    shared: list[str]  # The names of the shared knowledge that the run could read.
    system: list[str]  # Checksums of the system messages that came as input.
    pins: list[str]  # Checksums of the application's pins, which follow those.
    notes: list[Note]
    shape: Shape
    spans: list[list[int]]  # Where its messages stand in the transcript.
    skipped: list[int]  # The indexes in the window of the messages that it leaves out.
    room: dict[str, int]  # The tokens that the window, the summary and the facts may take.
    tokens: dict[str, int]  # By part.
    last: Mark
    requests: list[Mark]  # Those that were sent in the receipt's own turn.


@dataclass
class Sources:
    """What a plan's references stand for. One that is missing here has been removed or changed."""

    facts: dict[str, Fact] = field(default_factory=dict)
    preferences: dict[str, Value] = field(default_factory=dict)
    excerpts: dict[str, Excerpt] = field(default_factory=dict)
    texts: dict[str, str] = field(default_factory=dict)  # Pins, summaries, system messages and pages.
    tasks: dict[str, Json] = field(default_factory=dict)

    def fact(self, fact: Fact) -> str:
        """This and the methods below keep a value, and return its reference."""
        self.facts[ref := fact_ref(fact)] = fact
        return ref

    def text(self, text: str) -> str:
        self.texts[ref := checksum(text)] = text
        return ref

    def task(self, task: Json) -> str:
        self.tasks[ref := checksum(sorted(task.items()))] = task
        return ref

    def preference(self, key: str, value: Value) -> PreferenceRef:
        self.preferences[ref := checksum([key, value])] = value
        return {"key": key, "checksum": ref}

    def excerpt(self, excerpt: Excerpt, own_thread: str) -> ExcerptRef:
        self.excerpts[ref := checksum([excerpt.message_id, excerpt.time.timestamp(), excerpt.text])] = excerpt
        found: ExcerptRef = {
            "thread_id": None if excerpt.thread_id == own_thread else excerpt.thread_id,
            "message_id": excerpt.message_id,
            "span": [excerpt.start, excerpt.start + len(excerpt.text)],
            "outdated": excerpt.outdated,
            "checksum": ref,
        }
        if excerpt.outdated_parts:
            found["parts"] = [[*part] for part in excerpt.outdated_parts]
        return found

    def quoted(self, ref: ExcerptRef) -> Excerpt | None:
        """As it was marked then."""
        found, parts = self.excerpts.get(ref["checksum"]), tuple((start, end) for start, end in ref.get("parts", ()))
        return replace(found, outdated=ref["outdated"], outdated_parts=parts) if found else None


# The keys of a note that list excerpts.
QUOTING: Final = ("unread", "left_off", "recalled")


def checksum(value: object) -> str:
    text = value if isinstance(value, str) else dumps(value)
    return f"{zlib.crc32(text.encode(errors='replace')):08x}"


def fact_ref(fact: Fact) -> str:
    dated = f"{fact.time and fact.time.timestamp()} {fact.text}{fact.expires or ''}"
    return f"{fact.id}:{checksum(dated)}"


def fact_id(ref: str) -> str:
    return ref.rpartition(":")[0]


def refs(notes: Iterable[Note], *keys: str) -> Iterator[Any]:
    """The references that the notes list under these keys, in order."""
    listed: Iterable[Any] = notes
    return (ref for note in listed for key in keys for ref in note.get(key, ()))


def request_checksum(messages: Sequence[BaseMessage], earlier: str = "0") -> str:
    """Cache marks move from one request to the next, and providers ignore them when they compare, so this does too.

    `earlier` is the checksum of the messages before these.
    """
    total = int(earlier, 16)
    for message in messages:
        fields = vars(message)
        content = fields["content"]
        parts = [fields["type"], fields["name"] or "", fields.get("tool_call_id", "")]
        parts += [content] if isinstance(content, str) else map(_block_text, content)
        for call in fields.get("tool_calls", ()):
            parts.append(dumps([call["id"], call["name"], call["args"]]))
        total = zlib.crc32("\0".join(parts).encode(errors="replace"), total)
    return f"{total:08x}"


def _block_text(block: str | Json) -> str:
    if isinstance(block, str):
        return block
    rest = {key: value for key, value in sorted(block.items()) if key != "cache_control"}
    return str(rest["text"]) if rest.keys() == {"type", "text"} else dumps(rest)


def with_positions(spans: Sequence[Sequence[int]], positions: Iterable[int]) -> list[list[int]]:
    result = [list(span) for span in spans]
    for position in positions:
        if result and result[-1][1] == position:
            result[-1][1] += 1
        else:
            result.append([position, position + 1])
    return result
