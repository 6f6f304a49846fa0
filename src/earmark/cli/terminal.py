"""Text that is safe to print: nothing that a model wrote or a user stored may act on the terminal."""

import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# Control characters but for tab and newline, overrides of the writing direction, and lone surrogates.
_ACTIVE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202d\u202e\ud800-\udfff]")


def inert(text: str) -> str:
    """Drop carriage returns, and show each other control character as a replacement mark."""
    return _ACTIVE.sub("\ufffd", text.replace("\r", ""))


def one_line(text: str, width: int | None = None) -> str:
    line = " ".join(inert(text).split())
    return line if width is None or len(line) <= width else f"{line[: width - 1]}…"


def notice(text: str) -> None:
    print(inert(text), file=sys.stderr, flush=True)


def show(text: str) -> None:
    print(inert(text), flush=True)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


@contextmanager
def progress_line(remark: str = "") -> Iterator[Callable[[str, int, int], None]]:
    """One line that is redrawn on a terminal, and a line every few seconds in a log."""
    live = sys.stderr.isatty()
    pause = 0.1 if live else 5
    due = time.monotonic() + pause

    def report(stage: str, done: int, total: int) -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + pause
            line = f"{stage.capitalize()}: {done / max(total, 1):.0%}{remark}"
            print(f"\r{line}" if live else line, end="" if live else "\n", file=sys.stderr, flush=True)

    try:
        yield report
    finally:
        if live:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
