"""Locks on files, which the system frees when their process dies."""

import os
import sys
from pathlib import Path

from filelock import FileLock, Timeout

from earmark.errors import StorageError
from earmark.stores.locks.leases import Lock
from earmark.stores.locks.process_forks import ForkAware, no_fork


class _Flock(ForkAware):
    def __init__(self, path: Path, *, keep_file: bool) -> None:
        self._path, self._keep_file = path, keep_file
        self._descriptor: int | None = None
        self.watch_forks()

    def take(self) -> bool:
        import fcntl

        with no_fork():
            self._descriptor = descriptor = os.open(self._path, os.O_CREAT | os.O_WRONLY, 0o600)
        won = False
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # The last holder may have removed this file after it was opened here.
            won = os.path.samestat(os.fstat(descriptor), self._path.stat())
        except (BlockingIOError, FileNotFoundError):
            pass
        finally:
            if not won:
                self._close()
        return won

    def release(self) -> None:
        if self._descriptor is not None:
            try:
                if not self._keep_file:
                    self._path.unlink(missing_ok=True)
            finally:
                self._close()

    def _close(self) -> None:
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            os.close(descriptor)

    def in_child(self) -> None:
        """The child's copy would keep the lock after the parent's death."""
        self._close()


def try_file_lock(path: Path, *, keep_file: bool = False) -> Lock | None:
    """One is taken on every turn, so POSIX gets plain flock: it is far cheaper, and its file can be removed."""
    try:
        if sys.platform == "win32":
            return try_portable_lock(path)
        lock = _Flock(path, keep_file=keep_file)
        return lock if lock.take() else None
    except OSError as error:
        raise StorageError(f"cannot take a lock in {path.parent}: {error.strerror}") from error


def try_portable_lock(path: Path) -> Lock | None:
    lock = FileLock(path, thread_local=False, mode=0o600)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        return None
    return lock
