"""`/chat/completions` and `/models`."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable
from functools import partial
from uuid import uuid4

from fastapi import APIRouter, Request, Response
from starlette.types import Receive, Scope, Send

from earmark.types import Json
from earmark.web.api.errors import described
from earmark.web.api.key_check import filled_in
from earmark.web.api.users import current_user
from earmark.web.completions.answering import Assistant, Reply
from earmark.web.completions.asked import ChatRequest, chat_of, is_task, is_temporary

router = APIRouter(generate_unique_id_function=lambda route: route.name)
_STREAM_HEADERS = [(b"content-type", b"text/event-stream"), (b"x-accel-buffering", b"no")]


@router.get("/models")
async def models() -> Json:
    return {"object": "list", "data": [{"id": "earmark", "object": "model", "created": 0, "owned_by": "earmark"}]}


@router.post("/chat/completions")
async def chat_completions(request: Request, asked: ChatRequest, project: str | None = None) -> Response:
    """OpenAI's protocol. Send the whole history each time: it is stored once."""
    request.state.user = request.state.user or filled_in(asked.user)
    user = await current_user(request, project)
    assistant: Assistant = request.app.state.assistant
    if (task := is_task(request, asked)) or is_temporary(request):
        return _Answer(asked, partial(assistant.without_memory, user, is_task=task))
    retry = request.headers.get("x-stainless-retry-count", "0") != "0"
    return _Answer(asked, partial(assistant.turn, user, project, chat_of(request), retry=retry))


class _Answer(Response):
    """It begins with the first word, so that an earlier failure has its own status. A hang-up cancels the work."""

    def __init__(self, asked: ChatRequest, fill: Callable[[Reply], Awaitable[None]]) -> None:
        super().__init__()
        self._asked, self._fill, self._begun = asked, fill, False
        self._head = {"id": f"chatcmpl-{uuid4().hex}", "created": int(time.time()), "model": "earmark"}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._send = send
        work = asyncio.create_task(self._stream() if self._asked.stream else self._whole(scope, receive))
        hang_up = asyncio.ensure_future(receive())  # The body has been read, so that is all that can come.
        try:
            await asyncio.wait([work, hang_up], return_when=asyncio.FIRST_COMPLETED)
        finally:
            hang_up.cancel()
            work.cancel()
            await asyncio.wait([work])
        if not work.cancelled():
            work.result()

    async def _whole(self, scope: Scope, receive: Receive) -> None:
        await self._fill(reply := Reply(self._asked))
        calls = {"tool_calls": reply.calls()} if reply.calls() else {}
        message = {"role": "assistant", "content": reply.text or (None if calls else ""), **calls}
        choice = {"index": 0, "message": message, "finish_reason": reply.finish_reason()}
        body = self._head | {"object": "chat.completion", "choices": [choice], "usage": reply.usage()}
        await Response(json.dumps(body), media_type="application/json")(scope, receive, self._send)

    async def _stream(self) -> None:
        try:
            await self._fill(reply := Reply(self._asked, lambda text: self._delta({"content": text})))
        except Exception as error:
            if not self._begun:
                raise
            await self._event(json.dumps(described(error)[1]), last=True)
            return
        if calls := reply.calls():
            await self._delta({"tool_calls": [call | {"index": index} for index, call in enumerate(calls)]})
        await self._delta({}, reply.finish_reason())
        if self._asked.stream_options and self._asked.stream_options.include_usage:
            await self._chunk(choices=[], usage=reply.usage())
        await self._event("[DONE]", last=True)

    async def _delta(self, delta: Json, finish_reason: str | None = None) -> None:
        if not self._begun:
            self._begun, delta = True, {"role": "assistant"} | delta
            await self._send({"type": "http.response.start", "status": 200, "headers": _STREAM_HEADERS})
        await self._chunk(choices=[{"index": 0, "delta": delta, "finish_reason": finish_reason}])

    async def _chunk(self, **fields: object) -> None:
        await self._event(json.dumps(self._head | {"object": "chat.completion.chunk"} | fields))

    async def _event(self, data: str, *, last: bool = False) -> None:
        await self._send({"type": "http.response.body", "body": f"data: {data}\n\n".encode(), "more_body": not last})
