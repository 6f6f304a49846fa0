"""Ties the history that a client resends, with no ids, to a thread.

The anchor is the client's last message that a thread has too, after the same messages. What the client has after it is
stored. What the thread has after it is taken back, as for a regenerate or an edit. If that might destroy a chat that
still goes on, the history gets a thread of its own instead.

A message that was seen before is taken from the database, never from the client, so what was forgotten stays so.
"""

from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from itertools import dropwhile
from typing import NamedTuple
from uuid import uuid4

from langchain_core.messages import BaseMessage, ToolMessage

from earmark.database import Database, owned
from earmark.errors import BusyError, UsageError
from earmark.history import changes, edits, returning
from earmark.history.redact import would_restore
from earmark.learning import intake
from earmark.stores import journal, queue, threads, transcript
from earmark.stores.backend import Sql
from earmark.stores.server import sent
from earmark.stores.server.sent import Sent
from earmark.stores.threads import ThreadRow
from earmark.text.messages import calls_of, not_for_learning, text_of
from earmark.types import Entry
from earmark.web.api.shapes import Message
from earmark.web.completions.asked import UNNAMED, as_stored, holds_documents, words_of
from earmark.web.completions.fingerprints import Fingerprints

_CLIENT_ID_PREFIX = "sent-"  # Begins the id of each message that came from a client.
_SAME_OPENING = timedelta(minutes=10)  # Later, and with no chat id, the same first message opens another chat.
_GO_ON = Message(role="user", content="Go on from exactly where you stopped, and repeat nothing.")


class Placed(NamedTuple):
    thread: ThreadRow
    question: BaseMessage | None = None  # The user's new message, which is stored already.
    reply: BaseMessage | None = None  # The answer that a retried request was given the first time.


class _ToStore(NamedTuple):
    message: BaseMessage
    learn: bool  # Whether it has yet to be learned from.
    time: datetime | None  # When it was first stored, if this is a copy.


def is_blanked(message: BaseMessage) -> bool:
    """Whether a forget has left a blank in it."""
    return would_restore(message, message)


def stored_copy(sql: Sql, owner: str, row: Sent) -> Entry:
    assert row.position is not None
    return transcript.at(sql, owned(sql, owner, row.thread_id), row.position)


class History:
    """Messages count from 1 here. Number 0 is the chat itself."""

    def __init__(
        self, database: Database, owner: str, prints: Fingerprints, chat: str | None, messages: Sequence[Message]
    ) -> None:
        self._database, self._owner, self._prints = database, owner, prints
        self._root, self._chat = chat, None if chat == UNNAMED else chat
        # A client that ends on a reply wants it continued, and will send both halves back as one.
        self._unfinished_reply = messages[-1] if messages[-1].role == "assistant" else None
        self._messages = [_GO_ON, *messages, *([_GO_ON] if self._unfinished_reply else [])]
        self._digests = ["", *map(prints.digest, self._messages[1:])]
        self._paths = prints.paths(chat, self._digests[1:])
        self._last = len(self._messages) - 1
        self.lock = f"chat:{self._paths[0 if self._chat else 1]}"  # To be held from `place` to `note_reply`.

    def place(self, *, retry: bool, client_tools: Collection[str]) -> Placed:
        """Make a thread end as the client's history does."""
        with self._database.backend.write(self._owner) as sql:
            known = sent.by_path(sql, self._owner, self._paths)
            if self._chat and not known[self._paths[0]]:
                self._name_chat(sql)
                known = sent.by_path(sql, self._owner, self._paths)
            number, anchor = self._anchor(sql, known)
            if anchor is None:
                return self._store(sql, None, 0, [], known)
            thread = owned(sql, self._owner, anchor.thread_id)
            start = -1 if anchor.position is None else anchor.position
            own, later = transcript.between(sql, thread, start, start + 1), self._after(sql, thread, start)
            turns = [each for each in later if each.message.type == "human" and each.message.content != _GO_ON.content]
            replies = [each.message for each in later if _is_for_client(each.message, client_tools)]
            if retry and number == self._last and replies and not turns:
                return Placed(thread, reply=replies[-1])
            if not self._may_replace(number, own, turns, known):
                return self._store(sql, None, 0, [], known)
            if changed := self._with_other_documents(sql, thread, number, known):
                number, later = changed
            elif not (turns or replies):
                later = []  # A turn that failed goes on, so that its tools do not run twice.
            elif number == self._last and own[0].message.type == "human":
                _begin_anew(sql, thread, start)
            return self._store(sql, thread, number, later, known)

    def note_reply(self, thread: ThreadRow, message_id: str, reply: Message) -> None:
        digests = self._digests[1:]
        if self._unfinished_reply:
            reply = reply.model_copy(update={"content": words_of(self._unfinished_reply) + words_of(reply)})
            digests = digests[:-2]
        digest = self._prints.digest(reply)
        path = self._prints.paths(self._root, [*digests, digest])[-1]
        with self._database.backend.write(self._owner) as sql:
            sent.add(sql, thread, [(path, digest, message_id, 1)])

    def _name_chat(self, sql: Sql) -> None:
        """If the chat had its first turn before it had an id, that thread becomes its own."""
        unnamed = self._prints.paths(UNNAMED, self._digests[1:3])[1:]
        known = sent.by_path(sql, self._owner, unnamed)
        if row := _stored([row for path in reversed(unnamed) for row in known[path]]):
            thread = owned(sql, self._owner, row.thread_id)
            sent.move(sql, thread, zip(unnamed, self._paths[1:], strict=False))
            sent.add(sql, thread, [(self._paths[0], "", "", 0)])

    def _anchor(self, sql: Sql, known: dict[str, list[Sent]]) -> tuple[int, Sent | None]:
        """The anchor's number and row. With number 0, the row is the chat's own, if it has a thread."""
        for number in range(self._last, 0, -1):
            if row := _stored(known[self._paths[number]]):
                return number, row
        chat = next((row for row in known[self._paths[0]] if row.thread_id), None)
        if self._last > 2 and (chat or not self._chat):
            return self._anchor_of_excerpt(sql, chat) or (0, chat)
        return 0, chat

    def _anchor_of_excerpt(self, sql: Sql, chat: Sent | None) -> tuple[int, Sent] | None:
        """For a client that drops its oldest messages. One thread must have all the rest, in order, up to there."""
        rows, found = sent.by_digest(sql, self._owner, self._digests[1:]), None
        # For each thread that has all the messages so far, the first position where the next can be.
        ahead = {row.thread_id: 0 for row in ([chat] if chat else rows[self._digests[1]])}
        for number, digest in enumerate(self._digests[1:], 1):
            held = [row for row in rows[digest] if row.thread_id in ahead and not row.replaced]
            stored = [row for row in held if row.position is not None and row.position >= ahead[row.thread_id]]
            stored.sort(key=lambda row: row.position or 0, reverse=True)
            ahead = {row.thread_id: ahead[row.thread_id] for row in held if row.position is None}
            ahead |= {row.thread_id: (row.position or 0) + 1 for row in stored}
            if number > 1 and stored:
                found = number, stored[0]
        return found

    @staticmethod
    def _after(sql: Sql, thread: ThreadRow, position: int) -> list[Entry]:
        """The results of Earmark's own tools belong with the message that called them."""
        later = transcript.between(sql, thread, position + 1, thread.size) if position + 1 < thread.size else []
        return [*dropwhile(lambda each: each.message.type == "tool" and not _is_from_client(each), later)]

    def _may_replace(self, number: int, own: list[Entry], turns: list[Entry], known: dict[str, list[Sent]]) -> bool:
        """Whether the history is surely a new version of the thread, whose later `turns` would be taken back."""
        if not all(map(_is_from_client, turns)):
            return False  # They were added in another way, so no client could bring them back.
        if self._chat:
            return number > 0 or len(turns) <= 1
        if not turns:
            return self._last > 1 or self._database.now() - own[0].time < _SAME_OPENING
        # Many chats begin alike, so only a reply that was given once tells which this is.
        is_sure = any(sum(row.replies for row in known[path]) == 1 for path in self._paths[: number + 1])
        return is_sure and len(turns) == 1 and number == self._last - 1

    def _with_other_documents(
        self, sql: Sql, thread: ThreadRow, anchor: int, known: dict[str, list[Sent]]
    ) -> tuple[int, list[Entry]] | None:
        """If the anchor's turn now has other documents, or none: the anchor before it, and what to take back."""
        number = next((at for at in range(anchor, 0, -1) if self._messages[at].role == "user"), 0)
        row = _stored([each for each in known[self._paths[number]] if each.thread_id == thread.id])
        if row is None or row.position is None:
            return None
        if not _has_other_documents(transcript.at(sql, thread, row.position).message, self._messages[number]):
            return None
        return number - 1, transcript.between(sql, thread, row.position, thread.size)

    def _store(
        self, sql: Sql, thread: ThreadRow | None, anchor: int, replaced: list[Entry], known: dict[str, list[Sent]]
    ) -> Placed:
        if thread is None:
            thread = self._database.open_thread(sql, self._owner, str(uuid4()), "user")
            sent.add(sql, thread, [(self._paths[0], "", "", 0)] if self._chat else [])
        being_replaced = {(thread.id, each.position) for each in replaced}
        new = self._to_store(sql, anchor, being_replaced, known)
        if replaced:
            self._take_back(sql, thread, replaced)
        now, created = self._database.now(), thread.created
        for number, (message, learn, time) in new.items():
            message.id = _CLIENT_ID_PREFIX + self._paths[number]
            (entry,) = edits.append(self._database, sql, thread, [(message, time or now)], lasting=True)
            if learn:
                intake.take_in(self._database, sql, thread, entry, late=bool(time), resent=number < self._last)
            elif message.type == "human":
                queue.add_read(sql, thread, [entry.position])
        if thread.created < created:  # A branch is younger than the messages that it copies.
            thread.created = created
            threads.save(sql, thread)
        sent.add(sql, thread, [(self._paths[at], self._digests[at], str(new[at].message.id), 0) for at in new])
        last = new[self._last].message if new else None
        if isinstance(last, ToolMessage):
            _check_is_called_for(sql, thread, last)
        return Placed(thread, last if last and last.type == "human" else None)

    def _to_store(
        self, sql: Sql, anchor: int, being_replaced: set[tuple[str, int]], known: dict[str, list[Sent]]
    ) -> dict[int, _ToStore]:
        """The messages after the anchor that may be stored."""
        found, numbers = {}, range(anchor + 1, self._last + 1)
        by_digest = sent.by_digest(sql, self._owner, self._digests[anchor + 1 :])
        anchor_row = _stored(known[self._paths[anchor]])
        is_anchor_blanked = anchor_row is not None and is_blanked(stored_copy(sql, self._owner, anchor_row).message)
        # Whether the latest question was deleted or blanked. A reply to it could repeat what has gone.
        is_lost = is_anchor_blanked and self._messages[anchor].role == "user"
        are_new_results = not is_anchor_blanked and all(self._messages[number].role == "tool" for number in numbers)
        for number in numbers:
            given, is_last = self._messages[number], number == self._last
            rows = [*known[self._paths[number]], *by_digest[self._digests[number]]]
            leaving = [row for row in rows if (row.thread_id, row.position) in being_replaced]
            if is_last and len(numbers) == 1 and not (leaving or known[self._paths[number]]):
                rows = []  # It is said anew, though the words are the same.
            message, learn, time = None, True, None
            if row := _stored([*leaving, *rows]):
                copy = stored_copy(sql, self._owner, row)
                is_new_turn = is_last and (self._last == 1 or not known[self._paths[number]])
                message, time = copy.message, None if is_new_turn else copy.time
                if is_outdated := _is_only_the_end(message, given) or _has_other_documents(message, given):
                    (message,) = returning.without_forgotten(sql, self._owner, [as_stored(given)])
                learn = bool(leaving or is_new_turn or is_outdated) and not is_blanked(message)
            elif any(row.replaced for row in rows) or not (rows or (is_lost and given.role == "assistant")):
                message = as_stored(given)  # A reply that was never stored is taken only if its question was.
                if not (are_new_results or (is_last and given.role == "user")):
                    (message,) = returning.without_forgotten(sql, self._owner, [message])
            elif is_last:
                if known[self._paths[number]] and (self._chat or self._last > 1):
                    raise UsageError("this message was deleted from memory: send it as a new message, if you mean it")
                message = as_stored(given)
            if given.role == "user":
                is_lost = message is None or is_blanked(message)
            if message:
                is_users = given is not _GO_ON and not holds_documents(words_of(given))
                found[number] = _ToStore(message if is_users else not_for_learning(message), learn, time)
        return found

    def _take_back(self, sql: Sql, thread: ThreadRow, entries: list[Entry]) -> None:
        claim = self._database.locks.claim(thread.id)
        try:
            if not claim.attempt():  # Waiting inside a transaction would hold up the turn that has the thread.
                raise BusyError("another program is using this chat's thread: try again")
            edits.cut(self._database, sql, thread, entries[0].position, keep_manual=True)
            edits.restart(self._database, sql, thread)
            # The client's one reply may join the words of several messages.
            whole = [each.message for each in entries if not is_blanked(each.message)]
            whole = [each for each in whole if each.type != "ai" or len(whole) == len(entries)]
            sent.note_replaced(sql, thread, [str(each.id) for each in whole])
        finally:
            claim.release()


def _begin_anew(sql: Sql, thread: ThreadRow, position: int) -> None:
    """Drop a turn's receipt, summary and notes. Its message stays, or it would count as said again, and later."""
    journal.cut_receipts(sql, thread, position)
    edits.set_journal(sql, thread, changes.rewound(journal.changes(sql, thread), position, keep_manual=True))


def _check_is_called_for(sql: Sql, thread: ThreadRow, result: ToolMessage) -> None:
    reply = transcript.last_before(sql, thread, "assistant", thread.size)
    if not (reply and any(call["id"] == result.tool_call_id for call in calls_of(reply.message))):
        raise UsageError("the call that this tool result answers is missing or was deleted: send a new message")


def _stored(rows: Sequence[Sent]) -> Sent | None:
    return next((row for row in rows if row.position is not None), None)


def _is_only_the_end(stored: BaseMessage, given: Message) -> bool:
    """A reply that was continued, or had words before a search, is one message to the client and several here."""
    end, whole = text_of(stored).strip(), words_of(given).strip()
    return stored.type == "ai" and end != whole and whole.endswith(end) and not is_blanked(stored)


def _has_other_documents(stored: BaseMessage, given: Message) -> bool:
    texts = {text_of(stored).strip(), words_of(given).strip()}
    return stored.type == "human" and len(texts) > 1 and any(map(holds_documents, texts))


def _is_from_client(entry: Entry) -> bool:
    return str(entry.message.id).startswith(_CLIENT_ID_PREFIX)


def _is_for_client(message: BaseMessage, client_tools: Collection[str]) -> bool:
    calls = calls_of(message)
    return message.type == "ai" and (not calls or any(call["name"] in client_tools for call in calls))
