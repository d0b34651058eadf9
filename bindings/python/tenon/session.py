"""ONNX Runtime's InferenceSession, so that trying Tenon changes one line."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, NamedTuple

from numpy.typing import ArrayLike, NDArray

from ._native import Engine
from .descriptions import TensorInfo
from .errors import InputError

Provider = str | tuple[str, Mapping[str, Any]]

_CPU = "CPUExecutionProvider"
_CUDA = "CUDAExecutionProvider"
_TYPE_NAMES = {"float32": "float", "float64": "double", "object": "string"}


class NodeArg(NamedTuple):
    name: str
    type: str
    """Such as "tensor(float)"."""
    shape: list[int | str | None]


class ModelMetadata(NamedTuple):
    producer_name: str
    graph_name: str
    domain: str
    description: str
    version: int
    custom_metadata_map: dict[str, str]


def _described(info: TensorInfo) -> NodeArg:
    element = "undefined" if info.dtype is None else info.dtype.name
    return NodeArg(
        info.name, f"tensor({_TYPE_NAMES.get(element, element)})", list(info.shape or ())
    )


def _first_known(
    providers: Sequence[Provider], settings: Sequence[Mapping[str, Any]]
) -> tuple[str, Mapping[str, Any]]:
    for position, provider in enumerate(providers):
        name, own = (provider, {}) if isinstance(provider, str) else provider
        if name in (_CPU, _CUDA):
            return name, settings[position] if position < len(settings) else own
    raise InputError(
        f"Tenon has none of the providers {list(providers)}; it has {_CPU} and {_CUDA}"
    )


class InferenceSession:
    """It takes the first of `providers` that Tenon has, and never falls back to another.

    Of `sess_options` it reads `intra_op_num_threads`. Other keywords are an Engine's options.
    """

    def __init__(
        self,
        path_or_bytes: str | PathLike[str] | bytes,
        sess_options: object = None,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        **options: Any,
    ):
        self._provider, settings = _first_known(providers or [_CPU], provider_options or [])
        if self._provider == _CUDA:
            options.setdefault("device", f"cuda:{settings.get('device_id', 0)}")
        options.setdefault("threads", getattr(sess_options, "intra_op_num_threads", 0))
        self.engine = Engine(path_or_bytes, **options)
        self._outputs = self.engine.outputs
        classes = self.engine.classes
        # Only a ZipMap's scores have classes without being strings.
        self._map_keys = {
            info.name: classes[info.name]
            for info in self._outputs
            if info.name in classes and info.dtype != object
        }

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, ArrayLike],
        run_options: object = None,
    ) -> list[Any]:
        """The named outputs in that order, or with no names all of them.

        Each is an array, but for a ZipMap's, which has a dict of scores by class for each sample.
        """
        results = self.engine.run(input_feed)
        for name in output_names or ():
            if name not in results:
                raise InputError(f"the model has no output {name!r}; it gives {list(results)}")
        names = output_names or [info.name for info in self._outputs]
        return [self._as_declared(name, results[name]) for name in names]

    def _as_declared(self, name: str, result: NDArray[Any]) -> Any:
        keys = self._map_keys.get(name)
        if keys is None:
            return result
        return [dict(zip(keys, row, strict=True)) for row in result.reshape(-1, len(keys)).tolist()]

    def get_inputs(self) -> list[NodeArg]:
        return [_described(info) for info in self.engine.inputs]

    def get_overridable_initializers(self) -> list[NodeArg]:
        return [_described(info) for info in self.engine.optional_inputs]

    def get_outputs(self) -> list[NodeArg]:
        return [self._described_output(info) for info in self._outputs]

    def _described_output(self, info: TensorInfo) -> NodeArg:
        if info.name not in self._map_keys:
            return _described(info)
        key = "string" if isinstance(self._map_keys[info.name][0], str) else "int64"
        return NodeArg(info.name, f"seq(map({key},tensor(float)))", [])

    def get_providers(self) -> list[str]:
        return [self._provider]

    def get_modelmeta(self) -> ModelMetadata:
        known = self.engine.metadata
        return ModelMetadata(
            known.producer_name,
            known.graph_name,
            known.domain,
            known.description,
            known.model_version,
            known.properties,
        )
