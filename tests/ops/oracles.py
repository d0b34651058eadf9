"""Builds small models, and compares Tenon with ONNX Runtime and with onnx.reference.

Each of the two has gaps and faults of its own, so a result must agree with one of them. Where that
would leave a choice that matters, test_specification.py gives the right value.
"""

import os
import warnings

import numpy as np
import onnxruntime
from onnx.reference import ReferenceEvaluator

import tenon
from conformance import difference
from onnx import helper, numpy_helper

ML = "ai.onnx.ml"
MICROSOFT = "com.microsoft"
DEVICE = os.environ.get("TENON_TEST_DEVICE", "cpu")
onnxruntime.set_default_logger_severity(4)


class Draw:
    """Seeded random attributes and tensors."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)

    def one_of(self, *options):
        return options[self.random.integers(len(options))]

    def flag(self):
        return self.one_of(0, 1)

    def integer(self, low, high):
        return int(self.random.integers(low, high + 1))

    def integers(self, low, high, count):
        return [self.integer(low, high) for _ in range(count)]

    def shape(self, least_rank=1, most_rank=4, smallest=1):
        return self.integers(smallest, 5, self.integer(least_rank, most_rank))

    def axis(self, rank, signed=True):
        return self.integer(-rank if signed else 0, rank - 1)

    def axes(self, rank, signed=True, least=1):
        chosen = self.random.permutation(rank)[: self.integer(least, rank)]
        return [int(axis) - rank * (signed and self.flag()) for axis in chosen]

    def tensor(self, *shape, dtype=np.float32):
        if np.dtype(dtype).kind == "f":
            return np.asarray(self.random.standard_normal(shape), dtype)
        return self.indices(0 if np.dtype(dtype).kind in "bu" else -9, 9, *shape).astype(dtype)

    def indices(self, low, high, *shape):
        return np.asarray(self.random.integers(low, high + 1, shape))


def ints(values):
    return np.array(values, np.int64)


def floats(values):
    return np.array(values, np.float32)


def declare(name, array=None, is_dynamic=False):
    if array is None:
        return helper.make_empty_tensor_value_info(name)
    shape = [f"{name}_{axis}" if is_dynamic else size for axis, size in enumerate(array.shape)]
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), shape)


def graph_of(nodes, inputs, outputs, constants=None):
    """Inputs and outputs are declarations, or bare names."""
    ports = [[declare(x) if isinstance(x, str) else x for x in side] for side in (inputs, outputs)]
    stored = [numpy_helper.from_array(value, name) for name, value in (constants or {}).items()]
    return helper.make_graph(nodes, "test", *ports, stored)


def model_of(graph, opset=21, ml_opset=3, functions=()):
    versions = {"": opset, ML: ml_opset} | {function.domain: 1 for function in functions}
    versions |= {each.domain: 1 for each in graph.node if each.domain == MICROSOFT}
    opsets = [helper.make_opsetid(*pair) for pair in versions.items()]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10, functions=functions)


def node(operator, inputs, outputs, **attributes):
    """Names are separated by commas. An attribute of None is left out."""
    return helper.make_node(operator, inputs.split(","), outputs.split(","), **attributes)


def single_node(operator, inputs, *, outputs=1, opset=21, fed=None, dynamic=False, **attributes):
    """The model and its feeds. Inputs after the first `fed` are stored, and None omits one."""
    names = ["" if value is None else f"x{i}" for i, value in enumerate(inputs)]
    given = {name: np.asarray(value) for name, value in zip(names, inputs, strict=True) if name}
    feeds = {name: given.pop(name) for name in list(given)[:fed]}
    results = [f"y{i}" for i in range(outputs)]
    ports = [declare(name, value, dynamic) for name, value in feeds.items()]
    graph = graph_of(
        [helper.make_node(operator, names, results, **attributes)], ports, results, given
    )
    ml_opset = 5 if operator == "TreeEnsemble" else 3
    return model_of(graph, opset, ml_opset), feeds


def run(operator, inputs, **settings):
    model, feeds = single_node(operator, inputs, **settings)
    return list(tenon.Engine(model.SerializeToString(), device=DEVICE).run(feeds).values())


def by_onnxruntime(model, feeds):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)


def by_reference(model, feeds):
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        return ReferenceEvaluator(model).run(None, feeds)


def assert_agrees(results, model, feeds, atol=2e-5):
    faults = []
    for oracle in (by_onnxruntime, by_reference):
        try:
            expected = oracle(model, feeds)
        except Exception as error:
            faults.append(f"{oracle.__name__} cannot run it: {str(error)[:200]}")
            continue
        found = [
            difference(x, np.asarray(y), *((1e-2, 1e-2) if x.dtype == np.float16 else (1e-4, atol)))
            for x, y in zip(results.values(), expected, strict=True)
        ]
        if not any(found):
            return
        faults.append(f"{oracle.__name__}: {found}")
    shapes = {name: value.shape for name, value in feeds.items()}
    nodes = [helper.printable_node(each)[:300] for each in model.graph.node[:30]]
    raise AssertionError(f"opset {model.opset_import[0].version} {nodes} {shapes}: {faults}")


def check_calls(model, calls, atol=2e-5):
    """One Engine serves all the calls."""
    engine = tenon.Engine(model.SerializeToString(), device=DEVICE)
    for feeds in calls:
        assert_agrees(engine.run(feeds), model, feeds, atol)


def check(operator, inputs, *, atol=2e-5, **settings):
    """With fixed shapes and stored parameters, and with free shapes and everything fed."""
    model, feeds = single_node(operator, inputs, fed=1, **settings)
    stored = tenon.Engine(model.SerializeToString(), device=DEVICE).run(feeds)
    assert_agrees(stored, model, feeds, atol)
    free, all_feeds = single_node(operator, inputs, dynamic=True, **settings)
    assert_agrees(
        tenon.Engine(free.SerializeToString(), device=DEVICE).run(all_feeds), model, feeds, atol
    )
