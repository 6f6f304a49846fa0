"""The page's files, and what it asks for beyond the REST API. Each function is served under its own name."""

from collections.abc import Callable
from importlib.resources import files
from pathlib import Path

from fastapi import APIRouter, HTTPException, Request, Response

from earmark.access import project_of
from earmark.stores import owners
from earmark.types import Json
from earmark.web.inspector import forgetting, pages, preferences, searching, transcripts, turns
from earmark.web.inspector.protection import HEADERS
from earmark.web.inspector.viewer import Viewing

# Not left to `mimetypes`, which on some Windows machines calls a script plain text.
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_STATIC = Path(str(files("earmark.web.inspector") / "static"))

router = APIRouter(tags=["inspector: for Earmark's own page, and may change in any release"])


@router.get("/", include_in_schema=False)
@router.get("/static/{name:path}", include_in_schema=False)
def file(request: Request) -> Response:
    """These hold nothing of any user's."""
    path = _STATIC / request.path_params.get("name", "index.html")
    if path.suffix not in _TYPES or path not in _STATIC.rglob("*"):
        raise HTTPException(404)
    return Response(path.read_bytes(), headers=HEADERS, media_type=_TYPES[path.suffix])


def session(viewer: Viewing, request: Request) -> Json:
    """Whose memory this is. `launch` has the project and flags that `earmark ui` was started with."""
    with viewer.database.backend.read() as sql:
        projects = [*filter(None, map(project_of, owners.with_projects(sql, viewer.user_id)))]
    return {"user": viewer.user_id, "projects": projects, "launch": getattr(request.app.state, "launch", None)}


def _add(method: str, *functions: Callable[..., object]) -> None:
    for each in functions:
        router.add_api_route(f"/v1/inspector/{each.__name__}", each, methods=[method])


_add("GET", session, preferences.preferences, turns.turn, turns.sent)
_add("GET", transcripts.thread, transcripts.page, transcripts.whole_text)
# These take the user's words, which belong in no URL.
_add("POST", pages.pages, pages.facts, searching.threads, searching.match, searching.titles, forgetting.forget)
_add("DELETE", preferences.remove_override)
