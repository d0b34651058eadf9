"""Object detectors: tiny-YOLOv2, YOLOv8n, YOLOv8n-seg, and YOLOv8n with a YOLOE-style head."""

from collections.abc import Sequence

import numpy as np

import onnx

from .graph import Features, Graph

STRIDES = (8, 16, 32)
CLASSES = 80
BINS = 16  # Each side of a box is a distribution over this many distances.
MASKS = 32
EMBEDDING = 512


def tiny_yolov2() -> onnx.ModelProto:
    """With the batch norms and SAME_UPPER padding that its conversion from Core ML left."""
    graph = Graph("tiny-yolov2", opset=8)
    image = graph.input("image", ["batch", 3, 416, 416])
    scaled = graph.node("Mul", image, graph.constant([0.9]))
    x = Features(graph.node("Add", scaled, graph.normal([3, 1, 1], 0.1)), 3)
    for layer, channels in enumerate([16, 32, 64, 128, 256, 512, 1024, 1024]):
        weights = graph.normal([channels, x.channels, 3, 3], 1 / (9 * x.channels * x.power))
        y = graph.node("Conv", x.name, weights, auto_pad="SAME_UPPER", kernel_shape=[3, 3])
        x = graph.activate(graph.batch_norm(Features(y, channels)), "LeakyRelu", alpha=0.1)
        if layer < 6:
            gain = 3 if layer == 0 else 1.3
            x = graph.max_pool(x, 2, 2 if layer < 5 else 1, gain, auto_pad="SAME_UPPER")
    graph.output(graph.conv(x, 125, 1).name, "grid", ["batch", 125, 13, 13])
    return graph.model()


class YoloV8(Graph):
    """The backbone and neck of the nano size, and the parts that its heads share."""

    def __init__(self, name: str, size: int) -> None:
        super().__init__(name, opset=17)
        self.sides = [size // stride for stride in STRIDES]
        self.cells = sum(side * side for side in self.sides)

        x = self.block(Features(self.input("images", [1, 3, size, size]), 3), 16, 3, 2)
        x = self.c2f(self.block(x, 32, 3, 2), 32, shortcuts=1)
        p3 = self.c2f(self.block(x, 64, 3, 2), 64, shortcuts=2)
        p4 = self.c2f(self.block(p3, 128, 3, 2), 128, shortcuts=2)
        p5 = self.pyramid(self.c2f(self.block(p4, 256, 3, 2), 256, shortcuts=1))
        middle = self.c2f(self.concat(self.upsample(p5), p4), 128)
        fine = self.c2f(self.concat(self.upsample(middle), p3), 64)
        medium = self.c2f(self.concat(self.block(fine, 64, 3, 2), middle), 128)
        coarse = self.c2f(self.concat(self.block(medium, 128, 3, 2), p5), 256)
        self.levels = [fine, medium, coarse]

    def block(self, x: Features, channels: int, size: int, stride: int = 1) -> Features:
        return self.activate(self.conv(x, channels, size, stride), "SiLU")

    def c2f(self, x: Features, channels: int, shortcuts: int = 0) -> Features:
        half = channels // 2
        x = self.block(x, channels, 1)
        halves = self.nodes("Split", [x.name, self.integers(half, half)], 2, axis=1)
        parts = [Features(name, half, x.power) for name in halves]
        for _ in range(max(shortcuts, 1)):
            y = self.block(self.block(parts[-1], half, 3), half, 3)
            parts.append(self.add(parts[-1], y) if shortcuts else y)
        return self.block(self.concat(*parts), channels, 1)

    def pyramid(self, x: Features) -> Features:
        parts = [self.block(x, x.channels // 2, 1)]
        for gain in (3, 1.3, 1.1):
            parts.append(self.max_pool(parts[-1], 5, 1, gain, pads=[2] * 4, ceil_mode=0))
        return self.block(self.concat(*parts), x.channels, 1)

    def upsample(self, x: Features) -> Features:
        y = self.node(
            "Resize",
            x.name,
            "",
            self.constant([1, 1, 2, 2]),
            mode="nearest",
            coordinate_transformation_mode="asymmetric",
            nearest_mode="floor",
        )
        return x._replace(name=y)

    def branches(self, width: int, channels: int) -> list[Features]:
        """One prediction for each level."""
        hidden = [self.block(self.block(x, width, 3), width, 3) for x in self.levels]
        return [self.conv(x, channels, 1) for x in hidden]

    def flatten(self, maps: Sequence[str]) -> str:
        """[1, channels, cells], over all levels."""
        flat = [
            self.reshape(x, 1, -1, side * side) for x, side in zip(maps, self.sides, strict=True)
        ]
        return self.node("Concat", *flat, axis=2)

    def boxes(self, logits: str) -> str:
        """Distribution focal loss: each side's expected distance gives (x, y, width, height)."""
        x = self.node("Transpose", self.reshape(logits, 1, 4, BINS, self.cells), perm=[0, 2, 1, 3])
        bins = self.constant(np.arange(BINS).reshape(1, BINS, 1, 1))
        x = self.node("Conv", self.node("Softmax", x, axis=1), bins, kernel_shape=[1, 1])
        x = self.reshape(x, 1, 4, self.cells)
        before, after = (
            self.node("Slice", x, self.integers(start), self.integers(start + 2), self.integers(1))
            for start in (0, 2)
        )
        grids = [np.indices((side, side))[::-1].reshape(2, -1) for side in self.sides]
        centres = np.concatenate(grids, axis=1)[None] + 0.5
        low = self.node("Sub", self.constant(centres), before)
        high = self.node("Add", self.constant(centres), after)
        middle = self.node("Div", self.node("Add", low, high), self.constant(2))
        box = self.node("Concat", middle, self.node("Sub", high, low), axis=1)
        strides = np.repeat(STRIDES, np.square(self.sides))[None]
        return self.node("Mul", box, self.constant(strides))

    def detect(self) -> list[str]:
        """The boxes, and the class probabilities."""
        pairs = zip(self.branches(64, 4 * BINS), self.branches(CLASSES, CLASSES), strict=True)
        both = self.flatten([self.concat(*pair).name for pair in pairs])
        sides, classes = self.nodes("Split", [both, self.integers(4 * BINS, CLASSES)], 2, axis=1)
        return [self.boxes(sides), self.node("Sigmoid", classes)]

    def prototypes(self) -> str:
        x = self.block(self.levels[0], 64, 3)
        parameters = self.parameters([64, 64, 2, 2], 64 * x.power, 64)
        y = self.node("ConvTranspose", x.name, *parameters, kernel_shape=[2, 2], strides=[2, 2])
        return self.block(self.block(Features(y, 64), 64, 3), MASKS, 1).name


def yolov8n(size: int = 640) -> onnx.ModelProto:
    net = YoloV8("yolov8n", size)
    net.output(net.node("Concat", *net.detect(), axis=1), "output0", [1, 4 + CLASSES, net.cells])
    return net.model()


def yolov8n_seg(size: int = 640) -> onnx.ModelProto:
    net = YoloV8("yolov8n-seg", size)
    prototypes = net.prototypes()
    coefficients = net.flatten([x.name for x in net.branches(MASKS, MASKS)])
    rows = net.node("Concat", *net.detect(), coefficients, axis=1)
    net.output(rows, "output0", [1, 4 + CLASSES + MASKS, net.cells])
    net.output(prototypes, "output1", [1, MASKS, size // 4, size // 4])
    return net.model()


def yoloe(size: int = 640) -> onnx.ModelProto:
    """Scores each cell's embedding against any number of prompts, which are a second input."""
    net = YoloV8("yoloe", size)
    text = net.input("text", [1, "prompts", EMBEDDING])
    length = net.node("Clip", net.node("ReduceL2", text, axes=[-1]), net.constant(1e-12), "")
    unit = net.node("Div", text, net.node("Expand", length, net.node("Shape", text)))
    scores = []
    for x in net.branches(CLASSES, EMBEDDING):
        score = net.node("Einsum", net.batch_norm(x).name, unit, equation="bchw,bkc->bkhw")
        scaled = net.node("Mul", score, net.node("Exp", net.normal([], 0.04)))
        scores.append(net.node("Add", scaled, net.normal([1], 0.25)))
    boxes = net.boxes(net.flatten([x.name for x in net.branches(64, 4 * BINS)]))
    rows = net.node("Concat", boxes, net.node("Sigmoid", net.flatten(scores)), axis=1)
    net.output(rows, "output0", [1, "rows", net.cells])
    return net.model()
