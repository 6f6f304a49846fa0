"""A cache for what is worked out from the same text again and again."""

from collections.abc import Callable
from functools import wraps
from typing import TypeVar

T = TypeVar("T")
Text = TypeVar("Text", bound=str | bytes)

_MOST = 20_000


def remembered(work_out: Callable[[Text], T]) -> Callable[[Text], T]:
    """Unlike `lru_cache`, it goes by length and hash, so that no text is kept alive."""
    results: dict[tuple[int, int], T] = {}

    @wraps(work_out)
    def look_up(text: Text) -> T:
        if (result := results.get(key := (len(text), hash(text)))) is None:
            if len(results) >= _MOST:
                results.clear()
            result = results[key] = work_out(text)
        return result

    return look_up
