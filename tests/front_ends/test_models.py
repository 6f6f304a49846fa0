import asyncio
import hashlib
import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import gguf
import httpx2
import numpy as np
import openai
import pytest
from langchain_openai import ChatOpenAI

from earmark.context.small_models import said_back
from earmark.errors import ModelError, UsageError
from earmark.models.chat.choose import open_model
from earmark.models.chat.failures import describe_failure, overflow_limit
from earmark.models.local.catalog import cached_gguf, cached_hub_file, find_local, find_on_hub
from earmark.models.local.small_chat import SmallChat
from local_model import REAL_CACHE
from openai_server import OpenAIServer

SMALLEST = find_local("local:135m")


class Handler(BaseHTTPRequestHandler):
    """A stand-in for both a chat server and the model hub."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.seen.append((self.path, self.headers["Authorization"], body))
        status = self.server.statuses.pop(0) if self.server.statuses else 200
        choice = {"index": 0, "finish_reason": "stop", "delta": {"role": "assistant", "content": "Hello"}}
        self.send_response(status)
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()
        self.wfile.write(f"data: {json.dumps({'choices': [choice]})}\n\ndata: [DONE]\n\n".encode())

    def do_HEAD(self):
        name = self.path.rpartition("/")[2]
        self.server.asked.append((self.path, self.headers["Authorization"]))
        if (whole := self.server.files.get(name)) is None:
            return self.send_error(404)
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if self.server.resumes else 0
        self.send_response(206 if start else 200)
        self.send_header("ETag", f'"{hashlib.sha256(whole).hexdigest()}"')
        self.send_header("Content-Length", str(len(whole) - start))
        self.end_headers()
        return name, start

    def do_GET(self):
        name, start = self.do_HEAD()
        self.server.seen.append((name, start))
        body = self.server.files[name][start:]
        self.wfile.write(self.server.spoil(body) if name == "model.safetensors" else body)

    def log_message(self, *_):
        pass


def tiny_checkpoint():
    bits = (np.arange(64 * 32, dtype=np.float32).reshape(64, 32) % 7).view(np.uint32) >> 16
    entry = {"dtype": "BF16", "shape": [64, 32], "data_offsets": [0, 4096]}
    header = json.dumps({"model.embed_tokens.weight": entry}).encode()
    sizes = "vocab_size max_position_embeddings hidden_size intermediate_size num_hidden_layers num_attention_heads"
    others = "num_key_value_heads rms_norm_eps rope_theta bos_token_id eos_token_id"
    tokenizer = {"added_tokens": [], "model": {"vocab": {"a": 0, "aa": 1}, "merges": ["a a"]}}
    return {
        "config.json": json.dumps(dict.fromkeys(f"{sizes} {others}".split(), 1)).encode(),
        "tokenizer.json": json.dumps(tokenizer).encode(),
        "model.safetensors": len(header).to_bytes(8, "little") + header + bits.astype(np.uint16).tobytes(),
    }


def is_tiny_checkpoint(path):
    (tensor,) = gguf.GGUFReader(path).tensors
    return np.allclose(gguf.dequantize(tensor.data, tensor.tensor_type).ravel(), np.arange(2048) % 7, atol=0.05)


@pytest.fixture(autouse=True)
def no_settings(monkeypatch, tmp_path):
    for variable in ("OPENAI_API_KEY", "OPENAI_BASE_URL", "EARMARK_MODEL"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("EARMARK_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def server(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.statuses, server.files = [], [], tiny_checkpoint()
        server.resumes, server.spoil, server.asked = True, bytes, []
        server.url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_a_key_alone_selects_openais_default(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test\n")
    monkeypatch.setenv("OPENAI_BASE_URL", "")
    with open_model() as model:
        assert (model.label, model.small, model.budget_tokens) == ("gpt-5.4-mini", False, None)
        assert model.chat.root_client.base_url == "https://api.openai.com/v1/"
        assert model.chat.root_client.timeout.read == 120


@pytest.mark.parametrize("name", ["gpt-5-pro", "qwen3:8b", "served.gguf", "owner/repo/served.gguf", SMALLEST.repo])
def test_a_custom_server_needs_no_key_and_gets_chat_completions_with_usage_and_retries(server, monkeypatch, name):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
    monkeypatch.setenv("EARMARK_MODEL", name)
    server.statuses = [429, 503]
    with open_model() as model:
        assert "".join(chunk.text for chunk in model.chat.stream("Hi")) == "Hello"
    path, _, body = server.seen[2]
    assert (path, body["model"], body["stream_options"]) == ("/v1/chat/completions", name, {"include_usage": True})


def test_a_wrong_key_is_explained(server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "wrong")
    server.statuses = [401]
    with open_model() as model, pytest.raises(openai.APIError) as caught:
        model.chat.invoke("Hi")
    assert [key for _, key, _ in server.seen] == ["Bearer wrong"]
    assert "refused the API key" in describe_failure(caught.value)


def test_a_dead_server_is_explained(monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://{address}/v1")
        with open_model() as model, pytest.raises(openai.APIError) as caught:
            model.chat.invoke("Hi")
    assert f"{address} cannot be reached" in describe_failure(caught.value)


@pytest.mark.parametrize(
    ("name", "settings", "expected"),
    [
        ("gpt-5.4-mini", {}, "set OPENAI_API_KEY"),
        ("local:7b", {}, "local:135m"),
        ("missing.gguf", {}, "no GGUF file"),
        ("x" * 5000 + ".gguf", {}, "no GGUF file"),
        ("hf:owner/../../x.gguf", {}, "hf:OWNER/REPOSITORY/FILE.gguf"),
        ("hf:owner/x.gguf", {"OPENAI_BASE_URL": "http://127.0.0.1:1/v1"}, "hf:OWNER/REPOSITORY/FILE.gguf"),
        (None, {"OPENAI_BASE_URL": "localhost:11434"}, "not an http"),
        (None, {"OPENAI_BASE_URL": "http://localhost:port/v1"}, "not an http"),
        (None, {"OPENAI_API_KEY": "sk-“pasted”"}, "copy the key again"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_settings_are_refused(monkeypatch, name, settings, expected):
    for variable, value in settings.items():
        monkeypatch.setenv(variable, value)
    with pytest.raises(UsageError, match=expected), open_model(name):
        pass


def test_the_stand_in_is_labelled():
    with open_model("stand-in") as model:
        assert "stand-in" in model.label
        assert model.chat.invoke("Hi").text


@pytest.mark.parametrize("resumes", [True, False])
def test_an_interrupted_download_is_finished_by_the_next_run(server, resumes):
    server.spoil, server.resumes = lambda body: body[:500], resumes
    with pytest.raises(ModelError, match="run again to resume"):
        cached_gguf(SMALLEST, print)
    server.spoil, server.seen = bytes, []
    path = cached_gguf(SMALLEST, print)
    assert server.seen == [("model.safetensors", 1500 if resumes else 0)]
    assert is_tiny_checkpoint(path)
    assert not path.with_suffix(".partial").exists()


def test_a_corrupted_download_is_not_kept(server):
    server.spoil = lambda body: body[:-1] + b"!"
    with pytest.raises(ModelError, match="Cannot download"):
        cached_gguf(SMALLEST, print)
    server.spoil = bytes
    assert is_tiny_checkpoint(cached_gguf(SMALLEST, print))


def test_an_interrupted_conversion_is_redone_without_a_download(server, tmp_path):
    def interrupt(notice):
        if notice.startswith("Converting"):
            (work,) = tmp_path.rglob("*.partial")
            (work / work.with_suffix(".gguf").name).write_bytes(b"GGUF, half written")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cached_gguf(SMALLEST, interrupt)
    server.seen = []
    assert is_tiny_checkpoint(cached_gguf(SMALLEST, print))
    assert server.seen == []


def test_simultaneous_starts_download_once(server):
    with ThreadPoolExecutor() as pool:
        (path,) = set(pool.map(lambda _: cached_gguf(SMALLEST, print), range(4)))
    assert is_tiny_checkpoint(path)
    assert len(server.seen) == len(server.files)


def test_a_gguf_on_the_hub_is_downloaded_once_and_answers(server, local_gguf, monkeypatch):
    server.files["tiny-Q8_0.gguf"] = local_gguf.read_bytes()
    monkeypatch.setenv("HF_TOKEN", "dummy-token")
    with open_model("maker/tiny-GGUF/tiny-Q8_0.gguf", notify=print) as model:
        assert "Paris" in model.chat.invoke("The capital of France?", temperature=0, max_completion_tokens=12).text
    assert (model.label, model.small) == ("tiny-Q8_0 (local)", True)
    assert model.chat.metadata["small_model"]
    assert cached_hub_file(find_on_hub("hf:maker/tiny-GGUF:tiny-Q8_0.gguf"), print).exists()
    assert server.asked == [("/maker/tiny-GGUF/resolve/main/tiny-Q8_0.gguf", "Bearer dummy-token")] * 2  # HEAD and GET.


def test_every_part_of_a_split_gguf_is_downloaded(server):
    parts = {f"big-0000{number}-of-00002.gguf": b"part %d" % number for number in (1, 2)}
    server.files |= parts
    first = cached_hub_file(find_on_hub("maker/big-GGUF/Q4/big-00002-of-00002.gguf"), print)
    assert first.read_bytes() == b"part 1"
    assert {path.name: path.read_bytes() for path in first.parent.glob("*.gguf")} == parts


def test_a_gguf_that_the_hub_lacks_is_named_and_a_mistyped_path_is_not_sent_there(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine").mkdir()
    with pytest.raises(UsageError, match="check the path"), open_model("mine/small/typo.gguf"):
        pass
    assert server.asked == []
    with (
        pytest.raises(ModelError, match=r"typo.gguf from mine/small \(HTTP 404"),
        open_model("hf:mine/small/typo.gguf"),
    ):
        pass


def test_an_unusable_cache_is_explained(tmp_path):
    (tmp_path / "cache").write_text("a file")
    with pytest.raises(ModelError, match="EARMARK_CACHE"), open_model():
        pass


def test_a_damaged_gguf_is_explained_quietly(tmp_path, capfd):
    (tmp_path / "bad.gguf").write_text("junk")
    with pytest.raises(ModelError, match="damaged"), open_model(str(tmp_path / "bad.gguf")):
        pass
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("by_path", [False, True])
def test_a_cached_model_answers_offline_and_quietly_then_closes(local_gguf, server, monkeypatch, capfd, by_path):
    monkeypatch.setenv("EARMARK_CACHE", str(REAL_CACHE))
    monkeypatch.setenv("http_proxy", server.url)
    monkeypatch.setenv("no_proxy", "")
    notices = []
    with open_model(str(local_gguf) if by_path else SMALLEST.repo, notify=notices.append) as model:
        reply = model.chat.invoke("What is the capital of France?", temperature=0, max_completion_tokens=12)
    assert "Paris" in reply.text
    assert (model.small, model.budget_tokens) == (True, 1500)
    (notice,) = notices
    assert "small model" in notice
    assert "OPENAI_API_KEY" in notice
    assert server.seen == []
    assert capfd.readouterr() == ("", "")
    with socket.socket() as probe:
        assert probe.connect_ex(("127.0.0.1", urlsplit(model.chat.openai_api_base).port)) != 0


def test_a_small_models_loop_is_ended_and_the_model_is_free_again(local_chat):
    looping = [("user", "Go on."), ("assistant", "Ana likes tea. " * 6 + "Ana likes")]
    assert local_chat.invoke(looping, temperature=0, max_completion_tokens=12).text.count("tea") > 7
    small = SmallChat.like(local_chat).bind(max_completion_tokens=8000, extra_body={"ignore_eos": True})
    assert small.invoke(looping).text == asyncio.run(small.ainvoke(looping)).text == " tea. Ana likes tea."
    assert local_chat.invoke("Hi", max_completion_tokens=2, timeout=60).text


@pytest.mark.parametrize(
    ("written", "loop"),
    [
        ("Dr. Ng and Dr. Bo cost 3.50 each.\n\n1. Tea\n2. Tea with milk", ""),
        ("Fruit:\n1. Apples\n2. Pears", "\n3. Apples\n4. Figs"),
        ("You are 34. You row.", " You are 34."),
    ],
)
def test_a_small_models_reply_is_whole_up_to_a_repeated_sentence(written, loop):
    with OpenAIServer(lambda body: written + loop) as stand_in:
        small = SmallChat.like(ChatOpenAI(model="stand-in", base_url=stand_in.url, api_key="none"))
        assert small.invoke("Hi").text == written


def test_a_small_model_is_nudged_toward_the_words_that_it_was_just_told():
    told, question = ("user", "I work as a pilot in Leeds since 2019."), ("user", "Where do I work?")
    with OpenAIServer() as stand_in:
        small = SmallChat.like(ChatOpenAI(model="stand-in", base_url=stand_in.url, api_key="none"))
        small.invoke([told, ("assistant", said_back([told[1]])), question])
        small.invoke([told, ("assistant", "That sounds exciting."), question])
    after_memory, after_chat = (dict(request["logit_bias"]) for request in stand_in.requests)
    assert after_memory[" pilot"] > 0 and not {" work", " Leeds", " 2019"} & after_memory.keys()
    assert max(after_chat.values()) < 0


def test_the_local_port_needs_its_key(local_chat):
    assert httpx2.post(f"{local_chat.openai_api_base}/chat/completions", json={}, trust_env=False).status_code == 401


def test_the_local_model_streams_with_usage_and_works_in_successive_event_loops(local_chat):
    brief = local_chat.bind(max_completion_tokens=2)
    assert any(chunk.usage_metadata for chunk in brief.stream("Hi"))
    assert all(asyncio.run(brief.ainvoke("Hi")).text for _ in range(2))


def test_an_abandoned_stream_stops_generating(local_chat):
    # The server has one slot, so the second call is answered only once the endless reply has stopped.
    endless = local_chat.stream("Tell a story.", max_completion_tokens=8000, extra_body={"ignore_eos": True})
    next(endless)
    endless.close()
    assert local_chat.invoke("Hi", max_completion_tokens=2, timeout=60).text


def test_a_real_overflow_states_the_window(local_chat):
    with pytest.raises(openai.APIError) as caught:
        local_chat.invoke("7" * 9000)
    assert overflow_limit(caught.value) == 8192
