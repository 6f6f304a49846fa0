"""Brings an index that another release made up to this one's INDEX_VERSION, a little at a time.

The newest threads go first, and search uses the old passages of the others meanwhile. Progress is stored, so any
process can carry on.
"""

from collections import defaultdict

from earmark.stores import threads, transcript
from earmark.stores.backend import Backend, Sql
from earmark.stores.index import passages
from earmark.stores.index.passages import Owner
from earmark.stores.threads import ThreadRow
from earmark.text.passages import Passage, parts_of

_PAGE = 32  # Messages that are read at once.
_WRITE = 200  # The work of one transaction, so that other writers wait little.


def upgrade(backend: Backend, user: str, work: int) -> None:
    """Do about this much `work`, which counts each thread, message and passage that is looked at."""
    while work > 0:
        with backend.write(user) as sql:
            owner = passages.owner_of(sql, user)
            if not (owner and owner.stale):
                return
            owner = _advanced(backend, sql, user, passages.ensure_owner(sql, user), min(work, _WRITE))
            passages.save_progress(sql, owner)
        work -= _WRITE


def _advanced(backend: Backend, sql: Sql, user: str, owner: Owner, work: int) -> Owner:
    ids = passages.stale_threads(sql, user, owner, work + 1)
    for thread in filter(None, (threads.find(sql, id_) for id_ in ids)):
        stop = min(owner.stale_position, thread.size) if thread.key == owner.stale_thread else thread.size
        while stop > 0 and work > 0:
            start = max(0, stop - _PAGE)
            work -= _renew(backend, sql, owner, thread, start, stop)
            stop = start
        if work <= 0:
            return owner._replace(stale_thread=thread.key, stale_position=stop)
        work -= 1
    return owner._replace(stale_thread=0, stale_position=0)


def _renew(backend: Backend, sql: Sql, owner: Owner, thread: ThreadRow, start: int, stop: int) -> int:
    """Return the work that it took."""
    stored: dict[int, list[Passage]] = defaultdict(list)
    for passage in passages.between(sql, thread.key, start, stop):
        stored[passage.position].append(passage)
    work, cut_anew = stop - start, []
    for entry in transcript.between(sql, thread, start, stop):
        old, new = stored[entry.position], parts_of(entry, thread.key)
        work += len(new)
        if [*map(_extent, old)] == [*map(_extent, new)]:
            for before, after in zip(old, new, strict=True):
                if before != after._replace(id=before.id):
                    passages.revise(backend, sql, owner, before, after)
        else:
            passages.remove(backend, sql, thread, entry.position, entry.position + 1)
            cut_anew.append(entry)
    if cut_anew:
        passages.add(backend, sql, thread, cut_anew)
    return work


def _extent(passage: Passage) -> tuple[int, int, int]:
    """Passages that agree in this have the same text."""
    return passage.mark, passage.start, passage.stop
