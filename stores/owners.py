"""Finding owners. They have no table: one exists for as long as anything of theirs is stored."""

from earmark.access import PROJECT_MARK, project_of, shared_name_of, user_of
from earmark.stores.backend import Sql
from earmark.text.ids import ANONYMOUS, from_namespace_label, namespace_label


def every(sql: Sql, start: str = "") -> list[str]:
    """The owners whose id begins with `start`, sorted."""
    found: set[str] = set()
    for table in ("threads", "typed_lines", "search_owners"):
        statement = f"SELECT DISTINCT user_id FROM {table} WHERE substr(user_id, 1, CAST(? AS INTEGER)) = ?"
        found.update(owner for (owner,) in sql.rows(statement, len(start), start))
    pattern = f"earmark.{namespace_label(start) if start else ''}%"
    statement = "SELECT prefix FROM store WHERE prefix LIKE ? UNION SELECT prefix FROM facts WHERE prefix LIKE ?"
    for (prefix,) in sql.rows(statement, pattern, pattern):
        if prefix.startswith("earmark.") and prefix.endswith((".facts", ".preferences")):
            found.add(from_namespace_label(prefix.split(".")[1]))
    return sorted(owner for owner in found if owner.startswith(start))  # SQLite's LIKE ignores letter case.


def with_projects(sql: Sql, owner: str) -> list[str]:
    """The owner, and then their projects."""
    return [owner] if project_of(owner) else [owner, *every(sql, owner + PROJECT_MARK)]


def projects_by_user(sql: Sql) -> dict[str, list[str]]:
    """Every user, sorted, with the names of their projects."""
    users: dict[str, list[str]] = {}
    for owner in every(sql):
        if owner != ANONYMOUS and not shared_name_of(owner):
            users.setdefault(user_of(owner), []).extend(filter(None, [project_of(owner)]))
    return dict(sorted(users.items()))
