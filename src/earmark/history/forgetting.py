"""Removing a text, a thread or a user from everywhere."""

import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress

from earmark import log
from earmark.access import namespaces, project_of
from earmark.database import Database
from earmark.errors import BusyError, NotFoundError, UsageError
from earmark.facts import saving
from earmark.facts.taken_back import TakenBack
from earmark.history import edits
from earmark.history.redact import Needle
from earmark.history.sweeping import Sweep
from earmark.learning import timing
from earmark.search.withdrawn import withdrawn_results
from earmark.stores import lines, owners, places, queue, threads, transcript
from earmark.stores.backend import Sql
from earmark.stores.checkpoints.saver import thread_config
from earmark.stores.threads import ThreadRow
from earmark.text.messages import calls_of, text_of

_MAX_ROUNDS, _EXAMPLES = 20, 20

_Versions = dict[int, object]  # By a thread's key.


class Removed(dict[str, int]):
    """How many items went, by place; a place with none is left out.

    `matches` shows the first few, as (place, text), after a dry run. `remaining` says what could not be removed or
    wiped from the disk, and why, or is None.
    """

    def __init__(self) -> None:
        super().__init__()
        self.matches: list[tuple[str, str]] = []
        self.remaining: str | None = None

    def __missing__(self, place: str) -> int:
        return 0


def removed(counts: Iterable[tuple[str, int]]) -> Removed:
    result = Removed()
    result.update((place, count) for place, count in counts if count)
    return result


def purged(database: Database, result: Removed) -> Removed:
    """Wipe the disk. One call serves any number of deletions before it."""
    reasons = [result.remaining, database.backend.purge(removed=bool(result))]
    result.remaining = "; ".join(filter(None, reasons)) or None
    if result.remaining:
        warnings.warn(result.remaining, RuntimeWarning, stacklevel=3)
    return result


def forget(database: Database, user: str, text: str, *, dry_run: bool, examples: int | None = _EXAMPLES) -> Removed:
    """Each thread is rewritten whole or not at all, so running this again finishes an interrupted run."""
    preview = Sweep(database, Needle(text), apply=False, left={}, examples=examples if dry_run else 0)
    clean = _search_threads(preview, _threads(database, user, to_change=not dry_run))
    result = _report(preview, user) if dry_run else _remove(preview, user, text, clean)
    result.remaining = "; ".join(_out_of_reach(database, user, preview.needle)) or None
    return result if dry_run else purged(database, result)


def _search_threads(preview: Sweep, owned: list[ThreadRow]) -> _Versions:
    """Search without waiting for any turn. Return the versions of the threads that do not hold the text."""
    clean: _Versions = {}
    for thread in owned:
        before = preview.counts.total()
        with suppress(NotFoundError), preview.database.reading(thread.user, thread.id) as (sql, thread):
            preview.thread(sql, thread)
            if preview.counts.total() == before:
                clean[thread.key] = _version(preview.database, thread)
    return clean


def _report(preview: Sweep, user: str) -> Removed:
    """Finish a dry run. Facts and preferences are shown first."""
    in_threads, preview.matches = preview.matches, []
    with preview.database.backend.read() as sql:
        for owner in owners.with_projects(sql, user):
            preview.lasting(sql, owner)
    result = removed(preview.counts.items())
    result.matches = [*preview.matches, *in_threads][: preview.examples]
    return result


def _remove(preview: Sweep, user: str, text: str, clean: _Versions) -> Removed:
    database = preview.database
    for owner in _owners(database, user):  # First, so that an import that runs meanwhile adds no copy.
        with database.backend.write(owner) as sql:
            TakenBack(sql, owner).note_text(text, queue.next_said(sql, owner, database.now()))
    # While this waits for one thread, a turn in another may recall the text and repeat it. That is over once a
    # round finds nothing that a turn could have recalled.
    sweep = Sweep(database, preview.needle, apply=True, left=preview.left)
    if all(_round(sweep, user, clean) for _ in range(_MAX_ROUNDS)):
        raise BusyError("the text keeps coming back in new turns: stop this user's chats, then forget it again")
    result = removed(sweep.counts.items())
    log.event("forget", user, None, **result)
    return result


def _out_of_reach(database: Database, user: str, needle: Needle) -> Iterator[str]:
    if held := [id_ for id_ in _other_graphs(database, user) if needle.found_in(database.checkpointer.contents(id_))]:
        yield _left_in(held)
    for name in filter(needle.found_in, map(project_of, _owners(database, user))):
        yield f"the name of the project {name!r} holds it, and stays until that project is erased"


def _round(sweep: Sweep, user: str, clean: _Versions) -> bool:
    """Return whether the text was anywhere but in checkpoints, which no other thread reads."""
    database = sweep.database
    before = sweep.counts.total() - sweep.counts["checkpoints"]
    _sweep_lasting(sweep, user)
    for thread in _threads(database, user):
        # A clean thread is waited for too: its running turn may have the text in its prompt.
        with suppress(NotFoundError), database.locks.hold(thread.id):
            with database.reading(thread.user, thread.id) as (_, thread):
                if clean.get(thread.key) == _version(database, thread):
                    continue
            with database.writing(thread.user, thread.id) as (sql, thread):
                sweep.thread(sql, thread)
                clean[thread.key] = _version(database, thread)
    _sweep_lasting(sweep, user)  # Again, for what those turns have saved.
    return sweep.counts.total() - sweep.counts["checkpoints"] > before


def _sweep_lasting(sweep: Sweep, user: str) -> None:
    for owner in _owners(sweep.database, user):
        with sweep.database.backend.write(owner) as sql:
            sweep.lasting(sql, owner)


def _version(database: Database, thread: ThreadRow) -> object:
    """It differs after any turn, edit or undo."""
    return thread, database.checkpointer.latest_id(thread.id)


def _owners(database: Database, user: str) -> list[str]:
    with database.backend.read() as sql:
        return owners.with_projects(sql, user)


def _threads(database: Database, user: str, *, to_change: bool = True) -> list[ThreadRow]:
    """The user's and their projects'."""
    with database.backend.read() as sql:
        owned = [thread for owner in owners.with_projects(sql, user) for thread in threads.of_user(sql, owner)]
    if to_change:
        for thread in owned:
            database.locks.check_outside(thread.id)
    return owned


def _other_graphs(database: Database, user: str) -> dict[str, bool]:
    """The threads of the application's own graphs that ran with this user_id, and whether they ran with no other."""
    with database.backend.read() as sql:
        found = [(id_, unicodedata.normalize("NFC", each)) for id_, each in database.backend.other_graphs(sql)]
    shared = {id_ for id_, each in found if each != user}
    return {id_: id_ not in shared for id_, each in found if each == user}


def _left_in(thread_ids: list[str]) -> str:
    listed = ", ".join(map(repr, sorted(thread_ids)[:_EXAMPLES])) + (", …" if len(thread_ids) > _EXAMPLES else "")
    return (
        f"your own graph's checkpoints still hold it, in {listed}: delete those threads with"
        " memory.checkpointer.delete_thread, then run this again"
    )


def delete_thread(
    database: Database, user: str, thread_id: object, *, keep_learned: bool = False, idle_since: float | None = None
) -> Counter[str]:
    """What it taught goes too, since that quotes it, unless `keep_learned`. Call `purged` afterwards.

    With `idle_since`, a thread that has been used since that time is left alone.
    """
    timing.honour_forgets(database, user, str(thread_id))
    with database.editing(user, thread_id) as (sql, thread):
        if idle_since is not None and thread.updated >= idle_since:
            return Counter()
        said = {text_of(each.message) for each in transcript.latest(sql, thread, "user", lines.KEPT)}
        typed = [number for number, line in lines.of_user(sql, user).items() if line.strip() in said]
        lines.delete(sql, typed)
        if keep_learned:
            counts = Counter(passages=database.search.remove(sql, thread, 0, thread.size))
        else:
            edits.note_gone(database, sql, thread, 0, from_files=False)
            counts = Counter(edits.cut(database, sql, thread, 0, keep_manual=False))
        queue.drop_refusals_and_error(sql, user)
        counts.update(_clear_facts(sql, user, thread.id), threads=1, line_history=len(typed))
        counts["checkpoints"] = database.checkpointer.clear(thread.id)
        return counts + places.delete_thread(database.backend, sql, thread)


def blank_withdrawn_results(database: Database, user: str) -> None:
    """Blank, in all the user's threads, the stored results of `recall` that quote what has gone.

    A thread that is busy does so itself, in its next turn.
    """
    owned = _threads(database, user, to_change=False)
    with database.backend.read() as sql:
        holders = [thread for thread in owned if withdrawn_results(sql, thread)]
    for thread in holders:
        with suppress(BusyError, NotFoundError, UsageError), database.editing(thread.user, thread.id) as (sql, thread):
            for entry, blank in withdrawn_results(sql, thread):
                edits.overwrite(database, sql, thread, entry, blank)
            if _is_at_rest(database, sql, thread):
                edits.restart(database, sql, thread)


def _is_at_rest(database: Database, sql: Sql, thread: ThreadRow) -> bool:
    """Whether its last turn is over. A run that is paused or has failed needs its checkpoints to go on."""
    last = transcript.between(sql, thread, thread.size - 1, thread.size)
    saved = database.checkpointer.get_tuple(thread_config(thread.id))
    is_answered = all(each.message.type == "ai" and not calls_of(each.message) for each in last)
    return is_answered and not (saved and saved.pending_writes)


def erase(database: Database, user: str) -> Removed:
    _threads(database, user)  # A call from one of the user's own tools is refused before anything changes.
    counts, found = Counter[str](), dict[str, None]()
    # A thread may begin meanwhile, and recall what is not yet deleted. That is over once a round finds no thread.
    for _ in range(_MAX_ROUNDS):
        found |= dict.fromkeys(_owners(database, user))  # A project may be known only by threads that have just gone.
        if not sum(_erase_owner(database, owner, counts) for owner in found):
            break
    else:
        raise BusyError("this user keeps beginning new threads: stop their chats, then erase again")
    others = _other_graphs(database, user)
    for thread_id in filter(others.get, others):
        counts["checkpoints"] += database.checkpointer.clear(thread_id)
    result = removed(counts.items())
    if shared := [thread_id for thread_id, is_theirs_alone in others.items() if not is_theirs_alone]:
        result.remaining = _left_in(shared)
    log.event("erase", user, None, **result)
    return purged(database, result)


def _erase_owner(database: Database, owner: str, counts: Counter[str]) -> int:
    """Delete the owner's threads, and return how many there were. If there are none, delete all the rest."""
    with database.backend.write(owner) as sql:
        counts += _clear_facts(sql, owner, None)  # First, so that no thread has to search them for what it taught.
        if not (owned := threads.of_user(sql, owner)):
            counts += places.delete_user(database.backend, sql, owner)
            database.search.erase_user(sql, owner)
    for thread in owned:
        with suppress(NotFoundError):
            counts += delete_thread(database, owner, thread.id)
    return len(owned)


def _clear_facts(sql: Sql, user: str, thread_id: str | None) -> Counter[str]:
    return Counter({each.category: saving.clear(sql, each) for each in namespaces(user, thread_id)})
