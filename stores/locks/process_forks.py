"""`os.fork` copies connections and locks into the child, where using or even keeping them would harm the parent."""

import os
import threading
from functools import cache
from weakref import WeakSet


class ForkAware:
    """Subclasses call `watch_forks` once they are set up."""

    def watch_forks(self) -> None:
        with _registry().mutex:
            _registry().watching.add(self)

    def before_fork(self) -> None:
        pass

    def in_parent(self) -> None:
        pass

    def in_child(self) -> None:
        pass


class _Registry:
    def __init__(self) -> None:
        self.mutex = threading.Lock()  # Held throughout a fork.
        self.watching = WeakSet[ForkAware]()
        self._forking: list[ForkAware] = []

    def before(self) -> None:
        self.mutex.acquire()
        self._forking = [*self.watching]
        for each in self._forking:
            each.before_fork()

    def after(self, *, child: bool) -> None:
        try:
            while self._forking:
                each = self._forking.pop()
                each.in_child() if child else each.in_parent()
        finally:
            self.mutex.release()


@cache
def _registry() -> _Registry:
    registry = _Registry()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(
            before=registry.before,
            after_in_parent=lambda: registry.after(child=False),
            after_in_child=lambda: registry.after(child=True),
        )
    return registry


def no_fork() -> threading.Lock:
    """Hold this while opening or closing a descriptor that a child must drop."""
    return _registry().mutex


def drop_descriptor(descriptor: int) -> None:
    """Let go of the child's copy of a file or socket. The number stays taken, since its owner may yet close it."""
    blank = os.open(os.devnull, os.O_RDWR)
    os.dup2(blank, descriptor, inheritable=False)
    os.close(blank)
