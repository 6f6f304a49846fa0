"""Which facts belong on a calendar, and on which days."""

import re
from datetime import date

from earmark.facts.sums import Days
from earmark.types import Fact

WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DAY = re.compile("|".join([*WEEKDAYS, "weekday", "weekend"]))
_PART_OF_DAY = "morning|lunchtime|afternoon|evening|night"
_RECURS = re.compile(
    rf"\b(?:(?:every|each) (?:\w+ ){{0,2}}(?:\w*day|week\w*|fortnight|month|year|{_PART_OF_DAY})s?"
    rf"|(?:bi)?weekly|daily|fortnightly|monthly|(?:{_DAY.pattern})(?: (?:{_PART_OF_DAY}))?s)\b"
)
# With one of these, it also falls on days that it does not name.
_MORE_DAYS = re.compile(
    r"day(?: to | through |\W?[-–]\W?)[a-z]+day|\b(?:weekdays?|weekends?|daily|except|apart from"
    rf"|(?:every|each) (?:day|{_PART_OF_DAY}))\b"
)


def recurs(fact: Fact) -> bool:
    return _RECURS.search(fact.text.lower()) is not None


def is_on_calendar(fact: Fact) -> bool:
    if fact.kind == "fact":
        names_a_day = _DAY.search(fact.text.lower()) is not None
        return fact.amount is None and (bool(fact.date and fact.expires) or (names_a_day and recurs(fact)))
    return fact.kind == "event" or (fact.kind == "item" and fact.date is not None)


def falls_in(fact: Fact, days: Days) -> bool:
    """An event that recurs on no named weekday, or has no date, may fall on any day."""
    first, last = days
    if (fact.date or date.min) > last or (fact.expires or date.max) < first or not is_on_calendar(fact):
        return False
    if fact.date and not recurs(fact):
        return (fact.expires or fact.date) >= first
    named = {number for number, day in enumerate(WEEKDAYS) if day in fact.text.lower()}
    asked = {(first.weekday() + later) % 7 for later in range(min(7, (last - first).days + 1))}
    return not named or bool(named & asked) or bool(_MORE_DAYS.search(fact.text.lower()))
