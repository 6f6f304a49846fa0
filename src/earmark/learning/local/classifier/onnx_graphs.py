"""Writes a BERT encoder or a DeBERTa classifier as an 8-bit ONNX graph, from its published safetensors file.

This replaces an export with PyTorch. A graph reads one text at a time, so it needs no padding or mask. Its input is
the text's word vectors, which stay in a file of their own so that only the rows in use are read into memory.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from safetensors import safe_open

_BLOCK = 128  # This many weights share one scale.
_ROWS_AT_ONCE = 20_000
_RUNTIME = "com.microsoft"  # ONNX Runtime's own operators.

Array = NDArray[Any]


def convert(source: Path, target: Path, max_tokens: int) -> None:
    """Read config.json and model.safetensors in `source`. Write model.onnx, words.npy and scales.npy in `target`."""
    config = json.loads((source / "config.json").read_bytes())
    with safe_open(source / "model.safetensors", "numpy") as file:
        graph = _Graph(file, config)
        _write_words(file.get_slice(graph.names["embeddings.word_embeddings.weight"]), target)
        build = _bert if config["model_type"] == "bert" else _deberta
        onnx.save(build(graph, max_tokens), target / "model.onnx")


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
        self._file = file
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []
        self.names = {name.removeprefix("deberta."): name for name in file.keys()}  # noqa: SIM118 (not a dict)
        self.layers = [f"encoder.layer.{number}" for number in range(config["num_hidden_layers"])]
        self.heads: int = config["num_attention_heads"]
        self.width: int = config["hidden_size"]
        self.epsilon: float = config["layer_norm_eps"]

    def weight(self, name: str) -> Array:
        return np.asarray(self._file.get_tensor(self.names[name]))

    def op(self, kind: str, *inputs: str | Array, domain: str = "", **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        result = f"{kind}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, names, [result], domain=domain, **attributes))
        return result

    def _constant(self, values: Array) -> str:
        self._constants.append(numpy_helper.from_array(values, f"constant_{len(self._constants)}"))
        return self._constants[-1].name

    def linear(self, x: str, name: str) -> str:
        weight = self.weight(f"{name}.weight")
        outputs, inputs = weight.shape
        blocks, scales = _rounded(weight.reshape(outputs, -1, _BLOCK))
        unsigned = (blocks.astype(np.int16) + 128).astype(np.uint8)
        shape = {"K": inputs, "N": outputs, "bits": 8, "block_size": _BLOCK, "accuracy_level": 4}
        product = self.op("MatMulNBits", x, unsigned, scales[..., 0], domain=_RUNTIME, **shape)
        return self.op("Add", product, self.weight(f"{name}.bias"))

    def norm(self, x: str, name: str) -> str:
        scale, bias = self.weight(f"{name}.weight"), self.weight(f"{name}.bias")
        return self.op("LayerNormalization", x, scale, bias, epsilon=self.epsilon)

    def rest_of_layer(self, x: str, attended: str, layer: str) -> str:
        """What follows attention is the same in both models."""
        x = self.op("Add", x, self.linear(attended, f"{layer}.attention.output.dense"))
        x = self.norm(x, f"{layer}.attention.output.LayerNorm")
        wide = self.op("Gelu", self.linear(x, f"{layer}.intermediate.dense"))
        return self.norm(self.op("Add", x, self.linear(wide, f"{layer}.output.dense")), f"{layer}.output.LayerNorm")

    def model(self, output: str) -> onnx.ModelProto:
        words = helper.make_tensor_value_info("words", TensorProto.FLOAT, [1, "tokens", self.width])
        positions = helper.make_tensor_value_info("positions", TensorProto.INT64, ["tokens"])
        result = helper.make_tensor_value_info(output, TensorProto.FLOAT, None)
        graph = helper.make_graph(self._nodes, "model", [words, positions], [result], self._constants)
        versions = [helper.make_opsetid("", 20), helper.make_opsetid(_RUNTIME, 1)]
        return helper.make_model(graph, opset_imports=versions, ir_version=10)


def _bert(graph: _Graph, max_tokens: int) -> onnx.ModelProto:
    """The output has a row for each layer: the mean of its token vectors."""
    places = graph.weight("embeddings.position_embeddings.weight")[:max_tokens]
    places = places + graph.weight("embeddings.token_type_embeddings.weight")[0]
    x = graph.norm(graph.op("Add", "words", graph.op("Gather", places, "positions")), "embeddings.LayerNorm")
    means = []
    for layer in graph.layers:
        parts = (graph.linear(x, f"{layer}.attention.self.{part}") for part in ("query", "key", "value"))
        attended = graph.op("MultiHeadAttention", *parts, domain=_RUNTIME, num_heads=graph.heads)
        x = graph.rest_of_layer(x, attended, layer)
        means.append(graph.op("ReduceMean", x, np.array([1]), keepdims=0))
    return graph.model(graph.op("Concat", *means, axis=0))


def _deberta(graph: _Graph, max_tokens: int) -> onnx.ModelProto:
    """The output is one row of class probabilities.

    DeBERTa adds to each attention score two terms for the distance between the tokens. It groups distances over 128
    into buckets, which this graph leaves out: `max_tokens` must not be greater than that.
    """
    op, heads, size = graph.op, graph.heads, graph.width // graph.heads
    table = graph.weight("encoder.rel_embeddings.weight")
    table = table[len(table) // 2 - max_tokens : len(table) // 2 + max_tokens]
    table = (table - table.mean(-1, keepdims=True)) / np.sqrt(table.var(-1, keepdims=True) + graph.epsilon)
    table = table * graph.weight("encoder.LayerNorm.weight") + graph.weight("encoder.LayerNorm.bias")
    scale = float((3 * size) ** -0.5)

    # A text of n tokens needs the table's rows for distances from -n to n. `rows[i, j]` picks the one for i - j.
    count, middle = op("Shape", "positions"), np.array([max_tokens])
    first, last = op("Sub", middle, count), op("Add", middle, count)
    rows = op("Add", op("Sub", op("Unsqueeze", "positions", np.array([1])), "positions"), count)
    rows = op("Expand", rows, np.array([1, heads, 1, 1]))
    columns = op("Transpose", rows, perm=[0, 1, 3, 2])

    def by_distance(tokens: str, projection: str, picks: str) -> str:
        distances = (table @ graph.weight(f"{projection}.weight").T + graph.weight(f"{projection}.bias")) * scale
        needed = op("Slice", distances.reshape(-1, heads, size).transpose(1, 2, 0), first, last, np.array([2]))
        by_head = op("Transpose", op("Reshape", tokens, np.array([1, -1, heads, size])), perm=[0, 2, 1, 3])
        return op("GatherElements", op("MatMul", by_head, needed), picks, axis=3)

    x = graph.norm("words", "embeddings.LayerNorm")
    for layer in graph.layers:
        names = [f"{layer}.attention.self.{part}_proj" for part in ("query", "key", "value")]
        query, key, value = (graph.linear(x, name) for name in names)
        from_keys = op("Transpose", by_distance(key, names[0], columns), perm=[0, 1, 3, 2])
        bias = op("Add", by_distance(query, names[1], rows), from_keys)
        attended = op(
            "MultiHeadAttention", query, key, value, "", "", bias, domain=_RUNTIME, num_heads=heads, scale=scale
        )
        x = graph.rest_of_layer(x, attended, layer)
    pooled = op("Gelu", graph.linear(op("Gather", x, np.array(0), axis=1), "pooler.dense"))
    scores = op("Gemm", pooled, graph.weight("classifier.weight"), graph.weight("classifier.bias"), transB=1)
    return graph.model(op("Softmax", scores))
