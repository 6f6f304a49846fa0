"""The real `langgraph dev`, as shipped, and after a restart with an application's own graph added."""

import asyncio
import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import ExitStack, chdir, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch
from uuid import uuid4

import pytest
from langgraph_sdk import get_sync_client
from langgraph_sdk.errors import APIStatusError, PermissionDeniedError

from earmark import Memory
from earmark.graph.studio import checkpointer, demo, store
from earmark.scenarios.loopback import serve
from earmark.scenarios.stand_in import stand_in
from terminal import earmark

ROOT = Path(__file__).parents[2]
STUDIO = "https://smith.langchain.com"
QUIET = {"LANGGRAPH_CLI_NO_ANALYTICS": "1", "LANGGRAPH_NO_VERSION_CHECK": "1", "LANGSMITH_TRACING": "false"}


@dataclass
class Project:
    folder: Path
    env: dict
    client: object = None
    url: str = ""

    @contextmanager
    def server(self):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{port}"
        command = [Path(sys.executable).with_name("langgraph"), "dev", "--no-browser", "--port", str(port)]
        log = self.folder.parent / f"server-{port}.log"
        with log.open("w") as output:
            process = subprocess.Popen(
                command, cwd=self.folder, env=self.env, stdout=output, stderr=output, start_new_session=True
            )
        try:
            deadline = time.monotonic() + 180
            while not self._answers():
                assert process.poll() is None and time.monotonic() < deadline, log.read_text()
                assert "Application startup failed" not in log.read_text(), log.read_text()
                time.sleep(0.2)
            with get_sync_client(url=self.url, api_key=None) as self.client:
                yield self
        finally:
            process.send_signal(signal.SIGINT)
            try:
                process.wait(60)
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
        assert not re.search("BlockingError|Blocking call", log.read_text()), log.read_text()

    def _answers(self):
        with suppress(OSError), urllib.request.urlopen(f"{self.url}/ok", timeout=5):
            return True
        return False

    def chat(self, *lines):
        with chdir(self.folder), patch.dict(os.environ, self.env, clear=True):
            assert earmark("chat", lines=lines).status == 0

    @contextmanager
    def user(self, name="ana"):
        with Memory.open(self.env["EARMARK_DB"], embeddings=None) as memory:
            yield memory.user(name)

    def say(self, text, thread=None, graph="agent", **options):
        thread = thread or self.client.threads.create()["thread_id"]
        state = self.client.runs.wait(thread, graph, input=said(text), **options)
        return thread, state["messages"][-1]["content"]

    def listed(self, **filters):
        return {each["thread_id"]: each for each in self.client.threads.search(limit=100, **filters)}


def said(text):
    return {"messages": [{"role": "user", "content": text}]}


def texts(values):
    return [message["content"] for message in values["messages"]]


@pytest.fixture(scope="class")
def project(tmp_path_factory):
    pytest.importorskip("langgraph_api", reason="the 'studio' extra is not installed")
    home = tmp_path_factory.mktemp("studio")
    folder = home / "project"
    folder.mkdir()
    (folder / "langgraph.json").write_text((ROOT / "langgraph.json").read_text())
    env = {key: value for key, value in os.environ.items() if not key.startswith(("EARMARK_", "OPENAI_", "XDG_"))}
    with serve(stand_in()) as endpoint:
        env |= QUIET | {
            "HOME": str(home),
            "EARMARK_DB": str(home / "memory.db"),
            "EARMARK_USER": "ana",
            "EARMARK_EMBEDDINGS": "off",
            "EARMARK_TOOLS": "earmark.scenarios.tools:company_figures",
            "OPENAI_BASE_URL": endpoint.url,
            "OPENAI_API_KEY": endpoint.key,
        }
        yield Project(folder, env)


@pytest.fixture(scope="class")
def studio(project):
    project.chat("My name is Ana.", "/save early")
    with project.server():
        yield project


@pytest.fixture(scope="class")
def restarted(project):
    """With no model server this time, and with the graph and settings that docs/operating.md gives applications."""
    with project.user() as user:
        user.add_messages(thread := str(uuid4()), said("My name is Ana.")["messages"])
        user.name_thread(thread, "early")
    with project.server():
        project.say("Where did we leave off?", thread)
        project.say("Hello.", graph="demo")
    page = (ROOT / "docs/operating.md").read_text()
    (project.folder / "my_agent.py").write_text(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1])
    config = json.loads((ROOT / "langgraph.json").read_text())
    config["graphs"] |= json.loads(re.search(r"```json\n(.*?)```", page, re.DOTALL)[1])["graphs"]
    (project.folder / "langgraph.json").write_text(json.dumps(config))
    (project.folder / ".env").write_text("EARMARK_USER=not-ana\nEARMARK_MODEL=no-such-model\n")
    del project.env["OPENAI_BASE_URL"], project.env["OPENAI_API_KEY"]
    with project.server():
        yield project


class TestAsShipped:
    def test_a_thread_from_the_chat_is_listed_with_its_messages_and_goes_on(self, studio):
        with studio.user() as user:
            thread = user.thread("early").id
        listed = studio.listed(metadata={"graph_id": "agent"})[thread]
        assert texts(listed["values"]) == ["My name is Ana.", "Noted."]
        assert listed["metadata"]["thread_name"] == "early"
        assert texts(studio.client.threads.get_state(thread)["values"])[0] == "My name is Ana."
        assert "My name is Ana." in studio.say("Where did we leave off?", thread)[1]

    def test_a_new_thread_knows_what_the_chat_learned(self, studio):
        assert studio.say("What is my name?")[1] == "Your name is Ana."

    def test_the_list_follows_other_processes_while_the_server_runs(self, studio):
        unused = studio.client.threads.create()["thread_id"]
        studio.chat("The boat is blue.", "/save late")
        with studio.user() as user:
            thread = user.thread("late").id
            assert texts(studio.listed()[thread]["values"])[0] == "The boat is blue."
            studio.say("The code word is quince.", thread)
            user.forget("quince")
            assert "quince" not in json.dumps([studio.listed()[thread], studio.client.runs.list(thread)])
            user.delete_thread(thread)
        assert thread not in studio.listed()
        assert unused in studio.listed()

    def test_only_the_default_users_threads_with_uuids_are_adopted(self, studio):
        mine, theirs = str(uuid4()), str(uuid4())
        for name, thread in (("ana", mine), ("ana", "monday"), ("bo", theirs)):
            with studio.user(name) as user:
                user.add_messages(thread, [{"role": "user", "content": "Imported."}])
        listed = studio.listed()
        assert texts(listed[mine]["values"]) == ["Imported."]
        assert theirs not in listed
        assert texts(studio.client.threads.get_history(mine)[0]["values"]) == ["Imported."]

    def test_deleting_and_copying_reach_the_transcript(self, studio):
        thread, _ = studio.say("The kite is red.")
        copy = studio.client.threads.copy(thread)["thread_id"]
        studio.client.threads.delete(thread)
        with studio.user() as user:
            assert thread not in [each.id for each in user.threads()]
            assert user.transcript(copy)[0].text == "The kite is red."
        assert thread not in studio.listed()

    def test_editing_an_earlier_message_leaves_the_transcript_on_the_new_branch(self, studio):
        thread, _ = studio.say("Hello.")
        studio.say("I live in Porto.", thread)
        studio.say("Thanks.", thread)
        history = studio.client.threads.get_history(thread, limit=100)
        point = next(each for each in reversed(history) if texts(each["values"])[-1:] == ["I live in Porto."])
        edited = point["values"]["messages"][-1] | {"content": "I live in Oslo."}
        fork = studio.client.threads.update_state(thread, {"messages": [edited]}, checkpoint=point["checkpoint"])
        state = studio.client.runs.wait(thread, "agent", input=None, checkpoint=fork["checkpoint"])
        expected = ["Hello.", "Noted.", "I live in Oslo.", "Noted."]
        assert texts(state) == texts(studio.listed()[thread]["values"]) == expected
        with studio.user() as user:
            assert [message.text for message in user.transcript(thread)] == expected
            facts = " ".join(fact.text for fact in user.facts())
        assert "Oslo" in facts and "Porto" not in facts

    def test_new_input_at_an_earlier_checkpoint_replaces_what_followed(self, studio):
        thread, _ = studio.say("One.")
        point = studio.client.threads.get_state(thread)["checkpoint"]
        studio.say("Two.", thread)
        studio.say("Three.", thread, checkpoint=point)
        with studio.user() as user:
            assert [message.text for message in user.transcript(thread)] == ["One.", "Noted.", "Three.", "Noted."]

    @pytest.mark.parametrize("mode", ["messages-tuple", "values", "updates", "debug", "checkpoints", "events"])
    def test_each_stream_mode_carries_a_reply_that_used_the_configured_tools(self, studio, mode):
        thread = studio.client.threads.create()["thread_id"]
        question = said("Compare Deere and Caterpillar.")
        parts = list(
            studio.client.runs.stream(thread, "agent", input=question, stream_mode=mode, stream_subgraphs=True)
        )
        assert [part.data for part in parts if part.event == "error"] == []
        assert "as fast as" in json.dumps([part.data for part in parts if part.event == mode.removesuffix("-tuple")])

    def test_a_run_can_name_another_user(self, studio):
        assert studio.say("What is my name?", context={"user_id": "bo"})[1] == "I don't know your name."

    def test_the_weekly_report_can_be_asked_for_in_demo(self, studio):
        options = {"graph": "demo", "context": {"user_id": "cy"}}
        studio.say("pref:currency=EUR pref:report_format=short-bullets", **options)
        reply = studio.say("Give me the weekly report.", **options)[1]
        assert reply.splitlines()[1:] == ["- 12400.00 EUR", "- 31 orders", "- status stable"]

    def test_the_store_is_the_shared_one(self, studio):
        studio.client.store.put_item(["notes"], "a", {"text": "kept"})
        with Memory.open(studio.env["EARMARK_DB"], embeddings=None) as memory:
            assert memory.store.get(("notes",), "a").value == {"text": "kept"}

    @pytest.mark.parametrize(("origin", "allowed"), [(STUDIO, STUDIO), ("https://example.com", None)])
    def test_only_studio_may_read_from_a_browser(self, studio, origin, allowed):
        with urllib.request.urlopen(urllib.request.Request(f"{studio.url}/info", headers={"Origin": origin})) as reply:
            assert reply.headers["Access-Control-Allow-Origin"] == allowed


class TestAfterARestart:
    def test_threads_are_still_there(self, restarted):
        with restarted.user() as user:
            thread = user.thread("early").id
        assert "Where did we leave off?" in texts(restarted.listed()[thread]["values"])
        assert "Where did we leave off?" in texts(restarted.client.threads.get_state(thread)["values"])
        assert any(each["metadata"].get("graph_id") == "demo" for each in restarted.listed().values())

    @pytest.mark.parametrize("graph", ["agent", "demo"])
    def test_drawing_and_schemas_open_no_model(self, restarted, graph):
        """The model named in .env cannot be opened."""
        (assistant,) = restarted.client.assistants.search(graph_id=graph)
        drawing = restarted.client.assistants.get_graph(assistant["assistant_id"], xray=True)
        assert {"record", "trim", "summarize", "model", "tools"} <= {node["id"] for node in drawing["nodes"]}
        schemas = restarted.client.assistants.get_schemas(assistant["assistant_id"])
        assert "messages" in schemas["input_schema"]["properties"]
        assert "summary" in schemas["state_schema"]["properties"]
        assert "user_id" in schemas["context_schema"]["properties"]

    def test_a_run_on_a_model_that_cannot_be_opened_says_why(self, restarted):
        with pytest.raises(Exception, match="'no-such-model' needs a server"):
            restarted.say("Hello.")

    def test_an_applications_own_graph_shares_the_memory(self, restarted):
        thread, reply = restarted.say("I prefer tables.", graph="mine")
        assert "stand-in" in reply
        with restarted.user() as user:
            assert user.transcript(thread)[0].text == "I prefer tables."
            assert user.preferences()["format"].value == "table"


def test_with_no_model_set_demo_runs_on_the_labelled_stand_in(tmp_path, monkeypatch):

    async def ask():
        async with checkpointer() as saver, store() as items:
            graph = await demo(SimpleNamespace(execution_runtime=True))
            served = graph.copy({"checkpointer": saver, "store": items})
            return await served.ainvoke(said("The weekly report, please."), {"configurable": {"thread_id": "t"}})

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("EARMARK_EMBEDDINGS", "off")
    reply = asyncio.run(ask())["messages"][-1].text
    assert "12400.00 USD, 31 orders, status stable" in reply
    assert reply.endswith("(stand-in model)")


SIGN_IN = """
@auth.authenticate
async def by_header(authorization):
    return {"identity": authorization, "permissions": ["shared:staff"] if authorization == "ana" else []}
"""
ECHOES = """
from langchain.agents import create_agent
from earmark import build_graph
from earmark.graph.studio import server_memory
from earmark.middleware import MemoryMiddleware
from earmark.testing import StandInModel

model = StandInModel(respond=lambda messages: " ".join(each.text for each in messages))
graph = build_graph(model, server_memory(), served=True, default_user="ana")
hosted = create_agent(model, middleware=[MemoryMiddleware(server_memory(), default_user="ana")])
"""


@pytest.fixture(scope="class")
def users(project):
    handler = re.findall(r"```python\n(.*?)```", (ROOT / "docs/operating.md").read_text(), re.DOTALL)[1]
    (project.folder / "auth.py").write_text(handler + SIGN_IN)
    (project.folder / "echoes.py").write_text(ECHOES)
    config = json.loads((ROOT / "langgraph.json").read_text())
    config["graphs"] = {name: f"echoes:{name}" for name in ("graph", "hosted")}
    config["auth"] = {"path": "auth.py:auth", "disable_studio_auth": True}
    (project.folder / "langgraph.json").write_text(json.dumps(config))
    with project.user() as ana:
        ana.set_preference("currency", "NOK")
    with project.server(), ExitStack() as clients:
        yield [
            clients.enter_context(get_sync_client(url=project.url, api_key=None, headers={"Authorization": name}))
            for name in ("ana", "an")
        ]


class TestWithSignIn:
    """The graphs echo their request, so a reply shows whose memory it was given."""

    @pytest.mark.parametrize("graph", ["graph", "hosted"])
    def test_a_run_has_the_signed_in_users_memory_and_can_name_no_other(self, users, graph):
        ana, other = users

        def reply(client, **options):
            thread = client.threads.create()["thread_id"]
            return texts(client.runs.wait(thread, graph, input=said("Hello."), **options))[-1]

        assert "NOK" in reply(ana, context={"user_id": "ana"}) and "NOK" not in reply(other)
        assert "NOK" in reply(ana, context={"shared": ["staff"]})
        claimed = {"configurable": {"shared": ["staff"], "langgraph_auth_permissions": ["shared:staff"]}}
        with pytest.raises(Exception, match=r"AccessError|reserved"):
            reply(other, config=claimed)
        others = {"context": {"user_id": "ana"}}, {"config": {"configurable": {"user_id": "ana"}}}
        for named in (*others, {"context": {"shared": ["staff"]}}):
            with pytest.raises(Exception, match="AccessError"):
                reply(other, **named)
        assert "NOK" in str(ana.threads.search()) and "NOK" not in str(other.threads.search())

    @pytest.mark.parametrize("graph", ["graph", "hosted"])
    def test_a_thread_that_the_server_has_not_met_is_still_its_owners(self, project, users, graph):
        with project.user() as ana:
            ana.add_messages(thread := str(uuid4()), said("Off to Quixbarrow.")["messages"])
            threads = users[1].threads
            threads.create(thread_id=thread, graph_id=graph)
            update = partial(threads.update_state, values=said("Mine now."))
            for call in (threads.get_state, threads.get_history, update):
                with pytest.raises(PermissionDeniedError):
                    call(thread)
            assert "Quixbarrow" not in str([threads.get(thread), threads.search()])
            for call in (threads.copy, threads.delete):
                with suppress(APIStatusError):
                    call(thread)
            assert [each.text for each in ana.transcript(thread)] == ["Off to Quixbarrow."]

    def test_the_store_serves_only_the_callers_namespaces(self, users):
        ana, other = (each.store for each in users)
        namespace = ["earmark", "ana", "preferences"]
        assert ana.get_item(namespace, "currency") and ana.search_items(namespace[:2])["items"]
        for call in (other.get_item, other.delete_item, partial(other.put_item, value={})):
            with pytest.raises(PermissionDeniedError):
                call(namespace, "currency")
        for prefix in ([], ["earmark"], namespace):
            with pytest.raises(PermissionDeniedError):
                other.search_items(prefix)
        assert other.search_items(["earmark", "an"])["items"] == []
        other.put_item(["notes"], "key", {"a": 1})
        assert other.list_namespaces()["namespaces"] == [["notes"]]
