"""Write this version's database and export to tests/releases/<major.minor>/. Run it just before a release.

A released folder never changes: tests/test_releases.py must go on opening it.
"""

import shutil
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from importlib.metadata import version
from itertools import count
from pathlib import Path

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent))

from earmark import Memory, PreferenceSpec  # noqa: E402
from earmark.service.memory import services_of  # noqa: E402
from release_agent import Trigrams, agent  # noqa: E402


def live(memory):
    talk = agent(memory)
    for line in (
        "I live in Leeds. I prefer tables.",
        "For this chat, use bullet points.",
        "The locker code is 4417.",
        "Plan the trip. Under 900 EUR.",
        "What is the fare?",
        "I live in Évora.",
    ):
        talk.say(line, "trip")
    talk.user.name_thread("trip", "Portugal")
    talk.user.set_preference("seats", 2)
    talk.say("I am allergic to sesame.", "private", scope="thread")
    talk.say("Book it.", "paused")
    talk.say("I live in Kyoto. 我喜欢喝茶。", "bens", "b.en@example.com")


def main():
    target = HERE / ".".join(version("earmark").split(".")[:2])
    target.mkdir(exist_ok=True)
    times = (datetime(2026, 1, 5, tzinfo=UTC) + timedelta(seconds=tick) for tick in count())
    declared = [PreferenceSpec("seats", int, default=1)]
    with tempfile.TemporaryDirectory() as folder:
        database = Path(folder, "memory.db")
        with Memory.open(database, preferences=declared, embeddings=Trigrams(), clock=times.__next__) as memory:
            live(memory)
            memory.reindex()
            memory.user("ana").export(target / "ana.json")
            assert services_of(memory).backend.purge() is None  # Compacts the file and empties its WAL.
        shutil.copyfile(database, target / "memory.db")


if __name__ == "__main__":
    main()
