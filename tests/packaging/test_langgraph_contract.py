"""What src/earmark/_langgraph.py assumes, checked against the real libraries. A failure here means that one changed."""

import asyncio
import inspect
import json
import operator
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.channels import DeltaChannel, UntrackedValue
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.runtime import get_runtime
from langgraph.types import Command, Send, interrupt

from earmark import _langgraph
from earmark.nodes.state import with_new_window
from earmark.testing import StandInModel

ROOT = Path(__file__).parents[2]
THREAD = {"configurable": {"thread_id": "t"}}


class State(TypedDict):
    log: Annotated[list, operator.add]


class Saver(InMemorySaver):
    def __init__(self):
        super().__init__()
        self.reads, self.paths = [], {}

    def get_tuple(self, config):
        self.reads.append(config)
        return super().get_tuple(config)

    def put_writes(self, config, writes, task_id, task_path=""):
        self.paths |= {value[0]: task_path for channel, value in writes if channel == "log" and value}
        super().put_writes(config, writes, task_id, task_path)


def two_steps(saver=None, watch=lambda options: None):
    def step(name):
        def node(state, config):
            watch(config["configurable"])
            return {"log": [name]}

        return name, node

    return StateGraph(State).add_sequence([step("a"), step("b")]).add_edge(START, "a").compile(checkpointer=saver)


def test_ensure_config_merges_a_graphs_config_with_the_callers():
    graph = two_steps().with_config(configurable={"user_id": "ana", "scope": "user"})
    merged = _langgraph.ensure_config(graph.config, {"configurable": {"scope": "thread"}})
    assert merged["configurable"] == {"user_id": "ana", "scope": "thread"}


def test_the_run_key_reaches_nodes_and_is_neither_saved_nor_streamed():
    # Both are text, which LangGraph copies most readily. The other key shows that a leak would be noticed.
    config = {"configurable": {"thread_id": "t", _langgraph.RUN_KEY: "the-run", "other": "ordinary"}}
    saver, seen = Saver(), []
    graph = two_steps(saver, lambda options: seen.append(options[_langgraph.RUN_KEY]))
    modes = ["values", "updates", "checkpoints", "tasks", "debug", "messages"]
    streamed = repr(list(graph.stream({"log": []}, config, stream_mode=modes)))
    saved = repr([(each.checkpoint, each.metadata, each.pending_writes) for each in saver.list(THREAD)])
    assert seen == ["the-run", "the-run"]
    for text in (streamed, saved):
        assert "ordinary" in text and "the-run" not in text


def test_runtime_of_gives_the_runtime_in_a_run_and_none_outside():
    saver, seen = Saver(), []
    graph = two_steps(saver, lambda options: seen.append(_langgraph.runtime_of(options) is get_runtime()))
    graph.invoke({"log": []}, THREAD, context={"user_id": "ana"})
    graph.get_state(THREAD)
    in_run, outside = (_langgraph.runtime_of(each["configurable"]) for each in saver.reads)
    assert seen == [True, True]
    assert in_run.context == {"user_id": "ana"} and outside is None


def test_run_identity_is_shared_by_the_steps_of_one_run_only():
    seen = []
    graph = two_steps(watch=lambda options: seen.append(_langgraph.run_identity(options)))
    for _ in range(2):
        graph.invoke({"log": []})
    assert seen[0] is seen[1] and seen[2] is seen[3] and len(set(seen)) == 2


@pytest.mark.parametrize("saver", [Saver(), None])
def test_checkpointer_of_gives_what_the_running_graph_has(saver):
    seen = []
    two_steps(saver, lambda options: seen.append(_langgraph.checkpointer_of(options, "unset"))).invoke({}, THREAD)
    assert seen == [saver, saver]
    assert _langgraph.checkpointer_of(THREAD["configurable"], "unset") == "unset"


@pytest.mark.parametrize("maker", ["create_agent", "deepagents", "neither"])
def test_is_langchain_agent_holds_at_an_agents_first_read(maker):
    from deepagents import create_deep_agent
    from langchain.agents import create_agent

    saver = Saver()
    make = {"create_agent": create_agent, "deepagents": create_deep_agent}.get(maker)
    graph = make(StandInModel(), checkpointer=saver) if make else two_steps(saver)
    graph.invoke({"messages": [("user", "Hello.")]}, THREAD)
    assert _langgraph.is_langchain_agent(saver.reads[0]) == bool(make)


def fanning(saver):
    builder = StateGraph(State)
    for name in ("a", "sent", "joined"):
        builder.add_node(name, lambda state, name=name: {"log": [name]})
    builder.add_edge(START, "a").add_edge(["a", "sent"], "joined")
    return builder.add_conditional_edges("a", lambda state: [Send("sent", {})]).compile(checkpointer=saver)


def test_is_node_task_tells_an_edge_from_a_send():
    fanning(saver := Saver()).invoke({"log": []}, THREAD)
    found = {name: _langgraph.is_node_task(path) for name, path in saver.paths.items()}
    assert found == {"a": True, "sent": False, "joined": True}


def test_is_own_channel_holds_for_all_but_the_states_keys():
    assert [name for name in fanning(None).channels if not _langgraph.is_own_channel(name)] == ["log"]


def test_leads_to_names_the_node_that_follows_a_checkpoint():
    two_steps(saver := Saver()).invoke({"log": []}, THREAD)
    checkpoints = [each.checkpoint for each in saver.list(THREAD)][::-1]  # The input, before a, before b, the end.
    assert [_langgraph.leads_to(each, "a") for each in checkpoints] == [True, True, False, False]
    assert [_langgraph.leads_to(each, "b") for each in checkpoints] == [True, False, True, False]


def test_starts_run_holds_only_for_a_top_level_runs_first_read():
    saver = Saver()
    graph = StateGraph(State).add_node("inner", two_steps()).add_node("look", lambda state: graph.get_state(THREAD)[0])
    graph = graph.add_edge(START, "inner").add_edge("inner", "look").compile(checkpointer=saver)
    graph.invoke({"log": []}, THREAD)
    graph.get_state(THREAD)
    first, *others = [_langgraph.starts_run(each["configurable"]) for each in saver.reads]
    assert first and len(others) >= 3 and not any(others)


def test_has_work_holds_at_every_checkpoint_but_the_last():
    fanning(saver := Saver()).invoke({"log": []}, THREAD)
    assert [_langgraph.has_work(each.checkpoint) for each in saver.list(THREAD)] == [False, True, True, True, True]


def test_an_interrupt_is_closed_once_its_task_has_finished():
    graph = two_steps(saver := Saver(), lambda options: interrupt("Well?"))
    (asked,) = graph.invoke({"log": []}, THREAD)["__interrupt__"]
    paused = saver.get_tuple(THREAD).config

    def closed(answer, replay=False):
        return _langgraph.names_closed_interrupt(answer, saver.get_tuple(paused).pending_writes, replay=replay)

    assert closed({"0" * 32: "yes"}) and not any(map(closed, [{asked.id: "yes"}, "yes", {"decisions": []}]))
    graph.invoke(Command(resume={asked.id: "yes"}), THREAD)
    assert closed({asked.id: "yes"}) and not closed({asked.id: "yes"}, replay=True)


def test_starting_loop_is_found_once_a_run_and_not_for_a_read():
    class Watching(UntrackedValue):
        def from_checkpoint(self, checkpoint):
            loops.append(_langgraph.starting_loop())
            return super().from_checkpoint(checkpoint)

    class Watched(State):
        watch: Annotated[None, Watching]

    loops, given = [], {"log": []}
    graph = StateGraph(Watched).add_node("a", lambda state: None).add_edge(START, "a").compile(checkpointer=Saver())
    graph.invoke(given, THREAD)
    asyncio.run(graph.ainvoke(given, THREAD))
    graph.get_state(THREAD)
    assert [(loop.input, loop.is_nested) for loop in loops if loop] == [(given, False)] * 2 and loops[-1] is None


def test_make_ids_after_keeps_the_order_under_a_clock_that_is_behind(monkeypatch):
    graph = two_steps(saver := Saver())
    graph.invoke({"log": []}, THREAD)
    monkeypatch.setattr("time.time_ns", lambda: 10**18)
    monkeypatch.setattr("langgraph.checkpoint.base.id._last_v6_timestamp", None)  # As in a new process.
    _langgraph.make_ids_after(saver.get_tuple(THREAD).checkpoint["id"])
    graph.invoke({"log": []}, THREAD)
    assert graph.get_state(THREAD).values == {"log": ["a", "b", "a", "b"]}


@pytest.mark.parametrize("delta", [True, False])
def test_needs_earlier_checkpoints_holds_where_the_last_one_is_not_enough(delta):
    class Logged(TypedDict):
        log: Annotated[list, DeltaChannel(lambda log, writes: sum(writes, log)) if delta else operator.add]

    def node(state):
        return {"log": ["a"]}

    saver = Saver()
    StateGraph(Logged).add_node(node).add_edge(START, "node").compile(checkpointer=saver).invoke({"log": []}, THREAD)
    last = saver.get_tuple(THREAD)
    assert (last.checkpoint["channel_values"].get("log") != ["a"]) == delta
    assert _langgraph.needs_earlier_checkpoints(last.metadata) == delta


def test_checkpoint_of_is_a_finished_state_in_the_current_layout():
    graph = two_steps(saver := Saver())
    checkpoint = _langgraph.checkpoint_of({"log": ["old"]}, saver.get_next_version(None, None))
    place = {"configurable": {"thread_id": "t", "checkpoint_ns": ""}}
    saver.put(place, checkpoint, {"source": "update", "step": 0, "parents": {}}, checkpoint["channel_versions"])
    assert graph.get_state(THREAD)[:2] == ({"log": ["old"]}, ())
    assert graph.invoke({"log": []}, THREAD) == {"log": ["old", "a", "b"]}
    assert saver.get_tuple(THREAD).checkpoint["v"] == checkpoint["v"]


def test_an_update_given_as_pairs_is_applied_and_its_messages_are_not_streamed():
    def replace(state):
        return with_new_window({"messages": [AIMessage("Kept", id="k")]})

    graph = StateGraph(MessagesState).add_node(replace).add_edge(START, "replace").compile(checkpointer=Saver())
    assert list(graph.stream({"messages": [HumanMessage("Dropped")]}, THREAD, stream_mode="messages")) == []
    after, before, _ = graph.get_state_history(THREAD)
    assert after.values == {"messages": [AIMessage("Kept", id="k")]}
    assert before.tasks[0].result == dict(replace({}).update)


DEV_SERVER = """
import json
from langgraph_api.graph import GRAPHS
from earmark import _langgraph
GRAPHS.update(first=None, agent=None)
assert _langgraph.is_dev_server() and not _langgraph.dev_server_has_auth()
from langgraph_api.utils import SimpleUser, set_auth_ctx
assert _langgraph.request_user_id() is None
set_auth_ctx(SimpleUser("ana"), [])
assert _langgraph.request_user_id() == "ana"
state = _langgraph.dev_server_state()
print(json.dumps([state["threads"], state["runs"], *map(_langgraph.dev_server_graph, ["agent", "missing"])]))
"""


def test_the_dev_servers_names(tmp_path):
    """tests/front_ends/test_studio.py shows that a running server reads these lists and this metadata."""
    pytest.importorskip("langgraph_api", reason="the 'studio' extra is not installed")
    assert not _langgraph.is_dev_server()
    env = os.environ | {"DATABASE_URI": ":memory:", "REDIS_URI": "unused", "LANGGRAPH_RUNTIME_EDITION": "inmem"}
    done = subprocess.run([sys.executable, "-c", DEV_SERVER], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    threads, runs, named, fallback = json.loads(done.stdout.splitlines()[-1])
    assert (threads, runs, named["graph_id"], fallback["graph_id"]) == ([], [], "agent", "first")
    assert len({named["assistant_id"], fallback["assistant_id"], "agent", "first"}) == 4


def test_each_name_has_a_test_here():
    tests = Path(__file__).read_text()
    own = [name for name, each in vars(_langgraph).items() if inspect.getmodule(each) is _langgraph or name.isupper()]
    assert "runtime_of" in own
    assert [name for name in [*own, *_langgraph.__all__] if f"_langgraph.{name}" not in tests] == []


PRIVATE = re.compile(
    r"""\blang(graph|chain)\w*(\.\w+)*\._[a-z]  # A private module.
    | ^\s*from\ lang(graph|chain)[\w.]*\ import\ .*\b_[a-z]  # A private name in a public one.
    | (import|from)\ langgraph_(api|runtime)
    | __pregel | __overwrite__ | ["'](branch|join):
    | ls_integration | RUNTIME_EDITION | counters_since | updated_channels""",
    re.VERBOSE | re.MULTILINE,
)


def test_no_other_source_file_names_a_private_module_or_key():
    files = {path.resolve() for top in ("src", "graph", "nodes", "stores") for path in (ROOT / top).rglob("*.py")}
    assert [path.name for path in sorted(files) if PRIVATE.search(path.read_text())] == ["_langgraph.py"]
