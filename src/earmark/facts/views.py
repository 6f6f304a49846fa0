"""A page as a model reads it. The same view of the same revisions always gives the same text."""

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime, timedelta, timezone
from typing import NamedTuple

from earmark.access import shared_name_of
from earmark.context import prompt
from earmark.context.plan import PageRef, checksum
from earmark.facts.records import Facts, Record, on_page
from earmark.facts.sums import Days, sum_lines
from earmark.text.ids import page_key
from earmark.text.messages import dumps
from earmark.text.tokens import count_text
from earmark.types import Fact

CALENDAR, NAMES = " calendar", " names"  # Views that are no page. No page's key begins with a space.

_LATEST_ENTRIES, _LATEST_PAST_EVENTS = 8, 5
_KEPT_VIEWS = 128
_MORE_TOKENS = 30  # For the line that says what is left out, apart from the page's name.
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_RECURS = re.compile(rf"\b(?:every|each|weekly|daily|fortnightly|monthly|(?:weekday|weekend|{'|'.join(_WEEKDAYS)})s)\b")
_DAY = re.compile("|".join([*_WEEKDAYS, "weekday", "weekend"]))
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
        return PageRef(
            page=checksum(self.key),
            as_of=self.as_of,
            today=self.today.isoformat(),
            offset=self.offset,
            tokens=self.tokens,
            days=[day.isoformat() for day in self.days or ()],
            past=self.past,
            first=[*self.first],
            fill=self.fill,
            can_read_on=self.can_read_on,
            checksum=checksum(text),
        )


def view_of(ref: PageRef, facts: Facts) -> View | None:
    """None if there is no such page any more."""
    key = facts.memo("keys", lambda: {checksum(key): key for key in (CALENDAR, NAMES, *facts.pages)}).get(ref["page"])
    if key is None:
        return None
    days = [*map(date.fromisoformat, ref["days"])]
    fixed = key, ref["as_of"], date.fromisoformat(ref["today"]), ref["offset"], ref["tokens"]
    period = (days[0], days[-1]) if days else None
    return View(*fixed, period, ref["past"], tuple(ref["first"]), ref["fill"], can_read_on=ref["can_read_on"])


def text_of(facts: Facts, view: View) -> str:
    """Empty if there is nothing to show, or no room."""
    # A later time makes no difference to a page that has not changed since.
    changed = facts.memo(f"saved on {view.key}", lambda: _last_saved(records_of(facts, view.key)))
    kept, view = facts.page_texts, view._replace(as_of=min(view.as_of, changed))
    if (text := kept.get(view)) is None:
        if len(kept) >= _KEPT_VIEWS:
            kept.clear()
        text = kept[view] = prompt.defused(_names(facts, view) if view.key == NAMES else _page(facts, view))
    return text


def _last_saved(records: Sequence[Record]) -> int:
    return max([each.last_saved for each in records], default=0)


def records_of(facts: Facts, key: str) -> Sequence[Record]:
    if key == CALENDAR:
        return facts.memo("dated", lambda: [each for each in facts.visible if any(map(_is_on_calendar, each.values))])
    return facts.visible if key == NAMES else facts.pages.get(key, [])


def _as_stored(facts: Facts, view: View) -> list[Record]:
    then = [each if each.last_saved <= view.as_of else each.as_of(view.as_of) for each in records_of(facts, view.key)]
    return [*filter(None, then)]


def _names(facts: Facts, view: View) -> str:
    filed = (each for each in reversed(_as_stored(facts, view)) if each.is_current and each.is_filed)
    names = [*{key: name for each in filed for key, name in each.on_pages.items()}.values()]
    shown = _within(names, view.tokens - _MORE_TOKENS)
    more = f"; and {len(names) - len(shown):,} more" if len(shown) < len(names) else ""
    return f"Pages{' that recall can read' if view.can_read_on else ''}: {'; '.join(shown)}{more}" if shown else ""


def _page(facts: Facts, view: View) -> str:
    records = _as_stored(facts, view)
    if view.key == CALENDAR:
        current = [each for each in records if each.is_current and view.days and _falls_in(each.fact, view.days)]
        heading = "Events from {:%A %Y-%m-%d} to {:%A %Y-%m-%d}".format(*view.days or (view.today,) * 2)
        return _fitted(view, "", heading, [], sorted(current, key=lambda each: each.fact.date or date.max), [], 0)
    current = [*on_page(records, view.key)]
    if not (name := next((each.pages[view.key] for each in records if view.key in each.pages), "")):
        return ""
    sums = [*sum_lines([each.fact for each in current], view.today, view.days)] if not view.skip else []
    shown = _in_order(current, view)
    with_ended = records if view.past else [each for each in records if each.id in view.first[:1]]
    ended = [_ended_line(fact, view) for each in with_ended for fact in _ended(each, view)]
    left_out = sum(not each.fact.is_over(view.today) for each in current) - len(shown)
    return _fitted(
        view, name, f"Page {dumps(name)}", sums, shown, ended[::-1], 0 if view.skip is not None else left_out
    )


def _in_order(current: Sequence[Record], view: View) -> list[Record]:
    """Goals, facts and items, then coming events, then the latest entries and past events."""

    def is_asked(record: Record) -> bool:
        return view.days is not None and view.days[0] <= (record.fact.date or date.min) <= view.days[1]

    def latest(records: Iterable[Record], most: int) -> list[Record]:
        ordered = sorted(records, key=lambda each: each.fact.date or date.min)[::-1]
        if view.skip is not None:
            return [each for each in ordered if view.days is None or is_asked(each)]
        asked = [each for each in ordered if is_asked(each)][: 2 * most]
        return [*dict.fromkeys([*(asked or ordered[:most]), *(each for each in ordered if each.id in view.first)])]

    holding = [each for each in current if not each.fact.is_over(view.today)]
    lasting = sorted(
        (each for each in holding if each.fact.kind in ("fact", "item")), key=lambda e: e.fact.amount is None
    )
    events = [each for each in holding if each.fact.kind == "event"]
    coming = sorted((each for each in events if not _is_past(each.fact, view)), key=lambda e: e.fact.date or date.max)
    entries = latest((each for each in current if each.fact.kind == "amount"), _LATEST_ENTRIES)
    past = latest((each for each in events if _is_past(each.fact, view)), _LATEST_PAST_EVENTS)
    return [*lasting, *coming, *entries, *past]


def _ended(record: Record, view: View) -> Iterator[Fact]:
    """Its ended or expired values on this page. A value whose text is still current is not shown as ended."""
    now = record.fact if record.is_current else None
    is_wanted = view.past or record.id in view.first[:1]  # What matches best is shown even if its time has run out.
    lapsed = [now] if now and is_wanted and now.kind != "amount" and now.is_over(view.today) else []
    for fact in (*(record.past if view.past else ()), *lapsed):
        if view.key in map(page_key, fact.about) and (fact is now or not (now and now.text == fact.text)):
            yield fact


def _fitted(
    view: View, name: str, heading: str, sums: list[str], shown: list[Record], ended: list[str], left_out: int
) -> str:
    """The page's text within its tokens: goals, sums, facts, what has ended, and how many more there are."""
    goals = sum(each.fact.kind == "fact" and each.fact.amount is not None for each in shown) if sums else 0
    room = view.tokens - count_text(heading) - _MORE_TOKENS - count_text(name)
    sums = _within(sums, room * 2 // 3)
    room -= sum(count_text(line) + 1 for line in sums)
    skip, total = view.skip or 0, len(shown) + len(ended)
    lines = _within(_lines(shown[skip:], ended[max(0, skip - len(shown)) :], view), room)
    if view.first and len(lines) < len(shown) and not sums:
        others = [each for each in reversed(shown) if view.fill and each.id not in view.first]
        lines = _within(_lines([*(each for each in shown if each.id in view.first), *others], [], view), room)
    if not (lines or sums):
        return ""
    more = max(0, left_out) + total - skip - len(lines)
    how = f": recall(page={dumps(name)}, offset={skip + len(lines) if view.skip is not None else 0}) reads on"
    last = [f"({more:,} more not shown{how if view.can_read_on and name else ''})"] if more > 0 else []
    return "\n".join([f"{heading}{'' if last else ', complete'}:", *lines[:goals], *sums, *lines[goals:], *last])


def _lines(records: Sequence[Record], ended: Sequence[str], view: View) -> Iterator[str]:
    yield from (_line(each, view) for each in records)
    yield from ended


def _within(lines: Iterable[str], tokens: int) -> list[str]:
    kept = []
    for line in lines:
        if (tokens := tokens - count_text(line) - 1) < 0:
            break
        kept.append(line)
    return kept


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
    if fact.amount is not None and f"{fact.amount:f}" not in fact.text.replace(",", ""):
        marks.append(f"{fact.amount:f} {fact.unit or ''}".strip() + (f" a {fact.period}" if fact.period else ""))
    if fact.date and fact.date.isoformat() not in fact.text:
        marks.append(fact.date.isoformat())
    if fact.kind == "event" and fact.date and not _recurs(fact):
        marks.append("past" if _is_past(fact, view) else f"{fact.date:%A}")
    return marks + ([f"until {fact.expires}"] if fact.expires and fact.expires != fact.date else [])


def _bracketed(marks: Sequence[str]) -> str:
    return f" ({', '.join(marks)})" if marks else ""


def _is_past(event: Fact, view: View) -> bool:
    return (event.expires or (None if _recurs(event) else event.date) or date.max) < view.today


def _recurs(fact: Fact) -> bool:
    return _RECURS.search(fact.text.lower()) is not None


def _is_on_calendar(fact: Fact) -> bool:
    if fact.kind == "fact":
        names_a_day = _DAY.search(fact.text.lower()) is not None
        return fact.amount is None and (bool(fact.date and fact.expires) or (names_a_day and _recurs(fact)))
    return fact.kind == "event" or (fact.kind == "item" and fact.date is not None)


def _falls_in(fact: Fact, days: Days) -> bool:
    """An event that recurs on no named weekday, or has no date, may fall on any day."""
    first, last = days
    if (fact.date or date.min) > last or (fact.expires or date.max) < first or not _is_on_calendar(fact):
        return False
    if fact.date and not _recurs(fact):
        return (fact.expires or fact.date) >= first
    named = {number for number, day in enumerate(_WEEKDAYS) if day in fact.text.lower()}
    asked = {(first.weekday() + later) % 7 for later in range(min(7, (last - first).days + 1))}
    is_range = re.search(r"day(?: to | through |\W?[-–]\W?)[a-z]+day", fact.text.lower())
    return not named or bool(is_range) or bool(named & asked)
