"""Writes model.onnx: transposed convolutions whose kernels are no multiple of their strides."""

from pathlib import Path

import numpy as np

import onnx
from onnx import numpy_helper

model = onnx.parser.parse_model("""
<ir_version: 10, opset_import: ["": 21]>
transposed (float[n, 4, 3, 2] x) => (float[n, 2, 13, 6] y) {
  wide = ConvTranspose<strides = [2, 1], group = 2>(x, first, first_bias)
  t = Tanh(wide)
  y = ConvTranspose<strides = [2, 3], dilations = [1, 2], pads = [0, 2, 0, 1]>(t, second)
}""")
shapes = {"first": (4, 3, 3, 2), "first_bias": (6,), "second": (6, 2, 1, 2)}
random = np.random.default_rng(0)
for name, shape in shapes.items():
    values = random.normal(size=shape).astype(np.float32)
    model.graph.initializer.append(numpy_helper.from_array(values, name))
onnx.save(model, Path(__file__).with_name("model.onnx"))
