"""Language models as onnxruntime-genai's builder writes them. Each is kept in build/bench."""

import os
import runpy
import shutil
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any
from unittest.mock import patch

BUILD = Path(__file__).resolve().parents[2] / "build"
FOLDER = BUILD / "bench" / "language"

SMALL = {
    "vocab_size": 512,
    "hidden_size": 128,
    "intermediate_size": 256,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 64,
    "initializer_range": 0.1,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
LONG_ROPE = {
    "rope_type": "longrope",
    "type": "longrope",
    "factor": 4.0,
    "short_factor": [1.0] * 16,
    "long_factor": [3.0] * 16,
}
# Each of transformers' model types, with what is particular to it.
FAMILIES: dict[str, dict[str, Any]] = {
    "qwen2": {},
    "qwen3": {"head_dim": 64},
    "gemma2": {"head_dim": 256, "sliding_window": 6, "attn_logit_softcapping": 2.0},
    "phi": {"num_key_value_heads": 4},
    "phi3": {"rope_parameters": LONG_ROPE, "original_max_position_embeddings": 16},
}


def smollm2() -> Path:
    """The trained model's own files, from the model hub."""
    from huggingface_hub import snapshot_download

    name, files = "HuggingFaceTB/SmolLM2-135M-Instruct", ["*.json", "*.safetensors", "merges.txt"]
    return Path(snapshot_download(name, allow_patterns=files, cache_dir=BUILD / "hub"))


def seeded(family: str) -> Path:
    import torch
    import transformers

    torch.manual_seed(0)
    settings = transformers.AutoConfig.for_model(family, **SMALL | FAMILIES[family])
    model = transformers.AutoModelForCausalLM.from_config(settings)
    # Biases and scales start as constants, which would hide a mistake in their use.
    for values in model.parameters():
        if values.ndim == 1:
            values.data += 0.2 * torch.randn_like(values)
    folder = FOLDER / "sources" / family
    model.save_pretrained(folder)
    transformers.GPT2Tokenizer(vocab={"a": 0}, merges=[]).save_pretrained(folder)
    return folder


def built(name: str, precision: str, provider: str = "cpu") -> Path:
    """The folder of "smollm2" or of a family. The other two are the builder's -p and -e."""
    folder = FOLDER / f"{name}-{precision}-{provider}"
    if folder.exists():
        return folder
    part = folder.with_suffix(".part")
    shutil.rmtree(part, ignore_errors=True)
    source = smollm2() if name == "smollm2" else seeded(name)
    line = ["builder", "-i", source, "-o", part, "-p", precision, "-e", provider, "-c", part / "c"]
    with (
        open(os.devnull, "w", encoding="utf-8") as nowhere,
        redirect_stdout(nowhere),
        redirect_stderr(nowhere),
        patch.object(sys, "argv", [str(word) for word in line]),
    ):
        runpy.run_module("onnxruntime_genai.models.builder", run_name="__main__")
    return part.rename(folder)
