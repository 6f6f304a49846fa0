"""`earmark serve` with default settings, and a scripted stand-in for the model behind its real client.

streams: many chats at once over several workers, on a throwaway PostgreSQL server. The model holds each turn until
every chat has asked, so that all are open together. It fails if a message is missing, doubled or another user's.
cpu: one client's streamed turns, beside the same turns on `build_graph` in a process of its own, a chat each in turn.
It reads the server's CPU time from /proc, so it needs Linux.
"""

import argparse
import asyncio
import multiprocessing
import os
import random
import re
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import openai

from earmark import Memory, build_graph
from earmark.models.chat.remote import connect

sys.path.insert(0, str(Path(__file__).parents[3] / "tests" / "support"))
from openai_server import OpenAIServer, said
from postgres_server import PostgresServer, find_binaries

COMMAND = [sys.executable, "-m", "earmark"]
BADGE = re.compile(r"badge\d+")
WORDS = ["".join(random.Random(rank).choices("bdfgklmnprstaeiou", k=6)) for rank in range(2000)]
OpenAIServer.request_queue_size = 1024


def prose(seed, words):
    return " ".join(random.Random(seed).choices(WORDS, k=words)) + "."


def script(number, turns):
    return [f"Note {turn} for badge{number}: {prose(f'{number}/{turn}', 20)}" for turn in range(turns)]


def answer(text):
    return f"{text.partition(':')[0]}: {prose(text, 60)}"


@contextmanager
def serving(database, *options):
    """Yield the process, its address and a front end's key."""
    key = subprocess.check_output([*COMMAND, "keys", "add", "--front-end", "--db", database], text=True).strip()
    command = [*COMMAND, "serve", "--port", "0", "--db", database, *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = next(found[0] for line in server.stderr if (found := re.search(r"http://\S+/v1", line)))
            threading.Thread(target=lambda: sys.stderr.writelines(server.stderr), daemon=True).start()
            yield server, url, key
        finally:
            server.terminate()
            server.wait()


async def chat(client, user, texts, **headers):
    history = []
    for text in texts:
        history.append({"role": "user", "content": text})
        options = {"stream": True, "extra_headers": {"X-Earmark-User": user, **headers}}
        chunks = await client.chat.completions.create(model="earmark", messages=history, **options)
        reply = "".join([each.choices[0].delta.content or "" async for each in chunks])
        assert reply == answer(text), reply
        history.append({"role": "assistant", "content": reply})


def streams(model, args):
    together = threading.Barrier(args.chats)

    def respond(request):
        together.wait(240)
        return answer(said(request))

    async def talk(url, key):
        async with openai.AsyncOpenAI(base_url=url, api_key=key, max_retries=0) as client:
            await asyncio.gather(*(chat(client, f"u{each}", script(each, args.turns)) for each in range(args.chats)))

    model.respond = respond
    with PostgresServer(find_binaries(), settings={}) as postgres:
        with serving(postgres.url(), "--workers", str(args.workers)) as (_, url, key):
            time.sleep(args.settle)
            began = time.monotonic()
            asyncio.run(talk(url, key))
            seconds = time.monotonic() - began
        with Memory.open(postgres.url(), embeddings=None) as memory:
            for number in range(args.chats):
                user = memory.user(f"u{number}")
                stored = [[each.text for each in user.transcript(thread.id)] for thread in user.threads()]
                assert stored == [[each for text in script(number, args.turns) for each in (text, answer(text))]]
    assert len(model.requests) == args.chats * args.turns
    assert all(len({*BADGE.findall(str(each))}) == 1 for each in model.requests + model.learning)
    print(f"{args.chats} streams at once, {len(model.requests)} turns in {seconds:.0f} s: none lost, doubled or mixed")


@cache
def agent(database):
    model = connect(os.environ["EARMARK_MODEL"], key="none", url=os.environ["OPENAI_BASE_URL"])
    return build_graph(model, Memory.open(database)), asyncio.new_event_loop()


def in_process(database, number, turns):
    async def talk():
        for text in script(number, turns):
            config = {"configurable": {"thread_id": f"t{number}", "user_id": "ana"}}
            async for _ in graph.astream({"messages": [("user", text)]}, config, stream_mode="messages"):
                pass

    graph, loop = agent(database)
    loop.run_until_complete(talk())
    return time.process_time()


def cpu(model, args):
    async def through_server(number):
        async with openai.AsyncOpenAI(base_url=url, api_key=key) as client:
            await chat(client, "ana", script(number, args.turns), **{"X-Earmark-Chat": f"t{number}"})
        user, system = Path(f"/proc/{server.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    model.respond = lambda request: answer(said(request))
    with (
        tempfile.TemporaryDirectory() as folder,
        serving(f"{folder}/served.db") as (server, url, key),
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool,
    ):
        times = [
            (asyncio.run(through_server(each)), pool.submit(in_process, f"{folder}/own.db", each, args.turns).result())
            for each in range(args.chats + 1)  # The first chat warms both up.
        ]
    served, own = ((last - first) / args.chats / args.turns for first, last in zip(times[0], times[-1], strict=True))
    print(f"CPU a turn: {served * 1000:.1f} ms served, {own * 1000:.1f} ms in process: {served / own - 1:+.0%}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parts = parser.add_subparsers(required=True)
    for run, defaults in (
        (streams, {"chats": 200, "turns": 3, "workers": 4, "settle": 20}),
        (cpu, {"chats": 5, "turns": 20}),
    ):
        part = parts.add_parser(run.__name__)
        part.set_defaults(run=run)
        for name, default in defaults.items():
            part.add_argument(f"--{name}", type=int, default=default)
    args = parser.parse_args()
    with OpenAIServer() as model:
        os.environ.update(model.env)
        args.run(model, args)


if __name__ == "__main__":
    main()
