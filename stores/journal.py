"""How a thread's summary, task and pins changed, and each turn's receipt.

With the transcript, this is enough to rebuild a thread's state at any point, however few checkpoints are kept.

A receipt stands at the position of its turn's request. A long job's is stored in parts, so that a step need not write
it all again. Each earlier part stands at the negative of a position within the turn.
"""

import json
from collections.abc import Iterator, Sequence

from earmark.stores.backend import Sql
from earmark.stores.threads import ThreadRow
from earmark.text.messages import dumps
from earmark.types import Change, Json

_LISTS = ("sent", "requests", "evicted", "clipped")  # What a part holds.
_PARTS = (  # Those of one turn.
    "thread = ? AND position < ? AND NOT EXISTS (SELECT 1 FROM receipts later"
    " WHERE later.thread = ? AND later.position > ? AND later.position <= -receipts.position)"
)


def changes(sql: Sql, thread: ThreadRow) -> list[Change]:
    rows = sql.rows("SELECT position, manual, state FROM changes WHERE thread = ? ORDER BY number", thread.key)
    return [Change(position, bool(manual), json.loads(state)) for position, manual, state in rows]


def newest_changes(sql: Sql, thread: ThreadRow) -> Iterator[Json]:
    """What each change set, newest first. They are read a page at a time, for a caller that stops early."""
    statement = "SELECT number, state FROM changes WHERE thread = ? AND number < ? ORDER BY number DESC LIMIT 32"
    before = 2**62
    while rows := sql.rows(statement, thread.key, before):
        yield from (json.loads(state) for _, state in rows)
        before = rows[-1][0]


def pins_set_by_hand(sql: Sql, thread: ThreadRow) -> set[str]:
    """The current pins that a manual change added. The others came from the model, or with a run's input."""
    statement = "SELECT manual, state FROM changes WHERE thread = ? AND state LIKE ? ORDER BY number"
    by_hand: dict[str, bool] = {}
    for manual, state in sql.rows(statement, thread.key, '%"pins":%'):
        by_hand = {pin: by_hand.get(pin, bool(manual)) for pin in json.loads(state).get("pins", by_hand)}
    return {pin for pin, manual in by_hand.items() if manual}


def add_change(sql: Sql, thread: ThreadRow, change: Change) -> None:
    sql.run(
        "INSERT INTO changes (thread, number, position, manual, state)"
        " VALUES (?, (SELECT COALESCE(MAX(number), 0) + 1 FROM changes WHERE thread = ?), ?, ?, ?)",
        *(thread.key, thread.key, change.position, int(change.manual), dumps(change.state)),
    )


def replace_changes(sql: Sql, thread: ThreadRow, replacement: Sequence[Change]) -> None:
    sql.run("DELETE FROM changes WHERE thread = ?", thread.key)
    for change in replacement:
        add_change(sql, thread, change)


def receipts(sql: Sql, thread: ThreadRow) -> dict[int, Json]:
    """By the position of the user's message, oldest first."""
    statement = "SELECT position, receipt FROM receipts WHERE thread = ? AND position >= 0 ORDER BY position"
    rows = sql.rows(statement, thread.key)
    return {position: whole(sql, thread, position, json.loads(receipt)) for position, receipt in rows}


def whole(sql: Sql, thread: ThreadRow, position: int, receipt: Json) -> Json:
    """The receipt with the parts that were set aside."""
    if "set_aside" not in receipt:
        return receipt
    rows = sql.rows(f"SELECT receipt FROM receipts WHERE {_PARTS} ORDER BY position DESC", *_of_turn(thread, position))
    parts = [*(json.loads(part) for (part,) in rows), receipt]
    joined = {key: [each for part in parts for each in part.get(key, ())] for key in _LISTS}
    joined["clipped"] = [*dict.fromkeys(joined["clipped"])]
    return {key: value for key, value in (receipt | joined).items() if key != "set_aside"}


def _of_turn(thread: ThreadRow, position: int) -> tuple[int, ...]:
    return thread.key, -position, thread.key, position


def last_receipt(sql: Sql, thread: ThreadRow) -> Json:
    """Without the parts that were set aside."""
    rows = sql.rows("SELECT receipt FROM receipts WHERE thread = ? ORDER BY position DESC LIMIT 1", thread.key)
    return dict(json.loads(rows[0][0])) if rows else {}


def receipt_at(sql: Sql, thread: ThreadRow, position: int) -> Json | None:
    rows = sql.rows("SELECT receipt FROM receipts WHERE thread = ? AND position = ?", thread.key, position)
    return whole(sql, thread, position, json.loads(rows[0][0])) if rows else None


def last_turn(sql: Sql, thread: ThreadRow) -> int | None:
    """The position of the last receipt."""
    position: int | None = sql.rows("SELECT MAX(position) FROM receipts WHERE thread = ?", thread.key)[0][0]
    return position


def clipped_ids(sql: Sql, thread: ThreadRow) -> set[str]:
    """The messages that any request clipped. Most receipts name none, and are passed over unparsed."""
    statement = "SELECT receipt FROM receipts WHERE thread = ? AND receipt NOT LIKE ?"
    rows = sql.rows(statement, thread.key, '%"clipped":[]%')
    return {id_ for (receipt,) in rows for id_ in json.loads(receipt)["clipped"]}


def put_receipt(sql: Sql, thread: ThreadRow, position: int, receipt: Json) -> None:
    """A whole receipt, in place of the turn's stored one and its parts."""
    sql.run(f"DELETE FROM receipts WHERE {_PARTS}", *_of_turn(thread, position))
    update_receipt(sql, thread, position, receipt)


def add_part(sql: Sql, thread: ThreadRow, position: int, part: Json) -> None:
    """`position` is that of a message within the turn. Taking that message back takes the part with it."""
    update_receipt(sql, thread, -position, part)


def update_receipt(sql: Sql, thread: ThreadRow, position: int, receipt: Json) -> None:
    sql.run(
        "INSERT INTO receipts (thread, position, receipt) VALUES (?, ?, ?)"
        " ON CONFLICT (thread, position) DO UPDATE SET receipt = excluded.receipt",
        *(thread.key, position, dumps(receipt)),
    )


def cut_receipts(sql: Sql, thread: ThreadRow, start: int) -> int:
    sql.run("DELETE FROM receipts WHERE thread = ? AND position < 0 AND position <= ?", thread.key, -start)
    return sql.changed("DELETE FROM receipts WHERE thread = ? AND position >= ?", thread.key, start)
