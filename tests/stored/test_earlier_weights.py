"""A header's weights from the first release load into today's header, directly or carried over."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from numpy.lib.stride_tricks import sliding_window_view

import onnx
import tenon
from harness import Program, RunError, assert_close, generate, packed
from writers import DATA

MODEL = DATA / "scaled" / "model.onnx"
MERGED = Path(__file__).with_name("version-1") / "earlier" / "scaled.safetensors"
X = np.random.default_rng(0).normal(size=(20, 2, 5))


def merged_network(w, x):
    """The model in the terms of the first release's tensors."""
    c = np.einsum("ncpt,tcf->nfp", sliding_window_view(x, 3, 2), w["filters"])
    y = np.maximum(c + w["filter_bias"][:, None], 0).reshape(len(x), -1) @ w["first"] + w["centre"]
    unit = (y - y.mean(1, keepdims=True)) / np.sqrt(y.var(1, keepdims=True) + 1e-5)
    y = np.tanh(unit * w["norm_scale"] + w["norm_bias"]) * w["factor"]
    return y @ w["second"] + w["second_bias"]


def save_changed(tensors, path):
    """As `save_parameters` does after training: the same structure, and a new hash of the data."""
    with safetensors.safe_open(MERGED, "np") as file:
        metadata = file.metadata()
    state = 0xCBF29CE484222325
    for byte in b"".join(tensors[name].tobytes() for name in sorted(tensors)):
        state = (state ^ byte) * 0x100000001B3 % 2**64
    safetensors.numpy.save_file(
        tensors, path, metadata | {"tenon.data_hash": f"fnv1a64:{state:016x}"}
    )


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scaled")
    generate(MODEL, folder, "Net")
    return Program(folder, ["one<Net<double>>"], ["-O0"])


def test_merged_weights_are_refused_as_they_are(program):
    with pytest.raises(RunError, match=r"another graph.*--from-weights"):
        program("one<Net<double>>", packed([X]), MERGED)


def test_values_that_are_still_the_models_come_back_exactly(program, tmp_path):
    tenon.compile(MODEL, tmp_path, target="cpp", from_weights=MERGED)
    own = (program.folder / "Net" / "weights.safetensors").read_bytes()
    assert (tmp_path / "weights.safetensors").read_bytes() == own


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_values_that_were_trained_since_are_carried_over(program, tmp_path, dtype):
    random = np.random.default_rng(1)
    trained = {
        name: np.asarray(w + 0.2 * random.normal(size=w.shape), dtype)
        for name, w in safetensors.numpy.load_file(MERGED).items()
    }
    save_changed(trained, tmp_path / "trained")
    first = generate(MODEL, tmp_path / "first", "Net", "--from-weights", tmp_path / "trained")
    weights = first / "weights.safetensors"
    assert_close(program("one<Net<double>>", packed([X]), weights), merged_network(trained, X))

    again = generate(MODEL, tmp_path / "again", "Net", "--from-weights", weights)
    assert (again / "weights.safetensors").read_bytes() == weights.read_bytes()


def test_the_padded_kernels_of_transposed_convolutions_are_taken_apart(tmp_path):
    """The file is of the same model with other values, as after training."""
    model = onnx.load(DATA / "transposed" / "model.onnx")
    own = generate(model, tmp_path / "own", "Net") / "weights.safetensors"
    for tensor in model.graph.initializer:
        tensor.raw_data = (onnx.numpy_helper.to_array(tensor) + 1).tobytes()
    old = MERGED.with_name("transposed.safetensors")
    carried = generate(model, tmp_path / "carried", "Net", "--from-weights", old)
    assert (carried / "weights.safetensors").read_bytes() == own.read_bytes()


def test_the_folder_of_the_old_weights_may_be_the_new_one(command, tmp_path):
    generate(MODEL, tmp_path, "Net")
    old = shutil.copy(MERGED, tmp_path / "Net" / "weights.safetensors")
    command("compile", MODEL, "--output-dir", "Net", "--from-weights", old)
    command("validate-weights", old, "--header", "Net/Net.hpp")


def test_weights_that_no_values_can_give_are_refused(command, tmp_path):
    model = onnx.load(MODEL)
    (spread,) = (tensor for tensor in model.graph.initializer if tensor.name == "spread")
    spread.raw_data = bytes(len(spread.raw_data))
    onnx.save(model, tmp_path / "zeroed.onnx")
    done = command(
        "compile", "zeroed.onnx", "--output-dir", "new", "--from-weights", MERGED, status=2
    )
    assert 'no weights give its tensor "second"' in done.stderr
    assert not (tmp_path / "new").exists()


def test_the_weights_of_another_model_are_refused(command, mlp):
    line = ["compile", mlp / "model.onnx", "--output-dir", "new", "--from-weights", MERGED]
    assert "scaled.safetensors: it lacks the tensor" in command(*line, status=2).stderr


def test_each_stored_file_of_the_test_data_loads(test_data, tmp_path):
    files = {
        f"Net{i}": path for i, path in enumerate(sorted(test_data.glob("stored/*.safetensors")))
    }
    if not files:
        pytest.skip("the test data has no stored weights")
    models = {
        name: next(test_data.glob(f"**/{path.stem}/model.onnx")) for name, path in files.items()
    }
    for name, path in files.items():
        generate(models[name], tmp_path, name)
        generate(models[name], tmp_path / "carried", name, "--weights-only", "--from-weights", path)
    program = Program(tmp_path, [f"one<{name}<>>" for name in files], ["-O0"])
    for name in files:
        x, y = (
            packed(
                [
                    onnx.numpy_helper.to_array(onnx.load_tensor(file))
                    for file in sorted(models[name].parent.glob(f"test_data_set_0/{kind}_*.pb"))
                ]
            )
            for kind in ("input", "output")
        )
        weights = tmp_path / "carried" / name / "weights.safetensors"
        np.testing.assert_allclose(program(f"one<{name}<>>", x, weights), y, 1e-3, 1e-4)
