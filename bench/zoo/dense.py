"""Dense networks: Gemm layers with a bias, and an activation after every layer but the last."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import onnx

from .graph import Graph


class DenseNet(NamedTuple):
    widths: tuple[int, ...]
    activation: str
    batch: int

    def operations(self) -> int:
        """For one sample. A multiply-add counts as two."""
        return sum(2 * inputs * outputs for inputs, outputs in pairwise(self.widths))


DENSE_NETS = {
    "tiny": DenseNet((4, 8, 8, 3), "Tanh", 1_000_000),
    "small": DenseNet((16, 32, 32, 32, 8), "Relu", 1_000_000),
    "tanh64": DenseNet((18, 64, 64, 64, 16), "Tanh", 200_000),
    "wide128": DenseNet((32, 128, 128, 128, 128, 16), "Relu", 100_000),
    "mnist": DenseNet((784, 128, 10), "Relu", 50_000),
}


def dense_net(widths: Sequence[int], activation: str, seed: int = 0) -> onnx.ModelProto:
    """From x[batch, widths[0]] to y[batch, widths[-1]], as PyTorch exports nn.Linear."""
    graph = Graph("dense", opset=20, seed=seed)
    x = graph.input("x", ["batch", widths[0]])
    for layer, (inputs, outputs) in enumerate(pairwise(widths)):
        if layer > 0 and activation == "SiLU":
            x = graph.node("Mul", x, graph.node("Sigmoid", x))
        elif layer > 0:
            x = graph.node(activation, x)
        parameters = graph.parameters([outputs, inputs], inputs, outputs)
        x = graph.node("Gemm", x, *parameters, alpha=1.0, beta=1.0, transB=1)
    graph.output(x, "y", ["batch", widths[-1]])
    return graph.model()
