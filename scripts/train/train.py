"""Trains the sentence classifier, and writes its weights into the package. It takes a few minutes on one core.

Usage: python scripts/train/train.py DATA [--cache FILE]

DATA holds persona/, memora/ and arena-hard/. docs/architecture.md says where they come from.
"""

import argparse
import shelve
import tempfile
from pathlib import Path

import examples
import numpy as np

from earmark.learning.local.classifier import weights as classifier
from earmark.learning.local.classifier.encoder import Encoder

HIDDEN = {"act": 48, "subject": 24}
NETWORKS = 5  # Trained apart and then joined, which steadies the scores of unfamiliar sentences.
EPOCHS, BATCH, RATE, DECAY, DROPOUT = 16, 64, 2e-3, 0.3, 0.3
SCALE = 16  # Brings the features to about unit size.


def encoded(texts: list[str], cache: Path) -> np.ndarray:
    encoder = Encoder()
    with shelve.open(str(cache)) as known:
        for text in map(classifier.normalized, texts):
            if text not in known:
                known[text] = encoder.run(text)
        return np.array([classifier.features(known[classifier.normalized(text)]) for text in texts])


def fit(inputs: np.ndarray, right: np.ndarray, weights: np.ndarray, width: int, seed: int) -> list[np.ndarray]:
    """One hidden layer, trained with AdamW to raise the summed probability of the labels that are marked `right`."""
    chance = np.random.default_rng(seed)
    shapes = ((inputs.shape[1], width), (width,), (width, right.shape[1]), (right.shape[1],))
    values = [chance.normal(0, shape[0] ** -0.5, shape).astype(np.float32) * (len(shape) - 1) for shape in shapes]
    means, squares = ([np.zeros_like(value) for value in values] for _ in range(2))
    batches = [
        rows for _ in range(EPOCHS) for rows in np.array_split(chance.permutation(len(inputs)), len(inputs) // BATCH)
    ]
    for step, rows in enumerate(batches, 1):
        x = inputs[rows] * (chance.random(inputs[rows].shape, np.float32) > DROPOUT) / (1 - DROPOUT)
        hidden = np.maximum(x @ values[0] + values[1], 0)
        scores = hidden @ values[2] + values[3]
        odds = np.exp(scores - scores.max(1, keepdims=True)) + 1e-12
        wanted = odds * right[rows]
        error = odds / odds.sum(1, keepdims=True) - wanted / wanted.sum(1, keepdims=True)
        error *= weights[rows, None] / len(rows)
        back = error @ values[2].T * (hidden > 0)
        rate = RATE * (1 - step / len(batches))
        slopes = (x.T @ back, back.sum(0), hidden.T @ error, error.sum(0))
        for value, slope, mean, square in zip(values, slopes, means, squares, strict=True):
            mean += 0.1 * (slope - mean)
            square += 0.001 * (slope**2 - square)
            value -= rate * (mean / (np.sqrt(square / (1 - 0.999**step)) + 1e-8) + DECAY * value)
    return values


def train_head(head: str, inputs: np.ndarray, answers: list[tuple], weights: np.ndarray) -> dict[str, np.ndarray]:
    labels = sorted({label for answer in answers for label in answer})
    right = np.array([[label in answer for label in labels] for answer in answers])
    networks = [fit(inputs * SCALE, right, weights, HIDDEN[head], seed) for seed in range(NETWORKS)]
    hidden, hidden_bias, output, output_bias = zip(*networks, strict=True)
    joined = {
        "hidden": np.hstack(hidden) * SCALE,
        "hidden_bias": np.hstack(hidden_bias),
        "output": np.vstack(output) / NETWORKS,
        "output_bias": np.mean(output_bias, axis=0),
    }
    arrays = {f"{head}_{name}": values.astype(np.float16) for name, values in joined.items()}
    return {**arrays, f"{head}_labels": np.array(labels)}


def train(rows: list[examples.Example], inputs: np.ndarray) -> dict[str, np.ndarray]:
    mean = inputs.mean(axis=0)
    inputs, weights = inputs - mean, np.array([row.weight for row in rows], np.float32)
    known = [index for index, row in enumerate(rows) if row.subject]
    return {
        "mean": mean,
        **train_head("act", inputs, [row.acts for row in rows], weights),
        **train_head("subject", inputs[known], [(rows[index].subject,) for index in known], weights[known]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--cache", type=Path, help="keep the encoded sentences here for the next run")
    arguments = parser.parse_args()
    rows = examples.every(arguments.data)
    with tempfile.TemporaryDirectory() as folder:
        inputs = encoded([row.text for row in rows], arguments.cache or Path(folder) / "encoded")
    target = Path(classifier.__file__).with_suffix(".npz")
    np.savez_compressed(target, **train(rows, inputs))
    print(f"Trained on {len(rows):,} sentences. Wrote {target}.")


if __name__ == "__main__":
    main()
