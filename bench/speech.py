"""Two published voices, beside ONNX Runtime."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import peers
import tenon
import zoo
from comparison import Contenders, against_peers
from timing import Call, Method
from workloads import UnavailableError, Workload

MODELS = ("piper", "kokoro-int8")


def voice(name: str) -> Workload:
    """Seeded phonemes. Piper's noise is drawn and scaled by zero, so that its result is fixed."""
    random = np.random.default_rng(0)
    if name == "piper":
        feeds = {"input": random.integers(14, 120, (1, 100)), "input_lengths": np.array([100])}
        return Workload(zoo.piper_voice(), feeds | {"scales": np.array([0, 1, 0], np.float32)})
    style = random.normal(0, 0.1, (1, 256)).astype(np.float32)
    model = zoo.from_hub("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model_quantized.onnx")
    return Workload(
        model,
        {
            "input_ids": random.integers(43, 120, (1, 30)),
            "style": style,
            "speed": np.ones(1, np.float32),
        },
    )


def check(name: str, audio: Any, expected: Any) -> None:
    """Kokoro's dynamic quantisation amplifies rounding: with one weight vector moved by two ULPs,
    ONNX Runtime's own audio is 5.5% shorter. So only its length and loudness can be compared."""
    if name == "piper":
        np.testing.assert_allclose(audio, expected, atol=2e-3, strict=True)
    np.testing.assert_allclose(audio.size, expected.size, 0.1)
    np.testing.assert_allclose(audio.std(), expected.std(), 0.1)


def measure(name: str, method: Method) -> Iterator[dict[str, Any]]:
    try:
        work = voice(name)
    except FileNotFoundError as error:
        raise UnavailableError("the model hub cannot be reached") from error
    for threads in method.threads:
        engine, peer = (
            tenon.Engine(work.model, threads=threads),
            peers.open_ort(work.model, threads),
        )
        check(name, *engine.run(work.feeds).values(), *peer(work.feeds))
        calls: dict[str, Call] = {
            "tenon": partial(engine.run, work.feeds),
            "ort": partial(peer, work.feeds),
        }
        yield {"threads": threads, **against_peers(Contenders(calls, {}), method)[0]}
