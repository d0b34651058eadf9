"""Execution providers, as Tenon's devices."""

import functools
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from .._native import check_device
from ..errors import Error, InputError

CPU = "CPUExecutionProvider"
CUDA = "CUDAExecutionProvider"

Provider = str | tuple[str, Mapping[str, Any]]


class Choice(NamedTuple):
    provider: str
    settings: Mapping[str, Any]

    @property
    def device(self) -> str:
        return f"cuda:{self.settings.get('device_id', 0)}" if self.provider == CUDA else "cpu"

    @property
    def stream(self) -> int | None:
        """The caller's own stream orders the work, so it is honoured. The other settings only tune
        ONNX Runtime's memory and its choice of kernels."""
        return int(self.settings.get("user_compute_stream", 0)) or None


def get_all_providers() -> list[str]:
    return [CUDA, CPU]


@functools.cache
def _has_gpu() -> bool:
    try:
        check_device("cuda")
    except Error:
        return False
    return True


def get_available_providers() -> list[str]:
    return [CUDA, CPU] if _has_gpu() else [CPU]


def get_device() -> str:
    return "GPU" if _has_gpu() else "CPU"


def pass_over(provider: str, reason: object) -> None:
    warnings.warn(f"{provider} is passed over: {reason}", stacklevel=4)


def choices_among(
    providers: Sequence[Provider] | None, settings: Sequence[Mapping[str, Any]] | None
) -> Iterator[Choice]:
    """In the order of preference, and ending with the CPU."""
    if isinstance(providers, str):
        raise InputError(f"providers must be a list, such as [{providers!r}]")
    if settings and len(settings) != len(providers or ()):
        raise InputError("provider_options must have an entry for each of the providers")
    for position, provider in enumerate(providers or ()):
        name, own = (provider, {}) if isinstance(provider, str) else provider
        if name in (CPU, CUDA):
            yield Choice(name, settings[position] if settings else own)
        else:
            pass_over(name, f"Tenon has only {CUDA} and {CPU}")
    yield Choice(CPU, {})
