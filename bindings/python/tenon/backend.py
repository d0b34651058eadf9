"""The standard `onnx.backend` interface. Only this module needs the onnx package."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from onnx.backend import base

import onnx
from onnx import helper

from ._native import Engine
from .errors import Error, InputError


class PreparedModel(base.BackendRep):
    def __init__(self, engine: Engine, graph_inputs: Sequence[str] = ()):
        """`graph_inputs` has those with an initializer too."""
        self.engine = engine
        self._graph_inputs = list(graph_inputs)
        self._inputs = [info.name for info in engine.inputs]
        self._outputs = [info.name for info in engine.outputs]
        self._results = base.namedtupledict("Outputs", self._outputs)

    def run(self, inputs: Any, **_: Any) -> tuple[Any, ...]:
        """`inputs` is a dict by name, a list in the model's order, or the only input."""
        if not isinstance(inputs, Mapping):
            listed = inputs if isinstance(inputs, list | tuple) else [inputs]
            names = self._inputs if len(listed) == len(self._inputs) else self._graph_inputs
            if len(listed) != len(names):
                raise InputError(f"got {len(listed)} inputs, but the model takes {self._inputs}")
            inputs = dict(zip(names, listed, strict=True))
        results = self.engine.run(inputs)
        return self._results(*(results[name] for name in self._outputs))


class Backend(base.Backend):
    """A device is "CPU", "CUDA" or "CUDA:N". Other keywords are an Engine's options."""

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **options: Any) -> PreparedModel:
        # The standard's test runner passes its tolerances on.
        options = {key: value for key, value in options.items() if key not in ("rtol", "atol")}
        engine = Engine(model.SerializeToString(), device=device.lower(), **options)
        return PreparedModel(engine, [port.name for port in model.graph.input])

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[tuple[np.dtype[Any], tuple[int, ...]]] | None = None,
        **options: Any,
    ) -> tuple[Any, ...]:
        """`opset_version` is the newest that the onnx package knows, unless it is given."""
        version = options.pop("opset_version", onnx.defs.onnx_opset_version())
        names = [name for name in node.input if name]
        feeds = inputs if isinstance(inputs, Mapping) else dict(zip(names, inputs, strict=True))
        graph = helper.make_graph(
            [node],
            "node",
            [onnx.ValueInfoProto(name=name) for name in dict.fromkeys(names)],
            [onnx.ValueInfoProto(name=name) for name in node.output if name],
        )
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid(node.domain, version)])
        return cls.prepare(model, device, **options).run(feeds)

    @classmethod
    def is_compatible(cls, model: onnx.ModelProto, device: str = "CPU", **options: Any) -> bool:
        try:
            cls.prepare(model, device, **options)
        except Error:
            return False
        return True

    @classmethod
    def supports_device(cls, device: str) -> bool:
        port = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [1])
        graph = helper.make_graph([], "nothing", [port], [port])
        opsets = [helper.make_opsetid("", 13)]
        return cls.is_compatible(helper.make_model(graph, opset_imports=opsets), device)


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
