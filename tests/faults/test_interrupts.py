"""Ctrl-C ends work that would otherwise go on for hours, and leaves everything usable."""

import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest

import tenon
from onnx import helper, numpy_helper
from tiny_models import declare, model_of


def long_loop():
    """Turns x[256, 256] as many times as its input `trips` says."""
    nodes = [
        helper.make_node("MatMul", ["state", "turn"], ["next"]),
        helper.make_node("Identity", ["went_on"], ["goes_on"]),
    ]
    inputs = [declare("trip", np.int64, []), declare("went_on", bool, []), declare("state")]
    body = helper.make_graph(nodes, "body", inputs, [declare("goes_on", bool, []), declare("next")])
    return model_of(
        [helper.make_node("Loop", ["trips", "", "x"], ["y"], body=body)],
        [declare("x", shape=[256, 256]), declare("trips", np.int64, [])],
        [declare("y")],
        [numpy_helper.from_array(np.eye(256, dtype="f")[::-1], "turn")],
    )


X = np.arange(256 * 256, dtype="f").reshape(256, 256)
FOR_LONG = {"x": X, "trips": np.array(900_000)}


@pytest.fixture
def interrupt_soon():
    """Sends this process a signal, from another thread."""
    timer = threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT))
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield timer.start
    timer.cancel()
    signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("in_context", [False, True])
def test_python_raises_keyboard_interrupt_and_carries_on(interrupt_soon, threads, in_context):
    engine = tenon.Engine(long_loop(), threads=threads, timeout=60)
    runner = engine.context() if in_context else engine
    with pytest.raises(KeyboardInterrupt) as caught:
        interrupt_soon()
        runner.run(FOR_LONG)
    assert caught.value.__context__ is None, "the run went on to its time limit"
    np.testing.assert_array_equal(runner.run({"x": X, "trips": np.array(21)})["y"], X[:, ::-1])


def test_a_handler_that_returns_lets_the_run_go_on(interrupt_soon):
    engine, handled = tenon.Engine(long_loop(), threads=1, timeout=1), []
    short = {"x": X, "trips": np.array(1)}
    signal.signal(signal.SIGINT, lambda *_: handled.append(engine.run(short)["y"]))
    interrupt_soon()
    with pytest.raises(tenon.Error, match="time limit"):
        engine.run(FOR_LONG)
    np.testing.assert_array_equal(handled, [X[:, ::-1]])


def interrupted(line, is_under_way, folder, **settings):
    """Signals the command and its children, as a terminal does, and returns what it printed."""
    with subprocess.Popen(
        ["tenon", *map(str, line)],
        cwd=folder,
        env=os.environ | settings,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        stderr=subprocess.PIPE,
    ) as process:
        try:
            while process.poll() is None and not is_under_way(process.pid):
                time.sleep(0.01)
            os.killpg(process.pid, signal.SIGINT)
            errors = process.communicate(timeout=60)[1]
        finally:
            process.kill()
    # By the signal itself, which is how a shell knows to stop its script.
    assert process.returncode == -signal.SIGINT, errors
    return errors


@pytest.mark.skipif(sys.platform != "linux", reason="watches /proc")
def test_the_command_stops_and_leaves_the_old_output_and_a_sound_cache(command, tmp_path):
    (tmp_path / "model.onnx").write_bytes(long_loop())
    for name, value in FOR_LONG.items():
        np.save(tmp_path / name, value)
    (tmp_path / "y.npy").write_text("old")
    before = set(tmp_path.iterdir())

    def has_run_a_while(pid):
        with open(f"/proc/{pid}/stat") as status:
            return int(status.read().split()[13]) > 20

    line = "run model.onnx --input x=x.npy --input trips=trips.npy --output y.npy --cache-dir cache"
    assert interrupted(line.split(), has_run_a_while, tmp_path) == b""
    assert (tmp_path / "y.npy").read_text() == "old"
    assert set(tmp_path.iterdir()) - before <= {tmp_path / "cache"}
    command("cache", "verify", "--cache-dir", "cache")


# Python's own handler can lose a signal that comes while the file is being closed.
SLOW_COMPILER = """
import signal, time
if callable(signal.getsignal(signal.SIGINT)):
    signal.signal(signal.SIGINT, signal.SIG_DFL)
open("started", "w").close()
time.sleep(600)
"""


def test_a_compile_that_is_verifying_leaves_nothing(mlp, tmp_path):
    compiler, scratch = tmp_path / "slow-compiler", tmp_path / "scratch"
    compiler.write_text(f"#!{sys.executable}\n{SLOW_COMPILER}")
    compiler.chmod(0o755)
    scratch.mkdir()
    line = ["compile", mlp / "model.onnx", "--output-dir", "net", "--verify"]
    settings = {"CXX": str(compiler), "TMPDIR": str(scratch)}
    interrupted(line, lambda _: (tmp_path / "started").exists(), tmp_path, **settings)
    assert list(scratch.iterdir()) == []
    assert not (tmp_path / "net").exists()
