"""The graph's state and per-call context. Saved threads refer to these keys."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from langchain_core.messages import AnyMessage
from langgraph.graph import add_messages
from typing_extensions import TypedDict  # Before Python 3.12, pydantic makes no schema of the one in typing.


class Input(TypedDict, total=False):
    messages: Annotated[list[AnyMessage], add_messages]  # The window.
    task: dict[str, Any]
    pins: list[str]


class State(Input, total=False):
    summary: str
    preferences: dict[str, dict[str, Any]]
    receipt: dict[str, Any]
    system: list[str]  # System messages that came as input.
    cursor: dict[str, int]  # Where the window and the summary stand in the transcript.


class Context(TypedDict, total=False):
    user_id: str
    scope: Literal["user", "thread", "window"]
    preferences: dict[str, Any]


def with_new_window(update: Mapping[str, Any]) -> dict[str, Any]:
    """Make the update's messages replace the window. This form also keeps them out of the message stream."""
    return {**update, "messages": {"__overwrite__": update["messages"]}} if "messages" in update else dict(update)
