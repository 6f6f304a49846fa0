"""How long the inspector takes to open a page, in a small memory and a large one. Needs Playwright and chromium.

Half of the facts are amounts on one page, and the rest lie on pages of 25. Each time runs from the click to the first
frame that shows the page.

    python scripts/bench/inspector.py --facts 100 5000
"""

import argparse
import shutil
import threading
from collections import defaultdict
from datetime import date, timedelta
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from playwright.sync_api import Page, sync_playwright

from earmark import Memory, UserMemory
from earmark.web.inspector.server import Server

ROUNDS = 7
TIMED_CLICK = """async (link, shown) => {
  const [began, before] = [performance.now(), document.querySelector(shown)];
  link.click();
  while ([before, null].includes(document.querySelector(shown))) await new Promise(requestAnimationFrame);
  await new Promise(requestAnimationFrame);
  return performance.now() - began;
}"""


def fill(user: UserMemory, count: int) -> None:
    for number in range(count // 2):
        day = date.today() - timedelta(number // 3)
        user.remember(f"Meal {number}", kind="amount", about="food", date=day, amount="12.40", unit="EUR")
        user.remember(f"Neighbour {number} has a green door.", about=f"street {number // 25}")


def measure(page: Page, url: str) -> dict[str, float]:
    times = defaultdict(list)
    page.goto(url)
    page.locator(".page-cards a").first.wait_for()
    times["the first visit"].append(page.evaluate("performance.now()"))
    for _ in range(ROUNDS):
        for name in ("food", "street 1", "All facts", "Overview"):
            link = page.locator(".side").get_by_text(name, exact=True)
            times[name].append(link.evaluate(TIMED_CLICK, ".content h1"))
    page.locator(".side a", has_text="food").click()
    for _ in range(ROUNDS):
        page.locator(".facts summary").first.click()
        page.get_by_role("button", name="End Meal").first.click()
        end = page.get_by_role("dialog").get_by_role("button", name="End")
        times["ending an entry"].append(end.evaluate(TIMED_CLICK, ".series"))
    return {name: median(each) for name, each in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--facts", type=int, nargs="+", default=[100, 5000])
    counts = parser.parse_args().facts
    with sync_playwright() as playwright, TemporaryDirectory() as folder:
        flags = ["--disable-background-networking", "--disable-gpu"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        for count in counts:
            with Memory.open(Path(folder, f"{count}.db"), embeddings=None) as memory, Server(memory, "ana") as server:
                fill(memory.user("ana"), count)
                serving = threading.Thread(target=server.run)
                serving.start()
                try:
                    with browser.new_page(viewport={"width": 1280, "height": 720}) as page:
                        times = measure(page, server.url)
                finally:
                    server.stop()
                    serving.join()
            print(f"{count:,} facts:", ", ".join(f"{name} {each:.0f} ms" for name, each in times.items()))


if __name__ == "__main__":
    main()
