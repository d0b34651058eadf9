"""Both ways onto a device, their failures, the budget and bound outputs, on the stand-in."""

import ctypes
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

import tenon
from decoder_runs import InTenon
from masked_decoders import (
    LOWEST,
    causal,
    layer_feeds,
    masked_decoder,
    padding,
    windowed,
    with_first_keys,
)
from onnx import helper, numpy_helper, parser
from zoo.decoder import DECODERS, decoder, empty_cache, step_feeds

ON_HOST = {"device_pack_bytes": 1 << 40, "inline_bytes": 0}
ON_DEVICE = {"device_pack_bytes": 0, "inline_bytes": 0}
SIDE = 200
PORTS = (("x", [SIDE, SIDE]), ("y", None))
RANDOM = np.random.default_rng(0)
WEIGHTS = RANDOM.standard_normal((4, SIDE, SIDE), np.float32)
X = {"x": RANDOM.standard_normal((SIDE, SIDE), np.float32)}
inside = pytest.mark.skipif(
    "stand_in" not in os.environ.get("TENON_CUDA_DRIVER", ""), reason="the first test runs it"
)


def test_this_file_passes_on_the_stand_in(root):
    if not shutil.which("with-stand-in"):
        pytest.skip("this build has no stand-in")
    line = ["with-stand-in", sys.executable, "-m", "pytest", __file__, "-k", "not this_file"]
    done = subprocess.run(line, cwd=root, capture_output=True, text=True)
    assert done.returncode == 0 and "skipped" not in done.stdout, done.stdout + done.stderr


@pytest.fixture(autouse=True)
def own_cache():
    """These share the stand-in's kernels."""


@pytest.fixture
def driver():
    library = ctypes.CDLL(os.environ["TENON_CUDA_DRIVER"])
    early = library.stand_in_calls(b"release before the work ended")
    yield library
    assert library.stand_in_calls(b"release before the work ended") == early


def load(**options):
    """Four steps, each of which joins a transposed weight to the result."""
    nodes = [helper.make_node("Transpose", [f"w{i}"], [f"t{i}"]) for i in range(4)]
    nodes.append(helper.make_node("Concat", ["x", "t0", "t1", "t2", "t3"], ["y"], axis=0))
    ports = [[helper.make_tensor_value_info(name, 1, shape)] for name, shape in PORTS]
    stored = [numpy_helper.from_array(w, f"w{i}") for i, w in enumerate(WEIGHTS)]
    model = helper.make_model(helper.make_graph(nodes, "g", *ports, stored))
    return tenon.Engine(model.SerializeToString(), device="cuda", **options)


def check(engine):
    expected = np.concatenate([X["x"], *WEIGHTS.transpose(0, 2, 1)])
    np.testing.assert_array_equal(engine.run(X)["y"], expected)
    return engine.stats()


@inside
@pytest.mark.parametrize(("tuning", "packs"), [(ON_HOST, (4, 0)), (ON_DEVICE, (0, 4))])
def test_both_variants_give_the_same_bits(driver, tuning, packs):
    counts = check(load(tuning=tuning))["counts"]
    assert (counts["packs"], counts["device_packs"]) == packs


@inside
@pytest.mark.parametrize(
    ("tuning", "call", "other"),
    [
        (ON_HOST, b"cuMemcpyAsync", "device"),
        (ON_DEVICE, b"cuMemcpyAsync", "host"),
        (ON_DEVICE, b"cuLaunchKernelEx", "host"),
        (ON_DEVICE, b"wait", "host"),
    ],
)
def test_a_failed_variant_falls_back_and_says_so(driver, tuning, call, other):
    driver.stand_in_fail(call, 1)
    engine = load(tuning=tuning)
    engine.wait_until_prepared()
    stats = check(engine)
    assert f"packed on the {other} instead" in stats["notes"][0]
    assert stats["counts"]["device_packs"] == (1 if other == "device" else 3)


@inside
def test_nothing_is_published_when_both_variants_fail(driver):
    engine = load(tuning=ON_DEVICE | {"prefetch": 0})
    driver.stand_in_fail(b"cuMemcpyAsync", 2)
    with pytest.raises(tenon.ResourceError, match="cuMemcpyAsync"):
        engine.wait_until_prepared()
    assert engine.stats()["bytes"]["resident"] == 0
    check(engine)


@inside
@pytest.mark.parametrize("cached", [False, True])
def test_the_budget_bounds_device_memory(cached, tmp_path):
    budget = 3 * WEIGHTS[0].nbytes
    engine = load(memory_budget=budget, cache_dir=tmp_path if cached else None, tuning=ON_DEVICE)
    for _ in range(3):
        stats = check(engine)
    assert stats["bytes"]["peak_resident"] <= budget
    assert stats["counts"]["reloads"] > 0
    assert stats["counts"]["packs"] == (4 if cached else 0)


def assert_is_recorded_once(driver, model, feeds_at, steady_from=4):
    on_gpu, on_cpu = (
        InTenon(tenon.Engine(model.SerializeToString(), device=device), empty_cache(model, 16))
        for device in ("cuda", "reference")
    )
    calls = (
        b"cuGraphInstantiateWithFlags",
        b"cuGraphLaunch",
        b"cuMemAlloc_v2",
        b"cuModuleLoadData",
    )
    for past in range(steady_from + 14):
        if past == steady_from:
            before = np.array([driver.stand_in_calls(name) for name in calls])
        np.testing.assert_allclose(on_gpu(feeds_at(past)), on_cpu(feeds_at(past)), 0, 0.01)
    assert ([driver.stand_in_calls(name) for name in calls] - before).tolist() == [0, 14, 0, 0]


@inside
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_a_decoders_layers_are_recorded_once_for_any_length(driver, dtype):
    model = decoder(DECODERS["tiny"]._replace(layers=3), bits=4, dtype=dtype)
    assert_is_recorded_once(driver, model, lambda past: step_feeds([past], past))


@inside
def test_a_full_window_is_recorded_once(driver):
    model = decoder(DECODERS["tiny"], local_window_size=3, sliding_window_cache=1)
    assert_is_recorded_once(driver, model, lambda past: step_feeds([past], past), steady_from=7)


@inside
@pytest.mark.parametrize("spelling", [causal, windowed, with_first_keys])
@pytest.mark.parametrize("hidden", [-np.inf, LOWEST])
def test_a_decoder_in_standard_operators_is_recorded_once(driver, spelling, hidden):
    assert_is_recorded_once(
        driver,
        masked_decoder(spelling, hidden),
        lambda past: layer_feeds(1, 1, past) | {"attention_mask": padding(18)[2:3, : past + 1]},
    )


@inside
def test_a_bound_output_is_never_copied(driver):
    text = """<ir_version: 8, opset_import: ["" : 17]>
        remember (float[n] past, float[1] x) => (float[1] first, float[m] present) {
            present = Concat <axis = 0> (past, x)
            zero = Constant <value = int64[1] {0}> ()
            first = Gather(present, zero)
        }"""
    context = tenon.Engine(parser.parse_model(text).SerializeToString(), device="cuda").context()
    context.bind("present", "past")
    context.run({"past": np.float32([7]), "x": np.float32([1])})
    before = driver.stand_in_calls(b"cuMemcpyAsync")
    for _ in range(5):
        assert context.run({"x": np.float32([1])}) == {"first": 7}
    assert driver.stand_in_calls(b"cuMemcpyAsync") - before == 5 * 2  # x in, and first out.
