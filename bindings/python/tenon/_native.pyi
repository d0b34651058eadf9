from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, Literal, Protocol, TypeAlias, TypedDict, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray
from typing_extensions import Unpack

from .descriptions import (
    Generated,
    MachineLimits,
    Metadata,
    Plan,
    StepProfile,
    TensorInfo,
    Validation,
)

__version__: str

_Path: TypeAlias = str | PathLike[str]
_Inputs: TypeAlias = Mapping[str, ArrayLike | Mapping[Any, Any] | None]
_Outputs: TypeAlias = Mapping[str, NDArray[Any]]

class _DLPack(Protocol):
    def __dlpack_device__(self) -> tuple[int, int]: ...

_Shared: TypeAlias = Mapping[str, ArrayLike | _DLPack]

class _Event(Protocol):
    def is_set(self) -> bool: ...

class DeviceArray:
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    @property
    def address(self) -> int: ...
    def numpy(self) -> NDArray[Any]: ...
    def __dlpack__(self, **request: object) -> object: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...

class _Options(TypedDict, total=False):
    device: str
    threads: int
    precision: Literal["model", "fast", "tf32", "fp16", "bf16"]
    isa: str | None
    dims: Mapping[str, int] | None
    cache_dir: _Path | None
    memory_budget: int | None
    timeout: float | None
    disabled_passes: Sequence[str] | None
    outputs: Sequence[str] | None
    background: bool
    trace: bool
    tuning: Mapping[str, int] | None
    limits: Mapping[str, int] | None
    overrides: Sequence[str] | None
    derive: Sequence[str] | None
    seed: int | None

class _Stats(TypedDict):
    seconds: dict[str, float]
    bytes: dict[str, int]
    unread_bytes: dict[str, int]
    counts: dict[str, int]
    misses: dict[str, int]
    threads: dict[str, int]
    tuning: dict[str, int]
    notes: list[str]

class Engine:
    def __init__(self, model: _Path | bytes, **options: Unpack[_Options]) -> None: ...
    @overload
    def run(
        self,
        inputs: _Inputs,
        outputs: _Outputs | None = None,
        *,
        stream: object = None,
        stop: _Event | None = None,
    ) -> dict[str, NDArray[Any]]: ...
    @overload
    def run(
        self,
        inputs: _Shared,
        outputs: _Shared | None = None,
        *,
        stream: object = None,
        stop: _Event | None = None,
    ) -> dict[str, Any]: ...
    def synchronize(self) -> None: ...
    def jacobian(self, inputs: _Inputs) -> NDArray[Any]: ...
    def context(self) -> Context: ...
    def wait_until_prepared(self) -> None: ...
    def stats(self) -> _Stats: ...
    def trace(self) -> str: ...
    @property
    def inputs(self) -> list[TensorInfo]: ...
    @property
    def outputs(self) -> list[TensorInfo]: ...
    @property
    def optional_inputs(self) -> list[TensorInfo]: ...
    @property
    def classes(self) -> dict[str, list[str] | list[int]]: ...
    @property
    def types(self) -> dict[str, str]: ...
    @property
    def metadata(self) -> Metadata: ...
    @property
    def device(self) -> str: ...
    @property
    def plan(self) -> Plan: ...

class Context:
    @overload
    def run(
        self,
        inputs: _Inputs,
        outputs: _Outputs | None = None,
        *,
        stream: object = None,
        stop: _Event | None = None,
    ) -> dict[str, NDArray[Any]]: ...
    @overload
    def run(
        self,
        inputs: _Shared,
        outputs: _Shared | None = None,
        *,
        stream: object = None,
        stop: _Event | None = None,
    ) -> dict[str, Any]: ...
    def synchronize(self) -> None: ...
    def bind(self, output: str, input: str) -> None: ...
    def drop_last(self, positions: int) -> None: ...
    def profile(self, inputs: _Inputs) -> list[StepProfile]: ...

def check_device(name: str) -> None: ...
def device_array_of(array: ArrayLike, ordinal: int) -> DeviceArray: ...
def device_array_at(address: int, like: ArrayLike, ordinal: int) -> DeviceArray: ...
def free_dimensions(model: _Path | bytes) -> list[tuple[str, str]]: ...
def available_isas() -> list[str]: ...
def compile(
    model: _Path,
    output_dir: _Path,
    model_name: str = "Net",
    *,
    target: Literal["kokkos", "cpp"] = "kokkos",
    workspace_level: int = 3,
    embed_weights: bool = False,
    weights_only: bool = False,
    from_weights: _Path | None = None,
    verify: bool = False,
    **options: Unpack[_Options],
) -> Generated: ...
def examine(model: _Path, **options: Unpack[_Options]) -> Validation: ...
def measure_machine(**options: Unpack[_Options]) -> MachineLimits: ...
def validate(model: _Path, **options: Unpack[_Options]) -> list[str]: ...
