"""The two pretrained models that learning uses. Each is downloaded and converted once, and runs on the CPU."""

import shutil
import sys
import threading
from dataclasses import dataclass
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


@dataclass(frozen=True)
class Published:
    repo: str
    download: str


ENCODER = Published("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", "480 MB")
ENTAILMENT = Published("cross-encoder/nli-deberta-v3-xsmall", "290 MB")


class Transformer:
    """A model that is fetched and loaded when it is first used."""

    def __init__(self, published: Published, cache: Path | None = None) -> None:
        self._published = published
        self._folder = (cache or cache_folder()) / "models" / f"{published.repo.split('/')[1]}-8bit-{_FORMAT}"
        self._loading = threading.Lock()
        self._loaded: tuple[Any, Any, NDArray[np.int8], NDArray[np.float32]] | None = None

    def run(self, *texts: str) -> NDArray[np.float32]:
        """The model's output for a text, or a pair of texts. Tokens past MAX_TOKENS are not read."""
        with self._loading:
            tokenizer, session, words, scales = self._loaded = self._loaded or self._load()
        ids = _token_ids(tokenizer, texts)
        inputs = {"words": (words[ids] * scales[ids])[None], "positions": np.arange(len(ids), dtype=np.int64)}
        return np.asarray(session.run(None, inputs)[0])

    @property
    def is_fetched(self) -> bool:
        return self._folder.exists()

    def fetch(self) -> None:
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

        from earmark.learning.local.classifier.onnx_graphs import convert
        from earmark.models.local.download import download

        repo, converted = self._published.repo, work / "converted"
        converted.mkdir(parents=True, exist_ok=True)
        try:
            download(repo, "config.json", work)
            print(f"Downloading {repo} ({self._published.download}, once) to learn from messages.", file=sys.stderr)
            download(repo, "tokenizer.json", converted)
            download(repo, "model.safetensors", work)
        except ModelError as error:
            raise ModelError(f"cannot download {repo}: check the network") from error
        try:
            convert(work, converted, MAX_TOKENS)
        except (SafetensorError, ValueError, KeyError) as error:
            shutil.rmtree(work)
            raise ModelError(f"the files of {repo} are damaged: run again to download them afresh") from error
        converted.replace(self._folder)
        shutil.rmtree(work)

    def _load(self) -> tuple[Any, Any, NDArray[np.int8], NDArray[np.float32]]:
        self.fetch()
        tokenizer, session = onnx_session.load(folder := self._folder, "model.onnx")
        with onnx_session.reading(folder):
            return tokenizer, session, np.load(folder / "words.npy", mmap_mode="r"), np.load(folder / "scales.npy")


def _token_ids(tokenizer: Any, texts: tuple[str, ...]) -> list[int]:
    """One start token, then each text with its end token. The first text gives up its tail if they are too long."""
    first, *others = (tokenizer.encode(text).ids for text in texts)
    rest = [token for ids in others for token in (*ids[1:-1][: MAX_TOKENS // 2], ids[-1])]
    return [*first[:-1][: MAX_TOKENS - len(rest) - 1], first[-1], *rest]
