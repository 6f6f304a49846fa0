"""A batch: the unread messages and known facts that a learner gets in one call."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, groupby, islice, zip_longest
from typing import NamedTuple
from zoneinfo import ZoneInfo

from earmark.access import Access
from earmark.database import Database
from earmark.facts import knowledge
from earmark.facts.records import Facts, Record
from earmark.learning import restating, withholding
from earmark.learning.stated import read_stated
from earmark.preferences import saved
from earmark.stores import threads, transcript
from earmark.stores.backend import Sql
from earmark.stores.queue import Queued
from earmark.stores.threads import ThreadRow
from earmark.text.chatter import chatter
from earmark.text.clipping import within
from earmark.text.ids import page_key
from earmark.text.messages import dumps
from earmark.text.secrets import holds_secret
from earmark.text.terms import content_terms
from earmark.text.tokens import count_text, is_common_word
from earmark.types import Entry, Json

BATCH_TOKENS = 10_000
_LEEWAY = 1.2  # A batch may be this much larger, if that saves a call.
_USUAL_KNOWN_TOKENS, _PAGE_NAME_TOKENS = 2_500, 600
_OPENING, _LOOK_BACK = 2, 40  # Context comes from this many messages at a thread's start, and before a batch.
_EARLIER, _EARLIER_CHARS = 2, 300  # How many earlier messages are sent as context, and how much of each.
_CLOSEST = 4  # Facts for each message.
_TOUCHES = 0.2  # The score from which a message may bear on a fact.
_RARE = 3  # A word that is in no more facts than this points to them.


class Unread(NamedTuple):
    row: Queued
    thread: ThreadRow
    entry: Entry
    text: str
    reply: str
    earlier: tuple[str, ...]  # The thread's opening and the messages just before, if an earlier batch had them.


def batch_tokens(window: int | None) -> int:
    return min(BATCH_TOKENS, window // 4) if window else BATCH_TOKENS


def known_tokens(message_tokens: int, window: int | None) -> int:
    """The room for known facts in a batch."""
    wanted = max(min(1_000 + 3 * message_tokens, _USUAL_KNOWN_TOKENS), message_tokens // 3)
    return min(wanted, window // 6) if window else wanted


def split(rows: Sequence[Queued], tokens: int) -> list[list[Queued]]:
    """Batches of about equal size, since a small last one would cost as much in instructions as any other."""
    total = sum(each.size for each in rows)
    count = max(1, math.ceil(total / (tokens * _LEEWAY)))
    batches, used = defaultdict[int, list[Queued]](list), 0
    for row in rows:
        middle = used + row.size / 2
        batches[int(middle * count / total)].append(row)
        used += row.size
    return [*batches.values()]


def unread(sql: Sql, rows: Sequence[Queued], facts: Facts) -> list[Unread]:
    """What may be sent of these messages, in the order of saying."""
    found: dict[Queued, Unread] = {}
    for thread_id, group in groupby(sorted(rows), lambda row: row.thread_id):
        if thread := threads.find(sql, thread_id):
            found |= {each.row: each for each in _of_thread(sql, thread, [*group], facts)}
    return [found[row] for row in rows if row in found]


def _of_thread(sql: Sql, thread: ThreadRow, rows: Sequence[Queued], facts: Facts) -> Iterator[Unread]:
    start = rows[0].position - _LOOK_BACK
    margin = withholding.NEXT_TURN  # Whether a message is withheld depends on those beside it, so they are read too.
    opening = transcript.between(sql, thread, 0, min(_OPENING + margin, start - margin))
    stretch = transcript.between(sql, thread, start - margin, rows[-1].position + 1 + margin)
    said = withholding.utterances([*opening, *stretch], thread.id, facts, restating.in_thread(sql, thread))
    before = (each for each in said if each.entry.position < rows[0].position and each.text)
    context = [each.text for each in before if each.entry.position < _OPENING or each.entry.position >= start]
    earlier = tuple(
        withholding.clipped(each, _EARLIER_CHARS) for each in dict.fromkeys(context[:1] + context[-_EARLIER:])
    )
    no_replies = transcript.has_private(sql, thread)  # Any later reply may repeat what was said in private.
    by_position = {each.entry.position: each for each in said}
    for row in rows:
        if (each := by_position.get(row.position)) and each.text:
            is_withheld = no_replies or restating.retells(sql, facts, each.reply, "assistant", each.entry.time)
            yield Unread(row, thread, each.entry, each.text, "" if is_withheld else each.reply, earlier)
            earlier = ()


@dataclass(frozen=True)
class Batch:
    messages: list[Unread]  # The learner numbers them from 1.
    known: dict[str, Record]  # By the id that the learner sees.
    pages: list[str]
    zone: ZoneInfo

    @cached_property
    def text(self) -> str:
        facts = [dumps({"id": id_} | _described(record)) for id_, record in self.known.items()]
        return "\n".join(
            [f"Pages: {dumps(self.pages)}", "Known facts:", *facts, "Messages:", *map(dumps, self._lines())]
        )

    def _lines(self) -> Iterator[Json]:
        chats: dict[int, int] = {}
        last_heading = None
        for number, each in enumerate(self.messages, 1):
            chat = chats.setdefault(each.thread.key, len(chats) + 1)
            heading = {"chat": chat, "date": f"{each.entry.time.astimezone(self.zone):%A %Y-%m-%d}"}
            if heading != last_heading:
                yield heading
            last_heading = heading
            yield from ({"earlier": text} for text in each.earlier)
            # So that the learner does not also save a preference as a fact, which would outlive a change to it.
            settings = ", ".join(stated.key for stated in read_stated(each.text).preferences)
            line = {"n": number, "reply": each.reply, "speaker": each.entry.message.name, "user": each.text}
            yield {key: value for key, value in (line | {"already saved as a setting": settings}).items() if value}


def _described(record: Record) -> Json:
    details = {key: value for key, value in record.stated.to_json().items() if key in record.stated.details}
    return {"text": record.fact.text} | details


def gather(database: Database, owner: str, rows: Sequence[Queued], window: int | None) -> Batch:
    """Call this outside any transaction, since it may embed."""
    with database.backend.read() as sql:
        facts = knowledge.facts(sql, Access(owner).reads("facts"))
        batch = Batch(unread(sql, rows, facts), {}, [], saved.zone(sql, Access(owner)))
    if not batch.messages:
        return batch
    room = known_tokens(sum(each.size for each in rows), window)
    # Ranking is skipped if all the facts fit. None takes under 15 tokens.
    chosen = _fitting(facts.current[::-1], room) if len(facts.current) < room // 15 else []
    if len(chosen) < len(facts.current):
        chosen = _fitting(_touched_facts(database, owner, batch.messages, facts), room)
    known = {f"f{number}": each for number, each in enumerate(sorted(chosen, key=lambda each: each.order), 1)}
    names = {page_key(name): name for each in chosen for name in each.fact.about} | facts.page_names
    pages = within(names.values(), min(_PAGE_NAME_TOKENS, room // 2), lambda name: count_text(name) + 2)
    return replace(batch, known=known, pages=[name for name in pages if not holds_secret(name)])


def _touched_facts(database: Database, owner: str, messages: Sequence[Unread], facts: Facts) -> Iterator[Record]:
    """The facts that these messages may touch, best first, with repeats."""
    ranked = (database.search.closest_facts(owner, facts, each.text, 4 * _CLOSEST).facts for each in messages)
    scored = [
        (place, -score, record)
        for found in ranked
        for place, (record, score) in enumerate([pair for pair in found if pair[0].is_current][:_CLOSEST])
        if score >= _TOUCHES
    ]
    # Every message gets its best fact before any gets its second, unless the second is far closer.
    close = [record for *_, record in sorted(scored, key=lambda each: each[0] / 10 + each[1])]
    named = _sharing_rare_words(messages, facts)
    newest = facts.current[::-1]
    core = islice((each for each in newest if each.fact.core), 20)
    open_items = islice((each for each in newest if each.fact.kind == "item"), 30)
    # A correction often names nothing: "sorry, it was 46".
    just_said, beside = newest[:5], {name for each in close for name in each.fact.about}
    same_pages = (each for each in newest if each.fact.kind != "amount" and not beside.isdisjoint(each.fact.about))
    in_turn = filter(None, chain.from_iterable(zip_longest(close, named, open_items, core)))
    return chain(just_said, in_turn, same_pages, newest)


def _sharing_rare_words(messages: Sequence[Unread], facts: Facts) -> list[Record]:
    """A long message may touch a fact with one word, such as the thing that was refunded. Best first."""
    said = content_terms("\n".join(each.text for each in messages)) - chatter()
    holders = defaultdict[str, list[Record]](list)
    for record in reversed(facts.current):
        for term in said.intersection(record.terms):
            holders[term].append(record)
    weights = defaultdict[Record, float](float)
    for term, records in sorted(holders.items()):
        for record in records if len(records) <= _RARE else ():
            weights[record] += (1 if is_common_word(term) else 2) / len(records)
    return sorted(weights, key=lambda record: -weights[record])


def _fitting(records: Iterable[Record], tokens: int) -> list[Record]:
    chosen = within(dict.fromkeys(records), tokens, lambda record: count_text(dumps(_described(record))) + 4)
    return [each for each in chosen if not holds_secret(each.fact.text)]  # An application may have saved one by hand.
