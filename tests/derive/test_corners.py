"""Where a slope is a matter of choice, both directions make PyTorch's."""

import numpy as np
import pytest

import tenon
from operator_cases import case

CORNERS = {
    "Relu": ("y = Relu(x)", [0], [0]),
    "Abs": ("y = Abs(x)", [0], [0]),
    "LeakyRelu": ("y = LeakyRelu <alpha = 0.25> (x)", [0], [0.25]),
    "Elu": ("y = Elu <alpha = 2.0> (x)", [0], [2]),
    "Clip": ("y = Clip(x, zero, one)", [-1, 0, 1, 2], [0, 1, 1, 0]),
    "HardSigmoid": ("y = HardSigmoid <alpha = 0.25> (x)", [-2, 0, 2], [0, 0.25, 0]),
    "HardSwish": ("y = HardSwish(x)", [-3, 3], [0, 1]),
    "Max": ("y = Max(x, one)", [0, 1, 2], [0, 0.5, 1]),
    "Min": ("y = Min(one, x)", [0, 1, 2], [1, 0.5, 0]),
    "ReduceMax": ("y = ReduceMax(x)", [3, 1, 3], [0.5, 0, 0.5]),
    "MaxPool": ("y = MaxPool <kernel_shape = [2]> (x)", [3, 3, 3, 1], [1, 1, 1, 0]),
    "Norm": ("y = ReduceL2(x)", [0, 0], [0, 0]),
    "Product": ("y = ReduceProd(x)", [0, 2, 3], [6, 0, 0]),
    "Power": ("y = Pow(x, x)", [0], [0]),
    "Masked": (
        "is_far = Greater(x, zero) r = Sqrt(x) e = Div(one, r) y = Where(is_far, e, zero)",
        [0, -1, 4],
        [0, 0, -1 / 16],
    ),
    "Saturated": ("y = Tanh(x)", [30, np.inf], [4 * np.exp(-60), 0]),
}


@pytest.mark.parametrize("name", CORNERS)
def test_a_corner(name, each_device):
    nodes, x, expected = CORNERS[name]
    model = case(nodes, (1, len(x)), zero=0.0, one=1.0).SerializeToString()
    x = np.float64([[x]])
    reverse = tenon.Engine(model, device=each_device, derive=["gradient:x"])
    np.testing.assert_allclose(reverse.run({"x": x})["grad_x"], [[expected]], 1e-12)
    forward = tenon.Engine(model, device=each_device, derive=["tangent:x"])
    moves = np.eye(x.size).reshape(-1, *x.shape)
    slopes = [forward.run({"x": x, "fwd_x": move})["fwd_y"].sum() for move in moves]
    np.testing.assert_allclose(slopes, expected, 1e-12)


def test_a_masked_pair_at_distance_zero_spoils_no_derivative(device):
    model = case(
        """r = ReduceL2(x, last) unit = Div(x, r) h = MatMul(unit, w) a = Tanh(h) b = MatMul(a, v)
        is_far = Greater(r, zero) y = Where(is_far, b, zero)""",
        (3,), last=[1], zero=0.0, w=np.eye(3) + 0.5, v=np.ones((3, 1)),
    )  # fmt: skip
    engine = tenon.Engine(
        model.SerializeToString(), device=device, derive=["gradient:x,w,v", "tangent:x"]
    )
    x = np.float64([[1, 2, 3], [0, 0, 0]])
    masked, alone = (engine.run({"x": x[:n], "fwd_x": np.ones((n, 3))}) for n in (2, 1))
    for name in ("grad_w", "grad_v", "fwd_grad_w", "fwd_grad_v"):
        np.testing.assert_allclose(masked[name], alone[name], 1e-12, equal_nan=False)
    assert masked["grad_x"][1].tolist() == masked["fwd_grad_x"][1].tolist() == [0, 0, 0]


def test_a_hessian_is_right_where_the_gradient_is_zero():
    model = case("s = Sin(x) y = Mul(s, s)", (2,)).SerializeToString()
    engine = tenon.Engine(model, derive=["gradient:x", "jacobian:x"])
    assert engine.run({"x": np.zeros((1, 2))})["jac_grad_x_x"].tolist() == [[[2, 0], [0, 2]]]


@pytest.mark.parametrize("size", [3, 5, 26])
@pytest.mark.parametrize(
    "zeros", [np.s_[:, 0], np.s_[1], np.s_[0, 1]], ids=["column", "row", "one"]
)
def test_the_slopes_of_a_determinant_are_its_cofactors_singular_or_not(size, zeros):
    x = np.triu(np.random.default_rng(0).uniform(0.8, 1.2, (size, size)), -1) + np.eye(size)
    x[zeros] = 0

    def cofactor(i, j):
        return (-1) ** (i + j) * np.linalg.det(np.delete(np.delete(x, i, 0), j, 1))

    engine = tenon.Engine(case("y = Det(x)", x.shape).SerializeToString(), derive=["gradient:x"])
    expected = np.array([[cofactor(i, j) for j in range(size)] for i in range(size)])
    np.testing.assert_allclose(
        engine.run({"x": x[None]})["grad_x"][0], expected, 1e-9, 1e-9 * abs(expected).max()
    )
