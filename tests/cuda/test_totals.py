"""A total over a graph's nodes would keep the errors that tensor cores make alike for each node."""

import os

import numpy as np
import pytest

import tenon
from text_models import parsed
from zoo.float64 import in_type
from zoo.graph_networks import graph_feeds, potential

READOUTS = {
    "y = ReduceSum(e)": 2,
    "y = ReduceMean(e)": 2,
    """column = Unsqueeze(molecules, one)
    y = ScatterND <reduction = "add"> (totals, column, e)""": 2,
    "y = Identity(e)": 0,
    "y = ReduceSum(h, first)": 0,
}


def plain_layers(model, **options):
    engine = tenon.Engine(model, device="cuda", **options)
    edges = np.arange(90) % 40
    feeds = {"s": edges, "r": edges // 2, "molecules": np.arange(40) // 20}
    feeds |= {"x": np.ones((40, 16), np.float32), "totals": np.zeros((2, 1), np.float32)}
    np.testing.assert_allclose(engine.run(feeds)["y"], tenon.Engine(model).run(feeds)["y"], 1e-3)
    return sum("without tensor cores" in step.detail for step in engine.context().profile(feeds))


@pytest.mark.parametrize(("readout", "count"), READOUTS.items())
def test_only_the_layers_on_nodes_before_a_total_are_plain(gpu, readout, count):
    model = parsed(f"""(float[n, 16] x, int64[m] s, int64[m] r, int64[n] molecules,
        float[k, 1] totals) => (y)
        <int64[1] one = {{1}}, int64[1] first = {{0}}, float[16, 16] w = {{{"1, " * 255} 2}},
        float[16, 1] v = {{{"1, " * 15} 2}}> {{
        g = Gather(x, s) t = Tanh(g) messages = MatMul(t, w) i = Unsqueeze(r, one)
        sums = ScatterND <reduction = "add"> (x, i, messages)
        z = MatMul(sums, w) h = Tanh(z) e = MatMul(h, v) {readout} }}""")
    has_tensor_cores = os.environ.get("TENON_CUDA_ARCH", "sm_80") >= "sm_80"
    assert plain_layers(model) == count * has_tensor_cores
    assert plain_layers(model, precision="tf32") == 0


@pytest.mark.skipif(
    "stand_in" in os.environ.get("TENON_CUDA_DRIVER", ""), reason="it rounds otherwise"
)
@pytest.mark.parametrize("atoms", [8000, 50_000])
def test_an_energy_is_within_a_few_roundings(gpu, atoms):
    model, feeds = potential(np.float32), graph_feeds(atoms, np.float32)
    wide = feeds | {"positions": feeds["positions"].astype(np.float64)}
    exact = tenon.Engine(in_type(potential(np.float32), np.float64).SerializeToString()).run(wide)[
        "y"
    ]
    energy = tenon.Engine(model.SerializeToString(), device=gpu).run(feeds)["y"]
    np.testing.assert_allclose(energy, exact, rtol=1e-6)
