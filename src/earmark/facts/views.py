"""A page as a model reads it. The same view of the same revisions always gives the same text."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from itertools import accumulate, chain, islice
from typing import Final, NamedTuple, TypeVar, cast

from earmark.access import shared_name_of
from earmark.context import prompt
from earmark.context.plan import PageRef, checksum
from earmark.facts.calendar import falls_in, recurs
from earmark.facts.records import Facts, Record, on_page
from earmark.facts.sums import Days, sum_lines
from earmark.text.clipping import within
from earmark.text.ids import page_key
from earmark.text.messages import dumps
from earmark.text.tokens import count_text
from earmark.types import Fact

T = TypeVar("T")

CALENDAR, NAMES = " calendar", " names"  # Views that are no page. No page's key begins with a space.

_LATEST_ENTRIES, _LATEST_PAST_EVENTS = 8, 5
_KEPT_VIEWS = 512
_FLAGS: Final = ("past", "fill", "can_read_on")
_MORE_TOKENS = 30  # For the line that says what is left out, apart from the arguments for `recall`.
_FIGURE = re.compile(r"(?<![\d.:/-])-?\d+(?:\.\d+)?(?![.:/-]?\d)")
_ENDINGS = {"changed": "true until", "done": "done", "cancelled": "cancelled", "wrong": "a mistake, corrected"}


class View(NamedTuple):
    """All that decides a page's text, apart from its facts."""

    key: str  # A page's key, CALENDAR or NAMES.
    as_of: int  # Revisions that were stored after this time, in microseconds, are left out.
    today: date
    offset: int  # The user's time zone, in minutes from UTC.
    tokens: int
    days: Days | None = None  # The period that was asked about.
    past: bool = False  # Whether to show what has ended.
    first: tuple[str, ...] = ()  # The ids of the facts to show if the whole page does not fit.
    fill: bool = False  # Whether other facts may take the room that `first` leaves.
    skip: int | None = None  # For a reader who pages through every entry: how many they have seen.
    can_read_on: bool = True  # Whether the model has the `recall` tool.
    with_ids: bool = False

    def day_of(self, time: datetime) -> date:
        return time.astimezone(timezone(timedelta(minutes=self.offset))).date()

    def reference(self, text: str) -> PageRef:
        ref = PageRef(
            page=checksum(self.key),
            as_of=self.as_of,
            today=self.today.isoformat(),
            offset=self.offset,
            tokens=self.tokens,
            checksum=checksum(text),
        )
        if self.days:
            ref["days"] = [day.isoformat() for day in self.days]
        if self.first:
            ref["first"] = [*self.first]
        for flag in _FLAGS:
            if getattr(self, flag) != self._field_defaults[flag]:
                ref[flag] = getattr(self, flag)
        return ref


def view_of(ref: PageRef, facts: Facts) -> View | None:
    """None if there is no such page any more."""
    key = facts.memo("keys", lambda: {checksum(key): key for key in (CALENDAR, NAMES, *facts.pages)}).get(ref["page"])
    if key is None:
        return None
    days = [*map(date.fromisoformat, ref.get("days", ()))]
    return View(
        key,
        ref["as_of"],
        date.fromisoformat(ref["today"]),
        ref["offset"],
        ref["tokens"],
        days=(days[0], days[-1]) if days else None,
        past=ref.get("past", False),
        first=tuple(ref.get("first", ())),
        fill=ref.get("fill", False),
        can_read_on=ref.get("can_read_on", True),
    )


def text_of(facts: Facts, view: View) -> str:
    """Empty if there is nothing to show, or no room."""
    # A later time makes no difference to a page that has not changed since.
    changed = facts.memo(f"saved on {view.key}", lambda: _last_saved(facts, view.key))
    return _kept(_text, facts, view._replace(as_of=min(view.as_of, changed)))


def _kept(work_out: Callable[[Facts, View], T], facts: Facts, view: View) -> T:
    if (found := facts.of_pages.get(key := (view.key, view, work_out))) is None:
        if len(facts.of_pages) >= _KEPT_VIEWS:
            facts.of_pages.clear()
        found = facts.of_pages[key] = work_out(facts, view)
    return cast(T, found)


def _text(facts: Facts, view: View) -> str:
    if view.tokens <= _MORE_TOKENS:
        return ""
    return prompt.defused({NAMES: _names, CALENDAR: _calendar}.get(view.key, _page)(facts, view))


def _last_saved(facts: Facts, key: str) -> int:
    return facts.last_saved if key == NAMES else max([each.last_saved for each in records_of(facts, key)], default=0)


def records_of(facts: Facts, key: str) -> Sequence[Record]:
    if key == CALENDAR:
        return facts.memo("dated", lambda: [each for each in facts.visible if each.was_on_calendar])
    return facts.visible if key == NAMES else facts.pages.get(key, [])


def _as_stored(facts: Facts, view: View) -> list[Record]:
    then = [each if each.last_saved <= view.as_of else each.as_of(view.as_of) for each in records_of(facts, view.key)]
    return [*filter(None, then)]


def _names(facts: Facts, view: View) -> str:
    """The page that was used last comes first, as it was first spelled. Only the ends of each page are read."""

    def filed(key: str, records: Iterable[Record]) -> Iterator[tuple[Record, Record]]:
        pairs = ((each, each.as_of(view.as_of)) for each in records)
        return ((now, old) for now, old in pairs if old and old.is_current and old.is_filed and key in old.on_pages)

    found = []
    for key, records in facts.pages.items():
        for newest, then in islice(filed(key, reversed(records)), 1):
            _, oldest = next(filed(key, records))
            found.append((newest.order, -[*then.on_pages].index(key), oldest.on_pages[key]))
    names = [name for *_, name in sorted(found, reverse=True)]
    shown = _within(names, view.tokens - _MORE_TOKENS)
    more = f"; and {len(names) - len(shown):,} more" if len(shown) < len(names) else ""
    return f"Pages{' that recall can read' if view.can_read_on else ''}: {'; '.join(shown)}{more}" if shown else ""


def _calendar(facts: Facts, view: View) -> str:
    if not (days := view.days):
        return ""
    records = _as_stored(facts, view)
    current = [each for each in records if each.is_current and falls_in(each.fact, days)]
    ended = [_ended_line(fact, view) for each in records for fact in _ended_in(each, days)] if view.past else []

    def day_of(record: Record) -> date:
        """What recurs comes first, since it bears on the most days."""
        return date.min if recurs(record.fact) else record.fact.date or date.max

    def rest(seen: int) -> str:
        since = min(map(day_of, current[seen:]), default=date.min)
        return f'since="{min(max(since, days[0]), days[1])}", until="{days[1]}"'

    current.sort(key=day_of)
    return _fitted(view, "Events from {:%A %Y-%m-%d} to {:%A %Y-%m-%d}".format(*days), rest, [], current, ended, 0)


def _ended_in(record: Record, days: Days) -> Iterator[Fact]:
    """Its ended values that fell in the period, unless it still does."""
    if not (record.is_current and falls_in(record.fact, days)):
        yield from (fact for fact in record.past if falls_in(fact, days))


class _Contents(NamedTuple):
    """What a page holds, whatever the room and whichever facts come first. A long page takes a while to sort."""

    name: str
    records: list[Record]
    sums: list[str]
    standing: list[Record]  # Goals, facts and items, then coming events.
    entries: list[Record]  # Of amounts. The latest come first, here and in `past_events`.
    past_events: list[Record]
    holding: int  # How many facts have not ended or expired.


def _contents(facts: Facts, view: View) -> _Contents:
    def latest(records: Iterable[Record]) -> list[Record]:
        return sorted(records, key=lambda each: each.fact.date or date.min)[::-1]

    records = _as_stored(facts, view)
    current = [*on_page(records, view.key)]
    holding = [each for each in current if not each.fact.is_over(view.today)]
    lasting = [each for each in holding if each.fact.kind in ("fact", "item")]
    events = {each: _is_past(each.fact, view) for each in holding if each.fact.kind == "event"}
    coming = sorted((each for each in events if not events[each]), key=lambda each: each.fact.date or date.max)
    return _Contents(
        name=next((each.pages[view.key] for each in records if view.key in each.pages), ""),
        records=records,
        sums=[*sum_lines([each.fact for each in current], view.today, view.days)],
        standing=[*sorted(lasting, key=lambda each: each.fact.amount is None), *coming],
        entries=latest(each for each in current if each.fact.kind == "amount"),
        past_events=latest(each for each in events if events[each]),
        holding=len(holding),
    )


def _page(facts: Facts, view: View) -> str:
    page = _kept(_contents, facts, View(view.key, view.as_of, view.today, 0, 0, view.days))
    if not page.name:
        return ""
    dated = *_latest(page.entries, view, _LATEST_ENTRIES), *_latest(page.past_events, view, _LATEST_PAST_EVENTS)
    shown, best = [*page.standing, *dated], view.first[:1]
    with_ended = [each for each in page.records if view.past or each.id in best]
    ended = [_ended_line(fact, view) for each in with_ended for fact in _ended(each, view)]
    sums, left_out = [] if view.skip else page.sums, 0 if view.skip is not None else page.holding - len(shown)

    def rest(seen: int) -> str:
        return f"page={dumps(page.name)}, offset={0 if view.skip is None else seen}"

    return _fitted(view, f"Page {dumps(page.name)}", rest, sums, shown, ended[::-1], left_out)


def _latest(records: list[Record], view: View, most: int) -> list[Record]:
    """Those of the period that was asked about, or else the latest, and any that must come first."""
    days, first = view.days, {*view.first}
    asked = [each for each in records if days[0] <= (each.fact.date or date.min) <= days[1]] if days else []
    if view.skip is not None:
        return asked if days else records
    return [*dict.fromkeys([*(asked[: 2 * most] or records[:most]), *(each for each in records if each.id in first)])]


def _ended(record: Record, view: View) -> Iterator[Fact]:
    """Its ended or expired values on this page. A value whose text is still current is not shown as ended."""
    now = record.fact if record.is_current else None
    is_wanted = view.past or record.id in view.first[:1]  # What matches best is shown even if its time has run out.
    lapsed = [now] if now and is_wanted and now.kind != "amount" and now.is_over(view.today) else []
    for fact in (*(record.past if view.past else ()), *lapsed):
        if view.key in map(page_key, fact.about) and (fact is now or not (now and now.text == fact.text)):
            yield fact


def _fitted(
    view: View,
    heading: str,
    rest: Callable[[int], str],
    sums: list[str],
    shown: list[Record],
    ended: list[str],
    left_out: int,
) -> str:
    """The page's text within its tokens: goals, sums, facts, what has ended, and how many more there are.

    Given how many lines the reader has seen, `rest` gives the arguments with which `recall` reads on.
    """
    goals = sum(each.fact.kind == "fact" and each.fact.amount is not None for each in shown) if sums else 0
    room = view.tokens - count_text(heading) - _MORE_TOKENS - count_text(rest(0))
    sums = _within(sums, room * 2 // 3)
    room -= sum(count_text(line) + 1 for line in sums)
    skip, total = view.skip or 0, len(shown) + len(ended)
    can_choose = view.first and not sums
    # Each word takes a token or more, so a long page need not be written out to see that it does not fit.
    too_long = can_choose and any(words > room for words in accumulate(len(each.fact.text.split()) for each in shown))
    lines = [] if too_long else _within(_lines(shown[skip:], ended[max(0, skip - len(shown)) :], view), room)
    if can_choose and len(lines) < len(shown):
        others = (each for each in reversed(shown) if each.id not in view.first) if view.fill else ()
        lines = _within(_lines(chain([each for each in shown if each.id in view.first], others), [], view), room)
    if not (lines or sums):
        return ""
    more = max(0, left_out) + total - skip - len(lines)
    how = f": recall({rest(skip + len(lines))}) reads on" if view.can_read_on else ""
    last = [f"({more:,} more not shown{how})"] if more > 0 else []
    return "\n".join([f"{heading}{'' if last else ', complete'}:", *lines[:goals], *sums, *lines[goals:], *last])


def _lines(records: Iterable[Record], ended: Sequence[str], view: View) -> Iterator[str]:
    yield from (_line(each, view) for each in records)
    yield from ended


def _within(lines: Iterable[str], tokens: int) -> list[str]:
    return within(lines, tokens, lambda line: count_text(line) + 1)


def _line(record: Record, view: View) -> str:
    fact = record.fact
    marks = _details(fact, view)
    if fact.source != "model" and fact.kind == "fact" and fact.time:  # Its words may say "tomorrow" or "now".
        marks.append(f"as of {view.day_of(fact.time)}")
    marks += ["imported"] if fact.source == "imported" else []
    marks += ["from the application"] if shared_name_of(record.namespace.user) else []
    marks += [f"id {fact.id}"] if view.with_ids else []
    return prompt.bullet(f"{'[ ] ' if fact.kind == 'item' else ''}{fact.text}{_bracketed(marks)}")


def _ended_line(fact: Fact, view: View) -> str:
    until = view.day_of(fact.until) if fact.until else fact.expires
    how = f"{_ENDINGS[fact.ended or 'changed']} {until}{', not counted' if fact.kind == 'amount' else ''}"
    said = f" (said {view.day_of(fact.time)})" if fact.time else ""
    return prompt.bullet(f"[ENDED: {how}] {fact.text}{said}")


def _details(fact: Fact, view: View) -> list[str]:
    """Those that its text does not give."""
    marks = []
    if fact.amount is not None and not _states(fact.text, fact.amount):
        marks.append(f"{fact.amount:f} {fact.unit or ''}".strip() + (f" a {fact.period}" if fact.period else ""))
    if fact.date and fact.date.isoformat() not in fact.text:
        marks.append(fact.date.isoformat())
    if fact.kind == "event" and fact.date and not recurs(fact):
        marks.append("past" if _is_past(fact, view) else f"{fact.date:%A}")
    return marks + ([f"until {fact.expires}"] if fact.expires and fact.expires != fact.date else [])


def _states(text: str, amount: Decimal) -> bool:
    """A part of a longer number, a date or a time does not count."""
    return amount in map(Decimal, _FIGURE.findall(text.replace(",", "")))


def _bracketed(marks: Sequence[str]) -> str:
    return f" ({', '.join(marks)})" if marks else ""


def _is_past(event: Fact, view: View) -> bool:
    return (event.expires or (None if recurs(event) else event.date) or date.max) < view.today
