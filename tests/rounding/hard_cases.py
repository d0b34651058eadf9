"""Small networks that reach each pass and each kind of kernel, on the values of a simulation."""

import functools
import math
import os

import numpy as np

from bounded import Net
from oracles import Draw

SEEDS = range(8 if os.environ.get("TENON_TEST_FULL") else 2)
CASES = {}


def hard_samples(draw, shape, is_finite):
    """One sample of each kind, so a kernel that lets them mix is caught too."""

    def normal():
        return draw.random.standard_normal(shape)

    def sprinkled(*values):
        x = normal()
        x.flat[draw.random.integers(0, x.size, len(values))] = values
        return x

    # Zeros all through the second half of the last axis, so that whole windows are zero.
    ocean = np.arange(shape[-1]) < shape[-1] // 2
    samples = [
        normal(),
        ocean * (normal() > -1),
        ocean * abs(normal()) * 50,
        np.zeros(shape),
        np.round(4 * normal()),
        np.full(shape, 288.15),
        101325 + normal(),
        1e-8 * normal(),
        sprinkled(1e20),
    ]
    if not is_finite:
        samples += [sprinkled(np.inf), sprinkled(-np.inf, np.inf), sprinkled(np.nan)]
    return np.array(samples, np.float32)


def case(*shape):
    def register(function):
        CASES[function.__name__] = (function, shape)
        return function

    return register


@functools.cache
def build(name, seed, is_finite=False):
    """The model, its input, and the bounded value of its output. Even seeds have whole weights."""
    function, shape = CASES[name]
    draw = Draw(seed)
    x = hard_samples(draw, shape, is_finite)
    net = Net(x)

    def weights(*shape, is_positive=False):
        values = draw.tensor(*shape)
        values = np.round(2 * values) if seed % 2 == 0 else values / math.sqrt(shape[0])
        return net.constant(abs(values) if is_positive else values)

    with np.errstate(all="ignore"):
        y = function(net.x, weights)
    return net.model(y), x, y


@case(40)
def floor_of_a_quotient(x, weights):
    return (x.matmul(weights(40, 33)) / 3).floor()


@case(24)
def scales_of_all_sizes(x, weights):
    return x.matmul(weights(24, 6)) * [2, np.inf, 0, 1e38, 1e-30, -0.1]


@case(300)
def large_bias(x, weights):
    return x.matmul(weights(300, 20)) + np.full(20, 101325) - 101325


@case(32)
def small_shift_after_a_bias(x, weights):
    return (x.matmul(weights(32, 32)) + weights(32) + 1e-8).relu()


@case(48)
def layers(x, weights):
    hidden = (x.matmul(weights(48, 170)) + weights(170)).relu()
    return hidden.matmul(weights(170, 16)) * weights(16) + weights(16)


@case(40_000)
def long_product(x, weights):
    return x.matmul(x.net.constant(np.full((40_000, 3), [1 / 40_000, 0.3, 1])))


@case(1, 40_000)
def long_product_of_two_inputs(x, weights):
    return x.matmul(x.clip(0.3, 0.3).transposed())


@case(20_000, 2)
def long_mean(x, weights):
    return x.mean(1)


@case(1, 200, 200)
def long_window(x, weights):
    return x.average_pool([200, 199])


@case(1, 200, 200)
def long_filter(x, weights):
    return x.conv(x.net.constant(np.full((1, 1, 200, 199), 0.3)))


@case(16, 12, 12)
def root_of_a_convolution(x, weights):
    return (x * x).conv(weights(16, 16, 3, 3, is_positive=True), pad=1).sqrt()


@case(20, 9, 10)
def convolution_and_batch_norm(x, weights):
    y = x.conv(weights(20, 20, 3, 3), weights(20), pad=1)
    return ((y - weights(20, 1, 1)) * weights(20, 1, 1) + weights(20, 1, 1) + x).relu()


@case(3, 11, 11)
def strided_convolution(x, weights):
    return (x.conv(weights(9, 3, 7, 7), stride=2, pad=3) / 7).floor()


@case(150, 2, 4)
def pointwise_convolution(x, weights):
    return x.conv(weights(18, 150, 1, 1), x.net.constant(np.full(18, 101325))) - 101325


@case(18, 9, 12)
def depthwise_convolution(x, weights):
    y = x.conv(weights(18, 1, 7, 7), x.net.constant(np.full(18, 101325)), group=18, pad=3)
    return ((y - 101325) / 3 * weights(18, 1, 1)).clip(-50, 60)


@case(2, 9, 9)
def average_pool(x, weights):
    return x.average_pool([7, 7]).floor()


@case(30)
def silu(x, weights):
    y = x.matmul(weights(30, 30))
    return y * y.sigmoid()


@case(50)
def hard_swish(x, weights):
    y = x - 3
    return y * (y + 3).clip(0, 6) / 6


@case(50)
def gelu(x, weights):
    return x * ((x / math.sqrt(2)).erf() + 1) * 0.5


@case(3, 70)
def layer_norm(x, weights):
    centred = x - x.mean(2)
    unit = centred / ((centred * centred).mean(2) + 1e-5).sqrt()
    return (unit * weights(70) + weights(70)) / 3


@case(2, 40)
def softmax(x, weights):
    return (x - np.arange(40) * 2.5).softmax()


@case(20, 16)
def attention(x, weights):
    causal = np.triu(np.full((20, 20), -np.inf), 1)
    return (x.clip(-2, 2).matmul(x.clip(-2, 2).transposed()) / 4 + causal).softmax().matmul(x)
