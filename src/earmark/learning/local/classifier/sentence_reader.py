"""The local models as learning uses them: what a sentence does, and how two sentences relate."""

from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from earmark.learning.local.classifier import weights as classifier
from earmark.learning.local.classifier.transformers import ENCODER, ENTAILMENT, Transformer

_SURE_OF_SUBJECT = 0.6


class Reading(NamedTuple):
    """The first four are probabilities. What they leave of 1 is the chance that the sentence does none of these."""

    fact: float
    change: float
    correction: float
    forget: float
    subject: str | None


class Inference(NamedTuple):
    contradicts: float
    follows: float


class Reader:
    """Its methods raise ModelError if a model cannot be fetched or loaded."""

    def __init__(self, cache: Path | None = None) -> None:
        self._encoder, self._entailment = Transformer(ENCODER, cache), Transformer(ENTAILMENT, cache)
        self._encoded = lru_cache(64)(self._encoder.run)

    @property
    def is_fetched(self) -> bool:
        return self._encoder.is_fetched and self._entailment.is_fetched

    def load(self) -> None:
        """Download the models if need be, and check that they run."""
        self._encoder.fetch()
        self._entailment.fetch()
        self._encoder.run("")

    def read(self, sentence: str) -> Reading:
        weights, inputs = classifier.shipped_weights(), classifier.features(self._layers(sentence))
        acts, subjects = (classifier.predict(weights, inputs, head) for head in ("act", "subject"))
        subject = max(subjects, key=subjects.__getitem__)
        sure = subject != "other" and subjects[subject] >= _SURE_OF_SUBJECT
        return Reading(acts["fact"], acts["change"], acts["correction"], acts["forget"], subject if sure else None)

    def likeness(self, one: str, other: str) -> float:
        """The cosine of their meanings, in any of the encoder's languages."""
        a, b = self._layers(one)[-1], self._layers(other)[-1]
        return float(a @ b / np.linalg.norm(a) / np.linalg.norm(b))

    def infer(self, said: str, claim: str) -> Inference:
        """What `said` means for `claim`. This model was trained on English."""
        contradicts, follows, _ = self._entailment.run(said, claim)[0].tolist()
        return Inference(contradicts, follows)

    def _layers(self, sentence: str) -> classifier.Array:
        return self._encoded(classifier.normalized(sentence))
