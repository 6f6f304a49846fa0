"""`earmark keys`: add, list and revoke the keys of `earmark serve`."""

import argparse

from earmark.cli.settings import add_database_option, open_existing
from earmark.cli.terminal import notice, one_line, show
from earmark.errors import NotFoundError


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    add = actions.add_parser("add", help="print a new key, which cannot be shown again")
    whose = add.add_mutually_exclusive_group(required=True)
    whose.add_argument("--user", metavar="ID", help="the one user that it reaches")
    whose.add_argument("--front-end", action="store_true", help="it reaches whichever user each request names")
    add.add_argument("--name", help="a label for the list")
    revoke = actions.add_parser("revoke", help="refuse a key from now on")
    revoke.add_argument("id", metavar="ID", help="the key's id, from the list")
    for each in (add, actions.add_parser("list", help="list the keys' ids"), revoke):
        add_database_option(each)


def run(args: argparse.Namespace) -> int:
    from earmark.memory import Memory, database_of
    from earmark.stores.server import keys
    from earmark.text.ids import checked_id, checked_name
    from earmark.types import from_seconds

    with Memory.open(args.db, embeddings=None) if args.action == "add" else open_existing(args) as memory:
        database = database_of(memory)
        with database.backend.write("") as sql:
            if args.action == "add":
                user = None if args.front_end else checked_name(args.user, "--user")
                name = checked_name(args.name, "--name") if args.name else ""
                lines = [keys.add(sql, user, name, database.now().timestamp())]
            elif args.action == "list":
                lines = [
                    f"{key.id}  {from_seconds(key.created):%Y-%m-%d}  {key.user or '(front end)'}  {key.name}"
                    for key in keys.every(sql)
                ]
            elif keys.revoke(sql, checked_id(args.id, "the key's id")):
                lines = ["Revoked."]
            else:
                raise NotFoundError("there is no such key: `earmark keys list` shows their ids")
        database.backend.sync()
    show("\n".join(map(one_line, lines)) or "No keys yet.")
    if args.action == "add":
        notice("Keep this key now: only its hash is stored.")
    return 0
