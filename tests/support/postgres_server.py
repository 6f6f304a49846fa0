"""A pytest plugin: a throwaway PostgreSQL server on loopback, and a new database for each test that asks."""

import itertools
import os
import pwd
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from earmark import Memory

_QUICK = {"fsync": "off", "full_page_writes": "off", "shared_buffers": "32MB", "autovacuum": "off"}


def find_binaries():
    if given := os.environ.get("EARMARK_TEST_POSTGRES_BIN"):
        folders = [Path(given)]
    else:
        on_path = shutil.which("pg_ctl")
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda each: float(each.parent.name))
        folders = [*([Path(on_path).resolve().parent] if on_path else []), *reversed(debian)]
    return next((folder for folder in folders if (folder / "postgres").exists()), None)


class PostgresServer:
    def __init__(self, binaries, settings=_QUICK):
        self.password = secrets.token_hex(8)
        self._binaries = binaries
        self._numbers = itertools.count()
        # Not under pytest's own folder, which only its owner can enter: PostgreSQL refuses to run as root.
        self.folder = Path(tempfile.mkdtemp(prefix="earmark-postgres-"))
        self._account = {}
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
            self._account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self._settings = {"listen_addresses": "127.0.0.1", "port": self.port, "unix_socket_directories": "", **settings}

    def __enter__(self):
        try:
            (self.folder / "password").write_text(self.password)
            (self.folder / "password").chmod(0o644)
            self._run("initdb", "-U", "earmark", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8", "--no-sync")
            with (self.folder / "data" / "postgresql.conf").open("a") as file:
                file.writelines(f"{name} = '{value}'\n" for name, value in self._settings.items())
            self.start()
            if self.execute("SELECT current_setting('scram_iterations', true)")[0][0]:  # Halves the time to connect.
                self.execute(f"SET scram_iterations = 1; ALTER ROLE earmark PASSWORD '{self.password}'")
        except BaseException:
            shutil.rmtree(self.folder)
            raise
        return self

    def __exit__(self, *exception):
        self.stop("immediate")
        shutil.rmtree(self.folder)

    def _run(self, program, *arguments):
        command = [self._binaries / program, "-D", "data", *arguments]
        environment = {"PATH": os.defpath, "LC_ALL": "C"}
        done = subprocess.run(
            command, cwd=self.folder, env=environment, capture_output=True, text=True, **self._account
        )
        if done.returncode:
            log = self.folder / "log"
            raise RuntimeError(f"{program} failed: {done.stderr}{log.read_text()[-2000:] if log.exists() else ''}")

    def start(self):
        self._run("pg_ctl", "start", "-w", "-l", "log")

    def stop(self, mode="fast"):
        if (self.folder / "data" / "postmaster.pid").exists():
            self._run("pg_ctl", "stop", "-w", "-m", mode)

    def url(self, database="postgres", role="earmark"):
        return f"postgresql://{role}:{self.password}@127.0.0.1:{self.port}/{database}"

    @contextmanager
    def pgbouncer(self, program):
        """Yield the port of a PgBouncer in transaction mode, which gives each transaction another session in turn."""
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.port} user=earmark password={self.password}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
            "pool_mode = transaction\ndefault_pool_size = 6\nserver_round_robin = 1\n"
        )
        (self.folder / "pgbouncer.ini").chmod(0o644)
        with subprocess.Popen([program, "-q", "pgbouncer.ini"], cwd=self.folder, **self._account) as process:
            try:
                while True:
                    assert process.poll() is None, "PgBouncer did not start"
                    with socket.socket() as probe:
                        if not probe.connect_ex(("127.0.0.1", port)):
                            break
                    time.sleep(0.02)
                yield port
            finally:
                process.kill()

    def execute(self, statement, database="postgres"):
        return execute(self.url(database), statement)

    def create(self, template="template0"):
        """Return the name of a new database."""
        name = f"test{next(self._numbers)}"
        self.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        return name


def execute(url, statement):
    import psycopg

    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


@pytest.fixture(scope="session")
def postgres_binaries():
    missing = pytest.fail if os.environ.get("EARMARK_TEST_REQUIRE_POSTGRES") == "1" else pytest.skip
    try:
        import langgraph.checkpoint.postgres  # noqa: F401
    except ImportError:
        missing("the 'postgres' extra is not installed")
    return find_binaries() or missing(
        "no PostgreSQL server is installed: install one, or set EARMARK_TEST_POSTGRES_BIN to its bin folder"
    )


@pytest.fixture(scope="session")
def postgres_server(postgres_binaries):
    """Under pytest-xdist, each worker has its own."""
    with PostgresServer(postgres_binaries) as server:
        yield server


@pytest.fixture(scope="session")
def postgres_template(postgres_server):
    name = postgres_server.create()
    Memory.open(postgres_server.url(name), embeddings=None).close()
    return name


@pytest.fixture
def postgres_url(postgres_server, postgres_template):
    """A database with Earmark's tables and nothing in them."""
    name = postgres_server.create(postgres_template)
    yield postgres_server.url(name)
    postgres_server.execute(f"DROP DATABASE {name} WITH (FORCE)")
