"""What a fact's text and details may be, whoever gives them."""

import unicodedata
from collections.abc import Iterable
from datetime import date
from decimal import Decimal, InvalidOperation
from typing import get_args

from earmark.errors import UsageError
from earmark.text.ids import checked_id, page_key, storable
from earmark.types import EndReason, Json, Kind, Period

MAX_FACT_CHARS, MAX_PAGES, MAX_NAME_CHARS = 2000, 3, 120
_MAX_AMOUNT, _MAX_DECIMALS = 10**15, 9  # Sums of such amounts stay exact at Decimal's usual precision.
_DEFAULT_PAGES = {"fact": "general", "event": "calendar", "item": "to-do", "amount": "amounts"}


def checked_text(text: object) -> str:
    if not isinstance(text, str) or not text.strip():
        raise UsageError("a fact cannot be empty: give some text")
    if len(text) > MAX_FACT_CHARS:
        raise UsageError(f"a fact can have at most {MAX_FACT_CHARS} characters: shorten or split it")
    return storable(text.strip())


def checked_label(name: object, what: str = "a page's name") -> str:
    if not isinstance(name, str) or not 0 < len(name.strip()) <= MAX_NAME_CHARS:
        raise UsageError(f"{what} must be text of 1 to {MAX_NAME_CHARS} characters")
    return " ".join(unicodedata.normalize("NFC", storable(name)).split())


def checked_day(day: object, what: str) -> date | None:
    if day is not None and type(day) is not date:
        raise UsageError(f"{what} must be a datetime.date, not {type(day).__name__}")
    return day


def checked_reason(reason: EndReason) -> EndReason:
    if reason not in get_args(EndReason):
        raise UsageError(f"reason must be one of {', '.join(get_args(EndReason))}")
    return reason


def checked_ids(ids: Iterable[str]) -> list[str]:
    if isinstance(ids, str) or not isinstance(ids, Iterable):
        raise UsageError("ids must be a list of facts' ids")
    return [*dict.fromkeys(checked_id(each, "a fact's id") for each in ids)]


def checked_details(given: Json) -> Json:
    """`given` has every field of `Details`. A fact that names no page goes on the usual one for its kind."""
    kind, about, unit = given["kind"], given["about"], given["unit"]
    if kind not in get_args(Kind):
        raise UsageError(f"kind must be one of {', '.join(get_args(Kind))}")
    if given["period"] not in (None, *get_args(Period)):
        raise UsageError(f"period must be one of {', '.join(get_args(Period))}")
    if not isinstance(given["core"], bool):
        raise UsageError("core must be True or False")
    names = about if isinstance(about, Iterable) and not isinstance(about, str) else [about]
    pages = {page_key(name): name for name in map(checked_label, names)}
    if len(pages) > MAX_PAGES:
        raise UsageError(f"a fact can be on at most {MAX_PAGES} pages")
    return given | {
        "about": tuple(pages.values()) or (_DEFAULT_PAGES[kind],),
        "date": checked_day(given["date"], "date"),
        "expires": checked_day(given["expires"], "expires"),
        "amount": None if given["amount"] is None else _checked_amount(given["amount"]),
        "unit": None if unit is None else checked_label(unit, "a unit"),
    }


def _checked_amount(given: object) -> Decimal:
    try:
        amount = Decimal(str(given))
    except InvalidOperation:
        raise UsageError("amount must be a number, such as Decimal('12.50')") from None
    if not amount.is_finite() or amount.copy_abs() >= _MAX_AMOUNT or int(amount.as_tuple().exponent) < -_MAX_DECIMALS:
        raise UsageError(f"amount must be under {_MAX_AMOUNT:,}, with at most {_MAX_DECIMALS} decimal places")
    return amount
