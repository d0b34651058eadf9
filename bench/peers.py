"""Tenon and ONNX Runtime behind one call. Each imports its library only when it is used."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]
Model = Path | bytes


def open_tenon(model: Model, threads: int) -> Callable[[Arrays], Arrays]:
    import tenon

    return tenon.Engine(model, threads=threads).run


def ort_session(model: Model, threads: int = 1, is_exact: bool = False) -> Any:
    """Unless it `is_exact`, its sums of bytes saturate on a processor that has no VNNI."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    # Its pool may spin during a call, but not after it, when the cores are the other side's.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    options.add_session_config_entry("session.x64quantprecision", str(int(is_exact)))
    if isinstance(model, Path) and model.suffix == ".ort":
        # By default it reads the whole file, copies each weight out of it, and optimises again.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        for setting in ("use_memory_mapped_ort_model", "use_ort_model_bytes_for_initializers"):
            options.add_session_config_entry(f"session.{setting}", "1")
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def open_ort(
    model: Model, threads: int, is_exact: bool = False
) -> Callable[[Arrays], list[NDArray[Any]]]:
    session = ort_session(model, threads, is_exact)
    return partial(session.run, [output.name for output in session.get_outputs()])
