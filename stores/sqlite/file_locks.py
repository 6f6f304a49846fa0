"""Locks on files, which the system frees when their process dies."""

import os
import sys
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock, Timeout


class FileLease:
    def __init__(self, release: Callable[[], None]) -> None:
        self._release = release

    def check(self) -> None:
        """A file lock cannot be lost while its process lives."""

    def release(self) -> None:
        self._release()


def try_file_lock(path: Path) -> FileLease | None:
    """One is taken on every turn, so POSIX gets plain flock: it is far cheaper, and its file can be removed."""
    if sys.platform == "win32":
        return try_portable_lock(path)
    import fcntl

    descriptor = os.open(path, os.O_CREAT | os.O_WRONLY, 0o600)

    def release() -> None:
        try:
            path.unlink(missing_ok=True)
            fcntl.flock(descriptor, fcntl.LOCK_UN)  # Closing is not enough if a forked child has a copy.
        finally:
            os.close(descriptor)

    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        # The last holder may have removed this file after it was opened here.
        if os.path.samestat(os.fstat(descriptor), path.stat()):
            return FileLease(release)
    except (BlockingIOError, FileNotFoundError):
        pass
    except BaseException:
        os.close(descriptor)
        raise
    os.close(descriptor)
    return None


def try_portable_lock(path: Path) -> FileLease | None:
    lock = FileLock(path, thread_local=False, mode=0o600)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        return None
    return FileLease(lock.release)
