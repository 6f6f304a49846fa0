"""Does a job slow down? The CPU time of its steps near 1,500 against those near 150, with default settings.

The model is a scripted stand-in with a window of 200,000 tokens. A step's cost rises and falls with the window between
two summaries, so the worst stretch of the whole job is shown too.

    python scripts/bench/jobs/steps.py [--steps 1500] [--chars 6000] [--middleware] [--database URL]
"""

import argparse
import tempfile
import time
from itertools import pairwise
from pathlib import Path
from statistics import mean
from uuid import uuid4

from langchain.agents import create_agent
from langchain_core.messages import AIMessage, BaseMessage

from earmark import Memory, build_graph
from earmark.middleware import MemoryMiddleware
from earmark.testing import StandInModel, tool_call

EARLY, STRETCH = 150, 50  # A figure is the mean of this many steps, up to the one that it names.


def step_times(memory: Memory, steps: int, chars: int, *, middleware: bool) -> list[float]:
    clock: list[float] = []

    def read_file(number: int) -> str:
        """Read a file."""
        lines = (f"def charge_{number}_{line}(account): return account.balance * rate\n" for line in range(chars))
        return "".join(next(lines) for _ in range(chars // 40 + 1))[:chars]

    def respond(messages: list[BaseMessage]) -> AIMessage | str:
        model.requests.clear()
        clock.append(time.process_time())
        return tool_call("read_file", number=len(clock)) if len(clock) <= steps else "Done."

    model = StandInModel(respond=respond, profile={"max_input_tokens": 200_000})
    summarizer = StandInModel(respond=lambda messages: "Files were read.")
    if middleware:
        hooks = [MemoryMiddleware(memory, summarizer=summarizer)]
        agent = create_agent(model, [read_file], middleware=hooks, checkpointer=memory.checkpointer)
    else:
        agent = build_graph(model, memory, tools=[read_file], summarizer=summarizer)
    config = {"configurable": {"thread_id": str(uuid4()), "user_id": "ana"}}
    state = agent.invoke({"messages": [("user", "Read every file.")]}, config)
    if state["messages"][-1].text != "Done.":
        raise SystemExit(f"the job did not finish: {state['receipt']['ending']}")
    print(f"{len(state['receipt']['sent']) - 1} cuts, {len(summarizer.requests)} summaries")
    return [after - before for before, after in pairwise(clock)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--steps", type=int, default=1500)
    parser.add_argument("--chars", type=int, default=6000, help="of each tool result")
    parser.add_argument("--middleware", action="store_true")
    parser.add_argument("--database", help="a PostgreSQL URL; by default, a temporary SQLite file")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        with Memory.open(args.database or Path(folder, "job.db"), embeddings=None) as memory:
            times = step_times(memory, args.steps, args.chars, middleware=args.middleware)
        if not args.database:
            print(f"database: {Path(folder, 'job.db').stat().st_size / 1e6:.0f} MB")
    means = {step: mean(times[step - STRETCH : step]) for step in range(EARLY, args.steps + 1, STRETCH)}
    for name, step in (("early", EARLY), ("last", max(means)), ("worst", max(means, key=means.__getitem__))):
        print(f"{name:<6} step {step:>5}: {means[step] * 1000:5.1f} ms, {means[step] / means[EARLY]:.2f} times")


if __name__ == "__main__":
    main()
