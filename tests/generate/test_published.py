"""The published per-sample models compile as they are, and give their expected outputs."""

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


def assert_expected(program, entry, folder):
    def read(kind):
        files = sorted((folder / "test_data_set_0").glob(f"{kind}_*.pb"))
        return packed([numpy_helper.to_array(onnx.load_tensor(file)) for file in files])

    np.testing.assert_allclose(program(entry, read("input")), read("output"), 1e-3, 1e-4)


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
