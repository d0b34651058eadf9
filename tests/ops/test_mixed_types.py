"""Nothing is narrowed before it is used, and arithmetic on sizes respects its type."""

import numpy as np
import pytest
from ml_dtypes import bfloat16
from numpy.testing import assert_allclose, assert_array_equal

import tenon
from onnx import helper
from oracles import DEVICE, declare, floats, graph_of, ints, model_of, node, run

HALVES = pytest.mark.parametrize("half", [np.float16, bfloat16])


def assert_rounded_once(actual, expected, dtype):
    assert actual.dtype == dtype
    steps = {np.float16: 2.0**-10, bfloat16: 2.0**-7}[dtype]
    assert_allclose(actual.astype(np.float64), expected, rtol=0.51 * steps, atol=1e-5)


@HALVES
@pytest.mark.parametrize("fed", [1, None])
def test_a_batch_norm_keeps_its_wide_statistics(half, fed):
    x = np.array([[1024, 2048], [1032, -512]], half)
    scale, bias, mean, variance = floats([[2, 7e4], [0.1, 0], [1024.3, 40], [0.01, 9e12]])
    (y,) = run("BatchNormalization", [x, scale, bias, mean, variance], fed=fed)
    assert_rounded_once(y, (floats(x) - mean) / np.sqrt(variance + 1e-5) * scale + bias, half)


def test_a_training_batch_norm_updates_wide_statistics_from_wide_ones():
    x, one = np.float16([[1000], [-1001]]), floats([1])
    _, _, variance = run("BatchNormalization", [x, *[one] * 4], outputs=3, training_mode=1)
    assert_allclose(variance, [0.9 + 0.1 * 1000.5**2], rtol=1e-6)


@HALVES
def test_an_rms_norm_keeps_its_wide_scale(half):
    x, scale = np.array([3, 4], half), floats([1e6, 1.0001])
    (y,) = run("RMSNormalization", [x, scale], opset=23, epsilon=0.0)
    assert_allclose(y, [3, 4] / np.sqrt(12.5) * scale, rtol=1e-6)


def test_a_layer_norm_rounds_its_statistics_after_it_has_found_them():
    x = 1e9 + np.float64([[1, 3]])
    _, _, inverse = run("LayerNormalization", [x, np.ones(2)], outputs=3, epsilon=0.0)
    assert_array_equal(inverse, floats([[1]]), strict=True)


@pytest.mark.parametrize("fed", [1, None])
@pytest.mark.parametrize(
    ("base", "exponent", "expected"),
    [
        (floats(-1), ints(2**24 + 1), -1),
        (floats(-0.0), ints(-(2**40) - 1), -np.inf),
        (floats(-2), np.int32(2**31 - 1), -np.inf),
        (floats(1 + 2**-20), ints(2**26 + 3), (1 + 2**-20) ** (2**26 + 3)),
        (np.float64(-1), np.uint64(2**63 + 1), -1),
        (np.float16(-1), np.int16(2049), -1),
        (np.float16(1000), floats(1.5004), np.float16(1000**1.5004)),
        (floats(1e10), np.float64(3.1), 1e31),
        (np.int32(0), ints(2**32), 0),
    ],
)
def test_a_power_keeps_all_of_its_exponent(base, exponent, expected, fed):
    (y,) = run("Pow", [base, exponent], fed=fed)
    assert y.dtype == base.dtype
    assert_allclose(y, expected, rtol=3e-7)


@HALVES
@pytest.mark.parametrize("kernel", [[257, 1], [300, 301]])
def test_a_pool_counts_its_taps_exactly(half, kernel):
    (y,) = run("AveragePool", [np.full((1, 1, *kernel), 1.5, half)], opset=22, kernel_shape=kernel)
    assert y.item() == 1.5


def test_an_inverse_transform_divides_before_it_rounds():
    (y,) = run("DFT", [np.full((1, 256, 1), 1000, np.float16)], inverse=1)
    assert y[0, 0, 0] == 1000


def test_attention_keeps_a_wide_mask_and_wide_values():
    q, v = np.zeros((1, 1, 2, 1), np.float16), floats([[[[1e6], [-1e6 + 8]]]])
    (y,) = run("Attention", [q, q, v, np.full((2, 2), -1e5, np.float32)], opset=23)
    assert_array_equal(y, q + 4, strict=True)


def test_a_grid_keeps_its_digits():
    x, grid = floats([[[[-1e9, 1e9]]]]), np.float64([[[[1e-9, 0]]]])
    assert_allclose(run("GridSample", [x, grid], align_corners=1)[0].item(), 1, rtol=1e-5)


def test_a_region_keeps_its_digits():
    x, region = np.float64([[[[0, 1]]]]), np.float64([[0.1, 0, 1.1, 1]])
    (y,) = run("RoiAlign", [x, region, ints([0])], sampling_ratio=1)
    assert_allclose(y.item(), 0.1, rtol=1e-14)


def test_a_deformed_convolution_finds_far_pixels():
    x = (np.arange(600) % 7).astype(bfloat16).reshape(1, 1, 1, -1)
    inputs = [x, np.ones((1, 1, 1, 1), bfloat16), np.zeros((1, 2, 1, 600), bfloat16)]
    assert_array_equal(floats(run("DeformConv", inputs, opset=22)[0]), floats(x))


@HALVES
def test_a_long_recurrence_keeps_its_state_wide(half):
    x, one = np.full((100, 1, 1), 2**-12, half), np.ones((1, 1, 1), half)
    (y,) = run("RNN", [x, one, one, None, None, one], opset=22, activations=["Relu"])
    assert_rounded_once(y.ravel(), 1 + np.arange(1, 101) / 2**12, half)


@pytest.mark.parametrize("scale", [4, -4, 3, 2**29])
def test_quantising_integers_rounds_to_the_nearest_and_then_to_even(scale):
    x = np.int32([*range(-20, 21), 2**28, 2**28 + 1, 2**31 - 1, -(2**31)])
    expected = np.int8(np.clip(np.rint(x / scale) + 1, -128, 127))
    assert_array_equal(run("QuantizeLinear", [x, np.int32(scale), np.int8(1)])[0], expected)
    assert_array_equal(run("QuantizeLinear", [x, floats(scale), np.int8(1)], opset=23)[0], expected)


def test_quantising_divides_in_the_wider_type_unless_it_is_given_a_precision():
    inputs = [floats([5001]), np.float16(1), np.int16(0)]
    assert run("QuantizeLinear", inputs, opset=23)[0] == 5001
    assert run("QuantizeLinear", inputs, opset=23, precision=10)[0] == 5000


def test_long_integers_keep_their_last_digit():
    odd = 2**62 + 1
    rows = ints([[odd, odd, odd], [-odd, -odd, -odd + 1], [9, -1, 0], [-9, 1, 0], [2, 2, -3]])
    (means,) = run("ReduceMean", [rows, ints([1])], keepdims=0)
    assert means.tolist() == [odd, -odd + 1, 2, -2, 0]
    assert run("Shrink", [ints([odd])], bias=2.0)[0].item() == odd - 2
    assert run("Gemm", [ints([[odd]]), ints([[1]])], alpha=-1.0)[0].item() == -odd
    grid = floats([[[[0, 0]]]])
    assert run("GridSample", [ints([[[[odd]]]]), grid], mode="nearest")[0].item() == odd


def test_a_long_integer_rounds_once_on_its_way_to_a_float():
    x = ints([2**60 + 2**36 + 1, -(2**60) - 2**36 - 1, 2**60 + 2**36])
    assert run("Cast", [x], to=1)[0].tolist() == [2**60 + 2**37, -(2**60) - 2**37, 2**60]


OPERATIONS = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Max": np.maximum}


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("operator", OPERATIONS)
@pytest.mark.parametrize(
    "name", ["int8", "uint8", "int16", "int32", "uint32", "int64", "float16", "float32", "float64"]
)
def test_arithmetic_on_sizes_wraps_and_rounds_in_its_type(name, operator):
    dtype = np.dtype(name)
    other = np.array([1 if dtype.kind == "f" else np.iinfo(dtype).max // 3], dtype)
    extra = ints([3 if dtype.kind == "f" else 2**63 - 1])
    nodes = [
        node("Shape", "x", "shape"),
        node("Concat", "shape,extra", "sizes", axis=0),
        node("Cast", "sizes", "carried", to=helper.np_dtype_to_tensor_dtype(dtype)),
        node("Cast", "carried", "back", to=7),
        node(operator, "carried,other", "result"),
        node("ReduceProd", "result", "product"),
    ]
    inputs = [declare("x", np.empty((0, 1), np.uint8), is_dynamic=True)]
    graph = graph_of(nodes, inputs, ["back", "result", "product"], {"extra": extra, "other": other})
    engine = tenon.Engine(model_of(graph).SerializeToString(), device=DEVICE)
    sizes = [5, 300, 2049] + [2**24 + 1, 2**31 + 5, 2**53 + 1] * (name != "float16")
    for size in [*sizes, 2]:
        results = engine.run({"x": np.empty((0, size), np.uint8)})
        carried = ints([0, size, *extra]).astype(dtype)
        assert_array_equal(results["back"], carried.astype(np.int64))
        assert_array_equal(results["result"], OPERATIONS[operator](carried, other), strict=True)
        if dtype.kind != "f":
            assert results["product"] == results["result"].prod(dtype=dtype)
