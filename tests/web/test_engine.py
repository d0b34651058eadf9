"""The npm package's interface, in Node.js and in a browser. Most of it is in checks.js."""

import re
from pathlib import Path

import numpy as np
import pytest

import onnx
import tenon
import tiny_models
from javascript import ScriptError
from onnx import helper, numpy_helper
from tiny_models import BAD_MODELS, declare, identity, model_of, sum_and_difference

CHECKS = Path(__file__).with_name("checks.js")
WEIGHTS = np.arange(1000, dtype=np.float32)
TYPES = ["bool", "bfloat16", *(f"float{bits}" for bits in (16, 32, 64))]
TYPES += [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]


@pytest.fixture(params=["node", "tab"])
def host(request):
    return request.getfixturevalue(request.param)


def with_external_data(location):
    weights = numpy_helper.from_array(WEIGHTS, "w")
    onnx.external_data_helper.set_external_data(weights, location)
    weights.ClearField("raw_data")
    node = helper.make_node("Add", ["x", "w"], ["y"])
    return model_of([node], [declare("x", shape=[1])], [declare("y")], [weights])


def parsed(text):
    header = '<ir_version: 10, opset_import: ["": 21]> g '
    return onnx.parser.parse_model(header + text).SerializeToString()


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder, location = tmp_path_factory.mktemp("models"), "data/100% #1?.bin"
    (folder / "data").mkdir()
    (folder / location).write_bytes(WEIGHTS.tobytes())
    (folder / "model.onnx").write_bytes(with_external_data(location))
    sized = "(float[1] x, int64[1] shape) => (float[n] y)"
    return {
        "sum": sum_and_difference(),
        "awkward": sum_and_difference("__proto__", "toString"),
        "unknown": tiny_models.two_unknown_operators(),
        "expand": parsed(sized + "{ y = Expand(x, shape) }"),
        "running": parsed(
            sized
            + "<int64 axis = {0}> { a = Expand(x, shape) b = CumSum(a, axis) y = ReduceMax(b) }"
        ),
        "endless": parsed("""(float[1] x) => (float[1] y) <bool go = {1}> {
            y = Loop("", go, x) <body = b (int64 i, bool c, float[1] a) => (bool d, float[1] e) {
                d = Equal(a, a) e = Neg(a) }> }"""),
        "external": folder / "model.onnx",
        "externalBytes": with_external_data(location),
        "weights": WEIGHTS.tobytes(),
    }


@pytest.mark.parametrize("check", re.findall(r"export async function (\w+)", CHECKS.read_text()))
def test_an_engine(host, models, check):
    host.call(CHECKS, check, models)


def test_every_type_goes_in_and_comes_out(host):
    for name in TYPES:
        x = np.array([[0, 1, 100], [3, -1, 0]]).astype(name)
        (results,) = host.run(identity(x.dtype, [2, 3]), {"x": x})
        np.testing.assert_array_equal(results["y"], x, strict=True)


@pytest.mark.parametrize("port", ["string[n]", "seq(float[n])", "int4[n]"])
def test_a_port_that_is_no_array_of_numbers_is_refused(host, port):
    with pytest.raises(ScriptError, match='UnsupportedError: .*"x" is .* in JavaScript'):
        host.run(parsed(f"({port} x) => ({port} y) {{ y = Identity(x) }}"))


def test_a_seed_gives_the_draws_of_the_native_build(host):
    model = parsed("(float[n, m] x) => (y) { y = RandomUniformLike(x) }")
    feeds, native = {"x": np.zeros((70, 33), np.float32)}, tenon.Engine(model, seed=2**40 + 5)
    for results in host.run(model, feeds, feeds, seed=2**40 + 5):
        np.testing.assert_array_equal(results["y"], native.run(feeds)["y"])
    (first,), (second,) = host.run(model, feeds), host.run(model, feeds)
    assert (first["y"] != second["y"]).mean() > 0.99


@pytest.mark.parametrize("name", BAD_MODELS)
def test_a_bad_model_is_named_and_the_next_one_runs(host, tmp_path, name):
    content, pattern = BAD_MODELS[name]
    if content is not None:
        (tmp_path / "bad.onnx").write_bytes(content)
    with pytest.raises(ScriptError, match=r"Error: \S*bad.onnx: ") as refusal:
        host.run(tmp_path / "bad.onnx")
    refusal.match(pattern if content is not None else "^ResourceError.*(404|no such file)")
    assert host.run(identity(shape=[]), {"x": np.float32(2)}) == [{"y": 2}]


def test_external_data_stays_in_the_models_folder(host, tmp_path):
    (tmp_path / "secret.bin").write_bytes(WEIGHTS.tobytes())
    (tmp_path / "inner").mkdir()
    model, secret = tmp_path / "inner" / "model.onnx", tmp_path / "secret.bin"
    outside = ["../secret.bin", str(secret)]
    for location in [*outside, "%2e%2e/secret.bin", "..\\secret.bin", host.address(secret)]:
        model.write_bytes(with_external_data(location))
        with pytest.raises(ScriptError, match="outside" if location in outside else "cannot read"):
            host.run(model)


def test_node_loads_through_the_shared_blobs_of_a_hubs_cache(node, tmp_path):
    snapshot, blobs = (tmp_path / "models--a--b" / name for name in ("snapshots/abc", "blobs"))
    files = {"model.onnx": with_external_data("w.bin"), "w.bin": WEIGHTS.tobytes()}
    for digit, (name, content) in enumerate(files.items()):
        shared = tmp_path / "blobs" / f"{digit}{digit}" / (str(digit) * 64)
        for folder in (snapshot, blobs, shared.parent):
            folder.mkdir(parents=True, exist_ok=True)
        shared.write_bytes(content)
        (blobs / name).symlink_to(shared)
        (snapshot / name).symlink_to(f"../../blobs/{name}")
    assert node.run(snapshot / "model.onnx") == []
    (snapshot / "w.bin").unlink()
    (snapshot / "w.bin").symlink_to(shared)
    with pytest.raises(ScriptError, match="outside the model's folder"):
        node.run(snapshot / "model.onnx")


def test_node_follows_no_link_out_of_the_models_folder(node, tmp_path):
    (tmp_path / "secret.bin").write_bytes(WEIGHTS.tobytes())
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner" / "link.bin").symlink_to("../secret.bin")
    (tmp_path / "inner" / "model.onnx").write_bytes(with_external_data("link.bin"))
    with pytest.raises(ScriptError, match="InvalidModelError.*outside the model's folder"):
        node.run(tmp_path / "inner" / "model.onnx")
