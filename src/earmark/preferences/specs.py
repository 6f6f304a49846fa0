"""Typed preferences: declaring and validating them."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from zoneinfo import available_timezones

from earmark.errors import UsageError
from earmark.preferences.clauses import Reach
from earmark.text.ids import storable
from earmark.types import Json, Value

MAX_VALUE = 200
_KEY = re.compile(r"\w[\w.-]{0,63}")
_TYPES: dict[str, type] = {"str": str, "int": int, "float": float, "bool": bool}
_BOOLEANS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}


def checked_key(key: object) -> str:
    if not isinstance(key, str) or not _KEY.fullmatch(key.strip()):
        raise UsageError("a preference's key must be 1 to 64 letters, digits, '_', '-' or '.'")
    return key.strip().lower()


@dataclass(frozen=True)
class PreferenceSpec:
    """An application's own preference: a `type` (str, int, float or bool) or `choices`, and a `default`."""

    key: str
    type: type = str
    choices: Sequence[str] = ()
    default: Value | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "key", checked_key(self.key))
        if self.type not in _TYPES.values():
            raise UsageError(f"the type of preference {self.key} must be str, int, float or bool")
        if isinstance(self.choices, str) or not all(isinstance(choice, str) for choice in self.choices):
            raise UsageError(f"the choices of preference {self.key} must be a list of strings")
        object.__setattr__(self, "choices", tuple(self.choices))
        if self.default is not None:
            object.__setattr__(self, "default", _typed(self, str(self.default)))


@dataclass(frozen=True)
class StatedPreference:
    """As a message words it, not yet validated."""

    key: str
    value: str
    reach: Reach
    quote: str


_FORMAT = PreferenceSpec("format", choices=("prose", "bullets", "table"))
Specs = Mapping[str, PreferenceSpec]


def spec_to_json(spec: PreferenceSpec) -> Json:
    return {"type": spec.type.__name__, "choices": list(spec.choices), "default": spec.default}


def spec_from_json(key: str, fields: Json) -> PreferenceSpec:
    return PreferenceSpec(key, _TYPES[fields["type"]], fields["choices"], fields["default"])


def validated(specs: Specs, key: object, value: object) -> tuple[str, Value]:
    """The key and value in their standard form. Reasons leave the value out, since receipts keep them."""
    key = checked_key(key)
    if value is not None and not isinstance(value, Value):
        raise UsageError(f"{key} must be text, a number or a boolean, not {type(value).__name__}")
    text = "" if value is None else " ".join(storable(str(value)).split())
    if not text:
        raise UsageError(f"{key} cannot be empty: give it a value")
    if len(text) > MAX_VALUE:
        raise UsageError(f"{key} can have at most {MAX_VALUE} characters")
    if key in _BUILT_IN_CHECKS and not (key in specs and specs[key].choices):
        return key, _BUILT_IN_CHECKS[key](text)
    return key, _typed(specs[key], text) if key in specs else text


def _typed(spec: PreferenceSpec, text: str) -> Value:
    if spec.choices:
        by_name = {choice.casefold(): choice for choice in spec.choices}
        name = text.casefold()
        for spelling in (name, name.removesuffix("s"), f"{name}s"):
            if spelling in by_name:
                return by_name[spelling]
        raise UsageError(f"{spec.key} must be one of {', '.join(spec.choices)}")
    try:
        value: Value = _BOOLEANS[text.lower()] if spec.type is bool else spec.type(text)
    except (KeyError, ValueError):
        kind = {bool: "true or false", int: "a whole number", float: "a number"}[spec.type]
        raise UsageError(f"{spec.key} must be {kind}") from None
    if isinstance(value, int | float) and not abs(value) < 2**63:
        raise UsageError(f"{spec.key} is out of range")
    return value


def _max_words(text: str) -> int:
    if not (text.isdecimal() and 1 <= int(text) <= 100_000):
        raise UsageError("max_words must be a whole number from 1 to 100000")
    return int(text)


def _currency(text: str) -> str:
    if not re.fullmatch("[A-Za-z]{3}", text):
        raise UsageError("currency must be a three-letter code, such as EUR")
    return text.upper()


def _language(text: str) -> str:
    if len(text) > 40 or not text[0].isalpha():
        raise UsageError("language must be a name or code, such as French or pt-BR")
    return text


def _timezone(text: str) -> str:
    if zone := _zones().get(text.replace(" ", "_").casefold()):
        return zone
    raise UsageError("timezone must be an IANA name, such as Europe/Paris")


@cache
def _zones() -> dict[str, str]:
    return {zone.casefold(): zone for zone in available_timezones()}


_BUILT_IN_CHECKS: dict[str, Callable[[str], Value]] = {
    "format": lambda text: _typed(_FORMAT, text),
    "max_words": _max_words,
    "currency": _currency,
    "language": _language,
    "timezone": _timezone,
}


def sifted(
    specs: Specs, stated: Iterable[StatedPreference]
) -> tuple[list[tuple[StatedPreference, str, Value]], list[str]]:
    """The valid statements with their key and value, and the reason for each refusal."""
    accepted, refused = [], []
    for statement in stated:
        try:
            accepted.append((statement, *validated(specs, statement.key, statement.value)))
        except UsageError as error:
            refused.append(str(error))
    return accepted, refused
