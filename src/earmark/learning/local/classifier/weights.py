"""Says what a sentence does and what it is about, with a small network on top of the multilingual encoder.

scripts/train/train.py makes the weights.
"""

import re
import unicodedata
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from earmark.learning.local.classifier.encoder import Encoder

# The middle layers know more about grammar (who, when, negation), and the last knows more about meaning.
LAYERS = (3, 7, 11)
_SURE_OF_SUBJECT = 0.6
_LOOSE_SPACE = re.compile(r" (?=[.,!?;:])|(?<=[\u3040-\u9fff]) (?=[\u3040-\u9fff])")

Array = NDArray[Any]


class Classifier:
    def __init__(self, cache: Path | None = None) -> None:
        self.encoder = Encoder(cache)

    def classify(self, sentence: str) -> tuple[float, str | None]:
        """The chance that the sentence gives a fact or a change, and its subject if that is clear."""
        inputs = features(self.encoder.run(normalized(sentence)))
        acts, subjects = _predict(inputs, "act"), _predict(inputs, "subject")
        sure = (name for name, chance in subjects.items() if name != "other" and chance >= _SURE_OF_SUBJECT)
        return acts["fact"] + acts["change"], next(sure, None)


def normalized(sentence: str) -> str:
    """Capitals and closing marks show how someone types, and must not decide what is kept."""
    text = " ".join(unicodedata.normalize("NFKC", sentence).replace("’", "'").lower().split())
    return _LOOSE_SPACE.sub("", text).rstrip(".!。 ")


def features(layer_means: Array) -> Array:
    chosen = layer_means[list(LAYERS)]
    return np.asarray(chosen / np.linalg.norm(chosen, axis=-1, keepdims=True)).ravel()


@cache
def _shipped_weights() -> dict[str, Array]:
    with files(__package__).joinpath("weights.npz").open("rb") as file, np.load(file) as arrays:
        return {name: each.astype(np.float32) if each.dtype.kind == "f" else each for name, each in arrays.items()}


def _predict(inputs: Array, head: str) -> dict[str, float]:
    """The probability of each label of a head, which is "act" or "subject"."""
    weights = _shipped_weights()
    hidden = np.maximum((inputs - weights["mean"]) @ weights[f"{head}_hidden"] + weights[f"{head}_hidden_bias"], 0)
    scores = hidden @ weights[f"{head}_output"] + weights[f"{head}_output_bias"]
    odds = np.exp(scores - scores.max())
    return dict(zip(weights[f"{head}_labels"].tolist(), (odds / odds.sum()).tolist(), strict=True))
