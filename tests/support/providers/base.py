"""What the mocks share: a loopback server, one form for every provider's request, and a prefix cache."""

import hashlib
import json
import re
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from uuid import uuid4

from earmark.learning.reader import INSTRUCTIONS
from stand_in_learner import lines_of, plain_reply

KEY = "dummy-key"
MAX_MARKS = 4
LOOKBACK = 20  # How many blocks before a mark Claude looks for an earlier request's end.
SIGNATURE_SIZE = 6000  # Characters. Counted as text, one would fill half of a default budget.


@dataclass
class Block:
    """One part of a request. `kind` is tool (a schema), text, reasoning, call, result or file."""

    role: str
    kind: str
    text: str
    id: str = ""
    signature: str | None = None
    mark: str | None = None  # The lifetime of a cache mark on this block.


@dataclass
class Reply:
    text: str = ""
    calls: list = field(default_factory=list)  # Of (name, arguments).
    ending: str | None = None  # "length", "filtered" or "refused".


class RefusedError(Exception):
    def __init__(self, message, status=400, code=None):
        super().__init__(message)
        self.status, self.code = status, code


@dataclass
class Request:
    path: str
    body: dict
    blocks: list = field(default_factory=list)
    read: int = 0  # Tokens read from the cache.
    written: int = 0
    refusal: str | None = None

    def of(self, kind):
        return [block for block in self.blocks if block.kind == kind]

    @property
    def tools(self):
        return [block.id for block in self.of("tool")]

    @property
    def conversation(self):
        return [block for block in self.blocks if block.role != "system"]

    @property
    def turn(self):
        """The user's last text, and all that follows it."""
        said = [index for index, block in enumerate(self.blocks) if (block.role, block.kind) == ("user", "text")]
        return self.blocks[said[-1] :]

    @property
    def tokens(self):
        return size(self.blocks)

    @property
    def uncached(self):
        return self.tokens - self.read - self.written


def size(blocks):
    return sum(len(block.text) // 4 + 1 for block in blocks)


def prefixes(blocks):
    """A digest of the first 0, 1, 2... blocks. Cache marks are no part of it."""
    digests = [""]
    for block in blocks:
        content = repr((digests[-1], block.role, block.kind, block.text, block.id, block.signature))
        digests.append(hashlib.sha256(content.encode()).hexdigest())
    return digests


def canonical(value):
    return json.dumps(value, sort_keys=True, ensure_ascii=False)


def new_id(prefix):
    return f"{prefix}_{uuid4().hex[:16]}"


def words(text):
    return re.findall(r"\S+\s*|\s+", text)


def server_sent(events):
    """A stream's content type and body."""
    names = (f"event: {each['type']}\n" if "type" in each else "" for each in events)
    lines = (f"{name}data: {json.dumps(each)}\n\n" for name, each in zip(names, events, strict=True))
    return "text/event-stream", "".join(lines).encode()


def as_json(body):
    return "application/json", json.dumps(body).encode()


def stand_in(request):
    """Calls `fare` as often as the user's "Look up N fares" says, one round after another."""
    wanted = re.search(r"Look up (\d+) fares\.$", request.turn[0].text)
    done = sum(block.kind == "result" for block in request.turn)
    if wanted and done < int(wanted[1]) and "fare" in request.tools:
        return Reply(calls=[("fare", {"to": f"Stop {done}"})])
    return Reply("Noted, thank you." if request.tools else "They talked.")


class Provider(ThreadingHTTPServer):
    """A subclass reads its protocol (`parse`), enforces its rules (`check`), and writes replies and errors."""

    daemon_threads = True
    bills_cache = True
    shortest_cached = 1024
    max_bytes = 32_000_000
    unknown_fields = ()  # A strict server refuses a request that has one.
    needs_plain_schemas = False

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        # The learner's requests are answered and kept apart.
        self.learn, self.learning = lambda request: Reply(plain_reply(lines_of(request.turn[-1].text))), []
        self.respond = stand_in
        self.scripted = deque()
        self._cached = set()
        self._signed = {}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.005], daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def script(self, *replies):
        """Each is a Reply or a RefusedError. After them, `respond` answers."""
        self.scripted.extend(replies)

    @property
    def refusals(self):
        return [request.refusal for request in self.requests + self.learning if request.refusal]

    def answer(self, request):
        is_learning = INSTRUCTIONS[:25] in str(request.body)
        (self.learning if is_learning else self.requests).append(request)
        try:
            if len(json.dumps(request.body)) > self.max_bytes:
                raise RefusedError("Request exceeds the maximum allowed number of bytes.", 413, "request_too_large")
            if unknown := request.body.keys() & self.unknown_fields:
                raise RefusedError(f"Unrecognized request argument supplied: {min(unknown)}")
            request.blocks = list(self.parse(request))
            self.check(request)
            if is_learning:
                reply = self.learn(request)
            else:
                reply = self.scripted.popleft() if self.scripted else self.respond(request)
            if isinstance(reply, RefusedError):
                raise reply
        except RefusedError as refused:
            request.refusal = str(refused)
            return refused.status, *as_json(self.error(refused))
        self.bill(request)
        return 200, *self.write(request, reply)

    def check(self, request):
        """Every provider wants each tool call answered, and no answer without its call."""
        for tool in request.of("tool") if self.needs_plain_schemas else ():
            schema = json.loads(tool.text)
            if schema.get("json", schema).keys() & {"allOf", "anyOf", "oneOf"}:  # Bedrock's is under "json".
                raise RefusedError(f"The schema of {tool.id} may not have oneOf, allOf, or anyOf at the top level.")
        waiting = []
        for block in request.conversation:
            if block.kind == "call":
                waiting.append(block.id)
            elif block.kind == "result" and block.id in waiting:
                waiting.remove(block.id)
            elif block.kind == "result" or (waiting and block.role == "user"):
                raise RefusedError("Each tool call must be followed by its result.")
        if waiting:
            raise RefusedError("Each tool call must be followed by its result.")

    def bill(self, request):
        """Without marks, only the whole of an earlier request can be read again."""
        self.use_cache(request, [len(request.blocks)], lookback=len(request.blocks))

    def use_cache(self, request, ends, lookback):
        """`ends` are the lengths of the prefixes to keep. One is read if it ends within `lookback` of any."""
        digests = [(request.body.get("prompt_cache_key"), digest) for digest in prefixes(request.blocks)]
        near = {length for end in ends for length in range(max(end - lookback, 0), end + 1)}
        request.read = size(request.blocks[: max((n for n in near if digests[n] in self._cached), default=0)])
        kept = [end for end in ends if size(request.blocks[:end]) >= self.shortest_cached]
        self._cached |= {digests[end] for end in kept}
        request.written = max(size(request.blocks[: max(kept, default=0)]) - request.read, 0)

    def sign(self, subject):
        """A long opaque signature, valid as base64, which `signed` can look up."""
        signature = "".join(uuid4().hex for _ in range(SIGNATURE_SIZE // 32))
        self._signed[signature] = subject
        return signature

    def signed(self, signature):
        return self._signed.get(signature)


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status, kind, payload = self.server.answer(Request(self.path, body))
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(payload)))
            self.send_header("Retry-After-Ms", "1")
            self.end_headers()
            self.wfile.write(payload)
