"""Removing things for good: show what would go, ask, and report what went."""

import warnings
from collections.abc import Callable

from earmark.cli.answers import Lines
from earmark.cli.terminal import notice, one_line, show
from earmark.errors import UsageError
from earmark.history.forgetting import Removed
from earmark.user import UserMemory


def _by_place(result: Removed) -> str:
    return ", ".join(f"{place.replace('_', ' ')} {count:,}" for place, count in result.items())


def require_consent(question: str, *, yes: bool) -> None:
    if not (yes or Lines().confirm(question)):
        raise UsageError("nothing was changed: answer yes, or pass --yes")


def show_matches(user: UserMemory, text: str) -> bool:
    """Return whether there are any."""
    found = user.forget(text, dry_run=True)
    show(f"Found in: {_by_place(found)}" if found else "No match.")
    for place, words in found.matches:
        show(f"  {place}: {one_line(words)}")
    return bool(found)


def remove(action: Callable[[], Removed]) -> bool:
    """Return whether the disk is clean of it too."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # It repeats `remaining`.
        result = action()
    if result:
        show(f"Removed: {_by_place(result)}")
    if result.remaining:
        notice(f"Not yet wiped: {one_line(result.remaining)}")
    return not result.remaining
