"""Who reaches what."""

import asyncio
import json
import re

import httpx2
import openai
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from earmark import Memory
from terminal import earmark

on_sqlite = pytest.mark.parametrize("location", ["sqlite"], indirect=True)
HELLO = {"model": "earmark", "messages": [{"role": "user", "content": "Quixbarrow?"}]}


def routes(served):
    described = served.http.get("/openapi.json", headers={"Authorization": f"Bearer {served.key('ana')}"}).json()
    found = [(method, path) for path, methods in described["paths"].items() for method in methods]
    assert len(found) > 25
    return found


def test_keys_are_added_listed_and_revoked_and_only_hashes_are_stored(workplace, serve):
    added = earmark("keys", "add", "--user", "ana", "--name", "laptop")
    assert re.fullmatch(r"em-\w+-\w+\n", added.out)
    key, front_end = added.out.strip(), earmark("keys", "add", "--front-end").out.strip()
    first, second = earmark("keys", "list").out.splitlines()
    assert first.split()[2:] == ["ana", "laptop"] and "front end" in second
    stored = b"".join(each.read_bytes() for each in workplace.glob("memory.db*") if each.is_file())
    assert key[-40:].encode() not in stored and key[-40:] not in first
    with Memory.open() as memory, serve(memory) as served:

        def status(key):
            return served.http.get("/v1/models", headers={"Authorization": f"Bearer {key}"}).status_code

        assert (status(key), status(front_end), status(first.split()[0])) == (200, 200, 401)
        assert earmark("keys", "revoke", first.split()[0]).status == 0
        assert (status(key), status(front_end)) == (401, 200)
    assert "no such key" in earmark("keys", "revoke", "em-0").err
    assert earmark("keys", "add").status == 2 and "empty" in earmark("keys", "add", "--user", " ").err


@on_sqlite
def test_every_route_but_one_needs_a_key_and_a_front_end_must_name_a_user(served):
    front_end = served.key(None)
    for method, path in [*routes(served), ("get", "/openapi.json")]:
        for given in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": "Bearer"}):
            answer = served.http.request(method, path, headers=given)
            assert answer.status_code == (200 if path == "/healthz" else 401), path
        for nobody in ({}, {"X-Earmark-User": "{{USER_ID}}"}):
            headers = {"Authorization": f"Bearer {front_end}"} | nobody
            answer = served.http.request(method, path, headers=headers, json=HELLO)
            assert ("must name the user" in answer.text) != (path in ("/healthz", "/openapi.json", "/v1/models")), path
    assert served.memory.users() == []


def test_no_route_reads_or_changes_another_users_memory(served, model):
    served.chat("c1", user="bo").say("My locker is in Quixbarrow, behind the herons.")
    bo = served.memory.user("bo")
    fact = bo.remember("I keep herons.", about="birds", kind="amount", amount=7123, unit="herons")
    bo.set_preference("bird", "herons")
    served.memory.flush()
    before, thread = served.caller("bo").get("/export").json(), bo.threads()[0].id
    model.requests.clear()

    ana = served.caller("ana", **{"X-Earmark-User": "bo", "X-OpenWebUI-User-Id": "bo", "X-Earmark-Chat": "c1"})
    body = HELLO | {"user": "bo", "user_id": "bo", "text": "Quixbarrow", "query": "Quixbarrow", "value": "gulls"}
    query = {"user": "bo", "user_id": "bo", "thread_id": thread, "about": "birds", "key": fact.id}
    for method, path in routes(served):
        url = served.url + path.format(thread_id=thread, fact_id=fact.id, key="bird")
        given = {"text": "I keep gulls.", "replaces": fact.id} if path == "/v1/facts" else body
        answer = ana.request(method, url, params=query, json=given)
        assert "herons" not in answer.text and answer.status_code < 500, path
        if "_id}" in path or path == "/v1/export" or (method, path) == ("post", "/v1/facts"):
            assert answer.status_code == 404, path
    assert served.caller("bo").get("/export").json() == before
    assert model.requests and "herons" not in json.dumps(model.requests)


@on_sqlite
def test_a_front_ends_key_reaches_the_user_that_it_names(served):
    served.caller(None).post("/facts", json={"text": "I keep bees."}, headers={"X-Earmark-User": "zoë".encode()})
    served.client(None, **{"X-Earmark-User": "ana"}).chat.completions.create(**HELLO, user="bo")
    assert served.memory.users() == ["ana", "zoë"]


@on_sqlite
def test_each_user_has_a_rate(memory, serve):
    with serve(memory, rate=2) as served:
        client = served.client(None).with_options(max_retries=0)
        for user in ("ana", "ana", "bo"):
            client.models.list(extra_headers={"X-Earmark-User": user})
        with pytest.raises(openai.RateLimitError) as raised:
            client.models.list(extra_headers={"X-Earmark-User": "ana"})
        assert 0 < int(raised.value.response.headers["Retry-After"]) <= 61


@on_sqlite
@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_mcp_is_behind_the_same_keys(served, mode):
    async def call(user, tool, **arguments):
        headers = {"Authorization": f"Bearer {served.key(user)}"}
        async with (
            httpx2.AsyncClient(headers=headers, trust_env=False, verify=False) as http,
            Client(streamable_http_client(f"{served.url}/mcp", http_client=http), mode=mode) as client,
        ):
            return (await client.call_tool(tool, arguments)).content[0].text

    asyncio.run(call("ana", "remember", text="I keep bees."))
    assert [each.text for each in served.memory.user("ana").facts()] == ["I keep bees."]
    assert "bees" not in asyncio.run(call("bo", "list_facts"))


@on_sqlite
def test_the_description_names_the_key_and_the_errors(served):
    described = served.http.get("/openapi.json", headers={"Authorization": f"Bearer {served.key('ana')}"}).json()
    calls = [call for path, methods in described["paths"].items() for call in methods.values() if "/v1/" in path]
    assert all(call["security"] and "4XX" in call["responses"] and "422" not in call["responses"] for call in calls)


@on_sqlite
def test_a_time_at_the_edge_of_the_calendar_is_refused(served):
    said = {"role": "user", "content": "Hello", "time": "0001-01-01T00:00:00+05:00"}
    answer = served.caller("ana").post("/threads/t/messages", json={"messages": [said]})
    assert answer.status_code == 400 and "year 1" in answer.text
