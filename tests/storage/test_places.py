"""The list of places covers the schema, and a table needs only its line there."""

import pytest
from langchain_core.embeddings import DeterministicFakeEmbedding

from earmark import Memory
from earmark.memory import database_of
from earmark.stores import lines, places, threads
from earmark.stores.places import Place
from talk import Talk


def counts(memory):
    backend = database_of(memory).backend
    with backend.read() as sql:
        tables = [each.table for each in places.on(backend)]
        if backend.kind == "sqlite":  # FTS5 keeps no documents to count, only terms.
            sql.run("CREATE VIRTUAL TABLE IF NOT EXISTS temp.terms USING fts5vocab(main, keywords, row)")
            tables[tables.index("keywords")] = "terms"
        return {table: sql.rows(f"SELECT COUNT(*) FROM {table}")[0][0] for table in tables}


def test_every_table_is_listed_with_its_columns(memory):
    backend = database_of(memory).backend
    with backend.write() as sql:
        assert places.unlisted(backend.tables(sql)) == [], "add each of these tables to stores/places.py"
        for place in places.on(backend):
            columns = set(backend.columns(sql, place.table))
            assert columns and columns >= {place.link, *place.words} - {"index"}, place
        sql.run("CREATE TABLE notes (user_id TEXT)")
        assert places.unlisted(backend.tables(sql)) == ["notes"]


def test_erase_leaves_no_row_in_any_place(location):
    with Memory.open(location, embeddings=DeterministicFakeEmbedding(size=8)) as memory:
        chat = Talk(memory)
        chat.say("I live in Leeds. I'm allergic to peanuts. For this conversation, use tables.")
        chat.say("Where do I live?", "other")
        chat.user.fork("t")
        memory.user("ana", project="launch").add_messages("empty", [])
        with database_of(memory).backend.write("ana") as sql:
            lines.add(sql, "ana", "/help")
        assert all(counts(memory)[table] for table in ("messages", "store", "checkpoints", "passages", "typed_lines"))
        chat.user.erase()
        left = counts(memory)
        assert not any(left.values()), left


@pytest.fixture
def notes(memory, monkeypatch):
    """A new table, with two rows in each of two users' threads."""
    place = Place("notes", "thread", words=("note",), forked=True, counted_as="notes")
    monkeypatch.setattr(places, "PLACES", (place, *places.PLACES))
    backend = database_of(memory).backend
    for user in ("ana", "bo"):
        memory.user(user).add_messages(user, [{"role": "user", "content": "Hello"}])
    with backend.write() as sql:
        sql.run("CREATE TABLE notes (thread BIGINT, note TEXT)")
        rows = [(threads.find(sql, user).key, note) for user in ("ana", "bo") for note in ("heron", "mill")]
        sql.many("INSERT INTO notes VALUES (?, ?)", rows)
    return lambda: counts(memory)["notes"]


def test_a_listed_table_is_forked_forgotten_deleted_and_erased(memory, notes):
    ana = memory.user("ana")
    fork = ana.fork("ana")
    assert notes() == 6
    assert ana.forget("Heron", dry_run=True)["notes"] == 2 and notes() == 6
    assert ana.forget("Heron")["notes"] == 2 and notes() == 4
    assert ana.delete_thread(fork)["notes"] == 1 and notes() == 3
    assert ana.erase()["notes"] == 1 and notes() == 2
