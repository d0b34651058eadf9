"""tenon run on a classifier with string labels, and on an input that has a stored value."""

import csv
import json

import numpy as np
import pytest

import onnx
from onnx import helper, numpy_helper
from tiny_models import declare, model_of

CLASSES = ["1", "-2", 'big, "red" cat', "=1+1", "𝜃é"]
EYE = np.eye(len(CLASSES))


@pytest.fixture(params=["n", 1])
def classify(request, command, tmp_path):
    """Runs a model that gives class i for row i of the unit matrix."""
    node = helper.make_node(
        "LinearClassifier",
        ["x"],
        ["label", "scores"],
        domain="ai.onnx.ml",
        classlabels_strings=CLASSES,
        coefficients=EYE.ravel().tolist(),
        intercepts=[0.0] * len(CLASSES),
    )
    inputs = [declare("x", shape=[request.param, len(CLASSES)])]
    graph = helper.make_graph([node], "test", inputs, [declare("label", object), declare("scores")])
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("ai.onnx.ml", 1)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), tmp_path / "m.onnx")

    def run(*arguments, x=EYE, status=0):
        np.save(tmp_path / "x.npy", x)
        return command("run", "m.onnx", "x.npy", *arguments, status=status).stdout

    return run


def test_labels_are_printed_as_strings(classify):
    assert 'output "label": string[5] = ["1", "-2", "big, \\"red\\" cat", ' in classify()
    label, _ = json.loads(classify("--json"))["outputs"]
    assert (label["type"], label["first_values"]) == ("string", CLASSES)


def column_of(path):
    with path.open(newline="", encoding="utf-8") as file:
        return [row["label"].removeprefix("'") for row in csv.DictReader(file)]


READERS = {
    "npy": np.load,
    "npz": lambda path: np.load(path)["label"],
    "pb": lambda path: numpy_helper.to_array(onnx.load_tensor(path)),
    "csv": column_of,
}


@pytest.mark.parametrize("extension", READERS)
def test_labels_are_written_and_compared_as_strings(classify, tmp_path, extension):
    x = np.tile(EYE, (2000, 1))
    classify("--output", f"label=y.{extension}", x=x)
    assert list(READERS[extension](tmp_path / f"y.{extension}")) == CLASSES * 2000
    classify("--expected", f"label=y.{extension}", x=x)
    x[-1] = EYE[0]
    printed = classify("--expected", f"label=y.{extension}", x=x, status=1)
    assert '1 of 10000 values differ; at [9999] it is "1", but "𝜃é" is expected' in printed


@pytest.mark.parametrize("name", ["y.csv", "y.tsv", "y.txt", "y.npz"])
def test_labels_and_scores_share_a_file(classify, tmp_path, name):
    classify("--output", name)
    classify(name)
    classify(name, x=EYE[::-1], status=1)
    if name == "y.csv":
        assert '\n"\'=1+1",0,0,0,1,0\n' in (tmp_path / name).read_text()


def test_a_users_own_labels_match_and_their_positions_do_not(classify, tmp_path):
    for text in ("1\n-2\n", "truth\n1\n-2\n", ",label\n0,1\n1,-2\n"):
        (tmp_path / "y.csv").write_text(text)
        classify("--expected", "label=y.csv", x=EYE[:2])
    for labels, status in (([b"1", b"-2"], 0), (["1", "-2.0"], 1), ([0, 1], 1)):
        np.save(tmp_path / "y.npy", labels)
        classify("--expected", "label=y.npy", x=EYE[:2], status=status)


def test_a_stored_input_is_kept_unless_a_file_gives_it(command, tmp_path):
    inputs = [declare("x", shape=["n", 2]), declare("gain", shape=[2])]
    stored = [numpy_helper.from_array(np.float32([2, 3]), "gain")]
    node = helper.make_node("Mul", ["x", "gain"], ["y"])
    (tmp_path / "m.onnx").write_bytes(model_of([node], inputs, [declare("y")], stored))
    np.save(tmp_path / "x.npy", np.ones((3, 2)))
    np.savez(tmp_path / "both.npz", x=np.ones((3, 2)), gain=[7, 8])
    (tmp_path / "gain.csv").write_text("10,20\n")
    for line, row in (
        (["x.npy"], [2, 3]),
        (["x.npy", "--input", "gain=gain.csv"], [10, 20]),
        (["x.npy", "--input", "gain=gain.csv", "--override", "gain"], [10, 20]),
        (["both.npz"], [7, 8]),
        (["both.npz", "--input", "gain=gain.csv"], [10, 20]),
    ):
        command("run", "m.onnx", *line, "--output", "y.npy")
        assert np.load(tmp_path / "y.npy").tolist() == [row] * 3
    error = command("run", "m.onnx", "x.npy", "--input", "gain=x.npy", status=2).stderr
    assert 'x.npy: input "gain"' in error
