"""One call on a thread: who makes it, what it may read and write, and its options."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import get_args

from langchain_core.runnables import RunnableConfig

from earmark import _langgraph
from earmark.access import Access, project_owner, shared_owners
from earmark.database import Database, check_owner, owner_for
from earmark.errors import UsageError
from earmark.facts import knowledge
from earmark.options import CONTEXT
from earmark.preferences.specs import validated
from earmark.stores import threads, transcript
from earmark.stores.locks.leases import Lease
from earmark.stores.threads import ThreadRow
from earmark.text.ids import ANONYMOUS, checked_name
from earmark.text.messages import teaches
from earmark.types import Json, Preference, Scope


@dataclass(frozen=True)
class Run(Access):
    thread_id: str = ""
    preferences: tuple[Preference, ...] = ()  # Given for this call only.
    compact: bool = False  # It summarizes the thread, and asks for no reply.
    resuming: bool = False
    lease: Lease | None = None  # Its hold on the thread's lock.
    context: object = field(default=None, compare=False)  # The caller's own.
    called: bool = False  # Another graph has called on it, so it answers even after an assistant's message.


def run_of(config: RunnableConfig) -> Run:
    """Inside the graph: the run that the guard let in."""
    run: Run = config["configurable"][_langgraph.RUN_KEY]
    return run


def checked_run(
    database: Database, options: Json, default_user: str | None, lease: Lease | None, *, resuming: bool
) -> tuple[Run, ThreadRow | None]:
    """Check a call's options, and that its thread is the caller's. Nothing is stored."""
    given = default_user if options.get("user_id") is None else options["user_id"]
    user = ANONYMOUS if given is None else checked_name(given, "user_id")
    caller, thread_id = project_owner(user, options.get("project")), options["thread_id"]
    scope, stated, shared, learn = _checked_options(options)
    with database.backend.quick_read() as sql:
        thread = threads.find(sql, thread_id)
        specs = knowledge.specs(sql) if stated else {}
        begun = transcript.latest(sql, thread, "user", 1) if resuming and thread else []
    owner = owner_for(caller, thread)
    if thread:
        check_owner(thread, owner)
    # A resumed turn keeps the options that it began with: it stays private, and learn=False still holds.
    if scope is None and thread and thread.scope == "user" and not all(each.lasting for each in begun):
        scope = "thread"
    if learn is None:
        learn = all(teaches(each.message) for each in begun)
    # A thread keeps the scope it began with, so that resuming an incognito chat does not expose it.
    scope = scope or (thread.scope if thread else "user")
    if user == ANONYMOUS and scope == "user":
        scope = "thread"
    pairs = (validated(specs, key, value) for key, value in stated.items())
    preferences = tuple(Preference(key=key, value=value, source="turn") for key, value in pairs)
    compact = bool(options.get("earmark_compact"))
    call = preferences, compact, resuming, lease, options.get(CONTEXT)
    return Run(owner, thread_id, scope, *call, shared=shared, learn=learn), thread


def _checked_options(options: Json) -> tuple[Scope | None, Mapping[str, object], tuple[str, ...], bool | None]:
    scope, stated, learn = options.get("scope"), options.get("preferences") or {}, options.get("learn")
    if scope is not None and scope not in get_args(Scope):
        raise UsageError(f"scope must be 'user', 'thread' or 'window', not {scope!r}")
    if not isinstance(stated, Mapping):
        raise UsageError('preferences must be a dict, such as {"format": "table"}')
    if not isinstance(learn, bool | None):
        raise UsageError(f"learn must be True or False, not {type(learn).__name__}")
    return scope, stated, shared_owners(options.get("shared")), learn


def create_thread(database: Database, run: Run) -> None:
    with database.backend.write(run.user) as sql:
        database.open_thread(sql, run.user, run.thread_id, run.scope)
