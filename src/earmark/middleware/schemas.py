"""The schemas that a host agent's request carries, and that the provider bills."""

from typing import Any

from langchain.agents.middleware.types import ModelRequest
from langchain.agents.structured_output import AutoStrategy, ProviderStrategy, ToolStrategy
from langchain_core.utils.function_calling import convert_to_openai_tool

from earmark.models.chat.tool_schemas import portable
from earmark.types import Json


def schemas_of(request: ModelRequest[Any]) -> list[Json]:
    """Those of its tools, and that of its output, whichever strategy will carry it."""
    tools = [tool if isinstance(tool, dict) else convert_to_openai_tool(tool) for tool in map(portable, request.tools)]
    wanted: Any = request.response_format
    output = wanted.schema if isinstance(wanted, AutoStrategy | ProviderStrategy | ToolStrategy) else wanted
    return tools if output is None else [*tools, *(spec.json_schema for spec in ToolStrategy(output).schema_specs)]
