"""The list of threads, and its search box."""

from typing import Annotated

from fastapi import Body

from earmark.search.query.queries import clipped
from earmark.stores import owners, transcript
from earmark.stores import threads as stored
from earmark.stores.backend import Sql
from earmark.stores.index import passages
from earmark.stores.threads import ThreadRow
from earmark.text.messages import full_text
from earmark.text.passages import code
from earmark.text.terms import content_terms
from earmark.types import Json
from earmark.web.inspector.viewer import Count, Viewer, Viewing, Words, about, brief, title_of
from earmark.web.inspector.words import best_match, folded, phrase_in, snippet

_SCANNED = 2000  # The newest messages that may hold a phrase.


def threads(viewer: Viewing, query: Words = "", limit: Count = 100) -> Json:
    """Those whose name, title, id or messages match, newest first. With no project, every project's are listed."""
    query = clipped(query).strip()
    with viewer.database.backend.read() as sql:
        covered = owners.with_projects(sql, viewer.owner)
        hits = {key: found for owner in covered for key, found in _hits(viewer, sql, owner, query).items()}
        every = sorted((each for owner in covered for each in stored.of_user(sql, owner)), key=lambda e: -e.updated)
        found = [each for each in every if (each.size or each.name) and (each.key in hits or _is_called(each, query))]
        listed = [about(each) | {"match": _match(sql, each, hits.get(each.key, []), query)} for each in found[:limit]]
    return {"total": len(found), "threads": listed}


def match(viewer: Viewing, thread_id: str, query: Words, index: int = 0) -> Json | None:
    """One of a thread's matches. The `index` wraps around."""
    with viewer.reading(thread_id) as (sql, thread):
        query = clipped(query).strip()
        return _match(sql, thread, _hits(viewer, sql, thread.user, query).get(thread.key, []), query, index)


def titles(viewer: Viewing, ids: Annotated[list[str], Body(embed=True, max_length=1000)]) -> dict[str, str]:
    """By thread id. Those that are gone are left out."""
    with viewer.database.backend.read() as sql:
        return {id_: title_of(row) for id_ in ids if (row := viewer.find(sql, id_))}


def _hits(viewer: Viewer, sql: Sql, owner: str, query: str) -> dict[int, list[int]]:
    """By thread: the positions of the messages that hold the very phrase, or else a passage with all its words."""
    codes, indexed = sorted(map(code, content_terms(query))), passages.owner_of(sql, owner)
    loose = passages.by_thread(viewer.database.backend, sql, indexed, codes) if indexed and codes else {}
    exact: dict[int, list[int]] = {}
    if query and (not codes or " " in query):  # The index leaves out common words, and their order.
        for key, entry in transcript.containing(sql, owner, query, _SCANNED):
            if phrase_in(full_text(entry.message), query):
                exact.setdefault(key, []).append(entry.position)
    return loose | exact


def _is_called(thread: ThreadRow, query: str) -> bool:
    names = f"{thread.name or ''}\n{thread.title}"
    if query == thread.id or folded(query) in folded(names):
        return True
    return bool(terms := content_terms(query)) and terms <= content_terms(names)


def _match(sql: Sql, thread: ThreadRow, positions: list[int], query: str, index: int = 0) -> Json | None:
    """The message, with the `spans` of it that matched and a `snippet` that shows them."""
    if not positions:
        return None
    index %= len(positions)
    position = sorted(positions)[index]
    entry = transcript.at(sql, thread, position)
    text = full_text(entry.message)
    spans = phrase_in(text, query) or best_match(text, query)
    found = {"spans": spans, "snippet": snippet(text, spans), "index": index, "of": len(positions)}
    return brief(thread, entry) | found
