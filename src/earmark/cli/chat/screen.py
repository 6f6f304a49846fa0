"""Where the chat writes: plain streams when piped, and live Markdown on a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from markdown_it import MarkdownIt
from rich.console import Console, ConsoleOptions, RenderResult
from rich.live import Live
from rich.markdown import Markdown
from rich.segment import Segment, Segments
from rich.spinner import Spinner
from rich.text import Text

from earmark.cli.terminal import inert, notice, one_line

# Rich's own parser reads HTML and then drops it, which would turn List<String> into List.
_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"])


class Screen:
    """Replies go to stdout, and notices to stderr."""

    def notice(self, text: str) -> None:
        notice(text)

    def error(self, text: str) -> None:
        notice(f"earmark: {one_line(text)}")

    def write(self, piece: str) -> None:
        """Add to the reply that is streaming."""
        print(inert(piece), end="", flush=True)

    def end_reply(self) -> None:
        print(flush=True)

    @contextmanager
    def working(self) -> Iterator[Callable[[], None]]:
        """Yield what redraws the screen."""
        yield lambda: None


class TerminalScreen(Screen):
    """Finished blocks are printed for good. Only the last is redrawn, since a terminal cannot redraw its scrollback."""

    def __init__(self) -> None:
        self._console = Console(file=sys.stdout, markup=False, emoji=False, highlight=False)
        self._spinner = Spinner("dots", style="dim")
        self._open = ""

    def notice(self, text: str) -> None:
        self._aside(Text(inert(text), "dim"))

    def error(self, text: str) -> None:
        self._aside(Text(one_line(text), "red"))

    def _aside(self, text: Text) -> None:
        if sys.stderr.isatty():
            self._console.print(text)
        else:
            notice(text.plain)

    def write(self, piece: str) -> None:
        self._open += inert(piece)
        if "\n" in piece:
            # A line that is still arriving may yet turn out to continue the block before it.
            *whole, partial = self._open.split("\n")
            starts = [each.map[0] for each in _PARSER.parse("\n".join(whole)) if each.level == 0 and each.map]
            if len(starts) > 1:
                self._open = "\n".join([*whole[starts[-1] :], partial])
                self._print("\n".join(whole[: starts[-1]]))
                self._console.line()

    def end_reply(self) -> None:
        text, self._open = self._open, ""
        self._print(text)

    def _print(self, text: str) -> None:
        self._console.print(Segments(segment for line in self._lines(text) for segment in line), end="")

    def _lines(self, text: str) -> list[list[Segment]]:
        markdown = Markdown("", hyperlinks=False)
        markdown.parsed = _PARSER.parse(text)
        for token in (child for block in markdown.parsed for child in block.children or ()):
            token.content = inert(token.content)  # Entities have just been decoded.
            token.type = "hardbreak" if token.type == "softbreak" else token.type
        lines = self._console.render_lines(markdown, pad=False)
        filled = [index for index, line in enumerate(lines) if any(each.text.strip() for each in line)]
        return [[*line, Segment.line()] for line in lines[filled[0] : filled[-1] + 1]] if filled else []

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for line in self._lines(self._open)[-max(1, console.height - 2) :]:
            yield from line
        yield self._spinner

    @contextmanager
    def working(self) -> Iterator[Callable[[], None]]:
        # Rich's own refresh thread races with printing, and then erases the wrong lines.
        with Live(self, console=self._console, transient=True, auto_refresh=False) as live:
            yield live.refresh
