"""Downloads from a loopback mock of the model hub, which redirects as the real one does."""

import hashlib
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from earmark import Memory, ModelError, build_graph
from earmark.models.local import minilm as embedder
from earmark.models.local.catalog import LOCAL_NAMES, find_local
from earmark.models.local.download import download
from earmark.testing import StandInModel
from local_model import REAL_CACHE
from providers.turns import say


class Hub(BaseHTTPRequestHandler):
    """Every repository has been renamed, and its files are in a store whose ETag is not their SHA-256."""

    def do_GET(self):
        self.server.paths.append(self.path)
        self.server.answers.wait(60)
        body = self.server.read(self.path.partition("/resolve/")[2].partition("/")[2])
        if self.path.startswith("/store/"):
            status, headers = 200, {"ETag": f'"{"0" * 64}"', "Content-Length": len(body)}
        elif self.path.startswith("/renamed/"):
            digest = hashlib.sha256(body).hexdigest()
            status, headers = 302, {"Location": f"/store{self.path}", "X-Linked-ETag": f'"{digest}"'}
        else:
            status, headers = 307, {"Location": f"/renamed{self.path}"}
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        if (self.command, status) == ("GET", 200):
            self.wfile.write(self.server.spoil(body))

    def do_HEAD(self):
        self.do_GET()

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.paths, server.answers, server.read, server.spoil = [], threading.Event(), str.encode, bytes
        server.answers.set()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.answers.set()
        server.shutdown()


@pytest.mark.parametrize("name", LOCAL_NAMES.split(", "))
def test_a_model_comes_from_a_fixed_commit_even_after_a_rename(hub, tmp_path, name):
    download(find_local(name).repo, "weights", tmp_path)
    assert (tmp_path / "weights").read_text() == "weights"
    assert all(re.search(r"/resolve/[0-9a-f]{40}/weights$", path) for path in hub.paths)


def test_a_renamed_repositorys_file_is_still_checked(hub, tmp_path):
    hub.spoil = bytes.upper
    with pytest.raises(ModelError, match="Cannot download"):
        download("maker/model", "weights", tmp_path, named_by_user=True)
    assert not (tmp_path / "weights").exists()


def test_turns_go_on_while_the_embedder_downloads(minilm, hub, tmp_path, monkeypatch):
    hub.read = lambda name: (REAL_CACHE / "models" / "all-MiniLM-L6-v2" / name).read_bytes()
    hub.answers.clear()
    monkeypatch.setattr(embedder, "_PATIENCE", 0.05)
    monkeypatch.setenv("EARMARK_CACHE", str(tmp_path))
    monkeypatch.setenv("EARMARK_LEARNING", "rules")
    with Memory.open(tmp_path / "memory.db", embeddings=(model := embedder.MiniLM())) as memory:
        graph, ana = build_graph(StandInModel(respond=lambda messages: "Noted."), memory), memory.user("ana")
        with pytest.warns(UserWarning, match="still downloading"), ThreadPoolExecutor() as pool:
            turns = [pool.submit(say, graph, "Shellfish is out.", thread=name, user=name) for name in ("ana", "bo")]
            assert all(turn.result(30) for turn in turns)
        assert ana.recall("shellfish") and not ana.recall("seafood")
        hub.answers.set()
        model.embed_query("This waits for the download.")
        assert ana.recall("seafood")
