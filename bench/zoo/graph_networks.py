"""Networks over the edges of a graph, in the nodes that PyTorch's exporter gives for index_add."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

import onnx
from onnx import helper

from .graph import Feeds, Graph

CUTOFF = 5.0
EDGES_A_NODE = 22
GAUSSIANS = 20
SPECIES = 10


class EdgeGraph(Graph):
    """It takes positions, species and `edges[2, edge]`, which has the senders and the receivers."""

    def __init__(self, name: str, dtype: type) -> None:
        super().__init__(name, opset=18)
        self.dtype = dtype
        self.element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self.graph.input.extend(
            [
                helper.make_tensor_value_info("positions", self.element, ["nodes", 3]),
                helper.make_tensor_value_info("species", onnx.TensorProto.INT64, ["nodes"]),
                helper.make_tensor_value_info("edges", onnx.TensorProto.INT64, [2, "edges"]),
            ]
        )
        self.senders, self.receivers = (
            self.node("Gather", "edges", self.constant(row, np.int64)) for row in (0, 1)
        )
        ends = [self.at("positions", indices) for indices in (self.senders, self.receivers)]
        self.offsets = self.node("Sub", *ends)
        self.lengths = self.node("ReduceL2", self.offsets, self.integers(1))

    def number(self, values: float | NDArray[np.float64]) -> str:
        return self.constant(values, self.dtype)

    def weights(self, *shape: int, variance: float = 1) -> str:
        return self.number(variance**0.5 * self.random.standard_normal(shape))

    def at(self, values: str, indices: str) -> str:
        return self.node("Gather", values, indices)

    def linear(self, x: str, inputs: int, outputs: int, variance: float = 1) -> str:
        weights = self.weights(outputs, inputs, variance=variance / inputs)
        return self.node("Gemm", x, weights, self.weights(outputs, variance=0.1), transB=1)

    def mlp(self, x: str, *widths: int, variance: float = 1) -> str:
        for layer, (inputs, outputs) in enumerate(pairwise(widths)):
            if layer > 0:
                x = self.node("Mul", x, self.node("Sigmoid", x))
            x = self.linear(x, inputs, outputs, variance if layer == len(widths) - 2 else 2)
        return x

    def zeros_like(self, x: str) -> str:
        return self.node("Expand", self.number(0), self.node("Shape", x))

    def sum_at_receivers(self, like: str, messages: str) -> str:
        indices = self.node("Unsqueeze", self.receivers, self.integers(1))
        return self.node("ScatterND", self.zeros_like(like), indices, messages, reduction="add")

    def split(self, x: str, parts: int) -> list[str]:
        return self.nodes("Split", [x], parts, axis=1, num_outputs=parts)

    def embedding(self, width: int) -> str:
        return self.at(self.weights(SPECIES, width), "species")

    def gaussians(self) -> str:
        distances = self.node("Sub", self.lengths, self.number(np.linspace(0, CUTOFF, GAUSSIANS)))
        squares = self.node("Mul", distances, distances)
        return self.node("Exp", self.node("Mul", squares, self.number(-4)))

    def envelope(self) -> str:
        cosine = self.node("Cos", self.node("Mul", self.lengths, self.number(np.pi / CUTOFF)))
        return self.node("Mul", self.node("Add", cosine, self.number(1)), self.number(0.5))

    def finish(self, value: str, shape: list[int | str]) -> onnx.ModelProto:
        self.output(value, "y", shape)
        self.graph.output[0].type.tensor_type.elem_type = self.element
        return self.model()

    def energy(self, features: str, width: int) -> onnx.ModelProto:
        return self.finish(self.node("ReduceSum", self.mlp(features, width, 32, 1)), [1, 1])


def potential(dtype: type) -> onnx.ModelProto:
    """Continuous filters, as in SchNet: three blocks of 64 features."""
    g = EdgeGraph("potential", dtype)
    basis = g.node("Mul", g.gaussians(), g.envelope())
    h = g.embedding(64)
    for _ in range(3):
        senders = g.at(g.linear(h, 64, 64), g.senders)
        messages = g.node("Mul", g.mlp(basis, GAUSSIANS, 64, 64, variance=0.2), senders)
        h = g.node("Add", h, g.mlp(g.sum_at_receivers(h, messages), 64, 64, 64, variance=0.1))
    return g.energy(h, 64)


def painn(dtype: type) -> onnx.ModelProto:
    """Scalar and vector messages, as in PaiNN: three blocks of 64 features."""
    g = EdgeGraph("painn", dtype)
    basis, envelope = g.gaussians(), g.envelope()

    def with_axis(x: str, axis: int) -> str:
        return g.node("Unsqueeze", x, g.integers(axis))

    directions = with_axis(g.node("Div", g.offsets, g.lengths), 2)
    s = g.embedding(64)
    v = g.node("Expand", g.zeros_like(with_axis(s, 1)), g.integers(1, 3, 1))
    for _ in range(3):
        filters = g.node("Mul", g.linear(basis, GAUSSIANS, 192, variance=0.1), envelope)
        senders = g.at(g.mlp(s, 64, 64, 192, variance=0.2), g.senders)
        scalar, kept, along = g.split(g.node("Mul", filters, senders), 3)
        vector = g.node(
            "Add",
            g.node("Mul", g.at(v, g.senders), with_axis(kept, 1)),
            g.node("Mul", directions, with_axis(along, 1)),
        )
        s = g.node("Add", s, g.sum_at_receivers(s, scalar))
        v = g.node("Add", v, g.sum_at_receivers(v, vector))

        u, w = (g.node("MatMul", v, g.weights(64, 64, variance=1 / 64)) for _ in range(2))
        norms = g.node("ReduceL2", w, g.integers(1), keepdims=0)
        both = g.node("Concat", s, norms, axis=1)
        plain, mixed, gate = g.split(g.mlp(both, 128, 64, 192, variance=0.05), 3)
        overlap = g.node("ReduceSum", g.node("Mul", u, w), g.integers(1), keepdims=0)
        s = g.node("Add", s, g.node("Add", plain, g.node("Mul", mixed, overlap)))
        v = g.node("Add", v, g.node("Mul", with_axis(gate, 1), u))
    return g.energy(s, 64)


def mesh_graph_net(dtype: type) -> onnx.ModelProto:
    """Edges that keep features of their own, as in MeshGraphNets: four blocks of 128."""
    g = EdgeGraph("mesh_graph_net", dtype)

    def normalised(x: str, inputs: int) -> str:
        y = g.mlp(x, inputs, 128, 128, 128)
        return g.node("LayerNormalization", y, g.weights(128), g.weights(128, variance=0.1))

    e = normalised(g.node("Concat", g.offsets, g.lengths, axis=1), 4)
    h = g.embedding(128)
    for _ in range(4):
        ends = [g.at(h, indices) for indices in (g.senders, g.receivers)]
        messages = normalised(g.node("Concat", e, *ends, axis=1), 384)
        sums = g.sum_at_receivers(h, messages)
        h = g.node("Add", h, normalised(g.node("Concat", h, sums, axis=1), 256))
        e = g.node("Add", e, messages)
    return g.finish(g.mlp(h, 128, 128, 3), ["nodes", 3])


GRAPH_NETWORKS: dict[str, Callable[[type], onnx.ModelProto]] = {
    "potential": potential,
    "painn": painn,
    "mesh-graph-net": mesh_graph_net,
}


def graph_feeds(nodes: int, dtype: type, edges_a_node: int = EDGES_A_NODE) -> Feeds:
    """Each edge joins two nodes whose numbers are close, as after a spatial sort. The edges are in
    no order."""
    random = np.random.default_rng(nodes)
    receivers = random.integers(0, nodes, nodes * edges_a_node)
    senders = (receivers + random.integers(1, min(nodes, 200), len(receivers))) % nodes
    return {
        "positions": random.uniform(0, CUTOFF / 3**0.5, (nodes, 3)).astype(dtype),
        "species": random.integers(0, SPECIES, nodes),
        "edges": np.stack([senders, receivers]),
    }
