"""The folder where downloaded models are kept."""

import shutil
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from earmark.environment import setting
from earmark.errors import ModelError


def cache_folder() -> Path:
    chosen = setting("EARMARK_CACHE")
    return Path(chosen).expanduser() if chosen else user_cache_path("earmark", appauthor=False)


def made_once(target: Path, make: Callable[[], None], notify: Callable[[str], None]) -> Path:
    """Call `make` unless `target` exists. Of several processes, one makes it and the others wait."""
    try:
        if target.exists():
            return target
        target.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(target.with_suffix(".lock"))
        try:
            held = lock.acquire(blocking=False)
        except Timeout:
            notify(f"Waiting for another process that is preparing {target.stem}.")
            held = lock.acquire()
        with held:
            if not target.exists():
                make()
    except OSError as error:
        raise ModelError(
            f"Cannot keep the model in {target.parent} ({error.strerror or error}): make room, or set EARMARK_CACHE."
        ) from error
    return target


def converted(
    repo: str, size: str, target: Path, convert: Callable[[Path, Path], None], notify: Callable[[str], None]
) -> Path:
    """Download a model, and have `convert(folder, draft)` write it anew. `target` appears whole or not at all."""

    def make() -> None:
        from earmark.models.local.download import download

        work = target.with_suffix(".partial")
        work.mkdir(exist_ok=True)
        download(repo, "config.json", work)  # The smallest first, so that an offline machine announces no download.
        notify(f"Downloading {repo} ({size}, once) into {target.parent}")
        for name in ("tokenizer.json", "model.safetensors"):
            download(repo, name, work)
        try:
            convert(work, work / target.name)
        except (ValueError, KeyError) as error:
            shutil.rmtree(work)
            raise ModelError(f"The files of {repo} are damaged: run again to download them afresh.") from error
        (work / target.name).replace(target)
        shutil.rmtree(work)

    return made_once(target, make, notify)
