"""Earmark's own export. Everything in it is checked, since people edit these files."""

from dataclasses import replace
from datetime import date, datetime
from functools import cache
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, Field, StrictBool, StrictInt, StrictStr, TypeAdapter, ValidationError, create_model

from earmark.context.plan import QUOTING, Plan, refs
from earmark.context.task import check_shape
from earmark.errors import FormatError, UsageError
from earmark.facts.checking import checked_details
from earmark.facts.revisions import Revision
from earmark.history.changes import blank
from earmark.preferences.specs import PreferenceSpec, spec_from_json
from earmark.text.ids import checked_id, checked_name, storable
from earmark.text.inputs import checked_message, checked_value
from earmark.text.messages import from_json
from earmark.transfer.formats.fields import Malformed
from earmark.transfer.formats.records import VERSION, ImportedThread, Items, Lasting, fingerprint
from earmark.transfer.formats.times import time_of
from earmark.types import Change, Entry, Json, Scope

_T = TypeVar("_T")
_Index = Annotated[int, Field(ge=0, lt=2**31)]


class _Message(BaseModel):
    shared: StrictBool
    message: Json


class _Turn(BaseModel):
    position: int
    receipt: Json


class _Thread(BaseModel):
    name: str | None = None
    title: str | None = None
    scope: Scope = "user"
    messages: list[Any]
    changes: list[Change] = []
    receipts: list[_Turn] = []


# A receipt is stored as given, with any other keys. The required ones are those that an unfinished turn builds on.
_RECEIPT_KEYS: Json = {
    "open": bool,
    "requests": list[int],
    "summary": str | None,
    "overflows": int,
    **dict.fromkeys(("evicted", "clipped"), list[str]),
    **dict.fromkeys(("omitted", "refused"), (list[str], [])),
    **dict.fromkeys(("tokens", "facts", "room"), (dict[str, int], {})),
    **dict.fromkeys(("budget", "total", "messages", "unsummarized"), (int, 0)),
    "recalled": (list[create_model("Recalled", thread_id=str, message_id=str)], []),  # type: ignore[misc]
    "usage": (dict[str, int | None] | None, None),
    **dict.fromkeys(("cut", "ending"), (str | None, None)),
    "sent": (list[Plan], []),
}
_Receipt = create_model("Receipt", __config__={"strict": True}, **_RECEIPT_KEYS)
_adapter: Any = cache(TypeAdapter)


def _checked(kind: type[_T], given: object, whose: str = "") -> _T:
    try:
        checked: _T = _adapter(kind).validate_python(given)
    except ValidationError as error:
        first = error.errors()[0]
        problem = "Input should be an object" if first["type"] == "model_type" else first["msg"]
        where = f"{whose} {'.'.join(map(str, first['loc']))}".strip() or "a thread"
        raise Malformed(f"{where}: {problem}") from None
    return checked


def _time(fields: Json, key: str) -> datetime:
    if (time := time_of(fields.get(key))) is None:
        raise Malformed(f"{key} must be a date and time in ISO 8601")
    return time


def _within(value: object, low: int, high: int, what: str) -> int:
    if type(value) is not int or not low <= value <= high:
        raise Malformed(f"{what} must be a whole number from {low} to {high}")
    return value


def check_version(head: Json, place: str) -> None:
    version = head["earmark"]
    if type(version) is not int or version < 1:
        raise FormatError(f'{place}: "earmark" must be the version of the format, such as {VERSION}: export it again')
    if version > VERSION:
        raise FormatError(
            f"{place} was written by a newer Earmark (format {version}; this one reads {VERSION}): upgrade Earmark"
        )


def declarations(head: Json) -> list[PreferenceSpec]:
    try:
        return [spec_from_json(key, fields) for key, fields in head.get("declarations", {}).items()]
    except (AttributeError, KeyError, TypeError):
        raise Malformed("each declaration must have a type, choices and a default") from None


def thread(given: Any) -> ImportedThread:
    fields = _checked(_Thread, given)
    entries = [_entry(each, index) for index, each in enumerate(fields.messages)]
    if len({entry.message.id for entry in entries}) < len(entries):
        raise Malformed("two of its messages have one id")
    thread_id = checked_id(given.get("id"), "a thread's id")
    return ImportedThread(
        checked_id(given.get("origin") or fingerprint("earmark", thread_id), "a thread's origin"),
        entries,
        name=fields.name,
        title=fields.title or "",
        scope=fields.scope,
        project=None if given.get("project") is None else checked_name(given["project"], "project"),
        times=(_time(given, "created").timestamp(), _time(given, "updated").timestamp()),
        changes=_changes(fields.changes, len(entries)),
        receipts=dict(_receipt(each, entries) for each in fields.receipts),
        items=_items(given),
        unread=_marked(fields.messages, entries, "unread"),
        said={
            str(entry.message.id): _within(each["said"], -(2**62), 2**62, "a message's place in the order")
            for each, entry in zip(fields.messages, entries, strict=True)
            if "said" in each
        },
        read=_marked(fields.messages, entries, "read"),
        native=True,
    )


def _marked(given: list[Json], entries: list[Entry], mark: str) -> set[str]:
    return {str(entry.message.id) for each, entry in zip(given, entries, strict=True) if each.get("learner") == mark}


def _entry(given: Any, position: int) -> Entry:
    fields = _checked(_Message, given, what := f"message {position + 1}")
    try:
        message = from_json(fields.message)
    except (AttributeError, KeyError, TypeError, ValueError):
        raise Malformed(f"{what} must have a known kind, and that kind's fields") from None
    checked_id(message.id, f"the id of {what}")
    if message.name == "update_task" and isinstance(edit := getattr(message, "artifact", None), dict):
        check_shape({"task": edit.get("task", {}), "pins": [edit["pin"]] if edit.get("pin") else []})
    return Entry(position, checked_message(message), _time(given, "time"), fields.shared)


def _changes(given: list[Change], size: int) -> list[Change]:
    changes: list[Change] = []
    for each in given:
        position = _within(each.position, changes[-1].position if changes else 0, size, "a change's position")
        state = checked_value({key: value for key, value in each.state.items() if key in blank()})
        check_shape(state)
        if "cursor" in state:
            cursor = _checked(Json, state["cursor"], "a cursor")
            start = _within(cursor.get("start"), 0, position, "a cursor's start")
            state["cursor"] = {"start": start, "folded": _within(cursor.get("folded"), 0, start, "a cursor's folded")}
        changes.append(Change(position, each.manual, state))
    return changes


def _receipt(turn: _Turn, entries: list[Entry]) -> tuple[str, Json]:
    position = _within(turn.position, 0, len(entries) - 1, "a receipt's position")
    _checked(_Receipt, receipt := checked_value(turn.receipt), "a receipt's")
    for plan in receipt.get("sent", ()):
        _check_plan(plan)
    return str(entries[position].message.id), receipt


def _check_plan(plan: Plan) -> None:
    """What its type does not say. The thread's next request is built on its last plan."""
    if not plan["notes"] or not {"window", "summary", "facts"} <= plan["room"].keys():
        raise Malformed("a plan must have a note, and room for the window, the summary and the facts")
    shape, marks = plan["shape"], [plan["last"], *plan["requests"]]
    pairs = [*plan["spans"], *shape["clips"], *shape["merged"]]
    pairs += [ref["span"] for ref in refs(plan["notes"], *QUOTING)]
    pairs += [part for ref in refs(plan["notes"], *QUOTING) for part in ref.get("parts", ())]
    for ref in refs(plan["notes"], "names", "pages"):
        _checked(list[date], [ref["today"], *ref.get("days", ())], "a page's days")
        _within(ref["offset"], -1439, 1439, "a page's offset")
    numbers = [*plan["skipped"], *(mark[key] for mark in marks for key in ("messages", "notes"))]
    for note in plan["notes"]:
        numbers.append(note.get("at", -1))
        _within(note.get("offset", 0), -1439, 1439, "a note's offset")
        _checked(date, note.get("today", date.min), "a note's today")
        for key in ("summary", "task"):
            _checked(tuple[StrictStr, StrictInt], note.get(key, ("", 0)), f"a note's {key}")
        if not all("key" in ref for ref in refs([note], "preferences", "manner")):
            raise Malformed("a note's preference must have a key")
    _checked(list[tuple[_Index, _Index]], pairs, "a plan's spans and clips")
    _checked(list[_Index], numbers, "a plan's indexes")
    _checked(
        list[Annotated[str, Field(pattern="^[0-9a-f]{8}$")]], [mark["checksum"] for mark in marks], "a plan's checksums"
    )


def lasting(head: Json) -> list[Lasting]:
    projects = _checked(dict[str, Json], head.get("projects", {}), "projects").items()
    return [Lasting(_items(head)), *(Lasting(_items(each), checked_name(name, "project")) for name, each in projects)]


def _items(fields: Json) -> Items:
    return {
        kind: {
            checked_id(key, "a fact's id or a preference's key"): list(map(_revision, revisions))
            for key, revisions in _checked(dict[str, list[Json]], fields.get(kind, {}), kind).items()
        }
        for kind in ("preferences", "facts")
    }


def _revision(given: Json) -> Revision:
    fields = {key: storable(value) if isinstance(value, str) else value for key, value in given.items()}
    time = None if fields.get("time") is None else _time(fields, "time")
    defaults = {"value": fields.get("value"), "source": fields.get("source") or "api", "time": time}
    revision = _checked(Revision, fields | defaults, "a revision's")
    for stamp in (revision.said, revision.saved):
        _within(stamp or 0, -(2**62), 2**62, "a revision's place in the order")
    try:
        return replace(revision, **checked_details(revision.details)) if revision.about else revision
    except UsageError as error:
        raise Malformed(f"a revision's details: {error}") from None
