"""The OpenAI-compatible endpoint, through the official client."""

import asyncio
import json
import threading

import openai
import pytest

from earmark.memory import database_of
from openai_server import Reply, calls

pytestmark = pytest.mark.parametrize("location", ["sqlite"], indirect=True)
streamed_or_not = pytest.mark.parametrize("stream", [False, True])
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,iVBORw0KGgo="}}


def tool(name, description=""):
    schema = {"type": "object", "properties": {"city": {"type": "string"}}}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": schema}}


@streamed_or_not
def test_it_remembers_in_another_chat(served, model, stream):
    chat = served.chat(stream=stream, **({"stream_options": {"include_usage": True}} if stream else {}))
    assert [each.id for each in chat.client.models.list()] == ["earmark"]
    assert chat.say("I live in Oslo.") == "echo: I live in Oslo."
    assert (chat.last.choices[0].finish_reason, chat.last.usage.total_tokens) == ("stop", 333)
    assert [each["text"] for each in served.caller().get("/facts?wait=true").json()["data"]] == ["I live in Oslo."]
    served.chat(stream=stream).say("Where do I live?")
    assert "Oslo" in str(model.requests[-1])
    served.chat(user="bo").say("Where do I live?")
    assert "Oslo" not in str(model.requests[-1])


def test_the_system_message_is_the_latest_and_images_arrive(served, model):
    chat = served.chat()
    chat.history = [{"role": "system", "content": "Speak like a pirate."}]
    chat.say([{"type": "text", "text": "What is this?"}, IMAGE])
    system, question = model.requests[-1]["messages"]
    assert "like a pirate" in system["content"] and IMAGE in question["content"]
    chat.history[0] = {"role": "developer", "content": [{"type": "text", "text": "Speak like a judge."}]}
    chat.say("And now?")
    assert "like a judge" in str(model.requests[-1]) and "pirate" not in str(model.requests[-1])
    assert len(served.stored()[0]) == 4 and "Speak like" not in served.caller().get("/export").text


@streamed_or_not
def test_the_clients_tools_go_back_and_earmarks_run_inside(served, model, stream):
    served.memory.user("ana").add_messages("old", [{"role": "user", "content": "The Quixbarrow ferry is at noon."}])
    chat = served.chat(stream=stream, tools=[tool("weather"), tool("update_task")])
    both = (("recall", {"query": "Quixbarrow"}), ("weather", {"city": "Oslo"}), ("client_update_task", {"city": "x"}))
    model.script(Reply("Looking.", (("recall", {"query": "ferry"}),)), Reply("Checking.", both), "Sunny at noon.")
    assert chat.say("Plan my trip.") == "Looking.\n\nChecking."
    asked = chat.last.choices[0].message.tool_calls
    assert chat.last.choices[0].finish_reason == "tool_calls"
    assert [(each.function.name, json.loads(each.function.arguments)) for each in asked] == [
        ("weather", {"city": "Oslo"}),
        ("update_task", {"city": "x"}),
    ]
    chat.history += [
        {"role": "tool", "tool_call_id": each.id, "content": f"{each.function.name} ran"} for each in asked
    ]
    assert chat.send() == "Sunny at noon."
    results = [each["content"] for each in model.requests[-1]["messages"] if each["role"] == "tool"]
    assert len(results) == 4 and "noon" in results[0] and results[2:] == ["weather ran", "update_task ran"]
    model.script("Bright at noon.")
    chat.back(1).send()
    chat.say("Thanks.")
    stored = served.stored()[1]
    assert len(stored) == 10 and stored[5:8] == ["weather ran", "update_task ran", "Bright at noon."]


def test_a_call_that_the_client_never_answers_does_not_block_the_chat(served, model):
    chat = served.chat(tools=[tool(f"tool{number}", "Looks things up. " * 80) for number in range(40)])
    model.script(calls("tool1", city="Oslo"))
    chat.say("Weather?")
    assert chat.say("Never mind.") == "echo: Never mind."
    assert [each["role"] for each in model.requests[-1]["messages"]] == ["system", "user", "assistant", "tool", "user"]


@streamed_or_not
def test_a_failure_has_openais_shape_and_is_not_run_again(served, model, stream):
    chat = served.chat(stream=stream)
    model.script(calls("recall", query="ferry"), Reply("no credit", status=401))
    with pytest.raises(openai.InternalServerError) as raised:
        chat.say("One.")
    assert (raised.value.status_code, raised.value.type, len(model.requests)) == (502, "server_error", 2)
    model.script("Found.")
    assert chat.send() == "Found."
    assert [each["role"] for each in model.requests[-1]["messages"]] == ["system", "user", "assistant", "tool"]


def test_a_failure_in_the_middle_of_a_stream_is_raised(served, model):
    model.script(Reply("Looking.", (("recall", {"query": "ferry"}),)), Reply(status=401))
    with pytest.raises(openai.APIError, match="key"):
        served.chat(stream=True).say("One.")


def test_what_cannot_be_honoured_is_refused_before_anything_is_stored(served):
    chat = served.chat()
    for options, words in [
        ({"n": 2}, "body.n"),
        ({"response_format": {"type": "json_object"}}, "response_format"),
        ({"messages": [{"role": "system", "content": "Hi"}]}, "nothing to answer"),
        ({"messages": [{"role": "tool", "content": "Hi"}]}, "not a message"),
    ]:
        with pytest.raises(openai.BadRequestError, match=words):
            chat.say("One.", **options)
    assert served.stored() == []


@streamed_or_not
def test_a_hang_up_stops_the_model_call(served, model, stream, monkeypatch):
    stopped, kind = threading.Event(), type(served.app.state.assistant._chosen.chat)
    generate = kind._agenerate_with_cache

    async def watched(*arguments, **options):
        try:
            return await generate(*arguments, **options)
        except asyncio.CancelledError:
            stopped.set()
            raise

    monkeypatch.setattr(kind, "_agenerate_with_cache", watched)
    chat = served.chat()
    chat.say("One.")
    chat.history.append({"role": "user", "content": "Two."})
    model.script(Reply("Half a reply", stall_after=1))
    create = chat.client.with_options(max_retries=0).chat.completions.create
    if stream:
        with create(model="earmark", messages=chat.history, stream=True) as chunks:
            chat.history.append({"role": "assistant", "content": next(chunks).choices[0].delta.content})
    else:
        with pytest.raises(openai.APITimeoutError):
            create(model="earmark", messages=chat.history, timeout=0.7)
    assert stopped.wait(20)
    chat.say("Three.")
    assert served.stored() == [["One.", "echo: One.", "Two.", *["Half "] * stream, "Three.", "echo: Three."]]


OPEN_WEBUI = {"X-OpenWebUI-User-Id": "ana", "X-OpenWebUI-Chat-Id": "c1"}
TASK = '### Task:\nGenerate {0}.\nJSON format: {{ "{0}": "..." }}\n<chat_history>\nUSER: {1}\nASSISTANT: echo: {1}\n</chat_history>'  # noqa: E501
DOCUMENTS = "### Task:\nRespond using the context.\n<context>\n<source>I live in Atlantis.</source>\n</context>\n"


def ask(client, text, **options):
    answer = client.chat.completions.create(
        messages=[{"role": "user", "content": text}], **{"model": "earmark"} | options
    )
    return (
        "".join(each.choices[0].delta.content or "" for each in answer)
        if options.get("stream")
        else answer.choices[0].message.content
    )


def test_open_webuis_requests(served, model):
    """Written from its source: Open WebUI itself is not run."""
    client, ana = served.client(None, **OPEN_WEBUI), served.memory.user("ana")
    ask(client, "I live in Quixbarrow.", stream=True)
    ana.forget("Quixbarrow")
    for wanted in ("title", "tags", "follow_ups", "queries"):
        model.script(answer := json.dumps({wanted: "x"}))
        assert ask(client, TASK.format(wanted, "I live in Quixbarrow.")) == answer
        assert "USER: I live in [forgotten]" in str(model.requests[-1]) and "Quixbarrow" not in str(model.requests[-1])
    ask(client, "A template of the admin's.", extra_headers={"X-Earmark-Task": "title_generation"})
    assert ask(client, "I live in Rome.", stream=True, extra_headers={"X-OpenWebUI-Chat-Id": "local:x"})
    model.script(calls("weather", city="Rome"))
    chat = served.chat("temporary:x", tools=[tool("weather")], stream=True)
    chat.say("I live in Rome.")
    assert chat.last.choices[0].message.tool_calls[0].function.name == "weather"
    assert served.stored() == [["I live in [forgotten].", "echo: I live in [forgotten]."]]

    chat = served.chat("c2")
    model.script("It says Atlantis.")
    chat.say(DOCUMENTS + "I keep bees. What does it say?")
    assert len(served.stored()) == 2 and "Atlantis" not in str(ana.facts())
    chat.history[0]["content"] = "I keep bees. What does it say?"  # Its history has no documents.
    chat.say("Thanks.")
    assert served.stored()[1] == ["I keep bees. What does it say?", "It says Atlantis.", "Thanks.", "echo: Thanks."]


def test_librechats_requests(served, model):
    """Written from its documents: LibreChat itself is not run."""
    client = served.client(None, **{"X-Earmark-Chat": "new"})
    for text in ("I live in Oslo.", "I keep bees."):
        ask(client, text, stream=True, user="ana")
    ask(client, "Provide a concise, 5-word-or-less title for the conversation.\nUser: I live in Rome.", user="ana")
    ask(client, "A template of the admin's.", model="earmark-task", user="ana")
    assert [each[0] for each in served.stored()] == ["I live in Oslo.", "I keep bees."]
    with database_of(served.memory).backend.read() as sql:
        assert "Oslo" not in str(sql.rows("SELECT * FROM sent_messages"))


def test_odd_bodies_are_answered_or_refused_and_never_fail_the_server(served):
    ana, deep = served.caller(**{"Content-Type": "application/json"}), "[" * 900 + "]" * 900
    user, reply = '{"role": "user", "content": "Hi"}', '{"role": "assistant", "tool_calls": [%s]}'
    for messages, rest, status in [
        (r'{"role": "user", "content": "Half \ud83d a pair \u0000"}', "", 200),
        ('{"role": "user", "content": ""}', "", 200),
        ('{"role": "tool", "content": "Late", "tool_call_id": "x"}, ' + user, "", 200),
        ('{"role": "user", "content": [{"type": "x", "x": ' + deep + "}]}", "", 400),
        (user, ', "tools": [{"function": {"name": "f", "parameters": {"x": ' + deep + "}}}]", 400),
        (user, ', "tools": [{"function": {"name": "f"}}]', 200),
        (user, ', "tools": [{"function": {"name": "f", "parameters": {"items": {"$ref": "#/missing"}}}}]', 400),
        (reply % '{"function": 1}' + ", " + user, "", 400),
        (reply % '{"id": "x", "function": {"name": "f", "arguments": ""}}' + ", " + user, "", 200),
    ]:
        answer = ana.post("/chat/completions", content=f'{{"messages": [{messages}]{rest}}}')
        assert answer.status_code == status, (messages[:60], answer.text)


def test_a_long_system_message_leaves_room_for_the_chat(served, model):
    chat = served.chat()
    chat.history = [{"role": "system", "content": "Always be kind and quick. " * 2000}]
    chat.say("One.")
    assert chat.say("Two.") == "echo: Two." and "echo: One." in str(model.requests[-1])


@pytest.mark.parametrize("regenerates", [False, True])
def test_librechat_names_a_chat_only_after_its_first_turn(served, regenerates):
    for name in ("c1", "c2"):
        chat = served.chat("new")
        chat.say("One.")
        chat.options = {"extra_headers": {"X-Earmark-Chat": name}}
        if regenerates:
            chat.back(1).send()
        chat.say("Oops.")
        chat.back(2).say(name)
    assert served.stored() == [["One.", "echo: One.", name, f"echo: {name}"] for name in ("c1", "c2")]


@pytest.mark.parametrize("is_said_anew", [False, True])
def test_a_tools_results_lose_forgotten_text_only_if_the_call_has(served, model, is_said_anew):
    chat, ana = served.chat(tools=[tool("weather")]), served.memory.user("ana")
    if is_said_anew:
        ana.forget("Quixbarrow")
    model.script(Reply(tool_calls=(("weather", {"city": "Quixbarrow"}),) * 2))
    chat.say("Weather in Quixbarrow?")
    if not is_said_anew:
        ana.forget("Quixbarrow")
    asked = chat.history[-1]["tool_calls"]
    chat.history += [{"role": "tool", "tool_call_id": each["id"], "content": "Rain in Quixbarrow"} for each in asked]
    chat.send()
    results = [each["content"] for each in model.requests[-1]["messages"] if each["role"] == "tool"]
    assert results == ["Rain in Quixbarrow" if is_said_anew else "Rain in [forgotten]"] * 2


def say_with_documents(chat, text, documents=DOCUMENTS):
    """Open WebUI's own history has only the user's words."""
    chat.say(documents + text)
    chat.history[-2]["content"] = text


@pytest.mark.parametrize("chat_id", ["c1", None])
def test_a_message_is_the_same_with_or_without_open_webuis_documents(served, model, chat_id):
    chat, ana = served.chat(chat_id), served.memory.user("ana")
    model.script("First.", "Second.", "Again.")
    say_with_documents(chat, "I live in Oslo.")
    say_with_documents(chat, "Where is Quixbarrow?")
    ana.forget("Quixbarrow")
    say_with_documents(chat.back(2), "Where is Quixbarrow?", DOCUMENTS.replace("Atlantis", "Lemuria"))
    assert "Lemuria" in str(model.requests[-1]) and "Quixbarrow" not in str(model.requests[-1])
    chat.say("Thanks.")
    assert served.stored() == [
        ["I live in Oslo.", "First.", "Where is [forgotten]?", "Again.", "Thanks.", "echo: Thanks."]
    ]
    assert [each.text for each in ana.facts()] == ["I live in Oslo."]

    say_with_documents(chat, "I keep bees.")
    ana.delete_thread(ana.threads()[0].id)
    chat.say("Hello.")
    assert served.stored() == [["Hello.", "echo: Hello."]]


def test_no_request_for_a_title_brings_forgotten_text_to_the_model(served, model):
    client = served.client()
    served.memory.user("ana").forget("Quixbarrow")
    ask(client, TASK.format("title", "I live in Quixbarrow."))
    ask(client, "Provide a concise, 5-word-or-less title for the conversation.\nUser: I live in Quixbarrow.")
    assert len(model.requests) == 2 and "Quixbarrow" not in str(model.requests)
    # A web search is planned before its turn, so its message is being said now.
    ask(client, "### Task:\nGenerate queries.\n<chat_history>\nUSER: Is it wet in Quixbarrow?\n</chat_history>")
    assert "Quixbarrow" in str(model.requests[-1])


def test_a_body_that_is_not_marked_as_json_is_told_so(served):
    answer = served.caller().post("/chat/completions", content='{"messages": [{"role": "user", "content": "Hi"}]}')
    assert answer.status_code == 400 and "Content-Type" in answer.text


@pytest.mark.parametrize("take_back", ["undo", "delete_thread"])
def test_a_result_is_refused_if_its_call_was_deleted_meanwhile(served, model, take_back):
    chat, ana = served.chat("c1", tools=[tool("weather")]), served.memory.user("ana")
    chat.say("One.")
    model.script(calls("weather", city="Quixbarrow"))
    chat.say("Weather?")
    getattr(ana, take_back)(ana.threads()[0].id)
    call = chat.history[-1]["tool_calls"][0]
    chat.history.append({"role": "tool", "tool_call_id": call["id"], "content": "Rain in Quixbarrow."})
    with pytest.raises(openai.BadRequestError, match="deleted"):
        chat.send()
    assert "Quixbarrow" not in str(served.stored())
