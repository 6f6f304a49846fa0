"""OpenTelemetry spans, named as its GenAI conventions say. They hold ids and counts, and never what anyone said."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

Operation = Literal["invoke_agent", "search_memory", "upsert_memory"]
_turns: dict[str | None, Any] = {}  # The span of each turn that is running, by its thread's id.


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
