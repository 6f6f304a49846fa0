"""The numbers that a text holds, in digits or in words, in every way that they can be read."""

import re
import unicodedata
from collections.abc import Iterator
from decimal import Decimal, InvalidOperation
from itertools import pairwise

from text_to_num import alpha2digit

_LANGUAGES = ("en", "de", "es", "fr", "it", "nl", "pt")  # Those whose number words are understood.
# The words that may follow digits, by the powers of ten that they stand for.
_SCALES = {
    -2: "p|c|¢|ct|pence|cents?|centavos|centimes|céntimos",
    2: "hundred|百|백",
    3: "k|thousand|grand|mil|mille|mila|tausend|rb|ribu|тыс\\w*|千|천",
    4: "[万萬만]",
    5: "lakhs?",
    6: "m|mil|mio|mill[io]\\w+|jt|juta|млн",
    7: "crores?",
    9: "bn|billion",
}
FIGURE = re.compile(rf"(\d+(?:[.,']\d+)*)(?: ?({'|'.join(_SCALES.values())})(?![a-zà-ÿа-я]))?", re.IGNORECASE)
# Words for numbers that are not numerals. Half and a quarter are also minutes.
_IMPLIED = {
    r"\b(?:no|none|nothing|free)\b": "0",
    r"\b(?:twice|couple|pair|both|double|fortnight\w*)\b": "2",
    r"\bfiver\b": "5",
    r"\b(?:tenner|decade)\b": "10",
    r"\b(?:dozen|noon|midday|midnight)\b": "12",
    r"\bhalf[ a-]+dozen\b": "6",
    r"\ba grand\b": "1000",
    r"\b(?:half|halb\w*|media|demie?)\b|[半⁄]": "0.5 30",
    r"\b(?:quarter|viertel|cuarto|quart)\b": "0.25 15 45",
    r"\bhour and a half\b": "90",
    r"\ban? \w+ and a half\b": "1.5",
}
_HAN_NUMERAL = re.compile("[零〇一二两兩三四五六七八九十百千万萬]+")


def numbers_in(text: str) -> set[Decimal]:
    text = unicodedata.normalize("NFKC", text.replace("½", " and a half"))
    numbers = {_han_value(each) for each in _HAN_NUMERAL.findall(text)}
    for wording, implied in _IMPLIED.items():
        if re.search(wording, text, re.IGNORECASE):
            numbers.update(map(Decimal, implied.split()))
    ungrouped = re.sub(r"(?<=\d) (?=\d{3}\b)", "", text)
    for version in {text, ungrouped, *(alpha2digit(text, language, 0) for language in _LANGUAGES)}:
        numbers.update(_in_two_parts(version), *map(readings, FIGURE.finditer(version)))
    return numbers


def readings(figure: re.Match[str]) -> Iterator[Decimal]:
    """Of a match of FIGURE. A comma or a point may mark decimals or thousands, and "m" may be millions or metres."""
    digits = figure[1].replace("'", "")
    scales = _powers(figure[2] or "")
    is_number = False
    for thousands, decimals in (",.", ".,"):
        plain = re.sub(rf"\{thousands}(?=\d{{3}}|\d\d,\d{{3}})", "", digits).replace(decimals, ".")
        try:
            number = Decimal(plain)
        except InvalidOperation:
            continue
        is_number = True
        yield from (number, *map(number.scaleb, scales))
    if not is_number:  # As with a version, 1.2.3, or a list, 3,5,7.
        yield from map(Decimal, [re.sub(r"\D", "", digits), *re.findall(r"\d+", digits)])


def plain_reading(digits: str, scale: str) -> Decimal:
    """The one number that a model means by the two parts of a FIGURE. Raises ValueError if that is not clear."""
    digits = re.sub(r"'|(?<!^0),(?=\d{3}\b)", "", digits).replace(",", ".")
    powers = _powers(scale) or [0]
    if digits.count(".") > 1 or len(powers) > 1 or scale.lower() == "m":
        raise ValueError("it can be read in more than one way")
    return Decimal(digits).scaleb(powers[0])


def _powers(scale: str) -> list[int]:
    return [power for power, words in _SCALES.items() if re.fullmatch(words, scale, re.IGNORECASE)]


def _in_two_parts(text: str) -> Iterator[Decimal]:
    """Such as "4 50", "4 euros 50", "4€50" and ".50" for prices, "7 and a half", and "7h30" in hours or minutes."""
    for whole, part in pairwise(re.finditer(r"\d+", text)):
        between = text[whole.end() : part.start()]
        if len(part[0]) == 2 and re.fullmatch(r" (?:\w+ ){0,2}|[€$£]", between):
            yield Decimal(f"{whole[0]}.{part[0]}")
        if re.fullmatch(r":| ?(?:h|hrs?|hours?),?(?: and)? ?", between) and len(whole[0] + part[0]) <= 4:
            minutes = Decimal(whole[0]) * 60 + Decimal(part[0])
            yield from (minutes, round(minutes / 60, 2))
    yield from (Decimal(f"{whole}.5") for whole in re.findall(r"\b(\d+) (?:\w+ )?and a half", text))
    yield from map(Decimal, re.findall(r"(?<![\w.])\.\d+", text))


def _han_value(numeral: str) -> Decimal:
    total = digit = 0
    for char in numeral[:20]:
        value = 2 if char in "两兩" else int(unicodedata.numeric(char))
        if value < 10:
            digit = digit * 10 + value
        elif value < 10_000:
            total, digit = total + (digit or 1) * value, 0
        else:
            total, digit = (total + digit or 1) * value, 0
    return Decimal(total + digit)
