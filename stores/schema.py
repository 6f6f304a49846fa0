"""The schema of both backends, as named migrations. Append only: a released migration never changes.

They are written with PostgreSQL's types. JSON is kept as text, since JSONB refuses NUL.
"""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from earmark.errors import StorageError
from earmark.stores.backend import Sql

_SQLITE_TYPES = {
    "key BIGSERIAL PRIMARY KEY": "key INTEGER PRIMARY KEY AUTOINCREMENT",  # A key is never used again.
    "BIGSERIAL": "INTEGER",
    "BIGINT": "INTEGER",
    "FLOAT8": "REAL",
    "BYTEA": "BLOB",
    "NUMERIC": "TEXT",  # SQLite would round an amount to a float.
}
_QUEUE = (
    "INSERT INTO learning_queue (thread, position, user_id, said, size, state, for_model)"
    " SELECT m.thread, m.position, t.user_id, CAST(m.time * 1000000 AS BIGINT), 100, '{state}', 0"
    " FROM messages m JOIN threads t ON t.key = m.thread JOIN {source} WHERE m.role = 'user' ON CONFLICT DO NOTHING"
)


class _Only(NamedTuple):
    """A statement for one kind of backend."""

    kind: str
    statement: str


def _wipe_after(name: int | str, event: str) -> _Only:
    """A trigger which notes that bytes of a user's text may be left in the file. See sqlite/wiping.py."""
    note = "INSERT INTO settings (key, value) VALUES ('wipe_due', random()) ON CONFLICT (key) DO UPDATE SET value"
    return _Only("sqlite", f"CREATE TRIGGER wipe_due_{name} AFTER {event} BEGIN {note} = random(); END")


_MIGRATIONS: dict[str, tuple[str | _Only, ...]] = {
    "threads": (
        "CREATE TABLE settings (key TEXT PRIMARY KEY, value TEXT NOT NULL)",
        """CREATE TABLE threads (
            key BIGSERIAL PRIMARY KEY, id TEXT NOT NULL UNIQUE, user_id TEXT NOT NULL, name TEXT,
            title TEXT NOT NULL, scope TEXT NOT NULL, created FLOAT8 NOT NULL, updated FLOAT8 NOT NULL,
            size BIGINT NOT NULL, origin TEXT, state TEXT NOT NULL, UNIQUE (user_id, name))""",
        "CREATE INDEX threads_by_time ON threads (user_id, updated)",
        """CREATE TABLE messages (
            thread BIGINT NOT NULL, position BIGINT NOT NULL, id TEXT NOT NULL, role TEXT NOT NULL,
            time FLOAT8 NOT NULL, shared INTEGER NOT NULL, digest TEXT NOT NULL, body TEXT NOT NULL,
            PRIMARY KEY (thread, position), UNIQUE (thread, id))""",
        """CREATE TABLE changes (
            thread BIGINT NOT NULL, number BIGINT NOT NULL, position BIGINT NOT NULL, manual INTEGER NOT NULL,
            state TEXT NOT NULL, PRIMARY KEY (thread, number))""",
        """CREATE TABLE receipts (
            thread BIGINT NOT NULL, position BIGINT NOT NULL, receipt TEXT NOT NULL,
            PRIMARY KEY (thread, position))""",
        """CREATE TABLE checkpoint_messages (
            thread_id TEXT NOT NULL, digest TEXT NOT NULL, type TEXT NOT NULL, message BYTEA NOT NULL,
            PRIMARY KEY (thread_id, digest))""",
        "CREATE TABLE typed_lines (number BIGSERIAL PRIMARY KEY, user_id TEXT NOT NULL, line TEXT NOT NULL)",
        "CREATE INDEX typed_lines_by_user ON typed_lines (user_id, number)",
    ),
    "search": (
        """CREATE TABLE search_owners (
            key BIGSERIAL PRIMARY KEY, user_id TEXT NOT NULL UNIQUE, last BIGINT NOT NULL DEFAULT 0,
            embedded BIGINT NOT NULL DEFAULT 0, passages BIGINT NOT NULL DEFAULT 0,
            terms BIGINT NOT NULL DEFAULT 0, removals BIGINT NOT NULL DEFAULT 0)""",
        """CREATE TABLE passages (
            id BIGINT PRIMARY KEY, owner BIGINT NOT NULL, thread BIGINT NOT NULL, shared INTEGER NOT NULL,
            position BIGINT NOT NULL, start BIGINT NOT NULL, stop BIGINT NOT NULL, size BIGINT NOT NULL,
            role TEXT NOT NULL, time FLOAT8 NOT NULL, traits BIGINT NOT NULL, mark BIGINT NOT NULL, speaker BIGINT,
            codes BYTEA NOT NULL)""",
        "CREATE INDEX passages_by_speaker ON passages (owner, speaker) WHERE speaker IS NOT NULL",
        "CREATE INDEX passages_by_place ON passages (thread, position)",
        "CREATE INDEX passages_by_time ON passages (owner, time)",
        _Only(
            "sqlite",
            "CREATE VIRTUAL TABLE keywords USING fts5(tokens, content='', detail=none, columnsize=0, tokenize='ascii')",
        ),
        _Only("postgres", "CREATE TABLE keywords (id BIGINT PRIMARY KEY, tokens TSVECTOR NOT NULL)"),
        # With fastupdate, every search would also read all users' recent additions.
        _Only("postgres", "CREATE INDEX keywords_by_token ON keywords USING gin (tokens) WITH (fastupdate = off)"),
        "CREATE TABLE passage_vectors (id BIGINT PRIMARY KEY, vector BYTEA NOT NULL)",
        """CREATE TABLE fact_vectors (
            owner BIGINT NOT NULL, digest BYTEA NOT NULL, vector BYTEA NOT NULL, PRIMARY KEY (owner, digest))""",
    ),
    "index_version": (
        "ALTER TABLE search_owners ADD COLUMN version BIGINT NOT NULL DEFAULT 1",
        "ALTER TABLE search_owners ADD COLUMN stale_thread BIGINT NOT NULL DEFAULT 0",
        "ALTER TABLE search_owners ADD COLUMN stale_position BIGINT NOT NULL DEFAULT 0",
    ),
    "wipe_due": (
        _wipe_after(0, "DELETE ON threads"),
        _wipe_after(1, "UPDATE OF name ON threads WHEN old.name IS NOT NULL AND old.name IS NOT new.name"),
        _wipe_after(2, "DELETE ON messages"),
        _wipe_after(3, "UPDATE OF body ON messages"),
        _wipe_after(4, "DELETE ON changes"),
        _wipe_after(5, "DELETE ON store"),
        _wipe_after(6, "UPDATE OF value ON store"),
        _wipe_after(7, "DELETE ON typed_lines"),
        _wipe_after(8, "DELETE ON checkpoints WHEN old.thread_id NOT IN (SELECT id FROM threads)"),  # Another graph's.
        _wipe_after(9, "DELETE ON writes WHEN old.channel IN ('__interrupt__', '__resume__', '__error__')"),
        # Nothing says whether an earlier release left any such bytes.
        _Only("sqlite", "INSERT INTO settings (key, value) SELECT 'wipe_due', 0 FROM sqlite_sequence LIMIT 1"),
    ),
    "learning": (
        "CREATE TABLE fact_changes (prefix TEXT PRIMARY KEY, log TEXT NOT NULL)",
        """CREATE TABLE unread_messages (
            thread BIGINT NOT NULL, message_id TEXT NOT NULL, position BIGINT NOT NULL, user_id TEXT NOT NULL,
            by_date INTEGER NOT NULL, PRIMARY KEY (thread, message_id))""",
        "CREATE INDEX unread_messages_by_user ON unread_messages (user_id)",
        "CREATE TABLE consolidated (thread BIGINT PRIMARY KEY, position BIGINT NOT NULL)",
    ),
    "waiting": (
        """CREATE TABLE waiting_calls (
            thread BIGINT NOT NULL, message_id TEXT NOT NULL, call_id TEXT NOT NULL, PRIMARY KEY (thread, call_id))""",
        """CREATE TABLE unindexed_messages (
            thread BIGINT NOT NULL, position BIGINT NOT NULL, PRIMARY KEY (thread, position))""",
    ),
    "pages": (
        """CREATE TABLE facts (
            prefix TEXT NOT NULL, id TEXT NOT NULL, user_id TEXT NOT NULL, version BIGINT NOT NULL,
            revisions TEXT NOT NULL, topic TEXT, wording TEXT, text TEXT, kind TEXT, date TEXT, expires TEXT,
            amount NUMERIC, unit TEXT, core INTEGER NOT NULL, ended TEXT, PRIMARY KEY (prefix, id))""",
        "CREATE INDEX facts_by_version ON facts (prefix, version)",
        "CREATE INDEX facts_by_wording ON facts (prefix, wording)",
        "CREATE INDEX facts_by_topic ON facts (prefix, topic) WHERE kind = 'fact' AND ended IS NULL",
        """CREATE TABLE fact_pages (
            prefix TEXT NOT NULL, id TEXT NOT NULL, page TEXT NOT NULL, PRIMARY KEY (prefix, id, page))""",
        "CREATE INDEX fact_pages_by_page ON fact_pages (prefix, page)",
        """CREATE TABLE learning_queue (
            thread BIGINT NOT NULL, position BIGINT NOT NULL, user_id TEXT NOT NULL, said BIGINT NOT NULL,
            size INTEGER NOT NULL, state TEXT NOT NULL, for_model INTEGER NOT NULL, tries INTEGER NOT NULL DEFAULT 0,
            retry_at FLOAT8 NOT NULL DEFAULT 0, urgent INTEGER NOT NULL DEFAULT 0, PRIMARY KEY (thread, position))""",
        "CREATE INDEX learning_queue_waiting ON learning_queue (user_id, said) WHERE state IN ('waiting', 'skimmed')",
        """CREATE TABLE learners (
            user_id TEXT PRIMARY KEY, latest BIGINT NOT NULL, failures INTEGER NOT NULL DEFAULT 0,
            retry_at FLOAT8 NOT NULL DEFAULT 0, error TEXT, calls BIGINT NOT NULL DEFAULT 0,
            input_tokens BIGINT NOT NULL DEFAULT 0, output_tokens BIGINT NOT NULL DEFAULT 0)""",
        """CREATE TABLE refusals (
            number BIGSERIAL PRIMARY KEY, user_id TEXT NOT NULL, text TEXT NOT NULL, reason TEXT NOT NULL,
            time FLOAT8 NOT NULL)""",
        "CREATE INDEX refusals_by_user ON refusals (user_id, number)",
        # Release 0.2 had two queues, and kept facts in the store. `Memory.open` moves those.
        _QUEUE.format(state="waiting", source="unread_messages u ON u.thread = m.thread AND u.message_id = m.id"),
        _QUEUE.format(state="model", source="consolidated c ON c.thread = m.thread AND c.position > m.position"),
        "INSERT INTO learners (user_id, latest) SELECT DISTINCT user_id, 0 FROM learning_queue",
        "INSERT INTO settings (key, value) SELECT 'facts_in_store', 'true'"
        " WHERE EXISTS (SELECT 1 FROM store WHERE substr(prefix, 1, 8) = 'earmark.')",
        *(f"DROP TABLE {table}" for table in ("unread_messages", "consolidated", "fact_changes")),
        _wipe_after("fact_deleted", "DELETE ON facts"),
        _wipe_after("fact_changed", "UPDATE ON facts"),
        _wipe_after("refusal_deleted", "DELETE ON refusals"),
    ),
    "server": (
        """CREATE TABLE api_keys (
            hash TEXT PRIMARY KEY, id TEXT NOT NULL UNIQUE, user_id TEXT, name TEXT NOT NULL,
            created FLOAT8 NOT NULL)""",
        """CREATE TABLE sent_messages (
            user_id TEXT NOT NULL, path TEXT NOT NULL, digest TEXT NOT NULL, thread BIGINT NOT NULL,
            message_id TEXT NOT NULL, replies INTEGER NOT NULL, PRIMARY KEY (user_id, path, thread))""",
        "CREATE INDEX sent_messages_by_digest ON sent_messages (user_id, digest)",
        """CREATE TABLE replaced_messages (
            user_id TEXT NOT NULL, thread BIGINT NOT NULL, message_id TEXT NOT NULL,
            PRIMARY KEY (user_id, thread, message_id))""",
    ),
    "taken_back": (
        """CREATE TABLE taken_back (
            user_id TEXT NOT NULL, owner TEXT NOT NULL, kind TEXT NOT NULL, digest TEXT NOT NULL, size INTEGER NOT NULL,
            said BIGINT NOT NULL, request TEXT NOT NULL, PRIMARY KEY (user_id, kind, said, digest, owner))""",
    ),
}


def pending(sql: Sql, kind: str, tables: Collection[str], where: str) -> list[str]:
    """The names of the migrations that the database has not had."""
    names = [name for name in _MIGRATIONS if _statements(name, kind)]
    if "earmark_migrations" not in tables:
        if taken := sorted({"settings", "threads", "messages", "changes", "receipts"} & set(tables)):
            raise StorageError(f"{where} is another program's database (it has a table {taken[0]}): choose another")
        return names
    applied = {name for (name,) in sql.rows("SELECT name FROM earmark_migrations")}
    if applied - set(names):
        raise StorageError(
            f"{where} was written by a newer Earmark (schema {len(applied)}; this one reads {len(names)}):"
            " upgrade Earmark"
        )
    return [name for name in names if name not in applied]


def apply(sql: Sql, kind: str, names: Sequence[str]) -> None:
    sql.run("CREATE TABLE IF NOT EXISTS earmark_migrations (name TEXT PRIMARY KEY)")
    for name in names:
        for statement in _statements(name, kind):
            sql.run(_with_sqlite_types(statement) if kind == "sqlite" else statement)
        sql.run("INSERT INTO earmark_migrations (name) VALUES (?)", name)


def _statements(name: str, kind: str) -> list[str]:
    """Those of one migration that are for this kind of backend."""
    marked = (each if isinstance(each, _Only) else _Only(kind, each) for each in _MIGRATIONS[name])
    return [each.statement for each in marked if each.kind == kind]


def _with_sqlite_types(statement: str) -> str:
    return re.sub("|".join(_SQLITE_TYPES), lambda match: _SQLITE_TYPES[match[0]], statement)
