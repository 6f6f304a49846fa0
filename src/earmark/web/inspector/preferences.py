"""Preferences with their histories, and those that hold in only one project or thread."""

from earmark.access import Access, Namespace, project_of
from earmark.facts import knowledge, revisions
from earmark.facts.revisions import Revisions
from earmark.stores import owners, threads
from earmark.types import Json
from earmark.user import UserMemory
from earmark.web.inspector.viewer import Viewing, title_of


def preferences(viewer: Viewing) -> Json:
    """`saved` has each one's values, newest first. `overrides` has each that beats a wider one."""
    access = Access(viewer.owner)
    with viewer.database.backend.read() as sql:
        covered = owners.with_projects(sql, access.user)
        rows = {row.id: row for owner in {*access.owners, *covered} for row in threads.of_user(sql, owner)}
        narrower = [Namespace(owner, "preferences") for owner in covered if project_of(owner)]
        narrower += [Namespace(row.user, "preferences", row.id) for row in rows.values() if row.user in covered]
        loaded = knowledge.load_each(sql, [*dict.fromkeys([*access.reads("preferences"), *narrower])])

    def histories(namespaces: list[Namespace]) -> list[list[Json]]:
        found = [values for each in namespaces for item in loaded[each].items() if (values := _values(each, *item))]
        for value in (value for values in found for value in values):
            row = rows.get(value["only_in"] or value["thread_id"])
            value["thread"] = row and title_of(row)
        return sorted(found, key=lambda values: values[0]["key"])

    overrides = [latest for latest, *_ in histories(narrower) if not latest["until"]]
    return {"saved": histories(access.reads("preferences")), "overrides": overrides}


def _values(namespace: Namespace, key: str, history: Revisions) -> list[Json]:
    place = {"key": key, "project": project_of(namespace.user), "only_in": namespace.thread_id}
    return [vars(span.first) | place | {"until": span.until} for span in reversed(revisions.spans(history))]


def remove_override(viewer: Viewing, thread_id: str, key: str) -> None:
    """End a preference that holds in one thread."""
    with viewer.reading(thread_id) as (_, thread):
        user = UserMemory(viewer.database, Access(thread.user, thread.id, "thread"))
    user.remove_preference(key)
