"""`--model provider:name` in the chat, through each provider's real client and a mock of its rules."""

import json
import os
import sys

import pytest

from earmark.errors import ModelError, UsageError
from earmark.models.chat.choose import is_model_configured, open_model
from providers import EVERY, Anthropic, Azure, BedrockInvoke, Completions, Gemini, Ollama
from terminal import earmark

TOOLS = '''
def fare(to: str):
    """Look up a fare."""
    return "12 EUR"
'''

pytestmark = pytest.mark.usefixtures("workplace")


def chat(server, *lines, name=None, options=()):
    os.environ.update(server.env)
    return earmark("chat", "--model", name or server.name, *options, lines=lines)


def stock(server, models):
    """Give a mock Ollama these models, newest first, each with its capabilities."""

    class Handler(server.RequestHandlerClass):
        def answer(self, body):
            self.send_response(200)
            self.send_header("Connection", "close")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def do_GET(self):
            assert self.path == "/api/tags"
            self.answer({"models": [{"name": name, "model": name} for name in models]})

        def do_POST(self):
            if self.path != "/api/show":
                return super().do_POST()
            asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            return self.answer({"model_info": {}, "capabilities": models[asked["model"]].split()})

    server.RequestHandlerClass = Handler
    os.environ.update(server.env)


@pytest.mark.parametrize(
    ("server", "variable", "name"),
    [
        (Completions, "OPENAI_BASE_URL", "gpt-5.4-mini"),
        (Anthropic, "ANTHROPIC_API_KEY", "anthropic:claude-sonnet-5-5"),
        (Gemini, "GOOGLE_API_KEY", "google_genai:gemini-3.8-flash"),
        (Gemini, "GEMINI_API_KEY", "google_genai:gemini-3.8-flash"),
    ],
    indirect=["server"],
)
def test_with_no_model_named_a_setting_chooses_one_and_the_chat_says_so(server, variable, name):
    os.environ.update(server.env)
    if variable == "GEMINI_API_KEY":
        os.environ[variable] = os.environ.pop("GOOGLE_API_KEY")
    with Ollama() as last_choice:
        os.environ.update(last_choice.env)
        result = earmark("chat", lines=["Hello."])
    assert (result.status, result.out) == (0, "Noted, thank you.\n"), result.err
    assert f"Using {name}, because {variable} is set." in result.err and "--model" in result.err
    assert name.rpartition(":")[2] in server.requests[0].body.get("model", server.requests[0].path)


@pytest.mark.parametrize("server", [Ollama], indirect=True)
@pytest.mark.parametrize(("older", "expected"), [("completion tools", "qwen3:8b"), ("completion", "llava:7b")])
def test_ollama_is_asked_for_its_newest_chat_model_and_one_with_tools_comes_first(server, older, expected):
    unfit = {"all-minilm:latest": "embedding", "gpt-oss:120b-cloud": "completion tools"}
    stock(server, unfit | {"llava:7b": "completion vision", "qwen3:8b": older})
    result = earmark("chat", lines=["Hello."])
    assert (result.status, server.requests[0].body["model"]) == (0, expected)
    assert f"Using ollama:{expected}, because OLLAMA_HOST is set." in result.err


def test_an_ollama_with_no_chat_model_or_none_running_is_named():
    with Ollama() as server:
        stock(server, {"all-minilm:latest": "embedding"})
        with pytest.raises(UsageError, match=r"no chat model.*--model"), open_model():
            pass
    with pytest.raises(ModelError, match=r"OLLAMA_HOST.*--model"), open_model():
        pass


@pytest.mark.parametrize(
    ("name", "settings", "expected"),
    [
        (None, {"ANTHROPIC_API_KEY": " "}, False),
        (None, {"GEMINI_API_KEY": "dummy"}, True),
        (None, {"GEMINI_API_KEY": "dummy", "EARMARK_MODEL": "local"}, False),
        ("local:1.7b", {"OPENAI_API_KEY": "dummy"}, False),
        ("HuggingFaceTB/SmolLM2-360M-Instruct", {}, False),
        ("mine.gguf", {"EARMARK_MODEL": "local"}, True),
    ],
)
def test_whether_a_model_is_configured(name, settings, expected):
    os.environ.update(settings)
    assert is_model_configured(name) is expected


@pytest.mark.parametrize("server", [*EVERY, BedrockInvoke], indirect=True)
def test_the_chat_streams_tool_rounds_through_every_provider(server, workplace):
    (workplace / "fares.py").write_text(TOOLS)
    server.shortest_cached = 0
    result = chat(server, "Look up 2 fares.", options=["--tools", "fares:fare"])
    assert (result.status, result.out) == (0, "Noted, thank you.\n"), result.err
    assert result.err.splitlines() == ['Tool: fare {"to": "Stop 0"}', 'Tool: fare {"to": "Stop 1"}']
    assert len(server.refusals) == isinstance(server, Azure)  # Only Azure's answer can say which API it needs.
    assert server.requests[-1].read == server.requests[-2].tokens


@pytest.mark.parametrize("server", [Ollama], indirect=True)
def test_ollama_gets_a_window_that_holds_the_budget(server):
    chat(server, "Hello.", options=["--budget", "20000"])
    assert server.requests[0].body["model"] == "qwen3:8b"
    assert server.requests[0].body["options"]["num_ctx"] > 20000


@pytest.mark.parametrize("server", [Completions], indirect=True)
@pytest.mark.parametrize(("name", "notices"), [("qwen3:8b", 0), ("ft:gpt-4o:acme::1", 0), ("deepseek:7b", 1)])
def test_a_custom_servers_own_names_keep_their_meaning(server, name, notices):
    result = chat(server, "Hello.", name=name)
    assert (result.status, server.requests[0].body["model"]) == (0, name)
    assert result.err.count("DEEPSEEK_API_KEY is not set") == notices


@pytest.mark.parametrize("server", [Anthropic], indirect=True)
def test_a_provider_with_a_key_is_chosen_over_a_custom_server(server):
    with Completions() as custom:
        os.environ.update(custom.env | server.env | {"ANTHROPIC_API_KEY": "pasted-with-a-newline\n"})
        assert earmark("chat", "--model", server.name, lines=["Hello."]).status == 0
    assert (len(server.requests), custom.requests) == (1, [])


@pytest.mark.parametrize(
    ("name", "settings", "expected"),
    [
        ("anthropic:claude-fable-5-1", {}, "needs ANTHROPIC_API_KEY"),
        ("anthropic:claude-fable-5-1", {"ANTHROPIC_API_KEY": "“pasted”"}, "ANTHROPIC_API_KEY holds a character"),
        ("google_genai:gemini-3.5-flash", {"GOOGLE_API_KEY": " "}, "needs GOOGLE_API_KEY"),
        ("deepseek:deepseek-v4-pro", {}, "needs DEEPSEEK_API_KEY"),
        ("openai:gpt-5.6", {}, "needs OPENAI_API_KEY"),
        ("azure_openai:bot", {"AZURE_OPENAI_API_KEY": "dummy"}, "needs AZURE_OPENAI_ENDPOINT and OPENAI_API_VERSION"),
        (
            "bedrock_converse:amazon.nova-lite-v1:0",
            {"AWS_ACCESS_KEY_ID": "a", "AWS_SECRET_ACCESS_KEY": "b"},
            "AWS_REGION",
        ),
        ("anthropic:", {}, "names no model"),
        ("claude:fable", {}, "anthropic:NAME"),
    ],
)
def test_a_missing_setting_is_named_before_any_call(name, settings, expected):
    os.environ.update(settings)
    with pytest.raises(UsageError, match=expected), open_model(name):
        pass


def test_a_missing_package_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "langchain_anthropic", None)
    with pytest.raises(UsageError, match=r"pip install langchain-anthropic$"), open_model("anthropic:claude-fable-5-1"):
        pass
