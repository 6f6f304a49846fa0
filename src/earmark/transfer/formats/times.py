"""When each message was said. A time that cannot be read for certain is reported, never guessed."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from dateutil import parser

from earmark.types import from_seconds, utc

_EARLIEST, _LATEST = datetime(2, 1, 1, tzinfo=UTC), datetime(9000, 1, 1, tzinfo=UTC)  # Room to shift to any zone.
_TICK = timedelta(microseconds=1)  # Keeps undated messages, and what they teach, in order.
_MAX_CHARS = 100
_PACKED = re.compile(r"(19|20)\d{6}(\d{4}|\d{6})?")  # Such as 20240305101500.
_YEAR_LAST = re.compile(r"(?<![\d:./-])(\d\d?)([ ./-])(\d\d?)\2(\d{4}|\d\d)(?![\d:])")
# JavaScript writes "GMT+0100 (Central European Time)", which dateutil takes for an hour behind.
_AROUND_OFFSET = re.compile(r"(?:GMT|UTC)(?=[+-])|\([^()]*\)$")
# Hours from UTC. CST, IST and BST are missing because each names several zones.
_ZONES = {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "CET": 1, "CEST": 2, "JST": 9}


class Times(NamedTuple):
    each: list[datetime]  # One for each message.
    problem: str  # Empty if every time that was given could be read.
    misdated: bool  # Times were given and none could be read, so the conversation has its file's date.
    undated: bool  # It has its file's date, for that reason or because no time was given.


def times_of(given: Sequence[object], began: object, fallback: datetime) -> Times:
    """The times of one conversation's messages. One that has none, or none that can be read, follows the one before."""
    values = [began, *given]
    orders = {_day_first(value) for value in values} - {None}  # 25/03/2024 settles what 05/03/2024 means.
    day_first = orders.pop() if len(orders) == 1 else None
    read = [time_of(value, day_first) for value in values]
    known = [time for time in read if time]
    time = min(known[:2], default=fallback)  # The conversation's own time may be when it was saved.
    times: list[datetime] = []
    for own in read[1:]:
        times.append(time := own or (time + _TICK if times else time))
    unread = [value for value, time in zip(values, read, strict=True) if value and not time]
    if not unread:
        return Times(times, "", False, not known)
    cause = "could be day or month first" if time_of(unread[0], True) else "is not a whole date in a known form"
    result = "they follow the message before" if known else "the thread has the file's date and teaches nothing"
    problem = (
        f"{len(unread):,} of its times, as {str(unread[0])[:_MAX_CHARS]!r} {cause}, so {result}:"
        " write them as 2024-03-25T10:15Z, delete the thread and import it again"
    )
    return Times(times, problem, not known, not known)


def time_of(value: object, day_first: bool | None = None) -> datetime | None:
    """From text, or from a count since 1970. A time with no zone is in UTC."""
    if not isinstance(value, str | int | float) or len(text := str(value).strip()) > _MAX_CHARS:
        return None
    try:
        counted = text.replace(".", "", 1).isdecimal() or not isinstance(value, str)
        time = _from_count(float(text)) if counted and not _PACKED.fullmatch(text) else _from_text(text, day_first)
    except (ValueError, ArithmeticError, OSError):
        return None
    return time if time and _EARLIEST < time < _LATEST else None


def _from_count(count: float) -> datetime | None:
    """Seconds, or thousandths, millionths or billionths of them. A small number is a duration or an index."""
    return next((from_seconds(count / unit) for unit in (1, 1e3, 1e6, 1e9) if 1e8 <= count / unit < 1e11), None)


def _from_text(text: str, day_first: bool | None) -> datetime | None:
    try:
        return utc(datetime.fromisoformat(text)) if not text.isdecimal() else utc(parser.parse(text))
    except ValueError:
        date = _YEAR_LAST.search(text)
    if date:
        day_first = next((each for each in (_day_first(text), day_first) if each is not None), None)
        year_may_lead = date[2] == "-" and len(date[4]) == 2
        if year_may_lead or (day_first is None and int(date[1]) != int(date[3])):
            return None
    # With this default, a text that has no year comes out too early to be accepted.
    options = {"default": datetime.min, "dayfirst": bool(date and day_first), "tzinfos": _offset}
    return utc(parser.parse(_AROUND_OFFSET.sub("", text), **options))


def _day_first(value: object) -> bool | None:
    """None unless the value itself tells. Dates with dots are always written day first."""
    if not isinstance(value, str) or not (date := _YEAR_LAST.search(value[:_MAX_CHARS])):
        return None
    if int(date[3]) > 12:
        return False
    return True if int(date[1]) > 12 or date[2] == "." else None


def _offset(zone: str | None, seconds: int | None) -> int | None:
    if zone is None or seconds is not None:
        return seconds
    if zone not in _ZONES:
        raise ValueError(zone)
    return _ZONES[zone] * 3600
