"""An initializer that is also an input is a weight, until a call gives another value."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import onnx
import tenon
import tenon.backend
from onnx import numpy_helper
from text_models import TEMPERED, parsed, saved

X = np.float32([[1, 0], [1, 1], [0, -2]])
STORED = {"t": np.float32(2), "w": np.float32([[1, 2], [3, 4]])}
OTHER = {"t": np.float32(0.5), "w": np.float32([[0, 1], [-1, 0]])}


def expected(given):
    values = STORED | given
    return X @ values["w"] / values["t"]


def test_each_may_be_given_or_left_out_in_any_order_of_calls(device):
    engine = tenon.Engine(parsed(TEMPERED), device=device)
    assert [port.name for port in engine.inputs] == ["x"]
    assert [port.name for port in engine.optional_inputs] == ["t", "w"]
    context, y = engine.context(), np.empty_like(X)
    for names in ["", "t", "", "w", "tw", "t", ""]:
        given = {name: OTHER[name] for name in names}
        np.testing.assert_array_equal(engine.run({"x": X} | given)["y"], expected(given))
        context.run({"x": X} | given, {"y": y})
        np.testing.assert_array_equal(y, expected(given))


def test_the_plan_is_that_of_a_model_whose_weights_are_no_inputs():
    plain = tenon.Engine(parsed(TEMPERED.replace("float t, ", "").replace(", float[2, 2] w)", ")")))
    engine = tenon.Engine(parsed(TEMPERED))
    assert plain.optional_inputs == [] and engine.plan == plain.plan and engine.plan.fused


def test_a_wrong_one_is_refused_by_name():
    engine = tenon.Engine(parsed(TEMPERED))
    with pytest.raises(tenon.InputError, match=r'input "w" has the shape \[3, 2\]'):
        engine.run({"x": X, "w": X})
    with pytest.raises(tenon.InputError, match='input "x" is missing'):
        engine.run(OTHER)
    with pytest.raises(tenon.InputError, match='no input "z"'):
        engine.run({"x": X, "z": X})
    with pytest.raises(tenon.InputError, match=r'"x" cannot be overridden.*"t", "w"'):
        tenon.Engine(parsed(TEMPERED), overrides=["x"])


def test_the_option_makes_one_an_ordinary_input():
    engine = tenon.Engine(parsed(TEMPERED), overrides=["w"])
    assert [port.name for port in engine.inputs] == ["x", "w"]
    np.testing.assert_array_equal(engine.run({"x": X} | OTHER)["y"], expected(OTHER))
    with pytest.raises(tenon.InputError, match='input "w" is missing'):
        engine.run({"x": X})


def test_one_may_be_a_shape_or_a_condition_and_be_read_in_a_later_stage():
    engine = tenon.Engine(
        parsed("""(float[4] x, int64[2] shape, bool flips, int64 shift) => (y, at)
        <int64[2] shape = {1, 4}, bool flips = {0}, int64 shift = {0}> {
            a = Reshape(x, shape)
            y = If(flips) <then_branch = t () => (float[?, ?] b) { b = Neg(a) },
                           else_branch = e () => (float[?, ?] c) { c = Identity(a) }>
            found = NonZero(x)
            at = Add(found, shift) }""")
    )
    x = np.float32([0, 1, 0, 3])
    out = engine.run({"x": x, "shape": np.int64([2, 2]), "flips": True, "shift": np.int64(10)})
    assert (out["y"].tolist(), out["at"].tolist()) == ([[0, -1], [0, -3]], [[11, 13]])
    out = engine.run({"x": x})
    assert (out["y"].tolist(), out["at"].tolist()) == ([[0, 1, 0, 3]], [[1, 3]])


def test_a_bound_state_starts_from_its_initializer():
    text = """(float x, float sum) => (float next, float seen) <float sum = {100}> {
        next = Add(x, sum) seen = Identity(sum) }"""
    context = tenon.Engine(parsed(text)).context()
    context.bind("next", "sum")
    assert [context.run({"x": np.float32(1)})["seen"] for _ in range(3)] == [100, 101, 102]


def test_a_jacobian_is_by_the_inputs_that_are_given():
    engine = tenon.Engine(parsed(TEMPERED))
    np.testing.assert_array_equal(engine.jacobian({"x": X}), [STORED["w"].T / 2] * 3)
    by_x_and_t = engine.jacobian({"x": X[:1], "t": np.float32(1)})
    np.testing.assert_array_equal(by_x_and_t, [[1, 3, -1], [2, 4, -2]])


def test_more_sets_than_are_kept_from_several_threads():
    names = "abcdef"
    ports = ", ".join(f"float {name}" for name in names)
    stored = ", ".join(f"float {name} = {{0}}" for name in names)
    engine = tenon.Engine(
        parsed(f"({ports}) => (float y) <{stored}> {{ y = Sum({', '.join(names)}) }}")
    )

    def check(flags):
        given = {name: np.float32(2**i) for i, name in enumerate(names) if flags[i]}
        assert engine.run(given)["y"] == sum(given.values())

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(check, 2 * list(itertools.product([0, 1], repeat=len(names)))))


def test_the_other_interfaces_take_them():
    session = tenon.InferenceSession(parsed(TEMPERED))
    assert [port.name for port in session.get_overridable_initializers()] == ["t", "w"]
    np.testing.assert_array_equal(session.run(None, {"x": X} | OTHER)[0], expected(OTHER))
    prepared = tenon.backend.prepare(onnx.load_from_string(parsed(TEMPERED)))
    np.testing.assert_array_equal(prepared.run([OTHER["t"], X, OTHER["w"]])[0], expected(OTHER))
    np.testing.assert_array_equal(prepared.run([X])[0], expected({}))


@pytest.mark.parametrize(("order", "are_named"), [("txw", False), ("x", False), ("wx", True)])
def test_the_command_finds_them_among_a_tests_files(command, tmp_path, order, are_named):
    saved(tmp_path, TEMPERED)
    (data := tmp_path / "test_data_set_0").mkdir()
    given = {name: (OTHER | {"x": X})[name] for name in order}
    for i, (name, value) in enumerate(given.items()):
        tensor = numpy_helper.from_array(np.asarray(value), name if are_named else None)
        onnx.save_tensor(tensor, data / f"input_{i}.pb")
    onnx.save_tensor(numpy_helper.from_array(expected(given)), data / "output_0.pb")
    assert "1 passed" in command("test", ".").stdout
