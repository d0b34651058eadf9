"""OpenVINO behind the call that `peers` gives ONNX Runtime."""

import multiprocessing
import sys
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from functools import cache
from typing import Any

from numpy.typing import NDArray

from peers import Arrays, Model

Shapes = dict[str, list[int]]


@cache
def core() -> Any:
    # Importing openvino imports its model converter, which reports the import to its makers. The
    # runtime needs neither of these modules, and None makes an import of them fail.
    for module in ("openvino.tools.ovc", "openvino_telemetry"):
        sys.modules[module] = None  # type: ignore[assignment]
    import openvino

    return openvino.Core()


def compiled(model: Model, threads: int, shapes: Shapes) -> Any:
    """Without `shapes`, the model's free sizes stay free."""
    graph = core().read_model(model)
    if shapes:
        graph.reshape(shapes)
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
        # Without this it takes fewer threads than it is given where two share a core.
        "ENABLE_HYPER_THREADING": True,
        # The default is bfloat16 on a processor that has it.
        "INFERENCE_PRECISION_HINT": "f32",
        # By default it rounds the activations of a model with narrow weights, asked to or not.
        "DYNAMIC_QUANTIZATION_GROUP_SIZE": 0,
    }
    return core().compile_model(graph, "CPU", settings)


def compile_and_discard(model: Model, threads: int, shapes: Shapes) -> None:
    compiled(model, threads, shapes)


@cache
def trial_process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def obstacle(model: Model, threads: int, shapes: Shapes) -> str:
    """Why the model does not compile, or nothing.

    Another process tries, because OpenVINO 2026.5 crashes on tglfnn-mastu at a small fixed batch.
    """
    try:
        trial_process().submit(compile_and_discard, model, threads, shapes).result()
    except BrokenExecutor:
        trial_process.cache_clear()
        return "its compiler crashed"
    except RuntimeError as error:
        return str(error)
    return ""


def open_openvino(
    model: Model, threads: int, example: Arrays
) -> Callable[[Arrays], list[NDArray[Any]]]:
    """Fixed to the shapes of `example` if it can be. A call overwrites the last call's results.

    Raises RuntimeError for a model that OpenVINO cannot load.
    """
    shapes = {name: list(array.shape) for name, array in example.items()}
    if reason := obstacle(model, threads, shapes):
        print(f"OpenVINO does not get fixed shapes: {reason}", file=sys.stderr)
        shapes = {}
        if reason := obstacle(model, threads, shapes):
            raise RuntimeError(reason)
    request = compiled(model, threads, shapes).create_infer_request()
    return lambda feeds: list(request.infer(feeds, share_inputs=True, share_outputs=True).values())
