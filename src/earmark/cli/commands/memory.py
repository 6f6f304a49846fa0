"""`earmark memory`: see and change what is remembered across threads."""

import argparse
from functools import partial

from earmark.cli import listings, pages
from earmark.cli.opening import open_user
from earmark.cli.removal import remove, require_consent, show_matches
from earmark.cli.terminal import counted, notice, one_line, progress_line, show
from earmark.errors import UsageError
from earmark.learning import timing
from earmark.memory import database_of
from earmark.models.chat.choose import is_model_configured, open_model
from earmark.types import Fact
from earmark.user import UserMemory, owner_of

_TOO_SMALL = "--consolidate needs a strong model, not the small local one: give --model, or set EARMARK_MODEL"
_ACTIONS = ("pages", "page", "end", "learning", "flush", "remove", "forget", "erase", "reindex", "consolidate")
_GOES_WITH = {
    "model": ("consolidate", "flush"),
    "dry_run": ("forget",),
    "reason": ("end",),
    "since": ("page",),
    "until": ("page",),
}


def memory(args: argparse.Namespace) -> int:
    chosen = {name for name, value in vars(args).items() if value is not None and value is not False}
    for option, actions in _GOES_WITH.items():
        if option in chosen and chosen.isdisjoint(actions):
            raise UsageError(f"--{option.replace('_', '-')} goes only with --{' or --'.join(actions)}")
    if not (chosen.isdisjoint(_ACTIONS) or chosen.isdisjoint(("history", "at", "json"))):
        raise UsageError("--history, --at and --json are for listing: leave them out")
    with open_user(args, to_learn=args.flush) as (memory, user):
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
            with progress_line() as progress:
                memory.reindex(partial(progress, "embedding"))
            show("Reindexed.")
        elif args.flush:
            timing.read_now(database_of(memory), owner_of(user), everything=True)
            show(pages.learning_text(user.learning()))
        elif args.end is not None:
            show(pages.end_fact(user, args.end, args.reason or "done"))
        elif args.learning:
            show(pages.learning_text(user.learning()))
        else:
            _list(user, args)
            if (status := user.learning()).waiting:
                notice(f"Not yet read: {counted(status.waiting, 'message')}, as {status.why}. --flush tries now.")
    return 0


def _consolidate(user: UserMemory, name: str | None) -> None:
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


def _forget(user: UserMemory, args: argparse.Namespace) -> int:
    found = show_matches(user, args.forget)
    if args.dry_run:
        return 0
    if found:
        where = "everywhere" if args.project is None else "in this project"
        require_consent(f"Forget it {where}? This cannot be undone.", yes=args.yes)
    # Also with no match, to finish wiping the disk after an earlier run that could not.
    return 0 if remove(lambda: user.forget(args.forget)) else 1


def _list(user: UserMemory, args: argparse.Namespace) -> None:
    if args.pages or args.page is not None:
        period = (None if each is None else pages.day(each) for each in (args.since, args.until))
        show(pages.pages_text(user) if args.pages else pages.page_text(user, args.page, *period))
        return
    at = None if args.at is None else listings.moment(args.at)
    records = listings.selected(user.history(), at, history=args.history)
    if args.json:
        facts = [each for each in records if isinstance(each, Fact)]
        preferences = [each for each in records if not isinstance(each, Fact)]
        show(listings.as_json({"preferences": preferences, "facts": facts}))
    else:
        show(listings.memory_text(records, user.threads()))
