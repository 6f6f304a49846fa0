"""Writes a SmolLM2 checkpoint (bfloat16 safetensors) as GGUF, one tensor at a time, with numpy alone."""

import json
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

# The publisher's ChatML, without the system message it adds when there is none: no budget would count that.
_CHAT_TEMPLATE = (
    "{% for message in messages %}"
    "{{ '<|im_start|>' + message['role'] + '\n' + message['content'] + '<|im_end|>\n' }}"
    "{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}"
)
_ROWS_AT_ONCE = 256


def write_gguf(source: Path, target: Path, *, name: str, quantization: str) -> None:
    config = json.loads((source / "config.json").read_bytes())
    writer = gguf.GGUFWriter(target, "llama")
    try:
        writer.add_name(name)
        writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{quantization}"])
        _add_shape(writer, config)
        _add_tokenizer(writer, json.loads((source / "tokenizer.json").read_bytes()), config)
        _write_tensors(writer, _read_tensors(source / "model.safetensors"), config, quantization)
    finally:
        writer.close()


def _add_shape(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_rope_freq_base(config["rope_theta"])


def _add_tokenizer(writer: gguf.GGUFWriter, tokenizer: dict[str, Any], config: dict[str, Any]) -> None:
    ids = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.get)
    control = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in control else gguf.TokenType.NORMAL for token in tokens])
    writer.add_token_merges(
        [pair if isinstance(pair, str) else " ".join(pair) for pair in tokenizer["model"]["merges"]]
    )
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(_CHAT_TEMPLATE)


def _read_tensors(path: Path) -> dict[str, NDArray[np.uint16]]:
    """Each tensor's raw bits, mapped from disk. The safetensors package cannot give numpy a bfloat16."""
    data = np.memmap(path, mode="r")
    start = 8 + int.from_bytes(data[:8].tobytes(), "little")
    header = json.loads(data[8:start].tobytes())
    header.pop("__metadata__", None)
    tensors = {}
    for name, entry in header.items():
        if entry["dtype"] != "BF16":
            raise ValueError(f"{name} is not bfloat16")
        begin, end = entry["data_offsets"]
        tensors[name] = np.asarray(data[start + begin : start + end]).view(np.uint16).reshape(entry["shape"])
    return tensors


def _write_tensors(
    writer: gguf.GGUFWriter, tensors: dict[str, NDArray[np.uint16]], config: dict[str, Any], quantization: str
) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    kinds = {}
    for name, bits in tensors.items():
        # The embeddings double as the output layer, which suffers most from coarse weights.
        kind = gguf.GGMLQuantizationType["F32" if bits.ndim == 1 else "Q8_0" if "embed" in name else quantization]
        block, block_bytes = gguf.GGML_QUANT_SIZES[kind]
        renamed = f"{names[name.removesuffix('.weight')]}.weight"
        writer.add_tensor_info(renamed, bits.shape, np.dtype(np.float32), bits.size // block * block_bytes, kind)
        kinds[name] = kind
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    for name, bits in tensors.items():
        if name.endswith("q_proj.weight"):
            bits = _interleave(bits, config["num_attention_heads"])
        elif name.endswith("k_proj.weight"):
            bits = _interleave(bits, config["num_key_value_heads"])
        slices = (bits[row : row + _ROWS_AT_ONCE] for row in range(0, len(bits), _ROWS_AT_ONCE))
        widened = ((rows.astype(np.uint32) << 16).view(np.float32) for rows in slices)
        writer.write_tensor_data(np.concatenate([gguf.quantize(rows, kinds[name]) for rows in widened]))


def _interleave(bits: NDArray[np.uint16], heads: int) -> NDArray[np.uint16]:
    """Transformers rotates the two halves of each head; llama.cpp rotates neighbouring pairs."""
    return bits.reshape(heads, 2, -1, bits.shape[1]).swapaxes(1, 2).reshape(bits.shape)
