"""Turns a model name and the environment into a chat model."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from earmark.environment import setting
from earmark.errors import UsageError
from earmark.log import to_stderr
from earmark.models.chat.providers import OPENAI, PROVIDERS, Provider, choose_name
from earmark.models.local.catalog import HUB_PREFIX, LOCAL_NAMES, cached_gguf, cached_hub_file, find_local, find_on_hub

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

_SMALL_PARAMETERS = 3_000_000_000
_SMALL_BUDGET = 1500
_HOW_TO_CHANGE = "To choose another, pass --model or set EARMARK_MODEL; `local` needs no key or server."


@dataclass(frozen=True)
class ChosenModel:
    """A ready model. A `small` one should only word replies: no tools, an extractive summary, `budget_tokens`."""

    chat: "BaseChatModel"
    label: str
    small: bool = False
    budget_tokens: int | None = None


def is_model_configured(name: str | None = None) -> bool:
    """Whether `open_model(name)` would open a hosted, served or user's own model, and not a small built-in one."""
    name, _ = choose_name(name, setting)
    return not (_is_local_alias(name) or (find_local(name) and not setting("OPENAI_BASE_URL")))


@contextmanager
def open_model(name: str | None = None, *, notify: Callable[[str], None] = to_stderr) -> Iterator[ChosenModel]:
    """Open `name`, else EARMARK_MODEL, else a model of a provider that is set up, else the small local model."""
    key, url = setting("OPENAI_API_KEY"), setting("OPENAI_BASE_URL")
    name, chosen_by = choose_name(name, setting)
    if chosen_by == "OLLAMA_HOST":
        from earmark.models.chat.remote import newest_on_ollama

        name += newest_on_ollama(_HOW_TO_CHANGE)
    if chosen_by:
        notify(f"Using {name}, because {chosen_by} is set. {_HOW_TO_CHANGE}")

    if name == "stand-in":
        from earmark.testing import StandInModel

        yield ChosenModel(StandInModel(), "stand-in (not a real model)")
    elif _is_for_provider(name, has_server=bool(url), notify=notify):
        from earmark.models.chat.remote import connect_to_provider

        yield ChosenModel(connect_to_provider(name), name)
    elif found := _local_file(name, has_server=bool(url), notify=notify):
        from earmark.models.local.server import serve
        from earmark.models.local.small_chat import SmallChat

        label, path = found
        with serve(path) as (chat, parameters):
            small = parameters < _SMALL_PARAMETERS
            if small:
                chat = SmallChat.like(chat)
                notify(
                    f"Using {label}, a small model on this machine: it gets no tools, follows no saved format and "
                    "often makes things up. For a better one, set OPENAI_API_KEY, ANTHROPIC_API_KEY, GEMINI_API_KEY "
                    "or OLLAMA_HOST, or pass --model (see docs/models.md)."
                )
            yield ChosenModel(chat, f"{label} (local)", small, _SMALL_BUDGET if small else None)
    elif key or url:
        from earmark.models.chat.remote import connect

        yield ChosenModel(connect(name, key=key, url=url), name)
    else:
        raise UsageError(
            f"The model {name!r} needs a server: set OPENAI_API_KEY or OPENAI_BASE_URL, "
            f"name its provider as in anthropic:NAME ({', '.join(PROVIDERS)}), or choose {LOCAL_NAMES} or a GGUF file."
        )


def _is_for_provider(name: str, *, has_server: bool, notify: Callable[[str], None]) -> bool:
    """Whether `name` is `provider:model`. A server's own names can look like that too, as `deepseek:7b` does."""
    prefix, colon, _ = name.partition(":")
    provider = PROVIDERS.get(prefix.lower()) if colon else None
    if provider and has_server and not _is_set_up(provider):
        notify(f"{provider.keys[0]} is not set, so the server at OPENAI_BASE_URL is asked for {name!r}.")
        return False
    return provider is not None


def _is_set_up(provider: Provider) -> bool:
    return provider is OPENAI or provider.key_is_optional or any(map(setting, provider.keys))


def _is_local_alias(name: str) -> bool:
    return name.lower().partition(":")[0] == "local"


def _local_file(name: str, *, has_server: bool, notify: Callable[[str], None]) -> tuple[str, Path] | None:
    """The label and file of a model to run in process, or None when `name` is for a server.

    vLLM and llama.cpp name their models by hub id and file name, so a configured server gets those.
    """
    if name.lower().endswith(".gguf"):
        path = Path(os.path.expanduser(name))  # noqa: PTH111  Path.expanduser raises for an unknown user.
        if os.path.isfile(path):  # noqa: PTH113  Path.is_file raises for a name that is too long.
            return path.stem, path
        on_hub = name.lower().startswith(HUB_PREFIX)
        if has_server and not on_hub:
            return None
        # A mistyped path into a folder that exists is not sent to the hub.
        if (file := find_on_hub(name)) and (on_hub or not Path(path.parts[0]).is_dir()):
            return Path(file.path).stem, cached_hub_file(file, notify)
        raise UsageError(
            f"There is no GGUF file at {name!r}: check the path, or write {HUB_PREFIX}OWNER/REPOSITORY/FILE.gguf"
        )
    alias = _is_local_alias(name)
    model = find_local(name)
    if model and (alias or not has_server):
        return model.label, cached_gguf(model, notify)
    if alias:
        raise UsageError(f"There is no local model {name!r}: choose {LOCAL_NAMES} or a GGUF file.")
    return None
