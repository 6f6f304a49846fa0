"""The CPU time of a turn of real chat, beside LangChain's SummarizationMiddleware, and for users with long histories.

Usage: python scripts/bench/speed/turns.py DATA [--turns 300] [--only NAME ...] [--keep FOLDER]

DATA holds memora/weekly.json. The chat model is an instant stand-in that gives the recorded replies,
and the learner is a loopback mock. All contenders hear the same turns, interleaved in one process. A turn's time
includes the background work that it began. Ratios are to the first contender.
"""

import argparse
import itertools
import json
import random
import shutil
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import cost
import mock_learner
from recall.scale import StandInEmbeddings

from earmark import Budget, Memory, build_graph
from earmark.models.local.minilm import MiniLM
from earmark.testing import StandInModel

WARM_UP, SPEAKER, THREAD = 25, "software_engineer", 200
PASTS = {"facts": (0, 5_000), "usual": (10_000, 2_000), "tenfold": (100_000, 20_000)}  # Messages and facts.
NAMES = ["langchain", "earmark", "keywords", *PASTS]


class Contender:
    def __init__(self, name, stack, path, learner):
        self.reply, self.asked, self.turns, self.delays, self.memory = "", 0.0, [], [], None
        self.model, summarizer = StandInModel(respond=self.respond), StandInModel(respond=lambda _: "They talked.")
        if name == "langchain":
            self.graph = cost.langchain(stack, path, self.model, summarizer)
        else:
            embeddings = None if name == "keywords" else "auto"
            self.memory = stack.enter_context(Memory.open(path, embeddings=embeddings, learner=learner))
            options = {"instructions": cost.INSTRUCTIONS, "budget": Budget(cost.BUDGET), "summarizer": summarizer}
            self.graph = build_graph(self.model, self.memory, **options)

    def respond(self, messages):
        self.asked = time.process_time()
        return self.reply

    def turn(self, text, reply):
        self.reply, start = reply, time.process_time()
        self.graph.invoke({"messages": [("user", text)]}, {"configurable": {"thread_id": "t", "user_id": "u"}})
        if self.memory:
            mock_learner.settle(self.memory)
        self.turns.append(time.process_time() - start)
        self.delays.append(self.asked - start)
        self.model.requests.clear()


class QuickPast(MiniLM):
    """Old messages get stand-in vectors, since the real ones would take minutes to make."""

    stand_in = None

    def embed_query(self, text):
        return (self.stand_in or super()).embed_query(text)


def fill(path, others, messages, facts):
    """From other users' chat. Of ten facts, two are amounts in five series, one is an event and one an item."""
    said = [*dict.fromkeys(" ".join(text.split()[:14]) for role, text, _ in others if role == "user")]
    with Memory.open(path, embeddings=(embeddings := QuickPast())) as memory:
        user = memory.user("u")
        for number, text in enumerate(random.Random(0).choices(said, k=facts)):
            kind, day = {0: "event", 1: "item", 2: "amount", 3: "amount"}.get(number % 10, "fact"), number // 10
            details = {"kind": kind, "about": [mock_learner.page_of(text)]}
            if kind in ("event", "amount"):
                details["date"] = date.today() - timedelta(days=day)
            if kind == "amount":
                series = ("food", "travel", "books", "music", "coffee")[day % 5]
                details |= {"about": [f"spending: {series}"], "amount": Decimal(number % 90), "unit": "USD"}
            user.remember(f"{text} (note {number})", **details)
        user.context("What is new in my life?")  # The facts get real vectors.
        embeddings.stand_in = StandInEmbeddings()
        past = ({"role": role, "content": text} for role, text, _ in itertools.cycle(others))
        for start in range(0, messages, THREAD):
            user.add_messages(f"old{start}", [*itertools.islice(past, THREAD)])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--turns", type=int, default=300)
    parser.add_argument("--only", nargs="+", choices=NAMES, default=NAMES)
    parser.add_argument("--keep", type=Path, help="a folder that keeps the histories for the next run")
    arguments = parser.parse_args()
    users = json.loads((arguments.data / "memora" / "weekly.json").read_bytes())
    pairs = (pair for session in users.pop(SPEAKER) for pair in itertools.pairwise(session["turns"]))
    others = [turn for sessions in users.values() for session in sessions for turn in session["turns"]]
    chat = [(said[1], reply[1]) for said, reply in pairs if said[0] == "user"][: WARM_UP + arguments.turns]
    with tempfile.TemporaryDirectory() as folder, mock_learner.running() as address, ExitStack() as stack:
        for name in PASTS.keys() & arguments.only:
            if not (past := Path(arguments.keep or folder, f"past-{name}.db")).exists():
                fill(Path(folder, "filling"), others, *PASTS[name])
                shutil.move(Path(folder, "filling"), past)
            shutil.copy(past, Path(folder, name))
        learner, order = mock_learner.client(address), random.Random(0)
        contenders = [Contender(name, stack, Path(folder, name), learner) for name in arguments.only]
        for text, reply in chat:
            for each in order.sample(contenders, len(contenders)):
                each.turn(text, reply)
        learning = [each.memory and each.memory.user("u").learning() for each in contenders]
    print("| | CPU for a turn | Before the model is asked | Learner calls |\n|---|---|---|---|")
    means = [[1000 * statistics.fmean(times[WARM_UP:]) for times in (each.turns, each.delays)] for each in contenders]
    for name, row, learned in zip(arguments.only, means, learning, strict=True):
        cells = (f"{mean:.1f} ms ({mean / base:.2f}x)" for mean, base in zip(row, means[0], strict=True))
        print(f"| {name} | {' | '.join(cells)} | {learned.calls if learned else ''} |")


if __name__ == "__main__":
    main()
