"""A scripted OpenAI-compatible server on loopback. It is a stand-in for a model, behind the real protocol.

with OpenAIServer() as server:
    server.script("Hello", calls("add", a=1, b=2), Reply(status=401))  # After these, `server.respond` answers.
    subprocess.run([...], env=os.environ | server.env)
    server.requests[0]["messages"]
"""

import json
import re
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from uuid import uuid4

from stand_in_learner import is_for_learner, lines_of, plain_reply

USAGE = {
    "prompt_tokens": 321,
    "completion_tokens": 12,
    "total_tokens": 333,
    "prompt_tokens_details": {"cached_tokens": 128},
}


@dataclass
class Reply:
    text: str = ""  # With an error status, the error's message.
    tool_calls: tuple = ()  # Of (name, arguments).
    status: int = 200
    code: str | None = None
    stall_after: int | None = None  # Go silent after this many words, until the server closes.


def calls(name, /, **arguments):
    return Reply(tool_calls=((name, arguments),))


def said(request):
    """The request's last message, without the context that Earmark attached to it."""
    return str(request["messages"][-1]["content"]).rpartition("</context>")[2].strip()


def echo(request):
    return f"echo: {said(request)[:200]}"


class OpenAIServer(ThreadingHTTPServer):
    """`respond` takes a request's body and returns text or a Reply."""

    daemon_threads = True

    def __init__(self, respond=echo):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.respond = respond
        self.requests = []
        self.learn, self.learning = plain_reply, []  # The learner's requests are answered and kept apart.
        self.stalled = threading.Event()
        self.closing = threading.Event()
        self.scripted = deque()
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.env = {
            "OPENAI_BASE_URL": self.url,
            "OPENAI_API_KEY": "test-key",
            "EARMARK_MODEL": "scripted-stand-in",
            "NO_PROXY": "127.0.0.1",
            "no_proxy": "127.0.0.1",
        }

    def script(self, *replies):
        self.scripted.extend(replies)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if is_for_learner(request["messages"][0]["content"]):
            self.server.learning.append(request)
            reply = self.server.learn(lines_of(request["messages"][-1]["content"]))
        else:
            self.server.requests.append(request)
            reply = self.server.scripted.popleft() if self.server.scripted else self.server.respond(request)
        reply = Reply(reply) if isinstance(reply, str) else reply
        head = {"id": f"chatcmpl-{uuid4().hex}", "created": 0, "model": request["model"]}
        with suppress(ConnectionError):
            if reply.status != 200:
                self._json(reply.status, {"error": {"message": reply.text or "refused", "code": reply.code}})
            elif request.get("stream"):
                self._stream(reply, head | {"object": "chat.completion.chunk"})
            elif reply.stall_after is not None:
                self._stall()
            else:
                message = {"role": "assistant", "content": reply.text, "tool_calls": _tool_calls(reply) or None}
                choice = {"index": 0, "message": message, "finish_reason": _finish(reply)}
                self._json(200, head | {"object": "chat.completion", "choices": [choice], "usage": USAGE})

    def _begin(self, status, kind):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()

    def _json(self, status, body):
        self._begin(status, "application/json")
        self.wfile.write(json.dumps(body).encode())

    def _stall(self):
        self.server.stalled.set()
        self.server.closing.wait()

    def _stream(self, reply, head):
        def send(**fields):
            self.wfile.write(f"data: {json.dumps(head | fields)}\n\n".encode())

        def delta(finish=None, **fields):
            send(choices=[{"index": 0, "delta": {"role": "assistant", **fields}, "finish_reason": finish}])

        self._begin(200, "text/event-stream")
        for word in re.findall(r"\S+\s*|\s+", reply.text)[: reply.stall_after]:
            delta(content=word)
        if reply.stall_after is not None:
            self._stall()
            return
        for index, call in enumerate(_tool_calls(reply)):
            delta(tool_calls=[call | {"index": index}])
        delta(_finish(reply))
        send(choices=[], usage=USAGE)
        self.wfile.write(b"data: [DONE]\n\n")


def _finish(reply):
    return "tool_calls" if reply.tool_calls else "stop"


def _tool_calls(reply):
    return [
        {
            "id": f"call_{uuid4().hex[:12]}",
            "type": "function",
            "function": {"name": name, "arguments": json.dumps(args)},
        }
        for name, args in reply.tool_calls
    ]
