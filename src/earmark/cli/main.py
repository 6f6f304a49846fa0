"""The `earmark` command. Each subcommand is a module with `configure(parser)` and `run(args) -> int`."""

import argparse
import gc
import io
import logging
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from earmark.cli.terminal import notice, one_line
from earmark.errors import EarmarkError
from earmark.graph.env_file import load_env_file

# Name: (module, summary). The modules import nothing heavy until they run, so that --help is quick.
SUBCOMMANDS: dict[str, tuple[str, str]] = {
    "chat": ("chat", "talk to the agent"),
    "demo": ("demo", "run the scenarios that show each tier of memory"),
    "threads": ("threads", "list threads, or show, name, undo, fork or delete one"),
    "tasks": ("tasks", "list the tasks that are not finished"),
    "memory": ("memory", "list what is remembered, or forget it"),
    "import": ("import_", "add Earmark's or another product's export, or plain message files"),
    "export": ("export", "write a user's memory or one thread to a file"),
    "users": ("users", "list the users and their projects"),
    "prune": ("prune", "delete every user's idle threads, and keep what they taught"),
    "backup": ("backup", "copy a SQLite database, even while it is in use"),
    "migrate": ("migrate", "copy a whole SQLite database to PostgreSQL"),
    "ui": ("ui", "open a local page to see and correct the memory, and read receipts"),
    "mcp": ("mcp", "serve the memory to an MCP client over stdio"),
    "serve": ("serve", "serve an OpenAI-compatible endpoint, a REST API and MCP over HTTP"),
    "keys": ("keys", "add, list or revoke the server's keys"),
}


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="earmark", description="A LangGraph agent whose memory can be relied on.")
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, (module_name, summary) in SUBCOMMANDS.items():
        module = import_module(f"earmark.cli.commands.{module_name}")
        subparser = subparsers.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        module.configure(subparser)
        subparser.set_defaults(subcommand=module.run)
    return parser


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
    if "subcommand" not in args:
        parser.print_help()
        return 0
    load_env_file()
    return int(args.subcommand(args))


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    notice(f"earmark: warning: {one_line(str(message))}")


class _LogLine(logging.Handler):
    """Libraries log with tracebacks, also for what they recover from."""

    def emit(self, record: logging.LogRecord) -> None:
        _show_warning(record.getMessage())
