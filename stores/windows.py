"""The messages that checkpoints refer to.

A turn writes five checkpoints that hold nearly the same window. Each message is encoded and stored once, and a
checkpoint holds only their digests.
"""

import copy
import hashlib
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from langchain_core.messages import BaseMessage
from langgraph.checkpoint.base import Checkpoint
from langgraph.checkpoint.serde.base import SerializerProtocol

from earmark.core.errors import StorageError
from earmark.stores.backend import Sql

_MARK = "earmark-window:"
_CACHED_THREADS = 256

# By message id: a copy of the fields, which shows an edit made in place, and the digest of their encoding.
_Seen = dict[str | None, tuple[dict[str, Any], str]]


class Windows:
    def __init__(self, serde: SerializerProtocol) -> None:
        self._serde = serde
        self._seen = lru_cache(_CACHED_THREADS)(lambda thread_id: _Seen())

    def pack(self, sql: Sql, thread_id: str, checkpoint: Checkpoint) -> Checkpoint:
        messages = checkpoint["channel_values"].get("messages")
        if not (messages and isinstance(messages, list) and all(isinstance(each, BaseMessage) for each in messages)):
            return checkpoint
        stored = self._stored(sql, thread_id)
        seen, window, digests = self._seen(thread_id), _Seen(), []
        for message in messages:
            known = seen.get(message.id)
            if known is None or known[1] not in stored or not _same(known[0], message):
                known = _snapshot(message), self._store(sql, thread_id, message)
            window[message.id] = known
            digests.append(known[1])
        seen.clear()
        seen.update(window)
        return _with_messages(checkpoint, _MARK + ",".join(digests))

    def unpack(self, sql: Sql, thread_id: str, checkpoint: Checkpoint) -> Checkpoint:
        if not (digests := _digests(checkpoint)):
            return checkpoint
        rows = sql.rows("SELECT digest, type, message FROM checkpoint_messages WHERE thread_id = ?", thread_id)
        stored = {digest: (kind, data) for digest, kind, data in rows}
        if not stored.keys() >= set(digests):
            raise StorageError(f"a checkpoint of thread {thread_id!r} is damaged: restore a backup")
        return _with_messages(checkpoint, [self._serde.loads_typed(stored[digest]) for digest in digests])

    def messages(self, sql: Sql, thread_id: str) -> list[BaseMessage]:
        rows = sql.rows("SELECT type, message FROM checkpoint_messages WHERE thread_id = ?", thread_id)
        return [self._serde.loads_typed((kind, data)) for kind, data in rows]

    def keep_only(self, sql: Sql, thread_id: str, checkpoints: Iterable[Checkpoint]) -> None:
        used = {digest for checkpoint in checkpoints for digest in _digests(checkpoint)}
        unused = [(thread_id, digest) for digest in self._stored(sql, thread_id) - used]
        sql.many("DELETE FROM checkpoint_messages WHERE thread_id = ? AND digest = ?", unused)
        if not used:
            self._seen(thread_id).clear()

    def _stored(self, sql: Sql, thread_id: str) -> set[str]:
        return {row[0] for row in sql.rows("SELECT digest FROM checkpoint_messages WHERE thread_id = ?", thread_id)}

    def _store(self, sql: Sql, thread_id: str, message: BaseMessage) -> str:
        kind, data = self._serde.dumps_typed(message)
        digest = hashlib.blake2b(data, digest_size=8).hexdigest()
        sql.run(
            "INSERT INTO checkpoint_messages (thread_id, digest, type, message) VALUES (?, ?, ?, ?)"
            " ON CONFLICT DO NOTHING",
            *(thread_id, digest, kind, data),
        )
        return digest


def _snapshot(message: BaseMessage) -> dict[str, Any]:
    return {key: value if isinstance(value, str) else copy.deepcopy(value) for key, value in vars(message).items()}


def _same(snapshot: dict[str, Any], message: BaseMessage) -> bool:
    try:
        return snapshot == vars(message)
    except ValueError:  # An array in a tool's artifact has no truth value.
        return False


def _digests(checkpoint: Checkpoint) -> list[str]:
    value = checkpoint["channel_values"].get("messages")
    return value.removeprefix(_MARK).split(",") if isinstance(value, str) and value.startswith(_MARK) else []


def _with_messages(checkpoint: Checkpoint, messages: object) -> Checkpoint:
    return {**checkpoint, "channel_values": {**checkpoint["channel_values"], "messages": messages}}
