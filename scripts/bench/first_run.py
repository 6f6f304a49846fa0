"""Told-then-asked conversations on a real local model, through the graph that the chat runs.

Usage: scripts/run python scripts/bench/first_run.py [--model local:360m] [--part held_out] [--keywords]

Each conversation has a new user. Every message has a thread of its own, so an answer can come from memory alone.
Replies stop at 48 tokens, to save time. data/first_run.toml says how they are judged.
"""

import argparse
import dataclasses
import re
import tempfile
import tomllib
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path

from earmark import Memory
from earmark.graph.configured import graph_for
from earmark.models.chat.choose import open_model

PARTS = tomllib.loads((Path(__file__).parent / "data" / "first_run.toml").read_text(encoding="utf-8"))
AS_THE_USER = re.compile(r"\bmy (name|favou?rite|dog|cat|job)\b|\bI (live|work|was born)\b|^\W*my\b", re.IGNORECASE)


def is_right(case, reply):
    claims_to_be = re.search(rf"\bI(?: am|'m) (?:an? )?(?:{case['right'].removeprefix('(?m)')})", reply, re.IGNORECASE)
    wrong = claims_to_be or AS_THE_USER.search(reply) or re.search(case.get("wrong", "(?!)"), reply, re.IGNORECASE)
    return bool(re.search(case["right"], reply, re.IGNORECASE | re.DOTALL)) and not wrong


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="local")
    parser.add_argument("--part", choices=PARTS, default="held_out")
    parser.add_argument("--keywords", action="store_true", help="use no local models for search and learning")
    arguments = parser.parse_args()
    times = (datetime(2026, 3, 3, 9, tzinfo=UTC) + timedelta(seconds=tick) for tick in count())
    options = {"clock": times.__next__, "embeddings": None if arguments.keywords else "auto"}
    cases, right = PARTS[arguments.part], 0
    with (
        tempfile.TemporaryDirectory() as folder,
        Memory.open(Path(folder, "bench.db"), **options) as memory,
        open_model(arguments.model) as chosen,
    ):
        brief = dataclasses.replace(chosen, chat=chosen.chat.model_copy(update={"max_tokens": 48}))
        graph = graph_for(brief, memory, tools=[], user="nobody")
        for user, case in enumerate(cases):
            for thread, text in enumerate([*case["told"], case["ask"]]):
                config = {"configurable": {"thread_id": f"{user}-{thread}", "user_id": user}}
                reply = graph.invoke({"messages": [("user", text)]}, config)["messages"][-1].text
            if is_right(case, reply):
                right += 1
            else:
                print(f"wrong: {case['told']}, {case['ask']!r}: {reply!r}", flush=True)
    print(f"{chosen.label}, {arguments.part}: {right} of {len(cases)} right")


if __name__ == "__main__":
    main()
