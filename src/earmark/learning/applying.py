"""Puts a learner's changes through the gate, and saves those that pass, in the order in which they were said."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property

from earmark.access import Access
from earmark.errors import UsageError
from earmark.facts import knowledge, saving
from earmark.facts.checking import MAX_PAGES, checked_details, checked_text
from earmark.facts.records import Record
from earmark.facts.revisions import DETAILS, FORGOTTEN, Revision, wording_of
from earmark.facts.saving import Proposal
from earmark.facts.units import only_price, unit_key
from earmark.learning import gate
from earmark.learning.batches import Batch, Unread
from earmark.learning.intake import origin_of
from earmark.learning.reader import Addition, Change, Ending, Malformed
from earmark.stores.backend import Sql
from earmark.stores.queue import Queued
from earmark.text.figures import FIGURE, numbers_in, readings
from earmark.text.ids import page_key, storable
from earmark.text.secrets import holds_secret
from earmark.text.terms import content_terms
from earmark.types import Refusal

_SHOWN_CHARS = 300
_MOST_COPIES = 10
_AGAIN = re.compile(r"\b(?:another|again|same|each)\b", re.IGNORECASE)


@dataclass
class Outcome:
    saved: list[str] = field(default_factory=list)
    ended: list[str] = field(default_factory=list)
    refused: list[Refusal] = field(default_factory=list)
    misread: set[Queued] = field(default_factory=set)  # The messages for which there were only malformed entries.


class Applier:
    """For one batch, within one transaction."""

    def __init__(self, sql: Sql, owner: str, batch: Batch, now: datetime) -> None:
        self._sql, self._access, self._batch, self._now = sql, Access(owner), batch, now
        self._facts = dict(batch.known)  # With the batch's own additions, as they are saved.
        self._own_ids: set[str] = set()  # Those that the learner gave to its additions.
        self._namesakes: dict[str | None, Record] = {}  # Additions that it gave the id of a known fact.
        self._uses = Counter[tuple[str, str]]()  # How often each pair of a text and its quote has come.
        self._copies = Counter[object]()  # How often each amount has been added from one message.
        self._outrun: dict[object, Record] = {}  # The later value that beat an addition, by its wording and pages.
        self._outcome = Outcome()

    def apply(self, changes: Sequence[Change]) -> Outcome:
        self._own_ids = {each.id for each in changes if isinstance(each, Addition) and each.id}
        placed = []
        for change in changes:
            number = self._message_of(change)
            if isinstance(change, Malformed):
                self._refuse(change, change.problem)
                if number is not None:
                    self._outcome.misread.add(self._batch.messages[number].row)
            elif number is None:
                self._refuse(change, "the user did not write the words that it quotes")
            else:
                placed.append((number, change))
        placed.sort(key=lambda each: (each[0], not self._ends_known_fact(each[1])))
        for number, change in placed:
            try:
                self._save(self._batch.messages[number], change)
            except UsageError as error:
                self._refuse(change, str(error))
        self._outcome.misread -= {self._batch.messages[number].row for number, _ in placed}
        return self._outcome

    def _ends_known_fact(self, change: Addition | Ending) -> bool:
        """Within one message these go first, so that a fact may be ended and said anew."""
        return isinstance(change, Ending) and change.fact in self._batch.known

    def _message_of(self, change: Change) -> int | None:
        """The index of the message that holds its quote. Of several, the one that the learner named."""
        texts = [each.text for each in self._batch.messages]
        number = 0 if isinstance(change, Malformed) else change.message
        if number and 0 < number <= len(texts) and gate.find_quote(change.quote, texts[number - 1]):
            return number - 1
        if not (holders := [at for at, text in enumerate(texts) if gate.find_quote(change.quote, text)]):
            return None
        # The same entry twice, with no number, is for two messages that say the same.
        entry = change.fact if isinstance(change, Ending) else change.text, change.quote
        self._uses[entry] += 1
        return holders[min(self._uses[entry], len(holders)) - 1]

    def _refuse(self, change: Change, reason: str) -> None:
        if isinstance(change, Ending):
            old = self._facts.get(change.fact)
            text = f"End: {old.fact.text if old else change.quote}"
        else:
            text = change.text
        shown = "[left out]" if holds_secret(text) else storable(text[:_SHOWN_CHARS])
        self._outcome.refused.append(Refusal(shown, storable(reason), self._now))

    def _save(self, message: Unread, change: Addition | Ending) -> None:
        origin = replace(origin_of(message.thread, message.entry), source="model", said=message.row.said)
        if isinstance(change, Ending):
            self._end(change, origin, message)
        else:
            new = self._revision(message, change, origin)
            if not self._is_duplicate(message, new):
                self._add(change, new)

    def _is_duplicate(self, message: Unread, new: Revision) -> bool:
        """The same entry twice is two amounts only if the message repeats it, or has a count, as in "two coffees"."""
        if new.kind != "amount" or new.amount is None:
            return False
        entry = message.row, new.wording, new.quote, *new.details.values()
        self._copies[entry] += 1
        times = sum(abs(new.amount) in readings(each) for each in FIGURE.finditer(message.text))
        times += len(_AGAIN.findall(message.text))
        counts = (numbers_in(message.text) - {abs(new.amount)}).intersection(range(_MOST_COPIES))
        return self._copies[entry] > max(1, times, *map(int, counts))

    def _end(self, change: Ending, origin: Revision, message: Unread) -> None:
        old = self._named(change.fact, origin.speaker)
        if namesake := self._namesakes.get(change.fact):  # It means the one that the message speaks of.
            old = max(old, namesake, key=lambda each: len(content_terms(message.text).intersection(each.terms)))
        if old.namespace.user != self._access.user:
            raise UsageError("a project cannot end what is in the user's general memory")
        if change.reason == "forget":
            self._propose(replace(origin.emptied(), mark=FORGOTTEN, ends="cancelled"), [old])
        else:
            self._propose(replace(origin.emptied(), ends=change.reason), [old])

    def _add(self, change: Addition, new: Revision) -> None:
        names = [each for each in (change.corrects, change.replaces) if each]
        # What it replaces may have been refused, or never known. Only an amount would then be counted twice.
        if new.kind != "amount" or self._own_ids.issuperset(names):
            names = [each for each in names if each in self._facts]
        olds = [self._named(each, new.speaker) for each in names]
        if general := next((old for old in olds if old.namespace.user != self._access.user), None):
            if general.fact.kind != "fact":
                raise UsageError("a project cannot change a list, event or amount in the user's general memory")
            new = replace(new, overrides=general.id)
        elif olds:
            new = replace(new, overrides=olds[0].stated.overrides)
        elif newer := self._outrun.get((new.wording, new.about)):
            # The learner takes this for a repeat of its own entry, and cannot know that a later value came between.
            olds = [newer]
        key = self._propose(replace(new, ends="wrong" if change.corrects and olds else None), olds)
        self._outcome.saved.append(str(new.value))
        if added := knowledge.record(self._sql, self._access.writes("facts"), str(key)):
            if added.stated.order > new.order and added.stated.wording != new.wording:
                self._outrun[new.wording, new.about] = added
            # A later entry may name the new value by the id of the old one.
            self._facts |= {name: added for name, each in self._facts.items() if each.id == key}
            self._facts[change.text] = added  # With no id, it can only be named by its text.
            if change.id in self._batch.known:
                self._namesakes[change.id] = added
            elif change.id:
                self._facts[change.id] = added

    def _propose(self, new: Revision, olds: Sequence[Record]) -> str | None:
        (applied,) = saving.apply(self._sql, self._access, [Proposal("facts", None, [new], late=True, ends=olds)])
        self._outcome.ended += [fact.text for fact in applied.ended]
        return applied.key

    def _named(self, name: str, speaker: str | None) -> Record:
        if (old := self._facts.get(name)) is None:
            raise UsageError("it names a fact that is not known")
        if old.fact.kind == "fact" and speaker and old.stated.speaker not in (None, speaker):
            raise UsageError("that fact is another speaker's")
        return old

    def _revision(self, message: Unread, change: Addition, origin: Revision) -> Revision:
        day, text = message.entry.time.astimezone(self._batch.zone).date(), checked_text(change.text)
        given = {name: getattr(change, name) for name in DETAILS} | {"about": change.about[:MAX_PAGES]}
        if change.kind == "amount":  # A correction keeps the day and unit that it does not give.
            old = self._facts.get(change.corrects or "")
            given["date"] = change.date or (old and old.fact.date) or day
            if change.amount is None and (price := only_price(text)):
                given["amount"], given["unit"] = price[0], change.unit or price[1]
            old = old or self._facts.get(change.replaces or "")
            given["unit"] = given["unit"] or (old and old.fact.unit)
        details = checked_details(given)
        if any(map(holds_secret, details["about"])):
            raise UsageError("its page's name holds a secret, which is never saved")
        gate.check(text, details["amount"], details["unit"], message.text, self._evidence, day.year)
        if unit := details["unit"]:
            keys = [(page_key(page), unit_key(unit)) for page in details["about"]]
            details["unit"] = spelling = next((self._units[key] for key in keys if key in self._units), str(unit))
            self._units.update(dict.fromkeys(keys, spelling))
        if origin.speaker and origin.speaker.casefold() not in text.casefold() and change.kind == "fact":
            text = f"{origin.speaker}: {text}"
        quote, also_from = gate.find_quote(change.quote, message.text), self._other_sources(message, text)
        return replace(origin, value=text, quote=quote, wording=wording_of(text), also_from=also_from, **details)

    @cached_property
    def _units(self) -> dict[tuple[str, str], str]:
        """How each page spells each of its units, by their keys."""
        current = knowledge.facts(self._sql, self._access.reads("facts")).current
        units = ((page, each.fact.unit) for each in current for page in each.on_pages)
        return {(page, unit_key(unit)): unit for page, unit in dict.fromkeys(units) if unit}

    @cached_property
    def _evidence(self) -> gate.Evidence:
        said = (each for message in self._batch.messages for each in (*_words(message), *message.earlier))
        return gate.Evidence([*said, *self._known_texts])

    @cached_property
    def _known_texts(self) -> list[str]:
        known = (f"{each.fact.text} {each.fact.amount or ''}" for each in self._batch.known.values())
        return [*known, *self._batch.pages]

    @cached_property
    def _known_evidence(self) -> gate.Evidence:
        return gate.Evidence(self._known_texts)

    def _other_sources(self, message: Unread, text: str) -> tuple[tuple[str, str], ...]:
        """The other messages that the fact takes a name or figure from. Undoing one of them removes the fact too."""
        if borrowed := {*gate.Evidence(_words(message)).lacks(text)}:
            borrowed &= {*self._known_evidence.lacks(text)}
        at, lenders = self._batch.messages.index(message), []
        # The nearest earlier message of the same thread is the likeliest source.
        others = [*self._batch.messages[:at][::-1], *self._batch.messages[at + 1 :]]
        for other in sorted(others, key=lambda each: each.thread.key != message.thread.key):
            if borrowed and (lent := borrowed - {*gate.Evidence([other.text]).lacks(text)}):
                borrowed -= lent
                lenders.append((other.thread.id, str(other.entry.message.id)))
        return tuple(lenders)


def _words(message: Unread) -> list[str]:
    return [message.text, message.reply, message.entry.message.name or ""]
