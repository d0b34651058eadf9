"""The interfaces that Tenon shares with other libraries, and the generator from Python."""

import numpy as np
import onnxruntime
import pytest

import onnx
import tenon
import tenon.backend
from onnx import helper
from tiny_models import identity, sum_and_difference, two_unknown_operators

A, B = np.full((3, 2), 5, np.float32), np.ones((3, 2), np.float32)


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def test_a_dlpack_tensor_is_read_and_written_in_place():
    x, y = np.arange(12, dtype=np.int16).reshape(3, 4).T, np.zeros((4, 6), np.int16)
    x.flags.writeable = False
    engine = tenon.Engine(identity(np.int16))
    engine.run({"x": OnlyDLPack(x)}, {"y": OnlyDLPack(y[:, ::2])})
    assert (y[:, ::2].tolist(), y[:, 1::2].any()) == (x.tolist(), False)
    with pytest.raises(tenon.InputError, match="read-only"):
        engine.run({"x": y[:, ::2]}, {"y": OnlyDLPack(x)})


def test_results_never_go_into_a_copy_that_a_library_hands_over():
    class Copying(OnlyDLPack):
        def __init__(self, array):
            self.__dlpack_device__, self.array = array.__dlpack_device__, array

        def __dlpack__(self, *, copy=None, **request):
            if copy is False:
                raise BufferError("it has to be copied")
            return self.array.copy().__dlpack__(**request)

    engine = tenon.Engine(identity())
    np.testing.assert_array_equal(engine.run({"x": Copying(A)})["y"], A)
    with pytest.raises(tenon.InputError, match="has to be copied"):
        engine.run({"x": A}, {"y": Copying(B)})


@pytest.mark.full
def test_a_pytorch_tensor_is_shared_without_a_call_of_its_methods(monkeypatch):
    torch = pytest.importorskip("torch", minversion="2.11")
    engine = tenon.Engine(identity())
    x, y = torch.arange(24.0).reshape(4, 6)[1:, 2::2].T, torch.zeros(2, 6)
    for refused in (x.clone().requires_grad_(), x.to_sparse(), x.to("meta")):
        with pytest.raises(tenon.InputError, match="DLPack"):
            engine.run({"x": refused})

    monkeypatch.setattr(torch.Tensor, "__dlpack__", None)
    engine.run({"x": x}, {"y": y[:, 1::2]})
    assert (y[:, 1::2].tolist(), bool(y[:, ::2].any())) == (x.tolist(), False)
    assert x._use_count() == 1
    with pytest.raises(tenon.InputError, match="overlap"):
        engine.run({"x": x}, {"y": y[:, :1].expand(2, 3)})


def test_a_session_answers_as_onnx_runtimes_does(mlp):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 3
    ours, theirs = (
        library.InferenceSession(mlp / "model.onnx", options, providers=["CPUExecutionProvider"])
        for library in (tenon, onnxruntime)
    )
    for ports in ("get_inputs", "get_outputs"):
        described = [(port.name, port.type, port.shape) for port in getattr(theirs, ports)()]
        assert getattr(ours, ports)() == described
    assert ours.get_modelmeta().graph_name == theirs.get_modelmeta().graph_name
    assert ours.get_providers() == theirs.get_providers()
    assert "3 threads" in ours.engine.device
    feeds = {"x": np.fromfile(mlp / "input.f32", np.float32).reshape(-1, 4)}
    np.testing.assert_allclose(ours.run(None, feeds), theirs.run(None, feeds), atol=1e-6)


def test_a_session_gives_the_named_outputs_and_refuses_what_it_lacks():
    session = tenon.InferenceSession(sum_and_difference())
    assert [y.max() for y in session.run(["gap", "sum"], {"a": A, "b": B})] == [4, 6]
    with pytest.raises(tenon.InputError, match="no output 'product'"):
        session.run(["product"], {"a": A, "b": B})
    with pytest.warns(UserWarning, match="OpenVINO"):
        tenon.InferenceSession(sum_and_difference(), providers=["OpenVINOExecutionProvider"])


def test_the_backend_runs_a_model_and_a_node():
    model = onnx.load_from_string(sum_and_difference())
    results = tenon.backend.prepare(model).run([A, B])
    assert (results[0].max(), results["gap"].max()) == (6, 4)
    assert tenon.backend.run_model(model, {"b": A, "a": B}).gap.max() == -4
    node = helper.make_node("Clip", ["x", "", "high"], ["y"])
    assert tenon.backend.run_node(node, [A, np.float32(2)])[0].max() == 2
    with pytest.raises(tenon.InputError, match="got 1 inputs"):
        tenon.backend.run_model(model, A)


def test_the_backend_says_what_it_supports():
    assert tenon.backend.supports_device("CPU")
    assert not tenon.backend.supports_device("CUDA:99")
    assert not tenon.backend.is_compatible(onnx.load_from_string(two_unknown_operators()))


def test_compile_writes_what_the_command_does(command, mlp, tmp_path):
    command("compile", mlp / "model.onnx", "--output-dir", "theirs", "--target", "cpp")
    made = tenon.compile(mlp / "model.onnx", tmp_path / "ours", target="cpp")
    assert (made.inputs, made.outputs, made.parameters) == (4, 3, 67)
    for name in ("Net.hpp", "weights.safetensors"):
        assert (tmp_path / "ours" / name).read_bytes() == (tmp_path / "theirs" / name).read_bytes()
    with pytest.raises(tenon.InputError, match="level"):
        tenon.compile(mlp / "model.onnx", tmp_path / "none", workspace_level=9)
    assert not (tmp_path / "none").exists()
