"""A model's files as the world leaves them: behind a hub's links, and changed after loading."""

import os

import numpy as np
import pytest

import onnx
import tenon
from onnx import helper, numpy_helper
from tiny_models import declare, model_of

W = np.arange(1 << 16, dtype=np.float32)
ZEROS = {"x": np.zeros_like(W)}


def external(nodes, inputs):
    """A model whose weight "w" is in the file "w.bin"."""
    weight = numpy_helper.from_array(W, "w")
    onnx.external_data_helper.set_external_data(weight, "w.bin")
    weight.ClearField("raw_data")
    return model_of(nodes, inputs, [declare("y")], [weight])


SUM = external([helper.make_node("Add", ["x", "w"], ["y"])], [declare("x", shape=W.shape)])


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.symlink_to(os.path.relpath(target, path.parent))
    return path


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def download(cache, name, content, digest, is_shared):
    """Lays a file out as huggingface_hub does."""
    blob = cache / "models--a--b" / "blobs" / digest[:40]
    if is_shared:
        link(blob, write(cache / "blobs" / digest[:2] / digest, content))
    else:
        write(blob, content)
    return link(cache / "models--a--b" / "snapshots" / "abc" / "onnx" / name, blob)


@pytest.mark.parametrize("model_is_shared", [False, True])
@pytest.mark.parametrize("data_is_shared", [False, True])
def test_a_snapshot_loads_whichever_blobs_are_shared(tmp_path, model_is_shared, data_is_shared):
    cache = tmp_path / "hub"
    model = download(cache, "model.onnx", SUM, "1" * 64, model_is_shared)
    data = download(cache, "w.bin", W.tobytes(), "2" * 64, data_is_shared)
    link(tmp_path / "project" / "w.bin", data)
    moved = link(tmp_path / "moved", cache) / model.relative_to(cache)
    for path in (model, moved, link(tmp_path / "project" / "net.onnx", model)):
        np.testing.assert_array_equal(tenon.Engine(path).run(ZEROS)["y"], W)


@pytest.mark.parametrize(
    ("start", "target"),
    [
        ("blobs/22/" + "2" * 64, "../secret"),
        ("models--a--b/blobs/" + "2" * 40, "token"),
        ("models--a--b/blobs/" + "2" * 40, "models--c--d/blobs/3"),
        ("models--a--b/snapshots/abc/onnx/w.bin", "blobs/33/" + "3" * 64),
        ("models--a--b/snapshots/abc/onnx/w.bin", "blobs/11/11" + "3" * 62),
    ],
)
def test_a_link_to_anywhere_else_is_refused(tmp_path, start, target):
    cache = tmp_path / "hub"
    model = download(cache, "model.onnx", SUM, "1" * 64, True)
    download(cache, "w.bin", W.tobytes(), "2" * 64, True)
    link(cache / start, write(cache / target, W.tobytes()))
    with pytest.raises(tenon.InvalidModelError, match="outside the model's folder"):
        tenon.Engine(model)


def test_a_chmod_just_after_loading_is_harmless(tmp_path):
    w = np.ones((4096, 2048), "f")
    nodes = [helper.make_node("MatMul", ["x", "w"], ["y"])]
    weights = [numpy_helper.from_array(w, "w")]
    model = model_of(nodes, [declare("x", shape=[1, 4096])], [declare("y")], weights)
    engine = tenon.Engine(write(tmp_path / "model.onnx", model))
    (tmp_path / "model.onnx").chmod(0o400)
    assert (engine.run({"x": w.T[:1]})["y"] == 4096).all()
