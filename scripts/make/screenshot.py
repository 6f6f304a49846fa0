"""Make docs/inspector.png. Needs Playwright, and chromium on PATH.

The conversations are invented and the replies are scripted, through the stand-in model. It reports usage as a provider
would that caches whole requests. Everything else in the picture (receipts, recall, facts, the summary) is what the
real graph made of them.

    python scripts/make/screenshot.py docs/inspector.png
"""

import argparse
import shutil
import threading
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.messages.ai import UsageMetadata
from playwright.sync_api import sync_playwright

from earmark import Budget, Memory, build_graph
from earmark.testing import StandInModel, tool_call
from earmark.text.tokens import count_message
from earmark.web.inspector.server import Server

Turn = tuple[str | AIMessage, ...]  # What the user says, then each of the model's messages.

SIGHTS = {
    "Ribeira": "the old riverside quarter, best early, before the quays fill with visitors",
    "Serralves": "a modern art museum in a large park, which can easily take half a day",
    "Foz": "the seafront where the river ends, good for a level walk at sunset",
    "Bolhão": "the covered market, lively in the morning and handy for a picnic",
    "Clérigos": "a baroque tower with a narrow stair and a view over all the roofs",
    "Gaia": "the far bank, with the wine lodges and the best view back to the city",
    "São Bento": "the central station, worth ten minutes for its tiled hall",
    "Matosinhos": "a fishing suburb with a wide beach, at the end of a metro line",
    "Miragaia": "a quiet tangle of lanes just west of the busy waterfront",
    "Cedofeita": "a street of small galleries, bookshops and coffee houses",
}


def _sightseeing(place: str, about: str) -> list[Turn]:
    return [
        (
            f"Is {place} worth a visit, and how would we fit it in?",
            f"Yes. {place} is {about}. I would pair it with whatever is nearest on the same day, leave an hour free for"
            " lunch, and keep the late afternoon open in case the weather turns or you would like to stay longer.",
        ),
        (
            f"And if it rains while we are at {place}?",
            f"Then swap {place} with one of the indoor stops and come back the next morning. Nothing in the plan has a"
            " timed ticket so far, so the order of the days can change freely without costing you anything.",
        ),
    ]


THREADS: dict[str, list[Turn]] = {
    "Getting started": [
        ("My name is Ana. I live in Madrid.", "Good to meet you, Ana."),
        ("I'm vegetarian. I prefer bullet points.", "Noted."),
    ],
    "Birthday ideas": [
        ("Marta keeps talking about Casa Oliva, a restaurant with a garden.", "That could make a good present."),
    ],
    "Moving house": [("I moved to Lisbon.", "Congratulations on the move."), ("pref: currency=EUR", "Euros it is.")],
    "Quarterly report": [("Help me outline the quarterly report.", "Start with revenue, then costs, then risks.")],
    "Weekend in Porto": [
        (
            "Help me plan a weekend in Porto. Keep the total under 600 euros.",
            tool_call("update_task", goal="Plan a weekend in Porto", pin="Keep the total under 600 euros."),
            "Gladly. Let's choose the sights first, then the meals.",
        ),
        *(turn for place, about in SIGHTS.items() for turn in _sightseeing(place, about)),
        ("How should we get there?", "Take the morning train from Lisbon. It is about three hours."),
        (
            "Which restaurant would Marta like?",
            "• Casa Oliva: you said that she keeps talking about it.\n• Ask for the vegetarian menu when you book.",
        ),
    ],
}
TOOL_TOKENS = 600  # About what the memory tools' schemas take.
SUMMARY = "Ana is choosing sights in Porto. Each has a fallback for rain, and nothing is booked yet."


class Clock:
    def __init__(self) -> None:
        self.time = datetime(2026, 3, 2, 9, tzinfo=UTC)

    def __call__(self) -> datetime:
        return self.time


def _usage(request: list[BaseMessage], reply: AIMessage, earlier: list[list[BaseMessage]]) -> UsageMetadata:
    def size(messages: list[BaseMessage]) -> int:
        return TOOL_TOKENS + sum(map(count_message, messages))

    cached = max((size(each) for each in earlier if each == request[: len(each)]), default=0)
    sent, written = size(request), count_message(reply)
    return UsageMetadata(
        input_tokens=sent,
        output_tokens=written,
        total_tokens=sent + written,
        input_token_details={"cache_read": cached},
    )


def converse(memory: Memory, clock: Clock) -> None:
    replies: list[str | AIMessage] = []

    def respond(request: list[BaseMessage]) -> AIMessage:
        scripted = replies.pop(0)
        reply = AIMessage(scripted) if isinstance(scripted, str) else scripted
        return reply.model_copy(update={"usage_metadata": _usage(request, reply, model.requests[:-1])})

    model = StandInModel(respond=respond)
    summarizer = StandInModel(respond=lambda _: SUMMARY)
    graph = build_graph(model, memory, budget=Budget(tokens=2000), summarizer=summarizer)
    for number, (name, turns) in enumerate(THREADS.items()):
        clock.time += timedelta(days=6)
        for said, *scripted in turns:
            clock.time += timedelta(minutes=2)
            replies += scripted
            graph.invoke({"messages": [("user", said)]}, {"configurable": {"thread_id": str(number), "user_id": "ana"}})
        memory.user("ana").name_thread(str(number), name)


def photograph(url: str, path: Path) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        page = browser.new_page(viewport={"width": 1360, "height": 860}, device_scale_factor=1.5, timezone_id="UTC")
        page.goto(url)
        page.get_by_role("heading", name="What the model saw").wait_for()
        page.screenshot(path=path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("path", type=Path)
    path, clock = parser.parse_args().path, Clock()
    with TemporaryDirectory() as folder, Memory.open(Path(folder, "sample.db"), embeddings=None, clock=clock) as memory:
        converse(memory, clock)
        with Server(memory, "ana") as server:
            serving = threading.Thread(target=server.run)
            serving.start()
            try:
                photograph(server.url, path)
            finally:
                server.stop()
                serving.join()


if __name__ == "__main__":
    main()
