"""The values that Earmark hands out, and those that its folders share."""

from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any, Literal

from langchain_core.messages import BaseMessage
from typing_extensions import TypedDict

Category = Literal["preferences", "facts"]
CATEGORIES: tuple[Category, ...] = ("preferences", "facts")
Kind = Literal["fact", "event", "item", "amount"]
EndReason = Literal["changed", "done", "cancelled", "wrong"]
Period = Literal["day", "week", "month", "year"]
Day = date  # For the classes that have a field named `date`.
Scope = Literal["user", "thread", "window"]
Value = str | int | float | bool
Json = dict[str, Any]


@dataclass(frozen=True)
class Thread:
    id: str
    name: str | None
    title: str
    scope: Scope
    created: datetime
    updated: datetime
    messages: int


@dataclass(frozen=True)
class Task:
    """Each step has a `text` and a `status`: "todo", "doing", "done", "blocked" or "failed". Each note is a line."""

    goal: str
    steps: list[Json]
    next_step: str
    notes: str
    thread_id: str
    updated: datetime


@dataclass(frozen=True)
class Entry:
    """A message in a transcript. Positions count from 0; only a lasting entry is recalled in other threads."""

    position: int
    message: BaseMessage
    time: datetime
    lasting: bool


@dataclass(frozen=True)
class Excerpt:
    """A whole message or a passage of one. It is outdated when it states a fact that was later replaced."""

    text: str
    message_id: str
    thread_id: str
    time: datetime
    role: str
    name: str | None = None
    outdated: bool = False
    start: int = 0  # Where `text` begins in its message: the words, followed by any tool calls.
    outdated_parts: tuple[tuple[int, int], ...] = ()  # The start and end in `text` of each, if the rest still holds.


@dataclass(frozen=True, kw_only=True)
class _Sourced:
    source: str
    quote: str | None = None
    time: datetime | None = None
    until: datetime | None = None
    thread_id: str | None = None
    message_id: str | None = None


@dataclass(frozen=True, kw_only=True)
class Details:
    """What code can know of a fact. One of kind "fact" that has an amount is a goal or budget, for each `period`."""

    kind: Kind = "fact"
    about: tuple[str, ...] = ()  # The pages that it is on.
    date: Day | None = None
    expires: Day | None = None  # The last day on which it holds.
    amount: Decimal | None = None
    unit: str | None = None
    period: Period | None = None
    core: bool = False  # Every request holds it.


@dataclass(frozen=True, kw_only=True)
class Fact(_Sourced, Details):
    """`source` is who saved it: "model", "user" (in their own words), "api", "tool", "client" (MCP) or "imported".

    `sources` has the thread id and message id of each message that gave it. `replaced` is set only in the result of
    `remember`, and has the texts of the facts that this one ended.
    """

    id: str
    text: str
    topic: str | None = None
    sources: tuple[tuple[str, str], ...] = ()
    ended: EndReason | None = None
    replaced_by: str | None = None  # The id of the fact that took its place. A new value keeps the old one's id.
    replaced: tuple[str, ...] = field(default=(), compare=False)

    def is_over(self, today: Day) -> bool:
        return self.expires is not None and self.expires < today


@dataclass(frozen=True)
class Page:
    name: str
    count: int  # Of its current facts.


@dataclass(frozen=True)
class Refusal:
    """Something that the learner proposed, and why it was not saved."""

    text: str
    reason: str
    time: datetime


@dataclass(frozen=True)
class Learning:
    """How learning stands for one user. The lists are newest first, and hold at most 100 each."""

    learner: str  # The model's name, or "local".
    waiting: int  # How many messages are unread.
    why: str | None  # Why they wait.
    unread: list[Excerpt]
    learned: list[Fact]
    refused: list[Refusal]
    calls: int
    input_tokens: int
    output_tokens: int


@dataclass(frozen=True, kw_only=True)
class Preference(_Sourced):
    """`source` is its level of precedence: "default", "shared", "saved", "project", "thread" or "turn"."""

    key: str
    value: Value


@dataclass(frozen=True)
class Change:
    """An entry of a thread's journal: the keys of its state that changed."""

    position: int  # How many messages the transcript had. The change derives from those.
    manual: bool  # Made between turns, by a command or update_state.
    state: Json


class Cursor(TypedDict, total=False):
    """Where a state stands in its thread's transcript, as positions."""

    start: int  # The window begins here.
    folded: int  # The summary covers the messages before this one.
    seen: int  # The state has caught up with the messages before this one.
    full: int  # 1 when the model step has found that the window must be trimmed first.
    evicted: int  # How many messages were trimmed for the next request, once that has been tried.
    called: int  # 1 while a reply is owed to a parent graph, though the last message is an assistant's.
    private: int  # 1 once a private turn has run in a thread that is not private.


def utc(time: datetime) -> datetime:
    """A time with no zone is taken as UTC, so that it means the same on every machine."""
    return time.replace(tzinfo=UTC) if time.tzinfo is None else time.astimezone(UTC)


def from_seconds(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def microseconds(time: datetime) -> int:
    return round(time.timestamp() * 1_000_000)


def minutes_from_utc(time: datetime) -> int:
    return int(offset.total_seconds() // 60) if (offset := time.utcoffset()) else 0
