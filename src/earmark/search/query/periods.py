"""The days, past or to come, that a message asks about, in English or ISO form."""

import re
from datetime import UTC, date, datetime, timedelta

from earmark.facts.sums import Days
from earmark.search.query.dates import COUNTS, FORMS, PAST_TENSE, WEEKDAYS, named_periods

_UNIT_DAYS = {"day": 1, "week": 7, "fortnight": 14, "month": 31, "year": 366}
_DAY_WORDS = {"yesterday": -1, "last night": -1, "today": 0, "tonight": 0, "tomorrow": 1, "day after tomorrow": 2}
_DAY_WORDS |= {f"this {part}": 0 for part in ("morning", "afternoon", "evening")}
_RELATIVE = re.compile(
    rf"\b(?:(?P<day>{'|'.join(_DAY_WORDS)})"
    rf"|(?:(?P<which>last|this|next) )?(?P<weekday>{'|'.join(WEEKDAYS)}|weekend)"
    r"|(?P<which_one>last|this|next) (?P<unit>week|month|year)"
    rf"|(?P<way>last|past|next|coming) (?:(?P<count>\d{{1,3}}|few|{'|'.join(COUNTS)}) )?"
    rf"(?P<units>{'|'.join(_UNIT_DAYS)})s?"
    r")\b"
)
_AHEAD = re.compile(r"\b(?:upcoming|coming up|(?:my|our) (?:calendar|diary|schedule|agenda|appointments|plans))\b")
_MOST = 4


def days_asked(message: str, today: date) -> Days | None:
    """From the first day that it names to the last. Where it leaves the direction open, its tense decides."""
    text = message.lower()
    looks_back = PAST_TENSE.search(re.sub(r"\bhave\b|\w+ed\b|\bbeen\b", "", text)) is not None
    found = []
    for form in FORMS:
        for match in [*re.finditer(form, text)][:_MOST]:
            if named := _nearest(match, today, looks_back):
                found.append(named)
                text = text.replace(match[0], " ")
    found = found or [_relative(match, today, looks_back) for match in [*_RELATIVE.finditer(text)][:_MOST]]
    if found:
        return min(first for first, _ in found), max(last for _, last in found)
    return (today, today + timedelta(days=366)) if _AHEAD.search(text) else None


def _nearest(match: re.Match[str], today: date, looks_back: bool) -> Days | None:
    """A date with no year is the nearest such date."""
    periods = named_periods(match.groupdict(), datetime(today.year + 1, 1, 1, tzinfo=UTC))
    days = [(start.date(), stop.date() - timedelta(days=1)) for start, stop in periods]
    return min(days, key=lambda each: (looks_back and each[0] > today, abs(each[0] - today)), default=None)


def _relative(match: re.Match[str], today: date, looks_back: bool) -> Days:
    if match["day"]:
        return (day := today + timedelta(days=_DAY_WORDS[match["day"]])), day
    if match["weekday"]:
        return _weekday(match["weekday"], match["which"], today, looks_back)
    if match["units"]:
        count = match["count"] or "a"
        number = int(count) if count.isdigit() else 4 if count == "few" else COUNTS.index(count) + 1
        length = timedelta(days=max(0, number * _UNIT_DAYS[match["units"]] - 1))
        return (today - length, today) if match["way"] in ("last", "past") else (today, today + length)
    step = ("last", "this", "next").index(match["which_one"]) - 1
    if match["unit"] == "week":
        monday = today + timedelta(days=7 * step - today.weekday())
        return monday, monday + timedelta(days=6)
    months = 12 if match["unit"] == "year" else 1
    start = today.year * 12 + (0 if months == 12 else today.month - 1) + step * months
    first, after = (date(each // 12, each % 12 + 1, 1) for each in (start, start + months))
    return first, after - timedelta(days=1)


def _weekday(name: str, which: str | None, today: date, looks_back: bool) -> Days:
    """People differ on whether "next Thursday" is the first to come, so that covers both."""
    number, length = (5, 1) if name == "weekend" else (WEEKDAYS.index(name), 0)
    ahead = (number - today.weekday() + length) % 7 - length
    first = today + timedelta(days=ahead - 7 if which == "last" or (looks_back and not which and ahead > 0) else ahead)
    return first, first + timedelta(days=length + (7 if which == "next" else 0))
