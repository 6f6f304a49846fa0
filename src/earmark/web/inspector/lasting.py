"""The Memory section: preferences, facts and unfinished tasks, and the changes that can be made to them."""

from pathlib import Path
from tempfile import TemporaryDirectory

from earmark.access import Access, Namespace, project_of
from earmark.facts import revisions
from earmark.facts.revisions import Revisions
from earmark.learning import timing
from earmark.stores import owners, threads
from earmark.types import CATEGORIES, Json, Value
from earmark.user import UserMemory
from earmark.web.inspector.held import load_many
from earmark.web.inspector.viewer import Viewer, title_of


def user_id(viewer: Viewer) -> str:
    return viewer.user_id


def projects(viewer: Viewer) -> Json:
    """The names of the user's projects, and the one that the page opens in."""
    opening = project_of(viewer.owner(None))
    with viewer.database.backend.read() as sql:
        names = {opening, *map(project_of, owners.with_projects(sql, viewer.user_id))}
    return {"names": sorted(filter(None, names)), "opening": opening}


def knowledge(viewer: Viewer, project: str | None = None, catch_up: bool = True) -> Json:
    """Every lasting preference and fact, with its values newest first. A project has the general ones too.

    `overrides` has each preference that holds in one project or thread, where it beats a wider one. `catch_up`
    first learns from any messages that are waiting. The page leaves that to the chat while it only follows one.
    """
    access = Access(viewer.owner(project))
    for owner in access.owners if catch_up else ():
        timing.catch_up(viewer.database, owner)
    with viewer.database.backend.read() as sql:
        covered = owners.with_projects(sql, access.user)
        rows = {row.id: row for owner in {*access.owners, *covered} for row in threads.of_user(sql, owner)}
        narrower = [Namespace(owner, "preferences") for owner in covered if project_of(owner)]
        narrower += [Namespace(row.user, "preferences", row.id) for row in rows.values() if row.user in covered]
        loaded = load_many(sql, [*dict.fromkeys([*access.reads("preferences"), *access.reads("facts"), *narrower])])

    def histories(namespaces: list[Namespace]) -> list[list[Json]]:
        """Items that changed last come first."""
        found = [values for each in namespaces for item in loaded[each].items() if (values := _values(each, *item))]
        for value in (value for values in found for value in values):
            row = rows.get(value["only_in"] or value["thread_id"])
            value["thread"] = row and title_of(row)
        return sorted(found, key=lambda values: -values[0]["time"].timestamp() if values[0]["time"] else 0)

    overrides = [latest for latest, *_ in histories(narrower) if not latest["until"]]
    return {kind: histories(access.reads(kind)) for kind in CATEGORIES} | {"overrides": overrides}


def _values(namespace: Namespace, key: str, history: Revisions) -> list[Json]:
    place = {
        "kind": namespace.category,
        "key": key,
        "project": project_of(namespace.user),
        "only_in": namespace.thread_id,
    }
    return [vars(span.first) | place | {"until": span.until} for span in reversed(revisions.spans(history))]


def tasks(viewer: Viewer, project: str | None = None) -> list[Json]:
    found = viewer.user(project).tasks()
    with viewer.database.backend.read() as sql:
        return [
            vars(task) | {"thread": title_of(row), "project": project_of(row.user)}
            for task in found
            if (row := viewer.find(sql, task.thread_id))
        ]


def save_fact(viewer: Viewer, text: str, replaces: str | None = None, project: str | None = None) -> str:
    return viewer.user(project).remember(text, replaces=replaces).text


def remove_fact(viewer: Viewer, id: str, project: str | None = None) -> None:
    viewer.user(project).remove_fact(id)


def set_preference(viewer: Viewer, key: str, value: Value, project: str | None = None) -> None:
    viewer.user(project).set_preference(key, value)


def remove_preference(viewer: Viewer, key: str, project: str | None = None, thread_id: str | None = None) -> None:
    """With `thread_id`, it is that thread's own preference that ends."""
    user = viewer.user(project)
    if thread_id is not None:
        with viewer.reading(thread_id) as (_, thread):
            user = UserMemory(viewer.database, Access(thread.user, thread.id, "thread"))
    user.remove_preference(key)


def export(viewer: Viewer, thread_id: str | None = None, project: str | None = None) -> bytes:
    with TemporaryDirectory() as folder:
        path = Path(folder, "export.json")
        viewer.user(project if thread_id is None else "").export(path, thread_id=thread_id)
        return path.read_bytes()
