"""Graphs of any length, each of a kind that could make one part of the compiler quadratic."""

from collections.abc import Callable

import numpy as np

import onnx
from onnx import TensorProto, helper

from .graph import Graph

WIDTH = 4


def repeated(step: Callable[[Graph, str], str]) -> Callable[[Graph, str, int], str]:
    def build(graph: Graph, x: str, nodes: int) -> str:
        while len(graph.graph.node) < nodes:
            x = step(graph, x)
        return x

    return build


def rotation(graph: Graph, *more_axes: int) -> str:
    matrix = np.roll(np.eye(WIDTH), graph.random.integers(WIDTH), 0)
    return graph.constant(matrix.reshape(WIDTH, WIDTH, *more_axes))


def subgraph(op: str, inputs: list[str], name: str) -> onnx.GraphProto:
    result = helper.make_tensor_value_info(name, TensorProto.FLOAT, None)
    return helper.make_graph([helper.make_node(op, inputs, [name])], name, [], [result])


def branch(graph: Graph, x: str, condition: str) -> str:
    name = f"branch_{len(graph.graph.node)}"
    return graph.node(
        "If",
        condition,
        then_branch=subgraph("Sin", [x], name),
        else_branch=subgraph("Cos", [x], name),
    )


def on_data(graph: Graph, x: str) -> str:
    total = graph.node("ReduceSum", x, keepdims=0)
    return branch(graph, x, graph.node("Greater", total, graph.constant(0)))


def convolve(graph: Graph, x: str) -> str:
    image = graph.node("Conv", graph.reshape(x, -1, WIDTH, 1, 1), rotation(graph, 1, 1))
    return graph.reshape(graph.node("Relu", image), -1, WIDTH)


def call(graph: Graph, x: str) -> str:
    name = f"f{len(graph.functions)}"
    body = [helper.make_node("Sin", ["a"], ["b"])]
    opsets = [helper.make_opsetid("", graph.opset)]
    graph.functions.append(helper.make_function("", name, ["a"], ["b"], body, opsets))
    return graph.node(name, x)


def side_by_side(op: str, **attributes: int) -> Callable[[Graph, str, int], str]:
    def build(graph: Graph, x: str, nodes: int) -> str:
        parts = [graph.node("MatMul", x, rotation(graph)) for _ in range(nodes)]
        return graph.node(op, *parts, **attributes)

    return build


def there_and_back(graph: Graph, x: str, nodes: int) -> str:
    """As in a U-Net: every value of the first half stays alive until the second."""
    values = [x]
    while len(values) < nodes // 2:
        values.append(graph.node("Sin", values[-1]))
    for value in reversed(values):
        x = graph.node("Max", x, value)
    return x


def one_weight(graph: Graph, x: str, nodes: int) -> str:
    weight = graph.constant(np.eye(WIDTH))
    return repeated(lambda graph, x: graph.node("MatMul", x, weight))(graph, x, nodes)


def constants(graph: Graph, x: str, nodes: int) -> str:
    add = repeated(lambda graph, total: graph.node("Add", total, graph.normal([WIDTH], 1)))
    return graph.node("Add", x, add(graph, graph.normal([WIDTH], 1), nodes))


def running_constant(graph: Graph, x: str, nodes: int) -> str:
    """Each layer uses a constant that is made from the one before."""
    constant = graph.normal([WIDTH], 1)
    while len(graph.graph.node) < nodes:
        constant = graph.node("Sin", constant)
        x = graph.node("Add", x, constant)
    return x


def running_size(graph: Graph, x: str, nodes: int) -> str:
    """The same with an integer, whose value lowering needs."""
    axis, one = (graph.constant([n], np.int64) for n in (0, 1))
    while len(graph.graph.node) < nodes:
        axis = graph.node("Sub", one, axis)
        x = graph.node("Sub", x, graph.node("ReduceMean", x, axis))
    return x


def select_rows(graph: Graph, x: str) -> str:
    """Their number depends on data, so each selection ends a stage."""
    largest = graph.node("ReduceMax", x, graph.constant([1], np.int64), keepdims=0)
    is_kept = graph.node("Greater", largest, graph.constant(-1e9))
    return graph.node("Compress", x, is_kept, axis=0)


def sequence(graph: Graph, x: str, nodes: int) -> str:
    items = graph.node("SequenceEmpty")
    while len(graph.graph.node) < nodes:
        x = graph.node("Sin", x)
        items = graph.node("SequenceInsert", items, x)
    return graph.node("ConcatFromSequence", items, axis=1)


def shuffled(graph: Graph, x: str, nodes: int) -> str:
    x = KINDS["elementwise"](graph, x, nodes)
    graph.graph.node.reverse()
    return x


KINDS: dict[str, Callable[[Graph, str, int], str]] = {
    "elementwise": repeated(lambda g, x: g.node("Sin", g.node("Add", x, g.normal([WIDTH], 1)))),
    "reversed": shuffled,
    "products": repeated(lambda g, x: g.node("MatMul", x, rotation(g))),
    "one-weight": one_weight,
    "biases": lambda g, x, nodes: repeated(lambda g, x: g.node("Add", x, g.normal([WIDTH], 1)))(
        g, g.node("MatMul", x, rotation(g)), nodes
    ),
    "residuals": repeated(
        lambda g, x: g.node("Softmax", g.node("Add", x, g.node("MatMul", x, rotation(g))))
    ),
    "convolutions": repeated(convolve),
    "shapes": repeated(lambda g, x: g.node("Reshape", g.node("Sin", x), g.node("Shape", x))),
    "transposes": repeated(lambda g, x: g.node("Sin", g.node("Transpose", x))),
    "wide-sum": side_by_side("Sum"),
    "wide-concat": side_by_side("Concat", axis=1),
    "long-lived": there_and_back,
    "constants": constants,
    "running-constant": running_constant,
    "running-size": running_size,
    "sequence": sequence,
    "functions": repeated(call),
    "fixed-branches": repeated(lambda g, x: branch(g, x, g.constant(True, np.bool_))),
    "data-branches": repeated(on_data),
    "data-sizes": repeated(select_rows),
}


def long_graph(kind: str, nodes: int) -> onnx.ModelProto:
    """From x[batch, WIDTH] to y."""
    graph = Graph(kind, opset=20)
    y = KINDS[kind](graph, graph.input("x", ["batch", WIDTH]), nodes)
    graph.output(graph.node("Identity", y), "y", ["rows", "columns"])
    return graph.model()
