"""ONNX Runtime's InferenceSession, so that trying Tenon changes one line."""

import os
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import Any, NamedTuple

import numpy as np

from .._native import Engine
from ..descriptions import TensorInfo
from ..errors import Error, InputError, ResourceError, UnsupportedError
from .binding import IOBinding, OrtValue, on_host
from .exceptions import MissingInputError
from .options import RunOptions, SessionOptions
from .providers import CPU, Provider, choices_among, pass_over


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

    @property
    def graph_description(self) -> str:
        """Tenon does not keep the graph's own text."""
        return ""


class InferenceSession:
    """It takes the first of `providers` that works, and warns of each that it passes over.

    Other keywords are an Engine's options.
    """

    def __init__(
        self,
        path_or_bytes: str | PathLike[str] | bytes,
        sess_options: Any = None,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        **options: Any,
    ):
        if not isinstance(sess_options, SessionOptions):
            sess_options = SessionOptions(getattr(sess_options, "intra_op_num_threads", 0))
        self._model = path_or_bytes
        self._session_options: SessionOptions = sess_options
        self._falls_back = bool(options.pop("enable_fallback", True))
        # Tenon's optimisations change rounding alone.
        options.pop("disabled_optimizers", None)
        self._options = sess_options.for_engine(path_or_bytes) | options
        self._start_time = time.time_ns()
        self.set_providers(providers, provider_options)

    def set_providers(
        self,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        for choice in choices_among(providers, provider_options):
            try:
                self.engine = Engine(self._model, **{"device": choice.device} | self._options)
                break
            except (InputError, ResourceError, UnsupportedError) as error:
                if choice.provider == CPU or not (
                    self._falls_back and self._session_options.allows_fallback()
                ):
                    raise
                pass_over(choice.provider, error)
        self._choice = choice
        self._stream = choice.stream
        self._types = self.engine.types
        self._inputs = {
            info.name: info for info in self.engine.inputs + self.engine.optional_inputs
        }
        self._needed = {
            info.name
            for info in self.engine.inputs
            if not self._types[info.name].startswith("optional")
        }
        self._outputs = [info.name for info in self.engine.outputs]
        self._map_keys = {
            name: keys
            for name, keys in self.engine.classes.items()
            if self._types[name].startswith("seq(map")
        }

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: object = None,
    ) -> list[Any]:
        """The named outputs in that order, or with no names all of them.

        A ZipMap's output has a dict of scores by class for each sample.
        """
        return [on_host(value) for value in self._compute(output_names, input_feed, run_options)]

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: object = None,
    ) -> list[OrtValue]:
        return [
            OrtValue(value)
            for value in self._compute(output_names, input_dict_ort_values, run_options)
        ]

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Any], Any, str], object],
        user_data: Any,
        run_options: object = None,
    ) -> None:
        def work() -> None:
            try:
                results, message = self.run(output_names, input_feed, run_options), ""
            except Error as error:
                results, message = [], str(error)
            callback(results, user_data, message)

        threading.Thread(target=work).start()

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: object = None) -> None:
        """Results go straight into the buffers if every output has one, or else are copied."""
        buffers = {name: buffer for name, buffer in iobinding.buffers.items() if buffer is not None}
        if not iobinding.buffers:
            raise InputError("the binding has no output")
        if buffers.keys() == set(self._outputs):
            targets = {name: buffer.value for name, buffer in buffers.items()}
            self.engine.run(
                self._feeds(iobinding.inputs),
                targets,
                stream=self._stream,
                stop=_event_of(run_options),
            )
            iobinding.results = dict(buffers)
        else:
            names = list(iobinding.buffers)
            results = dict(
                zip(
                    names,
                    self.run_with_ort_values(names, iobinding.inputs, run_options),
                    strict=True,
                )
            )
            for name, buffer in buffers.items():
                buffer.update_inplace(results[name])
            iobinding.results = results | buffers
        self.engine.synchronize()

    def _feeds(self, given: Mapping[str, Any]) -> dict[str, Any]:
        if missing := self._needed - given.keys():
            raise MissingInputError(
                f"the inputs {sorted(missing)} are missing; the feed has {list(given)}"
            )
        return {
            name: value if type(value) is np.ndarray else self._converted(name, value)
            for name, value in given.items()
        }

    def _converted(self, name: str, value: Any) -> Any:
        """A list takes the type that the model declares."""
        if isinstance(value, OrtValue):
            return value.value
        if (
            not isinstance(value, list | tuple)
            or name not in self._inputs
            or "map(" in self._types[name]
        ):
            return value
        dtype = self._inputs[name].dtype
        try:
            if "seq(" not in self._types[name]:
                return np.array(value, dtype)
            return [np.array(item, dtype) if isinstance(item, list) else item for item in value]
        except (ValueError, TypeError, OverflowError) as error:
            raise InputError(f"input {name!r} is no array of {dtype}: {error}") from None

    def _compute(
        self, names: Sequence[str] | None, given: Mapping[str, Any], run_options: object
    ) -> list[Any]:
        for name in names or ():
            if name not in self._outputs:
                raise InputError(f"the model has no output {name!r}; it gives {self._outputs}")
        results = self.engine.run(
            self._feeds(given), stream=self._stream, stop=_event_of(run_options)
        )
        return [self._as_declared(name, results[name]) for name in names or self._outputs]

    def _as_declared(self, name: str, result: Any) -> Any:
        keys = self._map_keys.get(name)
        if keys is None:
            return result
        rows = on_host(result).reshape(-1, len(keys)).tolist()
        return [dict(zip(keys, row, strict=True)) for row in rows]

    def _described(self, infos: Sequence[TensorInfo]) -> list[NodeArg]:
        return [
            NodeArg(
                name,
                self._types[name],
                []
                if "seq(" in self._types[name] or "map(" in self._types[name]
                else list(shape or ()),
            )
            for name, _, shape in infos
        ]

    def get_inputs(self) -> list[NodeArg]:
        return self._described(self.engine.inputs)

    def get_overridable_initializers(self) -> list[NodeArg]:
        return self._described(self.engine.optional_inputs)

    def get_outputs(self) -> list[NodeArg]:
        return self._described(self.engine.outputs)

    def get_providers(self) -> list[str]:
        return [self._choice.provider]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {
            self._choice.provider: {key: str(value) for key, value in self._choice.settings.items()}
        }

    def get_session_options(self) -> SessionOptions:
        return self._session_options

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

    def disable_fallback(self) -> None:
        self._falls_back = False

    def enable_fallback(self) -> None:
        self._falls_back = True

    def get_profiling_start_time_ns(self) -> int:
        return self._start_time

    def end_profiling(self) -> str:
        """Writes the trace, for Perfetto, and returns its path. Empty if profiling is off."""
        if not self._options["trace"]:
            return ""
        name = f"{self._session_options.profile_file_prefix}_{os.getpid()}_{time.time_ns()}.json"
        with open(name, "x", encoding="utf-8") as file:
            file.write(self.engine.trace())
        return name


def _event_of(run_options: object) -> RunOptions | None:
    return run_options if isinstance(run_options, RunOptions) else None
