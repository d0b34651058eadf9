"""Activations of 16 bits on a GPU, against the CPU, which computes the same models in float32."""

import math
import os

import numpy as np
import pytest

import onnx
import tenon
from onnx import TensorProto, helper, numpy_helper
from oracles import Draw
from random_networks import image_case
from zoo.float64 import in_type

IS_STAND_IN = "stand_in" in os.environ.get("TENON_CUDA_DRIVER", "")
HAS_HALVES = os.environ.get("TENON_CUDA_ARCH", "sm_80") >= "sm_80"
WAYS = ["stored", "fp16", "bf16"]
TOLERANCES = {"model": 1e-5, "stored": 4e-3, "fp16": 4e-3, "bf16": 3e-2}
large = pytest.mark.skipif(IS_STAND_IN, reason="too slow on the stand-in")


@pytest.fixture
def own_cache():
    """These tests share their kernels."""


class Net:
    """A model in float16 if its way is "stored". An integer port keeps it from being fused."""

    def __init__(self, way, are_whole=False):
        self.way, self.are_whole = way, are_whole
        self.dtype = np.float16 if way == "stored" else np.float32
        self.random = np.random.default_rng(0)
        self.nodes, self.stored, self.feeds = [], [], {"unfused": np.zeros(1, np.int64)}

    def draw(self, shape, terms=1):
        """Whole numbers are sparse enough for their sums to stay exact in bfloat16."""
        if self.are_whole:
            is_kept = self.random.random(shape) < 8 / terms
            return (self.random.integers(-1, 2, shape) * is_kept).astype(self.dtype)
        return (self.random.standard_normal(shape) / terms**0.5).astype(self.dtype)

    def input(self, *shape, values=None):
        name = f"x{len(self.feeds)}"
        self.feeds[name] = self.draw(shape) if values is None else values
        return name

    def constant(self, values):
        self.stored.append(numpy_helper.from_array(np.asarray(values), f"w{len(self.stored)}"))
        return self.stored[-1].name

    def weights(self, *shape, terms=1):
        return self.constant(self.draw(shape, terms))

    def __call__(self, operator, *inputs, outputs=1, **attributes):
        names = [f"v{len(self.nodes)}_{i}" for i in range(outputs)]
        self.nodes.append(helper.make_node(operator, inputs, names, **attributes))
        return names[0]

    def dense(self, x, depth, columns):
        product = self("MatMul", x, self.weights(depth, columns, terms=depth))
        return self("Add", product, self.weights(columns))

    def conv(self, x, channels, filters, taps, group=1, **attributes):
        shape = (filters, channels // group, *taps)
        weights = self.weights(*shape, terms=np.prod(shape[1:]))
        pads = [each // 2 for each in taps] * 2
        return self("Conv", x, weights, self.weights(filters), group=group, pads=pads, **attributes)

    def model(self, y):
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in self.feeds.items()
        ]
        outputs = [onnx.ValueInfoProto(name=name) for name in (y, self("Neg", "unfused"))]
        graph = helper.make_graph(self.nodes, "net", inputs, outputs, self.stored)
        opsets = [helper.make_opsetid("", 23), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=11).SerializeToString()

    def check(self, y):
        """Gives the steps that the GPU ran."""
        model = self.model(y)
        precision = "model" if self.way == "stored" else self.way
        engine = tenon.Engine(model, device="cuda", precision=precision)
        actual, expected = (each.run(self.feeds)[y] for each in (engine, tenon.Engine(model)))
        assert actual.dtype == expected.dtype
        scale = np.abs(expected[np.isfinite(expected)]).max()
        tolerance = 0 if self.are_whole else TOLERANCES[self.way] * float(scale)
        np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance)
        return engine.context().profile(self.feeds)


def in_halves(steps):
    return sum("float16" in step.detail for step in steps)


def for_each_way(*cases):
    """On the stand-in, which compiles slowly, the cases take turns."""
    return [
        pytest.param(way, *getattr(case, "values", case), marks=getattr(case, "marks", ()))
        for i, case in enumerate(cases)
        for way in ([WAYS[i % 3]] if IS_STAND_IN else WAYS)
    ]


@pytest.mark.parametrize(
    ("way", "rows", "widths"),
    for_each_way(
        (70, (72, 40, 24)),
        (131, (13, 37, 5)),
        (3, (200, 48, 16)),
        (9, (2112, 32, 8)),
        pytest.param(6304, (768, 3072, 768), marks=large),
        pytest.param(100_001, (96, 384, 96), marks=large),
        pytest.param(777, (1000, 1001, 264), marks=large),
        pytest.param(130, (20_000, 4096, 64), marks=large),
    ),
)
def test_products_of_whole_numbers_are_exact(gpu, way, rows, widths):
    net = Net(way, are_whole=True)
    first, inner, last = widths
    x = net("Relu", net.dense(net.input(rows, first), first, inner))
    x = net("Add", net.dense(x, inner, inner), x)
    steps = net.check(net.dense(x, inner, last))
    assert in_halves(steps) == 3 * HAS_HALVES


@pytest.mark.parametrize(
    ("way", "image", "width", "taps", "group", "stride"),
    for_each_way(
        ((2, 3, 9, 10), 24, (3, 3), 1, 2),
        ((1, 8, 7, 7), 96, (3, 3), 24, 1),
        ((3, 5, 21), 15, (5,), 5, 1),
        ((1, 8, 3, 4, 5), 16, (3, 1, 3), 1, 1),
        pytest.param((8, 3, 56, 56), 128, (3, 3), 32, 1, marks=large),
        pytest.param((16, 64, 56, 56), 96, (7, 7), 96, 1, marks=large),
        pytest.param((32, 256, 14, 14), 512, (3, 3), 1, 2, marks=large),
    ),
)
def test_convolutions_of_whole_numbers_are_exact(gpu, way, image, width, taps, group, stride):
    net = Net(way, are_whole=True)
    x = net.conv(net.input(*image), image[1], width, taps, strides=[stride] * len(taps))
    x = net("MaxPool", net("Relu", x), kernel_shape=[2] * len(taps))
    x = net("Add", net.conv(x, width, width, taps, group), x)
    assert in_halves(net.check(net.conv(x, width, 8, [1] * len(taps)))) >= 2 * HAS_HALVES


@pytest.mark.parametrize("way", ["model", "stored"])
def test_an_infinity_stays_in_its_own_group(gpu, way):
    net = Net(way, are_whole=True)
    x = net.draw((1, 32, 6, 6))
    x[0, 5, 2, 2], x[0, 20, 5, 0] = np.inf, np.nan
    weights = net.constant(np.ones((32, 4, 3, 3), net.dtype))
    net.check(net("Conv", net.input(values=x), weights, group=8, pads=[1] * 4))


@pytest.mark.parametrize(
    ("way", "length", "heads", "shared", "head", "form"),
    for_each_way(
        (70, 2, 2, 16, "plain"),
        (67, 2, 1, 40, "causal"),
        (68, 1, 1, 8, "masked"),
        (5, 2, 2, 6, "capped"),
        pytest.param(197, 12, 12, 64, "plain", marks=large),
        pytest.param(131, 3, 3, 80, "masked", marks=large),
        pytest.param(600, 8, 2, 128, "causal", marks=large),
        pytest.param(1100, 32, 8, 64, "causal", marks=large),
        pytest.param(1500, 29, 29, 128, "causal", marks=large),
        pytest.param(256, 4, 4, 32, "capped", marks=large),
    ),
)
def test_a_transformer_layer(gpu, way, length, heads, shared, head, form):
    net = Net(way)
    width = heads * head
    x = net.dense(net.input(2, length, 8), 8, width)
    normed = net("LayerNormalization", x, net.weights(width), net.weights(width))
    operands = [net.dense(normed, width, count * head) for count in (heads, shared, shared)]
    if form == "masked":
        mask = np.where(net.random.random((2, 1, length, length)) < 0.3, np.finfo(net.dtype).min, 0)
        operands.append(net.input(values=mask.astype(net.dtype)))
    settings = {"causal": {"is_causal": 1}, "capped": {"softcap": 2.0}}.get(form, {})
    mixed = net("Attention", *operands, q_num_heads=heads, kv_num_heads=shared, **settings)
    x = net("Add", net("Gelu", net.dense(mixed, width, width)), x)
    net.check(net.dense(x, width, 8))


@pytest.mark.parametrize(
    ("way", "rows", "depth", "width", "form"),
    for_each_way(
        (70, 16, 40, "before a layer"),
        (67, 24, 72, "after a residual"),
        (9, 16, 24, "root mean square"),
        (3, 16, 32, "before a layer"),
        (9, 2112, 16, "after a residual"),
        (33, 8, 16, "in a concatenation"),
        pytest.param(6304, 768, 192, "before a layer", marks=large),
        pytest.param(100_001, 384, 96, "after a residual", marks=large),
        pytest.param(8191, 256, 256, "root mean square", marks=large),
        pytest.param(40_000, 120, 136, "in a concatenation", marks=large),
    ),
)
def test_a_product_normalises_its_narrow_rows(gpu, way, rows, depth, width, form):
    net = Net(way)
    x = net.dense(net.input(rows, 8), 8, depth)
    y = net("Add", net.dense(x, depth, width), net.constant(net.dtype(3)))
    if form == "after a residual":
        y = net("Add", y, net.input(rows, width))
    y = net("Reshape", y, net.constant([1, rows, width]))
    if form == "root mean square":
        normed = net("RMSNormalization", y, net.weights(width))
    else:
        normed = net("LayerNormalization", y, net.weights(width), net.weights(width))
    if form == "before a layer":
        normed = net("Add", net.dense(normed, width, width), y)
    if form == "in a concatenation":
        normed = net("Concat", net.input(1, rows, 3), normed, axis=2)
    assert ("layer_norm" in {step.kernel for step in net.check(normed)}) != HAS_HALVES


@pytest.mark.parametrize(("way", "group"), for_each_way((1,), (2,)))
def test_a_convolution_normalises_its_pixels(gpu, way, group):
    net = Net(way)
    x = net("Transpose", net.conv(net.input(2, 8, 7, 5), 8, 96, (3, 3), group), perm=[0, 2, 3, 1])
    x = net("LayerNormalization", x, net.weights(96), net.weights(96))
    assert ("layer_norm" in {step.kernel for step in net.check(net.dense(x, 96, 8))}) != HAS_HALVES


def test_a_norm_spoils_only_the_rows_that_are_not_finite(gpu):
    net = Net("stored")
    x = net.draw((70, 16))
    x[3, 5], x[66, 0] = np.inf, np.nan
    x = net.dense(net.input(values=x), 16, 40)
    net.check(net("LayerNormalization", x, net.weights(40), net.weights(40)))


@pytest.mark.parametrize("way", ["model", "stored"])
@pytest.mark.parametrize("move", ["Reshape", "Transpose"])
@pytest.mark.parametrize("other", [(2, 8, 8), (8,), (1,), (8, 1)], ids=str)
def test_an_epilogue_follows_a_product_that_is_rearranged(gpu, way, move, other):
    net = Net(way, are_whole=True)
    if move == "Reshape":
        x = net(move, net.dense(net.input(16, 24), 24, 8), net.constant([2, 8, 8]))
    else:
        x = net(move, net.dense(net.input(2, 8, 24), 24, 8), perm=[0, 2, 1])
    x = net("Sub", net("Sub", x, net.input(*other)), net.input(2, 8, 8))
    (product,) = (step for step in net.check(x) if step.kernel == "gemm")
    fits = other != (8, 1) and (move, other) != ("Transpose", (8,))
    assert "subtract" in product.detail or not (fits and HAS_HALVES)


@pytest.mark.parametrize(
    ("way", "shape", "axes", "operator"),
    for_each_way(
        ((2, 50, 24), [1], "ReduceSum"),
        ((3, 7, 12), [1], "ReduceMax"),
        ((5, 2, 3, 16), [0, 2], "ReduceMin"),
        ((1, 4500, 8), [1], "ReduceMax"),
        pytest.param((32, 12_544, 32), [1], "ReduceSum", marks=large),
    ),
)
def test_a_reduction_of_adjacent_columns_is_exact(gpu, way, shape, axes, operator):
    net = Net(way, are_whole=True)
    net.check(net(operator, net.dense(net.input(*shape), shape[-1], shape[-1]), net.constant(axes)))


@pytest.mark.parametrize(("way", "head"), [("fp16", 16), pytest.param("bf16", 160, marks=large)])
@pytest.mark.parametrize("hidden", [-np.inf, np.finfo(np.float32).min])
def test_a_long_prompt_needs_no_cache_to_skip_its_masked_keys(gpu, way, head, hidden):
    net = Net(way)
    q, k, v = (net.dense(net.input(1, 2, 260, 8), 8, head) for _ in "qkv")
    is_seen = np.tri(260, dtype=bool) & (net.random.random((1, 1, 260, 260)) < 0.8)
    is_seen[..., 0] = True
    is_seen[..., 7, :] = np.isinf(hidden)
    mask = net.input(values=np.where(is_seen, 0, hidden).astype(np.float32))
    scores = net("MatMul", q, net("Transpose", k, perm=[0, 1, 3, 2]))
    scores = net("Add", net("Mul", scores, net.constant(np.float32(head**-0.5))), mask)
    kernels = {step.kernel for step in net.check(net("MatMul", net("Softmax", scores), v))}
    assert ("reduce" in kernels) == ("attention" in kernels) == (HAS_HALVES and head <= 128)


@pytest.mark.parametrize("way", ["model", "stored", "fp16"])
@pytest.mark.parametrize("rows", [2, 40, pytest.param(30_000, marks=large)])
def test_weights_of_4_bits(gpu, way, rows):
    net = Net(way)
    codes = net.random.integers(0, 256, (40, 3, 16), dtype=np.uint8)
    scales = net.constant(net.random.uniform(0.01, 0.03, 120).astype(net.dtype))
    x = net.dense(net.input(rows, 8), 8, 88)
    form = {"K": 88, "N": 40, "bits": 4, "block_size": 32, "domain": "com.microsoft"}
    assert in_halves(
        net.check(net("MatMulNBits", x, net.constant(codes), scales, **form))
    ) == 2 * HAS_HALVES * (way != "model")


ACTIVATIONS = {
    "Gelu": lambda x: x * np.vectorize(math.erfc)(-x / 2**0.5) / 2,
    "Erf": np.vectorize(math.erf),
    "Relu": lambda x: np.maximum(x, 0),
    "Sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "Tanh": np.tanh,
}


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_an_activation_is_within_one_rounding_of_every_float16(gpu, activation):
    net = Net("stored")
    x = np.arange(2**16, dtype=np.uint16).view(np.float16)
    y = net(activation, net.input(values=x))
    actual = tenon.Engine(net.model(y), device=gpu).run(net.feeds)[y]
    with np.errstate(all="ignore"):
        exact = ACTIVATIONS[activation](x.astype(float))
    np.testing.assert_allclose(actual, exact, rtol=2**-11 + 1e-4, atol=2**-24)


@pytest.mark.parametrize("way", ["stored", "fp16"])
@pytest.mark.parametrize(
    "operator", ["ReduceL2", "ReduceMean", "AveragePool", "InstanceNormalization"]
)
def test_nothing_overflows_inside_an_operator(gpu, way, operator):
    net = Net(way)
    x = net.input(values=net.draw((1, 8, 64)) * 1000 + 4000)
    x = net("Conv", x, net.constant(np.eye(8, dtype=net.dtype)[:, :, None]))
    operands = {"AveragePool": [], "InstanceNormalization": [net.weights(8), net.weights(8)]}
    settings = {"kernel_shape": [32]} if operator == "AveragePool" else {}
    x = net(operator, x, *operands.get(operator, [net.constant([2])]), **settings)
    net.check(net("Conv", x, net.constant(np.eye(8, dtype=net.dtype)[:, :, None])))


def test_a_float32_stretch_of_a_float16_model_keeps_its_range(gpu):
    net = Net("stored")
    x = net("Cast", net.dense(net.input(20, 16), 16, 64), to=TensorProto.FLOAT)
    weights = net("Cast", net.weights(64, 64, terms=64), to=TensorProto.FLOAT)
    x = net("MatMul", net("Mul", x, net.constant(np.float32(1e6))), weights)
    assert in_halves(net.check(net("MatMul", net("Relu", x), weights))) == HAS_HALVES


def test_weights_of_16_bits_leave_a_float32_model_as_accurate(gpu):
    net = Net("model")
    weights = net(
        "Cast", net.constant(net.draw((64, 64), 64).astype(np.float16)), to=TensorProto.FLOAT
    )
    x = net("Relu", net("MatMul", net.input(20, 64), weights))
    assert in_halves(net.check(net("MatMul", x, weights))) == 0


@pytest.mark.parametrize(
    ("way", "cell", "hidden", "samples"),
    [
        ("model", "GRU", 20, 130),
        ("fp16", "LSTM", 17, 128),
        ("stored", "GRU after", 16, 3),
        *(
            pytest.param(way, cell, hidden, samples, marks=large)
            for way in ["model", *WAYS]
            for cell, hidden, samples in [
                ("GRU after", 64, 4100),
                ("LSTM", 128, 2200),
                ("RNN", 33, 200),
            ]
        ),
    ],
)
def test_a_recurrent_layer_of_many_samples(gpu, way, cell, hidden, samples):
    net = Net(way)
    gates = {"RNN": 1, "LSTM": 4}.get(cell, 3) * hidden
    weights = net.weights(2, gates, 8, terms=8), net.weights(2, gates, hidden, terms=hidden)
    settings = {"linear_before_reset": 1} if cell == "GRU after" else {}
    x = net.input(17, samples, 8)
    operands = x, *weights, net.weights(2, 2 * gates), "", net.input(2, samples, hidden)
    x = net(cell.split()[0], *operands, hidden_size=hidden, direction="bidirectional", **settings)
    assert "recurrent" in {step.kernel for step in net.check(net.dense(x, hidden, 8))}


@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize("batch", [1, pytest.param(40, marks=large)])
def test_quantised_layers_multiply_whole_halves(gpu, signed, batch):
    """The scales are powers of two, so that every runtime rounds alike."""
    net = Net("model", are_whole=True)
    byte = np.int8 if signed else np.uint8

    def rounded(x, step):
        scale_and_zero = net.constant(np.float32(step)), net.constant(byte(7 if signed else 100))
        return net("DequantizeLinear", net("QuantizeLinear", x, *scale_and_zero), *scale_and_zero)

    def layer(x):
        codes = net.constant(net.random.integers(-128, 128, (16, 16, 3, 3), dtype=np.int8))
        scales = net.constant(np.float32(2.0 ** net.random.integers(-11, -9, 16)))
        weights = net("DequantizeLinear", codes, scales, axis=0)
        return rounded(net("Conv", x, weights, net.weights(16), pads=[1] * 4), 0.5)

    x = rounded(net.input(values=net.draw((batch, 16, 9, 9)) * 70), 0.5)
    x = layer(x)
    steps = net.check(layer(rounded(net("Add", layer(x), x), 1)))
    assert in_halves(steps) == 3 * HAS_HALVES


@pytest.mark.parametrize("way", ["stored", "fp16"])
@pytest.mark.parametrize("seed", range(3 if IS_STAND_IN else 60))
def test_random_image_networks(gpu, way, seed):
    model, images = image_case(Draw(seed))
    if way == "stored":
        model, images = in_type(model, np.float16), [x.astype(np.float16) for x in images]
    model = model.SerializeToString()
    engine = tenon.Engine(model, device=gpu, precision="model" if way == "stored" else way)
    for x in images:
        for name, expected in tenon.Engine(model).run({"x": x}).items():
            exact = expected.astype(float)
            error = np.linalg.norm(engine.run({"x": x})[name] - exact)
            assert error <= 0.01 * np.linalg.norm(exact), name


@pytest.mark.parametrize("way", ["model", "fp16"])
def test_attention_as_pytorch_exports_it_is_one_step(gpu, way):
    net = Net(way)
    q, k, v = (
        net("Transpose", net.dense(net.input(2, 20, 3, 8), 8, 16), perm=[0, 2, 1, 3]) for _ in "qkv"
    )
    k = net("Transpose", net("Reshape", k, net.constant([6, 20, 16])), perm=[0, 2, 1])
    k = net("Reshape", k, net.constant([2, 3, 16, 20]))
    root = net.constant(np.float32([0.4]))
    scores = net("MatMul", net("Mul", q, root), net("Mul", k, root))
    y = net("MatMul", net("Softmax", scores), v)
    model = net.model(y)
    engine = tenon.Engine(model, device=gpu, precision=way)
    expected = tenon.Engine(model, device="reference").run(net.feeds)[y]
    np.testing.assert_allclose(engine.run(net.feeds)[y], expected, atol=4 * TOLERANCES[way])
    if HAS_HALVES:
        kernels = [step.kernel for step in engine.context().profile(net.feeds)]
        assert kernels == ["gemm"] * 3 + ["attention", "map"]


@pytest.mark.parametrize("scales_keys", [False, True])
def test_queries_that_are_scaled_first_keep_their_scores_finite(gpu, scales_keys):
    net = Net("model")
    large, small = np.float32(1e25), net.constant(np.float32(1e-25))
    q = net("Mul", net.input(values=net.draw((1, 2, 9, 16)) * large), small)
    k = net.input(values=net.draw((1, 2, 16, 9)) * large)
    weights = net("Softmax", net("MatMul", q, net("Mul", k, small) if scales_keys else k))
    net.check(net("MatMul", weights, net.input(values=np.ones((1, 2, 9, 16), "f"))))


@pytest.mark.parametrize("way", ["model", "fp16"])
@pytest.mark.parametrize(
    ("bias", "windows", "is_one_step"),
    [
        ((1, 3, 9, 9), (2, 4), True),
        ((8, 3, 1, 9), (2, 4), True),
        ((8, 1, 9, 9), (2, 4), False),
        ((8, 1, 1, 9), (8,), True),
    ],
)
def test_attention_with_a_bias_and_a_mask_for_each_window(gpu, way, bias, windows, is_one_step):
    net = Net(way)
    q, k, v = (
        net("Transpose", net.dense(net.input(8, 9, 3, 8), 8, 16), perm=order)
        for order in ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3])
    )
    scores = net("MatMul", net("Mul", q, net.constant(np.float32(0.25))), k)
    scores = net("Reshape", net("Add", scores, net.input(*bias)), net.constant([*windows, 3, 9, 9]))
    mask = np.where(net.random.random((windows[-1], 1, 9, 9)) < 0.3, np.float32(-100), 0)
    scores = net("Reshape", net("Add", scores, net.constant(mask)), net.constant([8, 3, 9, 9]))
    kernels = {step.kernel for step in net.check(net("MatMul", net("Softmax", scores), v))}
    assert ("attention" in kernels) == (is_one_step and HAS_HALVES)


@pytest.mark.parametrize("byte", [np.uint8, np.int8])
@pytest.mark.parametrize(("scale", "zero", "steps"), [(0.3, 9, 0), (0.7, 9, 1), (0.3, 100, 1)])
def test_only_the_same_rounding_again_is_left_out(gpu, byte, scale, zero, steps):
    net = Net("model", are_whole=True)

    def rounded(x, scale, zero):
        scale_and_zero = net.constant(np.float32(scale)), net.constant(byte(zero))
        return net("DequantizeLinear", net("QuantizeLinear", x, *scale_and_zero), *scale_and_zero)

    x = rounded(net.input(values=np.arange(-99, 99, dtype=np.float32).reshape(2, 99)), 0.3, 9)
    x = rounded(net("Slice", x, *(net.constant([each]) for each in (1, 99, 1))), scale, zero)
    kernels = [step.kernel for step in net.check(net("ReduceMax", x, net.constant([0])))]
    assert kernels.count("map") == 2 + steps


@pytest.mark.parametrize(("divisor", "is_gelu"), [(2**0.5, True), (1.416, False)])
def test_a_gelu_in_pieces_is_found_by_the_float16_nearest_its_constant(device, divisor, is_gelu):
    net = Net("stored")
    x = net.dense(net.input(20, 16), 16, 64)
    divisor, one, half = (net.constant(np.float16(each)) for each in (divisor, 1, 0.5))
    y = net("Mul", net("Mul", x, net("Add", net("Erf", net("Div", x, divisor)), one)), half)
    engine = tenon.Engine(net.model(y), device=device)
    expected = tenon.Engine(net.model(y), device="reference").run(net.feeds)[y]
    np.testing.assert_allclose(engine.run(net.feeds)[y], expected, 2e-3, 2e-3)
    assert any("gelu" in step.detail for step in engine.context().profile(net.feeds)) == is_gelu
