"""The options of a session and of a run. One that would change a result is honoured or refused."""

import enum
import warnings
from dataclasses import dataclass, field
from os import PathLike
from typing import Any, NoReturn

from .._native import free_dimensions
from ..errors import InputError, UnsupportedError

# These entries only choose among ONNX Runtime's threads, allocators, optimisers and logs.
_HARMLESS_ENTRIES = (
    "disable_synchronize_execution_providers",
    "gpu_graph_id",
    "memory.",
    "mlas.",
    "optimization.",
    "session.disable_",
    "session.dynamic_block_base",
    "session.enable_quant_qdq_cleanup",
    "session.force_spinning_stop",
    "session.inter_op.",
    "session.intra_op",
    "session.qdqisint8allowed",
    "session.strict_shape_type_inference",
    "session.use_device_allocator_for_initializers",
    "session.use_env_allocators",
    "session.x64quantprecision",
)
_NO_FALLBACK = "session.disable_cpu_ep_fallback"

_for_new_sessions: dict[str, int] = {}


def set_seed(seed: int) -> None:
    """Fixes what the random operators draw in the sessions that are made from now on."""
    _for_new_sessions["seed"] = seed % 2**64


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(enum.IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


def _checked_entry(key: str, value: str) -> str:
    is_default = value == "0" or (key, value) == ("session.load_model_format", "ONNX")
    if not is_default and not key.startswith(_HARMLESS_ENTRIES):
        raise UnsupportedError(f"the entry {key}={value} may change results, and is unsupported")
    return value


def _refuse(method: str, way_out: str) -> NoReturn:
    raise UnsupportedError(f"{method} is unsupported: {way_out}")


@dataclass(slots=True)
class SessionOptions:
    intra_op_num_threads: int = 0
    enable_profiling: bool = False
    profile_file_prefix: str = "onnxruntime_profile_"
    optimized_model_filepath: str = ""

    # These change no result, and Tenon has no use for them.
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    inter_op_num_threads: int = 0
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True

    _entries: dict[str, str] = field(default_factory=dict)
    _sizes_by_name: dict[str, int] = field(default_factory=dict)
    _sizes_by_denotation: dict[str, int] = field(default_factory=dict)

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = _checked_entry(key, value)

    def get_session_config_entry(self, key: str) -> str:
        if key not in self._entries:
            raise InputError(f"the options have no entry {key!r}")
        return self._entries[key]

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        self._sizes_by_name[name] = size

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int) -> None:
        self._sizes_by_denotation[denotation.lower()] = size

    def add_initializer(self, *_: object) -> NoReturn:
        _refuse("add_initializer", "list it among the model's inputs, and give it to `run`")

    def add_external_initializers(self, *_: object) -> NoReturn:
        _refuse("add_external_initializers", "save the data beside the model")

    def register_custom_ops_library(self, *_: object) -> NoReturn:
        _refuse("register_custom_ops_library", "write the operator as a function of the model")

    def allows_fallback(self) -> bool:
        return self._entries.get(_NO_FALLBACK, "0") == "0"

    def for_engine(self, model: str | PathLike[str] | bytes) -> dict[str, Any]:
        """As in ONNX Runtime, a size for a dimension that the model lacks has no effect."""
        if self.optimized_model_filepath:
            warnings.warn("Tenon writes no optimised model; use the option cache_dir", stacklevel=3)
        dims = {}
        has_sizes = self._sizes_by_name or self._sizes_by_denotation
        for name, denotation in free_dimensions(model) if has_sizes else ():
            size = self._sizes_by_name.get(name, self._sizes_by_denotation.get(denotation.lower()))
            if size is not None:
                dims[name] = size
        options = {"threads": self.intra_op_num_threads, "trace": self.enable_profiling}
        return {"dims": dims, **options, **_for_new_sessions}


@dataclass(slots=True)
class RunOptions:
    terminate: bool = False
    """Set it, from any thread, to end the runs that were given these options."""

    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    only_execute_path_to_fetches: bool = False
    _entries: dict[str, str] = field(default_factory=dict)

    def add_run_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = _checked_entry(key, value)

    def get_run_config_entry(self, key: str) -> str:
        if key not in self._entries:
            raise InputError(f"the options have no entry {key!r}")
        return self._entries[key]

    def add_active_adapter(self, *_: object) -> NoReturn:
        _refuse("add_active_adapter", "give the adapter's weights to `run`")

    def is_set(self) -> bool:
        """Lets an Engine take these options as `stop`."""
        return self.terminate
