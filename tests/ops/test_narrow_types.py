"""Casts to and from floats of 8 bits or fewer and integers of 4 or 2, against ml_dtypes."""

import ml_dtypes
import numpy as np
import pytest

import tenon
from onnx import helper
from oracles import DEVICE, graph_of, model_of, node, run

FLOATS = [
    "float8_e4m3fn",
    "float8_e4m3fnuz",
    "float8_e5m2",
    "float8_e5m2fnuz",
    "float4_e2m1fn",
    "float6_e2m3fn",
    "float6_e3m2fn",
]
ALL = [*FLOATS, "float8_e8m0fnu", "int4", "uint4", "int2", "uint2"]


def every_value(name):
    bits = (ml_dtypes.iinfo if "int" in name else ml_dtypes.finfo)(name).bits
    return np.arange(2**bits, dtype=np.uint8).view(name)


def cast(x, name, **settings):
    return run(
        "Cast", [x], opset=28, to=helper.np_dtype_to_tensor_dtype(np.dtype(name)), **settings
    )[0]


@pytest.mark.parametrize("name", ALL)
def test_every_code_has_its_value_when_fed_and_when_stored(name):
    x = every_value(name)
    np.testing.assert_array_equal(cast(x, "float32"), x.astype(np.float32), strict=True)
    nodes = [node("Transpose", "w", "t"), node("Cast", "t", "y", to=1)]
    model = model_of(graph_of(nodes, [], ["y"], {"w": x[:-1].reshape(-1, 1)}), 28)
    stored = tenon.Engine(model.SerializeToString(), device=DEVICE).run({})["y"]
    np.testing.assert_array_equal(stored[0], x[:-1].astype(np.float32))


@pytest.mark.filterwarnings("ignore:invalid value", "ignore:overflow")
@pytest.mark.parametrize("saturate", [0, 1])
@pytest.mark.parametrize("name", FLOATS)
def test_each_value_and_each_tie_rounds_to_the_nearest_even_code(name, saturate):
    values = np.sort(every_value(name).astype(np.float32))
    values = values[np.isfinite(values)]
    ties = (values[1:] + values[:-1]) / 2
    edges = values[-1] * np.float32([1.01, 1.03125, 1.0625, 1.125, 1.5, 1e30, np.inf, 1e-38, 0])
    x = np.concatenate(
        [
            values,
            ties,
            np.nextafter(ties, np.float32(1e9)),
            np.nextafter(ties, np.float32(-1e9)),
            edges,
            -edges,
        ]
    )
    expected = (
        (np.clip(x, values[0], values[-1]) if saturate else x).astype(name).astype(np.float32)
    )
    result = cast(x, name, saturate=saturate).astype(np.float32)
    np.testing.assert_array_equal(result, expected)
    np.testing.assert_array_equal(
        np.signbit(result[result == 0]), np.signbit(expected[result == 0])
    )


def test_a_float64_is_rounded_once():
    assert cast(np.array([1.0625 + 1e-12, 1.0625]), "float8_e4m3fn").tolist() == [1.125, 1]


@pytest.mark.parametrize(
    ("mode", "expected"),
    [("up", [1, 2, 2, 2**-126]), ("down", [1, 1, 1, 2**-127]), ("nearest", [1, 1, 2, 2**-126])],
)
def test_a_scale_is_rounded_as_its_mode_says(mode, expected):
    x = np.float32([1, 1.25, 1.5, 1.5 * 2**-127])
    assert cast(x, "float8_e8m0fnu", round_mode=mode).astype(np.float64).tolist() == expected


def test_an_integer_wraps_into_a_narrow_one():
    x = np.arange(-20, 20)
    assert cast(x, "int4").astype(int).tolist() == ((x + 8) % 16 - 8).tolist()


def test_codes_are_never_taken_for_numbers():
    with pytest.raises(tenon.UnsupportedError, match=r"unsupported type int4 \(.*Relu"):
        run("Relu", [every_value("int4")])
    model = model_of(
        graph_of([node("Identity", "x", "y")], [helper.make_tensor_value_info("x", 22, [2])], ["y"])
    )
    with pytest.raises(tenon.InputError, match="has the type uint8, but the model takes int4"):
        tenon.Engine(model.SerializeToString()).run({"x": np.uint8([1, 2])})
