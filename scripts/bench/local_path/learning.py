"""Measures learning with no chat model: what is saved, and what is ended.

Usage: python scripts/bench/local_path/learning.py DATA [--part training] [--only WORD] [--show]

DATA holds persona/, memora/, arena-hard/, prefeval/ and sgd/; docs/architecture.md gives their sources. Only speakers
that the classifier was not trained on are read. Tune with `--part training`. Set EARMARK_LEARNING=rules to measure
learning without the classifier.
"""

import argparse
import itertools
import json
import os
import sys
import tempfile
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import cache, partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "train"))

import splits

from earmark import Memory

HERE = Path(__file__).parent
Outcome = tuple[bool, str]  # Whether it happened, and to what.


class Bench:
    def __init__(self, memory: Memory, data: Path, *, held_out: bool) -> None:
        self.memory, self.data, self.held_out = memory, data, held_out
        self.numbers = itertools.count()

    def leaves_a_fact(self, text: str, before: str = "") -> Outcome:
        """For a new user, after the other side's message."""
        user = self.memory.user(next(self.numbers))
        messages = [{"role": role, "content": each} for role, each in (("assistant", before), ("user", text)) if each]
        user.add_messages(user.id, messages, learn=True)
        saved = [fact.text for fact in user.facts()]
        return bool(saved), f"{text[:200]!r} -> {saved}"

    def plain_statements(self) -> Iterator[Outcome]:
        return map(self.leaves_a_fact, splits.persona_statements(self.data, held_out=self.held_out)[:600])

    def human_chat(self, label: str) -> Iterator[Outcome]:
        labelled = json.loads((HERE.parents[1] / "train" / "persona_labels.json").read_bytes())["held_out_turns"][label]
        turns = {text: before for before, text, _ in splits.persona_turns(self.data, held_out=self.held_out)}
        return (self.leaves_a_fact(*turn) for turn in turns.items() if splits.digest(turn[0]) in labelled.split())

    def tastes(self) -> Iterator[Outcome]:
        for session in itertools.chain(*splits.memora(self.data, "tastes", held_out=self.held_out).values()):
            if (session["type"], session["operation"]) == ("preference", "add"):
                yield self.leaves_a_fact(session["turns"][0][1])

    def small_talk(self) -> Iterator[Outcome]:
        for session in itertools.chain(*splits.memora(self.data, "weekly", held_out=self.held_out).values()):
            for before, (role, text, _) in itertools.pairwise(
                session["turns"] if session["type"] == "no_memory" else ()
            ):
                if role == "user":
                    yield self.leaves_a_fact(text, before[1])

    def other_languages(self) -> Iterator[Outcome]:
        lines = (HERE / "other_languages.txt").read_text(encoding="utf-8").splitlines()[1:]
        return (self.leaves_a_fact(text) for line in lines for text in line.split(" / "))

    def requests(self) -> Iterator[Outcome]:
        return map(self.leaves_a_fact, splits.requests(self.data, held_out=self.held_out))

    def task_dialogues(self) -> Iterator[Outcome]:
        for dialogue in json.loads((self.data / "sgd" / "dialogues.json").read_bytes())[self.held_out :: 2]:
            texts = ["", *(turn["utterance"] for turn in dialogue["turns"])]
            yield from (self.leaves_a_fact(texts[at], texts[at - 1]) for at in range(1, len(texts), 2))

    def prefeval(self) -> Iterator[Outcome]:
        for file in sorted((self.data / "prefeval").glob("*.json"))[self.held_out :: 2]:
            yield from (self.leaves_a_fact(row["preference"]) for row in json.loads(file.read_bytes()))

    def months(self) -> tuple[list[Outcome], list[Outcome]]:
        """Each user's month of tastes, in order. A taste's facts are those from the first message that named it.

        Return whether each change left none of them current, and whether each fact ended while its taste still held.
        """
        changed, wrongly = [], {}
        for name, sessions in splits.memora(self.data, "tastes", held_out=self.held_out).items():
            user, facts_of = self.memory.user(name), {}
            for number, session in enumerate(sessions):
                details, thread = session["details"], f"{name}-{number}"
                time = datetime.fromisoformat(session["date"]).replace(tzinfo=UTC) + timedelta(seconds=number)
                turns = [
                    {"role": "user", "content": text, "time": time, "id": str(at)}
                    for at, (_, text, _) in enumerate(session["turns"])
                ]
                user.add_messages(thread, turns, learn=True)
                current = {fact.text: fact for fact in user.facts()}
                taste = details["subcategory"], details["item"] if session["type"] == "preference" else None
                old = facts_of.pop((taste[0], details.get("old_item", taste[1])), None)
                if session["operation"] != "add" and old is not None:
                    changed.append((bool(old) and not current.keys() & old, f"{old} -> {turns[0]['content']}"))
                facts_of.pop(taste, None)
                for text in itertools.chain(*facts_of.values()):
                    if not wrongly.get((name, text), (False,))[0]:
                        wrongly[name, text] = text not in current, f"{text} -> {[each['content'] for each in turns]}"
                if session["operation"] != "delete":
                    facts_of[taste] = [text for text, fact in current.items() if (thread, "0") in fact.sources]
        return changed, [*wrongly.values()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--part", choices=("held-out", "training"), default="held-out")
    parser.add_argument("--only", default="", help="measure only the rows that have this in their name")
    parser.add_argument("--show", action="store_true", help="list the errors")
    arguments = parser.parse_args()
    os.environ.setdefault("EARMARK_LEARNING", "model")  # No search is measured, so no passage is embedded.
    with tempfile.TemporaryDirectory() as folder, Memory.open(Path(folder) / "bench.db", embeddings=None) as memory:
        bench = Bench(memory, arguments.data, held_out=arguments.part == "held-out")
        months = cache(bench.months)
        rows = (  # Each with the outcome that is wanted.
            ("Plain statements saved", True, bench.plain_statements),
            ("Facts in human chat saved", True, partial(bench.human_chat, "fact")),
            ("Tastes mentioned in passing saved", True, bench.tastes),
            ("Statements in six other languages saved", True, bench.other_languages),
            ("PrefEval's preferences saved", True, bench.prefeval),
            ("A changed taste ends the old fact", True, lambda: months()[0]),
            ("True facts wrongly ended", False, lambda: months()[1]),
            ("Human chat with no fact that leaves one", False, partial(bench.human_chat, "none")),
            ("Small talk with an assistant that leaves one", False, bench.small_talk),
            ("Real requests that leave one", False, bench.requests),
            ("Turns of task dialogues that leave one", False, bench.task_dialogues),
        )
        for name, wanted, measure in rows:
            if arguments.only in name and (outcomes := list(measure())):
                count = sum(happened for happened, _ in outcomes)
                print(f"{name}: {count} of {len(outcomes)} ({count / len(outcomes):.1%})", flush=True)
                for happened, text in outcomes if arguments.show else ():
                    if happened != wanted:
                        print(f"    {text}")


if __name__ == "__main__":
    main()
