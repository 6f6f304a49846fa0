"""Many conversations through a real web server, with random disconnects, kills, undos and forgets.

Each user has two conversations at once, one on the graph and one on the middleware. The run fails if an answered turn
is lost, a late write lands, one user's text reaches another, a forgotten text is found, or a thread stops answering.
"""

import argparse
import asyncio
import multiprocessing
import random
import socket
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

import httpx
from soak_server import BADGE, SECRET, TURN, serve

from earmark.stores import places
from earmark.stores.location import open_backend


class Workers:
    """They share one listening socket, so a request waits for whichever is alive."""

    def __init__(self, location, count, with_learner):
        self._context = multiprocessing.get_context("forkserver")
        self._context.set_forkserver_preload(["__main__", "soak_server"])
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
        self._arguments = [self._listener, location, with_learner]
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        self._processes = [self._start() for _ in range(count)]

    def _start(self):
        process = self._context.Process(target=serve, args=self._arguments, daemon=True)
        process.start()
        return process

    def kill_one(self, chance):
        index = chance.randrange(len(self._processes))
        assert self._processes[index].is_alive(), "a worker died by itself"
        self._processes[index].kill()
        self._processes[index] = self._start()

    def close(self):
        for process in self._processes:
            process.kill()
            process.join()
        self._listener.close()


@dataclass
class Turn:
    """What the transcript must hold of a turn. None means that either is right, since the turn was cut short."""

    name: str
    asked: bool | None = None
    answered: bool | None = None


class Conversation:
    def __init__(self, number, soak):
        self.soak, self.number, self.chance = soak, number, random.Random(f"{soak.args.seed}/{number}")
        self.badge, self.turns, self.secrets, self.count = f"badge{number // 2}", [], [], 0
        where = {
            "user": f"user{number // 2}",
            "thread": f"thread{number}",
            "agent": ("graph", "middleware")[number % 2],
        }
        self.client = httpx.AsyncClient(
            base_url=soak.workers.url, params=where, timeout=900, trust_env=False, verify=False
        )
        self.client.headers["connection"] = "close"

    async def run(self):
        args = self.soak.args
        async with self.client:
            for _ in range(args.turns):
                hung_up = self.chance.random() < args.trouble
                await self.say(hang_up=hung_up)
                # An undo or a forget most often follows a disconnect, where a late write would do harm.
                draw = self.chance.random() / (0.5 if hung_up else args.trouble / 4)
                if draw < 0.8:
                    await self.undo()
                elif draw < 1 and self.secrets:
                    await self.forget(self.secrets.pop())
            while not await self.say(hang_up=False):  # It asks again only if it was cut short.
                pass
            while args.learner and not await self.insist("learn"):  # What still waits must bring nothing back either.
                pass
            await self.check()

    async def say(self, *, hang_up):
        self.count += 1
        self.turns.append(turn := Turn(f"turn{self.count}"))
        text = f"Ticket {turn.name} for {self.badge}: " + self.chance.choice(
            ["what is my locker?", "look it up.", "thanks.", "I prefer tables.", "any news?"]
        )
        if self.chance.random() < 0.2:
            self.secrets.append(f"secret{self.number}x{self.count}z")
            text += f" Remember that my locker is at {self.secrets[-1]}."
        forgotten, reply = set(self.soak.forgotten), ""
        self.soak.count_turn()
        try:
            async with self.client.stream("POST", "/chat", params={"text": text}) as response:
                async for piece in response.aiter_text():
                    reply += piece
                    if "between two steps" in reply:  # The middleware's lock lapsed, and a forget came between.
                        self.soak.counts["runs refused as out of date"] += 1
                        return False
                    assert "\nfailed" not in reply, f"thread{self.number} does not answer: {reply}"
                    turn.asked = True
                    if hang_up:
                        self.soak.counts["disconnects"] += 1
                        return False
        except httpx.TransportError as error:
            assert not isinstance(error, httpx.TimeoutException), f"thread{self.number} hangs"
            self.soak.counts["requests cut by a kill"] += 1
            return False
        assert reply.startswith(f"Re {turn.name} ") and reply.endswith("\ndone"), f"{turn} got {reply!r}"
        self.inspect(reply, forgotten)
        turn.answered = True
        self.soak.counts["answered"] += 1
        return True

    def inspect(self, text, forgotten):
        assert set(BADGE.findall(text)) <= {self.badge}, f"{self.badge} saw another user's text: {text}"
        assert not (back := forgotten.intersection(SECRET.findall(text))), f"thread{self.number} has {back} again"

    async def act(self, action, **params):
        """Raises ConnectionError if a kill cut it short."""
        try:
            response = await self.client.post(f"/{action}", params=params)
        except (httpx.NetworkError, httpx.RemoteProtocolError) as error:
            self.soak.counts["requests cut by a kill"] += 1
            raise ConnectionError from error
        return response.raise_for_status().json()

    async def insist(self, action, **params):
        while True:
            try:
                return await self.act(action, **params)
            except ConnectionError:
                continue

    async def undo(self):
        try:
            undone = await self.act("undo")
        except ConnectionError:
            for turn in [each for each in self.turns if each.asked][-1:]:
                turn.asked = None  # Whichever it was, the check below finds out.
        else:
            names = [each.name for each in self.turns]
            start = names.index(TURN.search(undone)[0]) if undone else 0
            assert not any(each.asked for each in self.turns[start + bool(undone) :]), "undo took the wrong turn"
            del self.turns[start:]
            self.soak.counts["undos"] += 1
        await self.check()

    async def forget(self, secret):
        while await self.insist("forget", text=secret):
            self.soak.counts["wipes run again"] += 1
        self.soak.forgotten.add(secret)
        self.soak.counts["forgets"] += 1
        await self.check()

    async def check(self):
        """No run is left on the thread by now, so what is found here must never change again."""
        forgotten = set(self.soak.forgotten)
        messages = await self.insist("transcript")
        self.inspect(repr(messages), forgotten)
        stored = [(role, TURN.search(text)[0]) for role, text in messages if role != "tool" and text]
        for turn in self.turns:
            turn.asked = ("human", turn.name) in stored if turn.asked is None else turn.asked
            turn.answered = ("ai", turn.name) in stored if turn.answered is None else turn.answered
        self.turns = [turn for turn in self.turns if turn.asked]
        expected = [(role, turn.name) for turn in self.turns for role in ("human", "ai")[: 1 + turn.answered]]
        assert stored == expected, f"thread{self.number} holds {stored}, not {expected}"


class Soak:
    def __init__(self, args, workers):
        self.args, self.workers, self.chance = args, workers, random.Random(args.seed)
        self.counts, self.forgotten = Counter(), set()
        total = args.conversations * args.turns
        self._kill_at = set(self.chance.sample(range(args.conversations, total), args.kills))

    def count_turn(self):
        self.counts["turns"] += 1
        if self.counts["turns"] in self._kill_at:
            self.counts["kills"] += 1
            self.workers.kill_one(self.chance)
        if self.counts["turns"] % 1000 == 0:
            print(dict(self.counts), file=sys.stderr)

    async def run(self):
        await asyncio.gather(*(Conversation(number, self).run() for number in range(self.args.conversations)))


def stored_secrets(location):
    """Those in SQLite's bytes, or in any row of PostgreSQL's."""
    if Path(location).exists():
        files = [each for each in Path(location).parent.glob(f"{Path(location).name}*") if each.is_file()]
        return {secret for each in files for secret in SECRET.findall(each.read_text("latin-1"))}
    with closing(open_backend(location, 60)) as backend, backend.read() as sql:
        sql.run("SET LOCAL bytea_output = escape")
        tables = (sql.rows(f"SELECT CAST(t AS TEXT) FROM {each.table} t") for each in places.on(backend))
        return {secret for rows in tables for (row,) in rows for secret in SECRET.findall(row)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=4)
    parser.add_argument("--conversations", type=int, default=200)
    parser.add_argument("--turns", type=int, default=50, help="in each conversation")
    parser.add_argument("--kills", type=int, default=30)
    parser.add_argument("--trouble", type=float, default=0.08, help="the share of turns on which the client hangs up")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--learner", action="store_true", help="learn with a slow, failing stand-in, not with rules")
    parser.add_argument("--db", help="a new file, an empty database's URL, or 'postgres' for a throwaway server")
    args, started = parser.parse_args(), time.monotonic()
    with ExitStack() as stack:
        location = args.db or f"{stack.enter_context(tempfile.TemporaryDirectory())}/memory.db"
        if location == "postgres":
            sys.path.insert(0, str(Path(__file__).parents[2] / "tests" / "support"))
            from postgres_server import PostgresServer, find_binaries

            binaries = find_binaries() or sys.exit("no PostgreSQL: set EARMARK_TEST_POSTGRES_BIN to its bin folder")
            server = stack.enter_context(PostgresServer(binaries, {}))
            location = server.url(server.create())
        with closing(Workers(location, args.workers, args.learner)) as workers:
            asyncio.run((soak := Soak(args, workers)).run())
        found = stored_secrets(location)
        if args.learner:
            with closing(open_backend(location, 60)) as backend, backend.read() as sql:
                ((calls,),), facts = sql.rows("SELECT SUM(calls) FROM learners"), sql.rows("SELECT text FROM facts")
            assert any(SECRET.search(text or "") for (text,) in facts), "the learner kept no secret, so none came late"
            soak.counts.update({"answers from the learner": int(calls)})
    assert found, "the search of the database finds no secret at all, so it proves nothing"
    assert not found & soak.forgotten, f"the database still holds {found & soak.forgotten}"
    print(", ".join(f"{count} {name}" for name, count in soak.counts.most_common()), end=" ")
    print(f"in {time.monotonic() - started:.0f} s. Nothing was lost, late, leaked or brought back.")


if __name__ == "__main__":
    main()
