"""What an Engine tells about its model, its plan and the machine."""

from typing import Any, NamedTuple

import numpy as np


class TensorInfo(NamedTuple):
    """An input or output as the model declares it."""

    name: str
    dtype: "np.dtype[Any] | None"
    shape: tuple[int | str | None, ...] | None
    """A size, a name or None for each axis; None if not even the rank is declared."""


class Metadata(NamedTuple):
    ir_version: int
    model_version: int
    producer_name: str
    producer_version: str
    graph_name: str
    domain: str
    description: str
    opsets: dict[str, int]
    """By domain; "" is the standard one."""
    properties: dict[str, str]
    """The author's own `metadata_props`."""
    operators: dict[str, int]
    """How many nodes use each operator."""


class Plan(NamedTuple):
    """What an Engine has compiled, as far as that is known without a call."""

    fused: bool
    """The whole model is one per-sample program."""
    steps: list[str]
    graph: str
    """The optimised IR, printed."""
    pending: str
    """What only a call can settle; empty if nothing."""
    host_steps: list[str]
    """Each node that runs on the host, or may, whatever the device."""


class StepProfile(NamedTuple):
    """One step of a plan, as it ran."""

    kernel: str
    detail: str
    seconds: float
    operations: float
    """A multiply-add counts as two."""
    bytes: float


class Generated(NamedTuple):
    """The sizes of a generated model, for one sample."""

    inputs: int
    outputs: int
    parameters: int
    workspace_bytes: int


class Validation(NamedTuple):
    """What can be known of a model without running it, one line for each finding."""

    obstacles: list[str]
    unchecked: list[str]
    """The parts that only a call can check, and what each needs."""


class MachineLimits(NamedTuple):
    operations_per_second: float
    bytes_per_second: float
