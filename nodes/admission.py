"""What happens around a run, for the graph and the middleware alike: letting it in, going back, and completing it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, cast, get_args

from langgraph.checkpoint.base import Checkpoint, PendingWrite

from earmark import _langgraph
from earmark.access import project_owner, shared_owners
from earmark.context.task import check_shape
from earmark.database import Database, check_owner, owner_for
from earmark.errors import AccessError, UsageError
from earmark.history import edits
from earmark.learning.timing import UrgentRead
from earmark.nodes.agent import Agent
from earmark.nodes.finish import finish
from earmark.nodes.record import check_room, store_new
from earmark.nodes.run import Run
from earmark.nodes.state import State
from earmark.options import CONTEXT, signed_in_user
from earmark.preferences import saved
from earmark.preferences.specs import validated
from earmark.stores import threads, transcript
from earmark.stores.locks.leases import Lease
from earmark.stores.threads import ThreadRow
from earmark.text.ids import ANONYMOUS, checked_name
from earmark.text.messages import teaches
from earmark.types import Json, Preference, Scope


def register_default_user(database: Database, name: str | None) -> str | None:
    """Check an agent's `default_user`, and let runs that name nobody reach that user's threads."""
    user = None if name is None else checked_name(name, "default_user")
    database.default_users.add(user)
    return user


def admit(
    database: Database,
    options: Json,
    default_user: str | None,
    lease: Lease | None,
    *,
    resuming: bool,
    inputs: Sequence[tuple[Agent, Mapping[str, Any]]] = (),
) -> Run:
    """Check a call, and each input against the agent that gets it. Only then is a new thread made."""
    run, thread = _checked_run(database, options, default_user, lease, resuming=resuming)
    for agent, values in inputs:
        check_shape(dict(values))
        check_room(agent, cast(State, thread.state if thread else {}), cast(State, values))
    if thread is None:
        with database.backend.write(run.user) as sql:
            database.open_thread(sql, run.user, run.thread_id, run.scope)
    return run


def check_awaited(options: Json, answer: object, checkpoint: Checkpoint | None, writes: list[PendingWrite]) -> None:
    """Refuse an answer to a pause that is over. LangGraph would accept it and do nothing."""
    closed = _langgraph.names_closed_interrupt(answer, writes, replay=bool(options.get("checkpoint_id")))
    if closed or not (checkpoint and _langgraph.has_work(checkpoint)):
        raise UsageError(
            f"thread {options['thread_id']!r} has nothing to resume with this answer: its pause was answered already,"
            " or a later message, an undo or a forget ended it; send a new message"
        )


def rewind(database: Database, run: Run, earlier: Mapping[str, Any], limit: int) -> None:
    """Take the transcript back to an earlier state."""
    with database.writing(run.user, run.thread_id) as (sql, thread):
        edits.rewind(database, sql, thread, earlier)
        # Noted first, since the update below is manual, and manual pins go in the system message.
        edits.note_state(sql, thread, {"pins": earlier.get("pins", [])})
        # The state may lie on a branch that was left, whose messages the transcript no longer has. Only the cursor
        # then says that some of them were private.
        private = run.lasting and earlier.get("cursor", {}).get("private")
        store_new(database, replace(run, scope="thread") if private else run, cast(State, earlier), limit, manual=True)


def complete(database: Database, run: Run, edited: Mapping[str, Any] | None, limit: int) -> UrgentRead:
    """After a run or update that succeeded. `edited` is its last state, if the transcript may lack some of that."""
    if edited is not None:
        store_new(database, run, cast(State, edited), limit, manual=True)
    urgent_read = finish(database, run)
    database.backend.sync()
    return urgent_read


def _checked_run(
    database: Database, options: Json, default_user: str | None, lease: Lease | None, *, resuming: bool
) -> tuple[Run, ThreadRow | None]:
    """Check a call's options, and that its thread is the caller's. Nothing is stored."""
    given = default_user if options.get("user_id") is None else options["user_id"]
    user = ANONYMOUS if given is None else checked_name(given, "user_id")
    caller, thread_id = project_owner(user, options.get("project")), options["thread_id"]
    scope, stated, shared, learn = _checked_options(options)
    with database.backend.quick_read() as sql:
        thread = threads.find(sql, thread_id)
        specs = saved.specs(sql) if stated else {}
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
    shared, granted = shared_owners(options.get("shared")), options.get("langgraph_auth_permissions") or ()
    for needed in (f"shared:{name}" for name in options["shared"]) if shared and signed_in_user(options) else ():
        if needed not in granted:
            raise AccessError(f"the signed-in user lacks the permission {needed!r}")
    return scope, stated, shared, learn
