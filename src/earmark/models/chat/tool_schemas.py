"""Rewrites a tool's schema that has `allOf`, `anyOf` or `oneOf` at its root, as some MCP servers' do.

OpenAI and Claude refuse the whole request for one, and other clients drop the tool or its arguments.
"""

import json
from typing import Any

from langchain_core.utils.json_schema import dereference_refs

from earmark.types import Json

_COMBINATORS = ("allOf", "anyOf", "oneOf")


def portable(tool: Any) -> Any:
    """The tool as a model should be shown it. Only a schema given as JSON can have such a root."""
    if not isinstance(tool, dict):
        changes = _changes("args_schema", getattr(tool, "args_schema", None), getattr(tool, "description", ""))
        return tool.model_copy(update=changes) if changes else tool
    if isinstance(tool.get("function"), dict):
        return tool | {"function": portable(tool["function"])}
    key = "input_schema" if "input_schema" in tool else "parameters"
    return tool | _changes(key, tool.get(key), tool.get("description", ""))


def _changes(key: str, schema: object, description: str) -> Json:
    if not isinstance(schema, dict) or schema.keys().isdisjoint((*_COMBINATORS, "$ref")):
        return {}
    choices: list[str] = []
    flat = _flat(dereference_refs(schema), choices)
    return {key: flat, "description": " ".join([description, *choices]).strip()}


def _flat(schema: Json, choices: list[str]) -> Json:
    """One object that allows whatever any branch does. What it can no longer say is added to `choices`, in words."""
    properties, required = dict(schema.get("properties", {})), [*schema.get("required", ())]
    for combinator in _COMBINATORS:
        branches = [_flat(each, choices) for each in schema.get(combinator, ()) if isinstance(each, dict)]
        for name in dict.fromkeys(name for branch in branches for name in branch["properties"]):
            given = [branch["properties"][name] for branch in branches if name in branch["properties"]]
            if name in properties and combinator != "allOf" and len(given) < len(branches):
                continue  # Some branch leaves it as the root describes it.
            forms = [form for index, form in enumerate(given) if form not in given[:index]]
            joined = forms[0] if len(forms) == 1 else {"allOf" if combinator == "allOf" else "anyOf": forms}
            both = isinstance(properties.get(name), dict) and isinstance(joined, dict)
            properties[name] = joined | properties[name] if both else joined
        needed = all if combinator != "allOf" else any
        names = [name for branch in branches for name in branch["required"]]
        required += [name for name in names if needed(name in branch["required"] for branch in branches)]
        if combinator != "allOf" and len(branches) > 1:
            choices.append(f"Give the arguments of one of these forms: {' or '.join(map(_form, branches))}.")
    rest = {key: value for key, value in schema.items() if key not in (*_COMBINATORS, "discriminator")}
    return rest | {"type": "object", "properties": properties, "required": [*dict.fromkeys(required)]}


def _form(branch: Json) -> str:
    """Such as `(kind="train", station, optional seat)`."""
    parts = []
    for name, rule in (dict.fromkeys(branch["required"]) | branch["properties"]).items():
        value = f"={json.dumps(rule['const'])}" if isinstance(rule, dict) and "const" in rule else ""
        parts.append(f"{'' if name in branch['required'] else 'optional '}{name}{value}")
    return f"({', '.join(parts)})"
