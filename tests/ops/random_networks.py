"""Seeded random networks, in which layouts, fusion and aliasing meet."""

import json
import subprocess

import numpy as np

from oracles import MICROSOFT, declare, floats, graph_of, ints, model_of, node


def pass_settings():
    """Lists of passes to leave out: none, each in turn, and all."""
    listed = json.loads(subprocess.check_output(["tenon", "list-passes", "--json"]))["passes"]
    names = [each["name"] for each in listed if not each["required"]]
    return [[], *([name] for name in names), names]


class Network:
    """Grows from x[batch, channels, ...], a layer at a time."""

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

    def model(self, sample, is_dynamic=False, has_batch=False):
        """Grows, and takes the last layer and two others as outputs. `sample` is an input."""
        for _ in range(self.draw.integer(3, 14)):
            layer = self.draw.one_of(*self.layers())
            x = self.draw.one_of(*list(self.channels)[-2:])
            name, self.channels[name] = layer(x, self.channels[x])
        inner = list(self.channels)[1:]
        outputs = sorted({inner[-1], self.draw.one_of(*inner), self.draw.one_of(*inner)})
        return self.finish(sample, outputs, is_dynamic, has_batch)

    def finish(self, sample, outputs, is_dynamic=False, has_batch=False):
        x = declare("x", sample, is_dynamic)
        x.type.tensor_type.shape.dim[1].dim_value = sample.shape[1]
        if has_batch:
            x.type.tensor_type.shape.dim[0].dim_param = "batch"
        return model_of(graph_of(self.nodes, [x], outputs, self.constants))

    def combine(self, x, count):
        other = self.draw.one_of(*(name for name, own in self.channels.items() if own == count))
        other = self.draw.one_of(other, other, self.draw.tensor(count, *self.rest), floats(0.5))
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


class ImageNetwork(Network):
    """On x[batch, channels, height, width]. Every layer keeps the height and the width."""

    rest = (1, 1)

    def convolve(self, x, count):
        taps, groups = self.draw.one_of(1, 1, 3, 3, 5), self.draw.one_of(1, 1, count)
        filters = count if groups > 1 else self.draw.one_of(2, 8, 19)
        weights = self.weights(filters, count // groups, taps, taps)
        bias, settings = self.draw.tensor(filters), {"group": groups, "pads": [taps // 2] * 4}
        if self.draw.flag():
            return self.add("Conv", x, weights, bias, **settings), filters
        return self.add(
            "Add", self.add("Conv", x, weights, **settings), bias[:, None, None]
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

    def layers(self):
        common = [self.convolve, self.activate, self.combine]
        rare = [self.normalise, self.join, self.cut, self.pool, self.grow_and_shrink]
        return [*common, *common, *rare, self.excite, self.attend]


class DenseNetwork(Network):
    """On x[batch, features], with the spellings that exporters use and the passes look for."""

    rest = ()

    def project(self, x, count):
        width = self.draw.one_of(1, 3, 8, 17, 32)
        weights, bias = self.weights(width, count), self.draw.tensor(width)
        if self.draw.flag():
            return self.add("Gemm", x, weights, bias, transB=1, alpha=0.5), width
        return self.add("Add", self.add("MatMul", x, weights.T.copy()), bias), width

    def activate(self, x, count):
        names = ["Relu", "Elu", "Tanh", "Softplus", "Softsign", "Softmax", "LogSoftmax", "Sin"]
        return self.add(self.draw.one_of(*names), x), count

    def activate_in_pieces(self, x, count):
        add, kind = self.add, self.draw.one_of("SiLU", "HardSwish", "GELU", "Leaky")
        if kind == "SiLU":
            return add("Mul", add("Sigmoid", x), x), count
        if kind == "HardSwish":
            gate = add("Clip", add("Add", x, floats(3)), floats(0), floats(6))
            return add("Div", add("Mul", x, gate), floats(6)), count
        if kind == "GELU":
            gate = add("Add", add("Erf", add("Div", x, floats(2**0.5))), floats(1))
            return add("Mul", add("Mul", x, gate), floats(0.5)), count
        return add("Where", add("Less", x, floats(0)), add("Mul", x, floats(0.1)), x), count

    def rescale(self, x, count):
        x, count = self.project(x, count)
        scale, bias, mean = self.draw.tensor(3, count)
        if self.draw.flag():
            return self.add("Sub", self.add("Mul", x, scale), bias), count
        return self.add("BatchNormalization", x, scale, bias, mean, 1 + abs(bias)), count

    def normalise_in_pieces(self, x, count):
        add, last = self.add, ints([-1])
        y = add("Sub", x, add("ReduceMean", x, last)) if self.draw.flag() else x
        variance = add("ReduceMean", add("Pow", y, floats(2)), last)
        return add("Div", y, add("Sqrt", add("Add", variance, floats(0.1)))), count

    def turn_and_back(self, x, count):
        """The batch is the last axis for a while."""
        turned = self.add("Add", self.add("Transpose", x), self.draw.tensor(count, 1))
        if self.draw.flag():
            turned = self.add("MatMul", self.weights(count, count), turned)
        return self.add("Transpose", self.add("Tanh", turned)), count

    def summarise(self, x, count):
        kind = self.draw.one_of("ReduceMax", "ReduceMean", "ReduceLogSumExp")
        return self.add("Sub", x, self.add(kind, x, ints([1]))), count

    def pick(self, x, count):
        return self.add("Gather", x, self.draw.indices(-count, count - 1, 5), axis=1), 5

    def layers(self):
        common = [self.project, self.activate, self.activate_in_pieces, self.combine]
        rare = [self.rescale, self.normalise_in_pieces, self.turn_and_back, self.summarise]
        return [*common, *common, *rare, self.pick, self.join, self.cut]


class EdgeNetwork(DenseNetwork):
    """Rows are also gathered, and summed into other rows, as edges are."""

    def positions(self, x):
        """An index for each row. Some repeat, and some count from the end."""
        add, count = self.add, self.add("Squeeze", self.add("Shape", x, end=1))
        spread = add("Mul", add("Range", ints(0), count, ints(1)), ints(self.draw.one_of(0, 1, 6)))
        return add("Sub", add("Mod", spread, count), self.draw.one_of(count, ints(0)))

    def gather_rows(self, x, count):
        return self.add("Gather", x, self.positions(x)), count

    def sum_rows(self, x, count):
        column = self.add("Unsqueeze", self.positions(x), ints([1]))
        terms = self.add("Mul", x, floats(1 / 64))
        if self.draw.flag():
            return self.add("ScatterND", x, column, terms, reduction="add"), count
        indices = self.add("Expand", column, self.add("Shape", x))
        kind = self.draw.one_of("add", "add", "max")
        return self.add("ScatterElements", x, indices, terms, reduction=kind), count

    def pass_two_messages(self, x, count):
        """Their sums are over the same edges, and share some of their work."""
        column = self.add("Unsqueeze", self.positions(x), ints([1]))
        sent = self.add("Mul", self.gather_rows(x, count)[0], floats(1 / 64))
        starts = x, self.draw.one_of(x, self.add("Expand", floats(0), self.add("Shape", x)))
        sums = [
            self.add("ScatterND", start, column, self.add(function, sent), reduction="add")
            for start, function in zip(starts, ["Sin", "Tanh"], strict=True)
        ]
        return self.add("Sub", *sums), count

    def layers(self):
        return [*super().layers(), *[self.gather_rows, self.sum_rows, self.pass_two_messages] * 4]


class OptimisedNetwork(DenseNetwork):
    """With the operators that ONNX Runtime's optimisers write, and with rows in a sequence."""

    def fused(self, operator, *inputs, **attributes):
        return self.add(operator, *inputs, domain=MICROSOFT, **attributes)

    def project_fused(self, x, count):
        width = self.draw.one_of(1, 8, 17)
        return self.fused("FusedMatMul", x, self.weights(width, count), transB=1, alpha=0.7), width

    def activate_fused(self, x, count):
        name = self.draw.one_of("Gelu", "QuickGelu", "BiasGelu", "FastGelu")
        bias = [self.draw.tensor(count)] * (name in ("BiasGelu", "FastGelu"))
        return self.fused(name, x, *bias), count

    def measure(self, x, count):
        distances = self.fused("CDist", x, self.draw.tensor(6, count), metric="sqeuclidean")
        return self.add("Exp", self.add("Div", distances, floats(-4 * count))), 6

    def take_from_a_sequence(self, x, count):
        items = self.add("SequenceConstruct", x, self.add("Tanh", x))
        return self.add("SequenceAt", items, ints(self.draw.one_of(0, 1, -1))), count

    def layers(self):
        own = [self.project_fused, self.activate_fused, self.measure, self.take_from_a_sequence]
        return [*super().layers(), *own * 3]


class NoisyNetwork(OptimisedNetwork):
    """Its nodes have seeds, so that the n-th run of every Engine draws the same."""

    def add_noise(self, x, count):
        kind = self.draw.one_of("RandomUniformLike", "RandomNormalLike")
        noise = self.add(kind, x, seed=float(self.draw.integer(0, 99)))
        return self.add("Add", x, self.add("Mul", noise, floats(0.3))), count

    def layers(self):
        return [*super().layers(), *[self.add_noise] * 8]


def image_case(draw):
    channels, is_dynamic = draw.one_of(1, 3, 16), draw.flag()
    images = [
        draw.tensor(draw.integer(1, 2), channels, *draw.integers(1, 12, 2))
        for _ in range(1 + 2 * is_dynamic)
    ]
    return ImageNetwork(draw, channels).model(images[0], is_dynamic), images


def dense_case(draw, kind=DenseNetwork):
    features = draw.one_of(1, 4, 21)
    batches = [draw.tensor(size, features) for size in (1, 5, 131)]
    return kind(draw, features).model(batches[0], has_batch=True), batches


def edge_case(draw):
    return dense_case(draw, EdgeNetwork)


def optimised_case(draw):
    return dense_case(draw, OptimisedNetwork)


def noisy_case(draw):
    model, batches = dense_case(draw, NoisyNetwork)
    return model, batches[-1:]
