"""Converts SmolLM3's weights to an 8-bit GGUF file: local-model.py FOLDER FILE.

Ollama can run this architecture, but can't import it. llama.cpp's own converter needs PyTorch.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

import gguf
import numpy as np

ARCHITECTURE = gguf.MODEL_ARCH.SMOLLM3
EIGHT_BITS = gguf.GGMLQuantizationType.Q8_0


def read_tensors(folder: Path) -> Iterator[tuple[str, np.ndarray]]:
    """Each tensor in the folder's safetensors files, which hold bfloat16 values."""
    for path in sorted(folder.glob("*.safetensors")):
        data = np.memmap(path, mode="r")
        start = 8 + int.from_bytes(data[:8], "little")
        header = json.loads(bytes(data[8:start]))
        header.pop("__metadata__", None)
        for name, entry in header.items():
            first, last = entry["data_offsets"]
            halves = data[start + first : start + last].view(np.uint16)
            yield name, (halves.astype(np.uint32) << 16).view(np.float32).reshape(entry["shape"])


def interleave(weights: np.ndarray, heads: int) -> np.ndarray:
    """Puts the two rows that are rotated together side by side, as llama.cpp expects them."""
    return weights.reshape(heads, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)


def add_vocabulary(writer: gguf.GGUFWriter, folder: Path) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    tokens = {at: (text, gguf.TokenType.NORMAL) for text, at in tokenizer["model"]["vocab"].items()}
    for token in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if token["special"] else gguf.TokenType.USER_DEFINED
        tokens[token["id"]] = (token["content"], kind)
    texts, kinds = zip(*(tokens[at] for at in range(len(tokens))))
    writer.add_tokenizer_model("gpt2")
    # llama.cpp's name for splitting text as Llama 3 does, with no token at the start.
    writer.add_tokenizer_pre("smaug-bpe")
    writer.add_token_list(texts)
    writer.add_token_types(kinds)
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)


def convert(folder: Path, file: Path) -> None:
    config = json.loads((folder / "config.json").read_text())
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(file, gguf.MODEL_ARCH_NAMES[ARCHITECTURE], use_temp_file=True)
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    add_vocabulary(writer, folder)

    names = gguf.get_tensor_name_map(ARCHITECTURE, config["num_hidden_layers"])
    for name, weights in read_tensors(folder):
        part = name.split(".")[-2]
        if part in heads:
            weights = interleave(weights, heads[part])
        name = names.get_name(name, try_suffixes=[".weight"])
        if weights.ndim == 1:
            writer.add_tensor(name, weights)
        else:
            writer.add_tensor(name, gguf.quantize(weights, EIGHT_BITS), raw_dtype=EIGHT_BITS)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    convert(Path(sys.argv[1]), Path(sys.argv[2]))
