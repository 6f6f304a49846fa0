"""Threads and memories as text and as JSON, for the chat and the command alike."""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

from langchain_core.messages import BaseMessage

from earmark.cli.terminal import one_line
from earmark.context.task import FIELDS, task_lines
from earmark.errors import NotFoundError, UsageError
from earmark.facts.revisions import holds_at
from earmark.text.messages import calls_of, role_of, text_of
from earmark.types import Fact, Preference, Task, Thread
from earmark.user import UserMemory

_SHORT_ID = 8
_MIN_PREFIX = 4
_SOURCES = {
    "user": "said",
    "model": "noted by the model",
    "tool": "saved by a tool",
    "client": "saved by a client",
    "imported": "imported",
}


def remembered(text: str, *, lasting: bool) -> str:
    return f"Remembered{'' if lasting else ' for this thread'}: {one_line(text, 200)}"


def moment(text: str) -> datetime:
    """A date means the end of that day. Local time, unless the text names an offset."""
    with suppress(ValueError, OverflowError, OSError):
        return datetime.combine(date.fromisoformat(text), time.max).astimezone()
    with suppress(ValueError, OverflowError, OSError):
        return datetime.fromisoformat(text).astimezone()
    raise UsageError(f"{one_line(text, 40)!r} is not a date: write it like 2026-03-14 or 2026-03-14T09:30")


def _when(value: datetime | None) -> str:
    with suppress(ValueError, OverflowError, OSError):
        value = value and value.astimezone()
    return f"{value:%Y-%m-%d %H:%M}" if value else "undated"


def label(thread: Thread) -> str:
    """What to type to get the thread: its name, else the start of its id."""
    return thread.name or (thread.id[:_SHORT_ID] if len(thread.id) > 4 * _SHORT_ID else thread.id)


def find_thread(user: UserMemory, wanted: str) -> Thread:
    """By name, by id, or by the start of an id."""
    try:
        return user.thread(wanted)
    except NotFoundError:
        found = [each for each in user.threads() if len(wanted) >= _MIN_PREFIX and each.id.startswith(wanted)]
        if not found:
            raise
    if len(found) > 1:
        raise UsageError(f"{len(found)} threads have an id that starts with {wanted!r}: give more of it")
    return found[0]


def as_json(value: object) -> str:
    """ASCII only, so that no stored text can act on a terminal."""
    return json.dumps(value, indent=2, default=_plain)


def _plain(value: Any) -> object:
    if isinstance(value, date):
        return value.isoformat()
    return f"{value:f}" if isinstance(value, Decimal) else asdict(value)


def columns(rows: Sequence[Sequence[str]], indent: str = "") -> str:
    cells = [[one_line(cell) for cell in row] for row in rows]
    widths = [min(40, max(map(len, column))) for column in zip(*cells, strict=True)]
    return "\n".join((indent + "  ".join(map(str.ljust, row, widths))).rstrip() for row in cells)


def thread_table(threads: Sequence[Thread], *, current: str | None = None) -> str:
    """The chat, which gives its `current` thread, has no use for whole ids."""
    if not threads:
        return "No threads yet."
    headings = ["THREAD"] if current else ["ID", "NAME"]
    rows = [[*headings, "LAST USED", "MESSAGES", "BEGINS"]]
    for each in threads:
        names = [label(each) + (" *" if each.id == current else "")] if current else [each.id, each.name or "-"]
        title = ("" if each.scope == "user" else "(incognito) ") + each.title
        rows.append([*names, _when(each.updated), str(each.messages), one_line(title, 40)])
    return columns(rows)


def tasks_text(tasks: Iterable[Task], user: UserMemory) -> str:
    lines = []
    for task in tasks:
        lines.append(one_line(f"Thread {label(user.thread(task.thread_id))}, changed {_when(task.updated)}"))
        lines += [f"  {one_line(line)}" for line in task_lines({key: getattr(task, key) for key in FIELDS})]
    return "\n".join(lines)


def transcript_text(messages: Iterable[BaseMessage], width: int | None = None) -> str:
    lines = []
    for message in messages:
        calls = [f"[{call['name']} {json.dumps(call['args'], ensure_ascii=False)}]" for call in calls_of(message)]
        text = " ".join(filter(None, [text_of(message), *calls]))
        # Indented, so that a message cannot pass for another speaker's.
        lines.append(f"{role_of(message)}: " + (one_line(text, width) if width else text.replace("\n", "\n  ")))
    return "\n".join(lines)


def selected(records: Iterable[Fact | Preference], at: datetime | None, *, history: bool) -> list[Fact | Preference]:
    """Those that held `at` a time or hold now; with `history`, also those they replaced."""
    if history:
        return [each for each in records if at is None or each.time is None or each.time <= at]
    return [each for each in records if holds_at(each, at)]


def memory_text(records: Sequence[Fact | Preference], threads: Iterable[Thread]) -> str:
    labels = {each.id: label(each) for each in threads}
    preferences = sorted((each for each in records if isinstance(each, Preference)), key=lambda each: each.key)
    facts: dict[str, list[Fact]] = {}
    for fact in (each for each in records if isinstance(each, Fact)):
        facts.setdefault(fact.id, []).append(fact)
    lines = ["Preferences"] if preferences else []
    for each in preferences:
        reach = f" (this {each.source} only)" if each.source in ("thread", "project") else ""
        lines += [f"  {one_line(f'{each.key} = {each.value}')}{reach}", f"      {_origin(each, labels)}"]
    lines += ["Facts"] if facts else []
    for fact in (fact for revisions in facts.values() for fact in revisions):
        place = f"id {fact.id}, on {' and '.join(fact.about)}" + (f", until {fact.expires}" if fact.expires else "")
        lines += [f"  {one_line(fact.text)}", f"      {one_line(place)}, {_origin(fact, labels)}"]
    return "\n".join(lines) or "Nothing is remembered."


def _origin(record: Fact | Preference, labels: Mapping[str, str]) -> str:
    how = _SOURCES.get(record.source, "said" if record.quote else "saved")
    text = f"{how} {_when(record.time)}"
    if record.thread_id:
        text += f" in thread {labels.get(record.thread_id, record.thread_id)}"
    if record.until:
        text += f", ended {_when(record.until)}" + (f" ({record.ended})" if isinstance(record, Fact) else "")
    if record.quote and not (isinstance(record, Fact) and record.quote == record.text):
        text += f': "{record.quote}"'
    return one_line(text)
