"""Time a local model's first reply from a cold start: imports, download, conversion, loading and the reply.

Usage: python scripts/bench/local_model.py local:360m
"""

import argparse
import os
import tempfile
import time

from earmark.models.chat.choose import open_model

INSTRUCTIONS = (
    "You are a helpful assistant with a memory. Answer the user's latest message clearly and briefly. "
    "Follow the user's preferences. If you do not know something, say so rather than guessing.\n\n"
    "Preferences: write in prose, in English, and stay below 150 words.\n"
    "Facts about the user: her name is Priya, she lives in Leeds, and she teaches chemistry at a secondary school."
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    name = parser.parse_args().model
    start = time.perf_counter()

    def report(event: str) -> None:
        print(f"{time.perf_counter() - start:6.1f} s, {time.process_time():6.1f} s of CPU: {event}", flush=True)

    with tempfile.TemporaryDirectory() as cache:
        os.environ["EARMARK_CACHE"] = cache
        with open_model(name, notify=report) as model:
            reply = model.chat.invoke([("system", INSTRUCTIONS), ("user", "Hi! Suggest an experiment for my class.")])
            report(f"replied {reply.text!r}, {reply.usage_metadata}")


if __name__ == "__main__":
    main()
