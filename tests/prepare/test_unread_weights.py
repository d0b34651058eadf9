"""Weights that no plan needs are never read, and those that a later plan may need are kept."""

import numpy as np
import pytest

import onnx
import tenon
from onnx import TensorProto, helper, numpy_helper

X = np.random.default_rng(0).standard_normal((3, 64), np.float32)


def matrix(columns):
    return np.random.default_rng(columns).standard_normal((64, columns), np.float32)


def bytes_of(*widths):
    return sum(matrix(columns).nbytes for columns in widths)


def tensor(name, shape=None, kind=TensorProto.FLOAT):
    return helper.make_tensor_value_info(name, kind, shape)


def product(columns, output):
    return helper.make_node("MatMul", ["x", f"w{columns}"], [output])


def weights(*widths):
    return [numpy_helper.from_array(matrix(columns), f"w{columns}") for columns in widths]


def save(path, nodes, initializers, outputs, inputs=()):
    ports = [tensor("x", ["batch", 64]), *inputs]
    results = [helper.make_empty_tensor_value_info(name) for name in outputs]
    graph = helper.make_graph(nodes, "g", ports, results, initializers)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path)
    return path


def choice(output):
    """One branch has weights of its own, and the other takes them from outside."""
    first = helper.make_graph([product(10, "a")], "a", [], [tensor("a")], weights(10))
    second = helper.make_graph([product(11, "b")], "b", [], [tensor("b")])
    return helper.make_node("If", ["flag"], [output], then_branch=first, else_branch=second)


@pytest.mark.parametrize(("flag", "taken", "skipped"), [(True, 10, 11), (False, 11, 10)])
def test_each_unread_weight_is_counted_by_its_reason(tmp_path, flag, taken, skipped):
    nodes = [choice("y"), product(12, "head"), helper.make_node("Shape", ["w13"], ["shape"])]
    stored = [*weights(11, 12, 13, 14), numpy_helper.from_array(np.array(flag), "flag")]
    path = save(tmp_path / "model.onnx", nodes, stored, ["y", "head", "shape"])
    engine = tenon.Engine(path, outputs=["shape", "y"])
    results = engine.run({"x": X})
    assert list(results) == [port.name for port in engine.outputs] == ["shape", "y"]
    np.testing.assert_allclose(results["y"], X @ matrix(taken), atol=1e-4)
    assert engine.stats()["bytes"]["source_read"] == bytes_of(taken)
    assert engine.stats()["unread_bytes"] == {
        "constant_branch": bytes_of(skipped),
        "unrequested_output": bytes_of(12),
        "rewritten": bytes_of(13),
        "unused": bytes_of(14),
        "cached": 0,
        "pending": 0,
    }


def test_an_unknown_output_is_refused_and_an_unrequested_operator_is_not(tmp_path):
    nodes = [product(10, "y"), helper.make_node("Mystery", ["x"], ["z"])]
    path = save(tmp_path / "model.onnx", nodes, weights(10), ["y", "z"])
    assert tenon.Engine(path, outputs=["y"]).run({"x": X})["y"].shape == (3, 10)
    with pytest.raises(tenon.InputError, match='no output "w"; it gives "y", "z"'):
        tenon.Engine(path, outputs=["w"])


def test_a_rewrite_that_needs_the_data_says_so(tmp_path):
    sizes = numpy_helper.from_array(np.array([1] * 64 + [0] * 6), "sizes")
    outputs = [f"y{i}" for i in range(70)]
    nodes = [helper.make_node("Split", ["x", "sizes"], outputs, axis=1)]
    stats = tenon.Engine(save(tmp_path / "model.onnx", nodes, [sizes], ["y0"])).stats()
    assert stats["bytes"]["eager_read"] == stats["bytes"]["source_read"] == 560
    assert '"sizes"' in stats["notes"][0]


@pytest.mark.parametrize("tuning", [{}, {"inline_bytes": 0}])
@pytest.mark.parametrize("starts", [0, 1, 2])
def test_a_branch_first_taken_after_a_new_export_has_its_weights(tmp_path, starts, tuning):
    flag = tensor("flag", [], TensorProto.BOOL)
    path = save(tmp_path / "model.onnx", [choice("y")], weights(11, 12), ["y"], [flag])
    for _ in range(max(starts, 1)):
        engine = tenon.Engine(path, cache_dir=tmp_path / "cache" if starts else None, tuning=tuning)
        engine.wait_until_prepared()
    assert engine.stats()["bytes"]["source_read"] == (0 if starts == 2 else bytes_of(10, 11))
    assert engine.stats()["bytes"]["resident"] == 0
    path.write_bytes(b"exported again")
    for holds, columns in ((True, 10), (False, 11)):
        y = engine.run({"x": X, "flag": np.array(holds)})["y"]
        np.testing.assert_allclose(y, X @ matrix(columns), atol=1e-4)


@pytest.mark.parametrize("is_transposed", [False, True])
def test_a_large_table_that_is_also_a_layer_is_read_once(tmp_path, is_transposed):
    table, ids = matrix(140_000).T, np.array([139_999, 0, 7])
    stored = [
        numpy_helper.from_array(table.T if is_transposed else table, "w"),
        numpy_helper.from_array(matrix(64), "w64"),
    ]
    as_table, as_layer = ("turned", "w") if is_transposed else ("w", "turned")
    nodes = [
        helper.make_node("Transpose", ["w"], ["turned"]),
        helper.make_node("Gather", [as_table, "ids"], ["rows"]),
        product(64, "hidden"),
        helper.make_node("Add", ["hidden", "rows"], ["sum"]),
        helper.make_node("MatMul", ["sum", as_layer], ["y"]),
    ]
    inputs = [tensor("ids", ["batch"], TensorProto.INT64)]
    path = save(tmp_path / "model.onnx", nodes, stored, ["y"], inputs)
    expected = (X @ matrix(64) + table[ids]) @ table.T
    for cache, reads in ((None, 1), (tmp_path / "cache", 1), (tmp_path / "cache", 0)):
        engine = tenon.Engine(path, cache_dir=cache)
        np.testing.assert_allclose(engine.run({"x": X, "ids": ids})["y"], expected, atol=1e-3)
        engine.wait_until_prepared()
        sizes = engine.stats()["bytes"]
        assert sizes["source_read"] - sizes["spare"] == reads * bytes_of(140_000, 64)


def test_weights_that_share_their_pages_keep_their_own_values(tmp_path):
    widths = [*range(10_001, 10_020), 3, 40_000, 700]
    nodes = [product(columns, f"y{columns}") for columns in widths]
    path = save(tmp_path / "model.onnx", nodes, weights(*widths), [f"y{x}" for x in widths])
    results = tenon.Engine(path).run({"x": X})
    for columns in widths:
        np.testing.assert_allclose(results[f"y{columns}"], X @ matrix(columns), atol=1e-4)
