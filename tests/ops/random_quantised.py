"""Seeded quantised operators and networks, in each form that the tools write."""

import ml_dtypes
import numpy as np

from oracles import MICROSOFT, floats, single_node
from random_networks import Network


def codes(draw, dtype, *shape):
    limits = ml_dtypes.iinfo(dtype)
    return draw.indices(limits.min, limits.max, *shape).astype(dtype)


def scales(draw, *shape, size=0.02):
    return np.asarray(size * draw.random.uniform(0.5, 2, shape), np.float32)


def byte_type(draw):
    return draw.one_of(np.uint8, np.int8)


def scaled_bytes(draw, dtype, *shape):
    """A tensor, its scale and its zero point."""
    return [codes(draw, dtype, *shape), *result_scale(draw, dtype)]


def result_scale(draw, dtype, size=0.02):
    return [scales(draw, size=size), codes(draw, dtype)]


def contributed(operator, inputs, **settings):
    return single_node(operator, inputs, domain=MICROSOFT, **{"fed": 1} | settings)


def product_sizes(draw):
    return draw.one_of(1, 2, 7), draw.integer(20, 140), draw.integer(30, 70)


def matmul_n_bits(draw):
    rows, depth, columns = product_sizes(draw)
    bits, block = draw.one_of(2, 4, 4, 8), draw.one_of(16, 32, 128)
    blocks = -(-depth // block)
    zeros = draw.one_of(None, codes(draw, np.uint8, columns, -(-blocks * bits // 8)))
    if bits == 4 and draw.flag():
        zeros = draw.tensor(columns, blocks) + 8
    weights = codes(draw, np.uint8, columns, blocks, block * bits // 8)
    inputs = [
        draw.tensor(2, rows, depth),
        weights,
        scales(draw, columns, blocks, size=0.3 / 2**bits),
    ]
    inputs += [zeros, None, draw.one_of(None, draw.tensor(columns))]
    return contributed("MatMulNBits", inputs, K=depth, N=columns, bits=bits, block_size=block)


def matmul_bnb4(draw):
    rows, depth, columns = product_sizes(draw)
    depth, block = draw.one_of(depth, 64, 96), draw.one_of(16, 64)
    weights, largest = (
        codes(draw, np.uint8, -(-depth * columns // 2)),
        scales(draw, -(-depth * columns // block)),
    )
    return contributed(
        "MatMulBnb4",
        [draw.tensor(rows, depth), weights, largest],
        K=depth,
        N=columns,
        block_size=block,
        quant_type=draw.flag(),
    )


def gather_block_quantized(draw):
    dtype, width = draw.one_of(ml_dtypes.int4, ml_dtypes.uint4, np.uint8), draw.one_of(64, 96, 128)
    is_packed, blocks = dtype == np.uint8, width // 32
    data = codes(draw, dtype, 40, width // 2 if is_packed else width)
    zeros = draw.one_of(None, codes(draw, dtype, 40, -(-blocks // 2) if is_packed else blocks))
    model, feeds = contributed(
        "GatherBlockQuantized",
        [draw.indices(-40, 39, 2, 3), data, scales(draw, 40, blocks), zeros],
        block_size=32,
    )
    inputs = model.graph.node[0].input
    inputs[0], inputs[1] = inputs[1], inputs[0]
    return model, feeds


def dequantised_weights(draw):
    rows, depth, columns = product_sizes(draw)
    dtype = draw.one_of(ml_dtypes.int4, ml_dtypes.uint4, np.int8, np.uint8, ml_dtypes.float8_e4m3fn)
    shape, settings = draw.one_of(
        ((), {}),
        ((columns,), {"axis": 1}),
        ((-(-depth // 16), columns), {"axis": 0, "block_size": 16}),
    )
    if dtype == ml_dtypes.float8_e4m3fn:
        stored = [draw.tensor(depth, columns).astype(dtype), scales(draw, *shape)]
    else:
        stored = [
            codes(draw, dtype, depth, columns),
            scales(draw, *shape, size=0.002),
            codes(draw, dtype, *shape),
        ]
    network, x = Network(draw, depth), draw.tensor(rows, depth)
    y = network.add("MatMul", "x", network.add("DequantizeLinear", *stored, **settings))
    return network.finish(x, [y]), {"x": x}


def product_weights(draw, dtype, depth, columns):
    shape = draw.one_of((), (columns,))
    return [codes(draw, dtype, depth, columns), scales(draw, *shape), codes(draw, dtype, *shape)]


def qgemm(draw):
    rows, depth, columns = product_sizes(draw)
    inputs = [
        *scaled_bytes(draw, np.uint8, rows, depth),
        *product_weights(draw, np.uint8, depth, columns),
    ]
    is_turned = draw.flag()
    inputs[3] = inputs[3].T.copy() if is_turned else inputs[3]
    inputs += [
        codes(draw, np.int16, columns).astype(np.int32),
        *draw.one_of([], result_scale(draw, np.uint8, 4)),
    ]
    return contributed("QGemm", inputs, transB=is_turned, alpha=0.5)


def dynamic_product(draw):
    rows, depth, columns = product_sizes(draw)
    weights, scale, zero = product_weights(draw, np.uint8, depth, columns)
    bias = draw.one_of(None, draw.tensor(columns))
    if draw.flag():
        return contributed(
            "DynamicQuantizeMatMul", [draw.tensor(2, rows, depth), weights, scale / 64, zero, bias]
        )
    x, x_scale, x_zero = scaled_bytes(draw, np.uint8, rows, depth)
    return contributed(
        "MatMulIntegerToFloat", [x, weights, x_scale, scale / 64, x_zero, zero, bias]
    )


def dynamic_lstm(draw):
    width, hidden, direction = (
        draw.integer(1, 9),
        draw.integer(1, 9),
        draw.one_of("forward", "bidirectional"),
    )
    count = 1 + (direction != "forward")
    weights = [codes(draw, np.uint8, count, depth, 4 * hidden) for depth in (width, hidden)]
    inputs = [draw.tensor(3, 2, width), *weights, draw.tensor(count, 8 * hidden), *[None] * 4]
    for _ in weights:
        inputs += [scales(draw, count, size=0.004), codes(draw, np.uint8, count)]
    return contributed(
        "DynamicQuantizeLSTM", inputs, outputs=3, hidden_size=hidden, direction=direction
    )


def qlinear_elementwise(draw):
    dtype, shape = byte_type(draw), draw.shape(2)
    x, y = scaled_bytes(draw, dtype, *shape), result_scale(draw, dtype)
    operator = draw.one_of("Add", "Mul", "Sigmoid", "LeakyRelu", "Softmax", "Concat", "Where")
    if operator in ("Add", "Mul"):
        other = scaled_bytes(draw, dtype, *draw.one_of(shape, shape[-1:]))
        return contributed(f"QLinear{operator}", [*x, *other, *y], fed=draw.one_of(1, 4))
    if operator == "Concat":
        return contributed(
            "QLinearConcat",
            [*y, *x, *scaled_bytes(draw, dtype, *shape)],
            fed=3,
            axis=draw.axis(len(shape)),
        )
    if operator == "Where":
        return contributed(
            "QLinearWhere",
            [draw.tensor(*shape) > 0, *x, *scaled_bytes(draw, dtype, *shape), *y],
            fed=2,
        )
    if operator == "Softmax":
        y = [floats(1 / 256), np.asarray(np.iinfo(dtype).min, dtype)]
        model, feeds = contributed("QLinearSoftmax", [*x, *y], axis=draw.axis(len(shape)))
        model.graph.node[0].attribute.add(name="opset", i=draw.one_of(11, 13), type="INT")
        return model, feeds
    return contributed(
        f"QLinear{operator}", [*x, *y], alpha=0.1 if operator == "LeakyRelu" else None
    )


def qlinear_pool(draw):
    dtype = byte_type(draw)
    inputs = [*scaled_bytes(draw, dtype, 2, *draw.integers(3, 9, 3)), *result_scale(draw, dtype)]
    if draw.flag():
        return contributed("QLinearGlobalAveragePool", inputs, channels_last=draw.flag())
    window = {"kernel_shape": [3, 2], "pads": [1, 0, 1, 1], "strides": draw.integers(1, 2, 2)}
    return contributed(
        "QLinearAveragePool",
        inputs,
        channels_last=draw.flag(),
        count_include_pad=draw.flag(),
        **window,
    )


OPERATOR_CASES = [
    matmul_n_bits,
    matmul_bnb4,
    gather_block_quantized,
    dequantised_weights,
    qgemm,
    dynamic_product,
    dynamic_lstm,
    qlinear_elementwise,
    qlinear_pool,
]


class QuantisedNetwork(Network):
    """QDQ, on features or images. Scales are powers of two, so no result depends on rounding."""

    def __init__(self, draw, channels, dimensions=0):
        super().__init__(draw, channels)
        self.rest, self.dtype = (1,) * dimensions, byte_type(draw)
        self.channels = {self.rounded("x"): channels}

    def rounded(self, x):
        middle = np.iinfo(self.dtype).min + 128
        by = (
            floats(2.0 ** self.draw.integer(-5, -4)),
            np.asarray(middle + self.draw.one_of(-128, -9, 0, 0), self.dtype),
        )
        return self.add("DequantizeLinear", self.add("QuantizeLinear", x, *by), *by)

    def parameters(self, filters, *shape):
        scale = floats(
            2.0 ** self.draw.indices(-7, -6, filters) / 2 ** round(np.log2(np.prod(shape)) / 2)
        )
        zeros = self.draw.indices(-3, 3, filters).astype(np.int8) * np.int8(self.draw.flag())
        weights = self.add(
            "DequantizeLinear", codes(self.draw, np.int8, filters, *shape), scale, zeros, axis=0
        )
        return weights, self.add(
            "DequantizeLinear", codes(self.draw, np.int8, filters).astype(np.int32), floats(2**-8)
        )

    def project(self, x, count):
        filters = self.draw.one_of(2, 19, 64)
        if not self.rest:
            y = self.add("Gemm", x, *self.parameters(filters, count), transB=1)
        else:
            taps, groups = self.draw.one_of(1, 3), self.draw.one_of(1, 1, count)
            filters = count if groups > 1 else filters
            y = self.add(
                "Conv",
                x,
                *self.parameters(filters, count // groups, taps, taps),
                group=groups,
                pads=[taps // 2] * 4,
            )
        return self.rounded(self.add("Relu", y) if self.draw.flag() else y), filters

    def activate(self, x, count):
        if self.draw.flag():
            return self.rounded(self.add("Mul", x, self.rounded(self.add("Sigmoid", x)))), count
        return self.rounded(self.add("LeakyRelu", x, alpha=0.25)), count

    def combine(self, x, count):
        other = self.draw.one_of(*(name for name, own in self.channels.items() if own == count))
        return self.rounded(self.add(self.draw.one_of("Add", "Add", "Mul"), x, other)), count

    def join(self, x, count):
        joined, count = super().join(x, count)
        return self.rounded(joined), count

    def pool(self, x, count):
        if self.draw.flag():
            return self.rounded(self.add("MaxPool", x, kernel_shape=[3, 3], pads=[1] * 4)), count
        return self.rounded(
            self.add("AveragePool", x, kernel_shape=[2, 2], pads=[1, 1, 0, 0], count_include_pad=1)
        ), count

    def layers(self):
        return [
            *[self.project] * 3,
            self.activate,
            self.combine,
            self.join,
            self.cut,
            *[self.pool] * bool(self.rest),
        ]


def quantised_case(draw):
    channels, dimensions = draw.one_of(3, 20), draw.one_of(0, 2, 2)
    sizes = draw.integers(1, 9, dimensions)
    inputs = [draw.tensor(batch, channels, *sizes) for batch in (1, 3 if sizes else 131)]
    return QuantisedNetwork(draw, channels, dimensions).model(inputs[0], has_batch=True), inputs
