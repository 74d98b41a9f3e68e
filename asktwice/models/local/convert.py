"""Turns a folder of safetensors into one GGUF file at Q8_0, a tensor at a time."""

import json
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf.utility import LocalTensor, SafetensorsLocal
from huggingface_hub.utils import tqdm  # type: ignore[attr-defined]
from numpy.typing import NDArray

from asktwice.errors import InputError

Q8_0 = gguf.GGMLQuantizationType.Q8_0
F32 = gguf.GGMLQuantizationType.F32
STORED_TYPES = {"BF16": gguf.GGMLQuantizationType.BF16, "F16": gguf.GGMLQuantizationType.F16, "F32": F32}
ROWS_AT_ONCE = 1024

# By model type and vocabulary size: llama.cpp's architecture and pre-tokenizer. Other models of type `llama` split
# text or scale positions differently, and would convert without complaint into a model that talks nonsense.
FAMILIES = {
    ("smollm3", 128256): (gguf.MODEL_ARCH.SMOLLM3, "smaug-bpe"),
    ("llama", 49152): (gguf.MODEL_ARCH.LLAMA, "smollm"),
}

# SmolLM3's own template adds a long, dated header and lets the model think. An empty think block turns that off.
SMOLLM3_TEMPLATE = (
    "{% for message in messages %}{{ '<|im_start|>' + message.role + '\\n' }}"
    "{% if message.role == 'assistant' %}{{ '<think>\\n\\n</think>\\n' }}{% endif %}"
    "{{ message.content + '<|im_end|>\\n' }}{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n<think>\\n\\n</think>\\n' }}{% endif %}"
)


def read_config(path: Path, repo: str) -> dict[str, Any]:
    """Read a model's config.json, and refuse a model that `convert` cannot handle."""
    config: dict[str, Any] = json.loads(path.read_bytes())
    if (config.get("model_type"), config.get("vocab_size")) not in FAMILIES or config.get("rope_scaling"):
        raise InputError(
            f"Cannot convert {repo} (architecture {config.get('model_type')!r}): only SmolLM2 and SmolLM3 models are "
            "converted. Name a GGUF repository or a .gguf file of this model instead."
        )
    return config


def convert(folder: Path, config: dict[str, Any], weights: list[Path], target: Path) -> None:
    """Write `target` from the files of `weights` and the tokenizer in `folder`."""
    architecture, pre_tokenizer = FAMILIES[config["model_type"], config["vocab_size"]]
    names = gguf.get_tensor_name_map(architecture, config["num_hidden_layers"])
    tensors = {
        names[name.removesuffix(".weight")] + ".weight": tensor
        for file in weights
        for name, tensor in SafetensorsLocal(file).tensors.items()
    }
    heads = {"attn_q": config["num_attention_heads"], "attn_k": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(target, gguf.MODEL_ARCH_NAMES[architecture])
    _describe_network(writer, config)
    _describe_tokenizer(writer, folder, architecture, pre_tokenizer)
    for name, tensor in tensors.items():
        kind = Q8_0 if len(tensor.shape) == 2 else F32
        size = int(np.prod(gguf.quant_shape_to_byte_shape(tensor.shape, kind)))
        writer.add_tensor_info(name, tensor.shape, np.dtype(np.float32), size, raw_dtype=kind)
    total = sum(tensor.data_range.size for tensor in tensors.values())
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        with tqdm(desc="Converting", total=total, unit="B", unit_scale=True, mininterval=1) as progress:  # type: ignore[no-untyped-call]
            for name, tensor in tensors.items():
                writer.write_tensor_data(_encode(tensor, heads.get(name.split(".")[-2])))
                progress.update(tensor.data_range.size)
    finally:
        writer.close()


def _encode(tensor: LocalTensor, rotary_heads: int | None) -> NDArray[Any]:
    """A norm as F32, a matrix as Q8_0."""
    stored, raw = STORED_TYPES[tensor.dtype], np.asarray(tensor.mmap_bytes())
    if len(tensor.shape) == 1:
        return gguf.dequantize(raw, stored)
    rows = raw.reshape(tensor.shape[0], -1)
    if rotary_heads:
        # transformers rotates a head's first half against its second; llama.cpp rotates neighbouring rows.
        rows = rows.reshape(rotary_heads, 2, -1, rows.shape[1]).swapaxes(1, 2).reshape(rows.shape)
    blocks = (rows[start : start + ROWS_AT_ONCE] for start in range(0, len(rows), ROWS_AT_ONCE))
    return np.concatenate([gguf.quantize(gguf.dequantize(block, stored), Q8_0) for block in blocks])


def _describe_network(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])


def _describe_tokenizer(
    writer: gguf.GGUFWriter, folder: Path, architecture: gguf.MODEL_ARCH, pre_tokenizer: str
) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    tokens = {number: (text, gguf.TokenType.NORMAL) for text, number in tokenizer["model"]["vocab"].items()}
    for added in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        tokens[added["id"]] = (added["content"], kind)
    texts, kinds = zip(*(tokens[number] for number in range(len(tokens))), strict=True)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(pre_tokenizer)
    writer.add_token_list(texts)
    writer.add_token_types(kinds)
    special = gguf.SpecialVocab(folder, load_merges=True)
    special.add_special_token["bos"] = False
    if architecture == gguf.MODEL_ARCH.SMOLLM3:
        special.chat_template = SMOLLM3_TEMPLATE
    special.add_to_gguf(writer, quiet=True)
