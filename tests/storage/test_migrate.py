"""Moving a SQLite database to PostgreSQL."""

import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import dataclass
from typing import Any, TypedDict

import pytest
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.tools import tool
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt

from earmark import Memory
from earmark.cli.main import main
from earmark.errors import StorageError, UsageError
from earmark.memory import database_of
from earmark.stores import lines
from earmark.stores.location import move_to_postgres
from earmark.testing import tool_call
from postgres_server import execute
from talk import Talk, config

EMBEDDINGS = DeterministicFakeEmbedding(size=32)


@tool
def refund() -> str:
    """Refund, once approved."""
    return f"refund: {interrupt('Approve?')}"


def talk_on(memory):
    def respond(messages):
        return tool_call("refund") if messages[-1].text.endswith("Refund it.") else "Noted."

    return Talk(memory, respond, tools=[refund])


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "old.db"
    with Memory.open(path, embeddings=EMBEDDINGS) as memory:
        talk = talk_on(memory)
        talk.say("My name is Ana. I prefer tables. The heron\0 stood by the mill.")
        talk.chatter(2)
        talk.say("Refund it.", "paused")
        talk.user.add_messages("long", [{"role": "assistant", "content": f"note {n}"} for n in range(600)])
        talk.say("The gate code is 4711.", "bo's", "bo")
        talk.say("Soon gone.", "gone", "cy")
        memory.user("cy").erase()
        memory.store.put(("app", "é"), "key", {"list": [1, 2.5, None], "path": "C:\\u0000"})
        with database_of(memory).backend.write("ana") as sql:
            lines.add(sql, "ana", "typed")
    return path


def contents(location):
    with Memory.open(location, embeddings=EMBEDDINGS) as memory:
        ana, item = memory.user("ana"), memory.store.get(("app", "é"), "key")
        return {
            "transcripts": [(thread, ana.transcript(thread.id)) for thread in ana.threads()],
            "memory": (ana.facts(), ana.preferences()),
            "recall": [memory.user(user).recall("heron gate", limit=1) for user in ("ana", "bo")],
            "checkpoints": sorted(memory.checkpointer.list(None), key=lambda each: each.checkpoint["id"]),
            "item": (item.value, item.created_at.timetuple()[:6]),
        }


def test_everything_moves_and_work_goes_on(file, postgres_url, capsys):
    before = contents(file)
    assert main(["migrate", "--db", str(file), "--to", postgres_url]) == 0
    assert "610  messages" in capsys.readouterr().out
    assert contents(postgres_url) == before == contents(file)
    assert execute(postgres_url, "SELECT COUNT(*) > 600 FROM passage_vectors") == [(True,)]
    with Memory.open(postgres_url, embeddings=None) as memory:
        talk = talk_on(memory)
        assert "heron" in talk.user.recall("mill")[0].text
        assert talk.graph.invoke(Command(resume="yes"), config("paused"))["messages"][-2].text == "refund: yes"
        talk.say("Hello", "new", "di")
        assert talk.user.forget("heron")["messages"] == 1
        with database_of(memory).backend.write("ana") as sql:
            lines.add(sql, "ana", "more")
            assert [*lines.of_user(sql, "ana").values()] == ["typed", "more"]
    assert execute(postgres_url, "SELECT key FROM search_owners WHERE user_id = 'di'") == [(4,)]


@dataclass
class Order:
    number: int


class Anything(TypedDict):
    value: Any


def test_an_applications_objects_move_without_their_classes(tmp_path, postgres_url):
    builder = StateGraph(Anything).add_node("same", lambda state: state).add_edge(START, "same")
    value = {1: Order(7), "raw": b"\0", "set": {2}}
    with Memory.open(tmp_path / "old.db", embeddings=None) as memory:
        builder.compile(memory.checkpointer).invoke({"value": value}, config())
    script = "import sys; from earmark.cli.main import main; sys.exit(main())"
    subprocess.run(
        [sys.executable, "-c", script, "migrate", "--db", tmp_path / "old.db", "--to", postgres_url], check=True
    )
    with Memory.open(postgres_url, embeddings=None) as memory:
        assert builder.compile(memory.checkpointer).get_state(config()).values == {"value": value}


def test_a_target_in_use_is_refused(file, postgres_url):
    with Memory.open(postgres_url, embeddings=None) as memory:
        memory.user("zed").remember("I keep bees")
    with pytest.raises(UsageError, match="not empty"):
        move_to_postgres(file, postgres_url)
    assert execute(postgres_url, "SELECT (SELECT COUNT(*) FROM facts), COUNT(*) FROM messages") == [(1, 0)]


def test_a_failure_moves_nothing_and_other_tables_are_named(file, postgres_url):
    with Memory.open(file, embeddings=None) as memory, closing(sqlite3.connect(file)) as connection:
        connection.execute("CREATE TABLE theirs (x)")
        memory.store.put(("app",), "odd", {"text": "a\0b"})
        with pytest.raises(StorageError, match="'odd' in 'app' holds a NUL"):
            move_to_postgres(file, postgres_url)
        assert execute(postgres_url, "SELECT COUNT(*) FROM messages") == [(0,)]
        memory.store.delete(("app",), "odd")
    counts, left = move_to_postgres(file, postgres_url)
    assert (counts["messages"], left) == (610, ["theirs"])


def test_counts_that_differ_move_nothing(file, postgres_url):
    execute(postgres_url, "CREATE RULE lossy AS ON INSERT TO receipts DO INSTEAD NOTHING")
    with pytest.raises(StorageError, match="receipts would have 0 rows"):
        move_to_postgres(file, postgres_url)
    assert execute(postgres_url, "SELECT COUNT(*) FROM messages") == [(0,)]


def test_wrong_arguments_create_nothing(tmp_path):
    url = "postgresql://127.0.0.1/unused"
    for source, target, message in [
        (tmp_path / "missing.db", url, "there is no database"),
        (url, url, "needs a SQLite file"),
        (tmp_path / "missing.db", str(tmp_path / "other.db"), "must be a URL"),
    ]:
        with pytest.raises(UsageError, match=message):
            move_to_postgres(source, target)
    assert not list(tmp_path.iterdir())
