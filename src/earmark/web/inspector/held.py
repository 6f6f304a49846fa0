"""What an owner or a thread holds now."""

from collections.abc import Sequence

from earmark.access import Namespace
from earmark.context.task import task_lines
from earmark.facts import knowledge
from earmark.facts.revisions import Revisions
from earmark.history import changes
from earmark.preferences import saved
from earmark.stores.backend import Sql
from earmark.stores.threads import ThreadRow
from earmark.types import Json

_AT_ONCE = 500  # Namespaces in one query.


def load_many(sql: Sql, namespaces: Sequence[Namespace]) -> dict[Namespace, dict[str, Revisions]]:
    """Each thread has namespaces of its own, so there may be more than one query can name."""
    groups = (namespaces[start : start + _AT_ONCE] for start in range(0, len(namespaces), _AT_ONCE))
    return {namespace: items for group in groups for namespace, items in knowledge.load_each(sql, group).items()}


def in_thread(sql: Sql, thread: ThreadRow) -> Json:
    """`own` has the preferences and facts that no other thread knows."""
    state = changes.blank() | thread.state
    preferences = saved.current(sql, [Namespace(thread.user, "preferences", thread.id)])
    own = [vars(each) | {"text": f"{each.key}: {each.value}"} for each in preferences]
    own += [vars(each.fact) for each in knowledge.facts(sql, [Namespace(thread.user, "facts", thread.id)]).current]
    return {"summary": state["summary"], "task": task_lines(state["task"]), "pins": state["pins"], "own": own}
