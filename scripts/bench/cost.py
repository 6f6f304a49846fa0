"""The cost of a turn in Earmark, LangChain's SummarizationMiddleware and deepagents, interleaved in one process.

Usage: scripts/run python scripts/bench/cost.py [--turns 600] [--only NAME ...] [--looking-back]

The model is an instant stand-in, and the learner a loopback mock. Every agent hears the same non-repeating text: 150
characters in, 400 out, drawn by Zipf's law from English words. The budget is 8,000 tokens. The peers run on SqliteSaver
at their default durability.
A run of over 1,200 turns is too long for the machine's speed to hold, so its last 500 turns are compared with the early
turns of a second thread, in a database of its own, that runs between them.
"""

import argparse
import itertools
import os
import random
import re
import sqlite3
import statistics
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing
from pathlib import Path
from pydoc_data.topics import topics

from langchain_core.messages.utils import count_tokens_approximately

from earmark import Budget, Memory, build_graph
from earmark.testing import StandInModel

BUDGET = 8000
FILLED, SPAN = 60, 500  # Early turns start once the window has filled.
INSTRUCTIONS = "You are a helpful assistant."
# Python's own reference manual is English text that every installation has.
WORDS = [word for word, _ in Counter(re.findall(r"\b[a-z]{2,}\b", " ".join(topics.values()))).most_common()]
WEIGHTS = list(itertools.accumulate(1 / (rank + 10) for rank in range(len(WORDS))))


def prose(seed, length):
    words = random.Random(seed).choices(WORDS, cum_weights=WEIGHTS, k=length // 3)
    return " ".join(words)[: length - 1].capitalize() + "."


def user_message(turn, looking_back):
    """One that looks back names the rarest words of an earlier message, so that recall has something to bring."""
    if not looking_back:
        return prose(f"user {turn}", 150)
    earlier = re.findall("[a-z]+", prose(f"reply {random.Random(turn).randrange(turn + 1)}", 400).lower())[:-1]
    question = f"What did we say about {' and '.join(sorted(set(earlier), key=WORDS.index)[-2:])}?"
    return f"{prose(f'user {turn}', 149 - len(question))} {question}"


def saver(stack, path):
    from langgraph.checkpoint.sqlite import SqliteSaver

    return SqliteSaver(stack.enter_context(closing(sqlite3.connect(path, check_same_thread=False))))


def earmark(stack, path, model, summarizer, embeddings="auto"):
    from speed import mock_learner

    learner = mock_learner.client(stack.enter_context(mock_learner.running()))
    memory = stack.enter_context(Memory.open(path, embeddings=embeddings, learner=learner))
    graph = build_graph(model, memory, instructions=INSTRUCTIONS, budget=Budget(BUDGET), summarizer=summarizer)
    graph.settle = lambda: mock_learner.settle(memory)
    return graph


def langchain(stack, path, model, summarizer):
    from langchain.agents import create_agent
    from langchain.agents.middleware import SummarizationMiddleware

    middleware = [
        SummarizationMiddleware(summarizer, trigger=("tokens", BUDGET), token_counter=count_tokens_approximately)
    ]
    return create_agent(model, system_prompt=INSTRUCTIONS, middleware=middleware, checkpointer=saver(stack, path))


def deepagents(stack, path, model, summarizer):
    """It takes its budget from the model's profile, and summarizes with the same model."""
    from deepagents import create_deep_agent

    model.profile = {"max_input_tokens": BUDGET}
    return create_deep_agent(model, system_prompt=INSTRUCTIONS, checkpointer=saver(stack, path))


AGENTS = {
    "earmark": earmark,
    "keywords": lambda *arguments: earmark(*arguments, embeddings=None),  # Earmark with no local models.
    "langchain": langchain,
    "deepagents": deepagents,
}


class Contender:
    def __init__(self, name, stack, folder):
        self.name, self.path = name, Path(tempfile.mkdtemp(dir=folder)) / "bench.db"
        self.reply, self.calls, self.recalls = "", 0, 0
        self.cpu, self.wall, self.sizes, self.memory = [], [], [], []
        self.model = StandInModel(respond=lambda messages: self.reply)
        self.summarizer = StandInModel(respond=lambda messages: prose(f"summary {self.calls}", 1200))
        self.graph = AGENTS[name](stack, self.path, self.model, self.summarizer)

    def turn(self, looking_back):
        text, self.reply = user_message(len(self.cpu), looking_back), prose(f"reply {len(self.cpu)}", 400)
        cpu, wall = time.process_time(), time.perf_counter()
        state = self.graph.invoke({"messages": [("user", text)]}, {"configurable": {"thread_id": "t", "user_id": "u"}})
        getattr(self.graph, "settle", lambda: None)()
        self.cpu.append((time.process_time() - cpu) * 1000)
        self.wall.append((time.perf_counter() - wall) * 1000)
        self.recalls += bool(state.get("receipt", {}).get("recalled"))
        for model in (self.model, self.summarizer):
            self.calls += len(model.requests)
            model.requests.clear()
        self.sizes.append(self.megabytes())
        self.memory.append(resident_megabytes())

    def megabytes(self):
        return sum(path.stat().st_size for path in self.path.parent.glob(f"{self.path.name}*") if path.is_file()) / 1e6

    def report(self, alone, young):
        turns, mean = len(self.cpu), statistics.fmean
        span, start = SPAN if young else turns // 4, min(FILLED, turns // 10)
        early, late = slice(start, start + span), slice(-span, None)
        row = {
            "CPU per turn": f"{mean(self.cpu):.1f} ms",
            "wall time per turn": f"{mean(self.wall):.1f} ms",
            "late turns against early ones": f"{mean(self.cpu[late]) / mean((young or self).cpu[early]):.2f}x",
            "database, open with its WAL": f"{self.sizes[-1]:.1f} MB",
            "database, closed": f"{self.megabytes():.1f} MB",
            "model calls per turn": f"{self.calls / turns:.3f}",
            "turns with recalled text": f"{self.recalls / turns:.0%}",
        }
        if alone:
            row["process memory, early and late"] = f"{mean(self.memory[early]):.0f}, {mean(self.memory[late]):.0f} MB"
        return row


def resident_megabytes():
    status = Path("/proc/self/statm")
    return int(status.read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6 if status.exists() else float("nan")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--turns", type=int, default=600)
    parser.add_argument("--only", nargs="+", choices=AGENTS, default=[*AGENTS])
    parser.add_argument("--looking-back", action="store_true", help="every message asks about an earlier one")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        with ExitStack() as stack:
            contenders = [Contender(name, stack, Path(folder)) for name in arguments.only]
            young = {name: Contender(name, stack, Path(folder)) for name in arguments.only if arguments.turns > 1200}
            order = random.Random(0)
            for left in range(arguments.turns, 0, -1):
                running = [*contenders, *(young.values() if left <= FILLED + SPAN else ())]
                for each in order.sample(running, len(running)):
                    each.turn(arguments.looking_back)
        reports = [each.report(len(contenders) == 1, young.get(each.name)) for each in contenders]
    print("| | " + " | ".join(arguments.only) + " |\n" + "|---" * (len(reports) + 1) + "|")
    for measure in reports[0]:
        print(f"| {measure} | " + " | ".join(report[measure] for report in reports) + " |")


if __name__ == "__main__":
    main()
