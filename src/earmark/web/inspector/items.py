"""What a request held beside its messages, each with where it came from."""

from collections.abc import Sequence
from datetime import datetime
from functools import cache

from earmark.access import Access, shared_name_of
from earmark.context.prompt import defused
from earmark.facts.revisions import holds_at
from earmark.history.replay import Item, Replay
from earmark.preferences import saved
from earmark.stores import threads
from earmark.stores.backend import Sql
from earmark.stores.threads import ThreadRow
from earmark.text.messages import full_text
from earmark.types import Excerpt, Json, Preference
from earmark.web.inspector.exchanges import Exchange
from earmark.web.inspector.viewer import Viewer, title_of


def shown_items(viewer: Viewer, sql: Sql, thread: ThreadRow, exchange: Exchange, request: Replay) -> list[Json]:
    """Each item has its `kind`, its source's fields, and:

    - `text`, which is None if it has been forgotten, removed or edited since;
    - `carried`: it came with an earlier turn, and the request still holds it;
    - `superseded`: a later part of the request changes it;
    - `clipped`: only a part of the text fitted.
    """

    @cache
    def place(thread_id: str | None) -> Json:
        return {"thread": (row := viewer.find(sql, thread_id)) and title_of(row)}

    namespaces = Access(thread.user, thread.id).reads("preferences")
    history = [each for namespace in namespaces for each in saved.history(sql, namespace)]
    whole = "\n".join(map(full_text, request.messages))
    last = {_subject(item): item for item in request.items}
    own, time = {each.message.id for each in exchange.entries}, (exchange.replies or exchange.entries)[-1].time
    shown = []
    for item in request.items:
        source = _preference(item, thread, history, time) if item.kind == "preference" else _source(sql, item)
        marks = {
            "carried": item.beside not in own,
            "superseded": _subject(item) is not None and last[_subject(item)] is not item,
            "clipped": item.kind in ("summary", "task", "unfinished") and defused(item.text or "") not in whole,
        }
        shown.append(source | place(source.get("thread_id")) | marks | {"kind": item.kind, "text": item.text})
    return shown


def _subject(item: Item) -> tuple[str, str] | None:
    """Of the items that have one subject, the last holds."""
    if item.kind == "preference":
        return "preference", item.ref["key"]
    if item.kind in ("fact", "replaced"):
        return "fact", item.ref
    return ("task", "") if item.kind == "task" else None


def _source(sql: Sql, item: Item) -> Json:
    if isinstance(item.source, Excerpt):
        thread = threads.find(sql, item.source.thread_id)
        return vars(item.source) | {"spans": [item.ref["span"]], "shared": thread and shared_name_of(thread.user)}
    return vars(item.source) if item.source else {}


def _preference(item: Item, thread: ThreadRow, history: Sequence[Preference], time: datetime) -> Json:
    """The receipt names a saved preference by its value, so its source is the last that had this value by then."""
    key = item.ref["key"]
    if "message" in item.ref or "value" in item.ref:
        value = item.text and item.text.removeprefix(f"{key}: ")
        return {
            "key": key,
            "value": value,
            "source": "thread" if thread.scope == "window" and "message" in item.ref else "turn",
            "thread_id": thread.id,
            "message_id": item.ref.get("message"),
        }
    same = [
        each for each in history if f"{each.key}: {each.value}" == item.text and not (each.time and each.time > time)
    ]
    return vars(max(reversed(same), key=lambda each: holds_at(each, time))) if same else {"key": key}
