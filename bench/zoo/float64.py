"""Turns a model of float32 into one of float64."""

import numpy as np

import onnx
from onnx import numpy_helper


def widened(model: onnx.ModelProto) -> onnx.ModelProto:
    """The same model in float64. Resize's scales stay float32, as the standard has them."""

    def widen_tensor(tensor: onnx.TensorProto) -> None:
        if tensor.data_type == onnx.TensorProto.FLOAT:
            wide = numpy_helper.to_array(tensor).astype(np.float64)
            tensor.CopyFrom(numpy_helper.from_array(wide, tensor.name))

    def widen(graph: onnx.GraphProto) -> None:
        scales = {
            name for node in graph.node if node.op_type == "Resize" for name in node.input[1:]
        }
        for tensor in graph.initializer:
            if tensor.name not in scales:
                widen_tensor(tensor)
        for value in (*graph.input, *graph.output, *graph.value_info):
            if value.type.tensor_type.elem_type == onnx.TensorProto.FLOAT:
                value.type.tensor_type.elem_type = onnx.TensorProto.DOUBLE
        for attribute in (each for node in graph.node for each in node.attribute):
            if attribute.HasField("g"):
                widen(attribute.g)
            if attribute.name == "to" and attribute.i == onnx.TensorProto.FLOAT:
                attribute.i = onnx.TensorProto.DOUBLE
            if attribute.HasField("t"):
                widen_tensor(attribute.t)

    widen(model.graph)
    return model
