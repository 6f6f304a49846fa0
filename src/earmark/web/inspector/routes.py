"""The page's files, and the calls that it makes: POST api/NAME runs the function of that name with a JSON object."""

import json
from collections.abc import Callable
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any

from pydantic import ValidationError, validate_call
from pydantic_core import to_jsonable_python
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from earmark.errors import AccessError, EarmarkError, NotFoundError, UsageError
from earmark.memory import Memory
from earmark.types import Json
from earmark.web.inspector import forgetting, lasting, searching, transcripts, turns
from earmark.web.inspector.viewer import Viewer

MAX_BODY = 128 * 1024
# Not left to `mimetypes`, which on some Windows machines calls a script plain text.
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_CALLS: list[Callable[..., object]] = [
    *(searching.threads, searching.recall),
    *(transcripts.thread, transcripts.page, transcripts.whole_text),
    *(turns.turn, turns.sent),
    *(lasting.user_id, lasting.projects, lasting.knowledge, lasting.tasks, lasting.export),
    *(lasting.save_fact, lasting.remove_fact, lasting.set_preference, lasting.remove_preference),
    forgetting.forget,
]


async def _arguments(request: Request) -> Json:
    if request.headers.get("content-type", "").partition(";")[0] != "application/json":
        raise HTTPException(415, "the body must be sent as application/json")
    try:
        arguments = json.loads(await request.body())
    except (ValueError, RecursionError):
        arguments = None
    if not isinstance(arguments, dict):
        raise UsageError("the body must be a JSON object")
    return arguments


def _explain(_: Request, error: Exception) -> Response:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        error = UsageError(f"{'.'.join(map(str, first['loc']))}: {first['msg']}")
    if isinstance(error, AccessError | NotFoundError):
        # Whether another user has such a thread is not this user's business.
        status, text = 404, "this thread, message or fact does not exist: it may have been deleted"
    else:
        status, text = 400 if isinstance(error, UsageError) else 503, str(error)
    return PlainTextResponse(text.encode(errors="replace"), status)


def build_app(memory: Memory, user_id: str, prefix: str, project: str | None = None) -> Starlette:
    viewer = Viewer(memory, memory.user(user_id, project=project).id, project)
    calls = {each.__name__: validate_call(config={"strict": True})(partial(each, viewer)) for each in _CALLS}
    static = {each.name: each for each in (files("earmark.web.inspector") / "static").iterdir()}

    def file(request: Request) -> Response:
        name = request.path_params.get("name", "index.html")
        if name not in static:
            raise HTTPException(404)
        return Response(static[name].read_bytes(), media_type=_TYPES.get(Path(name).suffix))

    async def call(request: Request) -> Response:
        if (name := request.path_params["name"]) not in calls:
            raise HTTPException(404)
        arguments = await _arguments(request)
        body = await run_in_threadpool(lambda: _encoded(calls[name](**arguments)))
        return Response(body, media_type="application/json")

    return Starlette(
        routes=[
            Route(f"{prefix}/", file),
            Route(f"{prefix}/{{name}}", file),
            Route(f"{prefix}/api/{{name}}", call, methods=["POST"]),
        ],
        exception_handlers={EarmarkError: _explain, ValidationError: _explain},
        max_body_size=MAX_BODY,
    )


def _encoded(result: Any) -> bytes:
    """As ASCII, since a stored message may hold a lone surrogate that UTF-8 refuses."""
    return result if isinstance(result, bytes) else json.dumps(result, default=to_jsonable_python).encode()
