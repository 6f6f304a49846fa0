"""The PostgreSQL schema, as named migrations. Append only: a released migration never changes.

Tables and columns have the names that they have in SQLite. JSON is kept as text, since JSONB refuses NUL.
"""

from earmark.stores.schema import FROM_TWO_QUEUES

MIGRATIONS: dict[str, tuple[str, ...]] = {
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
        "CREATE TABLE keywords (id BIGINT PRIMARY KEY, tokens TSVECTOR NOT NULL)",
        # With fastupdate, every search would also read all users' recent additions.
        "CREATE INDEX keywords_by_token ON keywords USING gin (tokens) WITH (fastupdate = off)",
        "CREATE TABLE passage_vectors (id BIGINT PRIMARY KEY, vector BYTEA NOT NULL)",
        """CREATE TABLE fact_vectors (
            owner BIGINT NOT NULL, digest BYTEA NOT NULL, vector BYTEA NOT NULL, PRIMARY KEY (owner, digest))""",
    ),
    "index_version": (
        "ALTER TABLE search_owners ADD COLUMN version BIGINT NOT NULL DEFAULT 1",
        "ALTER TABLE search_owners ADD COLUMN stale_thread BIGINT NOT NULL DEFAULT 0",
        "ALTER TABLE search_owners ADD COLUMN stale_position BIGINT NOT NULL DEFAULT 0",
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
        *FROM_TWO_QUEUES,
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
