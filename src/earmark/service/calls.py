"""One call on a thread: who makes it, and what it may see."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, get_args

from earmark.core.errors import UsageError
from earmark.core.ids import ANONYMOUS, checked_id, checked_name
from earmark.core.preferences import validated
from earmark.core.records import Preference, Scope
from earmark.service import knowledge
from earmark.service.services import Services, check_owner
from earmark.stores import threads, transcript
from earmark.stores.backend import Lease as Lease
from earmark.stores.threads import ThreadRow

_PER_CALL = ("user_id", "scope", "preferences")
# A LangGraph server fills `user_id` with one of these when nobody is signed in.
_SERVER_PLACEHOLDERS = ("", "langgraph-studio-user")


@dataclass
class Carried:
    """What was read to plan a request, kept for making it."""

    facts: list[str] | None = None


@dataclass(frozen=True)
class Call:
    thread_id: str
    user: str
    scope: Scope
    preferences: tuple[Preference, ...] = ()
    compact: bool = False
    resuming: bool = False
    lease: Lease | None = None
    carried: Carried = field(default_factory=Carried)

    @property
    def shared(self) -> bool:
        return self.scope == "user"


def options_of(config: Mapping[str, Any], context: object = None, *, served: bool) -> dict[str, Any]:
    """The per-call options. Those in `context` win over those in `configurable`."""
    options = dict(config.get("configurable", {}))
    context = context or getattr(options.get("__pregel_runtime"), "context", None)
    given = context if isinstance(context, Mapping) else {key: getattr(context, key, None) for key in _PER_CALL}
    options |= {key: given[key] for key in _PER_CALL if given.get(key) is not None}
    if served and options.get("user_id") in _SERVER_PLACEHOLDERS:
        del options["user_id"]
    options["thread_id"] = thread_id_of(options)
    return options


def thread_id_of(options: Mapping[str, Any]) -> str:
    if options.get("thread_id") is None:
        raise UsageError('thread_id is missing: pass a config such as {"configurable": {"thread_id": "monday"}}')
    return checked_id(options["thread_id"], "thread_id")


def look_up(services: Services, options: Mapping[str, Any]) -> ThreadRow | None:
    """The thread that the options name, if it exists. It is refused if they also name another user."""
    with services.backend.glance() as sql:
        thread = threads.find(sql, thread_id_of(options))
    if thread and options.get("user_id") is not None:
        check_owner(thread, checked_name(options["user_id"], "user_id"))
    return thread


def describe(
    services: Services, options: Mapping[str, Any], default_user: str | None, *, resuming: bool
) -> tuple[Call, ThreadRow | None]:
    """Check a call's options, and that its thread is the caller's. Nothing is stored."""
    given = default_user if options.get("user_id") is None else options["user_id"]
    user = ANONYMOUS if given is None else checked_name(given, "user_id")
    scope: Scope | None = options.get("scope")
    stated = options.get("preferences") or {}
    if scope is not None and scope not in get_args(Scope):
        raise UsageError(f"scope must be 'user', 'thread' or 'window', not {scope!r}")
    if not isinstance(stated, Mapping):
        raise UsageError('preferences must be a dict, such as {"format": "table"}')
    thread_id = thread_id_of(options)
    with services.backend.glance() as sql:
        thread = threads.find(sql, thread_id)
        specs = knowledge.specs(sql) if stated else {}
        if resuming and scope is None and thread and thread.scope == "user":
            # The rest of a turn is as private as its start.
            private = any(not each.shared for each in transcript.latest(sql, thread, "user", 1))
            scope = "thread" if private else None
    if thread:
        check_owner(thread, user)
    # A thread keeps the scope it began with, so that resuming an incognito chat does not expose it.
    scope = scope or (thread.scope if thread else "user")
    if user == ANONYMOUS and scope == "user":
        scope = "thread"
    pairs = (validated(specs, key, value) for key, value in stated.items())
    preferences = tuple(Preference(key=key, value=value, source="turn") for key, value in pairs)
    return Call(thread_id, user, scope, preferences, bool(options.get("earmark_compact")), resuming), thread


def claim(services: Services, call: Call) -> ThreadRow:
    with services.backend.write(call.user) as sql:
        return services.claim(sql, call.user, call.thread_id, call.scope)
