"""Zeros, signs, whole numbers, infinities and NaN stay where an operator's definition puts them."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from oracles import floats, ints, run

NAN, INF = np.nan, np.inf


def assert_same(actual, expected):
    """Zeros must have the same sign too."""
    assert_array_equal(actual, expected)
    assert_array_equal(np.signbit(actual[actual == 0]), np.signbit(expected[actual == 0]))


def transposed_convolution(x, w, bias, strides, dilations, pads, output_padding, group):
    """Each tap adds its products to the outputs that it reaches, and to no other."""
    image, kernel = np.array(x.shape[2:]), np.array(w.shape[2:])
    full = (image - 1) * strides + (kernel - 1) * dilations + 1 + output_padding
    y = np.zeros((len(x), group, w.shape[1], *full))
    x, w = x.reshape(len(x), group, -1, 1, *image), w.reshape(group, -1, *w.shape[1:])
    for tap in itertools.product(*map(range, kernel)):
        starts = np.multiply(tap, dilations)
        reached = map(slice, starts, starts + (image - 1) * strides + 1, strides)
        y[(..., *reached)] += (x * w[(..., *map(slice, tap, np.add(tap, 1)))]).sum(2)
    y = y.reshape(len(x), -1, *full) + bias.reshape(-1, *[1] * len(image))
    return y[(..., *map(slice, pads[: len(image)], full - pads[len(image) :]))]


@pytest.mark.seeds(60)
@pytest.mark.filterwarnings("ignore:invalid value")
def test_a_transposed_convolution_carries_nan_only_where_its_taps_reach(draw):
    rank, group = draw.integer(1, 3), draw.integer(1, 2)
    strides = draw.integers(1, 4, rank)
    attributes = {
        "strides": strides,
        "dilations": [draw.one_of(1, 1, 2, 3) for _ in strides],
        "pads": draw.integers(0, 2, 2 * rank),
        "output_padding": [draw.integer(0, stride - 1) for stride in strides],
        "group": group,
    }
    x = draw.tensor(2, group * 2, *draw.integers(5, 7, rank))
    w, bias = draw.tensor(group * 2, 3, *draw.integers(1, 5, rank)), draw.tensor(group * 3)
    for value in (NAN, INF, 1e20):
        x.flat[draw.integer(0, x.size - 1)] = value
    settings = {"fed": draw.one_of(1, None), "dynamic": draw.flag()}
    (y,) = run("ConvTranspose", [x, w, bias], **attributes, **settings)
    expected = transposed_convolution(x, w, bias, **attributes)
    assert_allclose(y, expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("mode", ["linear", "cubic"])
@pytest.mark.parametrize("width", [1, 16])
def test_a_resized_point_that_falls_on_an_input_is_that_input(mode, width, dtype):
    x = np.tile(dtype([[0.1], [NAN], [3], [INF], [0], [1e20], [1e-8], [-INF], [7]]), width)
    corners = {"mode": mode, "coordinate_transformation_mode": "align_corners"}
    assert_array_equal(run("Resize", [x, None, None, ints([17, width])], **corners)[0][::2], x)
    assert_array_equal(run("Resize", [x, None, None, ints([5, width])], **corners)[0], x[::2])


def test_a_sampled_point_that_falls_on_a_pixel_or_outside_reads_no_other():
    x = floats([[[[NAN, 2, INF], [NAN, NAN, NAN]]]])
    grid = floats([[[[0, -1], [1, -1], [5, 5]]]])
    assert_array_equal(run("GridSample", [x, grid], align_corners=1)[0].ravel(), [2, INF, 0])


def test_a_region_outside_the_image_reads_no_pixel():
    x = floats([[[[NAN, 1], [1, 1]]]])
    (y,) = run("RoiAlign", [x, floats([[8, 8, 9, 9]]), ints([0])], sampling_ratio=1)
    assert_array_equal(y.ravel(), [0])


@pytest.mark.parametrize("size", [7, 41, 47, 55, 61])
def test_the_average_of_equal_whole_numbers_is_that_number(size):
    (y,) = run("AveragePool", [np.ones((1, 1, size), np.float32)], kernel_shape=[size])
    assert y.item() == 1


def test_a_batch_norm_without_epsilon_divides_exactly():
    spread = floats([41, 47, 55, 61])
    one, zero = np.ones_like(spread), np.zeros_like(spread)
    (y,) = run("BatchNormalization", [spread[None], one, zero, zero, spread**2], fed=1, epsilon=0.0)
    assert_array_equal(y[0], one)


def test_celu_leaves_a_positive_number_as_it_is():
    x = floats([*range(200), 3e38])
    assert_array_equal(run("Celu", [x], alpha=0.3)[0], x)


def test_a_local_response_norm_takes_a_power_of_any_base():
    (y,) = run("LRN", [floats([[[[2]]]])], size=1, alpha=-1.0, bias=0.0, beta=1.0)
    assert y.item() == -0.5


def test_nan_is_not_above_a_threshold():
    x = floats([NAN, 2, -2])
    assert_array_equal(run("ThresholdedRelu", [x])[0], [0, 2, 0])
    assert_array_equal(run("Shrink", [x], bias=0.5)[0], [0, 1.5, -1.5])
    one = floats([[[1]]])
    (y,) = run("RNN", [one * NAN, one, one], activations=["ThresholdedRelu"])
    assert y.item() == 0


def test_the_default_limits_of_a_clip_are_finite_while_they_are_attributes():
    x, largest = floats([-INF, INF]), np.finfo(np.float32).max
    assert_array_equal(run("Clip", [x], opset=10)[0], [-largest, largest])
    assert_array_equal(run("Clip", [x], opset=13)[0], x)


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_a_remainder_takes_the_sign_of_its_divisor_even_at_zero(dtype):
    x = dtype([0.0, -0.0, 4, -4, 3, -3, INF, -INF, NAN])
    assert_same(run("Mod", [x[:, None], x], opset=28)[0], np.mod(x[:, None], x))


def test_a_power_of_one_half_is_not_quite_a_square_root():
    (y,) = run("Pow", [floats([-0.0, -INF, 9, -1]), floats(0.5)], fed=1)
    assert_same(y, floats([0, INF, 3, NAN]))


def test_the_real_terms_of_a_real_signals_transform_have_no_imaginary_part():
    x = floats([1, 1e20, 3, 4, 5, 6, 7, 8]).reshape(1, 8, 1)
    assert_array_equal(run("DFT", [x], onesided=1)[0][0, [0, 4], 1], [0, 0])


def test_an_inverse_transform_ignores_the_terms_that_it_does_not_need():
    spectrum = floats([[[4, NAN], [0, 0], [4, INF], [NAN, NAN]]])
    (y,) = run("DFT", [spectrum, ints(4)], onesided=1, inverse=1)
    assert_array_equal(y.ravel(), [2, 0, 2, 0])


def test_a_blackman_window_starts_at_zero():
    assert run("BlackmanWindow", [ints(8)])[0][0] == 0
