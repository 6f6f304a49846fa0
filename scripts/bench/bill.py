"""The input tokens that a provider would bill, beside LangChain's `create_agent` with SummarizationMiddleware.

Usage: scripts/run python scripts/bench/bill.py [--turns 300] [--memora weekly.json [--users 2]] [--keywords]

Only a whole earlier request can be read from the cache, at a tenth of the price, and only if it had 1,024 tokens and
was used in the last five minutes. The rest of a request is written to it, at 1.25 times the price. Summary calls,
the learner's calls and tool schemas count. Both agents have a budget of 8,000 tokens, one tokenizer and the same
stand-in model, whose replies are scripted. `--memora` plays each user's chats as one thread. The learner is a stand-in
too: it saves each message that Memora marks as sharing a memory, whole, on a page for its subject.
"""

import argparse
import json
import statistics
import tempfile
from datetime import UTC, datetime, timedelta
from itertools import groupby
from pathlib import Path

from cost import BUDGET, INSTRUCTIONS, prose
from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.checkpoint.memory import InMemorySaver

from earmark import Memory, build_graph
from earmark.learning.timing import BATCH_MESSAGES, IDLE_SECONDS
from earmark.testing import StandInModel, tool_call
from earmark.text.messages import full_text
from earmark.text.tokens import count_message, count_tools

WRITE, READ = 1.25, 0.1
LEAST_CACHED, CACHE_LASTS = 1024, timedelta(minutes=5)
START = datetime(2025, 6, 1, 9, tzinfo=UTC)


def look_up(query: str) -> str:
    """Look something up."""
    return prose(query, 600)


class Bill:
    def __init__(self):
        self.total, self.learner, self.sizes, self._last_used = 0.0, 0, [], {}

    def add(self, messages, tool_tokens, now):
        size, read, prefix = tool_tokens, 0, hash(tool_tokens)
        for message in messages:
            size, prefix = size + count_message(message), hash((prefix, message.type, full_text(message)))
            if prefix in self._last_used and now - self._last_used[prefix] <= CACHE_LASTS:
                read, self._last_used[prefix] = size, now
        if size >= LEAST_CACHED:
            self._last_used[prefix] = now
        self.total += read * READ + (size - read) * (WRITE if size >= LEAST_CACHED else 1)
        return size


def stand_in_learner(pages):
    """`pages` has the page for each message that should be saved."""

    def respond(request):
        lines = [json.loads(line) for line in request[-1].text.splitlines() if line.startswith("{")]
        saved = [(line["n"], line["user"]) for line in lines if line.get("user") in pages]
        additions = [
            {"message": n, "quote": text[:200], "text": text[:200], "about": [pages[text]]} for n, text in saved
        ]
        return json.dumps({"add": additions, "end": []})

    return StandInModel(respond=respond)


def play(agent, turns, pages, rounds, embeddings):
    """`turns` has the time, the user's message and the reply of each."""
    bill, script, now = Bill(), [], [START]
    model = StandInModel(respond=lambda messages: script.pop(0))
    summarizer = StandInModel(respond=lambda messages: prose(f"summary {now[0]}", 1200))
    learner = stand_in_learner(pages)
    tools = [look_up] if rounds else []
    tool_tokens = count_tools([*map(convert_to_openai_tool, tools)])
    with (
        tempfile.TemporaryDirectory() as folder,
        Memory.open(Path(folder, "bench.db"), embeddings=embeddings, learner=learner, clock=lambda: now[0]) as memory,
    ):
        if agent == "earmark":
            graph = build_graph(model, memory, tools=tools, instructions=INSTRUCTIONS, summarizer=summarizer)
        else:
            trigger = ("tokens", BUDGET - tool_tokens - 20)
            summarizing = SummarizationMiddleware(
                summarizer, trigger=trigger, token_counter=lambda messages: sum(map(count_message, messages))
            )
            graph = create_agent(
                model, tools, system_prompt=INSTRUCTIONS, middleware=[summarizing], checkpointer=InMemorySaver()
            )
        for number, (time, said, reply) in enumerate(turns):
            # The turns take no real time, so do what the learner's timer and its thread would have done by now.
            if (time - now[0]).total_seconds() > IDLE_SECONDS or memory.user("u").learning().waiting >= BATCH_MESSAGES:
                memory.flush()
            now[0] = time
            script[:] = [*(tool_call("look_up", query=f"item {number}.{each}") for each in range(rounds)), reply]
            state = graph.invoke({"messages": [("user", said)]}, {"configurable": {"thread_id": "t", "user_id": "u"}})
            schemas = state["receipt"]["tokens"]["tools"] if agent == "earmark" else tool_tokens
            bill.sizes += [bill.add(request, schemas, time) for request in model.requests]
            for request in summarizer.requests:
                bill.add(request, 0, time)
            model.requests.clear()
            summarizer.requests.clear()
    bill.learner = sum(count_message(each) for request in learner.requests for each in request)
    return bill


def made_up(count):
    turns = [(START + timedelta(minutes=n), prose(f"user {n}", 150), prose(f"reply {n}", 400)) for n in range(count)]
    return turns, {}


def real(sessions, count, turns_a_visit=None):
    """Turns are half a minute apart. After `turns_a_visit` of them, the user is away for an hour."""
    turns, pages, time = [], {}, START
    for session in sessions:
        sides = [(role, [*run]) for role, run in groupby(session["turns"], lambda turn: turn[0])]
        time = max(time, datetime.fromisoformat(session["date"]).replace(hour=9, tzinfo=UTC))
        for (role, run), (_, replies) in zip(sides, [*sides[1:], ("assistant", [("", "Goodbye.")])], strict=True):
            if role == "user":
                said, reply = (" ".join(turn[1] for turn in each) for each in (run, replies))
                is_back = turns_a_visit and len(turns) % turns_a_visit == 0
                turns.append((time := time + timedelta(seconds=3600 if is_back else 30), said, reply))
                if any(turn[2] for turn in run):
                    subject = session["details"].get("category") or session["details"].get("subcategory")
                    pages[said] = str(subject or session["type"]).replace("_", " ")
    return turns[:count], pages


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--turns", type=int, default=300, help="of the chat; a third as many have tools")
    parser.add_argument("--memora", type=Path, help="weekly.json of the Memora data set")
    parser.add_argument("--users", type=int, default=2, help="how many of its users to play, from the last")
    parser.add_argument("--real-turns", type=int, default=600, help="the most to play for each of them")
    parser.add_argument("--keywords", action="store_true", help="use no local models")
    arguments = parser.parse_args()
    cases = {"Chat that recalls nothing": ([made_up(arguments.turns)], 0)} if arguments.turns else {}
    cases |= {"Four tool rounds a turn": ([made_up(arguments.turns // 3)], 4)} if arguments.turns else {}
    if arguments.memora:
        users = [*json.loads(arguments.memora.read_bytes()).values()][-arguments.users :]
        cases["Real chat"] = [real(each, arguments.real_turns) for each in users], 0
        cases["Real chat, back after an hour"] = [real(each, arguments.real_turns, 15) for each in users], 0
    print("| | Earmark | Its learner | LangChain | Ratio | With the learner | Mean request | LangChain's |")
    print("|---" * 8 + "|")
    for name, (chats, rounds) in cases.items():
        embeddings, turns = None if arguments.keywords else "auto", sum(len(each[0]) for each in chats)
        ours, theirs = ([play(who, *each, rounds, embeddings) for each in chats] for who in ("earmark", "langchain"))
        own, peer = (sum(bill.total for bill in bills) / turns for bills in (ours, theirs))
        learner = sum(bill.learner for bill in ours) / turns
        sizes = [statistics.fmean(size for bill in bills for size in bill.sizes) for bills in (ours, theirs)]
        print(f"| {name} | {own:,.0f} | {learner:,.0f} | {peer:,.0f} | {own / peer:.2f}× |", end="")
        print(f" {(own + learner) / peer:.2f}× | {sizes[0]:,.0f} | {sizes[1]:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
