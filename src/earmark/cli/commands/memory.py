"""`earmark memory`: see and change what is remembered across threads."""

import argparse
import sys
from typing import TYPE_CHECKING

from earmark.cli.removal import remove, require_consent, show_matches
from earmark.cli.settings import add_memory_options, open_user
from earmark.cli.terminal import one_line, show
from earmark.errors import UsageError

if TYPE_CHECKING:
    from earmark.user import UserMemory

_TOO_SMALL = "--consolidate needs a strong model, not the small local one: give --model, or set EARMARK_MODEL"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--history", action="store_true", help="also list what was replaced or ended")
    parser.add_argument("--at", metavar="DATE", help="list what was known at a local date or time")
    parser.add_argument("--json", action="store_true", help="list as JSON")
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--remove", metavar="ID", help="delete one fact and its history")
    action.add_argument("--forget", metavar="TEXT", help="remove a text from everywhere, after showing the matches")
    action.add_argument("--erase", action="store_true", help="delete everything of this user's")
    action.add_argument("--reindex", action="store_true", help="embed every user's messages again")
    action.add_argument("--consolidate", action="store_true", help="have a strong model tidy the facts from new turns")
    parser.add_argument("--model", help="with --consolidate: the model to ask (default: EARMARK_MODEL)")
    parser.add_argument("--dry-run", action="store_true", help="with --forget: only show the matches")
    parser.add_argument("-y", "--yes", action="store_true", help="do not ask before --forget or --erase")
    add_memory_options(parser)


def run(args: argparse.Namespace) -> int:
    acting = args.remove is not None or args.forget is not None or args.erase or args.reindex or args.consolidate
    if args.model is not None and not args.consolidate:
        raise UsageError("--model goes only with --consolidate")
    if args.dry_run and args.forget is None:
        raise UsageError("--dry-run goes only with --forget")
    if acting and (args.history or args.json or args.at is not None):
        raise UsageError("--history, --at and --json are for listing: leave them out")
    with open_user(args) as (memory, user):
        if args.forget is not None:
            return _forget(user, args)
        if args.erase:
            whose = f"user {user.id!r}" if args.project is None else f"project {args.project!r} of user {user.id!r}"
            require_consent(f"Delete every thread, fact and preference of {whose}?", yes=args.yes)
            clean = remove(user.erase)
            show(f"Erased {whose}.")
            return 0 if clean else 1
        if args.remove is not None:
            user.remove_fact(args.remove)
            show("Removed the fact. The messages that it came from stay; --forget reaches those.")
        elif args.consolidate:
            _consolidate(user, args.model)
        elif args.reindex:
            memory.reindex(_progress if sys.stderr.isatty() else None)
            show("Reindexed.")
        else:
            _list(user, args)
    return 0


def _consolidate(user: "UserMemory", name: str | None) -> None:
    from earmark.models.chat.choose import is_model_configured, open_model

    if not is_model_configured(name):
        raise UsageError(_TOO_SMALL)  # Before the small local model is downloaded for nothing.
    with open_model(name) as model:
        if model.small:
            raise UsageError(_TOO_SMALL)
        done = user.consolidate(model.chat)
    for label, texts in (("Saved", done.saved), ("No longer current", done.ended)):
        for text in texts:
            show(f"{label}: {one_line(text, 200)}")
    refused = f" The gate refused {len(done.refused)} of its proposals." if done.refused else ""
    show(f"Turns read: {done.turns}. Model calls: {done.calls}.{refused}" if done.turns else "Nothing is new.")


def _forget(user: "UserMemory", args: argparse.Namespace) -> int:
    found = show_matches(user, args.forget)
    if args.dry_run:
        return 0
    if found:
        where = "everywhere" if args.project is None else "in this project"
        require_consent(f"Forget it {where}? This cannot be undone.", yes=args.yes)
    # Also with no match, to finish wiping the disk after an earlier run that could not.
    return 0 if remove(lambda: user.forget(args.forget)) else 1


def _list(user: "UserMemory", args: argparse.Namespace) -> None:
    from earmark.cli import listings
    from earmark.types import Fact

    at = None if args.at is None else listings.moment(args.at)
    records = listings.selected(user.history(), at, history=args.history)
    if args.json:
        facts = [each for each in records if isinstance(each, Fact)]
        show(
            listings.as_json({"preferences": [each for each in records if not isinstance(each, Fact)], "facts": facts})
        )
    else:
        show(listings.memory_text(records, user.threads()))


def _progress(done: int, total: int) -> None:
    print(f"\rEmbedded {done:,} of {total:,} passages", end="\n" if done == total else "", file=sys.stderr, flush=True)
