"""Long jobs, through the graph and the middleware. The model is a scripted stand-in."""

import asyncio
import re
from datetime import UTC, datetime
from itertools import pairwise

import pytest
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.messages.content import create_text_block
from langchain_core.runnables import RunnableLambda
from langgraph.errors import GraphRecursionError

from earmark import Budget, Memory, build_graph
from earmark.context import prompt
from earmark.context.summary import summary_request
from earmark.history.replay import replay
from earmark.memory import database_of
from earmark.testing import StandInModel, tool_call
from earmark.types import Entry
from talk import assert_paired, build_agent, config, flat, size

GOAL = "Port the billing module to the new ledger."
both = pytest.mark.parametrize("build", [build_graph, build_agent])


def source(number, length):
    lines = (f"def charge_{number}_{line}(account): return account.balance * rate\n" for line in range(length // 40))
    return "".join(lines)[:length]


def read_file(number: int, length: int = 6000) -> str:
    """Read a file."""
    return source(number, length)


def reads(count, length=6000):
    return [tool_call("read_file", number=number, length=length) for number in range(count)]


class Job:
    """The model gives the scripted replies in turn, and answers when they run out or it is told to."""

    def __init__(self, memory, script, build=build_graph, window=200_000, tools=(read_file,), **options):
        self.memory, self.script = memory, iter(script)
        self.model = StandInModel(respond=self.respond, profile={"max_input_tokens": window} if window else None)
        self.summarizer = StandInModel(respond=lambda messages: "Files were read.")
        self.graph = build(self.model, memory, tools=list(tools), summarizer=self.summarizer, **options)

    def respond(self, messages):
        return "So far, so good." if prompt.LAST_ROUND in messages[-1].text else next(self.script, "Done.")

    def run(self, text=GOAL, *, awaited=False):
        given = {"messages": [("user", text)]}, config()
        return asyncio.run(self.graph.ainvoke(*given)) if awaited else self.graph.invoke(*given)

    def check_requests(self):
        """Each is valid, in budget, rebuilt exactly, and the one before it plus more unless there was a cut."""
        requests, stored = self.model.requests, self.memory.user("ana").receipts("t")
        with database_of(self.memory).reading("ana", "t") as (sql, thread):
            rebuilt = [each for receipt in stored for each in replay(sql, thread, receipt)]
        assert [each.exact for each in rebuilt] == [True] * len(requests)
        assert [flat(each.messages) for each in rebuilt] == [flat(each[1:]) for each in requests]
        for request in requests:
            assert_paired(request)
            assert size(request) + stored[-1]["tokens"]["tools"] <= stored[-1]["budget"]
        cuts = sum(not flat(after).startswith(flat(before)) for before, after in pairwise(requests))
        assert cuts < sum(len(receipt["sent"]) for receipt in stored)
        return cuts


@pytest.fixture
def memory(tmp_path):
    with Memory.open(tmp_path / "jobs.db", embeddings=None, keep_checkpoints=4) as memory:
        yield memory


@pytest.mark.parametrize(
    ("window", "budget", "limit"),
    [
        (None, None, 8000),
        (4000, None, 4000),
        (16_000, Budget(), 8000),
        (200_000, None, 50_000),
        (200_000, Budget(max_messages=4), 50_000),
        (1_000_000, None, 64_000),
        (200_000, Budget(tokens=3000), 3000),
        (200_000, Budget(tokens=300_000), 200_000),
    ],
)
@both
def test_the_budget_follows_the_window_unless_it_is_given(memory, build, window, budget, limit):
    assert Job(memory, [], build, window, budget=budget).run()["receipt"]["budget"] == limit


@pytest.mark.parametrize(("build", "awaited"), [(build_graph, False), (build_agent, True)])
def test_150_large_results_finish_under_the_defaults(memory, build, awaited):
    job = Job(memory, reads(150), build)
    state = job.run(awaited=awaited)
    assert (state["messages"][-1].text, state["receipt"]["ending"]) == ("Done.", None)
    assert len(state["receipt"]["requests"]) == 151 and len(job.summarizer.requests) <= 3
    assert all(GOAL in request[1].text for request in job.model.requests)
    assert [request[-1].text for request in job.model.requests[1:]] == [source(each, 6000) for each in range(150)]
    assert 0 < job.check_requests() < 20
    assert memory.user("ana").receipts("t") == [state["receipt"]]


@both
@pytest.mark.parametrize("window", [128_000, 200_000])
def test_a_large_result_arrives_whole_however_full_the_window(memory, build, window):
    job = Job(memory, [*reads(12), *reads(3, 45_000)], build, window)
    job.run()
    assert [request[-1].text for request in job.model.requests[-3:]] == [source(each, 45_000) for each in range(3)]
    job.check_requests()


@both
def test_a_result_that_takes_most_of_the_window_arrives_whole(memory, build):
    log = "".join(f"2026-03-01 12:00:00 INFO handled request {number} in 12 ms\n" for number in range(900))[:45_000]

    def read_log() -> str:
        """Read the log."""
        return log

    job = Job(memory, [*reads(10), tool_call("read_log"), *reads(2)], build, 136_000, tools=[read_file, read_log])
    job.run()
    assert log in job.model.requests[11][-1].text
    job.check_requests()


@both
def test_old_results_give_way_first_and_can_be_read_again(memory, build):
    def script():
        yield tool_call("read_file", number=99, length=80)
        yield from reads(8, 3000)
        line = job.model.requests[-1][5].text
        assert line.startswith('[Cleared: 3000 characters from read_file, "def charge_0_0')
        yield tool_call("read_message", id=re.search(r'read_message\(id="(.+)"\)', line)[1])

    job = Job(memory, script(), build, window=None)
    state = job.run()
    last = job.model.requests[-1]
    assert last[-1].text.startswith(source(0, 3000)) and last[3].text == source(99, 80)
    assert not job.summarizer.requests and not state["receipt"]["evicted"]
    assert last[5].id in state["receipt"]["clipped"]
    assert state["messages"][4].text == source(0, 3000)
    job.check_requests()


def test_without_memory_tools_the_line_names_none(memory):
    job = Job(memory, reads(9, 3000), window=None, memory_tools=False)
    job.run()
    assert "repeat the call" in job.model.requests[-1][3].text
    assert "read_message" not in flat(job.model.requests[-1])


@both
def test_a_small_window_holds_through_cuts_and_summaries(memory, build):
    job = Job(memory, reads(40), build, window=3000)
    assert job.run()["receipt"]["ending"] is None
    assert job.summarizer.requests and all(size(each) <= 3000 for each in job.summarizer.requests)
    assert all(GOAL in request[1].text for request in job.model.requests)
    job.check_requests()


def rounds(pattern, width=1):
    numbers = iter(pattern * 60)
    for _ in range(60 // width):
        calls = [tool_call("read_file", number=next(numbers), length=50).tool_calls[0] for _ in range(width)]
        yield AIMessage("", tool_calls=calls)


@pytest.mark.parametrize(
    ("build", "awaited", "pattern", "width"),
    [
        (build_graph, False, [1], 1),
        (build_graph, True, [1, 2, 3], 1),
        (build_graph, False, [1, 2, 3, 4], 4),
        (build_agent, False, [1, 2, 2, 1, 1], 1),
        (build_agent, True, [1, 2, 3, 4, 5, 6, 7], 1),
    ],
)
def test_a_loop_is_stopped_within_15_calls_and_says_so(memory, build, awaited, pattern, width):
    job = Job(memory, rounds(pattern, width), build)
    state = job.run(awaited=awaited)
    assert sum(isinstance(each, ToolMessage) for each in state["messages"]) <= 15
    assert state["receipt"]["ending"] == "stopped in a loop"
    assert state["messages"][-1].text.startswith("So far, so good.\n\nI stopped because")
    job.script = iter(reads(2, 50))
    assert job.run("Continue.")["receipt"]["ending"] is None
    job.check_requests()


@both
def test_a_loop_is_stopped_though_its_blocks_have_new_ids(memory, build):
    def status() -> list:
        """How far the build is."""
        return [create_text_block("queued")]

    job = Job(memory, [tool_call("status") for _ in range(16)], build, tools=[status])
    assert job.run()["receipt"]["ending"] == "stopped in a loop"


@both
def test_polling_that_makes_progress_goes_on(memory, build):
    polls = iter(range(30))

    def status() -> str:
        """How far the build is."""
        return f"{next(polls) // 5 * 20}%"

    job = Job(memory, [tool_call("status") for _ in range(30)], build, tools=[status])
    state = job.run()
    assert (state["receipt"]["ending"], state["messages"][-2].text) == (None, "100%")


@both
def test_a_job_at_the_limit_says_so_and_can_be_continued(memory, build):
    job = Job(memory, reads(5, 50), build, max_tool_rounds=3)
    state = job.run()
    assert state["receipt"]["ending"] == "stopped at the limit" and "after 3 rounds" in state["messages"][-1].text
    state = job.run("Continue.")
    assert (state["receipt"]["ending"], state["messages"][-2].text) == (None, source(4, 50))


@pytest.mark.parametrize("way", ["inside a runnable", "batch", "events"])
def test_langchains_limit_of_25_steps_does_not_end_a_job(memory, way):
    graph, given = Job(memory, reads(12, 50)).graph, {"messages": [("user", GOAL)]}

    async def listen():
        return [each async for each in graph.astream_events(given, config())]

    if way == "batch":
        graph.batch([given], [config()])
    elif way == "events":
        asyncio.run(listen())
    else:
        RunnableLambda(lambda given: graph.invoke(given, config())).invoke(given)
    assert memory.user("ana").transcript("t")[-1].text == "Done."


@both
def test_the_callers_own_recursion_limit_raises_and_the_job_can_be_continued(memory, build):
    graph = Job(memory, reads(16, 50), build).graph
    with pytest.raises(GraphRecursionError):
        graph.invoke({"messages": [("user", GOAL)]}, config() | {"recursion_limit": 25})
    state = graph.invoke(None, config())
    assert (state["messages"][-1].text, len(state["receipt"]["requests"])) == ("Done.", 17)


@pytest.fixture
def either_backend(location):
    with Memory.open(location, embeddings=None) as memory:
        yield memory


@pytest.fixture
def low_bounds(monkeypatch):
    """So that a short job passes them several times."""
    monkeypatch.setattr("earmark.context.receipts._MOST_UNSPLIT", 5)
    monkeypatch.setattr("earmark.context.window._MOST_IN_TURN", 20)


@both
def test_the_state_stays_small_and_the_receipt_whole(memory, build, low_bounds):
    job, database = Job(memory, reads(50, 50), build), database_of(memory)
    checkpoints, states = [], []
    for state in job.graph.stream({"messages": [("user", GOAL)]}, config(), stream_mode="values"):
        states.append(state)
        checkpoints.append(database.checkpointer.count("t"))
    working = [each for each in states if each.get("receipt", {}).get("open")]
    assert max(len(each["messages"]) for each in working) <= 22 and max(checkpoints) < 50
    assert max(len(each["receipt"][key]) for each in working for key in ("requests", "evicted", "sent")) <= 22
    receipt = states[-1]["receipt"]
    assert len(receipt["requests"]) == 51 and len(receipt["evicted"]) + len(states[-1]["messages"]) == 102
    job.run("Thanks.")
    assert memory.user("ana").receipts("t")[0] == receipt
    assert len(job.summarizer.requests) == job.check_requests()
    assert [*job.graph.get_state_history(config())]


def test_the_parts_of_a_receipt_are_counted_forgotten_and_undone_with_it(either_backend, low_bounds):
    memory = either_backend
    job, user = Job(memory, reads(40, 50), max_tool_rounds=20), memory.user("ana")

    def rows():
        with database_of(memory).backend.read() as sql:
            return [text for (text,) in sql.rows("SELECT receipt FROM receipts")]

    given = {"messages": [("user", GOAL)]}
    state = job.graph.invoke(given, config(preferences={"language": "Occitan"}))
    assert (state["receipt"]["ending"], len(state["receipt"]["requests"])) == ("stopped at the limit", 21)
    first = rows()
    job.run("Continue.")
    both_turns = rows()
    assert len(both_turns) > len(first) > 1 and sum("Occitan" in each for each in first) > 1
    user.forget("Occitan")
    assert not any("Occitan" in each for each in rows())
    assert [len(each["requests"]) for each in user.receipts("t")] == [21, 21]
    user.undo("t")
    assert len(rows()) == 1


@pytest.mark.parametrize("limit", range(1000, 3000, 170))
def test_a_summary_request_of_many_short_lines_stays_in_its_limit(limit):
    results = [ToolMessage(source(each, 50 + each % 7 * 90), tool_call_id="c", name="read_file") for each in range(99)]
    backlog = [Entry(index, each, datetime.now(UTC), True) for index, each in enumerate(results)]
    request, covered = summary_request("", backlog, limit, 400)
    assert covered > 10 and size(request) <= limit
