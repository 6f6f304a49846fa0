"""Who may come in, and how often. A request is refused here before its body is read."""

import re
import time
from collections import Counter

from fastapi import HTTPException, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from earmark.database import Database
from earmark.stores.server import keys
from earmark.web.api.errors import error_response
from earmark.workers import in_worker

MAX_BODY = 32 * 2**20  # A chat's images are sent again with every turn.
_OPEN = re.compile("/healthz|/|/static/.*")  # The inspector's files hold no memory, and its page asks for a key.


def filled_in(*values: object) -> str | None:
    """The first that is real text. A placeholder that a front end failed to fill would be the same for everyone."""
    texts = (each.strip() for each in values if isinstance(each, str))
    return next((each for each in texts if each not in ("", "null", "undefined", "None") and "{{" not in each), None)


def header(request: Request, *names: str) -> str | None:
    """Starlette reads a header as Latin-1, but names are sent as UTF-8."""
    values = (request.headers.get(name, "").encode("latin-1") for name in names)
    return filled_in(*(each.decode(errors="backslashreplace") for each in values))


def _check_size(size: int) -> None:
    """Starlette's own limit would answer in plain text."""
    if size > MAX_BODY:
        raise HTTPException(413, f"the body is over {MAX_BODY // 2**20} MB: send less")


class KeyCheck:
    def __init__(self, app: ASGIApp, database: Database, rate: int) -> None:
        """`rate` is the most requests in a minute, for each key and user."""
        self._app, self._database, self._rate = app, database, rate
        self._counts, self._until = Counter[tuple[str, str | None]](), 0.0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or _OPEN.fullmatch(scope["path"]):
            return await self._app(scope, receive, send)
        request, started, size = Request(scope), False, 0

        async def receiving() -> Message:
            nonlocal size
            message = await receive()
            _check_size(size := size + len(message.get("body", b"")))
            return message

        async def sending(message: Message) -> None:
            nonlocal started
            if message["type"] == "http.response.start":
                started = True
                message["headers"] = [*message["headers"], (b"cache-control", b"no-store")]
            await send(message)

        try:
            request.state.user = await self._admit(request)
            await self._app(scope, receiving, sending)
        except Exception as error:  # Left to uvicorn, its message would reach the log.
            response = await error_response(request, error)
            if not started:
                await response(scope, receive, send)

    async def _admit(self, request: Request) -> str | None:
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        if not (scheme.lower() == "bearer" and (key := await in_worker(self._find, secret.strip()))):
            advice = "send a key from `earmark keys add`, as Authorization: Bearer KEY"
            raise HTTPException(401, f"the key is missing, wrong or revoked: {advice}", {"WWW-Authenticate": "Bearer"})
        user = key.user or header(request, "x-earmark-user", "x-openwebui-user-id")
        if (now := time.monotonic()) >= self._until:
            self._counts, self._until = Counter(), now + 60
        self._counts[key.id, user] += 1
        if self._counts[key.id, user] > self._rate:
            wait = str(int(self._until - now) + 1)
            raise HTTPException(429, f"over {self._rate} requests in a minute: wait {wait} s", {"Retry-After": wait})
        _check_size(int(request.headers.get("content-length", 0)))
        return user

    def _find(self, secret: str) -> keys.Key | None:
        with self._database.backend.quick_read() as sql:
            return keys.find(sql, secret)
