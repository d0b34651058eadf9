"""Seeded random networks, in which layouts, fusion and aliasing meet."""

import numpy as np
import pytest

from oracles import check_calls, declare, floats, graph_of, ints, model_of, node


class Network:
    """Grows from x[batch, channels, height, width]. Every layer keeps the height and the width."""

    def __init__(self, draw, channels):
        self.draw, self.nodes, self.constants = draw, [], {}
        self.channels = {"x": channels}

    def add(self, operator, *inputs, **attributes):
        names = [x if isinstance(x, str) else self.store(x) for x in inputs]
        self.nodes.append(node(operator, ",".join(names), f"t{len(self.nodes)}", **attributes))
        return self.nodes[-1].output[0]

    def store(self, value):
        name = f"c{len(self.constants)}"
        self.constants[name] = value
        return name

    def weights(self, *shape):
        return self.draw.tensor(*shape) / np.float32(np.sqrt(np.prod(shape[1:])))

    def convolve(self, x, count):
        taps, groups = self.draw.one_of(1, 1, 3, 3, 5), self.draw.one_of(1, 1, count)
        filters = count if groups > 1 else self.draw.one_of(2, 8, 19)
        weights = self.weights(filters, count // groups, taps, taps)
        return self.add(
            "Conv", x, weights, self.draw.tensor(filters), group=groups, pads=[taps // 2] * 4
        ), filters

    def activate(self, x, count):
        name = self.draw.one_of("Relu", "LeakyRelu", "HardSwish", "Tanh", "Softmax", "SiLU")
        if name == "SiLU":
            return self.add("Mul", x, self.add("Sigmoid", x)), count
        return self.add(name, x, axis=self.draw.axis(4) if name == "Softmax" else None), count

    def normalise(self, x, count):
        scale, bias, mean = self.draw.tensor(3, count)
        if self.draw.flag():
            return self.add("InstanceNormalization", x, scale, bias, epsilon=0.1), count
        return self.add("BatchNormalization", x, scale, bias, mean, 1 + abs(bias)), count

    def combine(self, x, count):
        other = self.draw.one_of(*(name for name, own in self.channels.items() if own == count))
        other = self.draw.one_of(other, other, self.draw.tensor(count, 1, 1), floats(0.5))
        return self.add(self.draw.one_of("Add", "Add", "Sub", "Max"), x, other), count

    def join(self, x, count):
        other = self.draw.one_of(*self.channels)
        return self.add("Concat", x, other, axis=1), count + self.channels[other]

    def cut(self, x, count):
        start, step = self.draw.integer(0, count - 1), self.draw.one_of(1, 1, 2, -1)
        end = 999 * step
        return self.add("Slice", x, *ints([[start], [end], [1], [step]])), len(
            range(count)[start:end:step]
        )

    def pool(self, x, count):
        return self.add(
            self.draw.one_of("MaxPool", "AveragePool"), x, kernel_shape=[3, 3], pads=[1] * 4
        ), count

    def grow_and_shrink(self, x, count):
        if self.draw.flag():
            large = self.add(
                "Resize", x, "", floats([1, 1, 2, 2]), mode=self.draw.one_of("nearest", "linear")
            )
        else:
            large = self.add("ConvTranspose", x, self.weights(count, count, 2, 2), strides=[2, 2])
        padded = self.add(
            "Pad", large, ints([0, 0, 1, 0, 0, 0, 0, 1]), mode=self.draw.one_of("constant", "edge")
        )
        return self.add("Conv", padded, self.weights(4, count, 3, 3), strides=[2, 2]), 4

    def excite(self, x, count):
        return self.add("Mul", x, self.add("Sigmoid", self.add("GlobalAveragePool", x))), count

    def attend(self, x, count):
        tokens = self.add("Transpose", self.add("Reshape", x, ints([0, 0, -1])), perm=[0, 2, 1])
        tokens = self.add("LayerNormalization", tokens, self.draw.tensor(count), epsilon=0.1)
        q, k = (self.add("MatMul", tokens, self.weights(count, 4)) for _ in range(2))
        scores = self.add(
            "Div", self.add("MatMul", q, self.add("Transpose", k, perm=[0, 2, 1])), floats(4)
        )
        mixed = self.add("MatMul", self.add("Softmax", scores), tokens)
        return self.add(
            "Reshape", self.add("Transpose", mixed, perm=[0, 2, 1]), self.add("Shape", x)
        ), count

    def grow(self):
        layers = [self.convolve, self.activate, self.combine] * 2 + [
            self.normalise,
            self.join,
            self.cut,
        ]
        layer = self.draw.one_of(*layers, self.pool, self.grow_and_shrink, self.excite, self.attend)
        x = self.draw.one_of(*list(self.channels)[-2:])
        name, self.channels[name] = layer(x, self.channels[x])


@pytest.mark.seeds(150)
def test_random_image_networks(draw):
    channels, is_dynamic = draw.one_of(1, 3, 16), draw.flag()
    network = Network(draw, channels)
    for _ in range(draw.integer(3, 14)):
        network.grow()
    inner = list(network.channels)[1:]
    outputs = sorted({inner[-1], draw.one_of(*inner), draw.one_of(*inner)})
    images = [
        draw.tensor(draw.integer(1, 2), channels, *draw.integers(1, 12, 2))
        for _ in range(1 + 2 * is_dynamic)
    ]
    x = declare("x", images[0], is_dynamic)
    x.type.tensor_type.shape.dim[1].dim_value = channels
    model = model_of(graph_of(network.nodes, [x], outputs, network.constants))
    check_calls(model, [{"x": image} for image in images], atol=5e-4)
