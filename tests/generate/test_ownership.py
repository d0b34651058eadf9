"""`tenon compile` replaces only the files that it wrote for the same class."""

import json

import numpy as np
import pytest
import safetensors.numpy

import networks
import tenon


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def compile_as(command, tmp_path):
    """Compiles one of several models with the same graph. A refusal must change nothing."""

    def run(name, *flags, seed=0, status=0):
        (tmp_path / "model.onnx").write_bytes(networks.dense(seed=seed).SerializeToString())
        before = contents(tmp_path / "out")
        line = ["compile", "model.onnx", "--output-dir", "out", "--model-name", name, *flags]
        error = command(*line, status=status).stderr
        assert (contents(tmp_path / "out") == before) == (status != 0)
        return error

    return run


@pytest.mark.parametrize("first", [[], ["--weights-only"], ["--ponni"]])
@pytest.mark.parametrize("second", [[], ["--weights-only"], ["--embed-weights"]])
def test_another_class_is_refused_and_the_same_one_is_not(compile_as, first, second):
    compile_as("Short", *first)
    assert "of the class Short" in compile_as("Long", *second, seed=1, status=2)
    compile_as("Short", *second, seed=1)


def test_a_folder_is_recognised_with_no_name_in_its_list_of_weights(compile_as, tmp_path):
    compile_as("Short")
    path = tmp_path / "out" / "weights.json"
    report = json.loads(path.read_text())
    del report["name"]
    path.write_text(json.dumps(report))
    compile_as("Long", seed=1, status=2)
    compile_as("Short", "--weights-only", seed=1)
    for path in tmp_path.glob("out/*.json"):
        path.unlink()
    compile_as("Long", seed=2, status=2)
    compile_as("Short", seed=2)


@pytest.mark.parametrize(
    "name",
    ["Net.hpp", "Net_fortran.f90", "Net_bridge.cpp", "weights.json", "canonical_ir.json",
     "optimization_report.json", "weights.safetensors"],
)  # fmt: skip
def test_a_users_own_file_survives(compile_as, tmp_path, name):
    (tmp_path / "out").mkdir()
    checkpoint = safetensors.numpy.save({"w": np.ones(2)})
    own = checkpoint if "safetensors" in name else b'{"name": "Net", "format_version": 1}'
    (tmp_path / "out" / name).write_bytes(own)
    assert f"out/{name}: this is not a file as Tenon" in compile_as("Net", "--fortran", status=2)
    (tmp_path / "out" / name).rename(tmp_path / "out" / "mine")
    compile_as("Net", "--fortran")
    compile_as("Net", "--fortran", seed=1)


def test_python_refuses_too(compile_as, tmp_path):
    compile_as("Short")
    with pytest.raises(tenon.Error, match="of the class Short"):
        tenon.compile(tmp_path / "model.onnx", tmp_path / "out", model_name="Long")
