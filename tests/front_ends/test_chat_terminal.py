"""The chat as a person meets it: a real process on a terminal."""

import io
import signal
import sys

import pytest

from earmark.cli.chat.screen import TerminalScreen
from openai_server import Reply, calls, said
from terminal import Terminal

UP = "\x1b[A"
TOOLS = '''
import time

def slow():
    """Never ends."""
    print("slow has begun", flush=True)
    time.sleep(1000)
'''


def test_editing_stopping_and_forgetting(model_server, workplace, ada):
    (workplace / "slow_tools.py").write_text(TOOLS)
    model_server.script(Reply(stall_after=0), Reply("Half a reply", stall_after=2), calls("slow"), "**Bold** move")
    with Terminal("chat", "--tools", "slow_tools:slow") as terminal:
        terminal.enter("Before the first token")
        assert model_server.stalled.wait(120)
        terminal.process.send_signal(signal.SIGINT)
        terminal.expect("Stopped.")
        for line, sign in [("During the reply", "Half a"), ("During a tool", "slow has begun")]:
            terminal.enter(line)
            terminal.expect(sign)
            terminal.process.send_signal(signal.SIGINT)
            terminal.expect("Stopped.")

        terminal.enter("Two\x1b\rlines")
        terminal.expect("Bold move")
        assert said(model_server.requests[-1]) == "Two\nlines" and b"\x1b[1mBold" in terminal.raw
        assert [each["role"] for each in model_server.requests[-1]["messages"]][-3:] == ["assistant", "tool", "user"]

        terminal.enter("Remember that I live in Zanzibar.")
        terminal.expect("Remembered: I live in Zanzibar.")
        terminal.enter("/forget zanzibar")
        terminal.expect("line history 1")
        terminal.enter("y", prompt="[y/N]")
        terminal.expect("Removed:")
        terminal.expect(">")
        terminal.type(UP)
        terminal.expect("lines")
        terminal.type("\r")
        terminal.expect("echo: Two")
        terminal.expect(">")
        terminal.type("\x04")
        terminal.expect("earmark chat --resume")
        assert terminal.process.wait(120) == 0  # Though the abandoned tool is still asleep.
    assert b"Traceback" not in terminal.raw
    assert ada.forget("zanzibar", dry_run=True) == {}
    assert ada.forget("first token", dry_run=True)["line_history"] == 1


def test_incognito_keeps_no_line_history(model_server, ada):
    with Terminal("chat", "--incognito") as terminal:
        terminal.enter("A private line", prompt="incognito>")
        terminal.expect("echo: A private line")
        terminal.enter("/exit", prompt="incognito>")
        terminal.expect("earmark chat --resume")
    found = ada.forget("private line", dry_run=True)
    assert (found["messages"], found["line_history"]) == (2, 0)


MARKDOWN = """\
# Title

List<String> [red]x[/red] :smile: \x1b[2J &#x202e; [site](http://example.com/a)
second line

1. one

2. two

| a | b |
|---|---|
| 1 | 2 |

```
code

more code
```
End."""


@pytest.mark.parametrize("size", [1, 7])
def test_markdown_looks_the_same_however_it_is_streamed(monkeypatch, size):
    def drawn(pieces):
        monkeypatch.setattr(sys, "stdout", io.StringIO())
        screen = TerminalScreen()
        for piece in pieces:
            screen.write(piece)
        screen.end_reply()
        return [line.strip() for line in sys.stdout.getvalue().splitlines() if line.strip()]

    whole = drawn([MARKDOWN])
    assert drawn(MARKDOWN[start : start + size] for start in range(0, len(MARKDOWN), size)) == whole
    assert whole[:3] == ["Title", "List<String> [red]x[/red] :smile: �[2J � site (http://example.com/a)", "second line"]
    assert whole[3:5] == ["1 one", "2 two"] and whole[-3:] == ["code", "more code", "End."]
