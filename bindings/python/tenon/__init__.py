"""Tenon compiles and runs ONNX models.

engine = tenon.Engine("model.onnx")
outputs = engine.run({"x": x})
"""

from ._native import (
    Context,
    DeviceArray,
    Engine,
    __version__,
    available_isas,
    compile,
    examine,
    measure_machine,
    validate,
)
from .descriptions import (
    Generated,
    MachineLimits,
    Metadata,
    Plan,
    StepProfile,
    TensorInfo,
    Validation,
)
from .errors import Error, InputError, InvalidModelError, ResourceError, UnsupportedError
from .onnxruntime import InferenceSession

__all__ = [
    "Context",
    "DeviceArray",
    "Engine",
    "Error",
    "Generated",
    "InferenceSession",
    "InputError",
    "InvalidModelError",
    "MachineLimits",
    "Metadata",
    "Plan",
    "ResourceError",
    "StepProfile",
    "TensorInfo",
    "UnsupportedError",
    "Validation",
    "__version__",
    "available_isas",
    "compile",
    "examine",
    "measure_machine",
    "validate",
]
