"""The settings that the command and Studio both take from the environment."""

import getpass
import os
import sys
from functools import reduce
from importlib import import_module
from pathlib import Path
from typing import Any

from earmark.errors import UsageError


def setting(variable: str) -> str:
    """Empty if it is unset or blank."""
    return os.environ.get(variable, "").strip()


def default_user() -> str:
    """EARMARK_USER, else the login name."""
    try:
        return setting("EARMARK_USER") or getpass.getuser()
    except (KeyError, OSError) as error:
        raise UsageError("this account has no login name: set EARMARK_USER") from error


def load_tools(spec: str | None) -> list[Any]:
    """The tool or list of tools at `module:attribute`: `spec`, else EARMARK_TOOLS. Empty means none."""
    spec = (os.environ.get("EARMARK_TOOLS", "") if spec is None else spec).strip()
    if not spec:
        return []
    module_name, _, attribute = spec.partition(":")
    if not all(part.isidentifier() for part in [*module_name.split("."), *attribute.split(".")]):
        raise UsageError(f"{spec!r} does not name tools: write module:attribute, such as my_tools:TOOLS")
    # Last, so that a stray random.py cannot shadow a library; and for good, since a tool may import when it runs.
    if (folder := str(Path.cwd())) not in sys.path:
        sys.path.append(folder)
    try:
        module = import_module(module_name)
    except Exception as error:
        raise UsageError(
            f"cannot import the tools' module {module_name!r} ({type(error).__name__}: {error}):"
            " it must be installed or in the current folder, and import without error"
        ) from error
    try:
        found: Any = reduce(getattr, attribute.split("."), module)
    except AttributeError as error:
        where = getattr(module, "__file__", None) or module_name
        raise UsageError(f"{where} has no {attribute!r}: name a tool or a list of tools in it") from error
    tools = list(found) if isinstance(found, list | tuple) else [found]
    if not all(callable(tool) or hasattr(tool, "invoke") for tool in tools):
        raise UsageError(f"{spec} must be a tool or a list of tools: use LangChain tools or documented functions")
    return tools
