"""Decides whether the local models take part in learning, and does without them when they cannot be had."""

import time
import warnings
from collections.abc import Callable
from importlib.util import find_spec
from typing import TYPE_CHECKING, TypeVar

from earmark.environment import setting
from earmark.errors import ModelError, UsageError

if TYPE_CHECKING:
    from earmark.learning.local.classifier.sentence_reader import Reader

_RETRY_SECONDS = 600
_SEMANTIC_EXTRA = ("huggingface_hub", "onnx", "onnxruntime", "safetensors", "tokenizers")
T = TypeVar("T")


class LearningModels:
    def __init__(self, *, wanted: bool) -> None:
        """EARMARK_LEARNING overrides `wanted`."""
        chosen = setting("EARMARK_LEARNING").lower()
        if chosen not in ("", "rules", "model"):
            raise UsageError(f'EARMARK_LEARNING must be "rules" or "model", not {chosen!r}')
        wanted = chosen == "model" if chosen else wanted
        self.reader: Reader | None = None
        if wanted and all(map(find_spec, _SEMANTIC_EXTRA)):
            from earmark.learning.local.classifier import sentence_reader

            self.reader = sentence_reader.Reader()
        self._retry_at = 0.0

    def use(self, work: Callable[["Reader | None"], T]) -> T:
        """Do the work with the models, or else without. The first use downloads them: keep it out of transactions."""
        if self.reader and time.monotonic() >= self._retry_at:
            try:
                self.reader.fetch()
                return work(self.reader)
            except ModelError as error:
                if not self._retry_at:
                    warnings.warn(f"learning by rules alone for now ({error})", RuntimeWarning, stacklevel=2)
                self._retry_at = time.monotonic() + _RETRY_SECONDS
        return work(None)
