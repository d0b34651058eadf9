"""tenon.onnxruntime, pickles, and the memory that an Engine gives back."""

import json
import multiprocessing
import pickle
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import onnx
import tenon
import tenon.onnxruntime as ort
from text_models import CLASSIFIER, RUNNING_SUM, SWAP, TEMPERED, parsed, saved

X = np.float32([[1, 2], [3, 4]])
Y = [[4, 1], [8, 3]]
ENDLESS = """(float x) => (float y) { y = Loop("", "", x) <
    body = b (int64 i, bool c, float s) => (bool d, float t) { t = Abs(s) d = Equal(t, t) }> }"""


def test_install_stands_in_for_the_package(tmp_path):
    program = f"""
import importlib.util, tenon.onnxruntime
tenon.onnxruntime.install()
import onnxruntime
from onnxruntime import GraphOptimizationLevel, InferenceSession, SessionOptions
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument, NoSuchFile
assert InferenceSession is tenon.InferenceSession and importlib.util.find_spec("onnxruntime")
assert onnxruntime.capi.onnxruntime_pybind11_state.Fail
options = SessionOptions()
options.graph_optimization_level = GraphOptimizationLevel.ORT_ENABLE_ALL
session = InferenceSession({str(saved(tmp_path, SWAP))!r}, options, ["CPUExecutionProvider"])
print(session.run(None, {{"x": [[1, 2], [3, 4]]}})[0].tolist())
for work, error in ((lambda: session.run(None, {{"x": [1]}}), InvalidArgument),
                    (lambda: session.run(None, {{}}), ValueError),
                    (lambda: InferenceSession("missing.onnx"), NoSuchFile)):
    try:
        work()
    except error:
        print("caught")
"""
    printed = subprocess.check_output([sys.executable, "-c", program], text=True).splitlines()
    assert (json.loads(printed[0]), printed[1:]) == (Y, ["caught"] * 3)


@pytest.mark.parametrize("name", ["GraphOptimizationLevel", "ExecutionMode", "ExecutionOrder"])
def test_the_enums_have_onnx_runtimes_values(name):
    theirs = {key: int(value) for key, value in getattr(onnxruntime, name).__members__.items()}
    assert theirs == dict(getattr(ort, name).__members__)


@pytest.mark.parametrize(
    "text",
    [
        CLASSIFIER,
        TEMPERED,
        """(seq(string[]) s, optional(double[n]) o) => (seq(string[]) t, optional(double[n]) p) {
            t = Identity(s) p = Identity(o) }""",
        """(map(string, float) m) => (float[1, 1] y) {
            y = ai.onnx.ml.DictVectorizer <string_vocabulary = ["a"]> (m) }""",
    ],
    ids=range(4),
)
def test_ports_are_described_as_onnx_runtime_does(text):
    sessions = [module.InferenceSession(parsed(text)) for module in (ort, onnxruntime)]
    for method in ("get_inputs", "get_outputs", "get_overridable_initializers"):
        ours, theirs = (
            [(port.name, port.type, port.shape) for port in getattr(each, method)()]
            for each in sessions
        )
        assert sorted(ours) == sorted(theirs)


def test_the_first_provider_that_works_is_taken_with_a_warning():
    providers = ["TensorrtExecutionProvider", ("CUDAExecutionProvider", {"device_id": 99})]
    with pytest.warns(UserWarning, match="is passed over") as caught:
        session = ort.InferenceSession(parsed(SWAP), providers=providers)
    assert len(caught) == 2
    assert session.get_providers() == ["CPUExecutionProvider"] == ort.get_available_providers()[-1:]
    options = ort.SessionOptions()
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    with pytest.raises(tenon.Error, match="CUDA"):
        ort.InferenceSession(parsed(SWAP), options, providers[1:])


def test_free_dimensions_are_fixed_by_name_and_by_denotation():
    model = onnx.load_from_string(parsed("(float[n, m, k] x) => (y) { y = Neg(x) }"))
    model.graph.input[0].type.tensor_type.shape.dim[1].denotation = "DATA_TIME"
    options = ort.SessionOptions()
    options.add_free_dimension_override_by_name("n", 2)
    options.add_free_dimension_override_by_name("absent", 2)
    options.add_free_dimension_override_by_denotation("data_time", 3)
    assert ort.InferenceSession(model.SerializeToString(), options).get_inputs()[0].shape == [
        2,
        3,
        "k",
    ]


def test_an_option_that_would_change_a_result_is_refused():
    options = ort.SessionOptions()
    options.add_session_config_entry("session.intra_op.allow_spinning", "1")
    with pytest.raises(tenon.UnsupportedError, match="set_denormal_as_zero"):
        options.add_session_config_entry("session.set_denormal_as_zero", "1")
    with pytest.raises(tenon.UnsupportedError, match="add_initializer"):
        options.add_initializer("w", ort.OrtValue.ortvalue_from_numpy(X))
    with pytest.raises(AttributeError):
        options.intra_op_threads = 2


def test_terminate_ends_a_run_on_another_thread():
    session = ort.InferenceSession(parsed(ENDLESS), limits={"loop_trips": 2**60})
    options, ended, messages = ort.RunOptions(), threading.Event(), []
    session.run_async(
        None,
        {"x": np.float32(1)},
        lambda *told: (messages.append(told[2]), ended.set()),
        None,
        options,
    )
    assert not ended.wait(0.3)
    options.terminate = True
    assert ended.wait(60)
    assert "the run was stopped" in messages[0]
    with pytest.raises(tenon.Error, match="stopped"):
        ort.InferenceSession(parsed(SWAP)).run(None, {"x": X}, options)


@pytest.mark.parametrize("has_buffers", [(), ("y",), ("y", "next")])
def test_a_binding_writes_into_the_callers_buffers(has_buffers):
    session = ort.InferenceSession(parsed(RUNNING_SUM))
    binding, buffers = session.io_binding(), {name: np.zeros(2, np.float32) for name in has_buffers}
    state = ort.OrtValue.ortvalue_from_shape_and_type([2], np.float32)
    state.update_inplace(X[1])
    binding.bind_input("x", "cpu", 0, onnx.TensorProto.FLOAT, [2], X.ctypes.data)
    binding.bind_ortvalue_input("state", state)
    for name in ("next", "y"):
        place = ("cpu", 0, np.float32, [2], buffers[name].ctypes.data) if name in buffers else ()
        binding.bind_output(name, *place)
    session.run_with_iobinding(binding)
    expected = {"next": [4, 6], "y": [-4, -6]}
    assert [y.tolist() for y in binding.copy_outputs_to_cpu()] == list(expected.values())
    assert all(buffer.tolist() == expected[name] for name, buffer in buffers.items())


def test_values_stay_on_a_gpu(gpu):
    session = ort.InferenceSession(parsed(SWAP), providers=["CUDAExecutionProvider"])
    x, y = (ort.OrtValue.ortvalue_from_numpy(X, gpu) for _ in range(2))
    binding = session.io_binding()
    binding.bind_input("x", gpu, 0, np.float32, x.shape(), x.data_ptr())
    binding.bind_ortvalue_output("y", y)
    session.run_with_iobinding(binding)
    assert (y.device_name(), y.numpy().tolist()) == (gpu, Y)
    assert session.run(None, {"x": x})[0].tolist() == Y


def test_profiling_writes_a_trace(tmp_path):
    options = ort.SessionOptions(enable_profiling=True, profile_file_prefix=str(tmp_path / "run"))
    session = ort.InferenceSession(parsed(SWAP), options)
    session.run(None, {"x": X})
    assert json.loads(Path(session.end_profiling()).read_text())["traceEvents"]


def test_a_pickle_keeps_the_model_and_its_options(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    engine = tenon.Engine(saved(tmp_path, SWAP).name, dims={"n": 2}, derive=["gradient:x"])
    monkeypatch.chdir(tmp_path.parent)
    copy = pickle.loads(pickle.dumps(engine))
    assert (copy.inputs, copy.outputs) == (engine.inputs, engine.outputs)
    session = ort.InferenceSession(parsed(SWAP))
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.apply(session.run, (None, {"x": X}))[0].tolist() == Y


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * 4096


@pytest.mark.bounds_memory
def test_an_engine_gives_back_the_memory_of_a_rare_large_call():
    engine = tenon.Engine(
        parsed("(float[n, 2] x) => (y) { t = Transpose(x) p = MatMul(x, t) y = ReduceMax(p) }")
    )
    small, large = ({"x": np.ones((n, 2), np.float32)} for n in (10, 6000))
    engine.run(small)
    before = resident_bytes()
    engine.run(large)
    assert resident_bytes() - before < 30e6
    engine.run(large)
    assert resident_bytes() - before > 100e6, "a size that comes again keeps its memory"
    for _ in range(8):
        engine.run(small)
    assert resident_bytes() - before < 30e6
