"""Chooses the facts and pages that a request shows. No chat model is called."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice

from earmark.access import Access, shared_name_of
from earmark.context import prompt
from earmark.database import Database
from earmark.facts import views
from earmark.facts.records import Facts, Record
from earmark.facts.views import CALENDAR, NAMES, View
from earmark.search.engine import BEARS_ON, Closest
from earmark.search.query.cues import asks_what_is_open, is_chores_page, looks_back, names_chores
from earmark.search.query.dates import days_asked
from earmark.search.query.queries import clipped, need_of, questions_in
from earmark.text.chatter import chatter
from earmark.text.ids import page_key
from earmark.text.terms import content_terms
from earmark.types import minutes_from_utc

_FEW = 15  # Rules cannot tell which facts matter. While they have saved no more than this many, all are shown.
_NAMES_TOKENS, _CALENDAR_TOKENS = 130, 600
_PAGE_TOKENS, _ALL_PAGES_TOKENS = 700, 1_200  # But a page that is asked for by name, or a list, may take all the room.
_CANDIDATES, _MOST_PAGES, _MOST_FACTS = 40, 5, 8
_MARGIN = 0.17  # A page that scores this far below the best adds nothing to it.
_NAMED = 0.6  # The score from which a page's name counts as given in the message.
_SURE = 0.5  # The score from which a page is plainly what the message is about.
_LEAST = {"none": 0.42, "general": 0.3, "personal": 0.2}  # The score that a fact must reach, by `need_of`.
_WEAK_TOKENS = 180  # A page that scores under BEARS_ON gets only what better pages have left of this.
_NAME_BONUS = 0.08  # What a match on a page's name gains over a match on one of its facts.

_Ranked = tuple[str, float, bool]  # A page's key, its score, and whether the message names it.


@dataclass
class Selection:
    pages: dict[View, str] = field(default_factory=dict)  # Each with its text, best first.
    facts: list[Record] = field(default_factory=list)  # Those that bear on the message, and are on no such page.
    is_sure: bool = False  # Whether a page is plainly what the message is about.


def head_facts(facts: Facts, now: datetime) -> list[Record]:
    """Those for every request, the most needed first."""

    def choose() -> list[Record]:
        unfiled = [each for each in reversed(facts.current) if not (each.is_filed or each.fact.core)]
        own = [each for each in unfiled if not shared_name_of(each.namespace.user)]
        shared = [each for each in unfiled if shared_name_of(each.namespace.user)]
        core = [each for each in reversed(facts.current) if each.fact.core]
        return [*core, *(each for group in (own, shared) if len(group) <= _FEW for each in group)]

    return [each for each in facts.memo("head", choose) if not each.fact.is_over(now.date())]


def view_at(facts: Facts, key: str, now: datetime, tokens: int, *, can_read_on: bool) -> View:
    return View(key, facts.last_saved, now.date(), minutes_from_utc(now), tokens, can_read_on=can_read_on)


def page_names(facts: Facts, now: datetime, tokens: int, *, can_read_on: bool) -> dict[View, str]:
    view = view_at(facts, NAMES, now, min(tokens, _NAMES_TOKENS), can_read_on=can_read_on)
    return {view: text} if (text := views.text_of(facts, view)) else {}


def select(
    database: Database,
    access: Access,
    facts: Facts,
    message: str,
    base: View,
    *,
    shown: Sequence[Record] = (),
    as_pages: bool = True,
) -> Selection:
    """The pages and further facts that bear on a message. Call this outside any transaction.

    Each page's view is a copy of `base`, whose tokens they share. A page that has only `shown` facts is left out.
    """
    message, known = clipped(message), {*shown}
    found = Selection()
    given = base.days
    base = base._replace(days=given or days_asked(message, base.today), past=base.past or looks_back(message))
    if len(known) == len(facts.records) and not (base.past or base.days):
        return found
    parts = questions_in(message)
    scored, by_name = _closest(database, access.user, facts, [*parts, message])
    least = _LEAST[need := need_of(message)]
    in_words = _named_in(message, by_name)
    by_name = {key: score for key, score in by_name.items() if score >= least or key in in_words}
    bearing = {each: score for each, score in scored if score >= least and (each.is_current or base.past)}
    close = (each for each, score in bearing.items() if each.is_current and score >= BEARS_ON)
    found.facts = [each for each in close if not each.fact.is_over(base.today)]
    if not as_pages:
        return Selection(facts=found.facts[:_MOST_FACTS])
    if base.days:
        _add(found, facts, base._replace(key=CALENDAR, tokens=min(base.tokens // 3, _CALENDAR_TOKENS)))
    ranked, runners_up = _ranked_pages(facts, in_words, bearing, by_name, past=base.past)
    names_page = any(is_named for *_, is_named in ranked)
    if (asks_what_is_open(message) and not names_page) or any(map(asks_what_is_open, parts)):
        ranked = _with_open_lists(facts, ranked)
    for key, score, is_named in ranked:
        records = facts.pages[key]
        if all(each in known and not (base.past and each.past) for each in records if each.is_current or base.past):
            continue
        used = sum(map(prompt.size, found.pages.values()))
        is_list = score >= _SURE and any(each.fact.kind == "item" for each in records)
        first = tuple(each.id for each in bearing if key in each.on_pages)[:_MOST_FACTS]
        if ((is_named or is_list) and not found.is_sure) or (is_list and key in page_key(message)):
            view = base._replace(key=key, tokens=base.tokens - used, first=first, fill=True)
        else:
            share = _ALL_PAGES_TOKENS if score >= BEARS_ON else _WEAK_TOKENS
            room = min(min(base.tokens, share) - used, _PAGE_TOKENS)
            view = base._replace(key=key, tokens=room, first=first)
        if base.days and not given and any(each.fact.kind == "amount" for each in records):
            # Whatever the tense, "my total for Monday" is that of the Monday that has been.
            view = view._replace(days=days_asked(message, base.today, looks_back=True))
        if _add(found, facts, view):
            found.is_sure |= is_named or score >= _SURE
            known.update(each for each in records if each.fact.kind != "amount")
    if (need == "personal" or parts) and not base.days:
        _add_short_pages(found, facts, base, runners_up, known)
    # Beside a page that plainly answers, stray facts from other pages would only distract.
    strays = (each for each in found.facts if each not in known and each.fact.kind != "amount")
    found.facts = [each for each in strays if not (each.is_filed and found.is_sure)][:_MOST_FACTS]
    return found


def _with_open_lists(facts: Facts, ranked: list[_Ranked]) -> list[_Ranked]:
    """Each page that has an open item goes first, as if named: those that scored, and then the latest."""
    items = (each for each in reversed(facts.current) if each.fact.kind == "item")
    lists = dict.fromkeys(key for each in items for key in each.on_pages)
    first = [*dict.fromkeys([*(key for key, *_ in ranked if key in lists), *lists])][:_MOST_PAGES]
    return [*((key, _SURE, True) for key in first), *(each for each in ranked if each[0] not in lists)][:_MOST_PAGES]


def _add_short_pages(found: Selection, facts: Facts, base: View, keys: Sequence[str], known: set[Record]) -> None:
    """A question may have a second subject. Short pages cost little, so they need not be among the best."""
    room = min(_WEAK_TOKENS, base.tokens - sum(map(prompt.size, found.pages.values())))
    for key in keys:
        records = {*islice((each for each in facts.pages[key] if each.is_current), _MOST_FACTS + 1)}
        is_short = len(records) <= _MOST_FACTS and all(each.fact.kind != "amount" for each in records)
        if is_short and records - known and _add(found, facts, view := base._replace(key=key, tokens=room)):
            room -= prompt.size(found.pages[view])
            known.update(records)


def _closest(database: Database, user: str, facts: Facts, texts: Sequence[str]) -> Closest:
    """Each text is scored alone. Within a double question, the stronger part would drown the other."""
    records, names = dict[Record, float](), dict[str, float]()
    for text in texts:
        found = database.search.closest_facts(user, facts, text, _CANDIDATES)
        records |= {each: score for each, score in found.facts if score > records.get(each, 0)}
        names |= {key: score for key, score in found.pages.items() if score > names.get(key, 0)}
    return Closest(sorted(records.items(), key=lambda pair: -pair[1]), names)


def _add(found: Selection, facts: Facts, view: View) -> bool:
    if text := views.text_of(facts, view):
        found.pages[view] = text
    return bool(text)


def _ranked_pages(
    facts: Facts, in_words: set[str], bearing: dict[Record, float], by_name: dict[str, float], *, past: bool
) -> tuple[list[_Ranked], list[str]]:
    """The best pages, and the keys of the runners-up. Best first.

    `in_words` has the pages whose names the message spells out.
    """
    scores = {key: score + _NAME_BONUS for key, score in by_name.items()}
    for record, score in bearing.items():
        if record.is_filed or (past and record.past):
            for key in record.on_pages:
                scores[key] = max(score, scores.get(key, 0))
    named = in_words | {key for key in by_name if by_name[key] >= _NAMED}
    least = max(scores.values(), default=0) - _MARGIN
    ranked = sorted(scores, key=lambda key: (-scores[key], key))
    # A word in a page's name may mislead, so the page of the closest fact is never crowded out.
    closest = [page_key(name) for each in bearing if each.fact.kind != "amount" for name in each.fact.about][:1]
    chosen = [key for key in ranked if key in closest or key in in_words or scores[key] >= least]
    best = [key for key in chosen[:_MOST_PAGES] if key in facts.pages]
    others = [key for key in ranked if key in facts.pages and key not in best]
    return [(key, scores[key], key in named) for key in best], others[:_MOST_PAGES]


def _named_in(message: str, keys: Iterable[str]) -> set[str]:
    asked, chores = content_terms(message), names_chores(message)
    return {key for key in keys if (chores and is_chores_page(key)) or _is_named(key, asked)}


def _is_named(key: str, asked: set[str]) -> bool:
    terms = content_terms(key) - chatter()
    return bool(terms) and 4 * len(terms & asked) >= 3 * len(terms)
