"""Values and bindings, for callers that keep their tensors in their own buffers."""

import copy
import ctypes
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .._native import DeviceArray, device_array_at, device_array_of
from ..errors import InputError, UnsupportedError

_ONNX_NAMES = {"float32": "float", "float64": "double", "object": "string"}
# In the order of TensorProto.DataType, from 1.
_ONNX_NUMBERS = (
    "float32",
    "uint8",
    "int8",
    "uint16",
    "int16",
    "int32",
    "int64",
    "object",
    "bool",
    "float16",
    "float64",
    "uint32",
    "uint64",
)


def _dtype_of(element_type: DTypeLike | int) -> np.dtype[Any]:
    if not isinstance(element_type, int):
        return np.dtype(element_type)
    if not 0 < element_type <= len(_ONNX_NUMBERS):
        raise UnsupportedError(f"the element type {element_type} is unsupported; give a dtype")
    return np.dtype(_ONNX_NUMBERS[element_type - 1])


def _is_gpu(device_type: str) -> bool:
    if device_type not in ("cpu", "cuda"):
        raise UnsupportedError(f"the device {device_type!r} is unsupported; use cpu or cuda")
    return device_type == "cuda"


def on_host(value: Any) -> Any:
    return value.numpy() if isinstance(value, DeviceArray) else value


class OrtValue:
    """Holds an array on the host or on a GPU, a list, or None."""

    def __init__(self, value: Any):
        self.value = value

    @classmethod
    def ortvalue_from_numpy(
        cls, array: NDArray[Any], device_type: str = "cpu", device_id: int = 0
    ) -> "OrtValue":
        """On the host it shares the array's elements."""
        return cls(device_array_of(array, device_id) if _is_gpu(device_type) else array)

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: DTypeLike | int,
        device_type: str = "cpu",
        device_id: int = 0,
    ) -> "OrtValue":
        return cls.ortvalue_from_numpy(
            np.zeros(shape, _dtype_of(element_type)), device_type, device_id
        )

    def numpy(self) -> Any:
        return on_host(self.value)

    def update_inplace(self, source: "NDArray[Any] | OrtValue") -> None:
        array = source.numpy() if isinstance(source, OrtValue) else source
        if (array.dtype, array.shape) != (self.value.dtype, self.value.shape):
            raise InputError(
                f"{array.dtype}{array.shape} cannot replace {self.value.dtype}{self.value.shape}"
            )
        if isinstance(self.value, DeviceArray):
            raise UnsupportedError("update_inplace is unsupported on a GPU; make a new OrtValue")
        self.value[...] = array

    def data_ptr(self) -> int:
        return int(
            self.value.address if isinstance(self.value, DeviceArray) else self.value.ctypes.data
        )

    def device_name(self) -> str:
        return "cuda" if isinstance(self.value, DeviceArray) else "cpu"

    def shape(self) -> list[int]:
        return list(self.value.shape)

    def data_type(self) -> str:
        name = self.value.dtype.name
        return f"tensor({_ONNX_NAMES.get(name, name)})"

    def element_type(self) -> int:
        return _ONNX_NUMBERS.index(self.value.dtype.name) + 1

    def tensor_size_in_bytes(self) -> int:
        return int(math.prod(self.value.shape) * self.value.dtype.itemsize)

    def has_value(self) -> bool:
        return self.value is not None

    def is_tensor(self) -> bool:
        return isinstance(self.value, np.ndarray | DeviceArray)

    def is_tensor_sequence(self) -> bool:
        return isinstance(self.value, list)

    def is_sparse_tensor(self) -> bool:
        return False

    def __dlpack__(self, **request: Any) -> Any:
        return self.value.__dlpack__(**request)

    def __dlpack_device__(self) -> Any:
        return self.value.__dlpack_device__()


def _value_at(
    device_type: str,
    device_id: int,
    element_type: DTypeLike | int,
    shape: Sequence[int],
    address: int,
) -> OrtValue:
    dtype = _dtype_of(element_type)
    if dtype.hasobject or (address == 0 and math.prod(shape) > 0):
        raise InputError("a buffer needs an address, and a type of numbers")
    if _is_gpu(device_type):
        return OrtValue(
            device_array_at(address, np.broadcast_to(np.zeros((), dtype), shape), device_id)
        )
    memory = (ctypes.c_char * (math.prod(shape) * dtype.itemsize)).from_address(address)
    return OrtValue(np.frombuffer(memoryview(memory), dtype).reshape(shape))


class IOBinding:
    """The inputs and the outputs for `InferenceSession.run_with_iobinding`."""

    def __init__(self, session: Any):
        self._engine = session.engine
        self.inputs: dict[str, OrtValue] = {}
        self.buffers: dict[str, OrtValue | None] = {}
        """None for an output that each run allocates."""
        self.results: dict[str, OrtValue] = {}

    def bind_cpu_input(self, name: str, arr_on_cpu: NDArray[Any]) -> None:
        self.inputs[name] = OrtValue(arr_on_cpu)

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self.inputs[name] = ortvalue

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: DTypeLike | int,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        self.inputs[name] = _value_at(device_type, device_id, element_type, shape, buffer_ptr)

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self.buffers[name] = ortvalue

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: DTypeLike | int | None = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        """Without a buffer, the result is on a GPU if an input is."""
        if buffer_ptr is None:
            _is_gpu(device_type)
            self.buffers[name] = None
        elif element_type is None or shape is None:
            raise InputError("a buffer needs its element_type and its shape")
        else:
            self.buffers[name] = _value_at(device_type, device_id, element_type, shape, buffer_ptr)

    def get_outputs(self) -> list[OrtValue]:
        return list(self.results.values())

    def copy_outputs_to_cpu(self) -> list[Any]:
        return [copy.deepcopy(each.numpy()) for each in self.get_outputs()]

    def clear_binding_inputs(self) -> None:
        self.inputs.clear()

    def clear_binding_outputs(self) -> None:
        self.buffers.clear()
        self.results.clear()

    def synchronize_inputs(self) -> None:
        self._engine.synchronize()

    synchronize_outputs = synchronize_inputs
