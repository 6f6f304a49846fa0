"""A run that has lost its thread writes nothing more, and one that is paused says what really happened."""

import asyncio
import queue
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import anyio
import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, before_model
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt

from earmark import Memory, StorageError, UsageError, build_graph, current_turn
from earmark.context.pairing import INTERRUPTED, NOT_RUN
from earmark.memory import database_of
from earmark.middleware import MemoryMiddleware
from earmark.stores.locks import step_locks
from earmark.testing import StandInModel, tool_call
from postgres_server import execute
from talk import Talk, build_agent, config, said

BUILDS = pytest.mark.parametrize("build", [build_graph, build_agent])


def calling(name):
    return lambda messages: tool_call(name) if messages[-1].type == "human" and said(messages) == "Go." else "Fine."


def on_own_checkpointer(model, memory, tools=(), **options):
    return create_agent(model, tools, middleware=[MemoryMiddleware(memory, **options)], checkpointer=InMemorySaver())


@pytest.mark.parametrize("build", [build_graph, build_agent, on_own_checkpointer])
def test_a_client_that_hangs_up_stops_the_model_and_no_reply_is_stored(memory, build):
    stopped = asyncio.Event()

    class Endless(StandInModel):
        async def _astream(self, *arguments, **options):
            try:
                yield ChatGenerationChunk(message=AIMessageChunk(content="Well"))
                await asyncio.Event().wait()
            finally:
                stopped.set()

    async def serve():
        graph = build(Endless(), memory)
        with anyio.CancelScope() as scope:  # As Starlette cancels: again at every await.
            async for _ in graph.astream({"messages": [("user", "Hello.")]}, config(), stream_mode="messages"):
                scope.cancel()
        await asyncio.wait_for(stopped.wait(), 20)

    asyncio.run(serve())
    chat = Talk(memory)
    chat.say("Again.")
    assert chat.texts() == ["Hello.", "Again.", "Noted."]


@BUILDS
def test_a_model_that_misses_one_cancellation_is_still_stopped(memory, build):
    began = asyncio.Event()

    class Deaf(StandInModel):
        async def _agenerate(self, *arguments, **options):
            began.set()
            with suppress(asyncio.CancelledError):  # As Python 3.11's wait_for does when a chunk has just arrived.
                await asyncio.Event().wait()
            await asyncio.Event().wait()

    async def cancel():
        run = asyncio.create_task(build(Deaf(), memory).ainvoke({"messages": [("user", "Hello.")]}, config()))
        await asyncio.wait_for(began.wait(), 20)
        run.cancel()
        await asyncio.wait([run], timeout=20)
        assert run.cancelled()

    asyncio.run(cancel())
    chat = Talk(memory)
    chat.say("Again.")
    assert chat.texts() == ["Hello.", "Again.", "Noted."]


@BUILDS
def test_a_tool_that_outlives_its_cancelled_run_cannot_write_after_an_undo(memory, build):
    began, go_on, errors = threading.Event(), threading.Event(), queue.Queue()

    @tool
    def slow() -> str:
        """Work."""
        began.set()
        go_on.wait(30)
        try:
            current_turn().memory.remember("I live in Quixbarrow.")
        except StorageError as error:
            errors.put(str(error))
        return "Done."

    async def cancel_then_undo():
        run = asyncio.create_task(chat.graph.ainvoke({"messages": [("user", "Go.")]}, config()))
        await asyncio.to_thread(began.wait, 30)
        run.cancel()
        await asyncio.wait([run])
        await asyncio.to_thread(chat.user.undo, "t")
        go_on.set()

    chat = Talk(memory, calling("slow"), build=build, tools=[slow])
    asyncio.run(cancel_then_undo())
    assert "run has ended" in errors.get(timeout=20)
    assert chat.user.facts() == chat.texts() == chat.state()["messages"] == []


def test_on_postgres_a_reply_is_refused_once_the_locks_connection_is_gone(postgres_url):
    def respond(messages):
        holders = "SELECT pid FROM pg_locks l JOIN pg_database d ON d.oid = l.database WHERE locktype = 'advisory'"
        execute(
            postgres_url, f"SELECT pg_terminate_backend(({holders} AND datname = current_database() LIMIT 1), 9000)"
        )
        return "Too late."

    with Memory.open(postgres_url, embeddings=None) as memory:
        chat = Talk(memory, respond)
        with pytest.raises(StorageError, match="lost during this turn"):
            chat.say("Hello.")
        assert chat.texts() == ["Hello."]


def test_a_host_agent_cannot_bring_back_what_was_forgotten_between_its_steps(memory, monkeypatch):
    @before_model
    def forget_meanwhile(state, runtime):
        if len(state["messages"]) > 1:
            memory.user("ana").forget("Quixbarrow")  # It waits until the run's lock lapses.

    monkeypatch.setattr(step_locks, "_LINGER", 0.05)
    middleware = [forget_meanwhile, MemoryMiddleware(memory)]
    agent = create_agent(StandInModel(), middleware=middleware, checkpointer=memory.checkpointer)
    agent.invoke({"messages": [("user", "Off to Quixbarrow.")]}, config())
    with pytest.raises(StorageError, match="between two steps"):
        agent.invoke({"messages": [("user", "Hello.")]}, config())
    assert "Quixbarrow" not in repr(database_of(memory).checkpointer.contents("t"))


def test_a_host_agent_that_another_turn_has_overtaken_stores_no_more(memory, monkeypatch):
    @tool
    def fetch() -> str:
        """Fetch."""
        return "Page."

    monkeypatch.setattr(step_locks, "_LINGER", 0.05)
    chat = Talk(memory, calling("fetch"), build=build_agent, tools=[fetch])
    stream = chat.graph.stream({"messages": [("user", "Go.")]}, config())
    next(stream)
    chat.say("Next.")  # It waits until the stream's lock lapses.
    with pytest.raises(StorageError, match="between two steps"):
        list(stream)
    assert chat.texts() == ["Go.", "", NOT_RUN, "Next.", "Fine."]


def test_a_run_is_not_stale_while_its_checkpoint_awaits_its_commit(memory, monkeypatch):
    runs, kind, seen = database_of(memory).locks.steps.runs, type(memory.checkpointer), []
    writing = kind._writing

    @contextmanager
    def looking_before_the_commit(self, thread_id):
        with writing(self, thread_id) as sql, ThreadPoolExecutor(1) as other_thread:
            yield sql
            seen.extend(other_thread.map(runs.is_stale, list(runs._runs.values())))

    monkeypatch.setattr(kind, "_writing", looking_before_the_commit)
    build_agent(StandInModel(), memory).invoke({"messages": [("user", "Hello.")]}, config())
    assert seen and not any(seen)


@tool
def refund() -> str:
    """Refund, once approved."""
    if interrupt("Approve?") == "crash":
        raise KeyboardInterrupt
    return "Refunded."


def with_approval(model, memory, tools, **options):
    middleware = [MemoryMiddleware(memory, **options), HumanInTheLoopMiddleware({"refund": True})]
    return create_agent(model, tools, middleware=middleware, checkpointer=memory.checkpointer)


@pytest.mark.parametrize("build", [build_graph, build_agent, with_approval])
def test_a_message_sent_in_place_of_an_approval_says_that_the_tool_did_not_run(memory, build, monkeypatch):
    monkeypatch.setattr(step_locks, "_LINGER", 0.05)
    chat = Talk(memory, calling("refund"), build=build, tools=[refund])
    assert chat.graph.invoke({"messages": [("user", "Go.")]}, config())["__interrupt__"]
    chat.say("Wait.")
    assert NOT_RUN in chat.prompt and chat.texts() == ["Go.", "", NOT_RUN, "Wait.", "Fine."]
    with pytest.raises(UsageError, match="nothing to resume"):
        chat.graph.invoke(Command(resume="yes"), config())
    assert chat.say("Hello.")["messages"][-1].text == "Fine."


@pytest.mark.parametrize("mode", ["sync", "async"])
@pytest.mark.parametrize("build", [build_graph, build_agent, on_own_checkpointer])
def test_only_the_approval_that_is_waiting_can_be_answered(memory, build, mode, monkeypatch):
    def run(given):
        return graph.invoke(given, config()) if mode == "sync" else asyncio.run(graph.ainvoke(given, config()))

    def refused(answer):
        with pytest.raises(UsageError, match="nothing to resume"):
            run(Command(resume=answer))

    monkeypatch.setattr(step_locks, "_LINGER", 0.02)
    graph = build(StandInModel(respond=calling("refund")), memory, tools=[refund])
    (old,) = run({"messages": [("user", "Go.")]})["__interrupt__"]
    run({"messages": [("user", "Wait.")]})
    refused({old.id: "yes"})
    refused("yes")
    (new,) = run({"messages": [("user", "Go.")]})["__interrupt__"]
    refused({old.id: "yes"})
    assert [each.text for each in run(Command(resume={new.id: "yes"}))["messages"]].count("Refunded.") == 1
    refused({new.id: "yes"})


def test_an_approved_tool_that_was_cut_short_may_have_run(memory):
    chat = Talk(memory, calling("refund"), tools=[refund])
    chat.say("Go.")
    with suppress(KeyboardInterrupt):
        chat.graph.invoke(Command(resume="crash"), config())
    chat.say("Well?")
    assert chat.texts()[2] == INTERRUPTED
