"""The default embedder: all-MiniLM-L6-v2, quantised, on the CPU."""

import threading
import time
from concurrent.futures import Future, wait
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from langchain_core.embeddings import Embeddings

from earmark.errors import ModelError
from earmark.log import to_stderr
from earmark.models.local import onnx_session
from earmark.models.local.cache import cache_folder, made_once
from earmark.workers import Daemons

_REPO = "Xenova/all-MiniLM-L6-v2"
_TOKENIZER = "tokenizer.json"
_WEIGHTS = "onnx/model_quantized.onnx"
_MAX_TOKENS = 256
_PATIENCE = 5.0  # Seconds from the start of the first download, in which callers wait for it.


def installed() -> bool:
    return all(map(find_spec, ("huggingface_hub", "onnxruntime", "tokenizers")))


class MiniLM(Embeddings):
    """Downloaded (23 MB, once) and loaded when it is first used."""

    model = _REPO
    english_only = True  # It finds any two texts in another language alike.
    embeds_queries_as_documents = True

    def __init__(self) -> None:
        self._loading = threading.Lock()
        self._loaded: tuple[Any, Any] | None = None
        self._download: Future[Path] | None = None
        self._waits_until = 0.0

    def require_files(self) -> None:
        """Raise unless the files are here, or soon will be. They download in the background, so that turns go on."""
        if self._loaded or (_folder() / _WEIGHTS).exists():
            return
        with self._loading:
            self._waits_until = self._waits_until or time.monotonic() + _PATIENCE
            download = self._download = self._download or Daemons().submit(_fetched)
        if not wait([download], max(0, self._waits_until - time.monotonic())).done:
            raise ModelError(f"{_REPO} is still downloading")
        self._download = None  # If it failed, the next call tries again.
        download.result()

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        # The model scales its activations per call, so in a batch each text's vector would depend on the others.
        return [self.embed_query(text) for text in texts]

    def embed_query(self, text: str) -> list[float]:
        import numpy as np

        if self._loaded is None:
            folder = _fetched()
            with self._loading:
                self._loaded = self._loaded or onnx_session.load(folder, _WEIGHTS, _MAX_TOKENS)
        tokenizer, session = self._loaded
        ids = np.array([tokenizer.encode(text).ids], dtype=np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        mean = session.run(None, inputs)[0][0].mean(axis=0)
        return list((mean / np.linalg.norm(mean)).tolist())


def _folder() -> Path:
    return cache_folder() / "models" / "all-MiniLM-L6-v2"


def _fetched() -> Path:
    def fetch() -> None:
        from earmark.models.local.download import download

        download(_REPO, _TOKENIZER, folder)
        to_stderr(f"Downloading {_REPO} (23 MB, once) to search by meaning.")
        download(_REPO, _WEIGHTS, folder)

    made_once((folder := _folder()) / _WEIGHTS, fetch, to_stderr)
    return folder
