"""The SQLite schema, as named migrations. Append only: a released migration never changes."""

from earmark.stores.schema import FROM_TWO_QUEUES

_NOTE_REMOVAL = (
    "INSERT INTO settings (key, value) VALUES ('wipe_due', random()) ON CONFLICT (key) DO UPDATE SET value = random()"
)

MIGRATIONS: dict[str, tuple[str, ...]] = {
    "threads": (
        "CREATE TABLE settings (key TEXT PRIMARY KEY, value TEXT NOT NULL)",
        """CREATE TABLE threads (
            key INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, user_id TEXT NOT NULL, name TEXT,
            title TEXT NOT NULL, scope TEXT NOT NULL, created REAL NOT NULL, updated REAL NOT NULL,
            size INTEGER NOT NULL, origin TEXT, state TEXT NOT NULL, UNIQUE (user_id, name))""",
        "CREATE INDEX threads_by_time ON threads (user_id, updated)",
        """CREATE TABLE messages (
            thread INTEGER NOT NULL, position INTEGER NOT NULL, id TEXT NOT NULL, role TEXT NOT NULL,
            time REAL NOT NULL, shared INTEGER NOT NULL, digest TEXT NOT NULL, body TEXT NOT NULL,
            PRIMARY KEY (thread, position), UNIQUE (thread, id))""",
        """CREATE TABLE changes (
            thread INTEGER NOT NULL, number INTEGER NOT NULL, position INTEGER NOT NULL, manual INTEGER NOT NULL,
            state TEXT NOT NULL, PRIMARY KEY (thread, number))""",
        """CREATE TABLE receipts (
            thread INTEGER NOT NULL, position INTEGER NOT NULL, receipt TEXT NOT NULL,
            PRIMARY KEY (thread, position))""",
        """CREATE TABLE checkpoint_messages (
            thread_id TEXT NOT NULL, digest TEXT NOT NULL, type TEXT NOT NULL, message BLOB NOT NULL,
            PRIMARY KEY (thread_id, digest))""",
        "CREATE TABLE typed_lines (number INTEGER PRIMARY KEY, user_id TEXT NOT NULL, line TEXT NOT NULL)",
        "CREATE INDEX typed_lines_by_user ON typed_lines (user_id, number)",
    ),
    "search": (
        """CREATE TABLE search_owners (
            key INTEGER PRIMARY KEY AUTOINCREMENT, user_id TEXT NOT NULL UNIQUE, last INTEGER NOT NULL DEFAULT 0,
            embedded INTEGER NOT NULL DEFAULT 0, passages INTEGER NOT NULL DEFAULT 0,
            terms INTEGER NOT NULL DEFAULT 0, removals INTEGER NOT NULL DEFAULT 0)""",
        """CREATE TABLE passages (
            id INTEGER PRIMARY KEY, owner INTEGER NOT NULL, thread INTEGER NOT NULL, shared INTEGER NOT NULL,
            position INTEGER NOT NULL, start INTEGER NOT NULL, stop INTEGER NOT NULL, size INTEGER NOT NULL,
            role TEXT NOT NULL, time REAL NOT NULL, traits INTEGER NOT NULL, mark INTEGER NOT NULL, speaker INTEGER,
            codes BLOB NOT NULL)""",
        "CREATE INDEX passages_by_speaker ON passages (owner, speaker) WHERE speaker IS NOT NULL",
        "CREATE INDEX passages_by_place ON passages (thread, position)",
        "CREATE INDEX passages_by_time ON passages (owner, time)",
        "CREATE VIRTUAL TABLE keywords USING fts5(tokens, content='', detail=none, columnsize=0, tokenize='ascii')",
        "CREATE TABLE passage_vectors (id INTEGER PRIMARY KEY, vector BLOB NOT NULL)",
        """CREATE TABLE fact_vectors (
            owner INTEGER NOT NULL, digest BLOB NOT NULL, vector BLOB NOT NULL, PRIMARY KEY (owner, digest))""",
    ),
    "index_version": (
        "ALTER TABLE search_owners ADD COLUMN version INTEGER NOT NULL DEFAULT 1",
        "ALTER TABLE search_owners ADD COLUMN stale_thread INTEGER NOT NULL DEFAULT 0",
        "ALTER TABLE search_owners ADD COLUMN stale_position INTEGER NOT NULL DEFAULT 0",
    ),
    # Each trigger notes that bytes of a user's text may be left in unused parts of the file. See wiping.py.
    "wipe_due": (
        *(
            f"CREATE TRIGGER wipe_due_{number} AFTER {event} BEGIN {_NOTE_REMOVAL}; END"
            for number, event in enumerate(
                (
                    "DELETE ON threads",
                    "UPDATE OF name ON threads WHEN old.name IS NOT NULL AND old.name IS NOT new.name",
                    "DELETE ON messages",
                    "UPDATE OF body ON messages",
                    "DELETE ON changes",
                    "DELETE ON store",
                    "UPDATE OF value ON store",
                    "DELETE ON typed_lines",
                    "DELETE ON checkpoints WHEN old.thread_id NOT IN (SELECT id FROM threads)",  # Another graph's.
                    "DELETE ON writes WHEN old.channel IN ('__interrupt__', '__resume__', '__error__')",
                )
            )
        ),
        # Nothing says whether an earlier release left any.
        "INSERT INTO settings (key, value) SELECT 'wipe_due', 0 FROM sqlite_sequence LIMIT 1",
    ),
    "learning": (
        "CREATE TABLE fact_changes (prefix TEXT PRIMARY KEY, log TEXT NOT NULL)",
        """CREATE TABLE unread_messages (
            thread INTEGER NOT NULL, message_id TEXT NOT NULL, position INTEGER NOT NULL, user_id TEXT NOT NULL,
            by_date INTEGER NOT NULL, PRIMARY KEY (thread, message_id))""",
        "CREATE INDEX unread_messages_by_user ON unread_messages (user_id)",
        "CREATE TABLE consolidated (thread INTEGER PRIMARY KEY, position INTEGER NOT NULL)",
    ),
    "waiting": (
        """CREATE TABLE waiting_calls (
            thread INTEGER NOT NULL, message_id TEXT NOT NULL, call_id TEXT NOT NULL, PRIMARY KEY (thread, call_id))""",
        """CREATE TABLE unindexed_messages (
            thread INTEGER NOT NULL, position INTEGER NOT NULL, PRIMARY KEY (thread, position))""",
    ),
    "pages": (
        """CREATE TABLE facts (
            prefix TEXT NOT NULL, id TEXT NOT NULL, user_id TEXT NOT NULL, version INTEGER NOT NULL,
            revisions TEXT NOT NULL, topic TEXT, wording TEXT, text TEXT, kind TEXT, date TEXT, expires TEXT,
            amount TEXT, unit TEXT, core INTEGER NOT NULL, ended TEXT, PRIMARY KEY (prefix, id))""",
        "CREATE INDEX facts_by_version ON facts (prefix, version)",
        "CREATE INDEX facts_by_wording ON facts (prefix, wording)",
        "CREATE INDEX facts_by_topic ON facts (prefix, topic) WHERE kind = 'fact' AND ended IS NULL",
        """CREATE TABLE fact_pages (
            prefix TEXT NOT NULL, id TEXT NOT NULL, page TEXT NOT NULL, PRIMARY KEY (prefix, id, page))""",
        "CREATE INDEX fact_pages_by_page ON fact_pages (prefix, page)",
        """CREATE TABLE learning_queue (
            thread INTEGER NOT NULL, position INTEGER NOT NULL, user_id TEXT NOT NULL, said INTEGER NOT NULL,
            size INTEGER NOT NULL, state TEXT NOT NULL, for_model INTEGER NOT NULL, tries INTEGER NOT NULL DEFAULT 0,
            retry_at REAL NOT NULL DEFAULT 0, urgent INTEGER NOT NULL DEFAULT 0, PRIMARY KEY (thread, position))""",
        "CREATE INDEX learning_queue_waiting ON learning_queue (user_id, said) WHERE state IN ('waiting', 'skimmed')",
        """CREATE TABLE learners (
            user_id TEXT PRIMARY KEY, latest INTEGER NOT NULL, failures INTEGER NOT NULL DEFAULT 0,
            retry_at REAL NOT NULL DEFAULT 0, error TEXT, calls INTEGER NOT NULL DEFAULT 0,
            input_tokens INTEGER NOT NULL DEFAULT 0, output_tokens INTEGER NOT NULL DEFAULT 0)""",
        """CREATE TABLE refusals (
            number INTEGER PRIMARY KEY, user_id TEXT NOT NULL, text TEXT NOT NULL, reason TEXT NOT NULL,
            time REAL NOT NULL)""",
        "CREATE INDEX refusals_by_user ON refusals (user_id, number)",
        *FROM_TWO_QUEUES,
        *(
            f"CREATE TRIGGER wipe_due_{name} AFTER {event} BEGIN {_NOTE_REMOVAL}; END"
            for name, event in (
                ("fact_deleted", "DELETE ON facts"),
                ("fact_changed", "UPDATE ON facts"),
                ("refusal_deleted", "DELETE ON refusals"),
            )
        ),
    ),
    "server": (
        """CREATE TABLE api_keys (
            hash TEXT PRIMARY KEY, id TEXT NOT NULL UNIQUE, user_id TEXT, name TEXT NOT NULL,
            created REAL NOT NULL)""",
        """CREATE TABLE sent_messages (
            user_id TEXT NOT NULL, path TEXT NOT NULL, digest TEXT NOT NULL, thread INTEGER NOT NULL,
            message_id TEXT NOT NULL, replies INTEGER NOT NULL, PRIMARY KEY (user_id, path, thread))""",
        "CREATE INDEX sent_messages_by_digest ON sent_messages (user_id, digest)",
        """CREATE TABLE replaced_messages (
            user_id TEXT NOT NULL, thread INTEGER NOT NULL, message_id TEXT NOT NULL,
            PRIMARY KEY (user_id, thread, message_id))""",
    ),
    "taken_back": (
        """CREATE TABLE taken_back (
            user_id TEXT NOT NULL, owner TEXT NOT NULL, kind TEXT NOT NULL, digest TEXT NOT NULL, size INTEGER NOT NULL,
            said INTEGER NOT NULL, request TEXT NOT NULL, PRIMARY KEY (user_id, kind, said, digest, owner))""",
    ),
}
