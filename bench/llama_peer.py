"""llama.cpp, with the weights of a 4-bit ONNX model, through the package llama-cpp-python."""

import ctypes
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray


def write_gguf(folder: Path, path: Path) -> None:
    """From the builder's folder of a Llama. Its codes are those of Q4_0, in another order."""
    import gguf

    import onnx

    graph = onnx.load(folder / "model.onnx").graph
    stored = {x.name: onnx.numpy_helper.to_array(x) for x in graph.initializer}
    model = json.loads((folder / "genai_config.json").read_text(encoding="utf-8"))["model"]
    shape = model["decoder"]
    head, heads, key_heads = (
        shape[key] for key in ("head_size", "num_attention_heads", "num_key_value_heads")
    )
    writer = gguf.GGUFWriter(path, "llama")

    def blocks(name: str) -> NDArray[np.uint8]:
        pairs, scales = stored[f"{name}.MatMul.weight_Q4"], stored[f"{name}.MatMul.weight_scales"]
        codes = np.stack([pairs & 15, pairs >> 4], -1).reshape(*pairs.shape[:2], 2, 16)
        halves = scales.astype(np.float16).reshape(*pairs.shape[:2], 1).view(np.uint8)
        return np.concatenate([halves, codes[:, :, 0] | codes[:, :, 1] << 4], -1).reshape(
            len(pairs), -1
        )

    def add(name: str, rows: NDArray[np.uint8]) -> None:
        writer.add_tensor(f"{name}.weight", rows, raw_dtype=gguf.GGMLQuantizationType.Q4_0)

    def interleaved(rows: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """There the two parts of a rotary pair are neighbours."""
        return rows.reshape(-1, 2, head // 2, rows.shape[1]).swapaxes(1, 2).reshape(rows.shape)

    layers = shape["num_hidden_layers"]
    add("token_embd", blocks("lm_head"))
    writer.add_tensor(
        "output_norm.weight", stored[f"model.layers.{layers}.final_norm_layernorm.weight"]
    )
    for i in range(layers):
        layer = f"model.layers.{i}"
        q, k, v = np.split(
            blocks(f"{layer}.attn.qkv_proj"), [heads * head, (heads + key_heads) * head]
        )
        parts = {"attn_q": interleaved(q), "attn_k": interleaved(k), "attn_v": v}
        parts["attn_output"] = blocks(f"{layer}.attn.o_proj")
        parts |= {f"ffn_{x}": blocks(f"{layer}.mlp.{x}_proj") for x in ("gate", "up", "down")}
        for name, rows in parts.items():
            add(f"blk.{i}.{name}", rows)
        for name, own in (("attn", "input"), ("ffn", "post_attention")):
            writer.add_tensor(
                f"blk.{i}.{name}_norm.weight", stored[f"{layer}.{own}_layernorm.weight"]
            )

    writer.add_block_count(layers)
    writer.add_context_length(model["context_length"])
    writer.add_embedding_length(shape["hidden_size"])
    writer.add_feed_forward_length(len(parts["ffn_up"]))
    writer.add_head_count(heads)
    writer.add_head_count_kv(key_heads)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_rope_freq_base(float(np.arcsin(stored["sin_cache"][1, 1])) ** (-head / 2))
    words = json.loads((folder / "tokenizer.json").read_text(encoding="utf-8"))["model"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(words["vocab"], key=words["vocab"].get))
    writer.add_token_merges([" ".join(pair) for pair in words["merges"]])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


class Llama:
    def __init__(self, path: Path, threads: int, uses_flash_attention: bool, room: int) -> None:
        import llama_cpp

        self.api: Any = llama_cpp
        self.silence = llama_cpp.llama_log_callback(lambda *_: None)
        llama_cpp.llama_log_set(self.silence, None)
        llama_cpp.llama_backend_init()
        self.model = llama_cpp.llama_model_load_from_file(
            bytes(path), llama_cpp.llama_model_default_params()
        )
        settings = llama_cpp.llama_context_default_params()
        settings.n_ctx = room
        settings.n_threads = settings.n_threads_batch = threads
        settings.flash_attn_type = int(uses_flash_attention)
        self.context = llama_cpp.llama_init_from_model(self.model, settings)
        self.words = llama_cpp.llama_vocab_n_tokens(llama_cpp.llama_model_get_vocab(self.model))

    def step(self, tokens: Sequence[int], past: int) -> NDArray[Any]:
        self.api.llama_memory_seq_rm(self.api.llama_get_memory(self.context), 0, past, -1)
        ids = (ctypes.c_int32 * len(tokens))(*tokens)
        status = self.api.llama_decode(self.context, self.api.llama_batch_get_one(ids, len(ids)))
        assert status == 0
        return np.ctypeslib.as_array(self.api.llama_get_logits_ith(self.context, -1), [self.words])
