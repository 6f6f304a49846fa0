"""Writes a BERT encoder as an 8-bit ONNX graph, from its published safetensors file.

This replaces an export with PyTorch. A graph reads one text at a time, so it needs no padding or mask. Its input is
the text's word vectors, which stay in a file of their own so that only the rows in use are read into memory.
"""

import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from safetensors import SafetensorError, safe_open

_BLOCK = 128  # This many weights share one scale.
_ROWS_AT_ONCE = 20_000
_RUNTIME = "com.microsoft"  # ONNX Runtime's own operators.

Array = NDArray[Any]


def convert(source: Path, target: Path, max_tokens: int) -> None:
    """Make the folder `target`, with tokenizer.json, model.onnx, words.npy and scales.npy."""
    config = json.loads((source / "config.json").read_bytes())
    target.mkdir(exist_ok=True)
    shutil.copy(source / "tokenizer.json", target)
    try:
        with safe_open(source / "model.safetensors", "numpy") as file:
            _write_words(file.get_slice("embeddings.word_embeddings.weight"), target)
            onnx.save(_Graph(file, config).model(max_tokens), target / "model.onnx")
    except SafetensorError as error:
        raise ValueError(error) from error


def _write_words(table: Any, target: Path) -> None:
    count = table.get_shape()[0]
    starts = range(0, count, _ROWS_AT_ONCE)
    words, scales = zip(*(_rounded(table[at : min(at + _ROWS_AT_ONCE, count)]) for at in starts), strict=True)
    np.save(target / "words.npy", np.concatenate(words))
    np.save(target / "scales.npy", np.concatenate(scales))


def _rounded(values: Array) -> tuple[Array, Array]:
    """Whole numbers from -127 to 127, and the scale of each row."""
    scales = np.maximum(np.abs(values).max(axis=-1, keepdims=True), 1e-12) / 127
    return np.rint(values / scales).astype(np.int8), scales.astype(np.float32)


class _Graph:
    """Collects operators. Each method returns the name of its result."""

    def __init__(self, file: Any, config: dict[str, Any]) -> None:
        self._weight, self._config = file.get_tensor, config
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []

    def op(self, kind: str, *inputs: str | Array, domain: str = "", **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        result = f"{kind}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, names, [result], domain=domain, **attributes))
        return result

    def _constant(self, values: Array) -> str:
        self._constants.append(numpy_helper.from_array(values, f"constant_{len(self._constants)}"))
        return self._constants[-1].name

    def linear(self, x: str, name: str) -> str:
        weight = self._weight(f"{name}.weight")
        outputs, inputs = weight.shape
        blocks, scales = _rounded(weight.reshape(outputs, -1, _BLOCK))
        unsigned = (blocks.astype(np.int16) + 128).astype(np.uint8)
        shape = {"K": inputs, "N": outputs, "bits": 8, "block_size": _BLOCK, "accuracy_level": 4}
        product = self.op("MatMulNBits", x, unsigned, scales[..., 0], domain=_RUNTIME, **shape)
        return self.op("Add", product, self._weight(f"{name}.bias"))

    def norm(self, x: str, name: str) -> str:
        scale, bias = self._weight(f"{name}.weight"), self._weight(f"{name}.bias")
        return self.op("LayerNormalization", x, scale, bias, epsilon=self._config["layer_norm_eps"])

    def layer(self, x: str, name: str) -> str:
        parts = (self.linear(x, f"{name}.attention.self.{part}") for part in ("query", "key", "value"))
        attended = self.op("MultiHeadAttention", *parts, domain=_RUNTIME, num_heads=self._config["num_attention_heads"])
        x = self.op("Add", x, self.linear(attended, f"{name}.attention.output.dense"))
        x = self.norm(x, f"{name}.attention.output.LayerNorm")
        wide = self.op("Gelu", self.linear(x, f"{name}.intermediate.dense"))
        return self.norm(self.op("Add", x, self.linear(wide, f"{name}.output.dense")), f"{name}.output.LayerNorm")

    def model(self, max_tokens: int) -> onnx.ModelProto:
        """The output has a row for each layer: the mean of its token vectors."""
        places = self._weight("embeddings.position_embeddings.weight")[:max_tokens]
        places = places + self._weight("embeddings.token_type_embeddings.weight")[0]
        x = self.norm(self.op("Add", "words", self.op("Gather", places, "positions")), "embeddings.LayerNorm")
        means = []
        for number in range(self._config["num_hidden_layers"]):
            x = self.layer(x, f"encoder.layer.{number}")
            means.append(self.op("ReduceMean", x, np.array([1]), keepdims=0))
        words = helper.make_tensor_value_info("words", TensorProto.FLOAT, [1, "tokens", self._config["hidden_size"]])
        positions = helper.make_tensor_value_info("positions", TensorProto.INT64, ["tokens"])
        result = helper.make_tensor_value_info(self.op("Concat", *means, axis=0), TensorProto.FLOAT, None)
        graph = helper.make_graph(self._nodes, "model", [words, positions], [result], self._constants)
        versions = [helper.make_opsetid("", 20), helper.make_opsetid(_RUNTIME, 1)]
        return helper.make_model(graph, opset_imports=versions, ir_version=10)
