"""An application's own model objects: wrapped, marked for the cache, on either of OpenAI's APIs, or without tools."""

import asyncio
import warnings

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import ModelFallbackMiddleware
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import SystemMessage
from langchain_core.runnables import RunnableLambda

from earmark import build_graph
from earmark.middleware import MemoryMiddleware
from earmark.text.messages import MEMORY_TOOLS
from providers import Anthropic, Bedrock, Completions, Ollama, OpenAI, RefusedError
from providers.ollama import WITHOUT_TOOLS
from providers.turns import LONG, both, marks, on, say
from release_agent import fare
from talk import config


def paths(server):
    return [request.path.rpartition("/")[2] for request in server.requests]


class Tags(BaseCallbackHandler):
    def on_chat_model_start(self, *_, tags, **__):
        self.tags = tags


@both
@on(Completions)
def test_a_wrapped_model_keeps_the_memory_tools_and_what_its_wrappers_do(server, memory, build):
    heard = Tags()
    model = server.client("first").bind_tools([fare]).bind(seed=7).with_config(tags=["mine"], callbacks=[heard])
    model = model.with_retry(stop_after_attempt=2, wait_exponential_jitter=False)
    server.script(RefusedError("Busy.", 503), RefusedError("Busy.", 503))
    say(build(model.with_fallbacks([server.client("spare")]), memory))
    sent = [(request.body["model"], request.body.get("seed")) for request in server.requests]
    assert sent == [("first", 7), ("first", 7), ("spare", None)]
    assert all(set(request.tools) == set(MEMORY_TOOLS) - {"remember"} for request in server.requests)
    assert "mine" in heard.tags


@on(Completions)
def test_a_chain_that_cannot_be_given_tools_says_so(server, memory):
    with pytest.warns(UserWarning, match="cannot call tools"):
        graph = build_graph(RunnableLambda(list) | server.client("any"), memory)
    assert say(graph)["messages"][-1].text


@both
@on(Ollama)
def test_a_model_that_refuses_tools_still_chats_with_one_notice(server, memory, build):
    graph = build(server.client(WITHOUT_TOOLS), memory, tools=[fare])
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        states = [say(graph, text) for text in ("My name is Ana.", "Who am I?")]
    assert ["cannot call tools" in str(each.message) for each in caught if each.category is UserWarning] == [True]
    assert [bool(request.tools) for request in server.requests] == [True, False, False]
    assert [state["receipt"]["tokens"]["tools"] for state in states] == [0, 0]
    assert [fact.text for fact in memory.user("ana").facts()] == ["My name is Ana."]


@both
@on(OpenAI)
@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("gpt-5.4-mini", {}, ["completions", "completions"]),
        ("gpt-5.6-terra", {}, ["responses", "responses"]),
        ("gpt-5.6", {"reasoning_effort": "none"}, ["completions", "completions"]),
        ("gpt-5.6", {"use_responses_api": False}, ["completions", "responses", "responses"]),
        ("gpt-5.4", {"reasoning_effort": "high"}, ["completions", "responses", "responses"]),
    ],
)
def test_a_plain_client_reaches_the_api_that_takes_tools(server, memory, build, name, options, expected):
    model = server.client(name, **options)
    graph = build(model, memory)
    asyncio.run(graph.ainvoke({"messages": [("user", "Hello.")]}, config()))
    say(graph)
    assert paths(server) == expected
    assert all(request.body["store"] is False for request in server.requests if "input" in request.body)
    assert (model.use_responses_api, model.store) == (options.get("use_responses_api"), None)


@on(Completions)
def test_a_gateway_without_the_responses_api_keeps_working(server, memory):
    graph = build_graph(server.client("gpt-5.6"), memory)
    say(graph), say(graph)
    assert paths(server) == ["responses", "completions", "completions"]


@on(Completions)
def test_a_later_change_to_the_applications_client_is_seen(server, memory):
    graph = build_graph(model := server.client("any"), memory)
    model.temperature = 0.5
    say(graph)
    assert server.requests[0].body["temperature"] == 0.5


def host(server, memory, system, before=(), after=()):
    middleware = [*before, MemoryMiddleware(memory), *after]
    return create_agent(server.client(), system_prompt=system, middleware=middleware, checkpointer=memory.checkpointer)


@on(Anthropic, Bedrock)
@pytest.mark.parametrize(("count", "lifetime"), [(1, "5m"), (1, "1h"), (3, "1h"), (4, "5m")])
def test_a_hosts_marks_stay_and_the_limit_is_kept(server, memory, count, lifetime):
    text = {"type": "text", "text": LONG}
    blocks = [text | {"cache_control": {"type": "ephemeral", "ttl": lifetime}}]
    if isinstance(server, Bedrock):
        blocks = [text, {"cachePoint": {"type": "default", "ttl": lifetime}}]
    agent = host(server, memory, SystemMessage(blocks * count))
    say(agent), say(agent)
    first, second = server.requests
    assert [block.mark for block in second.blocks if block.text == LONG] == [lifetime] * count
    assert second.read == first.tokens if count < 4 else 0 < second.read < first.tokens


@on(Anthropic)
@pytest.mark.parametrize("place", ["before", "after"])
def test_langchains_own_caching_middleware_decides_in_either_order(server, memory, place):
    from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware

    caching = AnthropicPromptCachingMiddleware(ttl="1h", unsupported_model_behavior="raise")
    agent = host(server, memory, LONG, **{place: [caching]})
    say(agent), say(agent)
    first, second = server.requests
    assert marks(second) == [("system", "1h"), ("system", "1h"), ("user", "1h")]
    assert second.read == first.tokens


@on(Anthropic)
def test_a_fallback_to_another_provider_gets_no_marks(server, memory):
    with Completions() as spare:
        server.script(*[RefusedError("Overloaded.", 529)] * 2)
        say(build_graph(server.client().with_fallbacks([spare.client("spare")]), memory))
        say(host(server, memory, LONG, after=[ModelFallbackMiddleware(spare.client("spare"))]))
    assert [bool(marks(request)) for request in server.requests] == [True, True]
    assert ["cache_control" in str(request.body) for request in spare.requests] == [False, False]


@on(Bedrock)
def test_a_bedrock_model_that_cannot_cache_gets_no_marks(server, memory):
    say(build_graph(server.client("us.meta.llama4-maverick-17b-instruct-v1:0"), memory))
    assert [marks(request) for request in server.requests] == [[]]
