"""Headers of loops, determinants, neighbours and whole columns."""

import re

import numpy as np
import pytest

import networks
import onnx
from counted_loops import COUNTED
from harness import EXACT, Program, assert_close, generate, onnx_runtime, packed, samples_for
from onnx import numpy_helper
from text_models import parsed

WORKLOADS = [
    "boosted-trees", "column-bigru", "column-cnn", "column-unet", "gaussian-process", "lstm-block",
    "scan-gru", "sine-network", "strain-energy", "strain-energy-det",
]  # fmt: skip


def neighbours():
    return networks.model(
        """(float[n, 4] x) => (float[n, 1] y) {
          same, all = Scan(x, points) <num_scan_inputs = 1, scan_output_axes = [1],
            body = b (float[n, 4] p, float[4] q) => (float[n, 4] next, float[n] out) {
            next = Identity(p)  d = Sub(p, q)  out = ReduceSumSquare <keepdims = 0> (d, one) }>
          nearest, which = TopK <largest = 0> (all, five)
          picked = Gather(targets, which)
          y = ReduceMean(picked, one) }""",
        points=np.random.default_rng(0).standard_normal((9000, 4), np.float32),
        targets=(9000,), one=[1], five=[5],
    )  # fmt: skip


def determinants():
    return networks.model(
        """(float[n, 5, 5] x) => (float[n] large, float[n] small) {
          large = Det(x)  corner = Slice(x, starts, ends, axes)  small = Det(corner) }""",
        starts=[0, 0], ends=[3, 3], axes=[1, 2],
    )  # fmt: skip


def test_loops_of_any_length_determinants_and_neighbours(tmp_path):
    models = {name: onnx.load_from_string(parsed(text)) for name, text in COUNTED.items()}
    models |= {"Neighbours": neighbours(), "Determinants": determinants()}
    for name, model in models.items():
        generate(model, tmp_path, name)
    program = Program(tmp_path, [f"batch<{name}<>>" for name in models], ["-O0"])
    for name, model in models.items():
        x, expected = samples_for(model, count=7)
        assert_close(program(f"batch<{name}<>>", x), expected)


def test_a_large_fixed_batch_whose_first_state_is_stored_for_each_row(tmp_path):
    model = networks.model(
        """(float[4096, 20, 5] x) => (float[4096, 8] y) {
          turned = Transpose <perm = [1, 0, 2]> (x)
          all, last = GRU <hidden_size = 8> (turned, w, r, "", "", start)
          flat = Reshape(last, shape)  ones = Expand(unit, shape)  y = Add(flat, ones) }""",
        w=(1, 24, 5), r=(1, 24, 8), start=np.zeros((1, 4096, 8), np.float32), shape=[4096, 8],
            unit=(8,),
    )  # fmt: skip
    assert "num_inputs = 100;" in (generate(model, tmp_path, "Net") / "Net.hpp").read_text()
    x = np.random.default_rng(0).standard_normal((4096, 20, 5), np.float32)
    result = Program(tmp_path, ["one<Net<>>"], ["-O0"])("one<Net<>>", packed([x[-9:]]))
    assert_close(result, onnx_runtime(model, {"x": x})[0][-9:])


def test_a_large_column_runs_in_packs_on_a_small_stack_with_the_bits_of_one_sample(tmp_path):
    model = networks.model(
        """(float[n, 2, 500] x) => (float[n, 1, 500] y) {
          a = Conv <pads = [1, 1]> (x, w1)  b = Sin(a)  y = Conv <pads = [1, 1]> (b, w2) }""",
        w1=(20, 2, 3), w2=(1, 20, 3),
    )  # fmt: skip
    header = (generate(model, tmp_path, "Net") / "Net.hpp").read_text()
    assert 4 * 4 * int(re.search(r"workspace_size = (\d+)", header)[1]) > 256 << 10
    program = Program(
        tmp_path, ["one<Net<>>", "batch<Net<>>"], ["-O1", *EXACT, f"-Wstack-usage={256 << 10}"]
    )
    x, expected = samples_for(model, count=95)
    one_by_one = program("one<Net<>>", x)
    assert_close(one_by_one, expected)
    for count in (1, 33, 95):
        np.testing.assert_array_equal(program("batch<Net<>>", x[:count]), one_by_one[:count])


@pytest.mark.parametrize(
    ("target", "call", "flags"),
    [
        ("cpp", "batch", ["-O0"]),
        pytest.param("kokkos", "batch", ["-O3", *EXACT], marks=pytest.mark.full),
        pytest.param("cpp", "batch_on_device", ["-O3", "-arch=sm_80"], marks=pytest.mark.full),
    ],
)
def test_each_simulation_model_with_independent_samples(
    request, test_data, tmp_path, target, call, flags
):
    compiler = {}
    if call == "batch_on_device":
        request.getfixturevalue("gpu")
        compiler = {"compiler": ["nvcc"]}
    folders = {f"Net{i}": test_data / "next/workloads" / name for i, name in enumerate(WORKLOADS)}
    for name, folder in folders.items():
        generate(folder / "model.onnx", tmp_path, name, target=target)
    program = Program(
        tmp_path, [f"{call}<{name}<>>" for name in folders], flags, target, **compiler
    )
    for name, folder in folders.items():
        x, y = (
            packed(
                [
                    numpy_helper.to_array(onnx.load_tensor(file))[:19]
                    for file in sorted(folder.glob(f"*/{kind}_*.pb"))
                ]
            )
            for kind in ("input", "output")
        )
        np.testing.assert_allclose(
            program(f"{call}<{name}<>>", x), y, 1e-3, 1e-4, err_msg=folder.name
        )


def test_weights_only_names_the_tensors_that_differ(command, tmp_path):
    folder = generate(networks.dense(), tmp_path, "Net")
    onnx.save(networks.dense(hidden=38), tmp_path / "wider.onnx")
    line = ["compile", tmp_path / "wider.onnx", "--output-dir", folder, "--weights-only"]
    error = command(*line, status=2).stderr
    assert 'tensor "w1" is F32[9, 38], and the header takes F32[9, 37]' in error
    assert re.findall(r'tensor "(\w+)"', error) == ["b1", "w1", "w2"]
