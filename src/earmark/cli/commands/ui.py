"""Open a local page that shows the memory, and why the agent said what it said."""

import argparse
import shlex
import threading
import webbrowser
from contextlib import suppress

from earmark.cli.settings import add_memory_options, open_user
from earmark.errors import missing_extra


def configure(parser: argparse.ArgumentParser) -> None:
    add_memory_options(parser)
    parser.add_argument("--port", type=int, default=0, help="the port on 127.0.0.1 (default: any free one)")
    parser.add_argument("--no-browser", action="store_true", help="print the address without opening it")


def run(args: argparse.Namespace) -> int:
    try:
        from earmark.web.inspector.server import Server
    except ModuleNotFoundError as error:
        raise missing_extra("web", "earmark ui") from error

    database = "URL" if "://" in (args.db or "") else args.db  # A URL may hold a password.
    given = {"--db": database, "--user": args.user, "--project": args.project}
    flags = shlex.join(word for pair in given.items() if pair[1] for word in pair)
    with open_user(args) as (memory, user), Server(memory, user.id, args.port, args.project, flags) as server:
        print(f"The inspector is at {server.url}\nKeep this address private. Press Ctrl-C to stop.", flush=True)
        if not args.no_browser:
            # A terminal browser blocks until it is closed, and needs the server meanwhile.
            threading.Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
        with suppress(KeyboardInterrupt):
            server.run()
    return 0
