"""The command, as a real process."""

import os
import re
import signal
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from earmark import Memory
from openai_server import Reply
from terminal import COMMAND, earmark


@pytest.fixture
def exported(workplace):
    """The spans that reach a collector on loopback."""
    spans = []

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            batch = ExportTraceServiceRequest.FromString(self.rfile.read(int(self.headers["Content-Length"])))
            spans.extend(span for each in batch.resource_spans for scope in each.scope_spans for span in scope.spans)
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Collector) as collector:
        threading.Thread(target=collector.serve_forever, args=[0.02], daemon=True).start()
        os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"] = f"http://127.0.0.1:{collector.server_port}"
        yield spans
        collector.shutdown()


def test_shutdown_finishes_the_turn_in_flight_and_no_log_or_span_holds_text(model_server, exported):
    key = earmark("keys", "add", "--user", "ana").out.strip()
    asked, stopping = threading.Event(), threading.Event()

    def slowly(request):
        asked.set()
        stopping.wait(60)
        return "The last reply."

    def say(text):
        return http.post("/chat/completions", json={"messages": [{"role": "user", "content": text}]})

    with subprocess.Popen([*COMMAND, "serve", "--port", "0"], stderr=subprocess.PIPE, text=True) as server:
        try:
            url = re.search(r"http://127.0.0.1:\d+/v1", server.stderr.readline())[0]
            http = httpx.Client(base_url=url, headers={"Authorization": f"Bearer {key}"}, timeout=60)
            model_server.script("Noted.", Reply("Quixbarrow is refused", status=403))
            assert [say(text).status_code for text in ("I live in Quixbarrow.", "Quixbarrow?")] == [200, 502]
            assert http.get("/facts", params={"wait": True, "about": "Quixbarrow"}).status_code == 200
            assert http.post(url.replace("v1", "mcp"), json={"Quixbarrow": 1}).status_code >= 400
            model_server.respond = slowly
            with ThreadPoolExecutor(1) as pool:
                last = pool.submit(say, "Goodbye, Quixbarrow.")
                assert asked.wait(60)
                server.send_signal(signal.SIGTERM)
                with pytest.raises(subprocess.TimeoutExpired):
                    server.wait(0.5)
                stopping.set()
                assert "The last reply." in last.result().text
            log = server.stderr.read()
            assert server.wait(60) == 0
        finally:
            server.kill()
    with Memory.open() as memory:
        ana = memory.user("ana")
        assert ana.transcript(ana.threads()[0].id)[-1].text == "The last reply."
    assert "Quixbarrow" not in log + str(exported) and key not in log + str(exported)
    assert {each.name for each in exported} == {"invoke_agent", "search_memory", "upsert_memory"}
    turns = {each.span_id: each for each in exported if each.name == "invoke_agent"}
    assert len(turns) == 3 and {each.parent_span_id for each in exported} >= turns.keys()
    assert "ModelError" in str(turns)


def test_an_unexpected_error_is_logged_without_its_message(serve, tmp_path, monkeypatch, caplog):
    def fail(self, query, **options):
        raise KeyError(query)

    with Memory.open(tmp_path / "m.db", embeddings=None) as memory, serve(memory) as served:
        monkeypatch.setattr(type(memory.user("ana")), "recall", fail)
        answer = served.caller().post("/recall", json={"query": "Quixbarrow"})
    assert (answer.status_code, answer.json()["error"]["type"]) == (500, "server_error")
    assert "KeyError" in caplog.text and "Quixbarrow" not in caplog.text + answer.text


def test_a_port_in_use_is_named(workplace):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = earmark("serve", "--port", taken.getsockname()[1])
    assert result.status == 1 and "address already in use" in result.err
