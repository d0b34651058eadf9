"""engine.jacobian, against central differences of the model itself in float64."""

import numpy as np
import pytest

import tenon
import zoo.dense
from onnx import helper, numpy_helper
from tiny_models import declare, model_of

RANDOM = np.random.default_rng(0)
CONSTANTS = {
    "one": np.array([1]),
    "axis": np.array(1),
    "low": np.array(0.3),
    "high": np.array(0.7),
    "picks": np.array([2, 0, 2]),
    "row": RANDOM.uniform(0.5, 2, 4),
    "matrix": RANDOM.normal(size=(4, 3)),
}
# x is in (0.1, 0.9), "centred" has both signs and passes 3, and "turned" is x reversed.
UNIT = "Sqrt Log Asin Acos Atanh Tan Reciprocal"
ANY = (
    "Abs Neg Relu Exp Tanh Erf Sin Cos Atan Sinh Cosh Asinh Sigmoid Softplus Softsign Mish Gelu "
    "HardSwish HardSigmoid LeakyRelu Elu Selu Floor Sign Softmax LogSoftmax"
)
CASES = [
    *((name, ["x"], {}) for name in UNIT.split()),
    *((name, ["centred"], {}) for name in ANY.split()),
    *((name, ["x", "turned"], {}) for name in ["Sub", "Mul", "Div", "Pow", "Min", "Max"]),
    *((f"Reduce{name}", ["x", "one"], {}) for name in ["Sum", "Max", "Min", "Prod", "L2"]),
    ("Gelu", ["centred"], {"approximate": "tanh"}),
    ("Mod", ["centred", "turned"], {"fmod": 1}),
    ("PRelu", ["centred", "turned"], {}),
    ("Clip", ["x", "low", "high"], {}),
    ("MatMul", ["x", "matrix"], {}),
    ("Einsum", ["x", "turned"], {"equation": "bi,bj->bij"}),
    ("Concat", ["x", "centred"], {"axis": 1}),
    ("Gather", ["x", "picks"], {"axis": 1}),
    ("CumSum", ["x", "axis"], {}),
    ("LayerNormalization", ["x", "row"], {}),
]


def model_with(operator, operands, attributes):
    constants = CONSTANTS | {
        "order": np.array([3, 2, 1, 0]),
        "half": np.array(0.5),
        "ten": np.array(10.0),
    }
    nodes = [
        helper.make_node("Gather", ["x", "order"], ["turned"], axis=1),
        helper.make_node("Sub", ["x", "half"], ["shifted"]),
        helper.make_node("Mul", ["shifted", "ten"], ["centred"]),
        helper.make_node(operator, operands, ["y"], **attributes),
    ]
    tensors = [numpy_helper.from_array(value, name) for name, value in constants.items()]
    ports = [declare("x", np.float64, ["n", 4])], [declare("y", np.float64)]
    return model_of(nodes, *ports, tensors)


def differences(engine, x, step):
    columns = [
        engine.run({"x": x + move})["y"] - engine.run({"x": x - move})["y"]
        for move in step * np.eye(x.shape[1], dtype=x.dtype)
    ]
    return np.stack([column.reshape(len(x), -1) for column in columns], axis=2) / (2 * step)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0])
def test_an_operator_has_the_slope_of_its_differences(case):
    engine = tenon.Engine(model_with(*case))
    x = np.random.default_rng(1).uniform(0.1, 0.9, (20, 4))
    expected = differences(engine, x, 1e-6)
    np.testing.assert_allclose(engine.jacobian({"x": x}), expected, 1e-6, 1e-7, strict=True)


def test_a_float32_network_on_any_device(device):
    model = zoo.dense.dense_net((5, 16, 16, 3), "Tanh").SerializeToString()
    engine = tenon.Engine(model, device=device)
    x = np.random.default_rng(2).standard_normal((101, 5), np.float32)
    expected = differences(engine, x, 1e-2)
    np.testing.assert_allclose(engine.jacobian({"x": x}), expected, atol=1e-3, strict=True)
    assert engine.jacobian({"x": x[:0]}).shape == (0, 3, 5)


def test_several_inputs_and_outputs_are_packed_in_order_and_integers_have_no_slope():
    nodes = [
        helper.make_node("Cast", ["count"], ["factor"], to=1),
        helper.make_node("Mul", ["x", "factor"], ["y"]),
        helper.make_node("ArgMax", ["x"], ["best"], axis=1),
    ]
    inputs = [declare("count", np.int64, ["n", 1]), declare("x", shape=["n", 2])]
    engine = tenon.Engine(model_of(nodes, inputs, [declare("y"), declare("best", np.int64)]))
    slopes = engine.jacobian({"count": np.array([[7]]), "x": np.ones((1, 2), np.float32)})
    assert slopes.tolist() == [[[0, 7, 0], [0, 0, 7], [0, 0, 0]]]


def test_corners_and_nan():
    root = tenon.Engine(model_with("Sqrt", ["x"], {})).jacobian({"x": np.array([[0, 4, -1, 1.0]])})
    nan = np.nan
    expected = [[np.inf, 0, 0, 0], [0, 0.25, 0, 0], [nan, nan, nan, nan], [0, 0, 0, 0.5]]
    np.testing.assert_array_equal(root, [expected])
    product = tenon.Engine(model_with("ReduceProd", ["x", "one"], {}))
    x = np.array([[0, 2, 3, 4], [0, 0, 3, 4.0]])
    assert product.jacobian({"x": x}).tolist() == [[[24, 0, 0, 0]], [[0, 0, 0, 0]]]


def test_a_model_that_mixes_samples_has_one_matrix_for_the_whole_call():
    engine = tenon.Engine(model_with("ReduceSum", ["x"], {}))
    assert engine.jacobian({"x": np.ones((2, 4))}).tolist() == [[1] * 8]


def test_a_model_whose_sizes_depend_on_data():
    node = helper.make_node("Unique", ["x"], ["y"])
    engine = tenon.Engine(model_of([node], [declare("x", shape=[3])], [declare("y")]))
    assert engine.jacobian({"x": np.float32([5, 2, 5])}).tolist() == [[0, 1, 0], [1, 0, 0]]
