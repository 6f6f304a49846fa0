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
_STEPS = {"before last": -2, "last": -1, "this": 0, "next": 1, "after next": 2}
_RELATIVE = re.compile(
    rf"\b(?:(?P<day>{'|'.join(_DAY_WORDS)})"
    rf"|(?:(?P<which>last|this|next) )?(?P<weekday>{'|'.join(WEEKDAYS)}|weekend)"
    r"|(?P<which_one>last|this|next) (?P<unit>week|month|quarter|year)"
    r"|(?P<far_unit>week|month|year) (?P<far>before last|after next)"
    rf"|(?P<way>last|past|next|coming) (?:(?P<count>few|{_COUNT}) )?(?P<units>{'|'.join(_UNIT_DAYS)})s?"
    rf"|(?P<ago>{_COUNT}) (?P<ago_units>day|week|month)s? ago"
    r")\b"
)
# Those of the above that tell when something was said. A bare "Friday" or "last year" is more often its subject.
_WHEN_SAID = re.compile(
    rf"\b(?:(?:last|(?:the )?past) (?:weekend|week|month)|(?:{_COUNT}) (?:day|week)s? ago"
    rf"|(?:last|on) (?:{'|'.join(WEEKDAYS)})|(?:day before )?yesterday|last night"
    r"|(?P<present>today|this (?:morning|afternoon|evening|weekend|week|month)))\b"
)
_AHEAD = re.compile(
    r"\b(?:upcoming|coming up|(?:my|our) (?:calendar|diary|schedule|agenda|plans|(?:next )?appointments?|next event))\b"
)
# The verbs that give a question its tense.
_TENSE = re.compile(
    r"\b(?:(?P<past>did|was|were|had|went|spent|said|told|since|recap|summar\w+)"
    r"|am|is|are|will|shall|should|what's|(?:do|can) (?:i|we)|have (?:i|we) got)\b"
)
_ANY_MONTH = re.sub(r"\?P<month>", "?:", _MONTH)
_ORDINAL, _TO = r"\d\d?(?:st|nd|rd|th)?\b", r"(?: (?:to|and|through|until) | ?[-–] ?)"
# Other ways to ask about a period, each with a way that the forms above can read.
_REWORDINGS = (
    # "March 3 to 10 April", "3 to 10 March" and "March 3-10"
    (rf"\b({_ANY_MONTH}) ({_ORDINAL})(?={_TO}{_ORDINAL} {_ANY_MONTH})", r"\2 \1"),
    (rf"\b({_ORDINAL}){_TO}(?:the )?({_ORDINAL}) (?:of )?({_ANY_MONTH}(?: \d{{4}})?)", r"\1 \3 to \2 \3"),
    (rf"\b({_ANY_MONTH}) ({_ORDINAL}){_TO}({_ORDINAL})(?! {_ANY_MONTH})(,? \d{{4}})?", r"\1 \2\4 to \1 \3\4"),
    # "March to May" and "for March". "For Jan" is more often a person.
    (rf"\b({_ANY_MONTH}){_TO}({_ANY_MONTH})(?! \d)", r"in \1 in \2"),
    (rf"\b(for|since|from|until|my|our) (?=\w{{4}}|may)({_ANY_MONTH})(?!,? \d)", r"\1 in \2"),
    # "The rest of the week", "year to date" and "over the last month"
    (r"\b(?:(?:start|beginning|rest|end) of|(?:earlier|later) in) the (week|month|year)\b", r"this \1"),
    (r"\b(week|month|quarter|year)[ -]to[ -]date\b", r"this \1"),
    (r"\bthe last (week|month|year)\b(?! of)", r"the past \1"),
)
_MAY_NEED_REWORDING = re.compile(rf"\b(?:{_ANY_MONTH}|week|month|quarter|year)")  # Most messages do not.
_SHORT_DAYS = {day[:3]: day for day in WEEKDAYS}
# Those that are words too, in some language, need a word before them.
_SHORT_DAY = re.compile(r"\b(?:tues|thurs?|fri|(?:(?<=\bon )|(?<=\bnext )|(?<=\blast ))(?:mon|tue|wed|thu|sat|sun))\b")
# A day of the month, but not "the 3rd floor".
_DAY_ALONE = re.compile(r"\bthe ([12]?\d|3[01])(?:st|nd|rd|th)(?=[?.!]|$| (?:at|to the|and the|or the) )")
# These stretch a date to a period. The first three match the words just before it.
_SINCE = re.compile(r"\bsince (?:the )?$")
_UNTIL = re.compile(r"\b(?:until|till|before|by|now and) (?:the )?$")
_WEEK_OF = re.compile(r"\bweek (?:of|beginning|starting|commencing) (?:the )?$")
_TO_TODAY = re.compile(r"\b(?:to|until|till) (?:today|now)\W*$")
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


def days_asked(message: str, today: date, *, looks_back: bool = False) -> Days | None:
    """From the first day that it names to the last, past or to come.

    Where it leaves that open, as "Friday" and "in May" do, `looks_back` decides, or else its tense.
    """
    text = _SHORT_DAY.sub(lambda match: _SHORT_DAYS[match[0][:3]], message.lower())
    if _MAY_NEED_REWORDING.search(text):
        for wording, plainer in _REWORDINGS:
            text = re.sub(wording, plainer, text)
    named = [*_named_dates(text, today.year + 1, _MOST_ASKED)]
    named = named or [(match, _in_near_months(int(match[1]), today)) for match in _DAY_ALONE.finditer(text)]
    relative = [] if named else [*_RELATIVE.finditer(text)][:_MOST_ASKED]
    if not (mentions := [*(match for match, _ in named), *relative]):
        return (today, today + timedelta(days=366)) if _AHEAD.search(text) else None
    before = min((text.partition(match[0])[0] for match in mentions), key=len)
    looks_back = looks_back or _is_in_past_tense(before, text)
    found = [_relative(match, today, looks_back) for match in relative]
    found += [min(days, key=lambda each: (looks_back and each[0] > today, abs(each[0] - today))) for _, days in named]
    first, last = min(first for first, _ in found), max(last for _, last in found)
    if first <= today and (_SINCE.search(before) or _TO_TODAY.search(text)):
        return first, today
    if first > today and _UNTIL.search(before):
        return today, last
    return first, (first + timedelta(days=6) if first == last and _WEEK_OF.search(before) else last)


def _is_in_past_tense(before: str, text: str) -> bool:
    """By the last verb before the date, or else the first after it: "I was wondering if I am free on Friday" is not."""
    verbs = [*_TENSE.finditer(before)][-1:] or [*_TENSE.finditer(text)]
    return bool(verbs and verbs[0]["past"])


def _in_near_months(day: int, today: date) -> list[Days]:
    near = (today + relativedelta(months=step, day=day) for step in (-1, 0, 1))
    return [(each, each) for each in near]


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
    if match["ago_units"] == "month":
        return _whole_unit("month", -_number(match["ago"]), today)
    if match["ago"]:
        unit = timedelta(days=_UNIT_DAYS[match["ago_units"]])
        day, margin = today - _number(match["ago"]) * unit, timedelta(days=unit.days // 2)
        return day - margin, day + margin
    if match["units"]:
        length = timedelta(days=max(0, _number(match["count"] or "a") * _UNIT_DAYS[match["units"]] - 1))
        return (today - length, today) if match["way"] in ("last", "past") else (today, today + length)
    return _whole_unit(match["unit"] or match["far_unit"], _STEPS[match["which_one"] or match["far"]], today)


def _whole_unit(unit: str, step: int, today: date) -> Days:
    """The week, month, quarter or year that is `step` after today's."""
    if unit == "week":
        monday = today + timedelta(days=7 * step - today.weekday())
        return monday, monday + timedelta(days=6)
    months = {"month": 1, "quarter": 3, "year": 12}[unit]
    return _whole_months(today + relativedelta(months=step * months - (today.month - 1) % months, day=1), months)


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
