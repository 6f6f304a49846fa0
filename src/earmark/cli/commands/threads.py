"""`earmark threads` and `earmark tasks`."""

import argparse
from dataclasses import asdict

from earmark.cli import listings
from earmark.cli.opening import open_user
from earmark.cli.removal import remove, require_consent
from earmark.cli.terminal import counted, one_line, show
from earmark.errors import UsageError
from earmark.text.messages import calls_of, role_of, text_of
from earmark.types import Thread
from earmark.user import UserMemory


def threads(args: argparse.Namespace) -> int:
    if args.thread is None and (args.name is not None or args.undo or args.fork or args.delete):
        raise UsageError("say which thread: earmark threads lists their names and ids")
    with open_user(args) as (_, user):
        if args.thread is None:
            show((listings.as_json if args.json else listings.thread_table)(user.threads()))
            return 0
        return _act(user, listings.find_thread(user, args.thread), args)


def _act(user: UserMemory, thread: Thread, args: argparse.Namespace) -> int:
    label = listings.label(thread)
    if args.delete:
        size = counted(thread.messages, "message")
        require_consent(f"Delete thread {label!r}, with its {size} and what they taught?", yes=args.yes)
        return 0 if remove(lambda: user.delete_thread(thread.id)) else 1
    if args.undo:
        require_consent(f"Take back the last turn of thread {label!r}, and what it taught?", yes=args.yes)
        show(f'Took back: "{one_line(text_of(user.undo(thread.id)), 70)}"')
    elif args.fork:
        show(user.fork(thread.id))
    elif args.name is not None:
        user.name_thread(thread.id, args.name)
        show(f"Named {args.name.strip()!r}.")
    elif args.json:
        transcript = [
            {"id": each.id, "role": role_of(each), "content": text_of(each), "tool_calls": calls_of(each)}
            for each in user.transcript(thread.id)
        ]
        show(listings.as_json(asdict(thread) | {"transcript": transcript, "receipts": user.receipts(thread.id)}))
    else:
        show(listings.transcript_text(user.transcript(thread.id)) or "No messages yet.")
    return 0


def tasks(args: argparse.Namespace) -> int:
    with open_user(args) as (_, user):
        found = user.tasks()
        show(listings.as_json(found) if args.json else listings.tasks_text(found, user) or "No unfinished tasks.")
    return 0
