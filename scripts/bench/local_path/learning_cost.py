"""What learning adds to a turn, on real chat with default settings, beside LangChain's SummarizationMiddleware.

Usage: python scripts/bench/local_path/learning_cost.py DATA [--turns 300]

DATA holds memora/weekly.json. The model is an instant stand-in that gives the recorded replies. All contenders hear
the same turns, interleaved in one process, and times are CPU times. Two have a past: 5,000 facts, or one statement
that was repeated in 1,000 threads. The latter is compared with as many threads that taught nothing.
"""

import argparse
import itertools
import json
import random
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import cost

from earmark import Budget, Memory, build_graph
from earmark.testing import StandInModel

WARM_UP = 20
THREADS = 1000


class Contender:
    def __init__(self, stack: ExitStack, path: Path, prepare) -> None:
        self.reply, self.asked, self.turns, self.delays = "", 0.0, [], []
        self.model, summarizer = StandInModel(respond=self.respond), StandInModel(respond=lambda _: "They talked.")
        if prepare is None:
            self.graph = cost.langchain(stack, path, self.model, summarizer)
        else:
            memory = stack.enter_context(Memory.open(path))
            prepare(memory.user("u"))
            options = {"instructions": cost.INSTRUCTIONS, "budget": Budget(cost.BUDGET), "summarizer": summarizer}
            self.graph = build_graph(self.model, memory, **options)

    def respond(self, messages) -> str:
        self.asked = time.process_time()
        return self.reply

    def turn(self, text: str, reply: str) -> None:
        self.reply, start = reply, time.process_time()
        self.graph.invoke({"messages": [("user", text)]}, {"configurable": {"thread_id": "t", "user_id": "u"}})
        self.turns.append(time.process_time() - start)
        self.delays.append(self.asked - start)
        self.model.requests.clear()


def many_facts(user) -> None:
    for number in range(5000):
        user.remember(f"I {cost.prose(f'fact {number}', 60).lower()}")


def in_many_threads(user, *, learn: bool) -> None:
    for number in range(THREADS):
        user.add_messages(str(number), [{"role": "user", "content": "I'm vegan."}], learn=learn or not number)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--turns", type=int, default=300)
    arguments = parser.parse_args()
    sessions = json.loads((arguments.data / "memora" / "weekly.json").read_bytes())["software_engineer"]
    pairs = (pair for session in sessions for pair in itertools.pairwise(session["turns"]))
    chat = [(said[1], reply[1]) for said, reply in pairs if said[0] == "user"][: WARM_UP + arguments.turns]
    pasts = {
        "LangChain": None,
        "Earmark": lambda user: None,
        "with 5,000 facts": many_facts,
        "1,000 threads, learned from one": lambda user: in_many_threads(user, learn=False),
        "1,000 threads, learned from each": lambda user: in_many_threads(user, learn=True),
    }
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        contenders = [Contender(stack, Path(folder) / f"{at}.db", past) for at, past in enumerate(pasts.values())]
        order = random.Random(0)
        for text, reply in chat:
            for each in order.sample(contenders, len(contenders)):
                each.turn(text, reply)
    print("| | CPU per turn | before the model is asked |\n|---|---|---|")
    means = [[1000 * statistics.fmean(times[WARM_UP:]) for times in (each.turns, each.delays)] for each in contenders]
    for name, row in zip(pasts, means, strict=True):
        cells = (f"{mean:.1f} ms ({mean / base:.2f}x)" for mean, base in zip(row, means[0], strict=True))
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
