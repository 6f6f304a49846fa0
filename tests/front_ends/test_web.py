"""The inspector's server, over real HTTP."""

import re
import shlex
import signal
import subprocess
import sys
from urllib.parse import urlsplit

import httpx2
import pytest

from earmark import Budget, UsageError
from earmark.testing import StandInModel, tool_call
from earmark.web.inspector.server import MAX_BODY, Server
from serving import serving
from talk import Talk, config

JSON = {"Content-Type": "application/json"}


@pytest.fixture
def client(memory):
    with serving(memory) as url, httpx2.Client(base_url=url, trust_env=False) as opened:
        yield opened


def ask(client, name, body=None, **query):
    return client.request("GET" if body is None else "POST", f"v1/inspector/{name}", json=body, params=query)


@pytest.fixture
def call(client):
    def answer(name, body=None, **query):
        response = ask(client, name, body, **query)
        assert response.status_code == 200, response.text
        return response.json()

    return answer


def seen(turn, *kinds):
    return [each["text"] for each in turn["saw"]["items"] if each["kind"] in kinds]


def test_nothing_is_served_without_the_token(client):
    token = client.base_url.path.strip("/")
    for path in (
        "/",
        "/static/app.js",
        "/v1/threads",
        f"/{token[:-1]}/",
        f"/{token}x/v1/threads",
        "/é/",
        f"/x/{token}/",
    ):
        for method in ("GET", "POST"):
            response = client.request(method, client.base_url.join(path), json={})
            assert response.status_code == 403
            assert "earmark ui" in response.text
            assert token not in response.text
    assert client.get("").status_code == 200


def test_host_and_origin_must_be_the_pages_own(memory, client):
    port = client.base_url.port

    def status(**headers):
        return client.post("v1/facts", json={"text": "I ski."}, headers=headers).status_code

    for host in ("example.com", f"example.com:{port}", f"127.0.0.1.example.com:{port}", "127.0.0.1:1"):
        assert status(Host=host) == status(Host=host, Origin=f"http://{host}") == 403
    for origin in ("https://example.com", "null", "http://127.0.0.1:1", f"https://127.0.0.1:{port}"):
        assert status(Origin=origin) == 403
    assert memory.user("ana").facts() == []
    assert status(Origin=f"http://127.0.0.1:{port}") == 200
    assert status(Host=f"localhost:{port}", Origin=f"http://localhost:{port}") == 200


def test_every_answer_forbids_caching_and_outside_content(client):
    for response in (client.get(""), client.get("v1/threads"), client.get(client.base_url.join("/"))):
        assert response.headers["content-security-policy"].startswith("default-src 'none'; script-src 'self';")
        assert response.headers["cache-control"] == "no-store"
        assert response.headers["referrer-policy"] == "no-referrer"


def test_bad_requests_are_refused_with_a_reason(client):
    large = b'{"query": "' + b"x" * MAX_BODY + b'"}'
    for name, body, status, reason in [
        ("inspector/threads", large, 413, "Too Large"),
        ("inspector/threads", iter([large]), 413, "Too Large"),  # Chunked, with no length to go by.
        ("inspector/threads", b"{", 400, "JSON"),
        ("inspector/threads", b"\xff\xfe\xfd", 400, "body"),
        ("inspector/threads", b"[" * 100_000, 400, "body"),
        ("inspector/facts?offset=-1", b"{}", 400, "offset"),
        ("inspector/match?thread_id=%00", b'{"query": "a"}', 400, "NUL"),
        ("inspector/forget", b'{"texts": ["Lisbon"]}', 400, "dry_run"),
        ("inspector/forget", b'{"texts": ["Lisbon", "a"], "dry_run": false}', 400, "matches too much"),
        ("facts/move", b'{"ids": [], "to": " "}', 400, "a page's name"),
        ("pages/rename", b'{"name": "none", "to": "some"}', 404, "no page"),
    ]:
        response = client.post(f"v1/{name}", content=body, headers=JSON)
        assert (response.status_code, reason in response.text) == (status, True), response.text
    for name in ("..%2Froutes.py", "..%2Fstatic%2Fapp.js", "memory", "%00.js"):
        assert client.get(f"static/{name}").status_code == 404


def test_another_users_thread_looks_like_no_thread(memory, client, call):
    state = Talk(memory).say("I live in Oslo.", "his", "bob")
    for name in ("thread", "page", "turn", "sent", "whole_text"):
        query = {"message_id": state["messages"][0].id}
        assert [ask(client, name, thread_id=id_, **query).status_code for id_ in ("his", "none")] == [404, 404]
    assert ask(client, "match", {"query": "Oslo"}, thread_id="his").status_code == 404
    assert client.delete("v1/inspector/remove_override?thread_id=his&key=format").status_code == 404
    for action in ("end", "move", "remove"):
        body = {"ids": [memory.user("bob").facts()[0].id], "to": "mine"}
        assert client.post(f"v1/facts/{action}", json=body).status_code == 404
    assert call("titles", {"ids": ["his"]}) == {}
    assert [call(name, {"query": "in Oslo"})["total"] for name in ("threads", "facts", "pages")] == [0, 0, 0]
    assert call("forget", {"texts": ["Oslo"], "dry_run": False})["results"][0]["counts"] == {}


def test_threads_are_found_by_name_title_and_content(memory, call):
    talk = Talk(memory)
    talk.say("Plan the garden", "a")
    talk.say("Which tomatoes grow in shade?", "a")
    talk.say("Hello", "b")
    talk.say("My tomato has blight, 番茄", "b", scope="thread")
    talk.user.name_thread("b", "Élan 100%")

    def found(query):
        return {
            each["id"]: each["match"] and each["match"]["position"]
            for each in call("threads", {"query": query})["threads"]
        }

    assert list(found("")) == ["b", "a"]
    assert found("gard") == {"a": None}
    assert found("élan") == found("%") == {"b": None}
    assert found("Tomato") == {"a": 2, "b": 2}
    assert found("tomato shade") == {"a": 2}
    assert found("in") == found("grow in") == {"a": 2}
    assert found("番茄") == {"b": 2}
    assert found("content") == found("'\" OR *") == found("_ !") == {}


def test_marks_agree_with_the_graphs_window(memory, call):
    talk = Talk(memory, budget=Budget(tokens=1500))
    talk.say([("system", "Be brief."), ("user", "A long log. " * 2000)])
    talk.chatter(14)
    window = [message.id for message in talk.state()["messages"]]
    talk.user.add_messages("t", [{"role": "user", "content": "Added later."}])
    system, long, *rest = messages = call("page", thread_id="t")["messages"]
    assert [each["message_id"] for each in messages if each["place"] == "window"] == window
    assert (system["place"], long["place"], rest[-1]["place"]) == ("system", "summarized", "unseen")
    assert [each for each in messages if each["clipped"]] == [long]
    assert long["more"] == 24_000 - len(long["text"]) > 0
    assert call("whole_text", thread_id="t", message_id=long["message_id"]) == "A long log. " * 2000


def test_what_left_with_no_summary_is_not_called_summarized(memory, call):
    Talk(memory, budget=Budget(max_messages=2, summarize=False)).chatter(3)
    assert [each["place"] for each in call("page", thread_id="t")["messages"]] == ["dropped"] * 2 + ["window"] * 4


def test_a_link_opens_its_messages_page(memory, client, call):
    memory.user("ana").add_messages("t", [{"role": "user", "content": "Hi", "id": f"m{n}"} for n in range(250)])
    for where, start, count in [({}, 200, 50), ({"message_id": "m199"}, 100, 100), ({"position": -5}, 0, 100)]:
        page = call("page", thread_id="t", **where)
        assert (page["messages"][0]["message_id"], len(page["messages"])) == (f"m{start}", count)
    assert call("page", thread_id="t", position=10**30)["position"] == 249
    assert ask(client, "page", thread_id="t", message_id="gone").status_code == 404


def test_a_receipt_shows_memory_as_it_stood_on_that_turn(memory, call):
    summaries = (f"Summary {number}" for number in range(9))
    talk = Talk(memory, budget=Budget(max_messages=2), summarizer=StandInModel(respond=lambda _: next(summaries)))
    talk.say("I live in Madrid. I prefer tables.", "other")
    talk.say("Marta loves the restaurant Casa Oliva.", "other")
    talk.chatter(2)
    state = talk.say("Which restaurant does Marta love?")
    talk.graph.update_state(config(), {"pins": ["Pinned afterwards"]})
    talk.say("I moved to Lisbon. I prefer bullet points.")

    turn = call("turn", thread_id="t", position=4)
    assert turn["receipt"] == state["receipt"]
    assert seen(turn, "summary", "pin") == [state["summary"]]
    assert seen(turn, "preference", "fact") == ["format: table", "I live in Madrid."]
    assert turn["recalled"][0]["text"] == "Marta loves the restaurant Casa Oliva."
    thread = call("thread", thread_id="t")
    assert thread["turns"][2] == [4, 8000, *(state["receipt"]["tokens"][part] for part in thread["parts"])]
    assert thread["held"]["summary"] == talk.state()["summary"] != state["summary"]
    assert thread["held"]["pins"] == ["Pinned afterwards"]

    talk.user.delete_thread("other")
    assert call("turn", thread_id="t", position=4)["recalled"][0] is None


@pytest.mark.local_path
def test_a_receipt_covers_tool_rounds_and_an_incognito_turn_shows_no_lasting_facts(memory, call):
    replies = [tool_call("update_task", goal="Pack"), "Done."]
    memory.user("ana").remember("I ski.")
    Talk(memory, lambda _: replies.pop(0)).say("I live in Oslo.", scope="thread")
    turn = call("turn", thread_id="t", position=0)
    assert (turn["reply"]["text"], turn["called"]) == ("Done.", ["update_task"])
    assert "I ski." not in seen(turn, "fact")
    assert [each["text"] for each in call("thread", thread_id="t")["held"]["own"]] == ["I live in Oslo."]


def test_an_exported_thread_can_be_inspected_after_import(memory, call, tmp_path):
    Talk(memory, budget=Budget(max_messages=2)).chatter(3, "his", user="bob")
    memory.user("bob").export(tmp_path / "his.json")
    memory.user("ana").import_file(tmp_path / "his.json")
    (thread,) = call("threads", {})["threads"]
    assert [turn[0] for turn in call("thread", thread_id=thread["id"])["turns"]] == [0, 2, 4]
    assert seen(call("turn", thread_id=thread["id"], position=4), "summary") == ["They talked."]


def test_the_port_is_checked(memory):
    with Server(memory, "ana") as first, pytest.raises(UsageError, match="cannot listen on port"):
        Server(memory, "ana", urlsplit(first.url).port)
    with pytest.raises(UsageError, match="0 to 65535"):
        Server(memory, "ana", 70_000)


def test_the_command_serves_until_interrupted(tmp_path):
    command = [sys.executable, "-m", "earmark", "ui", "--no-browser", "--db", tmp_path / "m.db", "--user", "ana"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = re.search(r"http://127\.0\.0\.1:\d+/[\w-]{32}/", process.stdout.readline())[0]
            session = httpx2.get(f"{url}v1/inspector/session", trust_env=False).json()
            assert (session["user"], shlex.split(session["launch"]["flags"])) == ("ana", [*map(str, command[-4:])])
            process.send_signal(signal.SIGINT)
            assert (process.communicate(timeout=30)[1], process.returncode) == ("", 0)
        finally:
            process.kill()
