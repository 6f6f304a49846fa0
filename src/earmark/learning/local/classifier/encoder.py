"""The pretrained encoder under the classifier. It is downloaded and converted once, and runs on the CPU."""

import shutil
import sys
import threading
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from earmark.errors import ModelError
from earmark.models.local import onnx_session
from earmark.models.local.catalog import cache_folder

MAX_TOKENS = 128
_FORMAT = 1  # Raise this when the converted files change.
_REPO = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


class Encoder:
    """It is fetched and loaded when it is first used, and raises ModelError if that fails."""

    def __init__(self, cache: Path | None = None) -> None:
        self._folder = (cache or cache_folder()) / "models" / f"{_REPO.split('/')[1]}-8bit-{_FORMAT}"
        self._loading = threading.Lock()
        self._loaded: tuple[Any, Any, NDArray[np.int8], NDArray[np.float32]] | None = None

    def run(self, text: str) -> NDArray[np.float32]:
        """A row for each layer: the mean of its token vectors. Tokens past MAX_TOKENS are not read."""
        tokenizer, session, words, scales = self.load()
        *ids, end = tokenizer.encode(text).ids
        ids = [*ids[: MAX_TOKENS - 1], end]
        inputs = {"words": (words[ids] * scales[ids])[None], "positions": np.arange(len(ids), dtype=np.int64)}
        return np.asarray(session.run(None, inputs)[0])

    @property
    def is_fetched(self) -> bool:
        return self._folder.exists()

    def _fetch(self) -> None:
        """Download and convert the model, unless that is done. Its folder appears whole or not at all."""
        if self._folder.exists():
            return
        work = self._folder.with_name(f"{self._folder.name}.partial")
        try:
            work.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(work.with_suffix(".lock")):
                if not self._folder.exists():
                    self._prepare(work)
        except OSError as error:
            raise ModelError(
                f"cannot keep a model in {work.parent} ({error.strerror or error}): make room, or set EARMARK_CACHE"
            ) from error

    def _prepare(self, work: Path) -> None:
        from safetensors import SafetensorError

        from earmark.learning.local.classifier.onnx_graph import convert
        from earmark.models.local.download import download

        converted = work / "converted"
        converted.mkdir(parents=True, exist_ok=True)
        try:
            download(_REPO, "config.json", work)
            print(f"Downloading {_REPO} (480 MB, once) to learn from messages.", file=sys.stderr)
            download(_REPO, "tokenizer.json", converted)
            download(_REPO, "model.safetensors", work)
        except ModelError as error:
            raise ModelError(f"cannot download {_REPO}: check the network") from error
        try:
            convert(work, converted, MAX_TOKENS)
        except (SafetensorError, ValueError, KeyError) as error:
            shutil.rmtree(work)
            raise ModelError(f"the files of {_REPO} are damaged: run again to download them afresh") from error
        converted.replace(self._folder)
        shutil.rmtree(work)

    def load(self) -> tuple[Any, Any, NDArray[np.int8], NDArray[np.float32]]:
        with self._loading:
            if self._loaded is None:
                self._fetch()
                tokenizer, session = onnx_session.load(folder := self._folder, "model.onnx")
                with onnx_session.reading(folder):
                    words, scales = np.load(folder / "words.npy", mmap_mode="r"), np.load(folder / "scales.npy")
                self._loaded = tokenizer, session, words, scales
            return self._loaded
