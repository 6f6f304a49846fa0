"""The options of one call on a graph, from its config and its context."""

from collections.abc import Mapping
from typing import Any

from earmark import _langgraph
from earmark.errors import AccessError, UsageError
from earmark.text.ids import checked_id, checked_name
from earmark.types import Json

CONTEXT = "earmark_context"  # The option that holds the caller's context, whole.
_PER_CALL = ("user_id", "scope", "preferences", "project", "shared", "learn")
# A LangGraph server fills `user_id` with one of these when nobody is signed in.
_SERVER_PLACEHOLDERS = ("", "langgraph-studio-user")


def signed_in_user(configurable: Mapping[str, Any] | None = None) -> str | None:
    """The user that a LangGraph server with authentication has vouched for. No client can set this."""
    user = (configurable or {}).get("langgraph_auth_user_id") or _langgraph.request_user_id()
    return None if user in _SERVER_PLACEHOLDERS else user


def options_of(config: Mapping[str, Any], context: object = None, *, served: bool) -> Json:
    """Those in `context` win over those in `configurable`."""
    options = dict(config.get("configurable", {}))
    context = context or getattr(_langgraph.runtime_of(options), "context", None)
    given = context if isinstance(context, Mapping) else {key: getattr(context, key, None) for key in _PER_CALL}
    options |= {key: given[key] for key in _PER_CALL if given.get(key) is not None}
    if served and options.get("user_id") in (None, *_SERVER_PLACEHOLDERS):
        options.pop("user_id", None)
    user = signed_in_user(options)
    if user and checked_name(options.setdefault("user_id", user), "user_id") != checked_name(user, "user_id"):
        raise AccessError("user_id names someone other than the signed-in user: leave it out")
    if options.get("thread_id") is None:
        raise UsageError('thread_id is missing: pass a config such as {"configurable": {"thread_id": "monday"}}')
    return options | {"thread_id": checked_id(options["thread_id"], "thread_id"), CONTEXT: context}


def depth_of(options: Json) -> int:
    """How many running graphs are around this config: 0 in a direct call, 1 in a node, 2 in a subgraph's node."""
    return len(str(place).split("|")) if (place := options.get("checkpoint_ns")) else 0
