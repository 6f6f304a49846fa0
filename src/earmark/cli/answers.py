"""Reading lines and answers from standard input."""

import sys

from earmark.cli.terminal import notice

YES, NO = ("y", "yes"), ("n", "no")


class Lines:
    """Plain input. A line that does not answer a question is kept as the next line, so that a script loses none."""

    def __init__(self) -> None:
        self._held: str | None = None

    def read(self) -> str | None:
        """None at the end of the input."""
        line = self._held or (sys.stdin.readline() if sys.stdin else "")
        self._held = None
        return line.removeprefix("\ufeff") or None

    def ask(self, question: str) -> str | None:
        """None if nobody answers."""
        notice(question)
        line = self.read()
        if line is not None and line.startswith("/"):
            self._held = line
            return None
        return line and line.strip()

    def confirm(self, question: str) -> bool:
        notice(f"{question} [y/N]")
        line = self.read() or ""
        if line.strip().lower() not in (*YES, *NO):
            self._held = line
        return line.strip().lower() in YES
