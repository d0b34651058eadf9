"""Fits a 2-12-2 network to the Gray-Scott reaction, with NumPy alone, and writes model.onnx."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import onnx
from onnx import helper, numpy_helper

Array = NDArray[np.float64]
FEED, KILL, HIDDEN = 0.035, 0.06, 12


def reaction(x: Array) -> Array:
    u, v = x.T
    made = u * v * v
    return np.stack([FEED * (1 - u) - made, made - (FEED + KILL) * v], axis=1)


def split(parameters: Array) -> list[Array]:
    """Each layer as [inputs + 1, outputs], with the bias last."""
    return [parameters[: 3 * HIDDEN].reshape(3, HIDDEN), parameters[3 * HIDDEN :].reshape(-1, 2)]


def errors(parameters: Array, x: Array) -> Array:
    first, second = split(parameters)
    y = np.tanh(x @ first[:-1] + first[-1]) @ second[:-1] + second[-1]
    return np.ravel(y - reaction(x))


def main() -> None:
    random = np.random.default_rng(0)
    x = random.uniform([0, -0.02], [1.05, 0.6], (600, 2))
    x[:100, 1] = 0  # Most of the grid has no v, and must stay so.
    parameters, damping = random.normal(0, 0.5, 5 * HIDDEN + 2), 1.0
    nudges = np.eye(len(parameters))
    for _ in range(1000):  # Levenberg-Marquardt.
        now = errors(parameters, x)
        slopes = np.array([(errors(parameters + 1e-7 * one, x) - now) / 1e-7 for one in nudges])
        trial = parameters - np.linalg.solve(slopes @ slopes.T + damping * nudges, slopes @ now)
        is_better = np.linalg.norm(errors(trial, x)) < np.linalg.norm(now)
        parameters, damping = (trial, damping / 3) if is_better else (parameters, damping * 4)
    print(f"largest error {np.abs(errors(parameters, x)).max():.1e}")

    tensors: dict[str, Array] = {}
    for name, layer in zip(("hidden", "rates"), split(parameters), strict=True):
        tensors |= {f"{name}.weight": layer[:-1], f"{name}.bias": layer[-1]}
    nodes = [
        helper.make_node("Gemm", ["uv", "hidden.weight", "hidden.bias"], ["a"], "hidden"),
        helper.make_node("Tanh", ["a"], ["b"], "tanh"),
        helper.make_node("Gemm", ["b", "rates.weight", "rates.bias"], ["source"], "rates"),
    ]
    ports = [
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["cells", 2])
        for name in ("uv", "source")
    ]
    stored = [numpy_helper.from_array(x.astype(np.float32), name) for name, x in tensors.items()]
    graph = helper.make_graph(nodes, "reaction", ports[:1], ports[1:], stored)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.save(model, Path(__file__).with_name("model.onnx"))


if __name__ == "__main__":
    main()
