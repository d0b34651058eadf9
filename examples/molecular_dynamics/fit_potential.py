"""Fits a small network to the Lennard-Jones potential, and writes it as model.onnx.

Tenon gives the gradients of the weights, and Adam, below, follows them.
"""

from pathlib import Path
from typing import Any

import numpy as np
import onnx.parser
from numpy.typing import NDArray

import onnx
import tenon
from onnx import numpy_helper

Array = NDArray[np.floating[Any]]
NEAREST, CUTOFF = 0.88, 2.5
GAUSSIANS, NEURONS, STEPS = 16, 24, 20_000

# A pair's second atom is seen at its position plus the shift, which crosses the periodic box.
GRAPH = """<ir_version: 10, opset_import: ["": 21]>
potential (float[atoms, 3] positions, int64[pairs] first, int64[pairs] second,
           float[pairs, 3] shifts) => (float energy, float[pairs, 1] pair_energies)
    <int64[1] last = {1}, float sharpness = {-20}, float cutoff = {2.5}> {
  here = Gather(positions, first)
  there = Gather(positions, second)
  image = Add(there, shifts)
  offsets = Sub(image, here)
  distances = ReduceL2(offsets, last)
  misses = Sub(distances, centres)
  squares = Mul(misses, misses)
  exponents = Mul(squares, sharpness)
  basis = Exp(exponents)
  sums = Gemm(basis, w1, b1)
  gates = Sigmoid(sums)
  hidden = Mul(sums, gates)
  raw = Gemm(hidden, w2, b2)
  room = Sub(cutoff, distances)
  inside = Relu(room)
  envelope = Mul(inside, inside)
  pair_energies = Mul(raw, envelope)
  energy = ReduceSum <keepdims = 0> (pair_energies)
}"""


def lennard_jones(r: Array) -> Array:
    """Shifted, so that the energy and the force both end at the cutoff."""
    slope = 24 * (CUTOFF**-7 - 2 * CUTOFF**-13)
    return 4 * (r**-12 - r**-6) - 4 * (CUTOFF**-12 - CUTOFF**-6) - slope * (r - CUTOFF)


def model_with(weights: dict[str, Array]) -> onnx.ModelProto:
    model = onnx.parser.parse_model(GRAPH)
    stored = weights | {"centres": np.linspace(0.6, CUTOFF, GAUSSIANS, dtype=np.float32)}
    model.graph.initializer.extend(numpy_helper.from_array(x, name) for name, x in stored.items())
    return model


def main() -> None:
    random = np.random.default_rng(0)
    shapes = {"w1": (GAUSSIANS, NEURONS), "b1": (NEURONS,), "w2": (NEURONS, 1), "b2": (1,)}
    weights: dict[str, Array] = {
        name: random.standard_normal(x, np.float32) / 3 for name, x in shapes.items()
    }
    step = "adjoint:" + ",".join(weights)
    engine = tenon.Engine(model_with(weights).SerializeToString(), derive=[step])

    # Each pair is one atom and its own image, at a distance.
    r = np.linspace(NEAREST, CUTOFF, 400, dtype=np.float32)[:, None]
    atom = np.zeros(len(r), np.int64)
    pairs: dict[str, NDArray[Any]] = {"first": atom, "second": atom}
    pairs |= {"positions": np.zeros((1, 3), np.float32)}
    pairs |= {"shifts": r * np.array([1, 0, 0], np.float32), "adj_energy": np.zeros((), np.float32)}
    means = {name: 0 * x for name, x in weights.items()}
    squares = {name: 0 * x for name, x in weights.items()}
    for done in range(STEPS):
        found = engine.run(pairs | weights | {"adj_pair_energies": r})["pair_energies"]
        misses = found - lennard_jones(r)
        slopes = engine.run(pairs | weights | {"adj_pair_energies": misses})
        rate = 0.02 * (1 - done / STEPS) ** 2
        for name, x in weights.items():
            means[name] += 0.1 * (slopes[f"adj_{name}"] - means[name])
            squares[name] += 0.01 * (slopes[f"adj_{name}"] ** 2 - squares[name])
            x -= rate * means[name] / (np.sqrt(squares[name]) + 1e-8)
    print(f"The largest error is {np.abs(misses).max():.4f} of the well's depth.")
    onnx.save(model_with(weights), Path(__file__).with_name("model.onnx"))


if __name__ == "__main__":
    main()
