"""Indexes a large message after it is stored, a little at a time. In one write, it would stall every other user."""

import time

from earmark.stores import threads, transcript
from earmark.stores.backend import Backend
from earmark.stores.index import passages, unindexed
from earmark.text.messages import full_text
from earmark.text.passages import parts_of
from earmark.types import Entry

_LARGE = 100_000  # Characters.
_WRITE = 200  # Passages in one transaction.
_PAUSE = 0.01  # Seconds between two, in which other writers get their turn.


def is_large(entry: Entry) -> bool:
    return len(full_text(entry.message)) > _LARGE


def index(backend: Backend, thread_id: str, position: int) -> None:
    """Any process can carry on where another has stopped."""
    with backend.read() as sql:
        thread = threads.find(sql, thread_id)
        if not (thread and (began := unindexed.progress(sql, thread, position))):
            return
        entry = transcript.at(sql, thread, position)
    parts = parts_of(entry, thread.key)
    while True:
        with backend.write(thread.user) as sql:
            now = unindexed.progress(sql, thread, position)
            if not now or now[0] != began[0]:  # It was finished elsewhere, or an undo, edit or forget has changed it.
                return
            done = now[1] + _WRITE
            passages.insert(backend, sql, thread, [(part, entry.lasting) for part in parts[now[1] : done]])
            if done >= len(parts):
                unindexed.remove(sql, thread, position, position + 1)
                return
        time.sleep(_PAUSE)
