"""tenon run on inputs of many slices: the same numbers, in constant memory, all or nothing."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import onnx
from onnx import helper, numpy_helper
from tiny_models import declare, identity, model_of, sum_and_difference

WIDTH = 64
ROWS = 20_000  # Three slices, of which the last is short.
X = np.arange(ROWS * WIDTH, dtype=np.float32).reshape(ROWS, WIDTH) % 9973 + 1


def save(path, x):
    if path.suffix == ".csv":
        path.write_text("\n".join(",".join(map(str, row)) for row in x.astype(int).tolist()))
    elif path.suffix == ".pb":
        onnx.save_tensor(numpy_helper.from_array(x), path)
    elif path.suffix == ".f32":
        x.tofile(path)
    else:
        np.save(path, x)


def one_node(tmp_path, operator, shape, **attributes):
    node = helper.make_node(operator, ["x"], ["y"], **attributes)
    y = declare("y", np.int64 if operator == "ArgMax" else np.float32)
    (tmp_path / "model.onnx").write_bytes(model_of([node], [declare("x", shape=shape)], [y]))


@pytest.mark.parametrize("name", ["x.npy", "fortran.npy", "x.f32", "x.pb", "x.csv"])
@pytest.mark.parametrize("axis", [0, 1])
def test_slices_join_along_any_axis(command, tmp_path, name, axis):
    x = X.T.copy() if axis else X
    one_node(tmp_path, "Transpose", [WIDTH, "n"] if axis else ["n", WIDTH])
    stored = {"fortran.npy": np.asfortranarray(x, ">f4"), "x.csv": X}.get(name, x)
    save(tmp_path / name, stored)
    report = json.loads(command("run", "model.onnx", name, "--output", "y.npy", "--json").stdout)
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), x.T, strict=True)
    assert report["outputs"][0]["first_values"] == x.T.ravel()[:8].tolist()


@pytest.mark.parametrize("name", ["y.f32", "y.pb", "y.csv"])
def test_each_format_is_written_and_compared_in_slices(command, tmp_path, name):
    one_node(tmp_path, "Transpose", ["n", WIDTH])
    x = X.copy()
    save(tmp_path / "x.npy", x)
    command("run", "model.onnx", "x.npy", "--output", name)
    x[ROWS - 2, 5] = 0
    save(tmp_path / "x.npy", x)
    printed = command("run", "model.onnx", "x.npy", name, status=1).stdout
    assert f"1 of {x.size} values differ; at [5, {ROWS - 2}] it is 0" in printed


def test_a_model_that_mixes_samples_sees_them_all(command, tmp_path):
    one_node(tmp_path, "Hardmax", ["n", WIDTH], axis=0)
    save(tmp_path / "x.npy", X)
    command("run", "model.onnx", "x.npy", "--output", "y.npy")
    assert np.load(tmp_path / "y.npy").sum(axis=0).tolist() == [1] * WIDTH


def test_one_sample_of_one_input_still_serves_all(command, tmp_path):
    (tmp_path / "model.onnx").write_bytes(sum_and_difference())
    save(tmp_path / "a.npy", X.reshape(-1, 2))
    save(tmp_path / "b.npy", np.float32([[1, 2]]))
    command(
        "run", "model.onnx", "--input", "a=a.npy", "--input", "b=b.npy", "--output", "sum=y.npy"
    )
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), np.add(X.reshape(-1, 2), [1, 2]))


# A child of pytest would start out with pytest's own peak.
PEAK = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads ru_maxrss as KiB")
@pytest.mark.parametrize("name", ["x.npy", "x.pb", "x.csv"])
@pytest.mark.bounds_memory
def test_ten_times_the_input_takes_no_more_memory(tmp_path, name):
    (tmp_path / "model.onnx").write_bytes(identity(shape=["n", WIDTH]))
    line = [sys.executable, "-c", PEAK, "tenon", "run", "model.onnx", name, "--quiet"]
    # AddressSanitizer would hold on to what is freed.
    environment = {**os.environ, "ASAN_OPTIONS": "quarantine_size_mb=0"}
    peaks = []
    for rows in (ROWS, 10 * ROWS):
        if name == "x.csv":
            (tmp_path / name).write_text(("1," * WIDTH + "\n") * rows)
        else:
            save(tmp_path / name, np.ones((rows, WIDTH), "f"))
        output = ["--output", name.replace("x", "y")]
        peaks.append(int(subprocess.check_output(line + output, cwd=tmp_path, env=environment)))
    assert peaks[1] < peaks[0] + 8192  # The input grows by 45,000 KiB.


def test_a_fault_in_the_last_row_leaves_the_old_output(command, tmp_path):
    (tmp_path / "model.onnx").write_bytes(identity(shape=["n", WIDTH]))
    row = "1," * (WIDTH - 1)
    (tmp_path / "x.csv").write_text(f"{row}1\n" * ROWS + f"{row}oops\n")
    (tmp_path / "y.npy").write_text("old")
    for target in ("y.npy", "new/y.npy"):
        error = command("run", "model.onnx", "x.csv", "--output", target, status=2).stderr
        assert f"x.csv:{ROWS + 1}: column {WIDTH}" in error
    assert (tmp_path / "y.npy").read_text() == "old"
    assert len(list(tmp_path.iterdir())) == 3


@pytest.fixture
def endless(tmp_path):
    """The arguments of a run over a terabyte of zeros, which take no room on the disk."""
    one_node(tmp_path, "ArgMax", ["n", 4096], axis=1)
    with (tmp_path / "x.f32").open("wb") as file:
        file.truncate(2**40)
    return ["run", "model.onnx", "x.f32", "--threads", "1", "--output", "y.npy"]


def test_the_time_limit_covers_all_slices(command, endless):
    assert "time limit" in command(*endless, "--timeout", 0.2, status=2).stderr


@pytest.mark.skipif(sys.platform != "linux", reason="watches /proc")
@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_run_leaves_the_old_output(tmp_path, endless, stop):
    (tmp_path / "y.npy").write_text("old")
    with subprocess.Popen(["tenon", *endless], cwd=tmp_path) as process:
        deadline = time.monotonic() + 60
        written = "wchar: 0\n"
        while "wchar: 0\n" in written and time.monotonic() < deadline:
            time.sleep(0.02)
            written = Path(f"/proc/{process.pid}/io").read_text()
        process.send_signal(stop)
    assert process.returncode == -stop
    assert (tmp_path / "y.npy").read_text() == "old"
