"""How NumPy arrays go in and come out."""

import gc
import sys
import tracemalloc

import ml_dtypes
import numpy as np
import pytest

import tenon
from onnx import helper, numpy_helper
from tiny_models import declare, identity, model_of

DTYPES = [*"?bBhHiIlLqQefd", ml_dtypes.bfloat16]
BASE = np.arange(24, dtype=np.float32).reshape(4, 6)


def unaligned(x):
    return np.frombuffer(b"." + x.tobytes(), x.dtype, offset=1).reshape(x.shape)


def field_of_packed_records(x):
    records = np.zeros(x.shape, [("value", x.dtype), ("flag", "u1")])
    records["value"] = x
    return records["value"]


LAYOUTS = {
    "read-only": np.frombuffer(BASE.tobytes(), np.float32),
    "transposed": BASE.T,
    "sliced": BASE[1::2, ::3],
    "reversed": BASE[::-1, ::-1],
    "broadcast": np.broadcast_to(BASE[1], (3, 6)),
    "0-d": np.array(2.5, np.float32),
    "scalar": np.float32(2.5),
    "empty": BASE[:0],
    "unaligned": unaligned(BASE),
    "records": field_of_packed_records(BASE),
    "byte-swapped": BASE.astype(">f4").T,
    "buffer": memoryview(BASE),
}


def negation():
    return tenon.Engine(
        model_of([helper.make_node("Neg", ["x"], ["y"])], [declare("x")], [declare("y")])
    )


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_makes_the_round_trip(dtype):
    x = np.array([[0, 1], [3, 100]]).astype(dtype)
    engine = tenon.Engine(identity(dtype, [2, 2]))
    y = engine.run({"x": x})["y"]
    assert y.dtype == x.dtype == engine.inputs[0].dtype
    assert y.tobytes() == x.tobytes()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_memory_layout_is_read_rightly(layout):
    x = LAYOUTS[layout]
    np.testing.assert_array_equal(negation().run({"x": x})["y"], -np.asarray(x), strict=True)


@pytest.mark.parametrize(
    "x",
    [
        np.ones(2, np.complex64),
        np.array(["a"]),
        np.ones(2, np.longdouble),
        np.ones(2, "M8[s]"),
        np.ones(2, "f4,f4"),
        None,
        [[1], [2, 3]],
        np.ones([1] * 13, np.float32),
    ],
)
def test_what_is_no_tensor_is_refused_by_name(x):
    with pytest.raises(tenon.Error, match='input "x"'):
        negation().run({"x": x})


@pytest.mark.parametrize("order", "CF")
def test_numpy_copies_neither_input_nor_output(order):
    engine, x = negation(), np.ones((1000, 1000), np.float32, order)
    tracemalloc.start()
    y = engine.run({"x": x})["y"]
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < x.nbytes / 100
    assert not y.flags.owndata


@pytest.mark.parametrize("in_context", [False, True])
def test_an_output_is_the_callers_own_even_if_it_is_an_input_or_a_constant(in_context):
    constant = numpy_helper.from_array(BASE, "c")
    nodes = [helper.make_node("Identity", ["x"], ["y"])]
    engine = tenon.Engine(model_of(nodes, [declare("x")], [declare("y"), declare("c")], [constant]))
    runner, x = engine.context() if in_context else engine, BASE.copy()
    first = runner.run({"x": x})
    for array in first.values():
        array[...] = -1
    second = runner.run({"x": x})
    del runner, engine
    gc.collect()
    for name in "yc":
        np.testing.assert_array_equal(second[name], BASE)
        assert (first[name] == -1).all()


def test_results_can_go_into_the_callers_strided_arrays():
    wide = np.zeros((4, 12), np.float32)
    target = wide[:, 1::2]
    assert negation().run({"x": BASE}, {"y": target})["y"] is target
    np.testing.assert_array_equal(target, -BASE)
    assert not wide[:, ::2].any()


def test_an_output_may_overlap_an_input():
    x = np.arange(10_000, dtype=np.float32)
    negation().context().run({"x": x}, {"y": x[::-1]})
    np.testing.assert_array_equal(x, -np.arange(10_000)[::-1])


@pytest.mark.parametrize(
    "target",
    [
        LAYOUTS["read-only"].reshape(4, 6),
        BASE.astype(">f4"),
        BASE.astype("f8"),
        BASE[:2].copy(),
        [],
    ],
)
def test_an_output_array_that_does_not_fit_is_refused(target):
    with pytest.raises(tenon.InputError, match='output "y"'):
        negation().run({"x": BASE}, {"y": target})


def test_runs_leak_no_references():
    engine, x = negation(), BASE.copy()
    before = sys.getrefcount(x)
    dtype_before = sys.getrefcount(x.dtype)
    for _ in range(1000):
        engine.run({"x": x})
        engine.run({"x": x}, {"y": x})
    assert sys.getrefcount(x) == before
    assert abs(sys.getrefcount(x.dtype) - dtype_before) < 100
