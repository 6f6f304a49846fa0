"""Every subcommand's flags and help. This imports nothing heavy, so that --help is quick."""

import argparse
import re
from collections.abc import Callable
from datetime import timedelta
from typing import NamedTuple

from earmark.scenarios import NAMES

_UNITS = {"h": "hours", "d": "days", "": "days", "w": "weeks"}


class Subcommand(NamedTuple):
    summary: str
    add_flags: Callable[[argparse.ArgumentParser], None]
    function: str  # The one that runs it, as module:name within earmark.cli. It returns the exit status.


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="earmark", description="A LangGraph agent whose memory can be relied on.")
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, (summary, add_flags, function) in SUBCOMMANDS.items():
        subparser = subparsers.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        add_flags(subparser)
        subparser.set_defaults(function=f"earmark.cli.{function}")
    return parser


def _add_database_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--db", metavar="PATH", help="a SQLite file or postgresql:// URL (default: EARMARK_DB)")


def _add_memory_options(parser: argparse.ArgumentParser) -> None:
    _add_database_option(parser)
    parser.add_argument("--user", metavar="ID", help="whose memory (default: EARMARK_USER, else the login name)")
    parser.add_argument("--project", metavar="NAME", help="work within one of the user's projects")


def _add_shared_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--shared", action="append", metavar="NAME", help="also read this shared knowledge")


def _chat(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--resume", nargs="?", const=True, metavar="NAME", help="go on in a thread, by name or id (default: the latest)"
    )
    parser.add_argument(
        "--model", help="NAME, PROVIDER:NAME, local, local:SIZE or a GGUF file (default: EARMARK_MODEL)"
    )
    parser.add_argument("--budget", type=int, metavar="TOKENS", help="the most that one request may hold")
    parser.add_argument("--tools", metavar="MODULE:ATTRIBUTE", help="your own tools (default: EARMARK_TOOLS)")
    parser.add_argument("--mcp", metavar="FILE", help="load tools from the servers in an mcpServers JSON file")
    parser.add_argument("--incognito", action="store_true", help="neither read nor feed long-term memory")
    _add_memory_options(parser)
    _add_shared_option(parser)
    parser.epilog = "In the chat, /help lists the commands."


def _demo(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="NAME", help=f"one of {', '.join(NAMES)} (default: all)")
    parser.add_argument("--model", metavar="NAME", help="a real model, as for chat (default: a stand-in, with no key)")


def _threads(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("thread", nargs="?", metavar="THREAD", help="a name, id or start of an id; alone, it is shown")
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--json", action="store_true", help="the list, or a thread's messages and receipts, as JSON")
    action.add_argument("--name", metavar="NAME", help="name the thread")
    action.add_argument("--undo", action="store_true", help="take back its last turn and what that taught")
    action.add_argument("--fork", action="store_true", help="copy it, and print the copy's id")
    action.add_argument("--delete", action="store_true", help="delete it and what it taught")
    parser.add_argument("-y", "--yes", action="store_true", help="do not ask before --undo or --delete")
    _add_memory_options(parser)
    parser.epilog = "For a file that can be imported again, use: earmark export --thread THREAD"


def _tasks(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="list as JSON")
    _add_memory_options(parser)
    parser.epilog = "To go on with one, use: earmark chat --resume THREAD"


def _memory(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--history", action="store_true", help="also list what was replaced or ended")
    parser.add_argument("--at", metavar="DATE", help="list what was known at a local date or time")
    parser.add_argument("--json", action="store_true", help="list as JSON")
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--pages", action="store_true", help="list the pages of facts")
    action.add_argument("--page", metavar="NAME", help="show one page, with the total of its amounts")
    action.add_argument("--end", metavar="ID", help="end a fact, and keep it in the history")
    action.add_argument("--learning", action="store_true", help="show what waits, what was learned, and the cost")
    action.add_argument("--flush", action="store_true", help="have the learner read what waits, now")
    action.add_argument("--remove", metavar="ID", help="delete one fact and its history")
    action.add_argument("--forget", metavar="TEXT", help="remove a text from everywhere, after showing the matches")
    action.add_argument("--erase", action="store_true", help="delete everything of this user's")
    action.add_argument("--reindex", action="store_true", help="embed every user's messages again")
    action.add_argument("--consolidate", action="store_true", help="have a model read all that no model has read")
    parser.add_argument("--model", help="with --flush or --consolidate: the model to ask, in place of the usual one")
    parser.add_argument("--since", metavar="DATE", help="with --page: the first day")
    parser.add_argument("--until", metavar="DATE", help="with --page: the last day")
    parser.add_argument("--reason", help="with --end: done (the default), cancelled, changed or wrong")
    parser.add_argument("--dry-run", action="store_true", help="with --forget: only show the matches")
    parser.add_argument("-y", "--yes", action="store_true", help="do not ask before --forget or --erase")
    _add_memory_options(parser)


def _import(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", help="an export from Earmark or another product, or messages: a file, zip or folder")
    parser.add_argument("--learn", action="store_true", help="save what you state in the chats, and their memories")
    parser.add_argument("--person", metavar="ID", help="whose to take, if the files hold several people's")
    parser.add_argument("--no-embed", action="store_true", help="index by keyword only, and embed later")
    parser.add_argument("-y", "--yes", action="store_true", help="do not ask before a model reads for --learn")
    _add_memory_options(parser)


def _export(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", nargs="?", default="-", help="the file to write (default: -, standard output)")
    parser.add_argument("--thread", metavar="NAME_OR_ID", help="one thread, not everything of the user's")
    parser.add_argument("--format", choices=("json", "markdown"), help="default: markdown for a .md path, else json")
    _add_memory_options(parser)


def _users(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="list as JSON")
    _add_database_option(parser)


def _prune(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--older-than", required=True, type=_age, metavar="AGE", help="such as 12h, 90d or 8w")
    parser.add_argument("--dry-run", action="store_true", help="only count what would go")
    parser.add_argument("-y", "--yes", action="store_true", help="do not ask first")
    _add_database_option(parser)


def _age(text: str) -> timedelta:
    if not (found := re.fullmatch(r"(\d{1,6}) ?([hdw]?)", text.strip().lower())):
        raise argparse.ArgumentTypeError("write a number of hours, days or weeks, such as 12h, 90d or 8w")
    return timedelta(**{_UNITS[found[2]]: int(found[1])})


def _backup(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", help="the file to write")
    _add_database_option(parser)
    parser.epilog = "For PostgreSQL, use pg_dump."


def _migrate(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--db", metavar="PATH", help="the SQLite file, which is kept (default: EARMARK_DB)")
    parser.add_argument("--to", metavar="URL", required=True, help="the postgresql:// URL of an empty database")


def _ui(parser: argparse.ArgumentParser) -> None:
    _add_memory_options(parser)
    parser.add_argument("--port", type=int, default=0, help="the port on 127.0.0.1 (default: any free one)")
    parser.add_argument("--no-browser", action="store_true", help="print the address without opening it")


def _mcp(parser: argparse.ArgumentParser) -> None:
    _add_memory_options(parser)
    _add_shared_option(parser)


def _serve(parser: argparse.ArgumentParser) -> None:
    _add_database_option(parser)
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
    parser.add_argument("--port", type=int, default=8321, metavar="N", help="0 takes any free one (default: 8321)")
    parser.add_argument("--workers", type=int, default=1, metavar="N", help="how many processes (default: 1)")
    parser.add_argument("--model", metavar="NAME", help="as for `earmark chat` (default: EARMARK_MODEL)")
    parser.add_argument("--budget", type=int, metavar="TOKENS", help="the most input in one request to the model")
    rate = "the most requests in a minute, for each key, user and worker (default: %(default)s)"
    parser.add_argument("--rate", type=int, default=1200, metavar="N", help=rate)


def _keys(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    add = actions.add_parser("add", help="print a new key, which cannot be shown again")
    whose = add.add_mutually_exclusive_group(required=True)
    whose.add_argument("--user", metavar="ID", help="the one user that it reaches")
    whose.add_argument("--front-end", action="store_true", help="it reaches whichever user each request names")
    add.add_argument("--name", help="a label for the list")
    revoke = actions.add_parser("revoke", help="refuse a key from now on")
    revoke.add_argument("id", metavar="ID", help="the key's id, from the list")
    for each in (add, actions.add_parser("list", help="list the keys' ids"), revoke):
        _add_database_option(each)


SUBCOMMANDS = {
    "chat": Subcommand("talk to the agent", _chat, "chat.repl:chat"),
    "demo": Subcommand("run the scenarios that show each tier of memory", _demo, "commands.demo:demo"),
    "threads": Subcommand(
        "list threads, or show, name, undo, fork or delete one", _threads, "commands.threads:threads"
    ),
    "tasks": Subcommand("list the tasks that are not finished", _tasks, "commands.threads:tasks"),
    "memory": Subcommand("list what is remembered, or forget it", _memory, "commands.memory:memory"),
    "import": Subcommand(
        "add Earmark's or another product's export, or plain message files", _import, "commands.transfer:import_"
    ),
    "export": Subcommand("write a user's memory or one thread to a file", _export, "commands.transfer:export"),
    "users": Subcommand("list the users and their projects", _users, "commands.database:users"),
    "prune": Subcommand(
        "delete every user's idle threads, and keep what they taught", _prune, "commands.database:prune"
    ),
    "backup": Subcommand("copy a SQLite database, even while it is in use", _backup, "commands.database:backup"),
    "migrate": Subcommand("copy a whole SQLite database to PostgreSQL", _migrate, "commands.database:migrate"),
    "ui": Subcommand("open a local page to see and correct the memory, and read receipts", _ui, "commands.servers:ui"),
    "mcp": Subcommand("serve the memory to an MCP client over stdio", _mcp, "commands.servers:mcp"),
    "serve": Subcommand(
        "serve an OpenAI-compatible endpoint, a REST API and MCP over HTTP", _serve, "commands.servers:serve"
    ),
    "keys": Subcommand("add, list or revoke the server's keys", _keys, "commands.servers:keys"),
}
