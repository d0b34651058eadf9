"""The random operators: their distributions, and what fixes their draws."""

import math
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tenon
from oracles import DEVICE
from text_models import parsed

UNIFORM = "(float[n, m] x) => (float[n, m] y) { y = RandomUniformLike(x) }"
GRID = {"x": np.zeros((1000, 200), np.float32)}


def engine_of(text, **options):
    return tenon.Engine(parsed(text), **{"device": DEVICE} | options)


def draws(text, feeds=GRID, **options):
    return engine_of(text, **options).run(feeds)["y"]


def philox(left, right, key):
    """Philox2x32-10's first word."""
    left, right, key = (np.uint64(np.asarray(x, np.int64) % 2**32) for x in (left, right, key))
    for _ in range(10):
        product = left * np.uint64(0xD256D193)
        left, right, key = product >> 32 ^ key ^ right, product % 2**32, (key + 0x9E3779B9) % 2**32
    return left.astype(np.int64)


def expected_uniform(seed, run, rows, columns):
    key = [seed, 0, run]
    key = [philox(key[i] - 1, key[i - 2], key[i - 1] - 7919 * i) >> 8 for i in range(3)]
    bits = philox(np.arange(columns) - key[0], np.arange(rows)[:, None] - key[1], -key[2]) >> 8
    return np.float32(bits / 2**24)


def assert_follows(samples, cumulative):
    """Kolmogorov and Smirnov's test, at one in a million."""
    ordered = np.sort(samples.ravel().astype(np.float64))
    gap = abs(cumulative(ordered) - (np.arange(ordered.size) + 0.5) / ordered.size).max()
    assert gap * ordered.size**0.5 < 2.7


def assert_independent(a, b):
    assert abs(np.corrcoef(a.ravel(), b.ravel())[0, 1]) * a.size**0.5 < 5.5


def test_the_draws_are_philox_on_every_instruction_set_and_any_threads():
    assert philox(0, 0, 0) == 0xFF1DAE59, "the published value"
    settings = [{}, {"device": "reference"}, {"threads": 3}]
    for options in settings + [{"isa": isa} for isa in tenon.available_isas()]:
        engine = engine_of(UNIFORM, seed=12345, **options)
        for run in range(2):
            np.testing.assert_array_equal(
                engine.run(GRID)["y"], expected_uniform(12345, run, 1000, 200)
            )


@pytest.mark.parametrize("dtype", [1, 11])
def test_the_distributions_are_right(dtype):
    text = "(float[n, m] x) => (y) {{ y = Random{}Like <dtype = {}, {}> (x) }}"
    uniform = draws(text.format("Uniform", dtype, "low = -1., high = 3."))
    assert_follows(uniform, lambda x: (x + 1) / 4)
    normal = draws(text.format("Normal", dtype, "mean = 2., scale = 3."))
    assert_follows(normal, np.vectorize(lambda x: (1 + math.erf((x - 2) / 3 / 2**0.5)) / 2))
    for y in (uniform, normal):
        assert_independent(y[1:], y[:-1])
        assert_independent(y[:, 1:], y[:, :-1])


def test_16_bit_draws_stay_below_one():
    for dtype in (10, 16):
        y = draws(f"() => (y) {{ y = RandomUniform <dtype = {dtype}, shape = [99999]> () }}", {})
        assert 0.99 < float(y.max()) < 1


def test_classes_are_drawn_with_their_probabilities():
    p = np.float32([0, 0.1, 0.6, 0, 0.3, 0])
    with np.errstate(divide="ignore"):
        logits = np.log(p)[None] + 500
    y = draws("(float[1, 6] x) => (y) { y = Multinomial <sample_size = 90000> (x) }", {"x": logits})
    np.testing.assert_allclose(np.bincount(y[0], minlength=6) / y.size, p, 0.06)
    p = np.float32([0, 0.25, 1])
    y = draws("(float[n, 3] x) => (y) { y = Bernoulli(x) }", {"x": np.tile(p, (90000, 1))})
    np.testing.assert_allclose(y.mean(0), p, 0.04)


def test_dropout_in_training_mode_has_a_derivative_with_the_same_mask():
    text = "(float[n, m] x) => (y) <float r = {0.75}, bool t = {1}> { y = Dropout(x, r, t) }"
    results = engine_of(text, derive=["gradient:x"]).run({"x": GRID["x"] + 1})
    assert np.unique(results["y"]).tolist() == [0, 4]
    assert results["y"].mean() == pytest.approx(1, abs=0.03)
    np.testing.assert_array_equal(results["grad_x"], results["y"])


def test_runs_engines_and_seeds_all_differ():
    engine = engine_of(UNIFORM)
    assert [info.name for info in engine.inputs] == ["x"]
    with ThreadPoolExecutor(3) as threads:
        results = [each["y"] for each in threads.map(engine.run, [GRID] * 4)]
    results += [draws(UNIFORM, seed=seed) for seed in (None, 0, 1, 2**24, 2**48, 2**64 - 1)]
    for i, y in enumerate(results):
        for other in results[:i]:
            assert_independent(y, other)


def test_a_node_with_its_own_seed_repeats_in_each_engine_but_not_in_each_run():
    text = UNIFORM.replace("Like", "Like <seed = 3.>")
    engine = engine_of(text)
    first = engine.run(GRID)["y"]
    np.testing.assert_array_equal(first, draws(text))
    for other in (engine.run(GRID)["y"], draws(text.replace("3.", "4.")), draws(text, seed=1)):
        assert_independent(first, other)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_the_children_of_a_fork_draw_their_own_numbers(tmp_path):
    engine = tenon.Engine(parsed(UNIFORM), threads=1)
    if (child := os.fork()) == 0:
        np.save(tmp_path / "y.npy", engine.run(GRID)["y"])
        os._exit(0)
    os.waitpid(child, 0)
    assert_independent(engine.run(GRID)["y"], np.load(tmp_path / "y.npy"))


LOOP = """y = Loop(trips, "") <body = b (int64 i, bool c) => (bool d, z) {{ d = {} z = {} }}>"""
SCAN = """y = Scan <num_scan_inputs = 1,
    body = b (float[500] row) => (z) { z = RandomNormalLike(row) }> (x)"""
CALLS = "a = own.noise() b = own.noise() y = Concat <axis = 0> (a, b)"
FUNCTION = """<domain: "own", opset_import: ["": 21]>
    noise () => (z) { z = RandomNormal <shape = [1, 500]> () }"""


@pytest.mark.parametrize("trips", [3, 40])
@pytest.mark.parametrize(
    "nodes",
    [
        LOOP.format("Identity(c)", "RandomNormal <shape = [500]> ()"),
        LOOP.format("Less(first, big)", "own.noise()"),
        SCAN,
        CALLS,
    ],
    ids=["counted", "on the host", "scan", "calls"],
)
def test_each_trip_and_each_call_draws_anew(nodes, trips):
    text = f"""(float[{trips}, 500] x) => (y) <int64 trips = {{{trips}}}, float big = {{9}}> {{
        first = ReduceMax <keepdims = 0> (x) {nodes} }} {FUNCTION}"""
    feeds = {"x": np.zeros((trips, 500), np.float32)}
    y = draws(text, feeds, seed=5).reshape(-1, 500)
    assert abs(np.corrcoef(y) - np.eye(len(y))).max() < 0.25
    np.testing.assert_allclose(
        draws(text, feeds, seed=5, device="reference").reshape(y.shape), y, 1e-4, 1e-5
    )


def test_asking_for_fewer_outputs_changes_no_draw():
    text = "(float[n, m] x) => (z, y) { z = RandomUniformLike(x) y = RandomUniformLike(x) }"
    results = engine_of(text, seed=1).run(GRID)
    assert_independent(results["y"], results["z"])
    np.testing.assert_array_equal(draws(text, seed=1, outputs=["y"]), results["y"])


def test_positions_beyond_a_word_do_not_repeat():
    y = draws(
        "(float[n] x) => (y) { y = RandomUniformLike(x) }",
        {"x": np.zeros(2**24 + 9999, np.float32)},
    )
    assert_independent(y[:9999], y[2**24 :])
    assert len(np.unique(y[2**24 :])) > 9900
