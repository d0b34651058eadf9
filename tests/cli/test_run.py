"""tenon run and tenon test: comparing, saving, and the exit status."""

import json
import re
import shutil

import numpy as np
import pytest

import onnx
from onnx import numpy_helper
from tiny_models import BAD_MODELS, identity, sum_and_difference


def test_run_prints_the_device_the_output_the_error_and_the_verdict(command, mlp):
    lines = command(
        "run", mlp / "model.onnx", mlp / "input.f32", mlp / "expected.f32"
    ).stdout.splitlines()
    assert lines[0].startswith("device: cpu")
    assert lines[1].startswith('output "y": float32[5, 3] = [')
    assert float(lines[2].removeprefix("  largest absolute error: ")) < 1e-6
    assert lines[3] == "result: match"


@pytest.mark.parametrize(
    ("dtype", "result", "expected", "status"),
    [
        ("f", [1000], [1000.9], 0),
        ("f", [1000], [1001.2], 1),
        ("f", [0, 1], [9e-5, 1], 0),
        ("f", [0, 1], [2e-4, 1], 1),
        ("e", [1], [1.008], 0),
        ("e", [1], [1.02], 1),
        ("f", [np.nan, np.inf], [np.nan, np.inf], 0),
        ("f", [np.nan, 1], [1, 1], 1),
        ("f", [1, 1], [np.nan, 1], 1),
        ("f", [1], [np.inf], 1),
        ("f", [np.inf], [-np.inf], 1),
        ("q", [2**62], [2**62 + 1], 1),
        ("f", [1, 1], [[1, 1]], 1),
    ],
)
def test_what_counts_as_a_match(command, tmp_path, dtype, result, expected, status):
    (tmp_path / "model.onnx").write_bytes(identity(dtype))
    np.save(tmp_path / "x.npy", np.array(result, dtype))
    np.save(tmp_path / "y.npy", np.array(expected, dtype))
    printed = command("run", "model.onnx", "x.npy", "y.npy", "--json", status=status).stdout
    assert json.loads(printed, parse_constant=pytest.fail)["matches"] == (status == 0)


def test_a_difference_is_located_and_tolerances_can_be_set(command, mlp, tmp_path):
    y = np.fromfile(mlp / "expected.f32", np.float32)
    y[7] += 0.5
    y.tofile(tmp_path / "y.f32")
    line = ["run", mlp / "model.onnx", mlp / "input.f32", "y.f32"]
    assert "1 of 15 values differ; at [2, 1]" in command(*line, status=1).stdout
    assert command(*line, "--atol", 0.6, "--quiet").stdout == ""


def test_an_empty_batch_gives_an_empty_file_in_a_new_folder(command, mlp, tmp_path):
    (tmp_path / "x.f32").touch()
    command("run", mlp / "model.onnx", "x.f32", "--output", "new/folder/y.npy")
    assert np.load(tmp_path / "new/folder/y.npy").shape == (0, 3)


@pytest.fixture
def pair(tmp_path):
    """Arguments that run a model with two oddly named inputs, and two outputs."""
    (tmp_path / "pair.onnx").write_bytes(sum_and_difference("a", "a=b,c"))
    np.save(tmp_path / "five.npy", np.full((1, 2), 5, "f"))
    np.save(tmp_path / "two.npy", np.full((1, 2), 2, "f"))
    return ["run", "--input", "a=b,c=two.npy", "pair.onnx", "--input", "a=five.npy"]


def test_several_inputs_and_outputs_go_by_name(command, pair, tmp_path):
    command(*pair, "--output", "gap=gap.npy", "--output", "sum=sum.npy")
    assert np.load(tmp_path / "gap.npy").tolist() == [[3, 3]]
    command(*pair, "--expected", "sum=sum.npy")
    command(*pair, "--expected", "sum=sum.npy", "--expected", "gap=sum.npy", status=1)


@pytest.mark.parametrize(
    ("extra", "cause"),
    [
        (["--input", "z=two.npy"], 'no input "z"'),
        (["--input", "a=two.npy"], "given twice"),
        (["--output", "out.npy"], "has 2 outputs"),
        (["--output", "sum=./two.npy"], "would overwrite"),
        (["--output", "sum=out.npy", "--output", "gap=out.npy"], "would overwrite"),
        (["--output", "sum=out.npy", "--output", "gap=out.bin"], "must end in"),
        (["--output", "sum=out.npy", "--trace", "."], "not a regular file"),
        (["--output", "sum=out.npy", "--expected", "gap=lost.npy"], "lost.npy: cannot open"),
    ],
)
def test_wrong_file_arguments_are_refused_before_anything_is_written(
    command, pair, tmp_path, extra, cause
):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert cause in command(*pair, *extra, status=2).stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    ("x", "cause"), [(np.ones((2, 5), "f"), "[2, 5]"), (np.ones((2, 4, 1)), "float64[2, 4, 1]")]
)
def test_a_wrong_shape_is_refused_with_the_file(command, mlp, tmp_path, x, cause):
    np.save(tmp_path / "x.npy", x)
    error = command("run", mlp / "model.onnx", "x.npy", status=2).stderr
    assert all(part in error for part in ("x.npy", '"x"', cause))


@pytest.mark.parametrize("kind", BAD_MODELS)
@pytest.mark.parametrize("subcommand", ["run", "inspect", "validate", "bench"])
def test_a_bad_model_is_refused_with_its_path_and_the_cause(command, tmp_path, kind, subcommand):
    content, cause = BAD_MODELS[kind]
    if content is not None:
        (tmp_path / "bad.onnx").write_bytes(content)
    done = command(subcommand, "bad.onnx", status=2)
    assert "bad.onnx" in done.stderr
    assert re.search(cause, done.stdout + done.stderr)


def test_test_checks_every_data_set_and_gives_the_highest_status(command, mlp, tmp_path):
    shutil.copytree(mlp, tmp_path / "wrong")
    second = shutil.copytree(mlp / "test_data_set_0", tmp_path / "wrong" / "test_data_set_1")
    onnx.save_tensor(numpy_helper.from_array(np.zeros((5, 3), "f")), second / "output_0.pb")
    assert command("test", mlp).stdout.endswith("1 passed, 0 failed, 0 refused\n")
    assert 'test_data_set_1: output "y"' in command("test", "wrong", mlp, status=1).stdout
    report = json.loads(command("test", "missing", "wrong", mlp, "--json", status=2).stdout)
    assert [entry["result"] for entry in report["folders"]] == ["refused", "failed", "passed"]


def test_test_never_passes_a_folder_with_nothing_to_compare(command, mlp, tmp_path):
    data = shutil.copytree(mlp, tmp_path / "case") / "test_data_set_0"
    (data / "output_0.pb").unlink()
    assert "output_0.pb" in command("test", "case", status=2).stderr
    shutil.rmtree(data)
    assert "no test_data_set_0" in command("test", "case", status=2).stderr
