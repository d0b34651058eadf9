"""The names of classes, overridden initializers, and outputs that overlap inputs."""

from ctypes import byref, c_char_p, c_int64, c_size_t

import numpy as np
import pytest

from c_library import Port, RefusalError, Tensor, call, library, load, make, options_of, tensors
from text_models import CLASSIFIER, RUNNING_SUM, SWAP, TEMPERED, parsed
from tiny_models import sum_and_difference

RUNS = ["engine_run", "engine_run_samples"]
# The batch is sliced, and a kernel writes the output while the input is still needed.
STEPS = """(float[n, 2] x) => (float[n, 2] y) <int64 axis = {1}, int64[2] order = {1, 0}> {
    a = CumSum(x, axis) b = Gather <axis = 1> (x, order) y = Add(a, b) }"""
MODELS = {
    "fused": (SWAP, lambda x: x[..., ::-1] * [2, 1]),
    "steps": (STEPS, lambda x: x.cumsum(-1) + x[..., ::-1]),
}
# Inputs and outputs, within memory[samples + 1, 4].
PLACES = {
    "the same": lambda m: (m[1:, :2], m[1:, :2]),
    "a sample on": lambda m: (m[:-1, :2], m[1:, :2]),
    "reversed": lambda m: (m[1:, :2], m[:0:-1, :2]),
    "a feature on": lambda m: (m[1:, :2], m[1:, 1:3]),
    "across records": lambda m: (m[1:, :2], m.ravel()[3:-1].reshape(-1, 4)[:, :2]),
    "other fields": lambda m: (m[1:, :2], m[1:, 2:]),
    "one for all": lambda m: (np.broadcast_to(m[1, :2], m[1:, :2].shape), m[1:, :2]),
}


@pytest.mark.parametrize("run", RUNS)
def test_a_label_is_a_number_whose_name_can_be_asked(run):
    engine, port, name = load(parsed(CLASSIFIER)), Port(), c_char_p()
    call("engine_output", engine, c_size_t(0), byref(port))
    assert (port.type, library.tenon_engine_class_count(engine, c_size_t(0))) == (7, 3)
    x, labels = np.float32([[0, 0, 1], [1, 0, 0]]), np.empty(2, np.int64)
    scores = np.empty_like(x)
    call(run, engine, *tensors(x), *tensors(labels, scores))
    for number, expected in zip(labels, [b"2", b"3"], strict=True):
        call("engine_class_name", engine, c_size_t(0), c_int64(number), byref(name))
        assert name.value == expected
    with pytest.raises(RefusalError, match='output "label" has no class 3'):
        call("engine_class_name", engine, c_size_t(0), c_int64(3), byref(name))


@pytest.mark.parametrize("run", RUNS)
def test_an_initializer_is_overridden_by_an_option(run):
    engine = load(parsed(TEMPERED), options_of(override="t"))
    x, y = np.eye(2, dtype=np.float32), np.empty((2, 2), np.float32)
    t = np.array(0.5, np.float32)
    call(run, engine, *tensors(x, t), *tensors(y))
    assert y.tolist() == [[2, 4], [6, 8]]


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(("run", "dtype"), [(RUNS[0], "f4"), (RUNS[1], "f4"), (RUNS[1], "f8")])
def test_outputs_may_overlap_inputs(model, run, dtype):
    text, function = MODELS[model]
    engine = load(parsed(text), options_of(threads=2))
    for samples in (1, 5, 70_000):
        for name, place in PLACES.items():
            memory = np.arange(4 * samples + 4, dtype=dtype).reshape(-1, 4)
            x, y = place(memory)
            expected, apart = function(x), place(memory.copy())[1]
            # A call that repeats the last one's shapes takes a shorter way.
            call(run, engine, *tensors(x), *tensors(apart))
            call(run, engine, *tensors(x), *tensors(y))
            np.testing.assert_array_equal(y, expected, name)


def test_rows_of_samples_may_overlap_later_rows():
    memory = np.arange(4 * 50 * 2, dtype=np.float32).reshape(4, 50, 2)
    x, y = memory[:-1, :40], memory[1:, :40]
    expected = MODELS["fused"][1](x)
    call("engine_run_samples", load(parsed(SWAP)), *tensors(x), *tensors(y))
    np.testing.assert_array_equal(y, expected)


def test_each_output_may_replace_another_input_but_not_share_a_buffer():
    engine, a, b = load(sum_and_difference()), np.float32([[5, 7]]), np.float32([[1, 2]])
    call("engine_run", engine, *tensors(a, b), *tensors(b, a))
    assert (b.tolist(), a.tolist()) == ([[6, 9]], [[4, 5]])
    with pytest.raises(RefusalError, match='"sum" and "gap" are given the same buffer'):
        call("engine_run", engine, *tensors(a, b), *tensors(a, a))
    memory = np.zeros((1, 3), np.float32)
    with pytest.raises(RefusalError, match="or overlapping ones"):
        call("engine_run", engine, *tensors(a, b), *tensors(memory[:, :2], memory[:, 1:]))


@pytest.mark.parametrize("run", RUNS)
def test_an_option_adds_a_derivative(run):
    engine = load(parsed(SWAP), options_of(derive="jacobian:x"))
    x, y, slopes = (np.ones(shape, np.float32) for shape in [(3, 2), (3, 2), (3, 2, 2)])
    call(run, engine, *tensors(x), *tensors(y, slopes))
    assert slopes.tolist() == [[[0, 2], [1, 0]]] * 3


def test_a_context_keeps_a_bound_output():
    library.tenon_none.restype = Tensor
    context, none = make("context_create", load(parsed(RUNNING_SUM))), library.tenon_none()
    call("context_bind", context, b"next", b"state")
    x, y = np.float32([1, 2]), np.empty(2, np.float32)
    with pytest.raises(RefusalError, match="a bound input needs a value on the first run"):
        call("context_run", context, *tensors(x, none), *tensors(y, none))
    for state in (10 * x, none, none):
        call("context_run", context, *tensors(x, state), *tensors(y, none))
    assert y.tolist() == [-13, -26]
    with pytest.raises(RefusalError, match="did not grow in the last run"):
        call("context_drop_last", context, c_int64(1))
