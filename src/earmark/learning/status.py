"""What a person can see of learning: what waits and why, what came of it, and what it costs."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from earmark.access import Access
from earmark.database import Database
from earmark.facts import knowledge
from earmark.learning import batches, timing
from earmark.learning.reader import INSTRUCTIONS, SCHEMA
from earmark.stores import queue, threads, transcript
from earmark.stores.backend import Sql
from earmark.stores.queue import Queued
from earmark.text.messages import dumps, text_of
from earmark.text.tokens import count_text
from earmark.types import Excerpt, Learning

_LISTED, _SHOWN_CHARS = 100, 300


def status(database: Database, owner: str) -> Learning:
    reader = database.learners.reader(owner)
    with database.backend.read() as sql:
        rows, progress = queue.waiting(sql, owner), queue.progress(sql, owner)
        unread, refused = [*_excerpts(sql, rows[: -_LISTED - 1 : -1])], queue.refusals(sql, owner)
        records = knowledge.facts(sql, [Access(owner).writes("facts")]).records
    why: str | None
    if not rows:
        why = None
    elif reader is None:
        for_model = any(each.for_model for each in rows)
        why = "no chat model is at hand to read them" if for_model else "the local models have not been downloaded yet"
    else:
        minutes = timing.IDLE_SECONDS // 60
        usual = f"a batch starts at {timing.BATCH_MESSAGES} messages, in a new thread, or after {minutes} idle minutes"
        why = progress.error or usual
    learned = [each.fact for each in reversed(records) if each.fact.source in ("model", "user")][:_LISTED]
    cost = progress.calls, progress.input_tokens, progress.output_tokens
    return Learning(reader.name if reader else "local", len(rows), why, unread, learned, refused, *cost)


def _excerpts(sql: Sql, rows: Sequence[Queued]) -> Iterator[Excerpt]:
    for row in rows:
        if thread := threads.find(sql, row.thread_id):
            entry = transcript.at(sql, thread, row.position)
            text = text_of(entry.message)[:_SHOWN_CHARS]
            yield Excerpt(text, str(entry.message.id), thread.id, entry.time, "user", entry.message.name)


class Estimate(NamedTuple):
    messages: int = 0
    calls: int = 0
    input_tokens: int = 0


def estimate(database: Database, owners: Sequence[str]) -> Estimate:
    """About what it will take a chat model to read the messages that wait."""
    messages, sizes = 0, list[int]()
    for owner in owners:
        if reader := database.learners.reader(owner):
            with database.backend.quick_read() as sql:
                rows = queue.waiting(sql, owner)
            messages += len(rows)
            for batch in batches.split(rows, batches.batch_tokens(reader.window)):
                size = sum(each.size for each in batch)
                sizes.append(size + batches.known_tokens(size, reader.window))
    return Estimate(messages, len(sizes), sum(sizes) + len(sizes) * count_text(INSTRUCTIONS + dumps(SCHEMA)))
