"""The chat model as the learner, through each provider's real client."""

import json

import pytest

from earmark import ModelError, build_graph
from providers import Anthropic, Gemini, Ollama, OpenAI, OpenAICompletions, RefusedError, Reply
from providers.turns import both, on, say

ANSWER = json.dumps({"add": [{"quote": "keep bees", "text": "Keeps bees", "kind": "fact", "about": ["hobbies"]}]})
with_schemas = on(Anthropic, Gemini, Ollama, OpenAI, OpenAICompletions)


def has_schema(request):
    return '"corrects": {' in json.dumps(request.body)


@both
def test_the_chat_model_learns_with_no_tools_and_is_not_offered_remember(server, memory, build):
    server.learn = lambda request: Reply(ANSWER)
    say(build(server.client(), memory), "I keep bees.")
    assert [fact.text for fact in memory.user("ana").facts()] == ["Keeps bees"]
    chat, (learning,) = server.requests[-1], server.learning
    assert "recall" in chat.tools and "remember" not in chat.tools and not learning.tools
    assert memory.user("ana").learning().input_tokens > 300


@with_schemas
def test_it_is_given_the_schema_and_prose_or_a_cut_answer_saves_nothing(server, memory):
    say(build_graph(server.client(), memory), "I keep bees.")
    for reply in (Reply("They keep bees."), Reply(ANSWER[:-3]), Reply(ANSWER, ending="length")):
        server.learn = lambda _, reply=reply: reply
        with pytest.raises(ModelError):
            memory.flush()
        assert has_schema(server.learning[-1]) and memory.user("ana").facts(wait=False) == []
    server.learn = lambda _: Reply(f"```json\n{ANSWER}\n```")
    assert len(memory.user("ana").facts()) == 1


@on(OpenAICompletions)
def test_a_server_that_refuses_schemas_is_asked_without_one(server, memory):
    refusal = RefusedError("response_format is not supported")
    server.learn = lambda request: refusal if has_schema(request) else Reply(ANSWER)
    graph = build_graph(server.client(), memory)
    for _ in range(2):
        say(graph, "I keep bees.")
        memory.flush()
    assert len(server.refusals) == 1 and len(memory.user("ana").facts()) == 1


@on(OpenAICompletions)
def test_options_that_suit_only_the_chat_are_not_sent_for_the_learner(server, memory):
    options = {"parallel_tool_calls": False, "max_completion_tokens": 50, "stop": ["}"]}
    say(build_graph(server.client().bind(**options), memory), "I keep bees.")
    memory.flush()
    assert options.keys() <= server.requests[-1].body.keys() and options.keys().isdisjoint(server.learning[-1].body)
