"""The header of a random network agrees with the interpreter, whichever passes run."""

import re

import numpy as np
import pytest

import tenon
from harness import Program, generate, packed
from oracles import Draw
from random_networks import DenseNetwork, ImageNetwork, pass_settings
from random_quantised import QuantisedNetwork

# A kind of network, the shape of a sample, and the tolerance of the same networks in tests/ops.
KINDS = {
    "dense": (DenseNetwork, [6], 2e-5),
    "image": (ImageNetwork, [3, 3, 4], 5e-4),
    "quantised": (QuantisedNetwork, [6], 0),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.full) for seed in range(2, 16))]
)
def test_each_pass_on_and_off(kind, seed, tmp_path):
    network, shape, atol = KINDS[kind]
    draw, settings = Draw(seed), pass_settings()
    x = draw.tensor(19, *shape)
    model = network(draw, shape[0]).model(x, has_batch=True)
    plain = tenon.Engine(
        model.SerializeToString(), device="reference", disabled_passes=settings[-1]
    )
    expected = packed(plain.run({"x": x}).values())

    # A pass that changed nothing gives a program that is there already.
    programs = {}
    for number, off in enumerate(settings):
        name = f"Net{number}"
        flags = [f"--workspace-level={1 + seed % 5}", *(f"--disable-pass={each}" for each in off)]
        header = (generate(model, tmp_path, name, *flags) / f"{name}.hpp").read_text()
        programs.setdefault(re.sub(f"(?i){name}", "", header), (name, off))
    entries = {
        f"{call}<{name}<float>>": off
        for name, off in programs.values()
        for call in ("one", "batch")
    }
    program = Program(tmp_path, entries, ["-O0"])
    for entry, off in entries.items():
        y = program(entry, packed([x]))
        np.testing.assert_allclose(y, expected, 1e-4, atol, err_msg=f"{entry}, off: {off}")
