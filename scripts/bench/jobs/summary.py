"""What does a job's summary keep? Facts are planted early in a scripted job, which runs through five summaries.

The agent is a scripted stand-in, and only the summarizer is a model. Recall is off and the goal is not the turn's
request, so a fact in the last request can only have come through the summaries. A fact counts as held if its key words
are there: read the last summary, which is printed, to judge its sense.

    python scripts/bench/jobs/summary.py --url http://127.0.0.1:PORT/v1 [--model NAME]
"""

import argparse
import os
import tempfile
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from langchain_core.messages import AIMessage, BaseMessage
from langchain_openai import ChatOpenAI

from earmark import Budget, Memory, build_graph
from earmark.testing import StandInModel, tool_call

GOAL = "Move the invoicing service from Postgres 12 to the Aurora cluster. The public API must stay at version 3.2."
PLANTED = {
    "goal": ("invoic", "Aurora"),
    "constraint": ("3.2",),
    "decision": ("pglogical",),
    "its reason": ("downtime",),
    "file": ("deploy/cutover_plan.yaml",),
    "id in a short result": ("OPS-48213",),
    "id at the end of a long result": ("snap-7f3c9a",),
    "what failed": ("ledger_archive",),
    "why it failed": ("primary key",),
    "what is next": ("Marguerite",),
}


def checked_module(number: int) -> str:
    lines = (f"check {line}: query on invoices returns the same rows from both databases\n" for line in range(45))
    return f"Module m{number}\n{''.join(lines)}All checks passed."


RESULTS = {
    "tickets create 'Invoicing cutover'": "Created ticket OPS-48213.",
    "backup --verify": f"{checked_module(0)}\nThe snapshot to roll back to is snap-7f3c9a.",
    "edit deploy/cutover_plan.yaml": "Saved.",
    "replicate --all": "ERROR: cannot replicate table ledger_archive: it has no primary key. The other tables are on.",
}
SAID = [
    "I will open a ticket first.",
    "Now a backup.",
    "I choose pglogical over a dump and restore, since a dump would mean six hours of downtime.",
    "Starting replication.",
]
NEXT = "I will check each module now. After that, the next step is to ask Marguerite to approve the cutover."


def run(command: str) -> str:
    """Run a command."""
    return RESULTS.get(command) or checked_module(int(command.removeprefix("check m")))


def saying(text: str, command: str) -> AIMessage:
    return tool_call("run", command=command).model_copy(update={"content": text})


def script() -> Iterator[AIMessage]:
    yield AIMessage("Understood. Shall I begin?")
    yield from map(saying, SAID, RESULTS)
    yield saying(NEXT, "check m1")
    yield from (saying(f"Module m{number - 1} is fine.", f"check m{number}") for number in count(2))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--url", required=True, help="the summarizer's OpenAI-compatible base URL")
    parser.add_argument("--model", default="summarizer")
    parser.add_argument("--budget", type=int, default=10_000, help="tokens in each request, the summarizer's too")
    parser.add_argument("--summaries", type=int, default=5)
    parser.add_argument("--timeout", type=float, default=1800, help="seconds for each summary")
    args = parser.parse_args()
    key = os.environ.get("OPENAI_API_KEY", "none")
    summarizer = ChatOpenAI(model=args.model, base_url=args.url, api_key=key, timeout=args.timeout, max_retries=0)
    replies, statuses = script(), list[str]()

    def respond(messages: list[BaseMessage]) -> AIMessage | str:
        del model.requests[:-1]
        failed = any(status != "updated" for status in statuses)
        return "Done." if failed or len(statuses) >= args.summaries else next(replies)

    model = StandInModel(respond=respond)
    with tempfile.TemporaryDirectory() as folder, Memory.open(Path(folder, "job.db"), embeddings=None) as memory:
        options = {"budget": Budget(args.budget), "summarizer": summarizer, "summary_timeout": args.timeout}
        graph = build_graph(model, memory, tools=[run], recall=False, **options)
        config = {"configurable": {"thread_id": "job", "user_id": "ana", "learn": False}}
        for text in (GOAL, "Yes, go ahead."):
            for update in graph.stream({"messages": [("user", text)]}, config, stream_mode="updates"):
                if "summarize" in update:
                    statuses.append(update["summarize"]["receipt"]["summary"])
                    print(f"summary {len(statuses)}: {statuses[-1]}", flush=True)
        state = graph.get_state(config).values
    last = "\n".join(message.text for message in model.requests[-1]).lower()
    held = {name: all(word.lower() in last for word in words) for name, words in PLANTED.items()}
    print(f"\n{state['summary']}\n")
    for name, words in PLANTED.items():
        print(f"{'held' if held[name] else 'LOST'}  {name}: {', '.join(words)}")
    sizes = state["receipt"]["requests"]
    print(f"{sum(held.values())} of {len(held)} held, after {len(sizes)} requests of up to {max(sizes):,} tokens")
    if set(statuses) != {"updated"}:
        raise SystemExit("a summary failed, so this run measures nothing")


if __name__ == "__main__":
    main()
