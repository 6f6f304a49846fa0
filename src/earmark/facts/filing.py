"""Moving facts between pages.

A move says nothing new, so it adds no revision: it refiles those that there are. A fact then keeps its source and its
history, and undo and forget reach it as before.
"""

from collections.abc import Collection
from dataclasses import replace

from earmark.access import Namespace
from earmark.facts import knowledge, saving
from earmark.facts.revisions import Revision
from earmark.stores.backend import Sql
from earmark.text.ids import page_key


def move(sql: Sql, place: Namespace, ids: Collection[str] | None, to: str, source: str | None) -> None:
    """Put facts, or with no `ids` all, on the page `to` in place of `source` or of all their pages."""
    key = source and page_key(source)
    if key != page_key(to):  # A page that is there already keeps its spelling.
        to = knowledge.facts(sql, [place]).page_names.get(page_key(to), to)

    def refiled(one: Revision) -> Revision:
        moves = [key in (None, page_key(name)) for name in one.about]
        names = [to if moving else name for name, moving in zip(one.about, moves, strict=True)]
        about = tuple({page_key(name): name for name in names}.values())
        return replace(one, about=about, filed=True) if any(moves) else one

    saving.rewrite(sql, place, lambda id_, old: [*map(refiled, old)] if ids is None or id_ in ids else old)
