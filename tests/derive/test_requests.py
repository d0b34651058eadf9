"""The ports that the option `derive` adds, weights among them, and what it refuses."""

import numpy as np
import pytest

import tenon
import zoo
from text_models import SWAP, parsed, saved
from zoo.graph_networks import GRAPH_NETWORKS, graph_feeds

MIXED = """(float[n, 2] "input:0", int64[n, 1] k) => (float[n, 1] e, int64[n, 1] best, float[n,
  2] z)
    <float[2, 1] w = {1, 2}, float[2] unused = {0, 0}, int64 one = {1}> {
    f = Cast <to = 1> (k) z = Mul("input:0", f) e = MatMul(z, w) best = ArgMax <axis = 1> (z) }"""
FEEDS = {"input:0": np.float32([[1, 2], [3, 4]]), "k": np.int64([[2], [3]])}


def names(ports):
    return [port.name for port in ports]


@pytest.mark.parametrize(
    ("steps", "inputs", "outputs"),
    [
        (["gradient:input:0"], [], ["grad_input:0"]),
        (["gradient:weights"], [], ["grad_w", "grad_unused"]),
        (["adjoint:input:0, w"], ["adj_e", "adj_z"], ["adj_input:0", "adj_w"]),
        (["tangent:w"], ["fwd_w"], ["fwd_e", "fwd_z"]),
        (["gradient:w", "jacobian:w"], [], ["grad_w", "jac_e_w", "jac_z_w", "jac_grad_w_w"]),
    ],
)
def test_new_ports_come_after_the_models_own(steps, inputs, outputs):
    engine = tenon.Engine(parsed(MIXED), derive=steps)
    assert names(engine.inputs) == ["input:0", "k", *inputs]
    assert names(engine.outputs) == ["e", "best", "z", *outputs]


def test_a_jacobian_has_samples_only_where_they_are_independent(device):
    steps = ["gradient:w", "jacobian:input:0,w"]
    results = tenon.Engine(parsed(MIXED), device=device, derive=steps).run(FEEDS)
    assert results["jac_e_input:0"].tolist() == [[[2, 4]], [[3, 6]]]
    assert results["jac_e_w"].tolist() == [[[2, 4]], [[9, 12]]]
    assert results["jac_grad_w_input:0"].tolist() == [[2, 0, 3, 0], [0, 2, 0, 3]]
    fixed = tenon.Engine(parsed(SWAP.replace("[n, ", "[1, ")), derive=["jacobian:x"])
    assert fixed.run({"x": np.ones((1, 2), np.float32)})["jac_y_x"].tolist() == [[0, 2], [1, 0]]


def test_outputs_may_pick_a_derivative_alone():
    engine = tenon.Engine(parsed(MIXED), derive=["gradient:input:0"], outputs=["grad_input:0"])
    assert {name: y.tolist() for name, y in engine.run(FEEDS).items()} == {
        "grad_input:0": [[2, 4], [3, 6]]
    }


def test_weights_may_be_given_anew_on_each_call(device):
    text = """(float[n, 2] x, float[n, 1] t) => (float loss) <float[2, 1] w = {0, 0}> {
        p = MatMul(x, w) miss = Sub(p, t) loss = ReduceSumSquare <keepdims = 0> (miss) }"""
    engine = tenon.Engine(parsed(text), device=device, derive=["gradient:weights"])
    assert names(engine.optional_inputs) == ["w"]
    x = np.random.default_rng(0).standard_normal((50, 2), np.float32)
    feeds = {"x": x, "t": x @ np.float32([[3], [-1]])}
    w = -0.01 * engine.run(feeds)["grad_w"]
    for _ in range(40):
        w -= 0.01 * engine.run(feeds | {"w": w})["grad_w"]
    np.testing.assert_allclose(w, [[3], [-1]], 1e-4)


@pytest.mark.parametrize("step", ["gradient:x", "jacobian:x"])
def test_the_derivative_of_a_fused_network_is_fused_with_the_same_bits_in_any_batch(step, device):
    model = zoo.dense.dense_net((5, 32, 32, 3), "Tanh").SerializeToString()
    engine = tenon.Engine(model, device=device, derive=[step])
    assert engine.plan.fused
    x = np.random.default_rng(0).standard_normal((300, 5), np.float32)
    for whole, alone in zip(
        engine.run({"x": x}).values(), engine.run({"x": x[77:78]}).values(), strict=True
    ):
        np.testing.assert_array_equal(whole[77:78], alone)


def test_the_derivative_of_a_deep_network_runs_in_stages_on_a_gpu(gpu):
    model = zoo.dense.dense_net((6, 48, 40, 56, 33, 47, 52, 38, 44, 1), "Tanh").SerializeToString()
    feeds = {"x": np.random.default_rng(0).standard_normal((37, 6), np.float32)}
    engine = tenon.Engine(model, device=gpu, derive=["gradient:x"])
    (step,) = engine.context().profile(feeds)
    assert "; then " in step.detail
    expected = tenon.Engine(model, device="reference", derive=["gradient:x"]).run(feeds)
    for name, result in engine.run(feeds).items():
        np.testing.assert_allclose(result, expected[name], 1e-5, 1e-6)


@pytest.mark.parametrize(("nodes", "stored_on_a_cpu"), [(37, 2), (2000, 0)])
def test_the_forces_of_a_potential_keep_features_for_each_edge_only_in_the_cache(
    nodes, stored_on_a_cpu, device
):
    model = GRAPH_NETWORKS["potential"](np.float32).SerializeToString()
    context = tenon.Engine(model, device=device, derive=["gradient:positions"]).context()
    steps = context.profile(graph_feeds(nodes, np.float32, edges_a_node=5))
    stored = sum(f"-> [{5 * nodes}, 64]" in step.detail for step in steps)
    assert stored == (stored_on_a_cpu if device == "cpu" else 0)


def test_float16_and_trees(test_data):
    half = parsed("(float16[n] x) => (float16[n] y) { y = Mul(x, x) }")
    slopes = tenon.Engine(half, derive=["gradient:x"]).run({"x": np.float16([1, 3])})["grad_x"]
    np.testing.assert_array_equal(slopes, np.float16([2, 6]), strict=True)
    trees = test_data / "next/workloads/boosted-trees/model.onnx"
    (port,) = tenon.Engine(trees).inputs
    x = np.ones((3, port.shape[1]), np.float32)
    results = tenon.Engine(trees, derive=[f"gradient:{port.name}"]).run({port.name: x})
    np.testing.assert_array_equal(results[f"grad_{port.name}"], 0 * x)


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        (["gradient:inpt:0"], 'no input or weight "inpt:0" \\(did you mean "input:0"'),
        (["gradent:w"], 'did you mean "gradient"'),
        (["gradient"], "names no input"),
        (["gradient:k"], '"k" holds int64, and only floats'),
        (["tangent:one"], '"one" holds int64'),
        (["adjoint:w,w"], 'names "w" twice'),
        (["gradient:w", "gradient:w"], 'would add "grad_w"'),
    ],
)
def test_a_bad_request_is_refused(steps, message, tmp_path):
    with pytest.raises(tenon.InputError, match=f'model.onnx: derive "{steps[-1]}": .*{message}'):
        tenon.Engine(saved(tmp_path, MIXED), derive=steps)


def test_a_seed_of_another_shape_is_refused():
    engine = tenon.Engine(parsed(SWAP), derive=["adjoint:x"])
    with pytest.raises(
        tenon.InputError, match=r'"adj_y" is float32\[1, 2\], but must be float32\[3, 2\]'
    ):
        engine.run({"x": np.ones((3, 2), np.float32), "adj_y": np.ones((1, 2), np.float32)})


def test_a_jacobian_that_is_too_large_names_the_steps_to_use():
    engine = tenon.Engine(
        parsed("(float[n] x) => (float[n] y) { y = Softmax(x) }"), derive=["jacobian:x"]
    )
    assert engine.run({"x": np.zeros(2, np.float32)})["jac_y_x"].tolist() == [
        [0.25, -0.25],
        [-0.25, 0.25],
    ]
    with pytest.raises(tenon.InputError, match="4000000000000 elements.* tangent .* adjoint"):
        engine.run({"x": np.zeros(2_000_000, np.float32)})


def test_the_command(command, tmp_path):
    np.save(tmp_path / "x.npy", np.float32([[1, 2]]))
    line = ["run", saved(tmp_path, SWAP), "x.npy", "--derive", "gradient:x", "--output", "out.npz"]
    command(*line)
    assert np.load(tmp_path / "out.npz")["grad_x"].tolist() == [[1, 2]]
