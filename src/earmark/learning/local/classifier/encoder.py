"""The pretrained encoder under the classifier. It is downloaded and converted once, and runs on the CPU."""

import threading
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from earmark.log import to_stderr
from earmark.models.local import onnx_session
from earmark.models.local.cache import cache_folder, converted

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

    def load(self) -> tuple[Any, Any, NDArray[np.int8], NDArray[np.float32]]:
        with self._loading:
            if self._loaded is None:
                converted(_REPO, "480 MB", self._folder, _convert, to_stderr)
                tokenizer, session = onnx_session.load(folder := self._folder, "model.onnx")
                with onnx_session.reading(folder):
                    words, scales = np.load(folder / "words.npy", mmap_mode="r"), np.load(folder / "scales.npy")
                self._loaded = tokenizer, session, words, scales
            return self._loaded


def _convert(source: Path, target: Path) -> None:
    from earmark.learning.local.classifier.onnx_graph import convert

    convert(source, target, MAX_TOKENS)
