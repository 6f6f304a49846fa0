"""What only PostgreSQL has. The contract that it shares with SQLite is in every test that uses `location`."""

import asyncio
import logging
import math
import socket
import subprocess
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any, TypedDict

import psycopg
import pytest
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.tools import tool
from langgraph.graph import START, StateGraph

from earmark import Budget, Memory
from earmark.errors import AccessError, BusyError, EarmarkError, StorageError
from earmark.memory import database_of
from earmark.search.index.vectors import VectorIndex
from earmark.stores.index import passages, vectors
from earmark.stores.location import open_backend
from earmark.testing import tool_call
from postgres_server import PostgresServer, execute
from talk import Talk, config, said

SECRET = "hunter2hunter2"


def opened(url, **options):
    return Memory.open(url, **{"embeddings": None, **options})


@pytest.fixture
def pg(postgres_url):
    with opened(postgres_url) as memory:
        yield memory


@pytest.fixture(scope="module")
def restartable(postgres_binaries):
    with PostgresServer(postgres_binaries) as server:
        yield server


def together(*jobs):
    barrier = threading.Barrier(len(jobs))

    def run(job):
        barrier.wait(60)
        return job()

    with ThreadPoolExecutor(len(jobs)) as pool:
        return list(pool.map(run, jobs))


def test_workers_that_start_together_migrate_once(postgres_server):
    url = postgres_server.url(postgres_server.create())

    def start(number):
        with opened(url) as memory:
            memory.user(number).remember("I keep bees")

    together(*(lambda number=number: start(number) for number in range(6)))
    assert execute(url, "SELECT COUNT(*) FROM facts") == [(6,)]
    assert execute(url, "SELECT COUNT(*) FROM pg_index WHERE NOT indisvalid") == [(0,)]


def test_a_newer_schema_is_refused(postgres_url):
    execute(postgres_url, "INSERT INTO earmark_migrations VALUES ('from the future')")
    with pytest.raises(StorageError, match="newer Earmark"):
        opened(postgres_url)


def test_another_programs_tables_are_left_alone_and_a_schema_avoids_them(postgres_server):
    url = postgres_server.url(postgres_server.create())
    execute(url, "CREATE TABLE messages (theirs TEXT); CREATE SCHEMA agent")
    with pytest.raises(StorageError, match="another program's"):
        opened(url)
    with opened(f"{url}?options=-csearch_path%3Dagent,public") as memory:
        Talk(memory).say("Hello")
    assert execute(url, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'") == [("messages",)]
    assert execute(url, "SELECT COUNT(*) FROM agent.messages") == [(2,)]


def test_two_workers_on_one_thread_take_turns(postgres_url):
    with opened(postgres_url) as one, opened(postgres_url) as other:
        talks = [Talk(memory, lambda messages: f"re {said(messages)}") for memory in (one, other)]
        together(*(lambda n=n: talks[n % 2].graph.invoke({"messages": [f"m{n}"]}, config()) for n in range(6)))
        texts = talks[0].texts()
    assert sorted(texts[::2]) == [f"m{n}" for n in range(6)]
    assert texts[1::2] == [f"re {text}" for text in texts[::2]]


def test_a_lock_excludes_this_process_too(postgres_url):
    with closing(open_backend(postgres_url, 1)) as one, closing(open_backend(postgres_url, 1)) as other:
        lease = one.try_lock("a")
        assert one.try_lock("a") is None
        assert other.try_lock("a") is None
        assert other.try_lock("b")
        lease.release()
        assert other.try_lock("a")


def test_a_dead_workers_lock_is_freed(postgres_url):
    script = (
        "import sys; from earmark.stores.location import open_backend\n"
        "from earmark.stores.locks.thread_locks import Locks\n"
        "with Locks(open_backend(input(), 5), 5).hold('t'): print('held', flush=True); input()"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as worker:
        worker.stdin.write(f"{postgres_url}\n".encode())
        worker.stdin.flush()
        assert worker.stdout.readline() == b"held\n"
        with opened(postgres_url, wait=0.1) as impatient, pytest.raises(BusyError):
            Talk(impatient).say("Hello")
        worker.kill()
    with opened(postgres_url) as memory:
        assert Talk(memory).say("Hello")["messages"][-1].text == "Noted."


def test_more_turns_than_connections(postgres_url):
    everyone_waits_for_the_model = threading.Barrier(10)

    def respond(messages):
        everyone_waits_for_the_model.wait(60)
        return "Noted."

    with opened(f"{postgres_url}?pool_size=1") as memory:
        graph = Talk(memory, respond).graph
        together(*(lambda n=n: graph.invoke({"messages": ["Hello"]}, config(f"t{n}")) for n in range(10)))
        graph = Talk(memory).graph

        async def again():
            await asyncio.gather(*(graph.ainvoke({"messages": ["More"]}, config(f"t{n}")) for n in range(10)))

        asyncio.run(again())
        assert [len(memory.user("ana").transcript(f"t{n}")) for n in range(10)] == [4] * 10
        ours = "application_name = 'earmark' AND datname = current_database()"
        assert execute(postgres_url, f"SELECT COUNT(*) FROM pg_stat_activity WHERE {ours}") == [(2,)]


def test_one_of_two_users_wins_a_new_thread(pg):
    def claim(user, thread):
        try:
            pg.user(user).add_messages(thread, [{"role": "user", "content": user}])
        except AccessError:
            return None
        return user

    for thread in map(str, range(8)):
        [winner] = filter(None, together(*(lambda u=user, t=thread: claim(u, t) for user in ("ana", "bo"))))
        assert [message.text for message in pg.user(winner).transcript(thread)] == [winner]


def test_one_users_writes_take_turns_and_others_do_not_wait(postgres_url):
    with opened(postgres_url) as one, opened(postgres_url, wait=0.2) as other:
        with database_of(one).backend.write("ana") as sql:
            sql.rows("SELECT 1")
            other.user("bo").remember("I keep bees")
            with pytest.raises(BusyError):
                other.user("ana").remember("I keep wasps")
        other.user("ana").remember("I keep ants")
        assert [fact.text for fact in one.user("ana").facts()] == ["I keep ants"]


@pytest.mark.parametrize("mode", ["fast", "immediate"])
def test_a_restart_in_mid_turn(restartable, mode):
    def respond(messages):
        if said(messages) == "second":
            restartable.stop(mode)
            restartable.start()
        return "Noted."

    with opened(restartable.url(restartable.create())) as memory:
        talk = Talk(memory, respond)
        talk.say("first")
        together(*[talk.texts] * 4)  # Leaves several connections in the pool.
        with pytest.raises(StorageError, match=r"lost during this turn.*send the message again"):
            talk.say("second")
        talk.say("third")
        assert together(*[talk.texts] * 4) == [["first", "Noted.", "second", "third", "Noted."]] * 4


def test_while_the_server_is_down_and_after(restartable, caplog):
    caplog.set_level(logging.DEBUG)
    with opened(restartable.url(restartable.create())) as memory:
        talk = Talk(memory)
        talk.say("first")
        restartable.stop()
        try:
            for attempt in (lambda: talk.say("lost"), talk.texts, lambda: memory.store.get(("a",), "b")):
                with pytest.raises(StorageError, match="cannot connect") as caught:
                    attempt()
                assert restartable.password not in everything_shown(caught.value)
        finally:
            restartable.start()
        talk.say("second")
        assert talk.texts() == ["first", "Noted.", "second", "Noted."]
        shown = [memory, memory.store, memory.checkpointer, database_of(memory)]
        assert restartable.password not in f"{caplog.text} {shown!r}"


def everything_shown(error):
    shown = "".join(traceback.format_exception(error))
    while error:
        shown += f"{error!r} {vars(error)!r}"
        error = error.__cause__ or error.__context__
    return shown


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("postgresql://ana:{}@127.0.0.1:{closed}/db", "cannot connect to postgresql://127.0.0.1:.*refused"),
        ("postgresql://127.0.0.1:{closed}/db?password={}", "cannot connect"),
        ("postgresql://earmark:{}@127.0.0.1:{port}/postgres", "password authentication failed"),
        ("postgresql://ana:{}@127.0.0.1:{port}/db?sslmode=sometimes", "sslmode"),
        ("postgresql://ana:x@{}@127.0.0.1:{closed}/db", "percent-encode"),
        ("postgresql://ana:1/{}@127.0.0.1:{closed}/db", "percent-encode"),
        ("postgresql://ana:{}%zz@127.0.0.1:{closed}/db", "percent-encode"),
        ("postgresql://ana:{}/db", "cannot be read"),
        ("postgresql://ana:{}@[::1/db", "cannot be read"),
        ("postgresql://ana:{}@127.0.0.1:{closed}/db?colour=red", "cannot be read"),
        ("postgresql://ana:{}@127.0.0.1:{closed}/db?pool_size=0", "pool_size"),
        ("postgresql:/ana:{}@127.0.0.1/db", "as a URL"),
        ("host=127.0.0.1 password={}", "as a URL"),
        ("postgresql+psycopg://ana:{}@127.0.0.1/db", "postgresql:// URL"),
    ],
)
def test_a_bad_url_never_shows_its_password(url, message, postgres_server, caplog):
    caplog.set_level(logging.DEBUG)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(EarmarkError, match=message) as caught:
            opened(url.format(SECRET, closed=closed.getsockname()[1], port=postgres_server.port))
    assert "\n" not in str(caught.value)
    assert SECRET not in everything_shown(caught.value) + caplog.text


def test_a_server_that_never_answers():
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(StorageError, match="timeout"):
        opened(f"postgresql://127.0.0.1:{silent.getsockname()[1]}/db?connect_timeout=2")


def test_a_read_only_server_reads_and_refuses_writes(pg, postgres_server, postgres_url):
    Talk(pg).say("My dog is called Rex.")
    read_only = "?options=-cdefault_transaction_read_only%3Don"
    with opened(postgres_url + read_only) as memory:
        assert "Rex" in memory.user("ana").recall("dog")[0].text
        with pytest.raises(StorageError, match="read-only: connect to the primary"):
            Talk(memory).say("Hello")
    assert len(Talk(pg).texts()) == 2
    with pytest.raises(StorageError, match="read-only"):
        opened(postgres_server.url(postgres_server.create()) + read_only)


def test_a_closed_memory_says_so_and_leaves_no_threads(postgres_url):
    before = set(threading.enumerate())
    with opened(postgres_url) as memory:
        user = memory.user("ana")
    assert set(threading.enumerate()) <= before
    with pytest.raises(StorageError, match="is closed"):
        user.facts()


def test_a_failed_statement_takes_back_those_sent_with_it(pg):
    backend, insert = database_of(pg).backend, "INSERT INTO settings (key, value) VALUES (?, ?)"
    for midway in (lambda sql: None, lambda sql: sql.rows("SELECT 1")):
        with pytest.raises(StorageError, match="duplicate key"), backend.write() as sql:
            sql.run(insert, "a", "1")
            midway(sql)
            sql.many(insert, [("b", "2"), ("a", "3")])
    with pytest.raises(StorageError, match="nothing was saved"), backend.write() as sql:
        sql.run(insert, "a", "1")
        with pytest.raises(psycopg.Error):
            sql.rows("SELECT 1 / 0")
    with backend.write() as sql:
        sql.many(insert, [(str(number), "x" * 5000) for number in range(1200)])
        assert sql.rows("SELECT key FROM settings WHERE key IN (?,?,?) AND value <> ?", "a", "b", "7", "") == [("7",)]


def test_nul_in_messages_tool_results_summaries_and_facts(pg):
    @tool
    def fetch() -> str:
        """Fetch."""
        return "tool\0result"

    def respond(messages):
        return tool_call("fetch") if messages[-1].type == "human" else "re\0ply"

    talk = Talk(pg, respond, tools=[fetch], budget=Budget(max_messages=4))
    talk.summarizer.respond = lambda messages: "sum\0mary"
    for _ in range(3):
        state = talk.say("My dog is called R\0ex.")
    assert talk.state()["summary"] == state["summary"] != ""
    assert talk.texts()[-2:] == ["tool\0result", "re\0ply"]
    assert talk.state()["messages"] == state["messages"]
    assert talk.user.recall("dog\0")
    talk.user.remember("The path is C:\\u0000 and a\0b")
    assert "The path is C:\\u0000 and a\ufffdb" in [fact.text for fact in talk.user.facts()]


class Anything(TypedDict):
    value: Any


@pytest.mark.parametrize("value", ["a\0b", {"a\0": ["\0"]}, math.inf, 1e22, 7, None, True])
def test_a_checkpoint_keeps_what_jsonb_cannot(pg, value):
    graph = StateGraph(Anything).add_node("same", lambda state: state).add_edge(START, "same").compile(pg.checkpointer)
    graph.invoke({"value": value}, {**config(), "metadata": {"note": "a\0b", "score": math.nan}})
    assert repr(graph.get_state(config()).values["value"]) == repr(value)


def test_pruning_removes_blobs_that_nothing_uses(postgres_url):
    with opened(postgres_url, keep_checkpoints=2) as memory:
        talk, blobs = Talk(memory), []
        talk.say("I prefer tables.")
        for _ in range(3):
            talk.chatter(3)
            blobs += execute(postgres_url, "SELECT COUNT(*) FROM checkpoint_blobs")
        assert blobs[0] == blobs[-1]
        assert talk.state()["preferences"]["format"]["value"] == "table"


def test_erasing_leaves_no_rows(postgres_url):
    with opened(postgres_url, embeddings=DeterministicFakeEmbedding(size=16)) as memory:
        talk = Talk(memory)
        talk.say("My name is Ana. I prefer tables.")
        assert talk.user.recall("name")
        assert talk.user.erase().remaining is None
    tables = {name for (name,) in execute(postgres_url, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'")}
    used = {name for name in tables if execute(postgres_url, f"SELECT 1 FROM {name} LIMIT 1")}
    assert used == {"settings", "earmark_migrations", "checkpoint_migrations", "store_migrations"}


@pytest.fixture
def pgvector(postgres_server):
    if not postgres_server.execute("SELECT 1 FROM pg_available_extensions WHERE name = 'vector'"):
        pytest.skip("this PostgreSQL server has no pgvector")


def fill(memory):
    for thread in ("a", "b"):
        messages = [{"role": ("user", "assistant")[n % 3 > 0], "content": f"note {thread}{n}"} for n in range(30)]
        for user in ("ana", "bo"):
            memory.user(user).add_messages(f"{user}/{thread}", messages)


def served(memory):
    backend = database_of(memory).backend
    with backend.read() as sql:
        return backend.vectors(sql, range(0), 0) is not None


def test_pgvector_finds_what_a_workers_own_copy_does(pgvector, postgres_url):
    with opened(postgres_url, embeddings=DeterministicFakeEmbedding(size=48)) as memory:
        fill(memory)
        with (backend := database_of(memory).backend).read() as sql:
            owner = passages.owner_of(sql, "ana")
            rows = vectors.after(sql, owner, 0, 100)
            own, server = VectorIndex(48, 100), backend.vectors(sql, range(owner.id(1), owner.id(61)), 60)
            own.extend(rows)
            ids, thread, query = [row[0] for row in rows], rows[0][1], rows[7][-1]
            for shared, skip in [(True, []), (False, ids[5:9])]:
                found, expected = (each.nearest(query, thread, shared, skip, 6) for each in (server, own))
                assert found[0] == expected[0]
                assert found[1:] == pytest.approx(expected[1:], abs=1e-5)
            assert server.cosines(ids, query) == pytest.approx(own.cosines(ids, query), abs=1e-5)
            assert server.nearest(query, 0, False, [], 6) is None


def test_a_role_that_may_not_add_pgvector_uses_it_once_it_is_there(postgres_server):
    name = postgres_server.create()
    postgres_server.execute(f"CREATE ROLE {name} LOGIN PASSWORD '{postgres_server.password}'")
    url, embeddings = postgres_server.url(name, role=name), DeterministicFakeEmbedding(size=48)
    postgres_server.execute("REVOKE CREATE ON SCHEMA public FROM PUBLIC", name)
    with pytest.raises(StorageError, match="grant the role CREATE"):
        opened(url)
    postgres_server.execute(f"GRANT CREATE ON SCHEMA public TO {name}", name)
    with opened(url, embeddings=embeddings) as memory:
        fill(memory)
        assert not served(memory)
        without = memory.user("ana").recall("note a7")
    assert without[0].text == "note a7"
    if postgres_server.execute("SELECT 1 FROM pg_available_extensions WHERE name = 'vector'"):
        postgres_server.execute("CREATE EXTENSION vector", name)
        with opened(url, embeddings=embeddings) as memory:
            assert served(memory)
            assert memory.user("ana").recall("note a7") == without
