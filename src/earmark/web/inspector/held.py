"""What memory holds now, or held at a time, as far as it is still on record."""

from collections.abc import Sequence
from datetime import datetime

from earmark.access import Namespace
from earmark.context.task import task_lines
from earmark.facts import knowledge, revisions
from earmark.facts.revisions import Revisions
from earmark.history import changes
from earmark.preferences import saved
from earmark.stores.backend import Sql
from earmark.types import Json

_AT_ONCE = 500  # Namespaces in one query.


def load_many(sql: Sql, namespaces: Sequence[Namespace]) -> dict[Namespace, dict[str, Revisions]]:
    """Each thread has namespaces of its own, so there may be more than one query can name."""
    groups = (namespaces[start : start + _AT_ONCE] for start in range(0, len(namespaces), _AT_ONCE))
    return {namespace: items for group in groups for namespace, items in knowledge.load_each(sql, group).items()}


def in_state(state: Json) -> Json:
    state = changes.blank() | state
    return {"summary": state["summary"], "task": task_lines(state["task"]), "pins": state["pins"]}


def holding(sql: Sql, namespaces: Sequence[Namespace], time: datetime | None) -> list[Json]:
    """The facts or preferences that held at a time, or hold now, oldest first. Later ones hide earlier."""
    found: dict[str, Json] = {}
    for namespace in namespaces:
        if namespace.category == "facts":
            facts = [fact for each in knowledge.facts(sql, [namespace]).records for fact in each.values]
            found |= {each.id: vars(each) for each in facts if revisions.holds_at(each, time)}
        else:
            history = saved.history(sql, namespace)
            found |= {
                each.key: vars(each) | {"text": f"{each.key}: {each.value}"}
                for each in history
                if revisions.holds_at(each, time)
            }
    return [*found.values()]
