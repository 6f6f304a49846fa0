"""Measures the share of a question's evidence that `user.recall` finds within 4,000 characters.

Usage: python scripts/bench/recall/asked.py [--locomo FILE] [--long-replies MEMORA PROMPTS] [--keywords]

A message counts if an excerpt of it is returned. See unasked.py for the data's sources.
"""

import argparse
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from statistics import fmean

from histories import History, locomo
from long_replies import long_replies

from earmark import Memory

MAX_CHARS = 4000


def shares_found(memory: Memory, histories: Iterable[History]) -> Iterator[float]:
    for history in histories:
        user, texts = memory.user(history.user), {}
        for number, thread in enumerate(history.threads):
            messages = [message | {"id": f"{number}/{place}"} for place, message in enumerate(thread)]
            user.add_messages(f"{history.user}/{number}", messages)
            texts |= {message["id"]: message["content"] for message in messages}
        for question in history.questions:
            found = {texts[each.message_id] for each in user.recall(question.text, limit=1000, max_chars=MAX_CHARS)}
            yield fmean(text in found for text in question.evidence)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--locomo", type=Path, metavar="FILE")
    parser.add_argument("--long-replies", type=Path, nargs=2, metavar=("MEMORA", "PROMPTS"))
    parser.add_argument("--keywords", action="store_true", help="use no embedder")
    parser.add_argument("--tuning", action="store_true", help="measure the part that was tuned on")
    arguments = parser.parse_args()
    sets = {
        "locomo": locomo(arguments.locomo) if arguments.locomo else (),
        "long replies": long_replies(*arguments.long_replies) if arguments.long_replies else (),
    }
    for name, histories in sets.items():
        with (
            tempfile.TemporaryDirectory() as folder,
            Memory.open(Path(folder, "memory.db"), embeddings=None if arguments.keywords else "auto") as memory,
        ):
            if found := [*shares_found(memory, (each for each in histories if each.held_out != arguments.tuning))]:
                print(f"{name:12} {len(found)} questions, {fmean(found):.1%} of the evidence", flush=True)


if __name__ == "__main__":
    main()
