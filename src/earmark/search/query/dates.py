"""The days that a message names, in English or ISO form."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from typing import NamedTuple

from dateutil.relativedelta import relativedelta

from earmark.facts.calendar import WEEKDAYS
from earmark.facts.sums import Days

Period = tuple[float, float]  # Its start and stop, in seconds.

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b\.?"
)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?\b"
_YEAR = r"(?P<year>(?:19|20)\d\d)\b"
# The most exact come first. Numbers that could be read either way round are tried day first.
_FORMS = (
    rf"\b{_YEAR}[-/.](?P<month>\d\d?)[-/.]{_DAY}",
    rf"\b{_DAY}[-/.](?P<month>\d\d?)[-/.]{_YEAR}",
    rf"\b(?P<month>\d\d?)[-/.]{_DAY}[-/.]{_YEAR}",
    rf"\b{_DAY} (?:of )?{_MONTH}(?:,? ?{_YEAR})?",
    rf"\b{_MONTH} {_DAY}(?:,? ?{_YEAR})?",
    rf"\b{_MONTH},? (?:of )?{_YEAR}",
    rf"\b(?:in|during|of|last|early|late|mid)[ -]{_MONTH}",
    rf"\b(?:in|during|of) {_YEAR}",
)
_COUNTS = ("a", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_COUNT = rf"\d{{1,3}}|{'|'.join(_COUNTS)}"
_UNIT_DAYS = {"day": 1, "week": 7, "fortnight": 14, "month": 31, "year": 366}
_DAY_WORDS = {"day before yesterday": -2, "yesterday": -1, "last night": -1, "tomorrow": 1, "day after tomorrow": 2}
_DAY_WORDS |= dict.fromkeys(("today", "tonight", "this morning", "this afternoon", "this evening"), 0)
_RELATIVE = re.compile(
    rf"\b(?:(?P<day>{'|'.join(_DAY_WORDS)})"
    rf"|(?:(?P<which>last|this|next) )?(?P<weekday>{'|'.join(WEEKDAYS)}|weekend)"
    r"|(?P<which_one>last|this|next) (?P<unit>week|month|year)"
    rf"|(?P<way>last|past|next|coming) (?:(?P<count>few|{_COUNT}) )?(?P<units>{'|'.join(_UNIT_DAYS)})s?"
    rf"|(?P<ago>{_COUNT}) (?P<ago_units>day|week)s? ago"
    r")\b"
)
# Those of the above that tell when something was said. A bare "Friday" or "last year" is more often its subject.
_WHEN_SAID = re.compile(
    rf"\b(?:(?:last|(?:the )?past) (?:weekend|week|month)|(?:{_COUNT}) (?:day|week)s? ago"
    rf"|(?:last|on) (?:{'|'.join(WEEKDAYS)})|(?:day before )?yesterday|last night"
    r"|(?P<present>today|this (?:morning|afternoon|evening|weekend|week|month)))\b"
)
_AHEAD = re.compile(r"\b(?:upcoming|coming up|(?:my|our) (?:calendar|diary|schedule|agenda|appointments|plans))\b")
_PAST_TENSE = re.compile(r"\b(?:did|was|were|had|have|been|went|spent|said|told|\w+ed|recap|summar\w+)\b")
_MOST_SEARCHED, _MOST_ASKED = 3, 4  # Dates of one form in a message.
_YEARS_BACK = 3
_ONE_DAY = timedelta(days=1)


class Dates(NamedTuple):
    periods: list[Period]
    days: list[str]  # The words of each day and month that are named together.
    words: str  # All the words that name a time.


def dates_in(query: str, now: datetime) -> Dates:
    """When the messages that a search is for were said, in the time zone of `now`.

    A date with no year stands for that date in each recent year.
    """
    text, today = query.lower(), now.date()
    named = [*_named_dates(text, today.year, _MOST_SEARCHED)]
    found, words = [each for _, days in named for each in days], [match[0] for match, _ in named]
    # "What is on today?" is not about what was said today.
    if not found and (said := _WHEN_SAID.search(text)) and (not said["present"] or _PAST_TENSE.search(text)):
        phrase = re.sub("^on ", "last ", said[0])  # Asked on a Monday, "on Monday" is a week ago.
        found = [(first, min(last, today)) for first, last in _relative_days(phrase, today, looks_back=True)]
        words = [said[0]]

    def midnight(day: date) -> float:
        return datetime.combine(day, time.min, now.tzinfo).timestamp()

    periods = [(midnight(first), midnight(last + _ONE_DAY)) for first, last in found]
    days = [f"{match['month']} {match['day']}" for match, _ in named if match.groupdict().get("day")]
    return Dates(periods[: _MOST_SEARCHED * (_YEARS_BACK + 1)], days, " ".join(words))


def days_asked(message: str, today: date) -> Days | None:
    """From the first day that it names to the last, past or to come. If it leaves that open, its tense decides.

    A date with no year is the nearest such date.
    """
    text = message.lower()
    looks_back = _PAST_TENSE.search(re.sub(r"\bhave\b|\w+ed\b|\bbeen\b", "", text)) is not None
    found = [
        min(days, key=lambda each: (looks_back and each[0] > today, abs(each[0] - today)))
        for _, days in _named_dates(text, today.year + 1, _MOST_ASKED)
    ]
    if found := found or _relative_days(text, today, looks_back=looks_back):
        return min(first for first, _ in found), max(last for _, last in found)
    return (today, today + timedelta(days=366)) if _AHEAD.search(text) else None


def _named_dates(text: str, latest_year: int, most: int) -> Iterator[tuple[re.Match[str], list[Days]]]:
    """Each day, month or year that is written out, with what it may stand for, latest first."""
    for form in _FORMS:
        for match in [*re.finditer(form, text)][:most]:
            if days := [*_readings(match.groupdict(), latest_year)]:
                yield match, days
                text = text.replace(match[0], " ")


def _readings(parts: dict[str, str | None], latest_year: int) -> Iterator[Days]:
    year, name, day = parts.get("year"), parts.get("month"), parts.get("day")
    month = 1 if name is None else int(name) if name.isdigit() else _MONTHS.index(name[:3]) + 1
    for each in [int(year)] if year else range(latest_year, latest_year - _YEARS_BACK - 1, -1):
        with suppress(ValueError):
            first = date(each, month, int(day or 1))
            yield (first, first) if day else _whole_months(first, 1 if name else 12)


def _whole_months(first: date, count: int) -> Days:
    return first, first + relativedelta(months=count, days=-1)


def _relative_days(text: str, today: date, *, looks_back: bool) -> list[Days]:
    return [_relative(match, today, looks_back) for match in [*_RELATIVE.finditer(text)][:_MOST_ASKED]]


def _relative(match: re.Match[str], today: date, looks_back: bool) -> Days:
    if match["day"]:
        return (day := today + timedelta(days=_DAY_WORDS[match["day"]])), day
    if match["weekday"]:
        return _weekday(match["weekday"], match["which"], today, looks_back)
    if match["ago"]:
        unit = timedelta(days=_UNIT_DAYS[match["ago_units"]])
        day, margin = today - _number(match["ago"]) * unit, timedelta(days=unit.days // 2)
        return day - margin, day + margin
    if match["units"]:
        length = timedelta(days=max(0, _number(match["count"] or "a") * _UNIT_DAYS[match["units"]] - 1))
        return (today - length, today) if match["way"] in ("last", "past") else (today, today + length)
    step = ("last", "this", "next").index(match["which_one"]) - 1
    if match["unit"] == "week":
        monday = today + timedelta(days=7 * step - today.weekday())
        return monday, monday + timedelta(days=6)
    if match["unit"] == "month":
        return _whole_months(today + relativedelta(months=step, day=1), 1)
    return _whole_months(date(today.year + step, 1, 1), 12)


def _number(word: str) -> int:
    return int(word) if word.isdigit() else 4 if word == "few" else _COUNTS.index(word) + 1


def _weekday(name: str, which: str | None, today: date, looks_back: bool) -> Days:
    """People differ on whether "next Thursday" is the first to come, so that covers both."""
    number, length = (5, 1) if name == "weekend" else (WEEKDAYS.index(name), 0)
    ahead = (number - today.weekday() + length) % 7 - length
    goes_by_tense = not which or (which, name) == ("this", "weekend")
    if which == "last" or (goes_by_tense and looks_back and ahead > 0):
        ahead -= 7
    first = today + timedelta(days=ahead)
    return first, first + timedelta(days=length + (7 if which == "next" else 0))
