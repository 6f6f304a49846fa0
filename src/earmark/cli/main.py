"""The `earmark` command: runs a subcommand, and turns what goes wrong into one line and an exit status."""

import gc
import io
import logging
import os
import sys
import warnings
from collections.abc import Sequence
from pkgutil import resolve_name

from earmark.cli.arguments import build_parser
from earmark.cli.terminal import notice, one_line
from earmark.errors import EarmarkError
from earmark.graph.env_file import load_env_file


def main(argv: Sequence[str] | None = None) -> int:
    gc.set_threshold(50_000)  # At Python's default, collecting garbage takes a third of the time of the imports.
    for stream in (sys.stdin, sys.stdout):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    logging.lastResort = _LogLine(logging.WARNING)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            status = _run(argv)
        sys.stdout.flush()
    except EarmarkError as error:
        notice(f"earmark: {one_line(str(error))}")
        return 1
    except KeyboardInterrupt:
        notice("earmark: interrupted")
        return 130
    except BrokenPipeError:
        # The reader has left, as `head` does. Python flushes stdout once more at exit, which must not fail.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return status


def _run(argv: Sequence[str] | None) -> int:
    parser = build_parser()
    args = parser.parse_args(argv)
    if args.version:
        from importlib.metadata import version

        print(f"earmark {version('earmark')}")
        return 0
    if "function" not in args:
        parser.print_help()
        return 0
    load_env_file()
    return int(resolve_name(args.function)(args))


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    notice(f"earmark: warning: {one_line(str(message))}")


class _LogLine(logging.Handler):
    """Libraries log with tracebacks, also for what they recover from."""

    def emit(self, record: logging.LogRecord) -> None:
        _show_warning(record.getMessage())
