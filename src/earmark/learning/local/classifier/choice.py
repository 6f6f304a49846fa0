"""Decides whether the classifier takes part in the local path, and fetches it without holding up a turn."""

import threading
import time
import warnings
from concurrent.futures import Future
from importlib.util import find_spec
from typing import TYPE_CHECKING

from earmark.errors import ModelError
from earmark.workers import Daemons

if TYPE_CHECKING:
    from earmark.learning.local.classifier.weights import Classifier

_RETRY_SECONDS = 600
_SEMANTIC_EXTRA = ("huggingface_hub", "onnx", "onnxruntime", "safetensors", "tokenizers")


class ClassifierLoader:
    def __init__(self, *, wanted: bool) -> None:
        self.classifier: Classifier | None = None
        if wanted and all(map(find_spec, _SEMANTIC_EXTRA)):
            from earmark.learning.local.classifier import weights  # It loads numpy.

            self.classifier = weights.Classifier()
        self._fetching: Future[object] | None = None
        self._retry_at = 0.0
        self._lock = threading.Lock()

    def is_ready(self, *, wait: bool) -> bool:
        """Whether the local path has all that it is meant to have. If not, a download is begun."""
        if self.classifier is None:
            return True
        with self._lock:
            if self._fetching is None and time.monotonic() >= self._retry_at:
                self._fetching = Daemons().submit(self.classifier.encoder.load)
            fetching = self._fetching
        if fetching is None or not (wait or fetching.done() or self.classifier.encoder.is_fetched):
            return False
        try:
            fetching.result()
        except ModelError as error:
            if not self._retry_at:
                warnings.warn(f"learning by rules alone for now ({error})", RuntimeWarning, stacklevel=2)
            self._fetching, self._retry_at = None, time.monotonic() + _RETRY_SECONDS
            return False
        return True
