"""Wiping the bytes of deleted rows from the file and its WAL.

It takes a rewrite of the whole file. `secure_delete` is not enough: when SQLite rebalances pages, it leaves copies of
rows in their unused space, and deleting the row later does not find those (docs/benchmarks.md has the trial).
"""

import time

from earmark.errors import EarmarkError
from earmark.stores.sqlite.connections import Connections, SqliteSql
from earmark.stores.sqlite.keywords import Fts5

# Triggers set `wipe_due` whenever a user's text is deleted or overwritten, so no removal is missed, even after a crash.
_NOTE_REMOVAL = "INSERT OR REPLACE INTO settings (key, value) VALUES ('wipe_due', random())"
_MAX_WAIT = 15  # Seconds to wait for readers that still use the WAL.
_ATTEMPT_MS = 200  # Writers wait while one attempt does.


def wipe(connections: Connections, keywords: Fts5, wait: float, *, removed: bool) -> str | None:
    """Return what may remain and why, or None."""
    try:
        with connections.alone() as connection:
            sql = SqliteSql(connection, connections.path)
            if removed:
                sql.run(_NOTE_REMOVAL)
            if due := sql.rows("SELECT value FROM settings WHERE key = 'wipe_due'"):
                keywords.merge(sql)
                sql.run("VACUUM")
        deadline = time.monotonic() + min(wait, _MAX_WAIT)
        while not _empty_wal(connections):
            if time.monotonic() > deadline:
                return (
                    f"deleted text may remain in {connections.path} and its WAL, because another process or thread is"
                    " in the middle of reading it; run this again once that ends"
                )
            time.sleep(0.05)
        with connections.transaction(write=True) as sql:
            # If the value has changed, something else was removed since the rewrite.
            sql.many("DELETE FROM settings WHERE key = 'wipe_due' AND value = ?", due)
    except EarmarkError as error:
        return f"deleted text may remain in unused parts of the file ({error}); run this again to wipe it"
    return None


def _empty_wal(connections: Connections) -> bool:
    """It fails at once while another connection is checkpointing, as any may after a commit."""
    with connections.alone() as connection:
        [(usual,)] = connection.execute("PRAGMA busy_timeout")
        connection.execute(f"PRAGMA busy_timeout = {_ATTEMPT_MS}")
        try:
            [(busy, _, _)] = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        finally:
            connection.execute(f"PRAGMA busy_timeout = {usual}")
    return not busy
