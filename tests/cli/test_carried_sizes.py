"""Exporters carry the batch through int32 or float32, and the samples are still independent."""

import pytest

import onnx
from onnx import TensorProto, parser

TEXT = """<ir_version: 8, opset_import: ["" : 17]>
    carried (float[n, 3] x) => (float[n, 3] y) {{
        shape = Shape(x)
        narrow = Cast <to = {type}> (shape)
        wide = Cast <to = 7> (narrow)
        same = Reshape(x, wide)
        y = Tanh(same)
    }}"""


@pytest.mark.parametrize("carrier", [TensorProto.INT32, TensorProto.FLOAT])
def test_such_a_model_is_a_header_and_takes_its_batch_in_slices(command, tmp_path, carrier):
    onnx.save(parser.parse_model(TEXT.format(type=carrier)), tmp_path / "model.onnx")
    command("validate", "model.onnx", "--target", "cpp")
    assert "streams them" in command("inspect", "model.onnx").stdout
