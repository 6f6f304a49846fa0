"""The days that a query names, in English or ISO form."""

import re
from datetime import datetime, timedelta
from typing import NamedTuple

Period = tuple[float, float]  # Its start and stop, in seconds.

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b\.?"
)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?\b"
_YEAR = r"(?P<year>(?:19|20)\d\d)\b"
# The most exact come first. Numbers that could be read either way round are tried day first.
FORMS = (
    rf"\b{_YEAR}[-/.](?P<month>\d\d?)[-/.]{_DAY}",
    rf"\b{_DAY}[-/.](?P<month>\d\d?)[-/.]{_YEAR}",
    rf"\b(?P<month>\d\d?)[-/.]{_DAY}[-/.]{_YEAR}",
    rf"\b{_DAY} (?:of )?{_MONTH}(?:,? ?{_YEAR})?",
    rf"\b{_MONTH} {_DAY}(?:,? ?{_YEAR})?",
    rf"\b{_MONTH},? (?:of )?{_YEAR}",
    rf"\b(?:in|during|of|last|early|late|mid)[ -]{_MONTH}",
    rf"\b(?:in|during|of) {_YEAR}",
)
COUNTS = ("a", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_RELATIVE = (
    r"\b(?:(?P<which>last|this|(?:the )?past) (?P<unit>weekend|week|month)"
    rf"|(?P<count>\d{{1,3}}|{'|'.join(COUNTS)}) (?P<units>day|week)s? ago"
    rf"|(?:last|on) (?P<weekday>{'|'.join(WEEKDAYS)})"
    r"|(?P<before>day before yesterday)|yesterday|last night|(?P<today>today|this (?:morning|afternoon|evening)))\b"
)
PAST_TENSE = re.compile(r"\b(?:did|was|were|had|have|been|went|spent|said|told|\w+ed|recap|summar\w+)\b")
_MOST = 3
_YEARS_BACK = 3
_ONE_DAY = timedelta(days=1)


class Dates(NamedTuple):
    periods: list[Period]
    days: list[str]  # The words of each day and month that are named together.
    words: str  # All the words that name a time.


def dates_in(query: str, now: datetime) -> Dates:
    """Days are those of the time zone of `now`. A date with no year stands for that date in each recent year."""
    days, words = [], []
    text = query.lower()
    found: list[tuple[datetime, datetime]] = []
    for form in FORMS:
        for match in [*re.finditer(form, text)][:_MOST]:
            if named := named_periods(match.groupdict(), now):
                found += named
                words.append(match[0])
                if match.groupdict().get("day"):
                    days.append(f"{match['month']} {match['day']}")
                text = text.replace(match[0], " ")
    relative = None if found else re.search(_RELATIVE, text)
    # "What is on today?" is not about what was said today.
    if relative and (not (relative["today"] or relative["which"] == "this") or PAST_TENSE.search(text)):
        found, words = [_relative(relative, now)], [relative[0]]
    periods = [(start.timestamp(), stop.timestamp()) for start, stop in found[: _MOST * (_YEARS_BACK + 1)]]
    return Dates(periods, days, " ".join(words))


def named_periods(parts: dict[str, str | None], now: datetime) -> list[tuple[datetime, datetime]]:
    year, name, day = parts.get("year"), parts.get("month"), parts.get("day")
    month = 1 if name is None else int(name) if name.isdigit() else _MONTHS.index(name[:3]) + 1
    found = []
    for each in [int(year)] if year else range(now.year, now.year - _YEARS_BACK - 1, -1):
        try:
            start = datetime(each, month, int(day or 1), tzinfo=now.tzinfo)
        except ValueError:
            continue
        found.append((start, start + _ONE_DAY if day else (start + _ONE_DAY * (31 if name else 366)).replace(day=1)))
    return found


def _relative(match: re.Match[str], now: datetime) -> tuple[datetime, datetime]:
    today = now.replace(hour=0, minute=0, second=0, microsecond=0)
    monday, first = today - _ONE_DAY * today.weekday(), today.replace(day=1)
    if match["unit"] == "weekend":
        return monday - _ONE_DAY * 2, monday
    if match["unit"]:
        start = monday if match["unit"] == "week" else first
        before = monday - _ONE_DAY * 7 if match["unit"] == "week" else (first - _ONE_DAY).replace(day=1)
        if match["which"] == "last":
            return before, start
        return start if match["which"] == "this" else today - (start - before), today + _ONE_DAY
    if match["count"]:
        back = int(match["count"]) if match["count"].isdigit() else COUNTS.index(match["count"]) + 1
        if match["units"] == "week":
            return today - _ONE_DAY * (7 * back + 3), today - _ONE_DAY * (7 * back - 4)
    elif match["weekday"]:
        back = (today.weekday() - WEEKDAYS.index(match["weekday"])) % 7 or 7
    else:
        back = 0 if match["today"] else 2 if match["before"] else 1
    return today - _ONE_DAY * back, today - _ONE_DAY * (back - 1)
