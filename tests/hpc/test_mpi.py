"""Loading on many ranks, the column model, and their page of the manual."""

import re

import numpy as np
import onnxruntime
import pytest

import onnx
from onnx import helper, numpy_helper
from tiny_models import BAD_MODELS, declare, identity, model_of
from user_projects import build_project, follow_page
from zoo.dense import dense_net


@pytest.fixture(scope="module")
def column_model(root, prefix, tmp_path_factory):
    options = f"-DCMAKE_PREFIX_PATH={prefix}", "-DCMAKE_BUILD_TYPE=Release"
    folder = tmp_path_factory.mktemp("column_model")
    return build_project(root / "examples/column_model", folder, *options) / "column_model"


def simulate(model):
    """The column model in NumPy, over ONNX Runtime."""
    session = onnxruntime.InferenceSession(model)
    column, level = np.mgrid[1:1002, 1:31]
    temperature, humidity = 35 - level - abs(column - 500) / 100, 0.2 + column % 50 / 100
    for _ in range(20):
        air = np.stack([temperature, 1015 - 15 * level, humidity], -1).astype(np.float32)
        wet_bulb = session.run(None, {"air": air.reshape(-1, 3)})[0].reshape(level.shape)
        cooling = 0.02 * (temperature - wet_bulb)
        fields = temperature - cooling, np.minimum(1, humidity + 0.08 * cooling)
        temperature, humidity = (f + 0.4 * (np.roll(f, 1, 0) - f) for f in fields)
    return temperature


def test_the_column_model_has_the_same_bits_on_any_ranks_and_threads(
    root, column_model, mpirun, tmp_path
):
    model, results = root / "examples/surrogate/model.onnx", set()
    for ranks, threads in [(1, 1), (2, 1), (3, 1), (1, 4), (3, 2)]:
        done = mpirun("-n", ranks, column_model, model, "out.f64", OMP_NUM_THREADS=threads)
        assert done.returncode == 0, done.stderr
        results.add((tmp_path / "out.f64").read_bytes())
        (tmp_path / "out.f64").unlink()
    assert len(results) == 1
    np.testing.assert_allclose(np.frombuffer(results.pop()), simulate(model).ravel(), atol=1e-4)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        *(BAD_MODELS[name] for name in ("missing", "truncated", "operators")),
        (identity(shape=["n", 7]), "one sample has the shape"),
    ],
    ids=["missing", "truncated", "operators", "features"],
)
def test_a_bad_model_ends_every_rank_with_a_message(
    column_model, mpirun, tmp_path, content, message
):
    if content:
        (tmp_path / "bad.onnx").write_bytes(content)
    done = mpirun("-n", 3, column_model, "bad.onnx", "out.f64")
    assert done.returncode == 2 and done.stderr.startswith("error: rank 0: bad.onnx: ")
    assert re.search(message, done.stderr)


def test_an_error_on_one_rank_reaches_all(programs, mpirun, mlp):
    line = [programs / "ranks", mlp / "model.onnx"]
    in_a_run = mpirun("-n", 3, *line, "cpu", 2)
    assert in_a_run.returncode == 2
    assert len(re.findall(r"failed: rank 2: .* has the shape \[1, 5\]", in_a_run.stdout)) == 3
    in_loading = mpirun("-n", 2, *line, "cpu", -1, ":", "-n", 1, *line, "abacus", -1)
    assert in_loading.returncode == 2
    assert len(re.findall('failed: rank 2: .*no device "abacus"', in_loading.stdout)) == 3
    no_folder = mpirun("-n", 2, *line, "cpu", -1, TENON_NODE_FOLDER="absent")
    assert no_folder.stdout.count("failed: rank 0: cannot make a folder in absent") == 2


def test_cuda_means_the_gpu_of_a_ranks_position(programs, mpirun, mlp):
    line = "with-stand-in", programs / "ranks", mlp / "model.onnx", "cuda", -1
    done = mpirun("-n", 3, *line, STAND_IN_DEVICES=2)
    devices = sorted(line.split()[1] for line in done.stdout.splitlines())
    assert devices == ["cuda:0", "cuda:0", "cuda:1"], done.stdout


def test_only_rank_0_reads_a_model_and_a_node_packs_it_once(programs, mpirun, tmp_path):
    (tmp_path / "first" / "data").mkdir(parents=True)
    (tmp_path / "others").mkdir()
    path = tmp_path / "first" / "model.onnx"
    model = dense_net([64, 600, 600, 5], "Relu")
    onnx.save(model, path, save_as_external_data=True, location="data/weights.bin")
    expected = onnxruntime.InferenceSession(path).run(None, {"x": np.ones((1, 64), np.float32)})
    line = [programs / "ranks", "model.onnx", "cpu", -1]
    done = mpirun("-n", 1, "--wdir", "first", *line, ":", "-n", 2, "--wdir", "others", *line)
    assert done.returncode == 0, done.stdout + done.stderr
    packs, mapped, sums = np.loadtxt(done.stdout.splitlines(), usecols=(-3, -2, -1), unpack=True)
    assert sums == pytest.approx([expected[0].sum()] * 3, rel=1e-4)
    assert (packs == 0).all() and (mapped >= 600 * 600 * 4).all()


def test_weights_that_are_needed_after_loading_come_back_and_leave_nothing(mpirun, tmp_path):
    """A branch is compiled when it is first taken, and a budget evicts."""
    generator = np.random.default_rng(0)
    weights = generator.normal(size=(8, 512, 512)).astype("f") / 23
    stored = [numpy_helper.from_array(w, f"w{i}") for i, w in enumerate(weights)]
    nodes = [helper.make_node("MatMul", [f"h{i}", f"w{i}"], [f"h{i + 1}"]) for i in range(8)]
    branch = helper.make_graph(nodes, "branch", [], [declare("h8")])
    other = helper.make_graph([helper.make_node("Neg", ["h0"], ["n"])], "other", [], [declare("n")])
    choice = helper.make_node("If", ["c"], ["y"], then_branch=branch, else_branch=other)
    ports = [declare("h0", shape=[1, 512]), declare("c", bool, [])], [declare("y")]
    (tmp_path / "model.onnx").write_bytes(model_of([choice], *ports, stored))
    x = generator.normal(size=(1, 512)).astype("f")
    for name, array in {"x": x, "c": True, "y": np.linalg.multi_dot([x, *weights])}.items():
        np.save(tmp_path / f"{name}.npy", array)
    line = ["tenon", "run", "model.onnx", "--input", "h0=x.npy", "--input", "c=c.npy"]
    for budget in ([], ["--memory-budget", 4 << 20]):
        done = mpirun("-n", 2, *line, "--expected", "y.npy", "--atol", 1e-4, *budget)
        assert done.returncode == 0 and "result: match" in done.stdout, done.stderr


@pytest.mark.parametrize("rows", [0, 10, 1_000_003])
def test_the_command_splits_rows_and_writes_one_output(command, mpirun, mlp, tmp_path, rows):
    np.save(tmp_path / "x.npy", np.random.default_rng(0).normal(size=(rows, 4)).astype("f"))
    line = ["run", mlp / "model.onnx", "x.npy", "--threads", 1, "--output"]
    alone, together = command(*line, "alone.npy"), mpirun("-n", 3, "tenon", *line, "y.npy")
    assert (together.returncode, together.stdout) == (0, alone.stdout), together.stderr
    assert (tmp_path / "y.npy").read_bytes() == (tmp_path / "alone.npy").read_bytes()


def test_a_command_that_fails_on_any_rank_says_so_once_and_keeps_the_old_output(
    mpirun, mlp, tmp_path
):
    np.save(tmp_path / "x.npy", np.zeros((1_000_000, 4), "f"))
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "y.npy").write_text("old")
    line = ["tenon", "run", mlp / "model.onnx", "x.npy", "--output", "y.npy"]
    for job, message in [
        (["-n", 2, *line, ":", "-n", 1, "--wdir", "elsewhere", *line], "rank 2: x.npy: "),
        (["-n", 1, *line, ":", "-n", 1, *line[:-1], "z.npy"], "the same files"),
        (["-n", 3, *line, "--expected", "absent.npy"], "absent.npy"),
        (["-n", 3, *line[:2], "absent.onnx", *line[3:]], "absent.onnx"),
    ]:
        done = mpirun(*job)
        assert (done.returncode, done.stderr.count("error: ")) == (2, 1), done.stderr
        assert message in done.stderr and (tmp_path / "y.npy").read_text() == "old"


def test_the_manual_is_true(root, prefix, mpi_settings, tmp_path):
    assert follow_page(root / "docs/mpi.md", tmp_path, prefix, **mpi_settings) == 1
