"""The inspector's server, over real HTTP."""

import re
import signal
import subprocess
import sys
from urllib.parse import urlsplit

import httpx2
import pytest

from earmark import Budget, UsageError
from earmark.testing import StandInModel, tool_call
from earmark.web.inspector.routes import MAX_BODY
from earmark.web.inspector.server import Server
from serving import serving
from talk import Talk, config

JSON = {"Content-Type": "application/json"}


@pytest.fixture
def client(memory):
    with serving(memory) as url, httpx2.Client(base_url=url, trust_env=False) as opened:
        yield opened


@pytest.fixture
def call(client):
    def post(name, **arguments):
        response = client.post(f"api/{name}", json=arguments)
        assert response.status_code == 200, response.text
        return response.json()

    return post


def test_nothing_is_served_without_the_token(client):
    token = client.base_url.path.strip("/")
    for path in ("/", "/app.js", "/api/threads", f"/{token[:-1]}/", f"/{token}x/api/threads", "/é/", f"/x/{token}/"):
        for method in ("GET", "POST"):
            response = client.request(method, client.base_url.join(path), json={})
            assert response.status_code == 403
            assert "earmark ui" in response.text
            assert token not in response.text
    assert client.get("").status_code == 200


def test_host_and_origin_must_be_the_pages_own(memory, client):
    port = client.base_url.port

    def status(**headers):
        return client.post("api/save_fact", json={"text": "I ski."}, headers=headers).status_code

    for host in ("example.com", f"example.com:{port}", f"127.0.0.1.example.com:{port}", "127.0.0.1:1"):
        assert status(Host=host) == status(Host=host, Origin=f"http://{host}") == 403
    for origin in ("https://example.com", "null", "http://127.0.0.1:1", f"https://127.0.0.1:{port}"):
        assert status(Origin=origin) == 403
    assert memory.user("ana").facts() == []
    assert status(Origin=f"http://127.0.0.1:{port}") == 200
    assert status(Host=f"localhost:{port}", Origin=f"http://localhost:{port}") == 200


def test_every_answer_forbids_caching_and_outside_content(client):
    for response in (client.get(""), client.post("api/threads", json={}), client.get(client.base_url.join("/"))):
        assert response.headers["content-security-policy"].startswith("default-src 'none'; script-src 'self';")
        assert response.headers["cache-control"] == "no-store"
        assert response.headers["referrer-policy"] == "no-referrer"


def test_bad_requests_are_refused_with_a_reason(client):
    large = b'{"query": "' + b"x" * MAX_BODY + b'"}'
    for name, body, status, reason in [
        ("threads", large, 413, "Too Large"),
        ("threads", iter([large]), 413, "Too Large"),  # Chunked, with no length to go by.
        ("threads", b"{", 400, "JSON object"),
        ("threads", b"[]", 400, "JSON object"),
        ("threads", b"\xff\xfe\xfd", 400, "JSON object"),
        ("threads", b"[" * 100_000, 400, "JSON object"),
        ("threads", b'{"offset": "x"}', 400, "offset"),
        ("threads", b'{"user": "bob"}', 400, "user"),
        ("thread", b'{"thread_id": "\\u0000"}', 400, "NUL"),
        ("forget", b'{"text": "Lisbon"}', 400, "dry_run"),
        ("forget", b'{"text": "a", "dry_run": true}', 400, "matches too much"),
        ("set_preference", b'{"key": "format", "value": "haiku"}', 400, "one of prose"),
        ("erase", b"{}", 404, "Not Found"),
    ]:
        response = client.post(f"api/{name}", content=body, headers=JSON)
        assert (response.status_code, reason in response.text) == (status, True), response.text
    assert client.post("api/threads", content="{}").status_code == 415
    assert client.get("api/threads").status_code == 405
    assert client.get("..%2Froutes.py").status_code == client.get("routes.py").status_code == 404


def test_another_users_thread_looks_like_no_thread(memory, client, call):
    state = Talk(memory).say("I live in Oslo.", "his", "bob")
    for name, arguments in [
        ("thread", {}),
        ("page", {}),
        ("turn", {"position": 0}),
        ("whole_text", {"message_id": state["messages"][0].id}),
        ("export", {}),
    ]:
        his, none = (client.post(f"api/{name}", json={"thread_id": id_, **arguments}) for id_ in ("his", "none"))
        assert (his.status_code, his.text) == (404, none.text)
    assert client.post("api/remove_fact", json={"id": memory.user("bob").facts()[0].id}).status_code == 404
    assert call("threads")["total"] == call("threads", query="Oslo")["total"] == 0
    assert call("recall", query="Oslo") == call("knowledge")["facts"] == []
    assert call("forget", text="Oslo", dry_run=False)["counts"] == {}
    assert "Oslo" not in str(call("export"))


def test_threads_are_found_by_name_title_and_content(memory, call):
    talk = Talk(memory)
    talk.say("Plan the garden", "a")
    talk.say("Which tomatoes grow in shade?", "a")
    talk.say("Hello", "b")
    talk.say("My tomato has blight, 番茄", "b", scope="thread")
    talk.user.name_thread("b", "Élan 100%")

    def found(query):
        return {
            each["id"]: each["match"] and each["match"]["position"] for each in call("threads", query=query)["threads"]
        }

    assert list(found("")) == ["b", "a"]
    assert found("gard") == {"a": None}
    assert found("élan") == found("%") == {"b": None}
    assert found("Tomato") == {"a": 2, "b": 2}
    assert found("tomato shade") == {"a": 2}
    assert found("番茄") == {"b": 2}
    assert found("content") == found("'\" OR *") == {}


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
    assert client.post("api/page", json={"thread_id": "t", "message_id": "gone"}).status_code == 404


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
    assert (turn["held"]["summary"], turn["held"]["pins"]) == (state["summary"], [])
    assert [each["text"] for each in turn["held"]["facts"]] == ["I live in Madrid."]
    assert [each["text"] for each in turn["held"]["preferences"]] == ["format: table"]
    assert turn["recalled"][0]["text"] == "Marta loves the restaurant Casa Oliva."
    thread = call("thread", thread_id="t")
    assert thread["turns"][2] == [4, 8000, *(state["receipt"]["tokens"][part] for part in thread["parts"])]
    assert thread["held"]["summary"] == talk.state()["summary"] != state["summary"]
    assert thread["held"]["pins"] == ["Pinned afterwards"]

    talk.user.delete_thread("other")
    assert call("turn", thread_id="t", position=4)["recalled"][0] is None


def test_a_receipt_covers_tool_rounds_and_an_incognito_turn_shows_no_lasting_facts(memory, call):
    replies = [tool_call("update_task", goal="Pack"), "Done."]
    memory.user("ana").remember("I ski.")
    Talk(memory, lambda _: replies.pop(0)).say("I live in Oslo.", scope="thread")
    turn = call("turn", thread_id="t", position=0)
    assert (turn["reply"]["text"], turn["called"], turn["held"]["task"]) == ("Done.", ["update_task"], ["Goal: Pack"])
    assert [each["text"] for each in turn["held"]["facts"]] == ["I live in Oslo."]


def test_an_exported_thread_can_be_inspected_after_import(memory, call, tmp_path):
    Talk(memory, budget=Budget(max_messages=2)).chatter(3, "his", user="bob")
    memory.user("bob").export(tmp_path / "his.json")
    memory.user("ana").import_file(tmp_path / "his.json")
    (thread,) = call("threads")["threads"]
    assert [turn[0] for turn in call("thread", thread_id=thread["id"])["turns"]] == [0, 2, 4]
    assert call("turn", thread_id=thread["id"], position=4)["held"]["summary"] == "They talked."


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
            assert httpx2.post(f"{url}api/user_id", json={}, trust_env=False).json() == "ana"
            process.send_signal(signal.SIGINT)
            assert (process.communicate(timeout=30)[1], process.returncode) == ("", 0)
        finally:
            process.kill()
