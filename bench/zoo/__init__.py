"""Models for the benchmarks and the tests: well-known architectures with seeded weights.

Each is written in the nodes that its usual exporter gives. `python -m zoo FOLDER` saves them all.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

import onnx

from .dense import DENSE_NETS, dense_net
from .graph import Feeds
from .resnet import resnet50
from .yolo import tiny_yolov2, yoloe, yolov8n, yolov8n_seg

MAKERS: dict[str, Callable[[], onnx.ModelProto]] = {
    **{name: partial(dense_net, net.widths, net.activation) for name, net in DENSE_NETS.items()},
    "tiny-yolov2": tiny_yolov2,
    "yolov8n": yolov8n,
    "yolov8n-seg": yolov8n_seg,
    "yoloe": yoloe,
    "resnet50": resnet50,
}


def random_feeds(model: onnx.ModelProto, seed: int = 0, **sizes: int) -> Feeds:
    """Standard normal inputs. A named size that `sizes` does not give is 1."""
    random = np.random.default_rng(seed)
    return {
        value.name: random.standard_normal(
            [
                axis.dim_value or sizes.get(axis.dim_param, 1)
                for axis in value.type.tensor_type.shape.dim
            ],
            dtype=np.float32,
        )
        for value in model.graph.input
    }


def from_hub(repository: str, file: str) -> Path:
    from huggingface_hub import hf_hub_download

    cache = Path(__file__).resolve().parents[2] / "build" / "hub"
    return Path(hf_hub_download(repository, file, cache_dir=cache))


def minilm(file: str = "model.onnx") -> Path:
    """The trained sentence encoder."""
    return from_hub("Xenova/all-MiniLM-L6-v2", f"onnx/{file}")


def piper_voice() -> Path:
    """Its settings lie beside it."""
    file = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    from_hub("rhasspy/piper-voices", f"{file}.json")
    return from_hub("rhasspy/piper-voices", file)


def minilm_feeds(tokens: int, batch: int = 1) -> Feeds:
    """Random words. Each sentence is three tokens shorter than the one before, and padded."""
    words = np.random.default_rng(tokens).integers(1000, 30000, (batch, tokens))
    mask = np.arange(tokens) < np.maximum(tokens - 3 * np.arange(batch), 1)[:, None]
    return {
        "input_ids": words * mask,
        "attention_mask": mask.astype(np.int64),
        "token_type_ids": np.zeros_like(words),
    }
