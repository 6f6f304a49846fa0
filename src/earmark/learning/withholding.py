"""Who may see a stored text. Every way out of a thread asks here.

A thread's own window and summary hold all that was said in it, and the user can read all of theirs. `BARRED` says what
any other reader may not have. A reply is withheld with the message that it answers, and with any that it echoes.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Literal, NamedTuple

from langchain_core.messages import BaseMessage

from earmark.context.notes import without_last_result
from earmark.context.task import task_lines
from earmark.facts.records import Facts
from earmark.facts.taken_back import TakenBack
from earmark.learning.own_words import fold, sentences
from earmark.learning.restating import Restated, gone_sources, in_thread, retells
from earmark.stores import threads, transcript
from earmark.stores.backend import Sql
from earmark.stores.threads import ThreadRow
from earmark.text.chatter import chatter
from earmark.text.ids import storable
from earmark.text.memory_requests import LOOKS_AHEAD, LOOKS_BACK, LOOKS_ONWARD, OFF_THE_RECORD, WORDS_OF_A_REQUEST
from earmark.text.messages import (
    MEMORY_TOOLS,
    TAKEN_OFF_THE_RECORD,
    calls_of,
    full_text,
    teaches,
    text_of,
    without_thinking,
)
from earmark.text.secrets import asks_for_secret, codes_in, gives_secret, holds_secret, names_secret, without_names
from earmark.text.terms import content_terms
from earmark.types import Entry, Excerpt, Json

Reason = Literal["private", "off the record", "taken back", "secret", "not for learning"]
Reader = Literal["learner", "other thread", "other thread, asked for a secret", "same thread"]
Covered = Literal["this", "last", "next", "all that follow"]

BARRED: dict[Reader, set[Reason]] = {
    "learner": {"private", "off the record", "taken back", "secret", "not for learning"},
    "other thread": {"private", "off the record", "taken back", "secret"},
    "other thread, asked for a secret": {"private", "off the record", "taken back"},
    "same thread": {"taken back"},
}
MAX_MESSAGE_CHARS = 8_000  # Of a longer message, the learner gets both ends. Search still finds the rest.
NEXT_TURN = 2  # Messages: "that was off the record" comes after the reply.
_LOOK_BACK = 24  # How many messages later a reply is still checked for an echo.
_REPLY_CHARS, _REQUEST_CHARS, _OWN_WORDS_CHARS = 200, 200, 2_000
_PROSE = re.compile(r"[-*•\d. ]*[A-ZА-Я][^\W\d]*(?:'\w+)?,? [^\s=]+ [^=]+")


class _Stretch:
    """Finds the reasons to withhold each of some entries of one thread. Its methods take an index into `entries`."""

    def __init__(
        self, thread_id: str, entries: Sequence[Entry], facts: Facts | None, restated: Restated | None = None
    ) -> None:
        self._thread_id, self.entries = thread_id, entries
        self._gone = gone_sources(facts) if facts else set()
        self._from_user = {at for at, each in enumerate(entries) if each.message.type == "human"}
        # Each of these is worked out at most once for an entry.
        self.text = cache(lambda at: clipped(storable(full_text(entries[at].message)), MAX_MESSAGE_CHARS))
        self._off = cache(lambda at: off_the_record(self.text(at)))
        self.marks = cache(self._marks_of)
        spoken = {at for at, each in enumerate(entries) if each.message.type in ("human", "ai")}
        self.restated = cache(lambda at: restated(entries[at]) if restated and at in spoken else [])
        self._secret = cache(lambda at: holds_secret(self.text(at)) or self.answers_with_secret(at))

    def own_reasons(self, at: int) -> set[Reason]:
        """Without those that it takes on from a message that it answers or echoes."""
        return self.marks(at) | ({"secret"} if self._secret(at) or self._repeats_secret(at, self.text(at)) else set())

    def _repeats_secret(self, at: int, text: str) -> bool:
        """Whether the user writes an earlier password again, with nothing to say what it is."""
        if not (at in self._from_user and (codes := codes_in(text))):
            return False
        secrets = filter(self._secret, range(max(0, at - _LOOK_BACK), at))
        return any(not codes.isdisjoint(codes_in(self._secret_part(each))) for each in secrets)

    def _secret_part(self, at: int) -> str:
        return " ".join(filter(holds_secret, _sentences(self.text(at)))) or self.text(at)

    def _marks_of(self, at: int) -> set[Reason]:
        """Its own reasons, apart from a secret, which is slower to look for."""
        entry, is_users = self.entries[at], at in self._from_user
        near = (each for each in range(at - NEXT_TURN, at + NEXT_TURN + 1) if each in self._from_user)
        beside = (each for each in near if abs(self.entries[each].position - entry.position) <= NEXT_TURN)
        covering = (("next" if each < at else "last") in self._off(each) for each in beside)
        was_taken_off = TAKEN_OFF_THE_RECORD in entry.message.response_metadata
        found: dict[Reason, object] = {
            "private": not entry.lasting,
            "off the record": was_taken_off or (is_users and (self._off(at) or any(covering))),
            "taken back": self.is_source(at) or self.restated(at),
            "not for learning": is_users and not teaches(entry.message),
        }
        return {reason for reason, holds in found.items() if holds}

    def is_source(self, at: int) -> bool:
        """Whether a fact that was taken back came from it."""
        entry = self.entries[at]
        return not self._gone.isdisjoint({(self._thread_id, entry.message.id), (entry.time, entry.message.id)})

    def answers_with_secret(self, at: int) -> bool:
        """Whether the other side has just asked for one. The answer need not say what it is."""
        other = "ai" if at in self._from_user else "human"
        asked = next((each for each in reversed(range(at)) if self.entries[each].message.type == other), None)
        if asked is None or (other == "ai" and asked != at - 1):
            return False
        tail = self.text(asked)[-_REPLY_CHARS:]
        if other == "human":
            return asks_for_secret(tail)
        return names_secret(tail) and any(gives_secret(each, self.text(at)) for each in _sentences(tail))

    def reasons(self, at: int, excerpt: Excerpt) -> set[Reason]:
        """Why this part of a message is withheld. One secret does not hide the rest of a long document."""
        whole, found = full_text(self.entries[at].message), self.marks(at).copy()
        part = whole[max(0, excerpt.start - _REPLY_CHARS) : excerpt.start + len(excerpt.text) + _REPLY_CHARS]
        if holds_secret(part) or self.answers_with_secret(at) or self._repeats_secret(at, part):
            found.add("secret")
        if at in self._from_user:
            return found
        # A reply shares the reasons of the message that it answers. It takes on a secret, or the reasons of any other
        # message, only if it echoes that.
        request = max((each for each in self._from_user if each < at), default=0)
        for earlier in (*(each for each in self._from_user if each < request), *range(request, at)):
            reasons = self.own_reasons(earlier)
            if earlier == request:
                found |= reasons - {"secret"}
            if reasons - found and not self.echo_terms(earlier).isdisjoint(content_terms(excerpt.text)):
                found |= reasons
        return found

    def echo_terms(self, at: int) -> set[str]:
        """The terms by which an echo of a withheld message is known."""
        text = self.text(at)
        if self.own_reasons(at) == {"secret"}:
            text = without_names(self._secret_part(at))
        return content_terms(OFF_THE_RECORD.sub(" ", fold(text))) - chatter() - content_terms(WORDS_OF_A_REQUEST)


def is_off_the_record(entries: Sequence[Entry]) -> bool:
    """Of the last of these."""
    return bool(entries) and "off the record" in _Stretch("", entries, None).marks(len(entries) - 1)


def off_the_record(text: str) -> set[Covered]:
    """Which of the user's messages this one asks to keep off the record.

    A bare request, such as "Don't save that.", is about the last or the next. If it does not say which, it covers both.
    """
    # The middle of a long message is likely to be a document, whose wording is not the user's.
    words = fold(clipped(text, _OWN_WORDS_CHARS))
    rest, count = OFF_THE_RECORD.subn(" ", words)
    if not count:
        return set()
    if len(text) > _REQUEST_CHARS or content_terms(rest) - chatter() - content_terms(WORDS_OF_A_REQUEST):
        return {"this"}
    ahead, back = LOOKS_AHEAD.search(words), LOOKS_BACK.search(words)
    found: dict[Covered, object] = {
        "this": True,
        "last": not ahead,
        "next": ahead or not back,
        "all that follow": LOOKS_ONWARD.search(words),
    }
    return {covered for covered, holds in found.items() if holds}


def _sentences(text: str) -> list[str]:
    return [text[start:end] for start, end in sentences(fold(text))]


def quotable(
    sql: Sql, excerpts: Sequence[Excerpt], facts: Facts, here: str | None, *, wants_secret: bool
) -> list[Excerpt]:
    """Those that a model in the thread `here` may be shown."""
    elsewhere: Reader = "other thread, asked for a secret" if wants_secret else "other thread"
    by_thread, allowed = defaultdict[str, list[Excerpt]](list), set[Excerpt]()
    record_of = cache(partial(TakenBack, sql))
    for each in excerpts:
        by_thread[each.thread_id].append(each)
    for thread in filter(None, (threads.find(sql, thread_id) for thread_id in by_thread)):
        barred, listed = BARRED["same thread" if thread.id == here else elsewhere], by_thread[thread.id]
        known = transcript.known(sql, thread, [each.message_id for each in listed])
        located = [(known[each.message_id].position, each) for each in listed if each.message_id in known]
        restated = in_thread(sql, thread, record_of(thread.user))
        stretch = _Stretch(thread.id, _around(sql, thread, located), facts, restated)
        index = {entry.position: at for at, entry in enumerate(stretch.entries)}
        allowed |= {each for position, each in located if barred.isdisjoint(stretch.reasons(index[position], each))}
    return [each for each in excerpts if each in allowed and not retells(sql, facts, each.text, each.role, each.time)]


def _around(sql: Sql, thread: ThreadRow, located: Sequence[tuple[int, Excerpt]]) -> list[Entry]:
    """The entries that decide on the excerpts at these positions."""
    found: dict[int, Entry] = {}
    for position, excerpt in located:
        may_echo = excerpt.role != "user" or codes_in(excerpt.text)
        start = max(0, position - (_LOOK_BACK if may_echo else NEXT_TURN))
        if lacking := [at for at in range(start, min(thread.size, position + 1 + NEXT_TURN)) if at not in found]:
            found |= {each.position: each for each in transcript.between(sql, thread, lacking[0], lacking[-1] + 1)}
        # In a long job, the turn's request lies further back.
        if not any(found[at].message.type == "human" for at in range(start, position + 1)):
            found |= {each.position: each for each in [transcript.last_before(sql, thread, "user", start)] if each}
    # A reply may echo a private message of any age.
    if any(each.role != "user" for _, each in located) and transcript.has_private(sql, thread):
        found |= {one.position: one for one in transcript.latest(sql, thread, "user", thread.size) if not one.lasting}
    return [found[position] for position in sorted(found)]


def may_offer(sql: Sql, thread_id: str, task: Json, facts: Facts) -> bool:
    """Whether another thread may be shown this one's task, which a model wrote and so may echo anything."""
    thread, text = threads.find(sql, thread_id), "\n".join(task_lines(without_last_result(task)))
    said = transcript.latest(sql, thread, "user", _LOOK_BACK)[::-1] if thread else []
    stretch = _Stretch(thread_id, said, facts, in_thread(sql, thread) if thread else None)
    echoed = (at for at in range(len(stretch.entries)) if stretch.own_reasons(at) & {"off the record", "taken back"})
    return not holds_secret(text) and all(stretch.echo_terms(at).isdisjoint(content_terms(text)) for at in echoed)


def for_summary(entries: Sequence[Entry], thread_id: str, facts: Facts) -> list[Entry]:
    """A summary stays in its thread. But it could not give up a search's result later, so it gets none.

    Of a turn that is withheld, it gets only the work that was done with the application's tools.
    """
    stretch, kept, is_withheld = _Stretch(thread_id, entries, facts), [], False
    for at, entry in enumerate(entries):
        message = entry.message
        if message.type == "human":
            is_withheld = not BARRED["same thread"].isdisjoint(stretch.marks(at))
        if message.type == "tool":
            is_hidden = message.name == "recall" or (is_withheld and message.name in MEMORY_TOOLS)
        else:
            is_hidden = is_withheld
        kept.append(replace(entry, message=_hidden(message)) if is_hidden else entry)
    return kept


def _hidden(message: BaseMessage) -> BaseMessage:
    update: Json = {"content": "[…]"}
    if calls := calls_of(message):
        update["tool_calls"] = [call for call in calls if call["name"] not in MEMORY_TOOLS]
    return message.model_copy(update=update)


class Utterance(NamedTuple):
    entry: Entry
    text: str  # Empty if all of it is withheld.
    reply: str  # The end of the assistant's message before it, unless that is withheld.


def utterances(
    entries: Sequence[Entry], thread_id: str = "", facts: Facts | None = None, restated: Restated | None = None
) -> list[Utterance]:
    """What a learner may have of each of the user's messages among these entries.

    A reply may repeat whatever came before it. So one that follows a tool's result is withheld, and so is every one
    that follows withheld words.
    """
    found, reply, after_tool, stretch = [], "", False, _Stretch(thread_id, entries, facts, restated)
    after_withheld = facts is not None and any(source[0] == thread_id for source in gone_sources(facts))
    for at, entry in enumerate(entries):
        if entry.message.type == "ai":
            reply = without_thinking(storable(text_of(entry.message))).strip()
        elif entry.message.type == "tool":
            after_tool = True
        elif entry.message.type == "human":
            reasons = stretch.own_reasons(at) & BARRED["learner"]
            if reasons == {"taken back"} and not stretch.is_source(at):  # The rest of it has yet to teach.
                words = _less_parts(storable(text_of(entry.message)), stretch.restated(at))
            elif reasons == {"secret"} and not stretch.answers_with_secret(at):
                words = _less_secrets(stretch.text(at))
            else:
                words = "" if reasons else stretch.text(at)
            hidden = after_tool or after_withheld or holds_secret(reply[-2 * _REPLY_CHARS :])
            found.append(Utterance(entry, words, "" if hidden else _ending(reply)))
            reply, after_tool = "", False
            after_withheld = after_withheld or bool(reasons) or asks_for_secret(words[-_REPLY_CHARS:])
    return found


def _less_parts(text: str, parts: Sequence[tuple[int, int]]) -> str:
    for start, stop in reversed(parts):
        text = f"{text[:start]}[…]{text[stop:]}"
    return clipped(text, MAX_MESSAGE_CHARS) if content_terms(text) else ""


def _less_secrets(text: str) -> str:
    kept, is_past_secret = [], False
    for part in _sentences(text):
        is_past_secret = is_past_secret or holds_secret(part)
        # A key or a block of settings may run over several lines, of which only the first shows what it is.
        may_go_on = is_past_secret and "\n" in text and not _PROSE.fullmatch(part)
        if not (holds_secret(part) or may_go_on or codes_in(part)):
            kept.append(part)
    rest = "\n".join(kept)
    return rest if is_past_secret and not holds_secret(rest) else ""


def clipped(text: str, chars: int) -> str:
    return text if len(text) <= chars else f"{text[: chars * 3 // 4]}\n[…]\n{text[-chars // 4 :]}"


def _ending(reply: str) -> str:
    """Its last sentences, as far as they fit."""
    if len(reply) <= _REPLY_CHARS:
        return reply
    tail = reply[-_REPLY_CHARS:]
    starts = [start for start, _ in sentences(fold(tail))]
    return "…" + tail[starts[1] if len(starts) > 1 else 0 :]
