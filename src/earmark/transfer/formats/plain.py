"""A list of messages, as small agents, LangChain, LangGraph and ShareGPT save them."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime

from langchain_core.messages import BaseMessage, HumanMessage, SystemMessage

from earmark.text.messages import digest, role_of, text_of
from earmark.transfer.formats.blocks import entries_of, known_role, messages_of
from earmark.transfer.formats.fields import objects, optional
from earmark.transfer.formats.records import UNNUMBERED, ImportedThread, fingerprint
from earmark.transfer.formats.times import time_of, times_of
from earmark.types import Change, Json

_SUMMARY = "[Earlier conversation summary]"
# The keys that programs use for each thing, in order of trust. Case and underscores make no difference.
_LIST_KEYS = ("messages", "conversations", "conversation", "history", "chathistory", "contents")
_STATE_KEYS = ("values", "checkpoint", "channelvalues")  # Around a LangGraph state.
_WRAPPER_KEYS = ("data", "kwargs", "message")  # Around a message.
_ROLE_KEYS = ("role", "from", "sender", "speaker", "author", "type")
_CONTENT_KEYS = ("content", "value", "text", "parts", "message", "toolcalls")
_TIME_KEYS = ("time", "timestamp", "createdat", "created", "createtime", "ts", "datetime", "date", "sentat")
# Other keys for a time, such as `date_sent` or `@timestamp`. These count only if their value is a date.
_LIKE_A_TIME = re.compile(
    r"@?(msg|unix|utc|local|created?|creation|sent|send|posted|received|started|start|saved|updated"
    r"|when|ts|time|date|stamp|epoch|at|on|ms|iso){1,4}"
)
_METADATA_KEYS = ("metadata", "additionalkwargs", "responsemetadata")
# What a message may hold beside its content, and what the report calls it.
_NOT_KEPT = {
    **dict.fromkeys(("reasoning", "reasoningcontent", "thinking"), "reasoning"),
    **dict.fromkeys(("files", "attachments"), "file"),
    "images": "image",
    "functioncall": "function_call",
}


def as_message(given: object) -> Json | None:
    """The same message with the keys `role`, `content` and `time`, or None if it is no message."""
    if not isinstance(given, dict):
        return None
    outer = _by_plain_key(given)
    for fields in (given, *_objects(outer, _WRAPPER_KEYS)):
        own = _by_plain_key(fields)
        roles = (optional(each, key, str) for each in (own, outer) for key in _ROLE_KEYS)
        role = own["role"] if "role" in own else next(filter(known_role, [*roles, _class_name(given)]), None)
        key = next((key for key in _CONTENT_KEYS if key in own), None)
        if role is None or key is None or (key == "message" and isinstance(own[key], dict)):
            continue
        content = None if key == "toolcalls" else own[key]
        calls = own.get("toolcalls") or optional(own, "additionalkwargs", dict).get("tool_calls")
        return {
            "role": role,
            "content": content,
            "name": own.get("name"),
            "tool_calls": calls,
            "tool_call_id": own.get("toolcallid"),
            "time": _time(own, outer),
            "not_kept": [kind for name, kind in _NOT_KEPT.items() if own.get(name)],
        }
    return None


def as_conversation(given: Json) -> Json | None:
    """The `messages`, `time`, `summary` and `system` of an object that holds a list of messages, or None."""
    layers = [_by_plain_key(given)]
    for layer in layers:
        for key in _LIST_KEYS:
            listed = layer.get(key)
            if isinstance(listed, list) and (any(map(as_message, listed)) or (key == "messages" and not listed)):
                system = layer.get("system") or layer.get("systemprompt") or layer.get("systeminstruction")
                return {"messages": listed, "time": _time(*layers), "summary": layer.get("summary"), "system": system}
        layers += map(_by_plain_key, _objects(layer, _STATE_KEYS))
    return None


def is_langgraph_state(given: object) -> bool:
    listed = objects(given, "messages") if isinstance(given, dict) else []
    return bool(listed) and "role" not in listed[0] and "type" in listed[0]


def read(conversation: Json, name: str, fallback: datetime) -> ImportedThread:
    """A message's id comes from all that was said up to it, so a list that has grown keeps its ids."""
    items: Sequence[object] = conversation["messages"]
    given = [each for each in map(as_message, items) if each and known_role(optional(each, "role", str))]
    times = times_of([each["time"] for each in given], conversation.get("time"), fallback)
    groups: list[tuple[str, datetime, list[BaseMessage]]] = []
    dropped = Counter(kind for each in given for kind in each["not_kept"])
    if conversation.get("system"):
        dropped["system prompt"] += 1
    chain, origin, summary, opening = "", None, None, True
    for fields, time in zip(given, times.each, strict=True):
        if not (messages := messages_of(fields["role"], fields, dropped)):
            continue
        chain = fingerprint(chain, *((role_of(each), digest(each)) for each in messages))
        origin = origin or fingerprint("plain", name, chain)
        first = messages[0]
        if opening and isinstance(first, HumanMessage) and text_of(first).lstrip().startswith(_SUMMARY):
            summary = text_of(first).lstrip().removeprefix(_SUMMARY).lstrip(":").strip()
        else:
            groups.append((UNNUMBERED + chain[:16], time, messages))
        opening = opening and isinstance(first, SystemMessage)
    left_out = len(given) - len(groups) - (summary is not None)
    summary = summary or (origin and optional(conversation, "summary", str).strip())
    unread = f"{len(items) - len(given):,} of its messages, whose role is not user, assistant, system or tool"
    return ImportedThread(
        origin or "",
        entries_of(groups),
        name=name,
        changes=[Change(0, True, {"summary": summary})] if summary else [],
        left_out=left_out,
        parts_left_out=dropped,
        problems=[unread if len(given) < len(items) else "", times.problem],
        misdated=times.misdated,
        undated=times.undated,
    )


def _by_plain_key(fields: Json) -> Json:
    return {key.lower().replace("_", ""): value for key, value in fields.items()}


def _objects(fields: Json, keys: Iterable[str]) -> list[Json]:
    return [fields[key] for key in keys if isinstance(fields.get(key), dict)]


def _class_name(fields: Json) -> str:
    """LangChain's `dumps` ends a message's id with it."""
    return str(optional(fields, "id", list)[-1]) if "lc" in fields and optional(fields, "id", list) else ""


def _time(*layers: Json) -> object:
    """The first value that reads as a time, or else the first that was meant as one."""
    layers += tuple(_by_plain_key(each) for layer in layers for each in _objects(layer, _METADATA_KEYS))
    values = [f"{each['date']} {each['time']}" for each in layers if each.get("date") and each.get("time")]
    values += [each[key] for each in layers for key in _TIME_KEYS if each.get(key)]
    if not values:
        others = (value for each in layers for key, value in each.items() if _LIKE_A_TIME.fullmatch(key))
        return next((each for each in others if time_of(each, day_first=True)), None)
    if len(values) == 1:
        return values[0]
    return next((each for each in values if time_of(each, day_first=True)), values[0])
