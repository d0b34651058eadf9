"""Remakes this folder: a 4-8-3 network, five samples, and ONNX Runtime's outputs for them."""

from pathlib import Path

import numpy as np
import onnxruntime

import onnx
from onnx import helper, numpy_helper

folder = Path(__file__).parent
random = np.random.default_rng(483)
shapes = {"w1": (8, 4), "b1": (8,), "w2": (3, 8), "b2": (3,)}
graph = helper.make_graph(
    [
        helper.make_node("Gemm", ["x", "w1", "b1"], ["sum"], "layer1", transB=1),
        helper.make_node("Tanh", ["sum"], ["hidden"], "activation"),
        helper.make_node("Gemm", ["hidden", "w2", "b2"], ["y"], "layer2", transB=1),
    ],
    "mlp",
    [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, ["batch", 4])],
    [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, ["batch", 3])],
    [
        numpy_helper.from_array(random.standard_normal(shape, np.float32) / 2, name)
        for name, shape in shapes.items()
    ],
)
model = helper.make_model(
    graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8, producer_name="make.py"
)
helper.set_model_props(model, {"purpose": "test"})
onnx.save(model, folder / "model.onnx")

x = random.standard_normal((5, 4), np.float32)
(y,) = onnxruntime.InferenceSession(folder / "model.onnx").run(None, {"x": x})
x.tofile(folder / "input.f32")
y.tofile(folder / "expected.f32")
(folder / "test_data_set_0").mkdir(exist_ok=True)
onnx.save_tensor(numpy_helper.from_array(x, "x"), folder / "test_data_set_0" / "input_0.pb")
onnx.save_tensor(numpy_helper.from_array(y, "y"), folder / "test_data_set_0" / "output_0.pb")
