"""Generated code gives ONNX Runtime's results, the Engine's bits, and right derivatives."""

import json

import numpy as np
import pytest

import networks
import tenon
from harness import EXACT, Program, assert_close, generate, samples_for
from networks import KINDS

LEVELS = {
    f"{kind}{level}": (kind, level) for kind in ("Dense", "Residual") for level in range(1, 6)
}
SMOOTH = ["Dense", "Branched", "Functions"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("results")


@pytest.fixture(scope="module")
def kinds(folder):
    for name, make in KINDS.items():
        generate(make(), folder, name)
    entries = [f"{call}<{name}<float>>" for name in KINDS for call in ("one", "batch")]
    return Program(folder, entries, ["-O1", *EXACT])


@pytest.fixture(scope="module")
def variants(folder, kinds):
    generate(networks.dense(dtype=np.float64), folder, "Wide")
    entries = [f"{call}<{name}<double>>" for name in SMOOTH for call in ("one", "jacobian")]
    entries += ["batch<Wide<>>", "jacobian<Dense<float>>", "half<Dense<float>>"]
    return Program(folder, entries)


@pytest.mark.parametrize("name", KINDS)
def test_one_sample_and_a_batch_agree_with_onnx_runtime_and_in_their_bits(kinds, name):
    x, expected = samples_for(KINDS[name]())
    one = kinds(f"one<{name}<float>>", x)
    assert_close(one, expected)
    np.testing.assert_array_equal(kinds(f"batch<{name}<float>>", x), one)
    np.testing.assert_array_equal(kinds(f"batch<{name}<float>>", x[5:8]), one[5:8])


@pytest.mark.parametrize("name", ["Dense", "Residual", "Functions"])
def test_the_bits_are_the_engines(kinds, name):
    if not any(isa.lower().startswith(("avx", "neon")) for isa in tenon.available_isas()):
        pytest.skip("this processor has no fused multiply-add")
    x, _ = samples_for(KINDS[name]())
    engine = tenon.Engine(KINDS[name]().SerializeToString())
    expected = engine.run({"x": x.astype(np.float32)})["y"]
    np.testing.assert_array_equal(kinds(f"batch<{name}<float>>", x), expected)


def test_every_workspace_level_gives_the_same_bits_from_the_same_weights(folder, kinds):
    for name, (kind, level) in LEVELS.items():
        generate(KINDS[kind](), folder, name, "--workspace-level", level)
    program = Program(folder, [f"one<{name}<float>>" for name in LEVELS], ["-O1", *EXACT])
    for name, (kind, _) in LEVELS.items():
        x, _ = samples_for(KINDS[kind](), 3)
        result = program(f"one<{name}<float>>", x, folder / kind / "weights.safetensors")
        np.testing.assert_array_equal(result, kinds(f"one<{kind}<float>>", x))

    def schedule(name):
        return json.loads((folder / name / "optimization_report.json").read_text())["schedule"]

    assert [len(schedule(f"Dense{level}")["streamed"]) for level in (1, 2, 3)] == [0, 1, 2]
    assert not schedule("Residual3")["recomputed"]
    assert schedule("Residual4")["recomputed"] == ["skip"]


def test_a_float64_model_keeps_its_precision(variants):
    x, expected = samples_for(networks.dense(dtype=np.float64))
    np.testing.assert_allclose(variants("batch<Wide<>>", x), expected, rtol=1e-7, atol=1e-8)
    engine = tenon.Engine(networks.dense(dtype=np.float64).SerializeToString(), device="reference")
    np.testing.assert_allclose(variants("batch<Wide<>>", x), engine.run({"x": x})["y"], atol=1e-14)


@pytest.mark.parametrize(
    ("name", "scalar"), [*((name, "double") for name in SMOOTH), ("Dense", "float")]
)
def test_the_jacobian_matches_finite_differences(variants, name, scalar):
    x, expected = samples_for(KINDS[name](), 5)
    outputs, jacobian = np.hsplit(variants(f"jacobian<{name}<{scalar}>>", x), [expected.shape[1]])
    assert_close(outputs, expected)
    entry, steps = f"one<{name}<double>>", 1e-6 * np.eye(x.shape[1])
    slopes = [(variants(entry, x + step) - variants(entry, x - step)) / 2e-6 for step in steps]
    np.testing.assert_allclose(jacobian, np.stack(slopes, 2).reshape(5, -1), rtol=1e-5, atol=1e-6)


def test_the_jacobian_stays_finite_where_a_sigmoid_saturates(variants):
    assert np.isfinite(variants("jacobian<Dense<float>>", np.full((1, 9), -1e30))).all()


def test_half_pairs_have_about_three_digits(variants):
    x, expected = samples_for(networks.dense())
    result = variants("half<Dense<float>>", x)
    np.testing.assert_allclose(result, expected, atol=5e-3)
    np.testing.assert_array_equal(result, result.astype(np.float16))


@pytest.mark.parametrize("call", ["one", "batch"])
def test_nan_reaches_the_outputs_of_its_own_sample(kinds, call):
    x, expected = samples_for(networks.dense())
    x[3, 2] = expected[3] = np.nan
    assert_close(kinds(f"{call}<Dense<float>>", x), expected)


@pytest.mark.parametrize("call", ["one", "batch"])
@pytest.mark.parametrize("index", [4, -5, 0.5, 3e9, -np.inf, np.nan])
def test_a_bad_index_makes_its_own_sample_nan(kinds, call, index):
    x, expected = samples_for(networks.indexed(), 4)
    x[1, 6], expected[1] = index, np.nan
    assert_close(kinds(f"{call}<Indexed<float>>", x), expected)


def test_an_integer_that_the_scalar_cannot_hold_gives_nan(tmp_path):
    text = "(int64[n, 1] a, int64[n, 1] b) => (int64[n, 1] y) { p = Mul(a, a)  y = Div(p, b) }"
    generate(networks.model(text), tmp_path, "Net")
    entries = ["one<Net<float>>", "one<Net<double>>", "half<Net<float>>"]
    program = Program(tmp_path, entries, ["-O0"])
    x = [[7, -2], [101, 3], [4097, 1], [1, 0]]
    results = [program(entry, x, weights="").ravel() for entry in entries]
    expected = [[-24, 3400, np.nan], [-24, 3400, 4097**2], [-24, np.nan, np.nan]]
    np.testing.assert_array_equal(results, [[*row, np.nan] for row in expected])
