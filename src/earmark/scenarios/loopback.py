"""Lends a chat model to other processes, on a loopback OpenAI-compatible port that needs a random key."""

import json
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage, convert_to_messages, convert_to_openai_messages

from earmark.models.chat.failures import describe_failure


@dataclass(frozen=True)
class Endpoint:
    url: str
    key: str
    requests: list[list[BaseMessage]]


@contextmanager
def serve(model: BaseChatModel) -> Iterator[Endpoint]:
    """The model is not told of the caller's tools."""
    key, requests = secrets.token_urlsafe(), list[list[BaseMessage]]()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            if not secrets.compare_digest(self.headers.get("Authorization", "").encode(), f"Bearer {key}".encode()):
                self.send_error(HTTPStatus.UNAUTHORIZED)
                return
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            requests.append(convert_to_messages(body["messages"]))
            try:
                message = convert_to_openai_messages(model.invoke(requests[-1]))
            except Exception as error:  # Whatever the provider raised, the caller should hear why.
                self._send(HTTPStatus.BAD_REQUEST, json.dumps({"error": {"message": describe_failure(error)}}))
                return
            for index, call in enumerate(message.get("tool_calls", ())):
                call["index"] = index
            choice = {"index": 0, "finish_reason": "stop", "delta" if body.get("stream") else "message": message}
            reply = json.dumps({"id": secrets.token_hex(8), "model": body["model"], "choices": [choice]})
            if body.get("stream"):
                self._send(HTTPStatus.OK, f"data: {reply}\n\ndata: [DONE]\n\n", "text/event-stream")
            else:
                self._send(HTTPStatus.OK, reply)

        def _send(self, status: HTTPStatus, text: str, kind: str = "application/json") -> None:
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.end_headers()
            self.wfile.write(text.encode())

        def log_message(self, format: str, *args: Any) -> None:
            """Keep requests out of the scenario's output."""

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield Endpoint(f"http://127.0.0.1:{server.server_port}/v1", key, requests)
        finally:
            server.shutdown()
