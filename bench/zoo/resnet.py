"""ResNet-50, as torchvision's model exports for inference."""

import onnx

from .graph import Features, Graph


def bottleneck(graph: Graph, x: Features, width: int, stride: int) -> Features:
    y = graph.activate(graph.conv(x, width, 1), "Relu")
    y = graph.activate(graph.conv(y, width, 3, stride), "Relu")
    y = graph.conv(y, 4 * width, 1, variance=0.25)
    if x.channels != y.channels:
        return graph.activate(graph.add(y, graph.conv(x, y.channels, 1, stride)), "Relu")
    # The shortcut is not negative, so the Relu takes little from the sum.
    total = graph.add(y, x)
    return graph.activate(total, "Relu")._replace(power=x.power + 0.75 * y.power)


def resnet50() -> onnx.ModelProto:
    graph = Graph("resnet50", opset=17)
    x = Features(graph.input("input", ["batch", 3, 224, 224]), 3)
    x = graph.activate(graph.conv(x, 64, 7, 2), "Relu")
    x = graph.max_pool(x, 3, 2, gain=4.5, pads=[1] * 4, ceil_mode=0)
    for stage, blocks in enumerate([3, 4, 6, 3]):
        for block in range(blocks):
            x = bottleneck(graph, x, 64 << stage, stride=2 if stage > 0 and block == 0 else 1)
    pooled = graph.node("Flatten", graph.node("GlobalAveragePool", x.name), axis=1)
    parameters = graph.parameters([1000, x.channels], x.channels * x.power, 1000)
    graph.output(graph.node("Gemm", pooled, *parameters, transB=1), "output", ["batch", 1000])
    return graph.model()
