"""Requests that are too large, in tokens or in bytes, and the parts of one that are easy to miscount."""

import base64

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_model_call
from langchain.agents.structured_output import ProviderStrategy, ToolStrategy
from pydantic import BaseModel, Field

from earmark import Budget, ModelError
from earmark.middleware import MemoryMiddleware
from earmark.text.tokens import count_text
from providers import Anthropic, Bedrock, Completions, OpenAI, RefusedError, Reply
from providers.turns import LONG, both, on, say


def photo(size):
    block = {"type": "image", "base64": base64.b64encode(bytes(size)).decode(), "mime_type": "image/png"}
    return [{"type": "text", "text": "Look at this."}, block]


@both
@on(Anthropic, Bedrock, OpenAI)
def test_an_attachment_of_too_many_bytes_fails_only_its_own_turn(server, memory, build):
    server.max_bytes = 100_000
    graph = build(server.client(), memory, budget=Budget(tokens=8000))
    with pytest.raises(ModelError, match=r"\(413\): send a smaller attachment"):
        say(graph, photo(100_000))
    assert len(server.requests) == 1
    states = [say(graph), say(graph)]
    assert [state["receipt"]["budget"] for state in states] == [8000, 8000]
    assert len(server.refusals) == 2


@both
@on(Anthropic)
def test_earlier_attachments_make_way_for_a_new_one(server, memory, build):
    server.max_bytes = 100_000
    graph = build(server.client(), memory)
    say(graph, photo(50_000)), say(graph, photo(50_000))
    last = server.requests[-1]
    assert (last.refusal, len(last.of("file")), last.blocks[-1].kind) == (None, 1, "file")


@both
@on(Completions)
def test_text_of_too_many_bytes_lowers_the_budget(server, memory, build):
    server.max_bytes = 12_000
    graph = build(server.client("any"), memory)
    states = [say(graph, LONG) for _ in range(4)]
    assert server.refusals
    assert states[-1]["receipt"]["budget"] < states[0]["receipt"]["budget"]


@both
@on(Completions)
@pytest.mark.parametrize(
    ("status", "wording"),
    [
        (400, "Please reduce the length of the messages or completion."),
        (400, "prompt token count of 5000 exceeds the limit of 3000"),
        (400, "Invalid request: Your request exceeded model token limit: 3000"),
        (400, "<400> InternalError.Algo.InvalidParameter: Range of input length should be [1, 3000]"),
        (400, "Prompt exceeds max length"),
        (400, "Input length 5000 exceeds the maximum allowed input length of 3000 tokens."),
        (422, "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 3000. Given: 5000 `inputs`"),
    ],
    ids=["Groq", "Copilot", "Kimi", "DashScope", "z.ai", "Poolside", "TGI"],
)
def test_an_overflow_in_any_words_is_sent_again_smaller(server, memory, build, status, wording):
    server.script(RefusedError(wording, status))
    state = say(build(server.client("any"), memory), LONG * 3)
    first, second = server.requests
    assert second.tokens < first.tokens
    assert state["receipt"]["overflows"] == 1


class Trip(BaseModel):
    to: str = Field(description=LONG)


@wrap_model_call
def asks_for_a_trip_later(request, handler):
    return handler(request.override(response_format=Trip) if len(request.messages) > 1 else request)


@on(OpenAI)
@pytest.mark.parametrize("wanted", [None, Trip, ProviderStrategy(Trip), ToolStrategy(Trip)])
def test_an_output_schema_is_counted_whatever_carries_it(server, memory, wanted):
    trip = Reply(calls=[("Trip", {"to": "Leeds"})])
    server.respond = lambda request: trip if "Trip" in request.tools else Reply('{"to": "Leeds"}')
    middleware = [*[asks_for_a_trip_later] * (wanted is None), MemoryMiddleware(memory, memory_tools=False)]
    model = server.client("gpt-5.4")
    agent = create_agent(model, response_format=wanted, middleware=middleware, checkpointer=memory.checkpointer)
    _, state = say(agent), say(agent)
    assert state["structured_response"] == Trip(to="Leeds")
    assert LONG.strip() in str(server.requests[-1].body)
    assert count_text(LONG) < state["receipt"]["tokens"]["tools"] < 1.2 * count_text(LONG)
