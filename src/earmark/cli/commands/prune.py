"""`earmark prune`: delete every user's idle threads."""

import argparse
import re
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING

from earmark.cli.removal import remove, require_consent
from earmark.cli.settings import add_database_option, open_existing
from earmark.cli.terminal import counted, progress_line, show

if TYPE_CHECKING:
    from earmark.history.forgetting import Removed
    from earmark.memory import Memory

_UNITS = {"h": "hours", "d": "days", "": "days", "w": "weeks"}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--older-than", required=True, type=_age, metavar="AGE", help="such as 12h, 90d or 8w")
    parser.add_argument("--dry-run", action="store_true", help="only count what would go")
    parser.add_argument("-y", "--yes", action="store_true", help="do not ask first")
    add_database_option(parser)


def _age(text: str) -> timedelta:
    if not (found := re.fullmatch(r"(\d{1,6}) ?([hdw]?)", text.strip().lower())):
        raise argparse.ArgumentTypeError("write a number of hours, days or weeks, such as 12h, 90d or 8w")
    return timedelta(**{_UNITS[found[2]]: int(found[1])})


def run(args: argparse.Namespace) -> int:
    with open_existing(args) as memory:
        idle = memory.prune(older_than=args.older_than, dry_run=True)
        show(f"Idle: {counted(idle['threads'], 'thread')}, with {counted(idle['messages'], 'message')}.")
        if args.dry_run:
            return 0
        if idle:
            require_consent("Delete them? The facts and preferences that they taught stay.", yes=args.yes)
        return 0 if remove(partial(_prune, memory, args.older_than)) else 1


def _prune(memory: "Memory", older_than: timedelta) -> "Removed":
    with progress_line() as progress:
        return memory.prune(older_than, progress=partial(progress, "pruning"))
