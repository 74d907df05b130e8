"""Convert a SmolLM2 checkpoint (Llama layout, one safetensors file) to the GGUF file that llama.cpp reads."""

import json

import gguf
import numpy as np

CHECKPOINT_FILES = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]


def convert(checkpoint, destination):
    config = read_json(checkpoint / "config.json")
    writer = gguf.GGUFWriter(destination, "llama")
    describe_model(writer, config)
    describe_tokenizer(writer, checkpoint, config)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, weights in read_tensors(checkpoint / "model.safetensors"):
        if "q_proj" in name:
            weights = interleave_rotary_halves(weights, config["num_attention_heads"])
        elif "k_proj" in name:
            weights = interleave_rotary_halves(weights, config["num_key_value_heads"])
        # Eight bits halve the memory that each token has to read; llama.cpp wants norms in full precision.
        kind = gguf.GGMLQuantizationType.Q8_0 if weights.ndim == 2 else gguf.GGMLQuantizationType.F32
        gguf_name = names.get_name(name, try_suffixes=(".weight",))
        writer.add_tensor(gguf_name, gguf.quantize(weights, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def describe_model(writer, config):
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def describe_tokenizer(writer, checkpoint, config):
    tokenizer = read_json(checkpoint / "tokenizer.json")
    vocabulary = tokenizer["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens]
    )
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(read_json(checkpoint / "tokenizer_config.json")["chat_template"])


def read_tensors(path):
    """Yield (name, float32 array). NumPy has no bfloat16, but that is just the top half of a float32."""
    content = np.memmap(path, mode="r")
    data_start = 8 + int.from_bytes(content[:8].tobytes(), "little")
    header = json.loads(content[8:data_start].tobytes())
    header.pop("__metadata__", None)
    for name, entry in header.items():
        if entry["dtype"] != "BF16":
            raise ValueError(f"{name} is {entry['dtype']}; only bfloat16 checkpoints can be converted")
        start, end = (data_start + offset for offset in entry["data_offsets"])
        top_halves = np.asarray(content[start:end]).view("<u2").astype(np.uint32)
        yield name, (top_halves << 16).view(np.float32).reshape(entry["shape"])


def interleave_rotary_halves(weights, heads):
    """The checkpoint rotates row i of a head with row i + half; llama.cpp rotates neighbouring rows."""
    head_rows = np.arange(len(weights)).reshape(heads, 2, -1)
    return weights[head_rows.transpose(0, 2, 1).ravel()]


def read_json(path):
    return json.loads(path.read_text(encoding="utf-8"))
