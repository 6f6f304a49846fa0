"""What a provider is allowed to keep."""

import asyncio

import pytest
from langchain_core.messages import HumanMessage
from pydantic import BaseModel

from earmark import Budget
from earmark.models.chat.adapting import adapted, for_one_call
from providers import Anthropic, OpenAI, Reply
from providers.turns import LONG, both, marks, on, say
from release_agent import fare

WAYS_TO_RESPONSES = [
    ("gpt-5.6-sol", {}),
    ("gpt-5.4-pro", {}),
    ("gpt-5.3-codex", {}),
    ("gpt-5.4", {"reasoning": {"effort": "low"}}),
    ("gpt-4.1", {"use_responses_api": True}),
    ("gemini-by-gateway", {"use_responses_api": True}),
]


class Answer(BaseModel):
    city: str


def stored(server):
    return [request.body.get("store") for request in server.requests]


@both
@on(OpenAI)
@pytest.mark.parametrize(("name", "options"), WAYS_TO_RESPONSES)
def test_neither_a_turn_nor_a_summary_is_stored(server, memory, build, name, options):
    graph = build(server.client(name, **options), memory, budget=Budget(tokens=2000))
    while not say(graph, LONG[:2000]).get("summary"):
        assert len(server.requests) < 10
    assert all("/responses" in request.path for request in server.requests)
    assert set(stored(server)) == {False}
    assert server.refusals == []


@both
@on(OpenAI)
def test_the_applications_own_choice_stands(server, memory, build):
    model = server.client("gpt-5.6-sol")
    for chosen in (server.client("gpt-5.6-sol", store=True), model.bind(store=True)):
        say(build(chosen, memory))
        for_one_call(chosen).invoke("Hello.")
    assert stored(server) == [True] * 4


@on(OpenAI)
def test_a_conversation_kept_by_the_server_does_not_make_it_keep_other_calls(server):
    model = server.client("gpt-5.6", use_previous_response_id=True)
    adapted(model).invoke("Hello.")
    for_one_call(model).invoke("Hello.")
    assert stored(server) == [None, False]


@on(OpenAI)
def test_one_call_stays_unstored_however_it_is_made(server):
    server.respond = lambda request: Reply('{"city": "Leeds"}')
    model = for_one_call(server.client("gpt-5.6-sol").bind_tools([fare]))
    assert model.with_structured_output(Answer).invoke("Where?") == Answer(city="Leeds")
    asyncio.run(model.bind(max_tokens=50).ainvoke("Where?"))
    list(model.stream("Where?"))
    for_one_call(server.client("gpt-5.4")).bind(reasoning={"effort": "low"}).invoke("Where?")
    assert stored(server) == [False] * 4
    assert not any(request.tools for request in server.requests)


@on(Anthropic)
def test_one_call_has_no_cache_marks_even_from_a_conversations_model(server):
    model = adapted(server.client())
    for each in (model, for_one_call(model)):
        each.invoke([HumanMessage(LONG)])
    assert [bool(marks(request)) for request in server.requests] == [True, False]
