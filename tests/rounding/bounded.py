"""Builds a model and, beside it, what each element of each value may be.

The rule is that optimisation changes rounding and nothing else. So a value carries its float64
result, what float32 gives if every operator rounds once, and a bound on each element's error. The
bound is zero wherever plain arithmetic is exact, as for whole numbers and for sums of zeros.
"""

import math
import operator
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from onnx import helper
from oracles import graph_of, model_of

ROUNDING = 2.0**-24
# Of a sum, however long. One accumulator makes a rounding for each term.
MOST_ROUNDINGS = 400
# Functions may flush results that are near the end of the normal range.
TINY = 1e-37


def rounded(x):
    return np.asarray(x, np.float32).astype(np.float64)


@dataclass
class Value:
    net: "Net"
    name: str
    exact: np.ndarray
    plain: np.ndarray
    bound: np.ndarray

    def __add__(self, other):
        return self.arithmetic("Add", operator.add, other)

    def __sub__(self, other):
        return self.arithmetic("Sub", operator.sub, other)

    def __mul__(self, other):
        return self.arithmetic("Mul", operator.mul, other)

    def __truediv__(self, other):
        quotient = self.arithmetic("Div", operator.truediv, other)
        if isinstance(other, Value):
            quotient.bound = np.where(other.bound < abs(other.exact), quotient.bound, np.inf)
        return quotient

    def arithmetic(self, kind, function, other):
        other = other if isinstance(other, Value) else self.net.constant(other)
        return self.net.elementwise(kind, function, [self, other])

    def relu(self):
        return self.net.elementwise("Relu", lambda x: np.maximum(x, 0), [self])

    def floor(self):
        return self.net.elementwise("Floor", np.floor, [self])

    def sqrt(self):
        return self.net.elementwise("Sqrt", np.sqrt, [self])

    def clip(self, low, high):
        return self.net.elementwise("Clip", np.clip, [self, *map(self.net.constant, (low, high))])

    def erf(self):
        return self.net.function("Erf", np.vectorize(math.erf), self)

    def sigmoid(self):
        return self.net.function("Sigmoid", lambda x: 1 / (1 + np.exp(-x)), self)

    def transposed(self):
        arrays = (x.swapaxes(1, 2) for x in (self.exact, self.plain, self.bound))
        return Value(self.net, self.net.node("Transpose", [self], perm=[0, 2, 1]), *arrays)

    def matmul(self, other):
        return self.net.bilinear("MatMul", np.matmul, self, other, self.exact.shape[-1])

    def conv(self, weights, bias=None, group=1, stride=1, pad=0):
        def convolve(x, w):
            windows = windows_of(x, w.shape[2:], stride, pad)
            windows = windows.reshape(len(x), group, -1, *windows.shape[2:])
            y = np.einsum("ngcyxij,gfcij->ngfyx", windows, w.reshape(group, -1, *w.shape[1:]))
            return y.reshape(len(x), -1, *y.shape[3:])

        settings = {"group": group, "strides": [stride] * 2, "pads": [pad] * 4}
        y = self.net.bilinear("Conv", convolve, self, weights, weights.exact[0].size, **settings)
        if bias is None:
            return y
        self.net.nodes[-1].input.append(bias.name)
        shifts = (x[:, None, None] for x in (bias.exact, bias.plain, bias.bound))
        return Value(self.net, y.name, *combined(operator.add, [y, Value(self.net, "", *shifts)]))

    def average_pool(self, kernel):
        name = self.net.node("AveragePool", [self], kernel_shape=kernel)
        return self.averaged(name, lambda x: windows_of(x, kernel).sum((-2, -1)), math.prod(kernel))

    def mean(self, axis):
        name = self.net.node("ReduceMean", [self], axes=[axis])
        return self.averaged(name, lambda x: x.sum(axis, keepdims=True), self.exact.shape[axis])

    def averaged(self, name, total, count):
        one, divisor = (given(self.net, "", number) for number in (1, count))
        sums = Value(self.net, "", *summed(lambda x, _: total(x), self, one, count))
        return Value(self.net, name, *combined(operator.truediv, [sums, divisor]))

    def softmax(self):
        def softmax(x):
            powers = np.exp(x - x.max(-1, keepdims=True))
            return powers / powers.sum(-1, keepdims=True)

        exact = softmax(self.exact)
        spread = self.exact.max(-1, keepdims=True) - self.exact
        doubt = self.bound + self.bound.max(-1, keepdims=True) + ROUNDING * (2 * spread + 64)
        bound = np.fmin(np.nan_to_num(exact * np.expm1(doubt), nan=1), 1) + 2.0**-148
        bound[np.isneginf(self.exact)] = 0
        name = self.net.node("Softmax", [self], axis=-1)
        return Value(self.net, name, exact, rounded(softmax(self.plain)), bound)


def windows_of(x, kernel, stride=1, pad=0):
    padded = np.pad(x, [(0, 0), (0, 0), (pad, pad), (pad, pad)])
    return sliding_window_view(padded, kernel, (2, 3))[:, :, ::stride, ::stride]


def given(net, name, array):
    return Value(net, name, rounded(array), rounded(array), np.zeros(np.shape(array)))


def combined(function, operands):
    """The exact result, the plain one and the bound of a function that is monotonic in pieces."""
    exact = function(*(x.exact for x in operands))
    bound = np.zeros(exact.shape)
    for signs in np.ndindex(*[2] * len(operands)):
        moved = function(
            *(x.exact + (2 * s - 1) * x.bound for x, s in zip(operands, signs, strict=True))
        )
        bound = np.maximum(
            bound, np.where(moved == exact, 0, np.nan_to_num(abs(moved - exact), nan=np.inf))
        )
    is_exact = (bound == 0) & (rounded(exact) == exact)
    bound = np.where(is_exact, 0, bound + 3 * ROUNDING * (abs(exact) + bound) + TINY)
    return exact, rounded(function(*(x.plain for x in operands))), bound


def summed(product, a, b, terms):
    """The same of a sum of products."""
    size = product(abs(a.exact), abs(b.exact))
    carried = product(a.bound, abs(b.exact) + b.bound) + product(abs(a.exact), b.bound)
    fractions = product(abs(a.exact) % 1, abs(b.exact)) + product(abs(a.exact), abs(b.exact) % 1)
    is_exact = (fractions == 0) & (size < 2**22)
    bound = carried + np.where(is_exact, 0, min(terms + 8, MOST_ROUNDINGS) * ROUNDING * size)
    return product(a.exact, b.exact), rounded(product(a.plain, b.plain)), bound


class Net:
    def __init__(self, x):
        self.nodes, self.constants = [], {}
        self.x = given(self, "x", x)

    def constant(self, array):
        name = f"c{len(self.constants)}"
        self.constants[name] = np.asarray(array, np.float32)
        return given(self, name, array)

    def node(self, kind, operands, **attributes):
        name = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, [x.name for x in operands], [name], **attributes))
        return name

    def elementwise(self, kind, function, operands):
        return Value(self, self.node(kind, operands), *combined(function, operands))

    def function(self, kind, function, x):
        """It may round its argument once more, and be 8 units in the last place off."""
        loose = Value(self, "", x.exact, x.plain, x.bound + 2 * ROUNDING * abs(x.exact))
        exact, plain, bound = combined(function, [loose])
        return Value(
            self, self.node(kind, [x]), exact, plain, bound + 16 * ROUNDING * abs(exact) + TINY
        )

    def bilinear(self, kind, product, a, b, terms, **attributes):
        return Value(self, self.node(kind, [a, b], **attributes), *summed(product, a, b, terms))

    def model(self, y):
        shape = ["n", *self.x.exact.shape[1:]]
        x = helper.make_tensor_value_info("x", 1, shape)
        return model_of(graph_of(self.nodes, [x], [y.name], self.constants), opset=17)


def assert_keeps_the_rule(result, y, where=""):
    """Each element is what plain arithmetic gives, or is finite as that is and within its bound."""
    result = np.asarray(result, np.float64).reshape(y.exact.shape)
    with np.errstate(all="ignore"):
        is_plain = (result == y.plain) | (np.isnan(result) & np.isnan(y.plain))
        is_near = np.isfinite(y.plain) & np.isfinite(result) & ~(abs(result - y.exact) > y.bound)
    wrong = np.argwhere(~(is_plain | is_near))
    if len(wrong) > 0:
        at = tuple(map(int, wrong[0]))
        raise AssertionError(
            f"{where}: {len(wrong)} elements are wrong. At {at} it is {result[at]}, where float32"
            f" gives {y.plain[at]} and float64 {y.exact[at]}, and the bound is {y.bound[at]}"
        )
