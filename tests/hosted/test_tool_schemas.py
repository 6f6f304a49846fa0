"""Tools whose schema has `allOf`, `anyOf` or `oneOf` at its root."""

import copy

import jsonschema
import pytest
from langchain_core.tools import StructuredTool
from langchain_core.utils.function_calling import convert_to_openai_tool

from earmark.models.chat.tool_schemas import portable
from providers import Anthropic, Bedrock, Gemini, Ollama, OpenAI, OpenAICompletions, Reply
from providers.turns import both, on, say

TEXT = {"type": "string"}
TRAIN = {"properties": {"by": {"const": "train"}, "station": TEXT, "seat": TEXT}, "required": ["by", "station"]}
BUS = {"properties": {"by": {"const": "bus"}, "stop": TEXT}, "required": ["by", "stop"]}
EITHER = {"oneOf": [{"$ref": "#/$defs/Train"}, BUS], "$defs": {"Train": TRAIN}}


def tool_of(schema):
    return StructuredTool(name="book", description="Books a trip.", args_schema=schema, func=lambda **given: str(given))


@both
@on(Anthropic, Bedrock, OpenAI, OpenAICompletions, Gemini, Ollama)
def test_such_a_tool_is_offered_and_runs(server, memory, build):
    tool = tool_of(copy.deepcopy(EITHER))
    server.script(Reply(calls=[("book", {"by": "bus", "stop": "Mill Lane"})]))
    say(build(server.client(), memory, tools=[tool]))
    first, second = server.requests
    assert all(name in str(first.body.get("tools") or first.body["toolConfig"]) for name in ("'station'", "'stop'"))
    assert "Mill Lane" in second.of("result")[0].text
    assert (server.refusals, tool.args_schema) == ([], EITHER)


@pytest.mark.parametrize(
    ("schema", "valid", "invalid"),
    [
        (EITHER, [{"by": "bus", "stop": "a"}, {"by": "train", "station": "a"}], [{"by": "air"}, {"stop": "a"}]),
        (
            {"properties": {"id": TEXT, "name": TEXT}, "anyOf": [{"required": ["id"]}, {"required": ["name"]}]},
            [{"id": "a"}, {"name": "a"}],
            [{"id": 1}],
        ),
        (
            {"allOf": [{"properties": {"day": TEXT}, "required": ["day"]}, {"anyOf": [TRAIN, BUS]}, True]},
            [{"day": "a", "by": "bus", "stop": "a"}],
            [{"by": "bus", "stop": "a"}, {"day": "a"}],
        ),
        (
            {"properties": {"by": TEXT}, "anyOf": [BUS, {"properties": {"day": TEXT}}]},
            [{"by": "air", "day": "a"}],
            [{"by": 1}],
        ),
        (
            {
                "$ref": "#/$defs/Leg",
                "$defs": {"Leg": {"anyOf": [BUS, {"properties": {"then": {"$ref": "#/$defs/Leg"}}}]}},
            },
            [{"then": {"by": "bus", "stop": "a"}}],
            [{"stop": 1}],
        ),
    ],
)
def test_the_plain_schema_allows_all_that_the_original_did(schema, valid, invalid):
    as_json = {"type": "function", "function": {"name": "book", "parameters": schema}}
    for tool in (tool_of(schema), as_json):
        plain = convert_to_openai_tool(portable(tool))["function"]["parameters"]
        assert plain["type"] == "object"
        assert plain.keys().isdisjoint({"allOf", "anyOf", "oneOf"})
        assert all(map(jsonschema.Draft202012Validator(schema).is_valid, valid))
        assert [*filter(jsonschema.Draft202012Validator(plain).is_valid, valid + invalid)] == valid


def test_the_choice_is_told_in_words():
    assert portable(tool_of(EITHER)).description == (
        'Books a trip. Give the arguments of one of these forms: (by="train", station, optional seat)'
        ' or (by="bus", stop).'
    )
