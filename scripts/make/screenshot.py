"""Make docs/inspector.png. Needs Playwright, and chromium on PATH.

The person is invented, and a scripted stand-in plays the learner. The pages, totals and chart are what Earmark made of
its answers.

    python scripts/make/screenshot.py docs/inspector.png
"""

import argparse
import json
import shutil
import threading
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from langchain_core.messages import BaseMessage
from playwright.sync_api import sync_playwright

from earmark import Memory
from earmark.testing import StandInModel
from earmark.types import Json
from earmark.web.inspector.server import Server

TODAY = datetime(2026, 4, 10, 9, tzinfo=UTC)
Said = tuple[int, str, list[Json]]  # Days ago, the user's words, and what the learner adds.


def add(text: str, about: str, kind: str = "fact", **fields: object) -> Json:
    return {"text": text, "about": [about], "kind": kind, **fields}


def spent(days_ago: int, amount: float, what: str) -> Said:
    day = (TODAY - timedelta(days_ago)).date().isoformat()
    entry = add(what.capitalize(), "food spending", "amount", amount=amount, unit="EUR", date=day)
    return days_ago, f"Spent {amount:.2f} euros on {what} today.", [entry]


def ran(days_ago: int, distance: int) -> Said:
    entry = add(f"Ran {distance} km", "running", "amount", amount=distance, unit="km")
    return days_ago, f"Ran {distance} km this morning.", [entry]


def listed(days_ago: int, page: str, *items: str) -> Said:
    return days_ago, f"Add to my {page}: {', '.join(items)}.", [add(each, page, "item") for each in items]


def event(days_ago: int, text: str, day: str) -> Said:
    return days_ago, f"Note this for {day}: {text}.", [add(text, "calendar", "event", date=day)]


MEALS = ["groceries", "lunch at the market", "bread and cheese", "dinner out", "fruit and coffee"]
SAID: list[Said] = [
    (80, "I'm Ana, a nurse.", [add("Her name is Ana.", "Ana", core=True), add("Ana is a nurse.", "Ana")]),
    (80, "I live in Lisbon.", [add("Ana lives in Lisbon.", "Ana", core=True)]),
    (79, "Food gets 90 euros a week.", [add("The food budget", "food spending", amount=90, unit="EUR", period="week")]),
    (60, "My son Tomás can't have peanuts.", [add("Her son Tomás is allergic to peanuts.", "Tomás", core=True)]),
    (40, "Tomás swims on Tuesdays.", [add("Tomás swims on Tuesdays.", "Tomás")]),
    (30, "I want to run 60 km a month.", [add("The running goal", "running", amount=60, unit="km", period="month")]),
    (12, "Marta loves Casa Oliva.", [add("Marta loves the restaurant Casa Oliva.", "Marta")]),
    *(spent(ago, round(18.4 + ago * 37 % 29 + ago % 7 * 0.35, 2), MEALS[ago % 5]) for ago in range(78, -1, -3)),
    *(ran(ago, 5 + ago % 4) for ago in range(29, 0, -3)),
    listed(9, "reading list", "Middlemarch", "The Book of Disquiet"),
    listed(1, "shopping list", "Olive oil", "Stamps", "Birthday candles", "Oat milk"),
    event(20, "Parents' evening", "2026-03-26"),
    event(6, "Weekend in Porto", "2026-04-25"),
    event(4, "Dentist at 9:30", "2026-04-14"),
    event(2, "Marta's birthday dinner", "2026-04-18"),
]


def learn(request: list[BaseMessage]) -> str:
    lines = [json.loads(line) for line in request[-1].text.split("\n") if line.startswith("{")]
    script = {words: entries for _, words, entries in SAID}
    said = [(line["n"], line["user"]) for line in lines if "user" in line]
    added = [entry | {"message": n, "quote": words} for n, words in said for entry in script.get(words, ())]
    return json.dumps({"add": added, "end": []})


def converse(memory: Memory) -> None:
    ana = memory.user("ana")
    for days_ago, words, _ in sorted(SAID, key=lambda each: -each[0]):
        time = TODAY - timedelta(days_ago, hours=1)
        ana.add_messages(f"{time:%B}", [{"role": "user", "content": words, "time": time}], learn=True)
        ana.name_thread(f"{time:%B}", f"Notes for {time:%B}")
    memory.flush()


def photograph(url: str, path: Path) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        page = browser.new_page(viewport={"width": 1280, "height": 720}, device_scale_factor=1.5, timezone_id="UTC")
        page.goto(url)
        page.locator(".page-cards a", has_text="food spending").click()
        page.locator(".facts .amount summary").first.click()
        page.mouse.move(0, 0)
        page.screenshot(path=path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("path", type=Path)
    path, learner = parser.parse_args().path, StandInModel(respond=learn)
    with (
        TemporaryDirectory() as folder,
        Memory.open(Path(folder, "sample.db"), embeddings=None, learner=learner, clock=lambda: TODAY) as memory,
        Server(memory, "ana") as server,
    ):
        converse(memory)
        serving = threading.Thread(target=server.run)
        serving.start()
        try:
            photograph(server.url, path)
        finally:
            server.stop()
            serving.join()


if __name__ == "__main__":
    main()
