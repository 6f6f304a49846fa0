"""The chat models that Earmark can fetch: its own small ones, and GGUF files on the hub."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from earmark.errors import ModelError, missing_extra
from earmark.models.local.cache import cache_folder, converted, made_once


@dataclass(frozen=True)
class LocalModel:
    size: str
    download: str
    quantization: str

    @property
    def label(self) -> str:
        return f"SmolLM2-{self.size}-Instruct"

    @property
    def repo(self) -> str:
        return f"HuggingFaceTB/{self.label}"


_MODELS = {
    "local:135m": LocalModel("135M", "270 MB", "Q8_0"),
    "local:360m": LocalModel("360M", "730 MB", "Q8_0"),
    "local:1.7b": LocalModel("1.7B", "3.4 GB", "Q4_0"),
}
_DEFAULT = "local:360m"
LOCAL_NAMES = ", ".join(_MODELS)

HUB_PREFIX = "hf:"
_PART = r"\w[\w.+-]{0,199}"  # It cannot be "..", so a name stays inside the cache.
_HUB_NAME = re.compile(
    rf"(?:{HUB_PREFIX})?({_PART}/{_PART})[/:]((?:{_PART}/){{0,4}}{_PART}\.gguf)", re.IGNORECASE | re.ASCII
)
_SPLIT = re.compile(r"-\d{5}-of-(00\d{3})\.gguf$")


def find_local(name: str) -> LocalModel | None:
    """The model that `name` means, as an alias or a hub id."""
    by_repo = {model.repo.lower(): model for model in _MODELS.values()}
    return {"local": _MODELS[_DEFAULT], **_MODELS, **by_repo}.get(name.lower())


def _require_local_extra(purpose: str) -> None:
    if not all(map(find_spec, ("gguf", "huggingface_hub", "xllamacpp"))):
        raise missing_extra("local", purpose)


def cached_gguf(model: LocalModel, notify: Callable[[str], None]) -> Path:
    """The model's file, downloaded and converted if need be."""
    _require_local_extra("With no provider's key to use, such as OPENAI_API_KEY, the local model")
    target = cache_folder() / "models" / f"{model.label}-{model.quantization}.gguf"

    def convert(source: Path, draft: Path) -> None:
        from earmark.models.local.convert import write_gguf

        notify(f"Converting {model.label} for llama.cpp.")
        write_gguf(source, draft, name=model.label, quantization=model.quantization)
        with draft.open("r+b") as written:
            os.fsync(written.fileno())

    try:
        return converted(model.repo, model.download, target, convert, notify)
    except ModelError as error:
        raise ModelError(f"{error} Or set OPENAI_API_KEY or OPENAI_BASE_URL, to use a server.") from error


@dataclass(frozen=True)
class HubFile:
    repo: str
    path: str

    @property
    def parts(self) -> list[str]:
        """A large model comes in numbered files. Given the first, llama.cpp loads the rest from beside it."""
        if split := _SPLIT.search(self.path):
            stem, count = self.path[: split.start()], max(int(split[1]), 1)
            return [f"{stem}-{number:05}-of-{split[1]}.gguf" for number in range(1, count + 1)]
        return [self.path]


def find_on_hub(name: str) -> HubFile | None:
    """The file that `owner/repository/file.gguf` means, with or without the prefix."""
    found = _HUB_NAME.fullmatch(name)
    return HubFile(found[1], found[2]) if found else None


def cached_hub_file(file: HubFile, notify: Callable[[str], None]) -> Path:
    _require_local_extra("A GGUF file from the hub")
    from earmark.models.local.download import download

    folder = cache_folder() / "models" / "hub" / file.repo

    def fetch(part: str) -> None:
        notify(f"Downloading {part} from {file.repo} (once) into {folder}")
        download(file.repo, part, folder, named_by_user=True)

    for part in file.parts:
        made_once(folder / part, partial(fetch, part), notify)
    return folder / file.parts[0]
