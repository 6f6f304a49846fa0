"""Through a real PgBouncer in transaction mode, where clients share the server's sessions."""

import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from earmark import BusyError, Memory, StorageError, build_graph
from earmark.memory import database_of
from postgres_server import execute
from talk import Talk, build_agent

HERE = "database = (SELECT oid FROM pg_database WHERE datname = current_database())"
LOCKS = f"SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND {HERE}"


@pytest.fixture(scope="module")
def pooled(postgres_server):
    """Turns the URL of a database into that of its pool."""
    missing = pytest.fail if os.environ.get("EARMARK_TEST_REQUIRE_POSTGRES") == "1" else pytest.skip
    program = shutil.which("pgbouncer") or shutil.which("/usr/sbin/pgbouncer") or missing("PgBouncer is not installed")
    with postgres_server.pgbouncer(program) as port:
        yield lambda url: url.replace(f":{postgres_server.port}/", f":{port}/")


def opened(url, **options):
    return Memory.open(url, embeddings=None, **options)


def test_workers_set_up_take_turns_and_leave_nothing_in_any_session(postgres_server, pooled):
    import psycopg

    def work(build):
        with opened(url) as memory:
            chat = Talk(memory, lambda messages: time.sleep(0.02) or "Noted.", build=build)
            for _ in range(3):
                chat.say("Off to Quixbarrow.")

    direct = postgres_server.url(postgres_server.create())
    url = pooled(direct)
    with ThreadPoolExecutor(3) as workers:
        list(workers.map(work, [build_graph, build_graph, build_agent]))
    with opened(url) as memory, ExitStack() as clients:
        assert memory.user("ana").recall("Quixbarrow")
        memory.user("ana").forget("Quixbarrow")
        assert Talk(memory).texts() == ["Off to [forgotten].", "Noted."] * 9
        memory.store.put(("notes",), "key", {"a": 1})
        assert memory.store.get(("notes",), "key").value == {"a": 1}
        assert execute(direct, LOCKS) == []
        for _ in range(6):  # Each keeps its transaction open, so together they see every session of the pool.
            client = clients.enter_context(psycopg.connect(url))
            changed = client.execute("SELECT name FROM pg_settings WHERE source = 'session'").fetchall()
            assert set(changed) <= {("application_name",), ("transaction_isolation",)}
            assert client.execute("SELECT name FROM pg_prepared_statements").fetchall() == []


def test_a_lock_excludes_others_holds_up_no_vacuum_and_goes_with_its_worker(postgres_url, pooled):
    with opened(pooled(postgres_url)) as first, opened(pooled(postgres_url), wait=0.2) as second:
        backend = database_of(first).backend
        assert backend.try_lock("thread:t")
        backend.try_lock("thread:other").release()
        with pytest.raises(BusyError):
            Talk(second).say("Hello.")
        assert execute(postgres_url, f"SELECT backend_xmin FROM pg_stat_activity WHERE pid IN ({LOCKS})") == [(None,)]
        first.close()  # As when it dies: nothing is unlocked.
        with opened(pooled(postgres_url)) as third:
            assert Talk(third).say("Hello.")["messages"][-1].text == "Noted."


def test_a_write_waits_no_longer_than_wait(postgres_url, pooled):
    with opened(postgres_url) as first, opened(pooled(postgres_url), wait=0.1) as second:
        with database_of(first).backend.write("ana") as sql, pytest.raises(BusyError):
            sql.rows("SELECT 1")
            second.user("ana").set_preference("format", "table")
        assert second.user("ana").set_preference("format", "table")


def test_a_reply_is_refused_once_its_lock_is_lost(postgres_url, pooled):
    def respond(messages):
        execute(postgres_url, f"SELECT pg_terminate_backend(({LOCKS} LIMIT 1), 9000)")
        return "Too late."

    with opened(pooled(postgres_url)) as memory:
        with pytest.raises(StorageError, match="lost during this turn"):
            Talk(memory, respond).say("Hello.")
        (chat := Talk(memory)).say("Again.")
        assert chat.texts() == ["Hello.", "Again.", "Noted."]
