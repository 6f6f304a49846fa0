"""The list of threads and its search box, and the Recall section."""

from earmark.search.query.queries import clipped
from earmark.stores import threads as stored
from earmark.stores import transcript
from earmark.stores.backend import Sql
from earmark.stores.index import passages
from earmark.stores.threads import ThreadRow
from earmark.text.messages import full_text
from earmark.text.passages import code
from earmark.text.terms import content_terms
from earmark.types import Excerpt, Json
from earmark.web.inspector.viewer import Viewer, about, brief, title_of
from earmark.web.inspector.words import Span, best_match, folded, snippet


def threads(viewer: Viewer, query: str = "", offset: int = 0, limit: int = 100, project: str | None = None) -> Json:
    """Those whose name, title or id holds the query, or that have a passage with all its words. Newest first."""
    query, offset, owner = clipped(query).strip(), max(0, offset), viewer.owner(project)
    backend, codes = viewer.database.backend, sorted(map(code, content_terms(query)))
    with backend.read() as sql:
        indexed = passages.owner_of(sql, owner)
        hits = passages.last_holding(backend, sql, indexed, codes) if indexed and codes else {}
        found = [
            thread
            for thread in stored.of_user(sql, owner)
            if (thread.size or thread.name) and (thread.key in hits or _is_called(thread, query))
        ]
        listed = [
            about(thread) | {"match": _match(sql, thread, hits[thread.key], query) if thread.key in hits else None}
            for thread in found[offset : offset + max(0, limit)]
        ]
    return {"total": len(found), "threads": listed}


def _is_called(thread: ThreadRow, query: str) -> bool:
    names = f"{thread.name or ''}\n{thread.title}"
    if query == thread.id or folded(query) in folded(names):
        return True
    return bool(terms := content_terms(query)) and terms <= content_terms(names)


def _match(sql: Sql, thread: ThreadRow, position: int, query: str) -> Json | None:
    """The message, with the `spans` of it that matched and a `snippet` that shows them."""
    for entry in transcript.between(sql, thread, position, position + 1):
        spans = best_match(text := full_text(entry.message), query)
        return brief(thread, entry) | {"spans": spans, "snippet": snippet(text, spans)}
    return None


def recall(viewer: Viewer, query: str, project: str | None = None) -> list[Json]:
    found = viewer.user(project).recall(query)
    with viewer.database.backend.read() as sql:
        rows = {each.thread_id: viewer.find(sql, each.thread_id) for each in found}
    return [
        vars(each) | {"thread": row and title_of(row), "spans": None if each.role == "fact" else [_span(each)]}
        for each in found
        if (row := rows[each.thread_id]) or each.role == "fact"  # A fact that was saved by hand has no thread.
    ]


def _span(excerpt: Excerpt) -> Span:
    return excerpt.start, excerpt.start + len(excerpt.text)
