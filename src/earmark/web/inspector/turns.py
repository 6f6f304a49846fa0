"""One turn: what the model saw, rebuilt from the receipt's references."""

from collections.abc import Iterator

from langchain_core.messages import AIMessage, ToolMessage

from earmark.context.receipts import billed_tokens
from earmark.errors import NotFoundError
from earmark.history import changes
from earmark.history.replay import Replay, replay
from earmark.stores import journal, transcript
from earmark.stores.backend import Sql
from earmark.stores.threads import ThreadRow
from earmark.text.messages import attachments_of, calls_of, text_of
from earmark.types import Entry, Json
from earmark.web.inspector.exchanges import Exchange, exchanges
from earmark.web.inspector.items import shown_items
from earmark.web.inspector.viewer import Viewer, Viewing, brief, described

# An imported receipt may leave these out.
_UNSTATED: Json = {"total": 0, "messages": 0, "omitted": [], "recalled": [], "facts": {"shown": 0, "known": 0}}


def turn(viewer: Viewing, thread_id: str, position: int = 0, request: int | None = None) -> Json:
    """`saw` is one of the turn's requests, counted from 0, or else its last. `reply` is the answer to that one.

    `saw` is None for a receipt from release 0.1, which does not record what was sent.
    """
    with viewer.reading(thread_id) as (sql, thread):
        exchange, stored = _turn_at(sql, thread, position)
        receipt, reply = _UNSTATED | stored, (exchange.replies or exchange.entries)[-1]
        cursor = _cursor_at(sql, thread, reply, receipt)
        saw = None
        if requests := replay(sql, thread, receipt):
            index = request if request is not None and 0 <= request < len(requests) else len(requests) - 1
            reply = exchange.replies[index] if index < len(exchange.replies) else reply
            saw = _saw(viewer, sql, thread, exchange, requests[index]) | _sizes(receipt, index)
        return {
            "receipt": receipt,
            "asked": brief(thread, exchange.entries[0]),
            "reply": brief(thread, reply),
            "called": sorted({call["name"] for each in exchange.replies for call in calls_of(each.message)}),
            "saw": saw,
            "usage": usage_of(receipt),
            "cursor": cursor,
            "imported": bool(thread.origin),
            "recalled": [_linked(viewer, sql, each["thread_id"], each["message_id"]) for each in receipt["recalled"]],
            "clipped": [_linked(viewer, sql, thread.id, message_id) for message_id in receipt["clipped"]],
        }


def sent(viewer: Viewing, thread_id: str, position: int = 0, request: int = 0) -> Json:
    """The messages of one of a turn's requests, counted from 0."""
    with viewer.reading(thread_id) as (sql, thread):
        requests = replay(sql, thread, _turn_at(sql, thread, position)[1])
    if not 0 <= request < len(requests):
        raise NotFoundError("the receipt records no such request")
    chosen = requests[request]
    return {"exact": chosen.exact, "system": chosen.system, "messages": [*map(described, chosen.messages)]}


def usage_of(receipt: Json) -> Json | None:
    """What the provider counted, and what the input comes to at the price of plain tokens."""
    usage: Json | None = receipt.get("usage")
    return usage | {"billed_tokens": billed_tokens(usage)} if usage else None


def _turn_at(sql: Sql, thread: ThreadRow, position: int) -> tuple[Exchange, Json]:
    for each in exchanges(sql, thread, position, position + 1) if 0 <= position < thread.size else ():
        if each.position == position and each.receipt:
            return each, each.receipt
    raise NotFoundError("no turn begins at this position")


def _cursor_at(sql: Sql, thread: ThreadRow, reply: Entry, receipt: Json) -> Json:
    # What a request held is noted just after its reply; what was edited by hand there came later.
    history = journal.changes(sql, thread)
    state = changes.total(change for change in history if change.position + change.manual <= reply.position + 1)
    # Forgetting rolls the journal's summary back to an older one. The receipt keeps the original counts.
    cursor: Json = state["cursor"]
    return cursor | {"folded": max(cursor["folded"], cursor["start"] - receipt.get("unsummarized", cursor["start"]))}


def _saw(viewer: Viewer, sql: Sql, thread: ThreadRow, exchange: Exchange, request: Replay) -> Json:
    """`searches` has what the recall tool returned, as the request showed it."""
    own = {each.message.id for each in exchange.entries}
    calls = (call for each in request.messages if isinstance(each, AIMessage) for call in calls_of(each))
    queries = {call["id"]: call["args"].get("query") for call in calls}
    searches = [
        described(each)
        | {"thread_id": thread.id, "query": queries.get(each.tool_call_id), "carried": each.id not in own}
        for each in request.messages
        if isinstance(each, ToolMessage) and each.name == "recall"
    ]
    items, shortened = shown_items(viewer, sql, thread, exchange, request), [*_shortened(sql, thread, request)]
    return {"exact": request.exact, "items": items, "searches": searches, "shortened": shortened}


def _shortened(sql: Sql, thread: ThreadRow, request: Replay) -> Iterator[Json]:
    """The messages that were sent with less than their whole text, or without some of their images or files."""
    shown = {str(each.id): each for each in request.messages}
    for entry in transcript.by_ids(sql, thread, [*shown]):
        whole, part = entry.message, shown[str(entry.message.id)]
        clipped = text_of(whole) not in text_of(part) or len(str(calls_of(part))) < len(str(calls_of(whole)))
        if (files := len(attachments_of(whole)) - len(attachments_of(part))) or clipped:
            yield brief(thread, entry) | {"clipped": clipped, "files": files}


def _sizes(receipt: Json, index: int) -> Json:
    """A plan has the `tokens` of each part only for its last request.

    `cut` is why the request was built afresh, or None if it was not. It is False if nobody can tell: a turn's first
    plan may come from the turn before, and a receipt names only the turn's last cut.
    """
    plans = [plan for plan in receipt["sent"] if plan["requests"]]
    marks = [(plan, mark) for plan in plans for mark in plan["requests"]]
    plan, mark = marks[index]
    tokens = plan["tokens"] if mark is plan["requests"][-1] else None
    if index == 0:
        cut = receipt.get("cut") if len(plans) == 1 else False
    else:
        cut = plan["reason"] if mark is plan["requests"][0] else None
    return {"request": index, "requests": len(marks), "messages": mark["messages"], "tokens": tokens, "cut": cut}


def _linked(viewer: Viewer, sql: Sql, thread_id: str, message_id: str) -> Json | None:
    thread = viewer.find(sql, thread_id)
    entry = thread and transcript.by_id(sql, thread, message_id)
    return brief(thread, entry) if thread and entry else None
