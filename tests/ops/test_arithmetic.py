"""Elementwise operators, normalisations, products, attention, quantisation and transforms."""

import numpy as np
import pytest

from oracles import check, floats, ints

UNARY = """Abs Acos Acosh Asin Asinh Atan Atanh Ceil Celu Cos Cosh Elu Erf Exp Floor Gelu
    HardSigmoid HardSwish IsInf IsNaN LeakyRelu Log Mish Neg Reciprocal Relu Round Selu Shrink
    Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Tan Tanh ThresholdedRelu"""
BINARY = "Add Sub Mul Div Mod Pow Max Min Equal Less LessOrEqual Greater GreaterOrEqual"
NUMBERS = [np.float32, np.float64, np.float16, np.int8, np.uint8, np.int32, np.uint32, np.int64]


@pytest.mark.seeds(1)
@pytest.mark.parametrize("operator", UNARY.split())
def test_functions_of_one_number(draw, operator):
    x = floats([0, 0.5, -0.5, 1, -1, 1.5, 2.5, 1e-20, 20, -20, 80, -80, *3 * draw.tensor(60)])
    check(operator, [x])
    if operator != "Celu":
        check(operator, [x[12:].astype(np.float16)])


@pytest.mark.parametrize(
    "operator", ["Celu", "Elu", "LeakyRelu", "ThresholdedRelu", "Selu", "HardSigmoid"]
)
@pytest.mark.parametrize("alpha", [0.3, 2.5, -0.7])
def test_activations_take_any_alpha(operator, alpha):
    check(operator, [np.linspace(-4, 4, 37, dtype=np.float32)], alpha=alpha)


@pytest.mark.parametrize("operator", BINARY.split())
def test_functions_of_two_numbers_broadcast(draw, operator):
    dtype = draw.one_of(*([np.float32, np.float64] if operator == "Pow" else NUMBERS))
    shape = draw.shape(0, 4, smallest=0)
    own = [[draw.one_of(1, n, n) for n in shape[draw.integer(0, 1) :]] for _ in range(2)]
    a, b = (draw.tensor(*each, dtype=dtype) for each in own)
    fmod = (1 if a.dtype.kind == "f" else draw.flag()) if operator == "Mod" else None
    check(operator, [a, np.where(b == 0, dtype(3), b)], fmod=fmod)


@pytest.mark.seeds(40)
def test_casts(draw):
    source, target = (
        draw.one_of(*NUMBERS, np.bool_),
        draw.one_of(1, 2, 3, 4, 5, 6, 7, 9, 10, 11, 12, 13),
    )
    check("Cast", [np.abs(10 * draw.tensor(50)).round(1).astype(source)], to=target)


@pytest.mark.seeds(20)
def test_clip_in_every_form(draw):
    low, high = draw.one_of(None, -0.5, 1.0), draw.one_of(None, 0.5, 2.0)
    check("Clip", [draw.tensor(3, 9)], opset=draw.one_of(7, 10), min=low, max=high)
    dtype = draw.one_of(np.float32, np.float64, np.int8, np.int64)
    limits = [None if limit is None else np.array(limit * 2).astype(dtype) for limit in (low, high)]
    check("Clip", [draw.tensor(3, 9, dtype=dtype), *limits], opset=draw.one_of(12, 13))


@pytest.mark.seeds(20)
@pytest.mark.parametrize("operator", ["Softmax", "LogSoftmax", "Hardmax"])
def test_softmax_by_opset(draw, operator):
    x, opset = 30 * draw.tensor(*draw.shape(2)), draw.one_of(7, 11, 12, 13)
    check(operator, [x], opset=opset, axis=draw.one_of(None, draw.axis(x.ndim, opset >= 11)))


def test_normalisations(draw):
    x = draw.tensor(2, 6, *draw.shape(1, 3, smallest=2))
    scale, bias, mean = draw.tensor(3, 6)
    check(
        "BatchNormalization",
        [x, scale, bias, mean, abs(bias)],
        opset=draw.one_of(7, 9, 15),
        epsilon=0.01,
    )
    check("InstanceNormalization", [x, scale, bias], atol=1e-4, epsilon=0.01)
    check("GroupNormalization", [x, scale, bias], num_groups=draw.one_of(1, 2, 6), epsilon=0.01)
    axis = draw.axis(x.ndim)
    scale, bias = draw.tensor(2, *x.shape[axis:])
    inputs = [x, scale, draw.one_of(None, bias)]
    check("LayerNormalization", inputs, outputs=draw.one_of(1, 3), axis=axis, epsilon=0.01)
    check("RMSNormalization", [x, scale], opset=23, axis=axis)
    check("LpNormalization", [x], axis=axis, p=draw.integer(1, 2))
    check("MeanVarianceNormalization", [x], atol=1e-4, axes=[0, 1, x.ndim - 1])
    check(
        "LRN", [draw.tensor(2, 6, 3, 2)], size=draw.one_of(1, 3, 5), alpha=0.5, beta=0.6, bias=2.0
    )
    check("PRelu", [x, draw.tensor(6, *[1] * (x.ndim - 2))], opset=draw.one_of(7, 16))


@pytest.mark.seeds(50)
def test_gemm(draw):
    m, k, n = (draw.one_of(1, 2, 5, 19) for _ in range(3))
    dtype, flips, opset = (
        draw.one_of(np.float32, np.float64),
        draw.integers(0, 1, 2),
        draw.one_of(7, 13),
    )
    a, b = draw.tensor(m, k, dtype=dtype), draw.tensor(k, n, dtype=dtype)
    bias = draw.tensor(*draw.one_of([], [1], [n], [1, n], [m, 1], [m, n]), dtype=dtype)
    inputs = [a.T.copy() if flips[0] else a, b.T.copy() if flips[1] else b, bias]
    factors = {"alpha": draw.one_of(None, 0.5), "beta": draw.one_of(None, 0.0, -2.0)}
    count = 3 if opset < 11 else draw.integer(2, 3)
    check("Gemm", inputs[:count], opset=opset, transA=flips[0], transB=flips[1], **factors)


@pytest.mark.seeds(40)
def test_matmul(draw):
    stack, (m, k, n) = draw.shape(0, 2), (draw.one_of(0, 1, 3, 3, 18, 18) for _ in range(3))
    dtype = draw.one_of(*NUMBERS[:2], np.int32)
    shapes = [[draw.one_of(1, size) for size in stack] + tail for tail in ([m, k], [k, n])]
    check("MatMul", [draw.tensor(*draw.one_of(s, s, s[-2:], [k]), dtype=dtype) for s in shapes])


EQUATIONS = """ij,jk ij->ji ii->i ii iij->j bij,bjk->bik ij,ij-> i,j ...ij,...jk->...ik
    i...,i...->... ij,jk,kl->li bhid,bhjd->bhij bchw,bkc->bkhw ij,k->i jK,Ki ...->... iji,jk->ki"""


@pytest.mark.seeds(2)
@pytest.mark.parametrize("equation", EQUATIONS.split())
def test_einsum(draw, equation):
    terms = equation.split("->")[0].replace("...", "YZ").split(",")
    sizes = {label: draw.integer(1, 4) for label in sorted(set("".join(terms)))}
    check("Einsum", [draw.tensor(*map(sizes.get, term)) for term in terms], equation=equation)


@pytest.mark.seeds(40)
def test_attention(draw):
    heads, queries, keys, past = draw.one_of(1, 2, 4), *draw.integers(1, 5, 2), draw.one_of(0, 3)
    is_causal = draw.flag()
    keys = queries if is_causal and past else keys
    inputs = [
        draw.tensor(2, 4, queries, 8),
        draw.tensor(2, heads, keys, 8),
        draw.tensor(2, heads, keys, 6),
    ]
    attributes = {"is_causal": is_causal, "scale": draw.one_of(None, 0.2)}
    if draw.flag():
        inputs = [x.transpose(0, 2, 1, 3).reshape(2, x.shape[2], -1) for x in inputs]
        attributes |= {"q_num_heads": 4, "kv_num_heads": heads}
    mask = draw.tensor(*draw.one_of([], [2, 1], [2, 4]), queries, past + keys)
    mask[..., 0] = 1
    inputs.append(draw.one_of(None, mask, mask > 0))
    if inputs[3] is None:
        attributes["softcap"] = draw.one_of(None, 2.0)
    if past:
        inputs += [draw.tensor(2, heads, past, 8), draw.tensor(2, heads, past, 6)]
    check("Attention", inputs, opset=23, outputs=3 if past else 1, **attributes)


@pytest.mark.seeds(20)
def test_quantisation(draw):
    dtype, axis = draw.one_of(np.uint8, np.int8, np.int16), draw.axis(3)
    x = 100 * draw.tensor(4, 5, 6)
    blocked = np.where(np.arange(3) == axis % 3, (ints(x.shape) + 1) // 2, x.shape)
    shape, block = draw.one_of(([], None), ([x.shape[axis]], None), (blocked, 2))
    parameters = [floats(abs(draw.tensor(*shape)) + 0.1), draw.tensor(*shape, dtype=dtype)]
    check("QuantizeLinear", [x, *parameters], axis=axis, block_size=block)
    check(
        "DequantizeLinear",
        [draw.tensor(4, 5, 6, dtype=dtype), *parameters],
        axis=axis,
        block_size=block,
    )
    check("DynamicQuantizeLinear", [x], outputs=3)


def test_quantised_products(draw):
    def quantised(*shape, count=()):
        scale = floats(draw.random.uniform(0.01, 0.02, count))
        return [
            draw.indices(0, 255, *shape).astype(np.uint8),
            scale,
            draw.indices(120, 135, *count).astype(np.uint8),
        ]

    a, b, y = (
        quantised(2, 3, 40),
        quantised(40, 5, count=draw.one_of((), (5,))),
        [floats(0.3), np.uint8(99)],
    )
    check("MatMulInteger", [a[0], b[0], a[2], b[2]])
    check("QLinearMatMul", [*a, *b, *y])
    x, weights = quantised(1, 4, 5, 6), quantised(6, 2, 3, 3)
    check("ConvInteger", [x[0], weights[0], x[2], weights[2]], group=2, pads=[1, 0, 1, 2])
    weights[1] = floats(draw.random.uniform(0.01, 0.02, 6))
    check(
        "QLinearConv",
        [*x, *weights, *y, 99 * draw.tensor(6, dtype=np.int32)],
        group=2,
        pads=[1] * 4,
    )


@pytest.mark.seeds(24)
def test_fourier_transforms(draw):
    parts, length = draw.integer(1, 2), draw.one_of(1, 6, 7, 16, 521, 1200)
    halves = draw.flag() if parts == 1 else 0
    x = draw.tensor(2, length, 3, parts) / np.float32(np.sqrt(length))
    inputs = [x, draw.one_of(None, ints(length + 3), ints(length // 2 + 1))]
    check(
        "DFT",
        inputs,
        opset=17,
        atol=1e-3,
        axis=1,
        onesided=halves,
        inverse=0 if halves else draw.flag(),
    )
    inputs = [
        draw.tensor(2, 40, 1),
        ints(draw.integer(1, 9)),
        draw.one_of(None, draw.tensor(8)),
        ints(8),
    ]
    check("STFT", inputs, onesided=draw.flag())


def test_determinants(draw):
    size = draw.integer(1, 5)
    check("Det", [draw.tensor(*draw.shape(0, 2), size, size).round()], atol=1e-4)
