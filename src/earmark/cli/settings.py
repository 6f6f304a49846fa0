"""The settings that subcommands share: flags, then the environment, then a `.env` file."""

import argparse
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from earmark.environment import default_user, setting

if TYPE_CHECKING:
    from earmark.memory import Memory
    from earmark.user import UserMemory


def add_database_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--db", metavar="PATH", help="a SQLite file or postgresql:// URL (default: EARMARK_DB)")


def add_memory_options(parser: argparse.ArgumentParser) -> None:
    add_database_option(parser)
    parser.add_argument("--user", metavar="ID", help="whose memory (default: EARMARK_USER, else the login name)")
    parser.add_argument("--project", metavar="NAME", help="work within one of the user's projects")


def add_shared_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--shared", action="append", metavar="NAME", help="also read this shared knowledge")


@contextmanager
def open_user(args: argparse.Namespace) -> Iterator[tuple["Memory", "UserMemory"]]:
    from earmark.memory import Memory

    with Memory.open(args.db) as memory:
        yield memory, memory.user(default_user() if args.user is None else args.user, project=args.project)


@contextmanager
def configured_learner(memory: "Memory", name: str | None = None) -> Iterator[None]:
    """For a command that was asked to learn: the model that the chat would use reads, unless it is a small one."""
    from earmark.memory import database_of
    from earmark.models.chat.choose import is_model_configured, open_model

    with ExitStack() as opened:
        if not setting("EARMARK_LEARNER") and is_model_configured(name):
            database_of(memory).learners.offer(opened.enter_context(open_model(name)).chat)
        yield


def open_existing(args: argparse.Namespace) -> "Memory":
    """For commands on a whole database. A mistyped path must not pass for an empty database."""
    from earmark.memory import Memory
    from earmark.stores.location import check_exists

    check_exists(args.db)
    return Memory.open(args.db, embeddings=None)
