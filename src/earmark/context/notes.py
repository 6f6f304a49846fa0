"""What a turn's note must say: only what the request does not show already. Most turns need none."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import cast

from earmark.context import prompt
from earmark.context.layout import Material
from earmark.context.plan import Note, Plan, PreferenceRef, Sources, TaskRef, checksum, fact_id, fact_ref, refs
from earmark.types import Fact, Json

BY_HAND = ("api", "client", prompt.SHARED)
_LEAST_TASK_TOKENS = 90  # Its heading, and a goal.


def compact(note: Note) -> Note:
    """Without its empty keys."""
    return cast(Note, {key: value for key, value in note.items() if value or key == "at"})


def without_last_result(task: Json) -> Json:
    return {key: value for key, value in task.items() if key not in ("last_tool", "last_result")}


def _preferences_shown(plan: Plan) -> dict[str, PreferenceRef]:
    latest = {ref["key"]: ref for ref in refs(plan["notes"], "preferences")}
    return {key: ref for key, ref in latest.items() if "checksum" in ref}


def _task_shown(plan: Plan, sources: Sources) -> Json:
    shown = [note["task"][0] for note in plan["notes"] if "task" in note]
    return without_last_result(sources.tasks.get(shown[-1], {})) if shown else {}


def facts_shown(plan: Plan) -> list[str]:
    """Those that the request presents as true."""
    shown: dict[str, None] = {}
    for note in plan["notes"]:
        shown |= dict.fromkeys(note.get("facts", ()))
        for ref in note.get("replaced", ()):
            shown.pop(ref, None)
    return [*shown]


def shows_removed(plan: Plan, material: Material, sources: Sources, current: Mapping[str, Fact]) -> bool:
    """Whether the request shows something that was taken away or edited by hand. A note cannot take that back.

    `current` has the present value of each fact id that has one.
    """
    for ref in facts_shown(plan):
        now = current.get(fact_id(ref))
        if now is None or (fact_ref(now) != ref and now.source in BY_HAND):
            return True
    saved = {key for key, ref in _preferences_shown(plan).items() if not ("message" in ref or "value" in ref)}
    return (
        not saved <= {ref["key"] for ref in material.preferences}
        or not {*refs(plan["notes"], "pins")} <= {*map(checksum, material.pins)}
        or (bool(_task_shown(plan, sources)) and not without_last_result(material.task))
    )


def between_rounds(plan: Plan, material: Material) -> Note:
    """The model has seen its own tool calls, so only a preference that a tool changed is news."""
    shown, now = _preferences_shown(plan), {ref["key"]: ref for ref in material.preferences}
    changed = [ref for key, ref in now.items() if shown.get(key, {}).get("checksum") != ref["checksum"]]
    changed += [PreferenceRef(key=key) for key in shown if key not in now]
    return Note(preferences=changed, manner=material.manner if changed else [], last_round=material.last_round)


def for_turn(plan: Plan, material: Material, sources: Sources, current: Mapping[str, Fact]) -> Note:
    """Everything but new facts, pages and excerpts."""
    note = between_rounds(plan, material) | Note(offset=material.offset, refused=[*material.refused])
    note["forgot"] = material.forgot
    days = [each["today"] for each in plan["notes"] if "today" in each]
    if days[-1:] != [today := material.now.date().isoformat()]:
        note["today"] = today
    pinned = {*refs(plan["notes"], "pins")}
    note["pins"] = [ref for ref in map(sources.text, material.pins) if ref not in pinned]
    note["replaced"] = [ref for ref in facts_shown(plan) if fact_ref(current[fact_id(ref)]) != ref]
    if (task := without_last_result(material.task)) != _task_shown(plan, sources):
        note["task"] = [sources.task(task), plan["room"]["task"]]
    return note


def for_tasks(
    found: Sequence[tuple[str, Json, datetime]],
    plan: Plan,
    material: Material,
    sources: Sources,
    tokens: int,
    *,
    resumable: bool,
) -> Note:
    """Other threads' unfinished tasks, best first, each with its thread's id and the time when it last changed."""
    shown, listed = {ref["checksum"] for ref in refs(plan["notes"], "unfinished")}, list[TaskRef]()
    for thread_id, task, changed in found[: max(0, tokens) // _LEAST_TASK_TOKENS]:
        ref, day = sources.task(without_last_result(task)), changed.astimezone(material.now.tzinfo).date()
        if ref not in shown:
            shown.add(ref)
            share = max(tokens // len(found), _LEAST_TASK_TOKENS)
            listed.append(
                TaskRef(
                    thread_id=thread_id,
                    checksum=ref,
                    day=day.isoformat(),
                    days_ago=max(0, (material.now.date() - day).days),
                    resumable=resumable,
                    tokens=share,
                )
            )
    return Note(unfinished=listed)


def unshown(facts: Sequence[Fact], plan: Plan, said: set[str | None]) -> list[Fact]:
    """`said` has the ids of the request's messages. The model can read there what those taught."""
    shown = {*facts_shown(plan)}
    return [fact for fact in facts if fact_ref(fact) not in shown and fact.message_id not in said]
