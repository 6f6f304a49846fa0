"""Measures what recall puts in the request that the model gets. This is retrieval, not answer accuracy.

Usage: python scripts/bench/recall/unasked.py --unrelated PROMPTS [--locomo FILE] [--persona FILE] [--memora FILE]

Each history is stored with `add_messages`. Each question then opens a new thread of the real graph, with the default
settings and a stand-in model, and is undone afterwards. A piece of evidence counts if all of its text is in the
request. The characters added are those beyond what a user with no history is sent for the same question.

LoCoMo: Maharana et al., snap-research/locomo (CC BY-NC 4.0). PersonaChat: Zhang et al., as in HLTCHKUST/Xpersona
(CC BY 4.0). Memora: geniesinc/Memora (Apache 2.0). PROMPTS is a JSON list of requests, such as those of Arena-Hard:
Li et al., lmarena/arena-hard-auto (Apache 2.0).
"""

import argparse
import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

from histories import History, locomo, memora, persona, read

from earmark import Memory, build_graph
from earmark.testing import StandInModel

SETS = {"locomo": locomo, "persona": persona, "memora": memora}
UNRELATED = 200  # For each set.


def store(path: Path, histories: Sequence[History], embeddings: str | None) -> None:
    with Memory.open(path, embeddings=embeddings) as memory:
        for history in histories:
            for number, messages in enumerate(history.threads):
                memory.user(history.user).add_messages(f"{history.user}/{number}", messages)


def words(text: str) -> str:
    return " ".join(re.findall(r"\w+", text))


def measure(memory: Memory, histories: Sequence[History], unrelated: Sequence[str]) -> str:
    model = StandInModel(respond=lambda messages: "Noted.")
    graph = build_graph(model, memory)
    asked = 0

    def request(user: str, text: str) -> str:
        nonlocal asked
        asked += 1
        graph.invoke({"messages": [("user", text)]}, {"configurable": {"thread_id": f"q{asked}", "user_id": user}})
        memory.user(user).undo(f"q{asked}")
        return "\n".join(message.text for message in model.requests.pop())

    bare = len(request("nobody", "?")) - 1
    found, sizes = [], []
    for history in histories:
        for question in history.questions:
            sent = request(history.user, question.text)
            sizes.append(len(sent) - bare - len(question.text))
            sent = words(sent)
            found.append(fmean(words(text) in sent for text in question.evidence))
    added = [
        len(request(histories[number % len(histories)].user, text)) - len(request("nobody", text))
        for number, text in enumerate(unrelated)
    ]
    return f"{len(found):9} {fmean(found):9.1%} {fmean(sizes):17,.0f} {fmean(added):19,.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in SETS:
        parser.add_argument(f"--{name}", type=Path, metavar="FILE")
    parser.add_argument("--unrelated", type=Path, required=True, metavar="PROMPTS")
    parser.add_argument("--keywords", action="store_true", help="use no embedder")
    parser.add_argument("--tuning", action="store_true", help="measure the part that was tuned on")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the stored histories here for the next run")
    arguments = parser.parse_args()
    embeddings, held_out = None if arguments.keywords else "auto", not arguments.tuning
    unrelated = read(arguments.unrelated)[held_out::2]
    unrelated = unrelated[:: max(1, len(unrelated) // UNRELATED)][:UNRELATED]
    print(f"{'':8} questions  evidence  characters added  to an unrelated one")
    for name, load in SETS.items():
        if data := getattr(arguments, name):
            histories = [each for each in load(data) if each.held_out == held_out]
            with tempfile.TemporaryDirectory() as folder:
                part = "held-out" if held_out else "tuning"
                kept = Path(arguments.keep or folder, f"{name}-{part}-{embeddings or 'keywords'}.db")
                if not kept.exists():
                    store(kept, histories, embeddings)
                with Memory.open(shutil.copy(kept, Path(folder, "copy.db")), embeddings=embeddings) as memory:
                    print(f"{name:8} {measure(memory, histories, unrelated)}", flush=True)


if __name__ == "__main__":
    main()
