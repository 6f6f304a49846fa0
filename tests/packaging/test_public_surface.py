"""What is released is kept for good, so a change to it must be deliberate.

After adding to it, run this file with EARMARK_TEST_UPDATE=1 to write the snapshot again.
"""

import argparse
import dataclasses
import inspect
import json
import os
from pathlib import Path

from langchain_core.utils.function_calling import convert_to_openai_tool

import earmark
from earmark import middleware, testing
from earmark.cli.arguments import build_parser
from earmark.graph import studio
from earmark.nodes.memory_tools import make_memory_tools
from earmark.nodes.run import Turn
from earmark.transfer.importing import ImportReport
from earmark.types import Excerpt, Fact, Preference, Thread
from talk import Talk

SNAPSHOT = Path(__file__).parents[1] / "public_surface.txt"


def signature(function):
    def plain(parameter):
        default = parameter.default
        if inspect.isfunction(default):
            default = ...
        return parameter.replace(annotation=inspect.Parameter.empty, default=default)

    return str(inspect.Signature([plain(each) for each in inspect.signature(function).parameters.values()]))


def describe(name, thing):
    if inspect.isfunction(thing) or inspect.ismethod(thing):
        yield name + signature(thing)
    elif dataclasses.is_dataclass(thing):
        yield f"{name}: {', '.join(field.name for field in dataclasses.fields(thing))}"
    elif inspect.isclass(thing) and issubclass(thing, Exception):
        yield f"{name}({', '.join(base.__name__ for base in thing.__bases__)})"
    else:
        yield name
        if thing in (earmark.Memory, earmark.UserMemory):
            for member in sorted(vars(thing)):
                if not member.startswith("_"):
                    yield from describe(f"{name}.{member}", getattr(thing, member))
        elif thing is middleware.MemoryMiddleware:
            yield from describe(f"{name}.__init__", thing.__init__)


def commands(parser):
    yield " ".join([parser.prog, *("|".join(each.option_strings) or each.dest for each in parser._actions)])
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for subparser in action.choices.values():
                yield from commands(subparser)


def surface(memory):
    for module in (earmark, middleware, testing, studio):
        for name in module.__all__:
            yield from describe(f"{module.__name__}.{name}", getattr(module, name))
    for record in (Excerpt, Fact, ImportReport, Preference, Thread, Turn):
        yield from describe(record.__name__, record)
    yield from commands(build_parser())
    chat = Talk(memory)
    state = chat.say("Hello.")
    for name, keys in (("nodes", chat.graph.nodes), ("state", state), ("receipt", state["receipt"])):
        yield f"{name}: {', '.join(sorted(keys))}"
    for tool in make_memory_tools():
        yield json.dumps(convert_to_openai_tool(tool)["function"], sort_keys=True)


def test_the_public_surface_is_as_released(tmp_path):
    with earmark.Memory.open(tmp_path / "memory.db", embeddings=None) as memory:
        lines = list(surface(memory))
    if os.environ.get("EARMARK_TEST_UPDATE"):
        SNAPSHOT.write_text("\n".join(lines) + "\n")
    assert lines == SNAPSHOT.read_text().splitlines()
