"""`earmark export`"""

import argparse
import sys

from earmark.cli.settings import add_memory_options, open_user
from earmark.cli.terminal import notice, one_line


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", nargs="?", default="-", help="the file to write (default: -, standard output)")
    parser.add_argument("--thread", metavar="NAME_OR_ID", help="one thread, not everything of the user's")
    parser.add_argument("--format", choices=("json", "markdown"), help="default: markdown for a .md path, else json")
    add_memory_options(parser)


def run(args: argparse.Namespace) -> int:
    from earmark.memory import database_of
    from earmark.stores import owners
    from earmark.transfer import exporting
    from earmark.user import owner_of

    as_markdown = None if args.format is None else args.format == "markdown"
    with open_user(args) as (memory, user):
        thread_id = None if args.thread is None else user.thread(args.thread).id
        with database_of(memory).backend.read() as sql:
            has_projects = len(owners.with_projects(sql, owner_of(user))) > 1
        if not (has_projects or user.threads() or user.history()):
            notice(one_line(f"earmark: warning: user {user.id!r} has nothing saved here: check --user and --db"))
        if args.path == "-":
            exporting.to_stream(database_of(memory), owner_of(user), sys.stdout.buffer, thread_id, bool(as_markdown))
        else:
            exporting.to_file(database_of(memory), owner_of(user), args.path, thread_id, as_markdown)
            notice(one_line(f"Wrote {args.path}"))
    return 0
