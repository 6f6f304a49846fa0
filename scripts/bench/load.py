"""Many conversations at once: Earmark on each backend, beside `create_agent` on the stock PostgreSQL saver.

It starts a throwaway PostgreSQL server on loopback, with default settings, as the tests do. The model is a stand-in
that only waits, and the learner a loopback mock. Each conversation has its own user and sends its next message as soon
as it has a reply. A run fails if a message is missing, or one user's words reach another's request or search.
"""

import argparse
import asyncio
import multiprocessing
import os
import random
import re
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import AsyncExitStack
from pathlib import Path

from langchain.agents import create_agent
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from psycopg.rows import dict_row
from psycopg_pool import AsyncConnectionPool, ConnectionPool
from speed import mock_learner

from earmark import Memory, build_graph
from earmark.testing import StandInModel

sys.path.insert(0, str(Path(__file__).parents[2] / "tests" / "support"))
from postgres_server import PostgresServer, find_binaries

SYSTEMS = {"stock": "create_agent, stock saver", "postgres": "Earmark, PostgreSQL", "sqlite": "Earmark, SQLite"}
POOL = {"min_size": 8, "kwargs": {"autocommit": True, "prepare_threshold": 0, "row_factory": dict_row}, "open": False}
BADGE = re.compile(r"badge\d+")
SYLLABLES = [first + second for first in "bdfgklmnprstvz" for second in "aeiou"]
WORDS = ["".join(random.Random(rank).choices(SYLLABLES, k=3)) for rank in range(5000)]
ZIPF = [1 / (rank + 20) for rank in range(5000)]


def prose(seed, words):
    return " ".join(random.Random(seed).choices(WORDS, ZIPF, k=words)) + "."


def script(number, turns):
    """Every message bears its user's badge, so that a leak shows."""
    said = [f"Ticket for badge{number}: {prose(f'{number}/{turn}', 20)}" for turn in range(turns)]
    return [f"My name is Ana. I prefer tables. My pass is badge{number}.", *said[1:]]


class SlowModel(StandInModel):
    delay: float
    replies: list[str]

    def _reply(self, messages):
        badges = set(BADGE.findall(" ".join(message.text for message in messages)))
        assert len(badges) == 1, f"one request holds {badges}"
        return ChatResult(generations=[ChatGeneration(message=AIMessage(self.replies[len(messages) % 100]))])

    def _generate(self, messages, *args, **kwargs):
        time.sleep(self.delay)
        return self._reply(messages)

    async def _agenerate(self, messages, *args, **kwargs):
        await asyncio.sleep(self.delay)
        return self._reply(messages)


async def open_agent(stack, system, location, args):
    model = SlowModel(delay=args.delay, replies=[prose(seed, 80) for seed in range(100)])
    if system != "stock":
        memory = stack.enter_context(Memory.open(location, embeddings=None, learner=mock_learner.client(args.learner)))
        return build_graph(model, memory, summarizer="extractive"), memory
    if args.threads:
        saver = PostgresSaver(stack.enter_context(ConnectionPool(location, **POOL)))
    else:
        saver = AsyncPostgresSaver(await stack.enter_async_context(AsyncConnectionPool(location, **POOL)))
    return create_agent(model, system_prompt="You are a helpful assistant.", checkpointer=saver), None


def config(number):
    return {"configurable": {"thread_id": f"thread{number}", "user_id": f"user{number}"}}


async def converse(agent, scripts, threads):
    """Return how long each turn took."""
    took = []

    def talk(number):
        for text in scripts[number]:
            started = time.monotonic()
            agent.invoke({"messages": [("user", text)]}, config(number))
            took.append(time.monotonic() - started)

    async def atalk(number):
        for text in scripts[number]:
            started = time.monotonic()
            await agent.ainvoke({"messages": [("user", text)]}, config(number))
            took.append(time.monotonic() - started)

    if threads:
        with ThreadPoolExecutor(len(scripts)) as pool:
            list(pool.map(talk, scripts))
    else:
        await asyncio.gather(*map(atalk, scripts))
    return took


async def verify(agent, memory, number, said):
    if memory:
        user = memory.user(f"user{number}")
        messages = user.transcript(f"thread{number}")
        found = " ".join(each.text for each in user.recall(f"ticket badge{number} badge{number + 1}"))
        assert set(BADGE.findall(found)) == {f"badge{number}"}, f"user {number} found {found}"
    elif isinstance(agent.checkpointer, PostgresSaver):
        messages = agent.get_state(config(number)).values["messages"]
    else:
        messages = (await agent.aget_state(config(number))).values["messages"]
    assert [each.text for each in messages[::2]] == said, f"conversation {number} lost a message"
    assert [each.type for each in messages] == ["human", "ai"] * len(said), f"conversation {number} lost a reply"


async def serve(index, system, location, args, barrier):
    scripts = {number: script(number, args.turns) for number in range(index, args.conversations, args.workers)}
    async with AsyncExitStack() as stack:
        agent, memory = await open_agent(stack, system, location, args)
        warm_up = args.conversations + index
        await converse(agent, {warm_up: script(warm_up, 2)}, args.threads)
        if memory:
            memory.user(f"user{warm_up}").facts()  # The learner's client imports much on its first call.
        barrier.wait(120)
        started, cpu = time.time(), time.process_time()
        took = await converse(agent, scripts, args.threads)
        if memory:
            await asyncio.to_thread(mock_learner.settle, memory)
        result = started, time.time(), time.process_time() - cpu, took
        barrier.wait(3600)
        for number, said in scripts.items():
            await verify(agent, memory, number, said)
    return result


def work(index, system, location, args, barrier):
    try:
        return asyncio.run(serve(index, system, location, args, barrier))
    except BaseException:
        barrier.abort()
        raise


def server_cpu(server):
    """Seconds that the server's finished sessions used, where there is a /proc to say."""
    stat = Path("/proc", (server.folder / "data" / "postmaster.pid").read_text().split()[0], "stat")
    time.sleep(0.3)
    return sum(map(int, stat.read_text().split()[15:17])) / os.sysconf("SC_CLK_TCK") if stat.exists() else 0


def measure(system, server, args):
    context = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as folder, context.Manager() as manager:
        location = f"{folder}/memory.db" if system == "sqlite" else server.url(server.create())
        if system == "stock":
            with PostgresSaver.from_conn_string(location) as saver:
                saver.setup()
        barrier, before = manager.Barrier(args.workers), server_cpu(server)
        with ProcessPoolExecutor(args.workers, context) as pool:
            jobs = [pool.submit(work, index, system, location, args, barrier) for index in range(args.workers)]
            starts, ends, cpu, took = zip(*(job.result() for job in jobs), strict=True)
    overheads = [(each - args.delay) * 1000 for part in took for each in part]
    cuts, turns = statistics.quantiles(overheads, n=100), len(overheads)
    used = sum(cpu), server_cpu(server) - before
    return turns / (max(ends) - min(starts)), cuts[49], cuts[94], *(1000 * each / turns for each in used)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=4)
    parser.add_argument("--conversations", type=int, default=200)
    parser.add_argument("--turns", type=int, default=20, help="in each conversation: 20 make a learner's batch")
    parser.add_argument("--delay", type=float, default=0.2, help="seconds that the model takes")
    parser.add_argument("--rounds", type=int, default=3, help="the systems take turns; medians are shown")
    parser.add_argument("--threads", action="store_true", help="call invoke in OS threads, not ainvoke")
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=list(SYSTEMS))
    args = parser.parse_args()
    binaries = find_binaries() or sys.exit("no PostgreSQL: set EARMARK_TEST_POSTGRES_BIN to its bin folder")
    runs = {system: [] for system in args.systems}
    with PostgresServer(binaries, {}) as server, mock_learner.running() as args.learner:
        print(f"PostgreSQL {server.execute('SHOW server_version')[0][0]}, {os.cpu_count()} cores")
        for _ in range(args.rounds):
            for system, results in runs.items():
                results.append(measure(system, server, args))
    medians = {system: [*map(statistics.median, zip(*results, strict=True))] for system, results in runs.items()}
    print("| | Turns a second (range) | Overhead p50, ms | p95, ms | Worker CPU a turn, ms | Server CPU, ms |")
    print("|---|---|---|---|---|---|")
    for system, (rate, p50, p95, cpu, served) in medians.items():
        spread = f"{min(runs[system])[0]:.0f}-{max(runs[system])[0]:.0f}"
        print(f"| {SYSTEMS[system]} | {rate:.0f} ({spread}) | {p50:.0f} | {p95:.0f} | {cpu:.1f} | {served:.1f} |")
    if {"stock", "postgres"} <= medians.keys():
        print(f"Earmark on PostgreSQL: {medians['postgres'][0] / medians['stock'][0]:.2f} of the stock throughput")
    print("Nothing was lost or leaked.")


if __name__ == "__main__":
    main()
