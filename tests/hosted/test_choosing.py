"""`--model provider:name` in the chat, through each provider's real client and a mock of its rules."""

import os
import sys

import pytest

from earmark.errors import UsageError
from earmark.models.chat.choose import open_model
from providers import EVERY, Anthropic, Azure, BedrockInvoke, Completions, Ollama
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
