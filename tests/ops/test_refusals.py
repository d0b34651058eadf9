"""A wrong model or a wrong index gives an Error that says why, and never a crash."""

import contextlib

import numpy as np
import pytest

import onnx
import tenon
from conformance import FOLDER, PLAIN_TYPES, outcomes, tensors_in
from oracles import ML, Draw, floats, ints, run, single_node

IMAGE = np.ones((1, 2, 4, 4), np.float32)
WEIGHTS = np.ones((2, 2, 3, 3), np.float32)
ROW = floats([[1, 2, 3]])
CYCLE = {
    "domain": ML,
    "nodes_treeids": [0, 0, 0],
    "nodes_nodeids": [0, 1, 2],
    "nodes_modes": ["BRANCH_LEQ", "BRANCH_LEQ", "LEAF"],
    "nodes_featureids": [0, 0, 0],
    "nodes_values": [0.0, 0.0, 0.0],
    "nodes_truenodeids": [1, 1, 0],
    "nodes_falsenodeids": [2, 2, 0],
}
TREE = CYCLE | {"nodes_truenodeids": [1, 2, 0]}


@pytest.mark.parametrize(
    ("operator", "inputs", "attributes", "reason"),
    [
        ("Conv", [IMAGE, WEIGHTS], {"strides": [1]}, "strides has 1 values, not 2"),
        ("Conv", [IMAGE, WEIGHTS], {"strides": [0, 1]}, "strides holds 0"),
        ("Conv", [IMAGE, WEIGHTS], {"group": 3}, "3 groups"),
        ("Conv", [IMAGE, WEIGHTS], {"dilations": [9, 9]}, "does not fit"),
        ("Conv", [IMAGE, WEIGHTS[:, :1]], {}, "2 channels, but the weights take 1"),
        ("ConvTranspose", [IMAGE, WEIGHTS], {"auto_pad": "SAME"}, 'auto_pad is "SAME"'),
        ("MaxPool", [IMAGE], {}, "kernel_shape"),
        ("Resize", [IMAGE, None, floats([1, 1, -1, 2])], {}, "a scale is -1"),
        ("Resize", [IMAGE, None, floats([2, 2])], {}, "scales has 2 values, not 4"),
        ("Pad", [ROW, ints([1, 1])], {}, "pads has 2 values, not 4"),
        ("Gather", [ROW, ints([0, 7, 0])], {}, "7"),
        ("GatherND", [ROW.T @ ROW, ints([[0, 3], [0, 0], [1, 1]])], {}, "3"),
        ("ScatterElements", [ROW, ints([[-4]]), floats([[0]])], {"axis": 1}, "-4"),
        ("TopK", [ROW, ints([4])], {"outputs": 2}, "4 elements"),
        ("Range", [ints(0), ints(3), ints(0)], {}, "delta is 0"),
        ("Einsum", [ROW], {"equation": "ij->k"}, "new one"),
        ("TreeEnsembleRegressor", [ROW], CYCLE, "cycle"),
        ("TreeEnsembleRegressor", [ROW], TREE | {"nodes_featureids": [0, 5, 0]}, "trees read 6"),
        ("TreeEnsembleRegressor", [ROW], TREE | {"nodes_falsenodeids": [2, 8, 0]}, "no node 8"),
        ("Relu", [ROW], {"opset": 99}, "opset 99"),
    ],
)
@pytest.mark.parametrize("fed", [1, None])
def test_the_error_gives_the_reason(operator, inputs, attributes, reason, fed):
    with pytest.raises(tenon.Error, match=reason):
        run(operator, inputs, fed=fed, **attributes)


def test_a_newer_ir_version_or_ml_opset_is_refused():
    model, _ = single_node("Binarizer", [ROW], domain=ML)
    model.ir_version, model.opset_import[1].version = 14, 5
    tenon.Engine(model.SerializeToString())
    model.opset_import[1].version = 6
    with pytest.raises(tenon.UnsupportedError, match="opset 6 of ai.onnx.ml"):
        tenon.Engine(model.SerializeToString())
    model.ir_version = 15
    with pytest.raises(tenon.UnsupportedError, match="IR version 15"):
        tenon.Engine(model.SerializeToString())


def others_for(x, number):
    if not isinstance(x, np.ndarray):
        return [None, [], [ROW, IMAGE], [ints(number)], ROW]
    x = np.atleast_1d(x)
    others = [x[:0], x[..., :0], x[None], x[..., 1:], x.ravel()]
    if x.dtype == object:
        return [*others, np.full_like(x, ""), np.full_like(x, str(number)), np.zeros(x.shape)]
    others += [x.astype(dtype) for dtype in (np.int64, bool, np.float32)]
    largest = x.astype(np.float64) == x.astype(np.float64).max(initial=0)
    return [*others, np.zeros((), x.dtype), np.where(largest, ints(number).astype(x.dtype), x)]


def damage(draw, graph, feeds):
    """Changes one attribute, operand or input, in place."""
    node = draw.one_of(*graph.node)
    number = draw.one_of(-(2**63), -3, -1, 0, 1, 2, 5, 2**63 - 1)
    kind = draw.integer(0, 3)
    if kind == 0 and node.attribute:
        attribute = draw.one_of(*node.attribute)
        if attribute.ints:
            attribute.ints[:] = draw.one_of(
                attribute.ints[1:], [*attribute.ints[1:], number], [*attribute.ints, 1]
            )
        elif attribute.type == attribute.INT:
            attribute.i = number
        else:
            node.attribute.remove(attribute)
    elif kind == 1 and node.input:
        node.input[draw.axis(len(node.input))] = draw.one_of("", *feeds)
    elif feeds:
        name = draw.one_of(*feeds)
        feeds[name] = draw.one_of(*others_for(feeds[name], number))


def damaged_cases(operator, count):
    draw = Draw(list(operator.encode()))
    names = [
        case.name
        for case in outcomes()
        if case.verdict == "passed" and case.operators == {operator}
    ]
    for _ in range(count if names else 0):
        folder = FOLDER / draw.one_of(*names)
        model = onnx.load(folder / "model.onnx")
        feeds = tensors_in(folder / "test_data_set_0", "input", model.graph.input)
        for value in model.graph.input:
            if value.type.tensor_type.elem_type in PLAIN_TYPES:
                value.ClearField("type")
            elif value.type.HasField("tensor_type"):
                value.type.tensor_type.ClearField("shape")
        for _ in range(draw.integer(1, 2)):
            damage(draw, model.graph, feeds)
        for name in list(feeds)[draw.integer(0, 2 * len(feeds)) :]:
            if isinstance(feeds[name], np.ndarray):
                model.graph.initializer.append(onnx.numpy_helper.from_array(feeds.pop(name), name))
        yield model, feeds


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_damaged_models_give_a_result_or_an_error():
    tried = ran = 0
    for operator in sorted({name for case in outcomes() for name in case.operators}):
        for model, feeds in damaged_cases(operator, 25):
            tried += 1
            with contextlib.suppress(tenon.Error):
                tenon.Engine(model.SerializeToString(), timeout=1).run(feeds)
                ran += 1
    assert tried / 10 < ran < tried
