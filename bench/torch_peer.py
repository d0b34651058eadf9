"""The benchmarks' ONNX models as calls of PyTorch, with the same weights."""

import gc
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch.nn import functional

import onnx
from onnx import helper, numpy_helper

Run = Callable[[], torch.Tensor]

# The default of 1e-5, as a float32 attribute holds it.
ONNX_EPSILON = float(torch.tensor(1e-5, dtype=torch.float32))

# Each takes a node's attributes and then its inputs, in the form that the zoo writes.
OPERATORS: dict[str, Callable[..., Any]] = {
    "Add": lambda _, a, b: a + b,
    "Conv": lambda given, *operands: functional.conv2d(
        *operands, stride=given["strides"], padding=given["pads"][:2]
    ),
    "Flatten": lambda _, x: x.flatten(1),
    "Gemm": lambda _, *operands: functional.linear(*operands),
    "GlobalAveragePool": lambda _, x: functional.adaptive_avg_pool2d(x, 1),
    "Identity": lambda _, x: x,
    "MaxPool": lambda given, x: functional.max_pool2d(
        x, given["kernel_shape"], given["strides"], given["pads"][:2]
    ),
    "Relu": lambda _, x: x.relu_(),
    "Tanh": lambda _, x: x.tanh_(),
    # The other activations of the random dense networks.
    "Elu": lambda _, x: functional.elu_(x),
    "Gelu": lambda _, x: functional.gelu(x),
    "LeakyRelu": lambda _, x: functional.leaky_relu_(x),
    "Softplus": lambda _, x: functional.softplus(x),
    "Softsign": lambda _, x: functional.softsign(x),
    # Those of the graph networks, as their authors would write them. Stored integers are lists.
    "Concat": lambda given, *parts: torch.cat(parts, given["axis"]),
    "Cos": lambda _, x: x.cos(),
    "Div": lambda _, a, b: a / b,
    "Exp": lambda _, x: x.exp(),
    "Expand": lambda _, x, shape: x.expand(torch.broadcast_shapes(x.shape, shape)),
    "Gather": lambda _, x, at: x[at] if isinstance(at, int) else x.index_select(0, at),
    "LayerNormalization": lambda _, x, scale, bias: functional.layer_norm(
        x, x.shape[-1:], scale, bias, ONNX_EPSILON
    ),
    "MatMul": lambda _, a, b: a @ b,
    "Mul": lambda _, a, b: a * b,
    "ReduceL2": lambda given, x, axes: x.norm(dim=axes, keepdim=given.get("keepdims", 1) == 1),
    "ReduceSum": lambda given, x, axes=None: x.sum(axes, keepdim=given.get("keepdims", 1) == 1),
    "ScatterND": lambda _, x, at, rows: x.index_add(0, at[:, 0], rows),
    "Shape": lambda _, x: x.shape,
    "Sigmoid": lambda _, x: x.sigmoid(),
    "Split": lambda given, x: x.chunk(given["num_outputs"], given["axis"]),
    "Sub": lambda _, a, b: a - b,
    "Unsqueeze": lambda _, x, axes: x.unsqueeze(*axes),
}


class TorchModel:
    """For a model of one output."""

    def __init__(
        self,
        model: onnx.ModelProto,
        dtype: torch.dtype,
        image_layout: Any = None,
        device: Any = "cuda",
    ):
        self.inputs = [value.name for value in model.graph.input]
        self.output = model.graph.output[0].name
        self.weights: dict[str, Any] = {}
        for tensor in model.graph.initializer:
            values = numpy_helper.to_array(tensor)
            if values.dtype.kind == "i":
                self.weights[tensor.name] = values.tolist()
                continue
            weight = torch.tensor(values, dtype=dtype, device=device)
            is_turned = image_layout is not None and weight.ndim == 4
            self.weights[tensor.name] = (
                weight.to(memory_format=image_layout) if is_turned else weight
            )
        self.steps = [
            (
                OPERATORS[node.op_type],
                {item.name: helper.get_attribute_value(item) for item in node.attribute},
                list(node.input),
                list(node.output),
            )
            for node in model.graph.node
        ]

    def __call__(self, *given: torch.Tensor) -> torch.Tensor:
        values = self.weights | dict(zip(self.inputs, given, strict=True))
        for operator, attributes, inputs, outputs in self.steps:
            result = operator(attributes, *(values[name] for name in inputs))
            values.update(zip(outputs, result if len(outputs) > 1 else [result], strict=True))
        return values[self.output]


def as_graph(run: Run) -> Run:
    """Replays `run` as a CUDA graph. Each replay writes the same tensor."""
    run()
    # Freeing an earlier graph during the capture would spoil it.
    gc.collect()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = run()

    # The graph holds only the addresses of what `run` keeps alive.
    def replay(_kept_alive: Run) -> torch.Tensor:
        graph.replay()
        return result

    return partial(replay, run)


def direct_runs(model: onnx.ModelProto, x: torch.Tensor) -> dict[str, Run]:
    """The ways to call PyTorch without a CUDA graph. The first call of "compiled" compiles."""
    network = TorchModel(model, x.dtype)
    runs: dict[str, Run] = {"eager": partial(network, x)}
    if x.ndim == 4:
        # The compiler chooses this layout, and would convert other weights in every call.
        network = TorchModel(model, x.dtype, torch.channels_last)
        x = x.to(memory_format=torch.channels_last)
        runs["channels last"] = partial(network, x)
    # Every model has the same Python code, which may be compiled only a few times.
    torch.compiler.reset()
    runs["compiled"] = partial(torch.compile(network.__call__, fullgraph=True, dynamic=False), x)
    return runs


def graph_network_runs(
    model: onnx.ModelProto, feeds: dict[str, torch.Tensor], with_forces: bool = False
) -> dict[str, Run]:
    """PyTorch is compiled for this very number of edges, which suits it best.

    With forces, a run computes the energy too, and gives its gradient.
    """
    positions = feeds["positions"]
    network = TorchModel(model, positions.dtype, device=positions.device)
    function: Any = network.__call__
    if with_forces:
        function = torch.func.grad_and_value(lambda *given: network(*given).sum())
    torch.compiler.reset()
    compiled = torch.compile(function, fullgraph=True, dynamic=False)

    def run(way: Any) -> torch.Tensor:
        results = way(*feeds.values())
        return results[0] if with_forces else results

    return {"eager": partial(run, function), "compiled": partial(run, compiled)}


def with_graphs(runs: dict[str, Run]) -> dict[str, Run]:
    """A graph keeps the TF32 settings of this moment; the other runs read them in each call."""
    return runs | {f"{name} + graph": as_graph(run) for name, run in runs.items()}
