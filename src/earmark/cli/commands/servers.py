"""The commands that serve memory: `ui`, `mcp`, `serve` and its `keys`. Each server needs an extra."""

import argparse
import shlex
import threading
import webbrowser
from contextlib import suppress

from earmark.cli.opening import open_existing, open_user
from earmark.cli.terminal import notice, one_line, show
from earmark.errors import NotFoundError, UsageError, missing_extra
from earmark.memory import Memory, database_of
from earmark.stores.server import keys as stored_keys
from earmark.text.ids import checked_id, checked_name
from earmark.types import from_seconds


def ui(args: argparse.Namespace) -> int:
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


def mcp(args: argparse.Namespace) -> int:
    try:
        from earmark.mcp_server import build_server
    except ModuleNotFoundError as error:
        raise missing_extra("mcp", "earmark mcp") from error

    with open_user(args) as (memory, user):
        build_server(memory, user.id, project=args.project, shared=args.shared).run("stdio")
    return 0


def serve(args: argparse.Namespace) -> int:
    try:
        from earmark.web.api import serving
    except ModuleNotFoundError as error:
        raise missing_extra("serve", "earmark serve") from error

    if min(args.workers, args.rate) < 1:
        raise UsageError("--workers and --rate must be above 0")
    settings = serving.Settings(args.db, args.model, args.budget, args.rate)
    serving.serve(settings, args.host, args.port, args.workers, notice)
    return 0


def keys(args: argparse.Namespace) -> int:
    with Memory.open(args.db, embeddings=None) if args.action == "add" else open_existing(args) as memory:
        database = database_of(memory)
        with database.backend.write("") as sql:
            if args.action == "add":
                user = None if args.front_end else checked_name(args.user, "--user")
                name = checked_name(args.name, "--name") if args.name else ""
                lines = [stored_keys.add(sql, user, name, database.now().timestamp())]
            elif args.action == "list":
                lines = [
                    f"{key.id}  {from_seconds(key.created):%Y-%m-%d}  {key.user or '(front end)'}  {key.name}"
                    for key in stored_keys.every(sql)
                ]
            elif stored_keys.revoke(sql, checked_id(args.id, "the key's id")):
                lines = ["Revoked."]
            else:
                raise NotFoundError("there is no such key: `earmark keys list` shows their ids")
        database.backend.sync()
    show("\n".join(map(one_line, lines)) or "No keys yet.")
    if args.action == "add":
        notice("Keep this key now: only its hash is stored.")
    return 0
