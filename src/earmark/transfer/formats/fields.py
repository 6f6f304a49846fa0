"""Reading values that may be missing or of the wrong type."""

from collections.abc import Mapping
from typing import Any, TypeVar

from earmark.types import Json

_T = TypeVar("_T")
_NAMES: dict[type, str] = {dict: "an object", list: "an array"}


class Malformed(ValueError):
    """One conversation cannot be read."""


def required(value: object, kind: type[_T], what: str) -> _T:
    if not isinstance(value, kind):
        raise Malformed(f"{what} must be {_NAMES[kind]}")
    return value


def optional(fields: Mapping[str, Any], key: str, kind: type[_T]) -> _T:
    """The value, or an empty one."""
    value = fields.get(key)
    return value if isinstance(value, kind) else kind()


def objects(fields: Mapping[str, Any], key: str) -> list[Json]:
    return [each for each in optional(fields, key, list) if isinstance(each, dict)]
