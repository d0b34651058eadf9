"""Trains model.onnx, a 3-16-16-1 network for the wet-bulb temperature of air.

The wet-bulb temperature W solves the psychrometer equation, which has no closed form:

    humidity * E(T) = E(W) - 0.000662 * pressure * (T - W)
    E(t) = 6.112 * exp(17.62 * t / (243.12 + t))      saturation pressure, hPa, at t in °C
"""

from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import onnx
from onnx import helper, numpy_helper

Array = NDArray[np.float64]
Layers = list[tuple[Array, Array]]

WIDTHS = (3, 16, 16, 1)
# Temperature from -10 to 50 °C, pressure from 500 to 1100 hPa, relative humidity from 0 to 1.
CENTRE, RADIUS = np.array([20, 800, 0.5]), np.array([30, 300, 0.5])
OUTPUT_SCALE = 30


def saturation(t: Array) -> Array:
    return np.asarray(6.112 * np.exp(17.62 * t / (243.12 + t)))


def wet_bulb(air: Array) -> Array:
    """By Newton's method."""
    t, pressure, humidity = air.T
    w: Array = t.copy()
    for _ in range(20):
        excess = saturation(w) - 0.000662 * pressure * (t - w) - humidity * saturation(t)
        w -= excess / (saturation(w) * 17.62 * 243.12 / (243.12 + w) ** 2 + 0.000662 * pressure)
    return w


def layers_of(parameters: Array) -> Layers:
    layers = []
    for inputs, outputs in pairwise(WIDTHS):
        weights, bias, parameters = np.split(parameters, [inputs * outputs, (inputs + 1) * outputs])
        layers.append((weights.reshape(inputs, outputs), bias))
    return layers


def predict(parameters: Array, x: Array) -> tuple[Array, Array]:
    """Each sample's output, and its derivatives by the parameters."""
    layers, values = layers_of(parameters), [x]
    for weights, bias in layers[:-1]:
        values.append(np.tanh(values[-1] @ weights + bias))
    columns: list[Array] = []
    slope = np.ones((len(x), 1))
    for (weights, _), value in zip(layers[::-1], values[::-1], strict=True):
        columns = [(value[:, :, None] * slope[:, None, :]).reshape(len(x), -1), slope, *columns]
        slope = (slope @ weights.T) * (1 - value**2)
    return (values[-1] @ layers[-1][0] + layers[-1][1])[:, 0], np.hstack(columns)


def train() -> Layers:
    """Least squares by the Levenberg-Marquardt method."""
    random = np.random.default_rng(0)
    x = np.cos(random.uniform(0, np.pi, (4000, 3)))  # Densest at the edges, where errors peak.
    y = wet_bulb(CENTRE + RADIUS * x) / OUTPUT_SCALE
    parameters = random.normal(0, 0.3, sum((a + 1) * b for a, b in pairwise(WIDTHS)))
    damping = np.eye(len(parameters))
    for _ in range(200):
        output, jacobian = predict(parameters, x)
        step = np.linalg.solve(jacobian.T @ jacobian + damping, jacobian.T @ (y - output))
        if np.linalg.norm(predict(parameters + step, x)[0] - y) < np.linalg.norm(output - y):
            parameters, damping = parameters + step, damping / 3
        else:
            damping = damping * 4
    return layers_of(parameters)


def export(layers: Layers) -> onnx.ModelProto:
    air = helper.make_tensor_value_info("air", onnx.TensorProto.FLOAT, ["batch", 3])
    result = helper.make_tensor_value_info("wet_bulb", onnx.TensorProto.FLOAT, ["batch", 1])
    graph = helper.make_graph([], "wet_bulb", [air], [result])

    def apply(op: str, value: str, *constants: Array) -> str:
        output = f"{op.lower()}_{len(graph.node)}"
        names = [f"{output}_constant_{i}" for i in range(len(constants))]
        for name, constant in zip(names, constants, strict=True):
            graph.initializer.append(numpy_helper.from_array(constant.astype(np.float32), name))
        graph.node.append(helper.make_node(op, [value, *names], [output]))
        return output

    value = apply("Div", apply("Sub", "air", CENTRE), RADIUS)
    for weights, bias in layers[:-1]:
        value = apply("Tanh", apply("Gemm", value, weights, bias))
    apply("Gemm", value, *(OUTPUT_SCALE * part for part in layers[-1]))
    graph.node[-1].output[0] = "wet_bulb"
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


if __name__ == "__main__":
    onnx.save(export(train()), Path(__file__).with_name("model.onnx"))
