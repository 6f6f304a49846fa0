"""Loads a small ONNX model and its tokenizer, for the CPU."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from earmark.errors import ModelError


def load(folder: Path, weights: str, max_tokens: int | None = None) -> tuple[Any, Any]:
    """The tokenizer and the session."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # Read on import.
    import onnxruntime
    from tokenizers import Tokenizer, Truncation

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # Texts are short, and idle workers spin on cores that a local chat model needs.
    options.log_severity_level = 3
    with reading(folder):
        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        session = onnxruntime.InferenceSession(str(folder / weights), options, providers=["CPUExecutionProvider"])
    tokenizer.padding = None
    tokenizer.truncation = Truncation(max_length=max_tokens) if max_tokens else None
    return tokenizer.compile(), session


@contextmanager
def reading(folder: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # These libraries have no base class for their errors.
        raise ModelError(f"the model in {folder} is damaged: delete that folder to download it again") from error
