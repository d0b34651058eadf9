"""Graph networks: their results, their one kernel for each block, and their hard inputs."""

import numpy as np
import pytest

import peers
import tenon
from text_models import parsed
from zoo.graph_networks import GRAPH_NETWORKS, graph_feeds

# Each sums twice the senders' features at the receivers, as some exporter writes it.
SPELLINGS = {
    "ScatterND": """i = Unsqueeze(r, one) y = ScatterND <reduction = "add"> (zeros, i, m)""",
    "ScatterElements": """column = Unsqueeze(r, one) size = Shape(m) i = Expand(column, size)
        y = ScatterElements <reduction = "add"> (zeros, i, m)""",
    "int32 and Tile": """narrow = Cast <to = 6> (r) column = Unsqueeze(narrow, one)
        i = Tile(column, repeats) y = ScatterElements <reduction = "add"> (zeros, i, m)""",
}


def segment_sum(spelling):
    return parsed(f"""(float[n, 8] x, int64[e] s, int64[f] r) => (float[n, 8] y)
        <int64[1] one = {{1}}, int64[2] repeats = {{1, 8}}, float zero = {{0}}> {{
        shape = Shape(x) zeros = Expand(zero, shape) g = Gather(x, s) m = Add(g, g)
        {SPELLINGS[spelling]} }}""")


def feeds_for(nodes, receivers):
    random = np.random.default_rng(0)
    x = random.integers(-8, 8, (nodes, 8)).astype(np.float32)
    return {"x": x, "s": random.integers(0, nodes, len(receivers)), "r": np.int64(receivers)}


def summed(feeds):
    y = np.zeros_like(feeds["x"])
    np.add.at(y, feeds["r"], 2 * feeds["x"][feeds["s"]])
    return y


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_any_spelling_of_a_segment_sum_is_one_region(spelling, device):
    context = tenon.Engine(segment_sum(spelling), device=device).context()
    feeds = feeds_for(50, np.arange(700) * 7 % 100 - 50)
    np.testing.assert_array_equal(context.run(feeds)["y"], summed(feeds))
    kernels = [step.kernel for step in context.profile(feeds)]
    assert kernels.count("region") == 1
    assert not {"gather", "scatter"} & set(kernels)


@pytest.mark.parametrize("disabled", [[], ["fuse-regions"]])
@pytest.mark.parametrize("receivers", [[], [3] * 3000, [0, 299] * 70, range(300)], ids=len)
def test_no_edges_one_receiver_and_repeats(receivers, disabled, device):
    engine = tenon.Engine(segment_sum("ScatterND"), device=device, disabled_passes=disabled)
    feeds = feeds_for(300, list(receivers))
    np.testing.assert_array_equal(engine.run(feeds)["y"], summed(feeds))


@pytest.mark.parametrize("disabled", [[], ["fuse-regions"]])
@pytest.mark.parametrize(("row", "index"), [(0, 40), (1, 40), (1, -41), (0, 2**40)])
def test_an_index_out_of_range_is_an_error(row, index, disabled, device):
    model = GRAPH_NETWORKS["potential"](np.float32).SerializeToString()
    engine = tenon.Engine(model, device=device, disabled_passes=disabled)
    feeds = graph_feeds(40, np.float32, edges_a_node=3)
    right = engine.run(feeds)["y"]
    edges = feeds["edges"].copy()
    edges[row, 77] = index
    with pytest.raises(tenon.InputError, match=f"index {index} is out of range .* size 40"):
        engine.run(feeds | {"edges": edges})
    np.testing.assert_array_equal(engine.run(feeds)["y"], right)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", GRAPH_NETWORKS)
def test_each_network_agrees_with_the_interpreter(name, dtype, device):
    model = GRAPH_NETWORKS[name](dtype).SerializeToString()
    feeds = graph_feeds(23, dtype, edges_a_node=4)
    expected = tenon.Engine(model, device="reference").run(feeds)["y"]
    tolerance = 1e-4 if dtype == np.float32 else 1e-11
    result = tenon.Engine(model, device=device).run(feeds)["y"]
    np.testing.assert_allclose(result, expected, tolerance, tolerance, strict=True)


@pytest.mark.parametrize("name", GRAPH_NETWORKS)
def test_the_bits_do_not_depend_on_the_threads(name):
    model = GRAPH_NETWORKS[name](np.float32).SerializeToString()
    feeds = graph_feeds(200, np.float32)
    one, *others = (tenon.Engine(model, threads=count).run(feeds)["y"] for count in (1, 2, 5))
    np.testing.assert_allclose(one, peers.open_ort(model, 1)(feeds)[0], 1e-3, 1e-3)
    for other in others:
        np.testing.assert_array_equal(other, one)


@pytest.mark.parametrize("name", ["potential", "painn"])
def test_no_step_writes_features_for_each_edge(name, device):
    engine = tenon.Engine(GRAPH_NETWORKS[name](np.float32).SerializeToString(), device=device)
    steps = engine.context().profile(graph_feeds(37, np.float32, edges_a_node=5))
    assert [step.detail for step in steps if "-> [185" in step.detail] == []


def test_a_sum_and_its_tangent_are_one_region():
    model = GRAPH_NETWORKS["potential"](np.float32).SerializeToString()
    feeds = graph_feeds(37, np.float32, edges_a_node=5)
    feeds["fwd_positions"] = feeds["positions"][::-1]
    steps = tenon.Engine(model, derive=["tangent:positions"]).context().profile(feeds)
    assert sum(step.kernel == "region" and "-> [37, 128]" in step.detail for step in steps) == 3


@pytest.mark.parametrize("nodes", [30, 400])
@pytest.mark.parametrize("name", ["potential", "painn"])
def test_forces_are_those_of_separate_steps_on_any_threads(name, nodes):
    """The larger graphs are computed again, and have their edges sorted."""
    model = GRAPH_NETWORKS[name](np.float64).SerializeToString()
    feeds = graph_feeds(nodes, np.float64, edges_a_node=11)

    def forces(**options):
        engine = tenon.Engine(model, derive=["gradient:positions"], **options)
        return engine.run(feeds)["grad_positions"]

    expected = forces(disabled_passes=["join-sums", "fuse-regions"])
    result = forces(threads=1)
    np.testing.assert_allclose(result, expected, 0, 1e-11 * np.abs(expected).max())
    np.testing.assert_array_equal(forces(threads=3), result)
