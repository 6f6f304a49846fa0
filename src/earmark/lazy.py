"""A cached property that may wait, as for the database."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar, cast

T = TypeVar("T")


class cached_property(Generic[T]):
    """On Python 3.11, functools' has one lock for all instances of a class.

    A thread that held it while waiting for a database lock would deadlock with that lock's holder.
    """

    def __init__(self, work_out: Callable[[Any], T]) -> None:
        self._work_out = work_out

    def __get__(self, instance: object, owner: type | None = None) -> T:
        if instance is None:  # It was looked up on the class.
            return cast(T, self)
        value = vars(instance)[self._work_out.__name__] = self._work_out(instance)
        return value
