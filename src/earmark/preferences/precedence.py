"""Which value of a preference wins."""

from collections.abc import Iterable

from earmark.errors import UsageError
from earmark.preferences.specs import Specs, validated
from earmark.types import Json, Preference, Value

_DEFAULTS: dict[str, Value] = {"format": "prose", "currency": "USD", "timezone": "UTC"}


def resolved(specs: Specs, *levels: Iterable[Preference]) -> dict[str, Json]:
    """Defaults, overridden by each level in turn, as plain JSON."""
    defaults = _DEFAULTS | {key: spec.default for key, spec in specs.items() if spec.default is not None}
    result: dict[str, Json] = {key: {"value": value, "source": "default"} for key, value in defaults.items()}
    for level in levels:
        for preference in level:
            try:
                key, value = validated(specs, preference.key, preference.value)
            except UsageError:
                continue  # Saved before its key was declared, or put in the store by hand.
            origin = {"thread_id": preference.thread_id, "message_id": preference.message_id}
            result[key] = {"value": value, "source": preference.source, **{k: v for k, v in origin.items() if v}}
    return result
