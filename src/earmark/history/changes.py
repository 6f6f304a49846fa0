"""A thread's state as the sum of its changes, so that it can be taken back to any point."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from earmark.context.task import FIELDS
from earmark.history.redact import Needle
from earmark.types import Change, Json


def blank() -> Json:
    """`start` is the position where the window begins; the summary covers the positions before `folded`."""
    return {"summary": "", "task": {}, "pins": [], "system": [], "cursor": {"start": 0, "folded": 0}}


def total(changes: Iterable[Change]) -> Json:
    state = blank()
    for change in changes:
        state.update(change.state)
    return state


def difference(before: Json, state: Mapping[str, Any]) -> Json:
    before = {**blank(), **before}
    after = {key: state[key] for key in before if key in state}
    if "cursor" in after:
        after["cursor"] = {key: after["cursor"].get(key, 0) for key in before["cursor"]}
    return {key: value for key, value in after.items() if value != before[key]}


def rewound(changes: Sequence[Change], position: int, *, keep_manual: bool) -> list[Change]:
    """The changes as they stood at `position`, with later manual edits of pins and task made again if asked."""
    kept = [change for change in changes if change.position <= position]
    state = before = total(kept)
    for change in changes[len(kept) :]:
        after = before | change.state
        if change.manual and keep_manual:
            state = _with_edit(state, before, after)
        before = after
    redone = difference(total(kept), state)
    return [*kept, Change(position, True, redone)] if redone else kept


def _with_edit(state: Json, before: Json, after: Json) -> Json:
    """Do to the state's pins and task what turned `before` into `after`."""
    unpinned = set(before["pins"]) - set(after["pins"])
    pinned = [pin for pin in after["pins"] if pin not in before["pins"] + state["pins"]]
    cleared = before["task"].keys() - after["task"].keys()
    edited = {key: value for key, value in after["task"].items() if value != before["task"].get(key)}
    return state | {
        "pins": [pin for pin in state["pins"] if pin not in unpinned] + pinned,
        "task": {key: value for key, value in state["task"].items() if key not in cleared} | edited,
    }


def without(changes: Sequence[Change], needle: Needle, turns: Sequence[range]) -> tuple[list[Change], dict[str, int]]:
    """The changes with a forgotten text taken out, and a count by place. `turns` are the positions that held it.

    A summary of those messages, or task notes written beside them, may paraphrase the text, so they go whole.
    """
    dropped: dict[str, list[object]] = {"summaries": [], "task": [], "pins": [], "instructions": []}
    result: list[Change] = []
    state, last_clean = blank(), blank()

    def drop(place: str, values: Iterable[object]) -> None:
        for value in values:
            if value not in dropped[place]:
                dropped[place].append(value)

    for change in changes:
        previous, state = state, state | change.state
        clean = dict(state)
        covers_text = turns and state["summary"] and state["cursor"]["folded"] > turns[0].start
        # Each summary builds on the one before it, so all that follow a dropped one go too.
        if dropped["summaries"] or covers_text or needle.found_in(state["summary"]):
            drop("summaries", [state["summary"]])
            clean["summary"] = last_clean["summary"]
            clean["cursor"] = state["cursor"] | {"folded": last_clean["cursor"]["folded"]}
        is_beside_text = not change.manual and any(change.position - 1 in turn for turn in turns)
        drop("task", _parts_to_drop(state["task"], previous["task"] if is_beside_text else state["task"], needle))
        drop("pins", filter(needle.found_in, state["pins"]))
        drop("instructions", filter(needle.found_in, state["system"]))
        clean["task"] = _task_without(state["task"], dropped["task"])
        clean["pins"] = [pin for pin in state["pins"] if pin not in dropped["pins"]]
        clean["system"] = needle.scrubbed(state["system"])
        if changed := difference(last_clean, clean):
            result.append(Change(change.position, change.manual, changed))
        last_clean = clean
    return result, {place: len(values) for place, values in dropped.items()}


def _parts_to_drop(task: Json, before: Json, needle: Needle) -> Iterator[tuple[str, object]]:
    """The fields that hold the text, and those that differ from `before`, which may retell it.

    Notes go line by line, since each change adds lines and carries the earlier ones along.
    """
    for key, value in task.items():
        if key == "notes" and isinstance(value, str):
            lines, old = value.splitlines(), str(before.get(key, "")).splitlines()
            across_lines = needle.found_in(value) and not any(map(needle.found_in, lines))
            yield from ((key, line) for line in lines if across_lines or line not in old or needle.found_in(line))
        elif key != "taken_over":  # It holds only digests.
            # The last result is a copy, not a retelling. But a cut in it may have fallen inside the text.
            retells = str(value).endswith("[…]") if key.startswith("last_") else True
            holds = needle.scrubbed(value, free_form=key != "steps") is not value
            own_key = key not in (*FIELDS, "last_tool", "last_result") and needle.found_in(key)
            if holds or own_key or (retells and value != before.get(key)):
                yield key, value


def _task_without(task: Json, parts: Sequence[object]) -> Json:
    kept = {key: value for key, value in task.items() if (key, value) not in parts}
    lines = kept["notes"].splitlines() if isinstance(kept.get("notes"), str) else []
    left = [line for line in lines if ("notes", line) not in parts]
    if lines and not left:
        del kept["notes"]
    elif left != lines:
        kept["notes"] = "\n".join(left)
    return kept
