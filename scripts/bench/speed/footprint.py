"""The memory that a process takes with default settings and a learner, and what it downloads and imports.

Usage: python scripts/bench/speed/footprint.py [--turns 200]

It starts from an empty model cache. The chat model is OpenAI's client against a loopback mock, and is the learner too.
"""

import argparse
import os
import resource
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import mock_learner
from cost import prose

from earmark import Memory, build_graph


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--turns", type=int, default=200)
    turns = parser.parse_args().turns
    with tempfile.TemporaryDirectory() as folder, mock_learner.running() as address:
        os.environ["EARMARK_CACHE"] = cache = f"{folder}/cache"
        with Memory.open(f"{folder}/memory.db") as memory:
            graph = build_graph(mock_learner.client(address), memory, default_user="u")
            for turn in range(turns):
                graph.invoke({"messages": [("user", prose(turn, 150))]}, {"configurable": {"thread_id": turn // 50}})
            facts = len(memory.user("u").facts())
        downloaded = sum(each.stat().st_size for each in Path(cache).rglob("*") if each.is_file())
    local = [name for name in sys.modules if name.startswith(("earmark.learning.local", "torch", "transformers"))]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    print(f"{turns} turns, {facts} facts learned: {peak:.0f} MB at the peak, {downloaded / 1e6:.0f} MB downloaded")
    print(f"modules of the local path that were imported: {', '.join(local) or 'none'}")


if __name__ == "__main__":
    main()
