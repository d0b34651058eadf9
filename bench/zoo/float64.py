"""Turns a model of float32 into one of float64, or of another float type."""

import numpy as np

import onnx
from onnx import helper, numpy_helper


def widened(model: onnx.ModelProto) -> onnx.ModelProto:
    return in_type(model, np.float64)


def in_type(model: onnx.ModelProto, dtype: type) -> onnx.ModelProto:
    """Resize's scales stay float32, as the standard has them."""
    code = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))

    def convert_tensor(tensor: onnx.TensorProto) -> None:
        if tensor.data_type == onnx.TensorProto.FLOAT:
            values = numpy_helper.to_array(tensor)
            tensor.CopyFrom(numpy_helper.from_array(values.astype(dtype), tensor.name))

    def convert(graph: onnx.GraphProto) -> None:
        scales = {
            name for node in graph.node if node.op_type == "Resize" for name in node.input[1:]
        }
        for tensor in graph.initializer:
            if tensor.name not in scales:
                convert_tensor(tensor)
        for value in (*graph.input, *graph.output, *graph.value_info):
            if value.type.tensor_type.elem_type == onnx.TensorProto.FLOAT:
                value.type.tensor_type.elem_type = code
        for attribute in (each for node in graph.node for each in node.attribute):
            if attribute.HasField("g"):
                convert(attribute.g)
            if attribute.name == "to" and attribute.i == onnx.TensorProto.FLOAT:
                attribute.i = code
            if attribute.HasField("t"):
                convert_tensor(attribute.t)

    convert(model.graph)
    return model
