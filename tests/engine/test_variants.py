"""A call that fails the guards of the plan that was made at loading gets nothing from that plan."""

import numpy as np
import pytest

import tenon
from text_models import parsed, saved

SQUEEZE = """(float[n, 2] x) => (y) <float[2, 3] w = {1, 2, 3, 4, 5, 6}> {
    a = MatMul(x, w) y = Squeeze(a) }"""
BROADCAST = "(float[p, 3] a, float[n, 3] b) => (float[n, 3] y) { y = Mul(a, b) }"


def branching(test="Equal", size=2, special="Softmax <axis = 0> (x)"):
    return f"""(float[n, 1] x) => (y) <int64[1] k = {{{size}}}> {{
        s = Shape <end = 1> (x) c = {test}(s, k)
        y = If(c) <then_branch = t () => (a) {{ a = {special} }},
                   else_branch = e () => (b) {{ b = Relu(x) }}> }}"""


def test_a_jacobian_of_a_batch_that_is_squeezed_away():
    engine, slopes = tenon.Engine(parsed(SQUEEZE)), [[1, 4], [2, 5], [3, 6]]
    assert engine.jacobian({"x": np.ones((1, 2), np.float32)}).tolist() == [slopes]
    assert engine.jacobian({"x": np.ones((4, 2), np.float32)}).tolist() == [slopes] * 4


def test_a_jacobian_of_an_input_that_is_broadcast_over_the_batch():
    a, b = np.float32([[1, 2, 3]]), np.arange(300, dtype=np.float32).reshape(100, 3)
    engine = tenon.Engine(parsed(BROADCAST))
    by_a, by_b = np.vstack([np.diag(row) for row in b]), np.diag(np.tile(a[0], 100))
    np.testing.assert_array_equal(engine.jacobian({"a": a, "b": b}), np.hstack([by_a, by_b]))
    assert engine.jacobian({"a": a, "b": b[:1]}).shape == (1, 3, 6)


def test_a_jacobian_of_a_branch_that_mixes_samples():
    engine = tenon.Engine(parsed(branching()))
    mixed = engine.jacobian({"x": np.ones((2, 1), np.float32)})
    assert mixed.tolist() == [[0.25, -0.25], [-0.25, 0.25]]
    assert engine.jacobian({"x": np.ones((3, 1), np.float32)}).tolist() == [[[1]]] * 3


def test_the_command_does_not_stream_a_model_that_looks_at_its_batch(command, tmp_path):
    assert "streams" not in command("inspect", saved(tmp_path, branching())).stdout


@pytest.mark.parametrize(
    ("text", "batch"),
    [
        (branching(), 2),
        (branching("Equal", 1, "Abs(x)"), 1),
        (branching("Greater", 500, "Abs(x)"), 501),
        (branching("Greater", 100_000, "Abs(x)"), 131072),
    ],
    ids=["mixes", "alone", "many", "very many"],
)
def test_no_header_is_made_of_a_model_that_looks_at_its_batch(tmp_path, text, batch):
    with pytest.raises(tenon.UnsupportedError, match=f'changes when "n" is {batch};'):
        tenon.compile(saved(tmp_path, text), tmp_path / "out", target="cpp")


@pytest.mark.parametrize("text", [SQUEEZE, branching("Equal", 1, "Relu(x)")], ids=["squeeze", "if"])
def test_a_guard_that_changes_no_value_leaves_a_header_possible(tmp_path, text):
    assert tenon.compile(saved(tmp_path, text), tmp_path / "out", target="cpp").outputs > 0
