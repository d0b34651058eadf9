"""What a per-sample program promises: the same bits, bounded memory, and threads that fork."""

import os
import signal
import subprocess
import sys

import numpy as np
import pytest

import onnx
import tenon
from zoo.dense import DENSE_NETS, dense_net

NETS = {name: (net.widths, net.activation) for name, net in DENSE_NETS.items()} | {
    "odd": ((7, 33, 19, 5), "Elu"),
    "wide-output": ((5, 17, 301), "Gelu"),
    "wide-input": ((1031, 70, 1), "Sigmoid"),
}
each_net = pytest.mark.parametrize("name", NETS)


def net_and_input(name, batch):
    widths, activation = NETS[name]
    x = np.random.default_rng(1).standard_normal((batch, widths[0]), np.float32)
    return dense_net(widths, activation).SerializeToString(), x


def bits(engine, x):
    return engine.run({"x": x})["y"].view(np.uint32)


@each_net
@pytest.mark.parametrize("isa", tenon.available_isas())
def test_bits_do_not_depend_on_batch_position_layout_or_threads(name, isa):
    model, x = net_and_input(name, 3001)
    engine = tenon.Engine(model, threads=1, isa=isa)
    whole = bits(engine, x)
    for size in (1, 2, 3, 7, 8, 9, 16, 31, 33, 64, 100, 257, 1025):
        for start in (0, 5, len(x) - size):
            part = slice(start, start + size)
            np.testing.assert_array_equal(bits(engine, x[part]), whole[part])
    np.testing.assert_array_equal(bits(engine, np.asfortranarray(x)), whole)
    np.testing.assert_array_equal(bits(engine, x[::-3]), whole[::-3])
    for threads in (2, 3):
        np.testing.assert_array_equal(bits(tenon.Engine(model, threads=threads, isa=isa), x), whole)


@each_net
@pytest.mark.parametrize("isa", tenon.available_isas())
def test_each_instruction_set_agrees_with_the_interpreter(name, isa):
    model, x = net_and_input(name, 37)
    expected = tenon.Engine(model, device="reference").run({"x": x})["y"]
    result = tenon.Engine(model, isa=isa).run({"x": x})["y"]
    np.testing.assert_allclose(result, expected, rtol=1e-4, atol=1e-5)


@each_net
@pytest.mark.parametrize("batch", [1, 70])
def test_a_nan_reaches_its_own_sample_and_no_other(name, batch):
    model, x = net_and_input(name, batch)
    x[-1, 2] = np.nan
    y = tenon.Engine(model).run({"x": x})["y"]
    assert np.isnan(y[-1]).all()
    assert np.isfinite(y[:-1]).all()


MEASURE_GROWTH = """
import sys, numpy as np, tenon
from peak_memory import peak_bytes
engine = tenon.Engine(sys.argv[1], threads=2)
x, y = (np.ones((100_000, port.shape[1]), np.float32) for port in engine.inputs + engine.outputs)
engine.run({"x": x[:5000]}, {"y": y[:5000]})
before = peak_bytes()
engine.run({"x": x}, {"y": y})
print(peak_bytes() - before)
"""


@pytest.mark.parametrize("name", ["small", "wide128", "mnist"])
@pytest.mark.bounds_memory
def test_memory_does_not_grow_with_the_batch(name, root, tmp_path):
    onnx.save(dense_net(*NETS[name]), tmp_path / "model.onnx")
    line = [sys.executable, "-c", MEASURE_GROWTH, tmp_path / "model.onnx"]
    # One hidden layer of the whole batch would be 12 MB or more.
    assert int(subprocess.check_output(line, cwd=root / "bench")) < 2e6


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_an_engine_with_threads_works_on_both_sides_of_a_fork():
    model, x = net_and_input("small", 50_000)
    engine = tenon.Engine(model, threads=2)
    before = bits(engine, x)
    child = os.fork()
    if child == 0:
        status = 1
        try:
            signal.alarm(60)
            same = np.array_equal(bits(engine, x), before)
            del engine
            status = 0 if same else 1
        finally:
            os._exit(status)
    np.testing.assert_array_equal(bits(engine, x), before)
    assert os.waitpid(child, 0)[1] == 0


def test_an_engine_does_not_depend_on_its_file_once_loaded(tmp_path):
    model, x = net_and_input("wide128", 9)
    (tmp_path / "model.onnx").write_bytes(model)
    engine = tenon.Engine(tmp_path / "model.onnx")
    (tmp_path / "model.onnx").write_bytes(b"exported again")
    np.testing.assert_array_equal(bits(engine, x), bits(tenon.Engine(model), x))
