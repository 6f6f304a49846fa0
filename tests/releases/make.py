"""Store what this version writes. Run it just before a release.

The SQLite file and the exports go to tests/releases/<major.minor>/, and a dump of the PostgreSQL database to
tests/releases/postgres/<major.minor>.sql. Files that exist are left alone: test_releases.py must go on opening them.
"""

import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from datetime import UTC, datetime, timedelta
from importlib.metadata import version
from itertools import count
from pathlib import Path

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent / "support"))

from earmark import Memory, PreferenceSpec  # noqa: E402
from postgres_server import PostgresServer, find_binaries  # noqa: E402
from release_agent import Agent, Trigrams  # noqa: E402
from stand_in_learner import add, end, learner, tell  # noqa: E402

SCRIPT = {
    "milk and stamps": [add(each, "shopping", kind="item") for each in ("Milk", "Stamps")],
    "got the milk": [end("Milk")],
    "lunch was 9.50": [add("Lunch", "food", kind="amount", amount=9.5, unit="EUR", date="2026-01-05")],
    "budget is 40": [add("Food budget", "food", amount=40, unit="EUR", period="week")],
    "I own a kayak": [add("Owns 7 kayaks", "boats")],
}


def live(memory):
    talk = Agent(memory)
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
    memory.shared("handbook").remember("Refunds take nine days.")
    for line in ("My deadline is 3 May.", "Plan the trip. Under 900 EUR."):
        talk.say(line, "kickoff", "cy", project="launch", shared=["handbook"])


def learn(memory):
    """Leaves pages, a refusal, a forgotten word, a request that held a page, and a message that waits."""
    di = memory.user("di")
    tell(di, "I need milk and stamps", "My lunch was 9.50", "My budget is 40 a week", thread="one")
    tell(di, "I got the milk", "My safe word is Zanzibar", thread="two")
    memory.flush()
    di.forget("Zanzibar")
    tell(di, "I own a kayak", thread="two")
    memory.flush()
    Agent(memory).say("What is my food spending?", "three", "di")


def fill(location, exports=None):
    times = (datetime(2026, 1, 5, tzinfo=UTC) + timedelta(seconds=tick) for tick in count())
    declared = [PreferenceSpec("seats", int, default=1)]
    with Memory.open(location, preferences=declared, embeddings=Trigrams(), clock=times.__next__) as memory:
        live(memory)
        memory.reindex()
        for user in ("ana", "cy") if exports else ():  # An export with a project has another format.
            memory.user(user).export(exports / f"{user}.json")
    with Memory.open(location, embeddings=Trigrams(), learner=learner(SCRIPT), clock=times.__next__) as memory:
        learn(memory)
        if exports:
            memory.user("di").export(exports / "di.json")


def write_sqlite(folder):
    folder.mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        fill(Path(scratch, "memory.db"), folder)
        with closing(sqlite3.connect(Path(scratch, "memory.db"))) as source:
            source.execute("VACUUM")
            with closing(sqlite3.connect(folder / "memory.db")) as target:
                source.backup(target)


def write_postgres(path):
    binaries = find_binaries()
    with PostgresServer(binaries) as server:
        url = server.url(server.create())
        fill(url)
        command = [binaries / "pg_dump", "--inserts", "--no-owner", "--no-privileges", "--no-comments", url]
        dump = subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout
    # Without psql's own commands, and the settings that only the newest servers know.
    left_out = ("--", "\\restrict", "\\unrestrict", "SET transaction_timeout")
    lines = [line for line in dump.splitlines() if line and not line.startswith(left_out)]
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")


def main():
    release = ".".join(version("earmark").split(".")[:2])
    for path, write in ((HERE / release, write_sqlite), (HERE / "postgres" / f"{release}.sql", write_postgres)):
        if not path.exists():
            write(path)


if __name__ == "__main__":
    main()
