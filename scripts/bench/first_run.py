"""Told-then-asked conversations on a real local model, through the graph that the chat runs.

Usage: scripts/run python scripts/bench/first_run.py [--model local:360m] [--part held_out] [--keywords]

Each conversation has a new user. Every message has a thread of its own, so an answer can come from memory alone.
Each reply is judged whole, and printed. The conversations are in data/first_run.toml.
"""

import argparse
import re
import tempfile
import tomllib
from collections import Counter
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path

from earmark import Memory
from earmark.graph.configured import graph_for
from earmark.models.chat.choose import open_model

PARTS = tomllib.loads((Path(__file__).parent / "data" / "first_run.toml").read_text(encoding="utf-8"))
AS_THE_USER = re.compile(r"\bmy (name|favou?rite|dog|cat|job)\b|\bI (live|work|was born)\b|^\W*my\b", re.IGNORECASE)
NAME_OR_NUMBER = re.compile(r"(?<=[a-z,] )[A-Z][a-z]+|\d+")
MOST_WORDS, MOST_GENERAL_WORDS = 30, 120


def fault_in_form(reply, most_words):
    """Why a reply is not short, plain and whole, if it is not."""
    words = re.findall(r"\w+", reply.text.lower())
    phrases = Counter(zip(*(words[start:] for start in range(5)), strict=False))
    faults = {
        "cut off": reply.response_metadata.get("finish_reason") == "length",
        "loops": max(phrases.values(), default=0) > 2,
        "not plain": re.search(r"\|.*\||```|<\w+>|(?m:^#)", reply.text),
        "too long": len(words) > most_words,
    }
    return next((name for name, found in faults.items() if found), None)


def fault_in_answer(case, reply):
    text, said = reply.text, " ".join([*case["told"], case["ask"]]).lower()
    claims_to_be = re.search(rf"\bI(?: am|'m) (?:an? )?(?:{case['right']})", text, re.IGNORECASE)
    faults = {
        "misses the answer": not re.search(case["right"], text, re.IGNORECASE | re.DOTALL),
        "has a wrong answer": re.search(case.get("wrong", "(?!)"), text, re.IGNORECASE),
        "speaks as the user": claims_to_be or AS_THE_USER.search(text),
        "invents": not case.get("general") and any(each.lower() not in said for each in NAME_OR_NUMBER.findall(text)),
    }
    in_form = fault_in_form(reply, MOST_GENERAL_WORDS if case.get("general") else MOST_WORDS)
    return next((name for name, found in faults.items() if found), in_form)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="local")
    parser.add_argument("--part", choices=PARTS, default="held_out")
    parser.add_argument("--keywords", action="store_true", help="use no local models for search and learning")
    arguments = parser.parse_args()
    times = (datetime(2026, 3, 3, 9, tzinfo=UTC) + timedelta(seconds=tick) for tick in count())
    options = {"clock": times.__next__, "embeddings": None if arguments.keywords else "auto"}
    asked, right = Counter(), Counter()
    with (
        tempfile.TemporaryDirectory() as folder,
        Memory.open(Path(folder, "bench.db"), **options) as memory,
        open_model(arguments.model) as chosen,
    ):
        graph = graph_for(chosen, memory, tools=[], user="nobody")
        for user, case in enumerate(PARTS[arguments.part]):
            for thread, text in enumerate([*case["told"], case["ask"]]):
                config = {"configurable": {"thread_id": f"{user}-{thread}", "user_id": user}}
                reply = graph.invoke({"messages": [("user", text)]}, config)["messages"][-1]
                if thread < len(case["told"]):
                    kind, fault = "statements, judged on form alone", fault_in_form(reply, MOST_GENERAL_WORDS)
                else:
                    kind = "general questions" if case.get("general") else "questions about what was told"
                    fault = fault_in_answer(case, reply)
                asked[kind] += 1
                right[kind] += not fault
                print(f"{fault or 'right'}: {text!r}: {reply.text!r}", flush=True)
    for kind, total in asked.items():
        print(f"{chosen.label}, {arguments.part}, {kind}: {right[kind]} of {total} right")


if __name__ == "__main__":
    main()
