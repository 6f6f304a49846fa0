"""Who owns memory, and what a run or a call on a user's memory may read and write.

An owner is a user, one of a user's projects, or a body of shared knowledge. All three are stored alike, under an id in
the `user_id` columns. Names are NFC-normalized, which replaces the two marks below, so no name can imitate such an id.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from earmark.errors import UsageError
from earmark.text.ids import ANONYMOUS, checked_name, namespace_label
from earmark.types import CATEGORIES, Category, Scope

PROJECT_MARK = "\u2000"  # Between a user's id and a project's name.
_SHARED_MARK = "\u2001"  # Before the name of shared knowledge.
MAX_SHARED = 32  # Names in one call. Each is searched on every turn.


def project_owner(user: str, project: object) -> str:
    """The owner of a user's project. With no project, that is the user."""
    if project is None:
        return user
    if user == ANONYMOUS:
        raise UsageError("a project belongs to a user: pass user_id too")
    return user + PROJECT_MARK + checked_name(project, "project")


def shared_owner(name: object) -> str:
    return _SHARED_MARK + checked_name(name, "the name of shared knowledge")


def shared_owners(names: object) -> tuple[str, ...]:
    """The owners that a call's `shared` option names."""
    if names is None:
        return ()
    if not isinstance(names, list | tuple) or len(names) > MAX_SHARED:
        raise UsageError(f'shared must be a list of at most {MAX_SHARED} names, such as ["handbook"]')
    return tuple(dict.fromkeys(map(shared_owner, names)))


def user_of(owner: str) -> str:
    """The user that a project belongs to. Any other owner is returned as it is."""
    return owner.partition(PROJECT_MARK)[0]


def project_of(owner: str) -> str | None:
    return owner.partition(PROJECT_MARK)[2] or None


def shared_name_of(owner: str) -> str | None:
    return owner[1:] if owner.startswith(_SHARED_MARK) else None


def covers(owner: str, other: str) -> bool:
    """Whether `other` is this owner, or one of their projects."""
    return owner in (other, user_of(other))


class Namespace(NamedTuple):
    """Where an owner's facts or preferences are stored: the lasting ones, or those that hold for one thread."""

    user: str
    category: Category
    thread_id: str | None = None

    @property
    def prefix(self) -> str:
        thread = () if self.thread_id is None else ("threads", namespace_label(self.thread_id))
        return ".".join(("earmark", namespace_label(self.user), *thread, self.category))

    @property
    def level(self) -> str:
        """The `source` of a preference that is stored here."""
        if self.thread_id is not None:
            return "thread"
        return "project" if project_of(self.user) else "shared" if shared_name_of(self.user) else "saved"


def namespaces(user: str, thread_id: str | None) -> list[Namespace]:
    """One of each category."""
    return [Namespace(user, category, thread_id) for category in CATEGORIES]


@dataclass(frozen=True)
class Access:
    """Code that reads or writes memory asks this value, and never tests the scope itself."""

    user: str  # The owner that it feeds. In a project, that is the project.
    thread_id: str | None = None
    scope: Scope = "user"
    shared: tuple[str, ...] = field(default=(), kw_only=True)  # The owners of the shared knowledge that it may read.
    learn: bool = field(default=True, kw_only=True)

    @property
    def lasting(self) -> bool:
        """Whether it reads what other threads said, and they may read what it says."""
        return self.scope == "user"

    @property
    def beyond_window(self) -> bool:
        """Whether it has any memory but the messages in its window."""
        return self.scope != "window"

    @property
    def learns(self) -> bool:
        """Whether what the user says may become facts and preferences."""
        return self.learn and self.beyond_window

    @property
    def owners(self) -> tuple[str, ...]:
        """Whose lasting memory it reads, weakest first. An incognito run still reads the shared knowledge it names."""
        own = dict.fromkeys((user_of(self.user), self.user)) if self.lasting else ()
        return (*self.shared, *own) if self.beyond_window else ()

    def reads(self, category: Category) -> list[Namespace]:
        """Weakest first: a value in a later namespace hides one in an earlier."""
        own = [Namespace(self.user, category, self.thread_id)] if self.thread_id and self.beyond_window else []
        return [*(Namespace(owner, category) for owner in self.owners), *own]

    def writes(self, category: Category, *, lasting: bool = True) -> Namespace:
        """Where a new value goes. One that is meant to last stays in the thread if the thread is private."""
        return Namespace(self.user, category, None if lasting and self.lasting else self.thread_id)
