"""The token budget, and how a request shares it out."""

from dataclasses import dataclass

from earmark.errors import BudgetError, UsageError

MIN_ROOM = 160  # What a request needs beyond its fixed parts: the date, the tags of its notes, and a clipped message.
_LEAST_DEFAULT, _MOST_DEFAULT = 8000, 64_000


@dataclass(frozen=True)
class Budget:
    """`tokens` caps the whole input of every request. `max_messages` counts earlier turns' messages.

    Without `tokens`, the cap is a quarter of the model's known window, from 8,000 to 64,000.
    """

    tokens: int | None = None
    max_messages: int | None = None
    summarize: bool = True

    def __post_init__(self) -> None:
        if self.tokens is not None and (type(self.tokens) is not int or self.tokens < 1):
            raise UsageError(f"a budget's tokens must be a whole number above 0, not {self.tokens!r}")
        if self.max_messages is not None and (type(self.max_messages) is not int or self.max_messages < 0):
            raise UsageError(f"max_messages must be None or a whole number from 0, not {self.max_messages!r}")


def ceiling(tokens: int | None, window: int | None) -> int:
    """The most that a request may take, given the budget's tokens and the model's window, if either is known."""
    tokens = tokens or min(max((window or 0) // 4, _LEAST_DEFAULT), _MOST_DEFAULT)
    return min(tokens, window or tokens)


def check_fits(limit: int, fixed: dict[str, int]) -> None:
    needed = sum(fixed.values()) + MIN_ROOM
    if needed > limit:
        parts = ", ".join(f"{name} {size}" for name, size in fixed.items() if size)
        raise BudgetError(
            f"a budget of {limit} tokens is too small: at least {needed} are needed ({parts}, and {MIN_ROOM} for a"
            " message); raise the budget or shorten these"
        )


class Room:
    """What is left of a request. Each part may take a share of it, so the window always gets some."""

    def __init__(self, limit: int, fixed: dict[str, int]) -> None:
        check_fits(limit, fixed)
        self.left = limit - sum(fixed.values())

    def share(self, fraction: float) -> int:
        return int(max(0, self.left - MIN_ROOM) * fraction)

    def take(self, tokens: int) -> int:
        self.left -= tokens
        return tokens


def usable(window: int) -> int:
    """The part of a model's context window that the input may fill; the rest is for the reply."""
    return window - min(1024, window // 4)


def shrunk(sent: int, stated_window: int) -> int:
    """The next limit to try, after a provider refused `sent` tokens. It may not have stated its window."""
    if stated_window and usable(stated_window) < sent:
        return usable(stated_window)
    return int(sent * 0.7)
