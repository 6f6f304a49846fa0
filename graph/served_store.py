"""The store that a LangGraph server gets. Its API would let any signed-in user read and write everyone's items."""

from collections.abc import Iterable
from typing import cast

from langgraph.store.base import BaseStore, ListNamespacesOp, Op, Result, SearchItem, SearchOp
from starlette.exceptions import HTTPException

from earmark.access import user_of
from earmark.options import signed_in_user
from earmark.text.ids import checked_name, from_namespace_label
from earmark.workers import in_worker


class ServedStore(BaseStore):
    """Under "earmark", a signed-in user reaches only their own namespaces. Others are the application's to guard."""

    def __init__(self, store: BaseStore) -> None:
        self._store = store
        self.supports_ttl = store.supports_ttl

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        user = signed_in_user()
        return [self._for_user(user, op) for op in ops] if user else self._store.batch(ops)

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await in_worker(self.batch, list(ops))

    def _for_user(self, user: str, op: Op) -> Result:
        if isinstance(op, ListNamespacesOp):
            (found,) = self._store.batch([op._replace(offset=0, limit=2**31 - 1)])
            names = [each for each in cast(list[tuple[str, ...]], found) if _reaches(user, each)]
            return names[op.offset : op.offset + op.limit]
        if not _reaches(user, op.namespace_prefix if isinstance(op, SearchOp) else op.namespace):
            raise HTTPException(403, 'under "earmark", name a namespace of your own: ["earmark", your id, ...]')
        (found,) = self._store.batch([op])
        if isinstance(op, SearchOp):  # A prefix can match more than it names, as "ana" does "anabel".
            return [item for item in cast(list[SearchItem], found) if _reaches(user, item.namespace)]
        return found


def _reaches(user: str, namespace: tuple[str, ...]) -> bool:
    top, _, rest = ".".join(namespace).partition(".")  # The store joins labels with dots, so one may hold several.
    if top not in ("earmark", ""):  # An empty prefix would search all of Earmark's too.
        return True
    return user_of(from_namespace_label(rest.partition(".")[0])) == checked_name(user, "user_id")
