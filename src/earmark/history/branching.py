"""Undo, fork, and finding the state to branch from."""

from uuid import uuid4

from langchain_core.messages import HumanMessage

from earmark import log
from earmark.database import Database
from earmark.errors import NotFoundError
from earmark.history import edits
from earmark.stores import transcript
from earmark.types import Entry, Json


def undo(database: Database, user: str, thread_id: str) -> HumanMessage:
    with database.editing(user, thread_id) as (sql, thread):
        last = next(iter(transcript.latest(sql, thread, "user", 1)), None)
        if last is None or not isinstance(last.message, HumanMessage):
            raise NotFoundError("this thread has no turn to undo")
        start = last.position
        while start and _came_with(transcript.at(sql, thread, start - 1), last):
            start -= 1
        edits.note_gone(database, sql, thread, start, from_files=True)
        counts = edits.cut(database, sql, thread, start, keep_manual=True, undo=True)
        edits.restart(database, sql, thread)
    database.backend.sync()
    log.event("undo", user, thread.id, **counts)
    return last.message


def _came_with(earlier: Entry, request: Entry) -> bool:
    """Whether it is a system message, or another of the user's from the same input."""
    return earlier.message.type == "system" or (earlier.message.type == "human" and earlier.time == request.time)


def fork(database: Database, user: str, thread_id: str) -> str:
    with database.editing(user, thread_id) as (sql, source):
        target = edits.copy(database, sql, source, str(uuid4()))
        database.checkpointer.restart(target.id, database.checkpointer.values(source.id))
        edits.restart(database, sql, target)
    return target.id


def earlier_state(database: Database, thread_id: str, checkpoint_id: str) -> Json | None:
    """The state at a checkpoint, or None if that is the latest."""
    if checkpoint_id == database.checkpointer.latest_id(thread_id):
        return None
    saved = database.checkpointer.get_tuple({"configurable": {"thread_id": thread_id, "checkpoint_id": checkpoint_id}})
    if saved is None:
        raise NotFoundError(
            f"thread {thread_id!r} has no checkpoint {checkpoint_id!r}: only the last {database.keep_checkpoints}"
            " are kept (keep_checkpoints in Memory.open), and undo and forget clear them"
        )
    return saved.checkpoint["channel_values"]
