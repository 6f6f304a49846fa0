"""OpenAI's cache key, and the lifetime of Claude's cache."""

import asyncio
import hashlib

import pytest
from langchain.agents import create_agent
from langchain_core.messages import HumanMessage, SystemMessage

from earmark import UsageError
from earmark.middleware import MemoryMiddleware
from providers import Anthropic, Azure, Bedrock, Completions, OpenAI
from providers.turns import LONG, both, marks, on, say
from talk import config


def keys(server):
    return [request.body.get("prompt_cache_key") for request in server.requests if not request.refusal]


@both
@on(OpenAI, Azure)
def test_each_thread_has_a_cache_key_that_outlasts_a_restart(server, memory, build):
    for thread in ("one", "two", "one"):
        say(build(server.client(), memory, instructions=LONG), thread=thread)
    one, two, again = keys(server)
    assert None is not one == again != two
    assert server.requests[-1].read


@both
@on(OpenAI)
def test_a_cache_key_owes_nothing_to_an_id_that_could_be_guessed(server, memory, build):
    graph = build(server.client(), memory)
    for name in ("ana", "bo"):
        graph.invoke({"messages": [HumanMessage("Hello.", id=f"{name}-1")]}, config(name, name))
    for key, request in zip(keys(server), server.requests, strict=True):
        sent = "".join(block.text for block in request.conversation)
        assert key == hashlib.sha256(sent.encode()).hexdigest()[:32]


@both
@on(Completions)
def test_only_a_server_that_takes_a_cache_key_gets_one(server, memory, build):
    server.unknown_fields = ["prompt_cache_key"]
    for name in ("qwen3:8b", "gpt-5.4-mini"):
        say(build(server.client(name), memory))
    assert server.refusals == []
    gateway = build(server.client("gpt-5.6"), memory)
    asyncio.run(gateway.ainvoke({"messages": [("user", "Hello.")]}, config()))
    say(gateway)
    assert server.refusals == ["Unrecognized request argument supplied: prompt_cache_key", "Not Found"]


@both
@on(OpenAI)
def test_the_applications_own_cache_key_stays(server, memory, build):
    say(build(server.client(model_kwargs={"prompt_cache_key": "mine"}), memory))
    assert keys(server) == ["mine"]


@both
@on(Anthropic, Bedrock)
def test_claudes_cache_can_last_an_hour(server, memory, build):
    say(build(server.client(), memory), thread="default")
    say(build(server.client(metadata={"cache_ttl": "1h"}), memory), thread="longer")
    assert [{lifetime for _, lifetime in marks(request)} for request in server.requests] == [{"5m"}, {"1h"}]
    with pytest.raises(UsageError, match='must be "5m" or "1h"'):
        say(build(server.client(metadata={"cache_ttl": "1d"}), memory))


@on(Anthropic, Bedrock)
@pytest.mark.parametrize("own", ["5m", "1h"])
def test_an_hours_mark_never_follows_a_shorter_one(server, memory, own):
    blocks = [{"type": "text", "text": LONG, "cache_control": {"type": "ephemeral", "ttl": own}}]
    if isinstance(server, Bedrock):
        blocks = [{"type": "text", "text": LONG}, {"cachePoint": {"type": "default", "ttl": own}}]
    model = server.client(metadata={"cache_ttl": "1h"})
    say(create_agent(model, system_prompt=SystemMessage(blocks), middleware=[MemoryMiddleware(memory)]))
    assert marks(server.requests[0])[-1] == ("user", own)
