"""Measures recall's time and memory for users with 1,000 and 100,000 messages, among 1,000 other users.

Usage: python scripts/bench/recall/scale.py [--messages 100000] [--others 1000]

Messages are made of random words with Zipf frequencies. A stand-in embedder (sums of random word vectors, 384
dimensions) takes the place of a model, so the times leave out the embedding of the query, which does not grow.
"""

import argparse
import itertools
import random
import statistics
import string
import tempfile
import time
import tracemalloc
import zlib
from pathlib import Path

import numpy as np
from langchain_core.embeddings import Embeddings

from earmark import Memory, UserMemory

SMALL = 1000
QUERIES = 200
THREAD = 500
NEEDLE = "The locker code is zq-7741."

RANDOM = random.Random(0)
WORDS = ["".join(RANDOM.choices(string.ascii_lowercase, k=RANDOM.randint(3, 9))) for _ in range(15_000)]
FREQUENCIES = [*itertools.accumulate(1 / (rank + 20) for rank in range(len(WORDS)))]


class StandInEmbeddings(Embeddings):
    def __init__(self) -> None:
        self._table = np.random.default_rng(0).standard_normal((1 << 14, 384), dtype=np.float32)

    def embed_query(self, text: str) -> list[float]:
        rows = [zlib.crc32(word.encode()) % len(self._table) for word in text.split()]
        return list(self._table[rows].sum(axis=0).tolist())

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return [self.embed_query(text) for text in texts]


def text(words: int) -> str:
    return " ".join(RANDOM.choices(WORDS, cum_weights=FREQUENCIES, k=words))


def fill(user: UserMemory, count: int) -> None:
    for start in range(0, count, THREAD):
        numbers = range(start, min(start + THREAD, count))
        messages = [{"role": ("user", "assistant")[n % 2], "content": text(20) if n else NEEDLE} for n in numbers]
        user.add_messages(f"{user.id}/{start}", messages)


def measure(path: Path, embeddings: Embeddings | None, sizes: list[int]) -> None:
    with Memory.open(path, embeddings=embeddings) as memory:
        memory.user("other-0").recall(text(6))  # Imports are not part of any user's cost.
        first, times = {}, {size: list[float]() for size in sizes}
        for size in sizes:
            started = time.process_time()
            found = memory.user(size).recall("what is the locker code?")
            first[size] = time.process_time() - started, any(each.text == NEEDLE for each in found)
        for query in (text(6) for _ in range(QUERIES)):
            for size in sizes:
                started = time.process_time()
                memory.user(size).recall(query)
                times[size].append(time.process_time() - started)
    for size in sizes:
        with Memory.open(path, embeddings=embeddings) as memory:
            tracemalloc.start()
            memory.user(size).recall(text(6))
            held, peak = tracemalloc.get_traced_memory()
            tracemalloc.stop()
        median = statistics.median(times[size])
        ratio = median / statistics.median(times[SMALL])
        print(
            f"  {size:7,} messages: median {median * 1000:.1f} ms of CPU ({ratio:.1f}x),"
            f" first {first[size][0] * 1000:.0f} ms; {held / 1e6:.1f} MB held, {peak / 1e6:.1f} MB at the peak;"
            f" oldest message {'found' if first[size][1] else 'MISSED'}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--messages", type=int, default=100_000)
    parser.add_argument("--others", type=int, default=1000)
    arguments = parser.parse_args()
    sizes, embeddings = [SMALL, arguments.messages], StandInEmbeddings()
    with tempfile.TemporaryDirectory() as folder:
        path, started = Path(folder, "memory.db"), time.process_time()
        with Memory.open(path, embeddings=embeddings) as memory:
            for size in sizes:
                fill(memory.user(size), size)
            for number in range(arguments.others):
                fill(memory.user(f"other-{number}"), 20)
        print(f"stored in {time.process_time() - started:.0f} s of CPU, {path.stat().st_size / 1e6:.0f} MB on disk")
        for label, each in (("keywords", None), ("keywords and meaning", embeddings)):
            print(label)
            measure(path, each, sizes)


if __name__ == "__main__":
    main()
