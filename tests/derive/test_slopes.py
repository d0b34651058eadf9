"""Each operator, and seeded random networks, against finite differences in float64."""

import os

import numpy as np
import pytest

import onnx
import tenon
from counted_loops import COUNTED, UNCOUNTED, feeds_for
from operator_cases import CASES, case, random_recurrent, sample_for, weights_of
from oracles import Draw
from random_networks import dense_case, edge_case, image_case
from slope_checks import check_slopes
from text_models import parsed
from zoo.float64 import widened
from zoo.graph_networks import GRAPH_NETWORKS, graph_feeds

SEEDS = range(300 if os.environ.get("TENON_TEST_FULL") else 25)


def check_inputs_and_weights(model, x, device):
    check_slopes(model.SerializeToString(), {"x": x}, device)
    if stored := weights_of(model):
        check_slopes(model.SerializeToString(), {"x": x}, device, ["x", *stored], stored)


@pytest.mark.parametrize("name", CASES)
def test_an_operator(name, each_device):
    check_inputs_and_weights(CASES[name], sample_for(CASES[name]), each_device)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("make", [dense_case, edge_case, image_case])
def test_a_random_network(make, seed, each_device):
    model, inputs = make(Draw(seed))
    x = inputs[-1][:40].astype(np.float64)
    check_inputs_and_weights(widened(model), x, each_device)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_recurrent_layer(seed, each_device):
    model = random_recurrent(Draw(seed))
    check_inputs_and_weights(model, sample_for(model, batch=(1, 3, 14)[seed % 3]), each_device)


@pytest.mark.parametrize("name", ["RNN", "GRU", "GRU_reset_after", "LSTM"])
def test_a_recurrent_layer_is_swept_by_one_kernel_in_either_direction(name):
    x = sample_for(CASES[name])
    for step, feeds in [("gradient:x", {"x": x}), ("tangent:x", {"x": x, "fwd_x": x})]:
        engine = tenon.Engine(CASES[name].SerializeToString(), derive=[step])
        assert "recurrent_sweep" in [each.kernel for each in engine.context().profile(feeds)]


@pytest.mark.parametrize("name", COUNTED | UNCOUNTED)
def test_a_loop(name, each_device):
    model = widened(onnx.load_from_string(parsed((COUNTED | UNCOUNTED)[name])))
    check_inputs_and_weights(model, feeds_for(2)["x"].astype(np.float64), each_device)


@pytest.mark.parametrize("name", GRAPH_NETWORKS)
def test_a_graph_network(name, device):
    model = GRAPH_NETWORKS[name](np.float64).SerializeToString()
    check_slopes(model, graph_feeds(12, np.float64, edges_a_node=3), device)


def test_a_large_determinant(device):
    model = case("y = Det(x)", (26, 26))
    check_slopes(model.SerializeToString(), {"x": sample_for(model) / 3}, device)


@pytest.mark.parametrize("name", ["Gemm", "MatMul", "ReduceMean", "Conv", "TopK", "LSTM", "Det_3"])
def test_a_jacobian_in_either_direction_has_the_tangents_as_its_columns(name, device):
    model, x = CASES[name].SerializeToString(), sample_for(CASES[name])
    steps = ["jacobian:x", "tangent:x"]
    move = np.random.default_rng(0).standard_normal(x.shape)
    results = tenon.Engine(model, device=device, derive=steps).run({"x": x, "fwd_x": move})
    assert results["jac_y_x"].shape == (3, results["y"][0].size, x[0].size)
    product = np.einsum("sij,sj->si", results["jac_y_x"], move.reshape(3, -1))
    np.testing.assert_allclose(product, results["fwd_y"].reshape(3, -1), 1e-10, 1e-12)
    np.testing.assert_allclose(
        tenon.Engine(model).jacobian({"x": x}), results["jac_y_x"], 1e-10, 1e-12
    )
