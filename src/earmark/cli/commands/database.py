"""The commands on a whole database: `users`, `prune`, `backup` and `migrate`."""

import argparse
import json
from datetime import timedelta
from functools import partial

from earmark.cli.opening import open_existing
from earmark.cli.removal import remove, require_consent
from earmark.cli.terminal import counted, notice, one_line, progress_line, show
from earmark.history.forgetting import Removed
from earmark.memory import Memory, database_of
from earmark.stores import owners
from earmark.stores.location import move_to_postgres


def users(args: argparse.Namespace) -> int:
    with open_existing(args) as memory, database_of(memory).backend.read() as sql:
        by_user = owners.projects_by_user(sql)
    if args.json:
        show(json.dumps([{"id": user, "projects": projects} for user, projects in by_user.items()], indent=2))
        return 0
    lines = [user + (f" (projects: {', '.join(projects)})" if projects else "") for user, projects in by_user.items()]
    show("\n".join(map(one_line, lines)) or "No users yet.")
    return 0


def prune(args: argparse.Namespace) -> int:
    with open_existing(args) as memory:
        idle = memory.prune(older_than=args.older_than, dry_run=True)
        show(f"Idle: {counted(idle['threads'], 'thread')}, with {counted(idle['messages'], 'message')}.")
        if args.dry_run:
            return 0
        if idle:
            require_consent("Delete them? The facts and preferences that they taught stay.", yes=args.yes)
        return 0 if remove(partial(_prune, memory, args.older_than)) else 1


def _prune(memory: Memory, older_than: timedelta) -> Removed:
    with progress_line() as progress:
        return memory.prune(older_than, progress=partial(progress, "pruning"))


def backup(args: argparse.Namespace) -> int:
    with open_existing(args) as memory:
        memory.backup(args.path)
    notice(one_line(f"Wrote {args.path}"))
    return 0


def migrate(args: argparse.Namespace) -> int:
    counts, left = move_to_postgres(args.db, args.to)
    for table, count in counts.items():
        print(f"{count:>12,}  {table}")
    if left:
        notice(one_line(f"earmark: warning: these tables are not Earmark's, and were not moved: {', '.join(left)}"))
    print("Every count matches the file's. Set EARMARK_DB to the URL to use the new database.")
    return 0
