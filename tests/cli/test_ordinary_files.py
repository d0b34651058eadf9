"""tenon run on files as NumPy and the shell give them, and on models that take one sample."""

import io
import json
import subprocess
import zipfile

import numpy as np
import pytest

import onnx
from onnx import helper, numpy_helper
from tiny_models import declare, identity, model_of, sum_and_difference

X = np.arange(12, dtype=np.float32).reshape(4, 3) + 0.5


@pytest.fixture
def run(command, tmp_path):
    """The output of a model for an array, or the error."""

    def result(model, x, *flags, status=0):
        (tmp_path / "model.onnx").write_bytes(model)
        np.save(tmp_path / "x.npy", x)
        done = command("run", "model.onnx", "x.npy", *flags, "--output", "y.npy", status=status)
        return done.stderr if status else np.load(tmp_path / "y.npy")

    return result


@pytest.mark.parametrize(
    ("x", "dtype"),
    [
        (np.float64([0.1, -1e38, np.nan, np.inf, 1e-60]), "f"),
        (np.int64([-(2**24), 2**40]), "f"),
        (np.float64([3, -(2.0**63)]), "q"),
        (np.int64([0, 255]), "B"),
        (np.int64([0, 1]), "?"),
        (np.float32([0.1]), "d"),
    ],
)
def test_numbers_take_the_models_type(run, x, dtype):
    np.testing.assert_array_equal(run(identity(dtype, ["n"]), x), x.astype(dtype), strict=True)


@pytest.mark.parametrize(
    ("value", "dtype"),
    [(1e39, "f"), (1e5, "e"), (2**24 + 1, "f"), (2**63 - 1, "d"), (0.5, "q"), (2.0**63, "q"),
     (np.nan, "i"), (256, "B"), (-1, "Q"), (-1.0, "Q"), (2, "?")],
)  # fmt: skip
def test_a_value_that_does_not_fit_is_refused_with_its_index(run, value, dtype):
    error = run(identity(dtype, ["n", 1]), np.array([[0], [value]]), status=2)
    assert error.startswith("error: x.npy: at [1, 0] it holds ")
    assert "cannot hold" in error


@pytest.mark.parametrize(
    ("declared", "given", "shape"),
    [
        (["n", 3], (3,), (1, 3)),
        ([1, 2, 3], (2, 3), (1, 2, 3)),
        ([3, "n"], (3,), (3, 1)),
        (["n"], (), (1,)),
        (["n", 1], (5,), (5, 1)),
    ],
)
def test_an_axis_of_one_may_be_left_out(run, declared, given, shape):
    x = np.array(np.random.default_rng(0).normal(size=given), order="F")
    y = run(identity(shape=declared), x, "x.npy")
    np.testing.assert_array_equal(y, x.reshape(shape).astype("f"), strict=True)


def total(shape, **attributes):
    node = helper.make_node("ReduceSum", ["x"], ["y"], **attributes)
    return model_of([node], [declare("x", shape=shape)], [declare("y")])


@pytest.mark.parametrize("shape", [[1, 3], [3], [1, "length"]])
def test_a_model_of_one_sample_runs_once_for_each(run, command, tmp_path, shape):
    x = np.arange(3000, dtype="f").reshape(-1, 3)
    np.testing.assert_array_equal(run(total(shape, keepdims=0), x), x.sum(1), strict=True)
    np.savetxt(tmp_path / "x.csv", x + 0.0, delimiter=",")
    command("run", "model.onnx", "x.csv", "y.npy", "--rtol", 0)


def test_single_runs_keep_the_batch_axis_and_share_a_single_sample(command, tmp_path):
    ports = [declare(name, shape=[1, 3]) for name in "aby"]
    add = helper.make_node("Add", ["a", "b"], ["y"])
    (tmp_path / "model.onnx").write_bytes(model_of([add], ports[:2], ports[2:]))
    np.savez(tmp_path / "x.npz", a=X, b=X[0])
    command("run", "model.onnx", "x.npz", "--output", "y.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), X + X[0], strict=True)
    np.savez(tmp_path / "x.npz", a=X, b=X[:2])
    assert "has 4 samples, but" in command("run", "model.onnx", "x.npz", status=2).stderr


def test_results_of_several_shapes_and_a_batch_of_another_size_are_refused(run):
    node = helper.make_node("NonZero", ["x"], ["y"])
    model = model_of([node], [declare("x", shape=[1, 3])], [declare("y", np.int64)])
    assert "another shape for each" in run(model, np.tri(3), status=2)
    assert "takes float32[2, 3]" in run(total([2, 3]), X, status=2)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_an_archive_is_read_and_written_by_name(command, tmp_path, save):
    (tmp_path / "model.onnx").write_bytes(sum_and_difference("a/0", "é"))
    a = np.arange(600_000.0).reshape(-1, 2)
    save(tmp_path / "x.npz", **{"é": np.asfortranarray(2 * a), "note": ["text"], "a/0": a})
    command("run", "model.onnx", "x.npz", "--output", "y.npz")
    with np.load(tmp_path / "y.npz") as saved:
        np.testing.assert_equal(dict(saved), {"sum": 3 * a, "gap": -a})
    command("run", "model.onnx", "x.npz", "y.npz")
    save(tmp_path / "x.npz", a, a)
    error = command("run", "model.onnx", "x.npz", status=2).stderr
    assert 'no array "a/0"; its arrays are "arr_0", "arr_1"' in error


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_a_damaged_archive_gives_the_right_result_or_an_error(tmp_path, save):
    (tmp_path / "model.onnx").write_bytes(identity(shape=["n", 3]))
    save(file := io.BytesIO(), X)
    sound = file.getvalue()
    flipped = [
        sound[:i] + bytes([sound[i] ^ 0x84]) + sound[i + 1 :] for i in range(0, len(sound), 5)
    ]
    statuses = []
    for content in [sound, sound[:-30], *flipped]:
        (tmp_path / "x.npz").write_bytes(content)
        done = piped(tmp_path, "", "x.npz", "--output", "-")
        statuses.append(done.returncode)
        assert done.stdout == ("" if done.returncode else csv_of(X))
    assert statuses[:2] == [0, 2]
    assert set(statuses) == {0, 2}


def test_an_unknown_compression_is_refused_by_name(command, tmp_path):
    (tmp_path / "model.onnx").write_bytes(identity())
    with zipfile.ZipFile(tmp_path / "x.npz", "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("x.npy", "...")
    assert "compression method 12" in command("run", "model.onnx", "x.npz", status=2).stderr


@pytest.mark.parametrize("extension", ["txt", "dat"])
def test_numpys_text_is_read_and_written(command, tmp_path, extension):
    (tmp_path / "model.onnx").write_bytes(identity(shape=["n", 3]))
    np.savetxt(tmp_path / f"x.{extension}", X, header="t p rh")
    command("run", "model.onnx", f"x.{extension}", "--output", f"y.{extension}")
    np.testing.assert_array_equal(np.loadtxt(tmp_path / f"y.{extension}"), X)
    command("run", "model.onnx", f"y.{extension}", f"y.{extension}")


def piped(folder, text, *arguments):
    line = ["tenon", "run", "model.onnx", *arguments]
    return subprocess.run(line, cwd=folder, input=text, capture_output=True, text=True)


def csv_of(x):
    return "y[0],y[1],y[2]\n" + "".join(",".join(map(str, row)) + "\n" for row in x.tolist())


@pytest.mark.parametrize("copies", [1, 50_000])
def test_a_pipe_carries_only_the_results(tmp_path, copies):
    (tmp_path / "model.onnx").write_bytes(identity(shape=["n", 3]))
    text = csv_of(X) + csv_of(X).partition("\n")[2] * (copies - 1)
    done = piped(tmp_path, text, "-", "--output", "-", "--json")
    assert done.stdout == text
    assert json.loads(done.stderr)["outputs"][0]["shape"] == [4 * copies, 3]
    done = piped(tmp_path, text + "1,2,oops\n", "-", "--output", "y=-")
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith(f"error: standard input:{4 * copies + 2}: column 3")


def test_standard_input_feeds_several_inputs(tmp_path):
    (tmp_path / "model.onnx").write_bytes(sum_and_difference())
    done = piped(tmp_path, "b[0],b[1],a[0],a[1]\n1,2,10,20\n", "-", "--output", "gap=-")
    assert done.stdout == "gap[0],gap[1]\n9,18\n"
    assert done.stderr.startswith("device: ")


PRESSURE_AND_TENDENCY = np.outer([1, 2, 3, 4], [1e5, 1e-8])


@pytest.mark.parametrize(
    ("result", "expected", "status"),
    [
        ([1e-5, 2e-5], [-1e-5, -2e-5], 1),
        ([1e-5, 2e-5], [1.0005e-5, 2e-5], 0),
        ([1e-30, np.inf], [2e-30, np.inf], 1),
        ([1e-5], [0], 1),
        ([1e-7], [0], 0),
        ([[1, 1e-7]], [[1, -1e-7]], 0),
        (PRESSURE_AND_TENDENCY, PRESSURE_AND_TENDENCY * [1, -1], 1),
        (PRESSURE_AND_TENDENCY, PRESSURE_AND_TENDENCY * 1.0005, 0),
    ],
)
def test_the_absolute_tolerance_shrinks_with_the_values(run, tmp_path, result, expected, status):
    np.save(tmp_path / "expected.npy", expected)
    run(identity(), result, "expected.npy", status=status)
    run(identity(), result, "expected.npy", "--atol", 1e-4)


def test_the_largest_value_may_be_in_the_last_slice(run, tmp_path):
    expected = np.full(1_000_000, 1e-6, "f")
    expected[-1] = 1
    np.save(tmp_path / "expected.npy", expected)
    run(identity(shape=["n"]), expected + 1e-5, "expected.npy")


def test_a_folder_of_small_values_fails_with_the_wrong_sign(command, tmp_path):
    (tmp_path / "model.onnx").write_bytes(identity())
    (data := tmp_path / "test_data_set_0").mkdir()
    for name, value in (("input_0.pb", 1e-5), ("output_0.pb", -1e-5)):
        onnx.save_tensor(numpy_helper.from_array(np.float32([value])), data / name)
    command("test", ".", status=1)


@pytest.mark.parametrize("samples", [1, 3, 10])
def test_a_small_column_beside_a_large_one_fails_with_the_wrong_sign(command, tmp_path, samples):
    (tmp_path / "model.onnx").write_bytes(identity(shape=["n", 2]))
    x = np.float32([[1e5, 1e-8]] * samples)
    np.save(tmp_path / "x.npy", x)
    np.save(tmp_path / "y.npy", x * np.float32([1, -1]))
    command("run", "model.onnx", "x.npy", "y.npy", status=1)
