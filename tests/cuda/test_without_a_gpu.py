"""What holds on any machine: compiling ahead with the real NVRTC, the cache, and the refusals."""

import csv
import json
import os
import sys
from pathlib import Path

import numpy as np
import pytest

from onnx import helper, numpy_helper
from tiny_models import declare, model_of


def published_models():
    if not os.environ.get("TENON_TEST_DATA"):
        return ["none"]  # The test_data fixture reports the skip.
    with (Path(os.environ["TENON_TEST_DATA"]) / "models" / "SOURCES.tsv").open() as table:
        rows = csv.DictReader(table, delimiter="\t")
        return [row["name"] for row in rows if row["kind"] in ("sample", "vision")]


def prepare(run, model, *flags, arch="sm_90"):
    printed = run("prepare", model, "--device", "cuda", "--arch", arch, "--json", *flags).stdout
    return json.loads(printed)["kernels"]


def entries(folder):
    return {path: (path.stat().st_ino, path.read_bytes()) for path in folder.rglob("*.kernel")}


@pytest.fixture(scope="module")
def shared_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("kernels")


@pytest.mark.parametrize("arch", ["sm_75", "sm_90"])
@pytest.mark.parametrize("name", published_models())
def test_a_published_model_compiles(command, test_data, name, arch, shared_cache):
    model = test_data / "models" / name / "model.onnx"
    assert prepare(command, model, "--cache-dir", shared_cache, arch=arch)["total"] > 0


def test_a_small_network_is_one_kernel_and_a_wide_one_has_tensor_cores(stand_in, test_data):
    for name, form in (("acts-duplicate", "for each thread"), ("qlknn-7-11", "tensor cores")):
        model = test_data / "models" / name / "model.onnx"
        assert form in stand_in("inspect", model, "--device", "cuda").stdout


@pytest.mark.parametrize("arch", ["sm_75", "sm_80", "sm_90"])
def test_a_second_preparation_compiles_nothing(command, mlp, tmp_path, arch):
    first = prepare(command, mlp / "model.onnx", arch=arch)
    folder = tmp_path / "home-cache" / "tenon" / "kernels"
    assert first["folder"] == str(folder)
    assert folder.stat().st_mode & 0o077 == 0
    assert first["compiled"] == first["total"] == len(entries(folder)) > 0
    assert prepare(command, mlp / "model.onnx", arch=arch) == first | {"compiled": 0}


def test_a_run_compiles_nothing_after_a_preparation_or_another_run(stand_in, mlp, tmp_path):
    prepare(stand_in, mlp / "model.onnx", "--cache-dir", "ahead", "--dim", "batch=5", arch="sm_80")
    stand_in("test", mlp, "--device", "cuda", "--cache-dir", "first")
    for folder in ("ahead", "first"):
        before = entries(tmp_path / folder)
        stand_in("test", mlp, "--device", "cuda", "--cache-dir", folder)
        assert before and entries(tmp_path / folder) == before


@pytest.mark.parametrize(
    "damage",
    [
        lambda entry: b"",
        lambda entry: entry[: len(entry) // 2],
        lambda entry: entry[:-99] + bytes([entry[-99] ^ 1]) + entry[-98:],
        lambda entry: entry.replace(b"tenon-kernel 1", b"tenon-kernel 2"),
    ],
    ids=["empty", "truncated", "altered", "other version"],
)
def test_a_damaged_entry_is_rebuilt(command, mlp, tmp_path, damage):
    prepare(command, mlp / "model.onnx")
    path, (_, sound) = min(entries(tmp_path).items())
    path.write_bytes(damage(sound))
    assert prepare(command, mlp / "model.onnx")["compiled"] == 1
    assert prepare(command, mlp / "model.onnx")["compiled"] == 0


def test_a_cache_that_cannot_be_written_stops_a_preparation_but_no_run(stand_in, mlp, tmp_path):
    (tmp_path / "file").touch()
    flags = ("--device", "cuda", "--cache-dir", "file")
    assert "1 passed" in stand_in("test", mlp, *flags).stdout
    assert "file/kernels" in stand_in("prepare", mlp / "model.onnx", *flags, status=2).stderr


def test_it_finds_usable_sizes_and_compiles_the_stages_after_a_host_operator(command, tmp_path):
    nodes = [
        helper.make_node("Add", ["x", "three"], ["sum"]),
        helper.make_node("Neg", ["table"], ["wide"]),
        helper.make_node("NonZero", ["sum"], ["where"]),
        helper.make_node("CumSum", ["where", "axis"], ["totals"]),
        helper.make_node("Exp", ["wide"], ["large"]),
        helper.make_node("Gather", ["large", "totals"], ["picked"]),
        helper.make_node("NonZero", ["picked"], ["y"]),
    ]
    constants = [
        numpy_helper.from_array(np.ones(3, np.float32), "three"),
        numpy_helper.from_array(np.array(1), "axis"),
    ]
    inputs = [declare("x", shape=["batch", "width"]), declare("table", shape=[500])]
    ports = inputs, [declare("y", np.int64)]
    (tmp_path / "model.onnx").write_bytes(model_of(nodes, *ports, constants))
    prepare(command, "model.onnx")
    assert any("scan" in path.name for path in entries(tmp_path))
    flags = ("--device", "cuda", "--arch", "sm_90", "--dim", "width=5")
    assert "Add" in command("prepare", "model.onnx", *flags, status=2).stderr


@pytest.mark.parametrize(
    ("env", "device", "cause"),
    [
        ("TENON_CUDA_DRIVER=nowhere.so", "cuda", "CUDA needs NVIDIA's driver"),
        ("TENON_CUDA_DRIVER=libm.so.6", "cuda", "the CUDA driver is too old"),
        ("TENON_NVRTC=nowhere.so", "cuda", "CUDA needs NVRTC"),
        ("STAND_IN_MEMORY=100", "cuda", "CUDA device 0 is out of memory"),
        ("TENON_CUDA_ARCH=sm_89", "cuda", "cannot run on this sm_80 card"),
        ("A=1", "cuda:1", "there is no CUDA device 1"),
        ("A=1", "cuda:-1", "is not a CUDA device"),
        ("A=1", "cuda:", "is not a CUDA device"),
    ],
)
def test_a_refusal_names_cuda_and_writes_nothing(stand_in, mlp, tmp_path, env, device, cause):
    arguments = (mlp / "model.onnx", mlp / "input.f32", "--output", "y.npy", "--device", device)
    assert cause in stand_in("run", *arguments, status=2, env=[env]).stderr
    assert not (tmp_path / "y.npy").exists()


def test_a_card_runs_as_an_older_one_when_told_to(stand_in, mlp):
    done = stand_in("test", mlp, "--device", "cuda", env=["TENON_CUDA_ARCH=sm_75"])
    assert "1 passed" in done.stdout
    done = stand_in(
        "inspect", mlp / "model.onnx", "--device", "cuda", env=["TENON_CUDA_ARCH=sm_75"]
    )
    assert "sm_75" in done.stdout


@pytest.mark.parametrize("arch", ["90", "sm_", "sm_90x", "sm_999"])
def test_a_wrong_architecture_is_refused(command, mlp, arch):
    done = command("prepare", mlp / "model.onnx", "--device", "cuda", "--arch", arch, status=2)
    assert "CUDA" in done.stderr and arch in done.stderr


@pytest.fixture
def joining(stand_in, tmp_path):
    """An input with no elements can claim to be on the device, which keeps the result there."""
    join = helper.make_node("Concat", ["x", "rest"], ["y"], axis=0)
    rest = numpy_helper.from_array(np.arange(3, dtype="f"), "rest")
    (tmp_path / "model.onnx").write_bytes(model_of([join], [declare("x")], [declare("y")], [rest]))


@pytest.mark.parametrize(
    ("flags", "own_stream", "calls"),
    [(0, 0, "release"), (0, 4096, "release wait-for-1"), (2, 0, "release wait-for-1")],
)
def test_dlpacks_c_functions_serve_only_a_plain_tensor_in_the_runs_stream(
    joining, command, flags, own_stream, calls
):
    program = Path(__file__).with_name("exchanging.py")
    done = command(sys.executable, program, flags, own_stream, program="with-stand-in")
    assert done.stdout == f"{calls} [0.0, 1.0, 2.0]\n"


def test_a_result_goes_to_the_host_when_dlpack_asks_for_that(joining, command):
    script = """if True:
        import numpy as np, pytest, tenon

        class OnDevice:
            def __dlpack_device__(self): return (2, 0)
            def __dlpack__(self, **_): return np.empty(0, "f").__dlpack__()

        y = tenon.Engine("model.onnx", device="cuda").run({"x": OnDevice()})["y"]
        assert np.from_dlpack(y, device="cpu").tolist() == [0, 1, 2]
        y.__dlpack__(dl_device=(2, 0))
        for request in ({"dl_device": (1, 0), "copy": False}, {"dl_device": (2, 1)}):
            pytest.raises(BufferError, y.__dlpack__, **request)
    """
    command(sys.executable, "-c", script, program="with-stand-in")
