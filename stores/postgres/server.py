"""Reaching a server, and explaining its failures. Nothing here lets the password out."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from earmark.errors import BusyError, EarmarkError, StorageError, UsageError
from earmark.stores.postgres.pipeline import Pipeline

LOCK_LOST = "earmark: lock lost"
_POOL_SIZE = 8
_MAX_WAIT_MS = 2**31 - 1
# A machine that vanishes sends no reset. These make both ends notice within about half a minute.
_DEFAULTS = {"keepalives_idle": "15", "keepalives_interval": "5", "keepalives_count": "3", "tcp_user_timeout": "30000"}
_SETTINGS = {
    "tcp_keepalives_idle": "15",
    "tcp_keepalives_interval": "5",
    "tcp_keepalives_count": "3",
    # A plan is kept, and one made while a table was small would scan it for ever. Every statement has an index.
    "plan_cache_mode": "force_generic_plan",
    "enable_seqscan": "off",
    "jit": "off",
    "default_transaction_isolation": "read committed",
}
_ADVICE = {
    "25006": "it is read-only: connect to the primary, with a role that may write",
    "42501": "grant the role CREATE on its schema and every right on Earmark's tables",
    "53100": "free some disk space on the server",
    "53200": "raise the server's max_locks_per_transaction, or free some memory",
    "22P05": "PostgreSQL's JSON cannot hold a NUL character: remove it",
}
_BUSY = ("55P03", "40P01", "40001")


class Server:
    def __init__(self, url: str, wait: float) -> None:
        url, self.pool_size = _without_pool_size(url)
        self.wait = wait
        given = _parsed(url)
        timeout = os.environ.get("PGCONNECT_TIMEOUT", "5")
        self._settings = {"connect_timeout": timeout, "fallback_application_name": "earmark", **_DEFAULTS, **given}
        port = f":{given['port']}" if given.get("port") else ""
        self.name = f"postgresql://{given.get('host', '')}{port}/{given.get('dbname', '')}"

    def arguments(self) -> dict[str, Any]:
        return {**self._settings, "client_encoding": "UTF8", "autocommit": True, "prepare_threshold": None}

    def configure(self, connection: Pipeline) -> None:
        """A pooler such as PgBouncer shares sessions between clients, so there each setting lasts one transaction."""
        # A pooler makes up the process id that it reports on connecting.
        pooled = connection.execute("SELECT pg_backend_pid()").fetchone() != (connection.info.backend_pid,)
        # A lock_timeout of 0 would mean no limit.
        settings = _SETTINGS | {"lock_timeout": str(max(1, int(min(self.wait * 1000, _MAX_WAIT_MS))))}
        if pooled:
            settings = {name: settings[name] for name in ("jit", "lock_timeout")}
        calls = (f"set_config('{name}', '{value}', {pooled})" for name, value in settings.items())
        statement = f"SELECT {', '.join(calls)}"
        if pooled:
            connection.pooled_settings = statement
        else:
            connection.execute(statement)

    def connect(self) -> Pipeline:
        try:
            connection = Pipeline.connect(**self.arguments())
        except (psycopg.Error, UnicodeError) as error:
            reason = _first_line(error).rpartition(" failed: ")[2].removeprefix("FATAL: ")
        else:
            with self.explained():
                self.configure(connection)
            return connection
        # Raised outside the `except`, so that it is not chained to the driver's error, which holds the password.
        raise StorageError(f"cannot connect to {self.name} ({reason}): check the URL, and that the server is running")

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            raise self.explain(error) from error

    def explain(self, error: psycopg.Error) -> EarmarkError:
        code, reason = error.sqlstate or "", _first_line(error)
        if LOCK_LOST in reason:
            return StorageError(
                f"the connection to {self.name} was lost during this turn, and the thread's lock with it:"
                " no reply was saved; send the message again"
            )
        if code in _BUSY:
            return self.busy()
        if isinstance(error, psycopg.OperationalError) and (not code or code.startswith(("08", "57P"))):
            return StorageError(f"lost the connection to {self.name} ({reason}): try again once the server is back")
        return StorageError(
            ": ".join(filter(None, [f"cannot use the database {self.name} ({reason})", _ADVICE.get(code)]))
        )

    def busy(self) -> BusyError:
        return BusyError(f"the database {self.name} stayed busy for {self.wait:g} s: try again")


def _first_line(error: Exception) -> str:
    return " ".join(str(error).strip().partition("\n")[0].split())


def _without_pool_size(url: str) -> tuple[str, int]:
    base, _, query = url.partition("?")
    pairs = [pair for pair in query.split("&") if pair]
    size = next((pair.partition("=")[2] for pair in pairs if pair.startswith("pool_size=")), str(_POOL_SIZE))
    if not re.fullmatch("[1-9][0-9]{0,2}", size):
        raise UsageError("pool_size in the PostgreSQL URL must be a whole number from 1 to 999")
    rest = "&".join(pair for pair in pairs if not pair.startswith("pool_size="))
    return f"{base}?{rest}" if rest else base, int(size)


def _parsed(url: str) -> dict[str, Any]:
    """libpq would read part of a password with a bare @ or / as the host, and its errors quote what they refuse."""
    credentials = url.partition("://")[2].rpartition("@")[0]
    if not re.search("[@/?]", credentials) and "\0" not in url:
        with suppress(psycopg.Error, UnicodeError):
            settings = conninfo_to_dict(url)
            if re.fullmatch("[0-9,]*", str(settings.get("port", ""))):
                return settings
    raise UsageError(
        "the PostgreSQL URL cannot be read: write postgresql://user:password@host:5432/database, and percent-encode"
        " any @ / ? % or space inside its parts (@ is %40)"
    )
