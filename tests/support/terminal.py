"""Running the `earmark` command for tests: in this process, as a real one, or on a pseudo-terminal."""

import io
import os
import re
import select
import subprocess
import sys
import time
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple
from unittest import mock

from earmark.cli.main import main

COMMAND = [sys.executable, "-P", "-m", "earmark"]  # As for the installed script, the current folder is not on the path.
_PATIENCE = 120


class Result(NamedTuple):
    status: int
    out: str
    err: str


def earmark(*args, lines=(), typed=False):
    """In this process, which saves the seconds that a new one spends on imports. `typed` lines come from a terminal."""
    out, err, given = io.StringIO(), io.StringIO(), io.StringIO("".join(f"{line}\n" for line in lines))
    given.isatty = lambda: typed
    with mock.patch.object(sys, "stdin", given), redirect_stdout(out), redirect_stderr(err):
        try:
            status = main([str(arg) for arg in args])
        except SystemExit as stop:
            status = stop.code
    return Result(status, out.getvalue(), err.getvalue())


def process(*args, lines=()):
    text = "".join(f"{line}\n" for line in lines)
    done = subprocess.run([*COMMAND, *map(str, args)], input=text, capture_output=True, text=True, timeout=_PATIENCE)
    return Result(done.returncode, done.stdout, done.stderr)


class Terminal:
    """A real process on a pseudo-terminal. `raw` is all that it wrote."""

    def __init__(self, *args):
        self._master, slave = os.openpty()
        env = os.environ | {"TERM": "xterm", "COLUMNS": "100", "LINES": "30", "PROMPT_TOOLKIT_NO_CPR": "1"}
        self.process = subprocess.Popen([*COMMAND, *args], stdin=slave, stdout=slave, stderr=slave, env=env)
        os.close(slave)
        self.raw, self._seen = b"", 0

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.wait()
        os.close(self._master)

    def type(self, keys):
        os.write(self._master, keys.encode())

    def expect(self, text):
        """Wait for the text, ignoring styles, and return what was shown since the last one."""
        deadline = time.monotonic() + _PATIENCE
        while True:
            shown = re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", self.raw.decode(errors="ignore"))
            if (found := shown.find(text, self._seen)) >= 0:
                start, self._seen = self._seen, found + len(text)
                return shown[start : self._seen]
            assert time.monotonic() < deadline, f"no {text!r} in {shown[self._seen :]!r}"
            if select.select([self._master], [], [], 0.1)[0]:
                self.raw += os.read(self._master, 65536)

    def enter(self, keys, prompt=">"):
        self.expect(prompt)
        self.type(f"{keys}\r")
