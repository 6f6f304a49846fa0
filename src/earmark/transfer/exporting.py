"""Writing a user or a thread to a file. docs/import-export.md describes the format."""

import json
import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

from earmark import access
from earmark.context.receipts import relinked
from earmark.database import Database, owned
from earmark.errors import StorageError, UsageError
from earmark.facts import knowledge
from earmark.facts.revisions import REMOVED
from earmark.history import edits
from earmark.preferences import saved
from earmark.preferences.specs import spec_to_json
from earmark.search.withdrawn import withdrawn_results
from earmark.stores import journal, owners, queue, threads, transcript
from earmark.stores.backend import Sql
from earmark.stores.threads import ThreadRow
from earmark.text.messages import to_json
from earmark.transfer import markdown
from earmark.transfer.formats.records import VERSION, fingerprint
from earmark.types import CATEGORIES, Json, from_seconds

_MARKS = {"waiting": "unread", "skimmed": "unread", "model": "read"}  # What the rules read needs no mark.
_Write = Callable[[str], object]


def checked_path(database: Database, path: object) -> Path:
    if not isinstance(path, str | os.PathLike) or not str(path).strip() or "\0" in str(path):
        raise UsageError("give the path of a file, as text or a Path")
    resolved = Path(os.path.realpath(os.path.expanduser(path)))  # noqa: PTH111 - pathlib raises on an unknown ~name.
    if database.backend.owns(resolved):
        raise UsageError(f"{path} is part of the open database: give another path")
    return resolved


def to_file(
    database: Database, user: str, path: str | os.PathLike[str], thread_id: str | None, as_markdown: bool | None = None
) -> None:
    """The file appears whole or not at all. Unless told, its suffix decides between JSON and Markdown."""
    target = checked_path(database, path)
    if as_markdown is None:
        as_markdown = Path(path).suffix.lower() in (".md", ".markdown")
    try:
        if target.exists() and not target.is_file():
            raise UsageError(f"{path} is a folder or a device: give a file's path")
        descriptor, draft = tempfile.mkstemp(dir=target.parent, prefix=".earmark-")  # Readable by its owner only.
        try:
            with os.fdopen(descriptor, "wb") as file:
                to_stream(database, user, file, thread_id, as_markdown)
                file.flush()
                os.fsync(descriptor)
            Path(draft).replace(target)
        finally:
            Path(draft).unlink(missing_ok=True)
    except OSError as error:
        raise StorageError(f"cannot write {path}: {error.strerror}") from error


def to_stream(database: Database, user: str, stream: IO[bytes], thread_id: str | None, as_markdown: bool) -> None:
    def write(text: str) -> None:
        stream.write(text.encode("utf-8", "backslashreplace"))

    _withdraw_results(database, user, thread_id)
    with database.backend.read() as sql:
        only = None if thread_id is None else owned(sql, user, thread_id)
        if not as_markdown:
            _write_json(write, _document(sql, user, only), "\n")
            write("\n")
        elif only is None:
            raise UsageError("Markdown holds one thread: name a thread, or export to a .json file")
        else:
            write(markdown.head(only.name or only.title or only.id, only.state))
            for page in transcript.pages(sql, only):
                write("".join(map(markdown.section, page)))


def _withdraw_results(database: Database, user: str, thread_id: str | None) -> None:
    """Blank the search results that quote what has gone. A turn does so only in its window."""
    with database.backend.read() as sql:
        found = [
            (thread, entry, now)
            for owner in owners.with_projects(sql, user)
            for thread in threads.of_user(sql, owner)
            if thread_id in (None, thread.id)
            for entry, now in withdrawn_results(sql, thread)
        ]
    for thread, entry, now in found:
        with database.backend.write(thread.user) as sql:
            if transcript.by_id(sql, thread, str(now.id)) == entry:
                edits.overwrite(database, sql, thread, entry, now)


def origin_of(sql: Sql, thread: ThreadRow) -> str:
    """What identifies a thread in any database. Its id alone does not: many databases have a "monday"."""
    if thread.origin:
        return thread.origin
    first = [(each.message.id, each.time.timestamp()) for each in transcript.between(sql, thread, 0, 1)]
    return fingerprint("earmark", thread.id, *first)


def _document(sql: Sql, user: str, only: ThreadRow | None) -> Json:
    covered = [user] if only else owners.with_projects(sql, user)
    chosen = [only] if only else [thread for owner in covered for thread in threads.of_user(sql, owner)]
    chosen.sort(key=lambda each: (each.created, each.id))
    lasting = {access.project_of(owner): _items(sql, owner, None, only) for owner in covered}
    keys = {key for each in chosen for key in _items(sql, each.user, each.id, None)["preferences"]}
    keys.update(key for items in lasting.values() for key in items["preferences"])
    general = lasting.pop(None, {kind: {} for kind in CATEGORIES})
    return {
        "earmark": VERSION,
        "user": access.shared_name_of(user) or access.user_of(user),
        "declarations": {key: spec_to_json(spec) for key, spec in sorted(saved.specs(sql).items()) if key in keys},
        **general,
        **({"projects": lasting} if lasting else {}),
        "threads": (_thread(sql, each, alone=only is not None) for each in chosen),
    }


def _items(sql: Sql, user: str, thread_id: str | None, taught_by: ThreadRow | None) -> Json:
    result: Json = {}
    for namespace in access.namespaces(user, thread_id):
        result[namespace.category] = {}
        for key, revisions in sorted(knowledge.load(sql, namespace).items()):
            kept = [each for each in revisions if taught_by is None or each.thread_id == taught_by.id]
            # A removed fact has no words, but its mark keeps its message from teaching it again.
            if any(each.value is not None or each.mark == REMOVED for each in kept):
                result[namespace.category][key] = [each.to_json() for each in kept]
    return result


def _thread(sql: Sql, thread: ThreadRow, *, alone: bool) -> Json:
    receipts = journal.receipts(sql, thread)
    marks: dict[int, Json] = {}
    for at, row in queue.of_thread(sql, thread).items():
        if mark := _MARKS.get(row.state):
            marks[at] = {"learner": mark, "said": row.said} if mark == "unread" else {"learner": mark}
    if alone:
        receipts = {position: relinked(each, {thread.id: thread.id}.get) for position, each in receipts.items()}
    return {
        "id": thread.id,
        "origin": origin_of(sql, thread),
        **({"project": project} if (project := access.project_of(thread.user)) else {}),
        "name": thread.name,
        "title": thread.title,
        "scope": thread.scope,
        "created": from_seconds(thread.created).isoformat(),
        "updated": from_seconds(thread.updated).isoformat(),
        "messages": (
            {"time": entry.time.isoformat(), "shared": entry.lasting, "message": to_json(entry.message)}
            | marks.get(entry.position, {})
            for page in transcript.pages(sql, thread)
            for entry in page
        ),
        "changes": [vars(change) for change in journal.changes(sql, thread)],
        "receipts": ({"position": position, "receipt": receipt} for position, receipt in receipts.items()),
        **_items(sql, thread.user, thread.id, None),
    }


def _write_json(write: _Write, value: object, indent: str) -> None:
    """Like `json.dump`, but an iterator is written as an array, one item at a time."""
    if isinstance(value, Iterator):
        brackets, members = "[]", (("", each) for each in value)
    elif isinstance(value, dict) and any(isinstance(each, Iterator) for each in value.values()):
        brackets, members = "{}", ((f'"{key}": ', each) for key, each in value.items())
    else:
        write(_indented(value).replace("\n", indent))
        return
    write(brackets[0])
    comma = ""
    for label, member in members:
        write(f"{comma}{indent}  {label}")
        _write_json(write, member, indent + "  ")
        comma = ","
    write((indent if comma else "") + brackets[1])


def _indented(value: object) -> str:
    try:
        return json.dumps(value, ensure_ascii=False, indent=2, allow_nan=False)
    except ValueError:  # JSON has no NaN or infinity.
        return _indented(json.loads(json.dumps(value), parse_constant=lambda _: None))
