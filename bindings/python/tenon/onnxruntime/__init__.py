"""ONNX Runtime's Python interface, on Tenon.

import tenon.onnxruntime as ort  # In place of: import onnxruntime as ort
tenon.onnxruntime.install()  # Or, for packages that import it themselves.
"""

import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

from . import exceptions
from .binding import IOBinding, OrtValue
from .options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
    set_seed,
)
from .providers import get_all_providers, get_available_providers, get_device
from .session import InferenceSession, ModelMetadata, NodeArg

__version__ = "1.32.0"
"""The release of ONNX Runtime whose interface this follows. Packages check it."""


def get_version_string() -> str:
    return __version__


def _do_nothing(*_: object, **__: object) -> None:
    """Tenon writes no log, sends no telemetry, and finds CUDA's libraries by itself."""


disable_telemetry_events = enable_telemetry_events = preload_dlls = _do_nothing
set_default_logger_severity = set_default_logger_verbosity = _do_nothing


def install() -> None:
    """From now on `import onnxruntime` gives this module."""
    this = sys.modules[__name__]
    sys.modules["onnxruntime"] = this
    for name, module in _PRIVATE_MODULES.items():
        sys.modules[f"onnxruntime.{name}"] = module


def _module(name: str, contents: dict[str, object]) -> ModuleType:
    module = ModuleType(f"{__name__}.{name}")
    vars(module).update(contents, __spec__=ModuleSpec(module.__name__, None))
    sys.modules[module.__name__] = _PRIVATE_MODULES[name] = module
    return module


__all__ = [
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "OrtValue",
    "RunOptions",
    "SessionOptions",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_device",
    "get_version_string",
    "install",
    "preload_dlls",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "set_seed",
]

# Packages import the exceptions, and sometimes the classes, from ONNX Runtime's private modules.
_PRIVATE_MODULES: dict[str, ModuleType] = {}
_NAMES = {name: globals()[name] for name in __all__} | exceptions.BY_NAME
_PARTS = ("onnxruntime_pybind11_state", "_pybind_state", "onnxruntime_inference_collection")
capi = _module(
    "capi", {"__path__": []} | {part: _module(f"capi.{part}", _NAMES) for part in _PARTS}
)
