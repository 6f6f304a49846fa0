"""What Earmark says on the `earmark` logger and in OpenTelemetry spans: ids and counts, and never what anyone said."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

from earmark.access import project_of, shared_name_of, user_of

Event = Literal[
    "cut", "summary", "recall", "learn", "save", "remove", "undo", "forget", "delete", "erase", "prune", "import"
]
Operation = Literal["invoke_agent", "search_memory", "upsert_memory"]  # OpenTelemetry's GenAI names.

_logger = logging.getLogger("earmark")
_turns: dict[str | None, Any] = {}  # The span of each turn that is running, by its thread's id.


def to_stderr(notice: str) -> None:
    """For what a person should see whatever the logging settings are, such as that a download has begun."""
    print(notice, file=sys.stderr, flush=True)


def event(name: Event, owner: str | None, thread_id: str | None = None, **counts: int | str | None) -> None:
    """Pass only ids, counts and fixed words. The record's `earmark` attribute has the same fields as a dict."""
    if not _logger.isEnabledFor(logging.INFO):
        return
    shared = shared_name_of(owner or "")
    whose = {"shared": shared} if shared else {"user": user_of(owner), "project": project_of(owner)} if owner else {}
    fields = {key: each for key, each in (whose | {"thread": thread_id} | counts).items() if each is not None}
    words = " ".join(f"{key}={each!r}" for key, each in fields.items())  # repr keeps an id on one line.
    _logger.info("%s %s", name, words, extra={"earmark": {"event": name, **fields}}, stacklevel=2)


@contextmanager
def span(operation: Operation, thread_id: str | None = None) -> Iterator[None]:
    """It is never made the current span: a turn is a generator, and its caller's spans would become its children."""
    if (trace := sys.modules.get("opentelemetry.trace")) is None:  # Then nobody has configured it.
        yield
        return
    attributes = {"gen_ai.operation.name": operation} | ({"gen_ai.conversation.id": thread_id} if thread_id else {})
    parent = trace.set_span_in_context(turn) if (turn := _turns.get(thread_id)) else None
    begun = trace.get_tracer("earmark").start_span(operation, parent, attributes=attributes)
    if operation == "invoke_agent":
        _turns[thread_id] = begun
    try:
        yield
    except Exception as error:
        begun.set_attribute("error.type", type(error).__name__)  # Its message could quote a user.
        begun.set_status(trace.StatusCode.ERROR)
        raise
    finally:
        if _turns.get(thread_id) is begun:
            _turns.pop(thread_id, None)
        begun.end()
