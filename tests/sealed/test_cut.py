"""Sealed builds that are cut down for some models."""

import json
import shutil

import numpy as np
import pytest

from onnx import helper, numpy_helper
from sealed import build
from text_models import parsed
from tiny_models import declare, model_of
from user_projects import attempt
from zoo.dense import dense_net


def cut_for(folder, **models):
    """Saves the models, and gives a copy of the command that is cut down for them."""
    for name, model in models.items():
        (folder / f"{name}.onnx").write_bytes(model)
    return shutil.copy(build(*(folder / f"{name}.onnx" for name in models)), folder / "tenon")


def kernels_of(done):
    return [kernel["name"] for kernel in json.loads(done.stdout)["kernels"]]


@pytest.fixture
def agrees(alone, command, tmp_path):
    """Whether a command gives the ordinary one's bits."""

    def compare(cut, model, *flags, **inputs):
        for name, values in inputs.items():
            np.save(tmp_path / f"{name}.npy", values)
            flags += ("--input", f"{name}={name}.npy")
        command("run", model, *flags, "--output", "ordinary.npy")
        alone(cut, "run", model, *flags, "--output", "cut.npy")
        return (tmp_path / "cut.npy").read_bytes() == (tmp_path / "ordinary.npy").read_bytes()

    return compare


def normal(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


def dense(widths, activation="Tanh"):
    return dense_net(widths, activation).SerializeToString()


IN_FLOAT64 = parsed("""(double[n, 2] x) => (double[n, 2] y) <double[2, 2] w = {1, 2, 3, 4}> {
    z = Gemm(x, w) y = Tanh(z) }""")


@pytest.fixture(scope="module")
def cut(tmp_path_factory):
    return cut_for(tmp_path_factory.mktemp("dense"), net=dense((9, 64, 64, 3)))


class TestForADenseModel:
    def test_it_is_one_kernel_and_under_three_megabytes(self, cut, alone):
        assert kernels_of(alone(cut, "kernels", "--json")) == ["fused"]
        assert cut.stat().st_size < 3_000_000

    @pytest.mark.parametrize("batch", [0, 1, 2, 97, 100_001])
    def test_it_takes_any_batch_given_ahead_or_not(self, cut, agrees, tmp_path, batch):
        shutil.copy(cut.parent / "net.onnx", tmp_path)
        assert agrees(cut, "net.onnx", x=normal(batch, 9))
        assert batch == 0 or agrees(cut, "net.onnx", "--dim", f"batch={batch}", x=normal(batch, 9))

    def test_it_takes_other_weights_and_widths(self, cut, agrees, tmp_path):
        (tmp_path / "other.onnx").write_bytes(dense((5, 30, 2)))
        assert agrees(cut, "other.onnx", x=normal(50, 5))

    def test_it_folds_a_product_of_weights_to_the_same_bits(self, cut, agrees, tmp_path):
        stored = {"a": normal(40, 300), "b": normal(300, 50), "c": normal(50)}
        nodes = [
            helper.make_node("Gemm", [*"abc"], ["w"]),
            helper.make_node("Gemm", [*"xw"], ["y"]),
        ]
        weights = [numpy_helper.from_array(values, name) for name, values in stored.items()]
        model = model_of(nodes, [declare("x", shape=["n", 40])], [declare("y")], weights)
        (tmp_path / "other.onnx").write_bytes(model)
        assert agrees(cut, "other.onnx", x=np.eye(40, dtype=np.float32))

    @pytest.mark.parametrize(
        ("model", "flags", "lack"),
        [
            (dense((5, 30, 2), "Elu"), [], "the operator Elu"),
            (dense((2, 40_000, 2)), [], "a kernel for"),
            (IN_FLOAT64, [], "a kernel for"),
            (dense((5, 30, 2)), ["--derive", "jacobian:x"], "the option derive"),
        ],
        ids=["operator", "kernel", "type", "derivative"],
    )
    def test_it_refuses_a_model_that_needs_more(self, cut, alone, tmp_path, model, flags, lack):
        (tmp_path / "other.onnx").write_bytes(model)
        error = alone(cut, "bench", "other.onnx", *flags, status=2).stderr
        assert f"cut down for {cut.parent.name}/net.onnx, and lacks {lack}" in error


def test_a_dense_model_keeps_float64_and_on_request_derivatives(agrees, tmp_path, monkeypatch):
    monkeypatch.setenv("CMAKE_ARGS", "-DTENON_SEALED_DERIVE=ON")
    cut = cut_for(tmp_path, net=IN_FLOAT64)
    x = normal(70, 2).astype(np.float64)
    assert agrees(cut, "net.onnx", x=x)
    assert agrees(cut, "net.onnx", "--derive", "jacobian:x", "--only-output", "jac_y_x", x=x)


def convolution(shape):
    weights = numpy_helper.from_array(normal(32, 32, 3, 3), "w")
    node = helper.make_node("Conv", ["x", "w"], ["y"], pads=[1, 1, 1, 1])
    return model_of([node], [declare("x", shape=shape)], [declare("y")], [weights])


def test_a_model_of_free_sizes_keeps_what_any_size_or_branch_needs(agrees, tmp_path):
    def branch(operator, **attributes):
        node = helper.make_node(operator, ["x"], ["z"], **attributes)
        return helper.make_graph([node], "branch", [], [declare("z")])

    branches = {
        "then_branch": branch("Relu"),
        "else_branch": branch("MaxPool", kernel_shape=[3, 3]),
    }
    inputs = [declare("c", bool, []), declare("x", shape=[1, 16, 90, 90])]
    choice = model_of([helper.make_node("If", ["c"], ["y"], **branches)], inputs, [declare("y")])
    cut = cut_for(tmp_path, choice=choice, image=convolution(["n", 32, "h", "w"]))
    for taken in (True, False):
        assert agrees(cut, "choice.onnx", c=np.array(taken), x=normal(1, 16, 90, 90))
    for side in (1, 4, 70):
        x = normal(2, 32, side, side)
        assert agrees(cut, "image.onnx", x=x)
        assert agrees(cut, "image.onnx", "--dim", f"h={side}", "--dim", f"w={side}", x=x)


def test_published_models_pass_on_just_their_kernels(alone, command, test_data, tmp_path):
    names = ["mnist-cntk", "omlt-gbt", "qlknn-7-11", "yolox-nano"]
    for name in names:
        shutil.copytree(test_data / "models" / name, tmp_path / name)
    models = [tmp_path / name / "model.onnx" for name in names]
    cut = build(*models)
    alone(cut, "test", *names)
    needed = {name for model in models for name in kernels_of(command("kernels", model, "--json"))}
    assert kernels_of(alone(cut, "kernels", "--json")) == sorted(needed)


def test_a_model_that_cannot_run_stops_the_build(root, tmp_path):
    done = attempt("make", "sealed", f"MODELS={tmp_path / 'lost.onnx'}", folder=root)
    assert done.returncode != 0
    assert "lost.onnx" in done.stderr
