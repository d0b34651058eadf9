"""Each runtime as a generator of text. As a script, it starts one and prints its figures as JSON.

generators.py RUNTIME FOLDER [CACHE]
"""

import importlib
import json
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

import peers
from llama_peer import Llama
from peak_memory import peak_bytes
from zoo.decoder import cache_pairs, step_feeds

ROOM = 1024  # The positions that a peer sets aside for its cache.
LIBRARIES = {"tenon": "tenon", "ort": "onnxruntime", "llama": "llama_cpp", "flash": "llama_cpp"}


class Generator(Protocol):
    def step(self, tokens: Sequence[int], past: int) -> NDArray[Any]:
        """Keeps `past` positions, appends the tokens, and gives the last one's logits."""


def cache_shape(folder: Path, length: int) -> list[int]:
    shape = json.loads((folder / "genai_config.json").read_text(encoding="utf-8"))["model"][
        "decoder"
    ]
    return [1, shape["num_key_value_heads"], length, shape["head_size"]]


class Tenon:
    def __init__(self, folder: Path, threads: int, **options: Any) -> None:
        import tenon

        self.engine = tenon.Engine(folder / "model.onnx", threads=threads, **options)
        self.context = self.engine.context()
        pairs = cache_pairs(x.name for x in self.engine.inputs)
        for output, name in pairs.items():
            self.context.bind(output, name)
        self.start = dict.fromkeys(pairs.values(), np.zeros(cache_shape(folder, 0), np.float32))
        self.length = 0

    def step(self, tokens: Sequence[int], past: int) -> NDArray[Any]:
        if past < self.length:
            self.context.drop_last(self.length - past)
        logits: NDArray[Any] = self.context.run(step_feeds(tokens, past) | self.start)["logits"][
            0, -1
        ]
        self.start, self.length = {}, past + len(tokens)
        return logits


class Ort:
    """Its cache is one buffer for the past and the present, as onnxruntime-genai has it."""

    def __init__(self, folder: Path, threads: int) -> None:
        from onnxruntime import OrtValue

        self.session = peers.ort_session(folder / "model.onnx", threads)
        self.binding = self.session.io_binding()
        self.binding.bind_output("logits")
        self.buffers = []
        for output, name in cache_pairs(x.name for x in self.session.get_inputs()).items():
            self.buffers.append(
                OrtValue.ortvalue_from_numpy(np.zeros(cache_shape(folder, ROOM), np.float32))
            )
            self.binding.bind_ortvalue_input(name, self.buffers[-1])
            self.binding.bind_ortvalue_output(output, self.buffers[-1])

    def step(self, tokens: Sequence[int], past: int) -> NDArray[Any]:
        feeds = step_feeds(tokens, past)
        for name, values in feeds.items():
            self.binding.bind_cpu_input(name, values)
        self.binding.bind_output("logits")
        self.session.run_with_iobinding(self.binding)
        logits: NDArray[Any] = self.binding.get_outputs()[0].numpy()[0, -1]
        return logits


def open_generator(runtime: str, folder: Path, threads: int, **options: Any) -> Generator:
    """ "flash" is llama.cpp with flash attention."""
    if runtime == "tenon":
        return Tenon(folder, threads, **options)
    if runtime == "ort":
        return Ort(folder, threads)
    return Llama(folder / "model.gguf", threads, runtime == "flash", ROOM)


def start(runtime: str, folder: Path, cache_dir: str | None = None) -> dict[str, float]:
    """The time to the first token, and the peak memory after a prompt and some more tokens."""
    importlib.import_module(LIBRARIES[runtime])
    opened = time.perf_counter()
    generator = open_generator(runtime, folder, 1, cache_dir=cache_dir)
    generator.step([1], 0)
    seconds = time.perf_counter() - opened
    generator.step(range(128), 0)
    for past in range(128, 136):
        generator.step([past], past)
    return {"seconds": seconds, "bytes": peak_bytes()}


if __name__ == "__main__":
    print(json.dumps(start(sys.argv[1], Path(sys.argv[2]), *sys.argv[3:])))
