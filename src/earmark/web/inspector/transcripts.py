"""One thread: its turns' sizes, what it holds now, and its messages a page at a time."""

import re
from collections.abc import Sequence

from langchain_core.messages import AIMessage, SystemMessage

from earmark.access import Namespace
from earmark.context.plan import checksum
from earmark.context.receipts import PARTS
from earmark.context.task import task_lines
from earmark.errors import NotFoundError
from earmark.facts import knowledge
from earmark.history import changes
from earmark.preferences import saved
from earmark.stores import journal, transcript
from earmark.stores.backend import Sql
from earmark.stores.threads import ThreadRow
from earmark.text.ids import checked_id
from earmark.text.messages import full_text
from earmark.types import Entry, Json
from earmark.web.inspector.exchanges import Exchange, exchanges
from earmark.web.inspector.turns import usage_of
from earmark.web.inspector.viewer import Viewing, about, brief, title_of

PAGE = 100
_PAGE_CHARS = 1500  # Of each message.


def thread(viewer: Viewing, thread_id: str) -> Json:
    """Each of `turns` is a position, a budget and the tokens of each part. `usage` and `cuts` are in the same order."""
    with viewer.reading(thread_id) as (sql, row):
        receipts = {
            at: each for at, each in journal.receipts(sql, row).items() if each.get("budget") and "tokens" in each
        }
        held = _held_by(sql, row)
    return about(row) | {
        "parts": PARTS,
        "turns": [
            [at, each["budget"], *(each["tokens"].get(part, 0) for part in PARTS)] for at, each in receipts.items()
        ],
        "usage": [*map(usage_of, receipts.values())],
        "cuts": [each.get("cut") for each in receipts.values()],
        "held": held,
        "file_name": _file_name(row),
    }


def _held_by(sql: Sql, thread: ThreadRow) -> Json:
    """`own` has the preferences and facts that no other thread knows."""
    state = changes.blank() | thread.state
    preferences = saved.current(sql, [Namespace(thread.user, "preferences", thread.id)])
    own = [vars(each) | {"text": f"{each.key}: {each.value}"} for each in preferences]
    own += [vars(each.fact) for each in knowledge.facts(sql, [Namespace(thread.user, "facts", thread.id)]).current]
    return {"summary": state["summary"], "task": task_lines(state["task"]), "pins": state["pins"], "own": own}


def _file_name(row: ThreadRow) -> str:
    """The checksum keeps apart two threads that have one title."""
    words = re.sub(r"[\W_]+", "-", title_of(row).lower())[:40].strip("-")
    return f"earmark-{words or 'thread'}-{checksum(row.id)}.json"


def page(viewer: Viewing, thread_id: str, position: int | None = None, message_id: str | None = None) -> Json:
    """The page that holds a position or a message, or else the last. Each message is marked with where it is."""
    with viewer.reading(thread_id) as (sql, row):
        if message_id is not None:
            position = _entry(sql, row, message_id).position
        last = max(0, row.size - 1)
        position = last if position is None else min(max(0, position), last)
        start = position - position % PAGE
        last_turn, clipped = journal.last_turn(sql, row), journal.clipped_ids(sql, row)
        latest = [] if last_turn is None else exchanges(sql, row, last_turn, last_turn + 1)
        shown = exchanges(sql, row, start, start + PAGE)
    has_run = bool(latest or viewer.database.checkpointer.count(row.id))
    cursor = (changes.blank() | row.state)["cursor"]
    messages = [
        brief(row, entry, _PAGE_CHARS)
        | {"place": _place(entry, cursor, latest), "clipped": entry.message.id in clipped}
        | {"checksum": checksum(full_text(entry.message))}  # So that the page sees a change beyond the text shown.
        | _in_turn(entry, exchange, has_run=has_run)
        for exchange in shown
        for entry in exchange.entries
        if start <= entry.position < start + PAGE
    ]
    return {"start": start, "size": PAGE, "total": row.size, "position": position, "messages": messages}


def whole_text(viewer: Viewing, thread_id: str, message_id: str) -> str:
    with viewer.reading(thread_id) as (sql, row):
        return full_text(_entry(sql, row, message_id).message)


def _entry(sql: Sql, row: ThreadRow, message_id: str) -> Entry:
    if (entry := transcript.by_id(sql, row, checked_id(message_id, "a message's id"))) is None:
        raise NotFoundError("this thread has no message with that id")
    return entry


def _place(entry: Entry, cursor: Json, latest: Sequence[Exchange]) -> str:
    """`latest` has the last turn that ran. Its request stays in the window, however much of the turn has left."""
    if isinstance(entry.message, SystemMessage):
        return "system"
    if not latest or entry.position > latest[0].end:
        return "unseen"
    if entry.position >= cursor["start"] or entry.position == latest[0].position:
        return "window"
    return "summarized" if entry.position < cursor["folded"] else "dropped"


def _in_turn(entry: Entry, exchange: Exchange, *, has_run: bool) -> Json:
    """`turn` is the position of the receipt that explains it, and `request` the one of the turn's that it answers.

    A thread where no turn has run needs no `flag`.
    """
    receipt = exchange.receipt
    request = next((index for index, each in enumerate(exchange.replies) if each is entry), None)
    added = isinstance(entry.message, AIMessage) and request is None
    explained = receipt is not None and not added and entry.position <= exchange.end
    flag = None
    if has_run and (added or entry is exchange.unanswered):
        flag = "added" if added else "no reply"
    elif receipt and entry.position == exchange.end:
        flag = receipt.get("ending")
    return {"turn": exchange.position if explained else None, "request": request, "flag": flag}
