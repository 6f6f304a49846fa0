"""Looks up what a plan's references stand for."""

from collections.abc import Mapping, Sequence
from typing import Any

from earmark.access import Access
from earmark.context.layout import as_shown
from earmark.context.notes import without_last_result
from earmark.context.plan import QUOTING, ExcerptRef, Plan, PreferenceRef, Sources, TaskRef, fact_id, refs
from earmark.facts import views
from earmark.facts.records import Facts
from earmark.learning.stated import read_stated
from earmark.preferences import saved
from earmark.preferences.precedence import resolved
from earmark.preferences.specs import sifted
from earmark.stores import journal, threads, transcript
from earmark.stores.backend import Sql
from earmark.stores.threads import ThreadRow
from earmark.text.messages import full_text, is_quotable, role_of, text_of
from earmark.types import Excerpt, Fact


def look_up(sql: Sql, thread: ThreadRow, access: Access, facts: Facts, plan: Plan, sources: Sources) -> dict[str, Fact]:
    """Add to `sources` what it lacks, as far as `access` may read it. Return the current value of each fact."""
    notes = plan["notes"]
    _preferences(sql, thread, access, [*refs(notes, "preferences", "manner")], sources)
    _excerpts(sql, thread, access, [*refs(notes, *QUOTING)], sources)
    _unfinished(sql, access, [*refs(notes, "unfinished")], sources)
    texts = {*plan["system"], *plan["pins"], *refs(notes, "pins")}
    texts |= {note["summary"][0] for note in notes if "summary" in note}
    tasks = {note["task"][0] for note in notes if "task" in note}
    changes = journal.newest_changes(sql, thread)  # Read back only until all of these have been found.
    while not (texts <= sources.texts.keys() and tasks <= sources.tasks.keys()):
        if (change := next(changes, None)) is None:
            break
        keep_state(change, sources)

    for ref in refs(notes, "names", "pages"):
        if view := views.view_of(ref, facts):
            sources.text(views.text_of(facts, view))
    current = {}
    for record in filter(None, map(facts.get, {*map(fact_id, refs(notes, "facts", "replaced"))})):
        for fact in record.values:
            sources.fact(as_shown(record.namespace, fact))
        if record.is_current:
            current[record.id] = record.shown
    return current


def keep_state(state: Mapping[str, Any], sources: Sources) -> None:
    for text in (*state.get("system", ()), *state.get("pins", ()), state.get("summary", "")):
        sources.text(text)
    if task := state.get("task"):
        sources.task(task)
        sources.task(without_last_result(task))


def _unfinished(sql: Sql, access: Access, wanted: Sequence[TaskRef], sources: Sources) -> None:
    for ref in wanted:
        thread = threads.find(sql, ref["thread_id"])
        if thread and thread.user in access.owners and thread.scope == "user":
            for change in journal.newest_changes(sql, thread):
                if sources.task(without_last_result(change.get("task", {}))) == ref["checksum"]:
                    break


def _preferences(
    sql: Sql, thread: ThreadRow, access: Access, wanted: Sequence[PreferenceRef], sources: Sources
) -> None:
    for ref in wanted:
        if "value" in ref:
            sources.preference(ref["key"], ref["value"])
    missing = [ref for ref in wanted if "checksum" in ref and ref["checksum"] not in sources.preferences]
    if not missing:
        return
    specs = saved.specs(sql)
    for entry in transcript.by_ids(sql, thread, [ref["message"] for ref in missing if "message" in ref]):
        for _, key, value in sifted(specs, read_stated(text_of(entry.message)).preferences)[0]:
            sources.preference(key, value)
    for namespace in access.reads("preferences"):
        for each in saved.history(sql, namespace):
            if standard := resolved(specs, [each]).get(each.key):
                sources.preference(each.key, standard["value"])


def _excerpts(sql: Sql, own: ThreadRow, access: Access, wanted: Sequence[ExcerptRef], sources: Sources) -> None:
    by_thread: dict[str | None, list[ExcerptRef]] = {}
    for ref in wanted:
        by_thread.setdefault(ref["thread_id"], []).append(ref)
    for thread_id, listed in by_thread.items():
        thread = own if thread_id is None else threads.find(sql, thread_id)
        # An imported receipt may name anybody's thread.
        if thread is None or not (thread is own or thread.user in access.owners):
            continue
        entries = {each.message.id: each for each in transcript.by_ids(sql, thread, [r["message_id"] for r in listed])}
        for ref in listed:
            if (entry := entries.get(ref["message_id"])) and (is_quotable(entry) or thread is own):
                (start, stop), message = ref["span"], entry.message
                place = ref["message_id"], thread.id, entry.time, role_of(message), message.name
                sources.excerpt(Excerpt(full_text(message)[start:stop], *place, start=start), own.id)
