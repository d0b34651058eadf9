"""ONNX Runtime's fused operators, the SVMs, the newest operators and the oldest opsets."""

import math

import numpy as np
import pytest

from oracles import MICROSOFT, check, floats, ints, run
from random_contrib import CONTRIB_CASES


@pytest.mark.seeds(20)
@pytest.mark.parametrize("case", CONTRIB_CASES)
def test_agrees_with_an_oracle(case, draw):
    operator, inputs, settings = case(draw)
    check(operator, inputs, atol=1e-4, **settings)


@pytest.mark.parametrize("is_last", [0, 1])
def test_group_norm_normalises_each_group(draw, is_last):
    x, scale, shift = draw.tensor(2, 6, 3, 4), draw.tensor(6), draw.tensor(6)
    groups = x.reshape(2, 3, -1)
    plain = (groups - groups.mean(2, keepdims=True)) / np.sqrt(groups.var(2, keepdims=True) + 1e-5)
    y = plain.reshape(x.shape) * scale[:, None, None] + shift[:, None, None]
    order = (0, 2, 3, 1) if is_last else (0, 1, 2, 3)
    x, y = x.transpose(order), y.transpose(order)
    settings = {"domain": MICROSOFT, "groups": 3, "channels_last": is_last}
    (result,) = run("GroupNorm", [x, scale, shift], activation=1, **settings)
    np.testing.assert_allclose(result, y / (1 + np.exp(-y)), 1e-4, 1e-5)
    if is_last:
        skip, bias = draw.tensor(2, 6), draw.tensor(6)
        inputs = [x - skip[:, None, None] - bias, scale, shift, skip, bias]
        results = run("SkipGroupNorm", inputs, activation=0, outputs=2, **settings)
        np.testing.assert_allclose(results, [y, x], 1e-4, 1e-5)


def test_the_fusions_of_diffusion_models(draw):
    x, bias, skip = draw.tensor(2, 3, 8), draw.tensor(8), draw.tensor(2, 3, 8)
    left, right = np.split(x + bias, 2, 2)
    gelu = right * (1 + np.vectorize(math.erf)(right / 2**0.5)) / 2
    np.testing.assert_allclose(
        run("BiasSplitGelu", [x, bias], domain=MICROSOFT)[0], left * gelu, 1e-4, 1e-5
    )
    np.testing.assert_allclose(
        run("BiasAdd", [x, bias, skip], domain=MICROSOFT)[0], x + bias + skip, 1e-4, 1e-5
    )
    image, weights = draw.tensor(1, 3, 5, 6), draw.tensor(4, 3, 2, 3)
    (last,) = run(
        "NhwcConv", [np.moveaxis(each, 1, 3) for each in (image, weights)], domain=MICROSOFT
    )
    np.testing.assert_allclose(
        np.moveaxis(last, 3, 1), run("Conv", [image, weights])[0], 1e-4, 1e-5
    )


def test_distances_keep_their_digits_far_from_the_origin():
    points = floats([[1e4, 1e4], [1e4 + 3, 1e4 + 4]])
    (distances,) = run("CDist", [points, points], domain=MICROSOFT, metric="euclidean")
    assert distances.tolist() == [[0, 5], [5, 0]]


X = np.arange(-12, 12, dtype=np.float32).reshape(2, 3, 4)
SLOPES = floats([1, 2, 3])


@pytest.mark.parametrize(
    ("operator", "inputs", "settings", "expected"),
    [
        ("Add", [X, SLOPES], {"broadcast": 1, "axis": 1}, X + SLOPES[:, None]),
        ("Sub", [X, X[0]], {"broadcast": 1}, X - X[0]),
        (
            "Greater",
            [X, floats([0, 5])],
            {"broadcast": 1, "axis": 0},
            floats([0, 5])[:, None, None] < X,
        ),
        ("PRelu", [X, SLOPES], {}, np.where(X < 0, X * SLOPES[:, None], X)),
        ("Cast", [X], {"to": "INT32"}, X.astype(np.int32)),
        ("Reshape", [X], {"shape": [0, -1]}, X.reshape(2, 12)),
        ("Concat", [X, X], {}, np.concatenate([X, X], 1)),
        ("Pad", [X], {"paddings": [0, 0, 1, 0, 0, 2]}, np.pad(X, [(0, 0), (0, 0), (1, 2)])),
        ("Tile", [X, floats(2), floats(1)], {}, np.tile(X, (1, 2, 1))),
        ("Upsample", [X[None]], {"height_scale": 2.0, "width_scale": 1.0}, X[None].repeat(2, 2)),
        ("Dropout", [X], {"is_test": 1, "ratio": 0.5}, X),
        ("DynamicSlice", [X, ints([1]), ints([3]), ints([2])], {}, X[..., 1:3]),
        ("Scale", [X], {"scale": 2.0}, 2 * X),
    ],
)
def test_opset_1_has_its_own_meanings(operator, inputs, settings, expected):
    np.testing.assert_array_equal(
        run(operator, inputs, opset=1, **settings)[0], expected, strict=True
    )
