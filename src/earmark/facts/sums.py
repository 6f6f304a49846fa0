"""Totals, counts and means of a page's amounts, worded for a model. No model should have to add."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date, timedelta
from decimal import Decimal
from itertools import chain, zip_longest

from earmark.types import Fact, Period

Days = tuple[date, date]  # Both count.

_MONTHS, _WEEKS, _DAYS = 12, 8, 10  # The latest that are listed.


def _week_of(day: date, first_weekday: int = 0) -> date:
    return date.fromordinal(max(1, day.toordinal() - (day.weekday() - first_weekday) % 7))


START_OF: dict[Period, Callable[[date], date]] = {
    "day": lambda day: day,
    "week": _week_of,
    "month": lambda day: day.replace(day=1),
    "year": lambda day: day.replace(month=1, day=1),
}


def sum_lines(facts: Sequence[Fact], today: date, asked: Days | None) -> Iterator[str]:
    """The most useful come first. `facts` are a page's current ones. Units are never mixed."""
    entries = [each for each in facts if each.kind == "amount" and each.amount is not None]
    goals = [each for each in facts if each.kind == "fact" and each.amount is not None and not each.is_over(today)]
    every = [
        _Series(unit, [each for each in entries if each.unit == unit], [each for each in goals if each.unit == unit])
        for unit in dict.fromkeys(each.unit for each in entries)
    ]
    yield from _in_turn(series.overall(today, asked) for series in every)
    yield from _in_turn(series.by_period(asked[1] if asked else date.max) for series in every)


def _in_turn(each_unit: Iterable[Iterator[str]]) -> Iterator[str]:
    """A line of each unit at a time, so that none loses its total where room is short."""
    return filter(None, chain.from_iterable(zip_longest(*each_unit)))


class _Series:
    def __init__(self, unit: str | None, entries: Sequence[Fact], goals: Sequence[Fact]) -> None:
        self._unit, self._goals = f" {unit}" if unit else "", goals
        self._entries = sorted((each.date or date.min, each.amount or Decimal(0)) for each in entries)
        places = max(-int(amount.as_tuple().exponent) for _, amount in self._entries)
        self._places = max(places, 2) if places > 0 else 0

    def _shown(self, amount: Decimal) -> str:
        return f"{amount:.{self._places}f}"

    def _has_goal(self, period: Period) -> bool:
        return any(goal.period == period for goal in self._goals)

    def overall(self, today: date, asked: Days | None) -> Iterator[str]:
        first, last = self._entries[0][0], self._entries[-1][0]
        week = today - timedelta(days=6), today
        yield self._total("Total", (first, last), None)
        weeks = []
        if asked and asked[0].weekday() == 0 and (asked[1] - asked[0]).days == 6 and asked[0] > date.min:
            # Some people's week begins on Monday, and others' on Sunday.
            weeks = [asked, (asked[0] - timedelta(days=1), asked[1] - timedelta(days=1))]
            yield from (self._total(f"In the week from {each[0]:%A}", each, "week") for each in weeks[::-1])
        elif asked:
            yield self._total("In the period asked about", asked, None if asked[0] != asked[1] else "day")
        if week not in weeks and last >= week[0] and (first < week[0] or self._has_goal("week")):
            yield self._total("In the last 7 days", week, "week")

    def _total(self, label: str, days: Days, period: Period | None) -> str:
        entries = [(day, amount) for day, amount in self._entries if days[0] <= day <= days[1]]
        if not entries:
            return f"{label} ({days[0]} to {days[1]}): nothing{self._unit and f' in{self._unit}'}"
        total, day_count = sum((amount for _, amount in entries), Decimal(0)), len({day for day, _ in entries})
        line = f"{label} ({days[0]} to {days[1]}): {self._shown(total)}{self._unit}, count {len(entries)}"
        line += f", mean {total / len(entries):.2f}" if len(entries) > 1 else ""
        line += f", mean per day with entries {total / day_count:.2f}" if 1 < day_count < len(entries) else ""
        return line + (self._against_goal(total, period) if period or label == "Total" else "")

    def _against_goal(self, total: Decimal, period: Period | None) -> str:
        targets = (goal.amount for goal in self._goals if goal.period == period and goal.amount is not None)
        return "".join(
            f"; {self._shown(abs(total - target))} {'over' if total > target else 'under'} {target:f}"
            for target in targets
        )

    def by_period(self, until: date) -> Iterator[str]:
        """Those with a goal come first. One that would only repeat the total, or the entries, is left out."""
        span = (self._entries[-1][0] - self._entries[0][0]).days
        breakdowns: list[tuple[str, Period, Callable[[date], date], int, bool]] = [
            ("By year", "year", START_OF["year"], _MONTHS, span > 365),
            ("By month", "month", START_OF["month"], _MONTHS, True),
            ("By week, from Monday", "week", _week_of, _WEEKS, span >= 7),
            ("By day", "day", START_OF["day"], _DAYS, True),
            ("By week, from Sunday", "week", lambda day: _week_of(day, 6), _WEEKS, span >= 14),
        ]
        for label, period, start_of, most, is_useful in sorted(
            breakdowns, key=lambda each: not self._has_goal(each[1])
        ):
            groups: dict[date, list[Decimal]] = {}
            for day, amount in self._entries:
                groups.setdefault(start_of(day), []).append(amount)
            repeats = len(groups) == 1 or (period == "day" and len(groups) == len(self._entries))
            if is_useful and (self._has_goal(period) or not repeats):
                yield self._breakdown(label, period, groups, most, until)

    def _breakdown(self, label: str, period: Period, groups: dict[date, list[Decimal]], most: int, until: date) -> str:
        """If there are over `most` groups, it lists the last that begin by `until`."""
        totals = {start: sum(amounts, Decimal(0)) for start, amounts in groups.items()}
        width = {"year": 4, "month": 7}.get(period)
        stop = max(most, sum(start <= until for start in totals))
        cells = [
            f"{start.isoformat()[:width]} {self._shown(total)}"
            f" ({len(groups[start])}{self._against_goal(total, period)})"
            for start, total in [*totals.items()][stop - most : stop]
        ]
        mean = f"mean {sum(totals.values()) / len(totals):.2f}{self._unit}"
        some = f"latest {most}; " if stop == len(totals) else f"{most} of {len(totals)}; "
        return f"{label} ({mean}; {some if len(totals) > most else ''}count in brackets): {', '.join(cells)}"
