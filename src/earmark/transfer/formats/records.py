"""What the readers find in a file."""

import hashlib
from collections import Counter
from dataclasses import dataclass, field
from datetime import date, datetime

from earmark.facts.revisions import Revisions
from earmark.preferences.specs import PreferenceSpec
from earmark.types import Change, Entry, Json, Scope

VERSION = 3  # Of Earmark's own export format. Earlier releases refuse it, and so cannot drop a fact's pages.
UNNUMBERED = "import-"  # Begins the ids given to the messages of a plain list.

Items = dict[str, dict[str, Revisions]]  # By kind, then by key.


@dataclass(frozen=True)
class Person:
    """Whose a chat or memory was in another product."""

    product: str
    id: str  # Empty if the file does not say.


@dataclass
class ImportedThread:
    origin: str  # The same in every file that holds this conversation.
    entries: list[Entry]
    name: str | None = None
    title: str = ""
    scope: Scope = "user"
    project: str | None = None
    times: tuple[float, float] | None = None  # Created and updated, where the messages alone do not tell.
    changes: list[Change] = field(default_factory=list)
    receipts: dict[str, Json] = field(default_factory=dict)  # By the id of the turn's first message.
    items: Items = field(default_factory=dict)
    unread: set[str] = field(default_factory=set)  # The ids of the messages that wait for a learner.
    said: dict[str, int] = field(default_factory=dict)  # Their places in the order of saying, by id.
    read: set[str] = field(default_factory=set)  # The ids of those that a model has read.
    native: bool = False  # From an Earmark export.
    person: Person | None = None
    left_out: int = 0  # Messages that were hidden, empty, on another branch or written by the program.
    parts_left_out: Counter[str] = field(default_factory=Counter)  # By kind, such as "image".
    problems: list[str] = field(default_factory=list)  # What could not be read. Empty ones do not count.
    misdated: bool = False  # Its times could not be read, so what it says might wrongly pass for the latest word.
    undated: bool = False  # It has only its file's date, which does not show that anything was said anew.


@dataclass(frozen=True)
class Contents:
    """What an Earmark export holds. It comes before the export's threads."""

    origins: dict[str, str]  # By the thread ids that the file uses.
    declarations: list[PreferenceSpec]
    projects: dict[str, str]  # By the same ids, for the threads that have one.


@dataclass(frozen=True)
class Lasting:
    """The facts and preferences that belong to no thread. They come after the threads."""

    items: Items
    project: str | None = None


@dataclass(frozen=True)
class Remembered:
    """One thing that another product wrote about its user."""

    key: str  # The same in every file that holds it.
    text: str
    place: str
    person: Person
    project: str | None = None
    time: datetime | None = None
    expires: date | None = None
    heading: str = ""
    listed: bool = False  # A bullet, which may make no sense without its heading.


@dataclass(frozen=True)
class Skipped:
    place: str
    reason: str


Found = ImportedThread | Contents | Lasting | Remembered | Skipped


def fingerprint(*parts: object) -> str:
    """A hash, so that no name or text is kept where forgetting does not look."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]
