"""The published per-sample models compile as they are, and give their expected outputs."""

import re
import subprocess

import numpy as np
import pytest

import onnx
from harness import Program, generate, packed
from onnx import numpy_helper

NAMES = [
    "acts-duplicate", "acts-seed", "infero-orographic-drag", "qlknn-7-11", "tglfnn-mastu",
    "smartint-heat-transfer", "mlfmu-wind-lstm", "acasxu-1-1", "unitree-g1", "omlt-sigmoid",
    "omlt-gbt", "tract-skl-classifier",
]  # fmt: skip
IMAGES = ["mnist-cntk", "mnist-attention"]


def read_all(folder, kind):
    files = sorted((folder / "test_data_set_0").glob(f"{kind}_*.pb"))
    return [numpy_helper.to_array(onnx.load_tensor(file)) for file in files]


def assert_expected(program, entry, folder):
    x, y = (packed(read_all(folder, kind)) for kind in ("input", "output"))
    np.testing.assert_allclose(program(entry, x), y, 1e-3, 1e-4)


def test_one_sample_of_each_model(test_data, tmp_path):
    folders = {f"Net{i}": test_data / "models" / name for i, name in enumerate(NAMES + IMAGES)}
    for name, folder in folders.items():
        generate(folder / "model.onnx", tmp_path, name)
    program = Program(tmp_path, [f"one<{name}<>>" for name in folders], ["-O0"])
    for name, folder in folders.items():
        assert_expected(program, f"one<{name}<>>", folder)


@pytest.mark.full
@pytest.mark.parametrize("target", ["kokkos", "cpp"])
@pytest.mark.parametrize("name", NAMES)
def test_each_target_builds_without_warnings_and_agrees(test_data, tmp_path, name, target):
    folder = test_data / "models" / name
    generate(folder / "model.onnx", tmp_path, "Net", target=target)
    entries = ["one<Net<>>", "batch<Net<>>"]
    program = Program(tmp_path, entries, ["-O3", "-march=native"], target)
    for entry in entries:
        assert_expected(program, entry, folder)


def test_each_hard_case_that_is_a_per_sample_model(test_data, tmp_path):
    programs = {}
    for folder in sorted(test_data.glob("next/faults/*")):
        graph = onnx.load(folder / "model.onnx").graph
        files = list(folder.glob("test_data_set_0/input_*.pb"))
        given = [value.name for value in graph.input][: len(files)]
        stored = {tensor.name for tensor in graph.initializer}
        flags = [flag for name in given if name in stored for flag in ("--override", name)]
        line = ["tenon", "validate", folder / "model.onnx", "--target", "cpp", *flags]
        if subprocess.run(line, capture_output=True).returncode == 0:
            programs[name := f"Net{len(programs)}"] = folder
            generate(folder / "model.onnx", tmp_path, name, *flags)
    entries = {}
    for name, folder in programs.items():
        # An int64 may have more digits than a float.
        is_wide = any(x.dtype == np.int64 for x in read_all(folder, "input"))
        entries[name] = f"one<{name}<{'double' if is_wide else ''}>>"
    program = Program(tmp_path, list(entries.values()), ["-O0"])
    assert len(programs) >= 12
    for name, folder in programs.items():
        inputs, outputs = (read_all(folder, kind) for kind in ("input", "output"))
        header = (tmp_path / name / f"{name}.hpp").read_text()
        size = int(re.search(r"num_inputs = (\d+)", header)[1])
        if sum(x.size for x in inputs) == size:
            inputs, outputs = ([x[None] for x in arrays] for arrays in (inputs, outputs))
        inputs = [x if x.ndim else np.full(len(inputs[0]), x) for x in inputs]
        rtol, atol = (1e-2, 2e-3) if outputs[0].itemsize == 2 else (1e-3, 1e-4)
        result = program(entries[name], packed(inputs))
        np.testing.assert_allclose(result, packed(outputs), rtol, atol, err_msg=folder.name)
