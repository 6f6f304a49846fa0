"""A scenario's output, and the tally of its outcomes."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

_MAX_WIDTH, _LABEL_WIDTH = 100, 12
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_VERDICTS = {True: ("ok", "green"), False: ("WRONG", "bold red"), None: ("not judged", "yellow")}


def _plain(text: object, style: str = "") -> Text:
    """A model's words are neither markup nor terminal codes."""
    return Text(_CONTROL.sub(" ", str(text)), style)


class Sheet:
    def __init__(self) -> None:
        self._console = Console(width=min(Console().width, _MAX_WIDTH))
        self._progress = Console(stderr=True)
        self._turns = 0
        self.tally: Counter[bool | None] = Counter()

    def count_turn(self) -> None:
        """A real model can take minutes over a scenario, so a terminal is shown that it is moving."""
        self._turns += 1
        if self._progress.is_terminal:
            print(f"turn {self._turns}", end="\r", file=self._progress.file, flush=True)

    def _print(self, content: Text | Table, *, wrap: bool = True) -> None:
        if self._progress.is_terminal:
            print("\x1b[K", end="", file=self._progress.file, flush=True)
        self._console.print(content, soft_wrap=not wrap)

    def title(self, text: str) -> None:
        self._print(_plain(f"\n== {text} ==", "bold"))

    def note(self, text: str) -> None:
        self._print(_plain(f"\n{text}"))

    def quote(self, text: str) -> None:
        grid = Table.grid(padding=(0, 2))
        grid.add_column()
        grid.add_column(overflow="fold")
        grid.add_row("", _plain(text))
        self._print(grid)

    def table(self, headings: Sequence[str], rows: Iterable[Sequence[object]], *, ruled: bool = True) -> None:
        """A first column with no heading holds short labels, and leaves its room to the variants."""
        table = Table(box=box.SQUARE, show_lines=ruled)
        for heading in headings:
            table.add_column(_plain(heading), overflow="fold", max_width=None if heading else _LABEL_WIDTH)
        for row in rows:
            table.add_row(*map(_plain, row))
        self._print(table)

    def outcome(self, text: str, holds: bool | None) -> None:
        """None is for an outcome that this model cannot show."""
        self.tally[holds] += 1
        verdict, style = _VERDICTS[holds]
        self._print(Text.assemble((f"[{verdict}]", style), " ", _plain(text)), wrap=False)
