"""Sums never mix units, so each unit must be spelled one way on a page."""

import re
from decimal import Decimal

from earmark.text.figures import FIGURE, plain_reading

_CURRENCIES = {
    "gbp": r"£|gbp|quid|(?:pounds? )?sterling",  # Plain pounds may be a weight.
    "eur": r"€|eur|euros?",
    "usd": r"\$|us\$|usd|bucks?|(?:us )?dollars?",
}
_PRICE = re.compile(rf"([£€$]) ?{FIGURE.pattern}|{FIGURE.pattern} ?([£€$]|(?:GBP|EUR|USD|euros?|dollars?|quid)\b)")


def unit_key(unit: str) -> str:
    """What "EUR", "€" and "euros" share, or "Steps" and "step"."""
    unit = unit.casefold()
    return next((code for code, words in _CURRENCIES.items() if re.fullmatch(words, unit)), unit.removesuffix("s"))


def only_price(text: str) -> tuple[Decimal, str] | None:
    """The amount and currency in a text that names just one price."""
    if len(prices := _PRICE.findall(text)) != 1:
        return None
    sign, digits, scale, digits_before, scale_before, word = prices[0]
    try:
        amount = plain_reading(digits or digits_before, scale or scale_before)
    except ValueError:
        return None
    return amount, "$" if "$" in (sign, word) else unit_key(sign or word).upper()  # Many countries have a dollar.
