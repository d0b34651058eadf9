"""Generated headers give the derivatives that the Engine gives."""

import json
import os
import shutil

import numpy as np
import pytest

import onnx
import tenon
from counted_loops import COUNTED
from harness import EXACT, Program, generate, packed
from operator_cases import CASES, case, sample_for, weights_of
from oracles import Draw
from random_networks import dense_case
from text_models import parsed
from zoo.dense import dense_net
from zoo.float64 import widened

QUICK = """Gemm MaxPool_overlapping Conv_strided Resize_linear LayerNorm Gather TopK
    Det_5 LSTM Scatter_none"""
MODELS = (
    {name: model for name, model in CASES.items() if name != "GridSample"}
    | {name: widened(onnx.load_from_string(parsed(text))) for name, text in COUNTED.items()}
    | {f"Random{seed}": widened(dense_case(Draw(seed))[0]) for seed in range(12)}
)
GROUPS = [
    [*QUICK.split(), "Stacked", "Updated", "Random0"],
    *(pytest.param(list(MODELS)[first::6], marks=pytest.mark.full) for first in range(6)),
]


def expected_for(model, steps, x):
    """Packed inputs and outputs. Each sample is a call, so a weight's gradient is its own."""
    engine, random = tenon.Engine(model.SerializeToString(), derive=steps), np.random.default_rng(0)
    like = (
        tenon.Engine(model.SerializeToString()).run({"x": x[:1]}) | {"x": x[:1]} | weights_of(model)
    )
    inputs, outputs = [], []
    for sample in x:
        feeds = {"x": sample[None]}
        for port in engine.inputs[1:]:
            feeds[port.name] = random.standard_normal(like[port.name[4:]].shape).astype(x.dtype)
        inputs.append(packed([each[None] for each in feeds.values()]))
        outputs.append(packed([each[None] for each in engine.run(feeds).values()]))
    return np.vstack(inputs), np.vstack(outputs)


def flags_for(steps):
    return [word for step in steps for word in ("--derive", step)]


@pytest.mark.parametrize("names", GROUPS, ids=lambda names: names[0])
def test_adjoints_tangents_and_jacobians(names, tmp_path):
    steps = {}
    for name in names:
        listed = ",".join(["x", *weights_of(MODELS[name])])
        steps |= {f"Back{name}": [f"adjoint:{listed}"], f"Forth{name}": ["tangent:x"]}
        for way in ("Back", "Forth"):
            generate(MODELS[name], tmp_path, way + name, *flags_for(steps[way + name]))
        generate(MODELS[name], tmp_path, f"Plain{name}")
    entries = [
        *(f"one<{each}<>>" for each in steps),
        *(f"jacobian<Plain{name}<>>" for name in names),
    ]
    program = Program(tmp_path, entries, ["-O0"])
    for name in names:
        x = sample_for(MODELS[name], 2)
        for each in (f"Back{name}", f"Forth{name}"):
            inputs, expected = expected_for(MODELS[name], steps[each], x)
            np.testing.assert_allclose(
                program(f"one<{each}<>>", inputs), expected, 1e-9, 1e-10, err_msg=each
            )
        engine = tenon.Engine(MODELS[name].SerializeToString())
        expected = packed([*engine.run({"x": x}).values(), engine.jacobian({"x": x})])
        np.testing.assert_allclose(
            program(f"jacobian<Plain{name}<>>", packed([x])), expected, 1e-9, 1e-10, err_msg=name
        )


def test_a_hessian_has_the_same_bits_alone_and_in_a_batch(tmp_path):
    model, steps = dense_net((6, 24, 24, 1), "Softplus"), ["gradient:x", "jacobian:x"]
    generate(model, tmp_path, "Law", *flags_for(steps))
    program = Program(tmp_path, ["one<Law<>>", "batch<Law<>>"], ["-O1", *EXACT])
    x, expected = expected_for(
        model, steps, np.random.default_rng(0).standard_normal((70, 6), np.float32)
    )
    np.testing.assert_allclose(program("one<Law<>>", x), expected, 1e-4, 1e-5)
    np.testing.assert_array_equal(program("batch<Law<>>", x), program("one<Law<>>", x))


def test_each_weight_is_one_parameter_in_the_order_and_the_layout_of_its_gradient(tmp_path):
    model = CASES["Gemm"]
    folder = generate(model, tmp_path, "Net", "--derive", "gradient:weights")
    tensors = json.loads((folder / "weights.json").read_text())["tensors"]
    assert [(each["source"], each["shape"]) for each in tensors] == [("w", [5, 4]), ("b", [5])]


def test_a_pool_gives_a_tie_to_the_first(tmp_path):
    generate(case("y = MaxPool <kernel_shape = [3]> (x)", (1, 3)), tmp_path, "Net")
    result = Program(tmp_path, ["jacobian<Net<>>"], ["-O0"])("jacobian<Net<>>", [[1, 2, 2]])
    assert result.tolist() == [[2, 0, 1, 0]]


@pytest.mark.full
@pytest.mark.parametrize("target", ["cpp", "kokkos"])
def test_a_value_and_its_gradient_in_a_kernel_on_a_gpu(target, tmp_path, request):
    if not shutil.which("nvcc") or (target == "kokkos" and not os.environ.get("TENON_KOKKOS_CUDA")):
        pytest.skip("it needs nvcc, and TENON_KOKKOS_CUDA for Kokkos")
    model = dense_net((6, 48, 48, 1), "Softplus")
    folder = generate(model, tmp_path, "Law", "--derive", "gradient:x", target=target)
    assert "uses_tensor_cores = true" in (folder / "Law.hpp").read_text()
    entries = [f"{call}<Law<float>>" for call in ("device_one", "device_warp", "batch_on_device")]
    flags = ["-O3"] if target == "kokkos" else ["-O3", "-arch=sm_80"]
    program = Program(tmp_path, entries, flags, target, ["nvcc"])
    request.getfixturevalue("gpu")
    samples = np.random.default_rng(0).standard_normal((70, 6), np.float32)
    x, expected = expected_for(model, ["gradient:x"], samples)
    alone, together, batch = (program(entry, x) for entry in entries)
    np.testing.assert_allclose([alone, together], [expected] * 2, 1e-4, 1e-5)
    np.testing.assert_array_equal(batch, together)
