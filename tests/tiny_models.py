"""Models of a node or two, for the tests of the interfaces."""

import numpy as np

from onnx import helper


def declare(name, dtype=np.float32, shape=None):
    element_type = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, element_type, shape)


def model_of(nodes, inputs, outputs, initializers=()):
    """The model's bytes."""
    graph = helper.make_graph(nodes, "test", inputs, outputs, initializers)
    opsets = [helper.make_opsetid("", 21)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString()


def identity(dtype=np.float32, shape=None):
    node = helper.make_node("Identity", ["x"], ["y"])
    return model_of([node], [declare("x", dtype, shape)], [declare("y", dtype, shape)])


def sum_and_difference(a="a", b="b"):
    nodes = [helper.make_node("Add", [a, b], ["sum"]), helper.make_node("Sub", [a, b], ["gap"])]
    ports = [declare(name, shape=["n", 2]) for name in (a, b, "sum", "gap")]
    return model_of(nodes, ports[:2], ports[2:])


def two_unknown_operators():
    nodes = [
        helper.make_node("Frobnicate", ["x"], ["t"]),
        helper.make_node("Twiddle", ["t"], ["y"]),
    ]
    return model_of(nodes, [declare("x", shape=[1])], [declare("y", shape=[1])])


LFS_POINTER = (
    b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 12\n"
)

# The content of a file that is no usable model (None if it is missing), and what its error says.
BAD_MODELS = {
    "missing": (None, "No such file"),
    "empty": (b"", "empty"),
    "truncated": (identity()[:30], "at byte .*truncated"),
    "text": (b"<html>Not found</html>", "not a valid ONNX model"),
    "pointer": (LFS_POINTER, "git lfs pull"),
    "zip": (b"PK\x03\x04....", "zip archive"),
    "operators": (two_unknown_operators(), "(?s)Frobnicate.*Twiddle"),
}
