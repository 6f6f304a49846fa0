"""Write docs/commands.md and docs/api.md from the help texts, signatures and docstrings.

python scripts/make/reference.py
"""

import argparse
import asyncio
import dataclasses
import inspect
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import earmark
from earmark import middleware, testing
from earmark.cli.arguments import build_parser
from earmark.cli.chat.slash_commands import help_text
from earmark.history.forgetting import Removed
from earmark.learning.passes import Consolidation
from earmark.mcp_server import build_server

DOCS = Path(__file__).parents[2] / "docs"
_NOTICE = "<!-- Written by scripts/make/reference.py -->"
_COMMON = ("--db", "--user", "--project", "--shared")
_RESULTS = (Removed, Consolidation)  # Public methods return these, though they cannot be imported from `earmark`.


def _subcommands(parser: argparse.ArgumentParser) -> Iterator[argparse.ArgumentParser]:
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for each in action.choices.values():
                yield each
                yield from _subcommands(each)


def _arguments(parser: argparse.ArgumentParser) -> Iterator[tuple[str, str]]:
    """The name and the line of each."""
    formatter = argparse.HelpFormatter(parser.prog)
    for action in parser._actions:
        if not isinstance(action, argparse._HelpAction | argparse._SubParsersAction):
            value = formatter._format_args(action, action.dest.upper()) if action.nargs != 0 else ""
            form = f"{'/'.join(action.option_strings)} {value}".strip()
            yield (action.option_strings or [action.dest])[-1], f"- `{form}` {(action.help or '') % vars(action)}"


def commands() -> Iterator[str]:
    parsers = [*_subcommands(build_parser())]
    common = {name: line for name, line in _arguments(parsers[0]) if name in _COMMON}
    yield "# Commands"
    yield _NOTICE
    yield "The exit status is 1 after an error, 2 for wrong flags and 130 after Ctrl-C. Many commands take these flags:"
    yield "\n".join(common.values())
    for parser in parsers:
        arguments = dict(_arguments(parser))
        shared = [f"`{name}`" for name, line in common.items() if arguments.get(name) == line]
        yield f"{'#' * len(parser.prog.split())} {parser.prog}"
        yield " ".join(filter(None, [parser.description, f"Takes {', '.join(shared)}." if shared else ""]))
        yield "\n".join(line for line in arguments.values() if line not in common.values())
    yield "## In the chat"
    yield f"```text\n{help_text()}\n```"
    yield "## MCP tools"
    yield "\n".join(_mcp_tools())


def _mcp_tools() -> Iterator[str]:
    with TemporaryDirectory() as folder, earmark.Memory.open(Path(folder, "memory.db"), embeddings=None) as memory:
        for tool in asyncio.run(build_server(memory, "anyone").list_tools()):
            summary = str(tool.description).partition(". ")[0].rstrip(".")  # A client shows the rest.
            yield f"- `{tool.name}({', '.join(tool.input_schema['properties'])})` {summary}."


def _signature(name: str, function: Callable[..., Any]) -> str:
    """Without types, which an editor shows."""

    def plain(parameter: inspect.Parameter) -> inspect.Parameter:
        default = ... if inspect.isfunction(parameter.default) else parameter.default
        return parameter.replace(annotation=parameter.empty, default=default)

    parameters = [plain(each) for each in inspect.signature(function).parameters.values() if each.name != "self"]
    return f"`{name}{inspect.Signature(parameters)}`".replace("Ellipsis", "...")


def _docstring(thing: Any) -> str:
    """A dataclass with none of its own has its signature for one."""
    text = inspect.cleandoc(thing.__doc__ or "")
    return "" if inspect.isclass(thing) and text.startswith(f"{thing.__name__}(") else text


def _methods(kind: type) -> Iterator[str]:
    for name in vars(kind):
        if not (name.startswith("_") or inspect.iscoroutinefunction(member := getattr(kind, name))):
            form = f"`{name}`" if isinstance(member, property) else _signature(name, member)
            form += f" (async: `a{name}`)" if hasattr(kind, f"a{name}") else ""
            yield f"- {form} {_docstring(member)}".strip().replace("\n", "\n  ").replace("\n  \n", "\n\n")


def _entry(thing: Any) -> Iterator[str]:
    yield f"## {thing.__name__}"
    if thing in (earmark.Budget, earmark.PreferenceSpec, middleware.MemoryMiddleware) or inspect.isfunction(thing):
        yield _signature(thing.__name__, thing).replace("<class 'str'>", "str")
    elif dataclasses.is_dataclass(thing):
        yield ", ".join(f"`{each.name}`" for each in dataclasses.fields(thing))
    yield _docstring(thing)
    if thing in (earmark.Memory, earmark.UserMemory):
        yield "\n".join(_methods(thing))


def api() -> Iterator[str]:
    names = [getattr(module, name) for module in (earmark, middleware, testing) for name in module.__all__]
    errors = [each for each in names if inspect.isclass(each) and issubclass(each, Exception)]
    first = [earmark.Memory, earmark.UserMemory, earmark.build_graph, middleware.MemoryMiddleware, earmark.Budget]
    yield "# Python API"
    yield _NOTICE
    yield (
        "The names in `earmark`, `earmark.middleware`, `earmark.testing` and `earmark.graph.studio` (see\n"
        "[Studio](operating.md#studio)) are public, and kept working. Other modules are private.\n"
        "A time with no zone is UTC."
    )
    for thing in dict.fromkeys([*first, *names, *_RESULTS]):
        if thing not in errors:
            yield from _entry(thing)
    yield "## Errors"
    yield "\n".join(f"- `{each.__name__}` {_docstring(each)}" for each in errors)


def pages() -> dict[Path, str]:
    return {DOCS / f"{page.__name__}.md": "\n\n".join(filter(None, page())) + "\n" for page in (commands, api)}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text)
