"""What keeps a SQLite file whole, and its answered turns on the disk."""

import os
import sqlite3
from functools import partial

import pytest

from earmark import Memory, build_graph
from earmark.stores.sqlite.file_locks import try_file_lock
from talk import Talk, build_agent


@pytest.mark.parametrize("build", [build_graph, build_agent])
def test_a_turn_syncs_the_wal_once_after_its_reply_and_a_forget_after_its_removal(tmp_path, monkeypatch, build):
    def fsync(descriptor):
        assert os.path.samestat(os.fstat(descriptor), (tmp_path / "m.db-wal").stat())
        synced.append(chat.texts())

    with Memory.open(tmp_path / "m.db", embeddings=None) as memory:
        chat, synced = Talk(memory, build=build), []
        monkeypatch.setattr(os, "fsync", fsync)
        chat.say("Off to Quixbarrow.")
        assert synced == [["Off to Quixbarrow.", "Noted."]]
        chat.user.forget("Quixbarrow")
        assert synced[1:] == [["Off to [forgotten].", "Noted."]]


def test_no_other_process_can_write_until_a_commit_and_its_checkpoint_are_over(tmp_path, monkeypatch):
    class Watched(sqlite3.Connection):
        """SQLite checkpoints inside the call that commits, so the lock must still be held when that returns."""

        def commit(self):
            super().commit()
            if self.total_changes != getattr(self, "changes", 0):
                look("commit")
            self.changes = self.total_changes

        def execute(self, statement, *parameters):
            cursor = super().execute(statement, *parameters)
            if statement.startswith(("VACUUM", "PRAGMA wal_checkpoint", "COMMIT")):
                look(statement)
                self.changes = self.total_changes
            return cursor

    def look(what):
        if lock := try_file_lock(tmp_path / "m.db-locks" / "writer"):
            lock.release()
        seen.add((what, "free" if lock else "held"))

    seen = set()
    Memory.open(tmp_path / "m.db", embeddings=None).close()
    monkeypatch.setattr(sqlite3, "connect", partial(sqlite3.connect, factory=Watched))
    with Memory.open(tmp_path / "m.db", embeddings=None) as memory:
        seen.clear()
        Talk(memory).say("Off to Quixbarrow.")
        memory.store.put(("notes",), "key", {"a": 1})
        memory.user("ana").forget("Quixbarrow")
    assert seen == {(what, "held") for what in ("commit", "COMMIT", "VACUUM", "PRAGMA wal_checkpoint(TRUNCATE)")}
