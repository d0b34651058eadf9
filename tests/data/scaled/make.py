"""Writes model.onnx: each kind of scale and shift that can follow a layer, on x[n, 2, 5]."""

from pathlib import Path

import numpy as np

import onnx
from onnx import numpy_helper

model = onnx.parser.parse_model("""
<ir_version: 10, opset_import: ["": 21]>
scaled (float[n, 2, 5] x) => (float[n, 4] y) {
  c = Conv(x, filters, filter_bias)
  normal = BatchNormalization(c, gamma, beta, mean, variance)
  r = Relu(normal)
  flat = Flatten(r)
  product = MatMul(flat, first)
  divided = Div(product, divisor)
  shifted = Sub(divided, centre)
  unit = LayerNormalization(shifted, norm_scale, norm_bias)
  doubled = Mul(unit, factor)
  t = Tanh(doubled)
  again = Mul(t, factor)
  g = Gemm<transB = 1>(again, second, second_bias)
  wide = Mul(g, spread)
  y = Add(wide, offset)
}""")
shapes = {
    "filters": (3, 2, 3), "filter_bias": (3,), "gamma": (3,), "beta": (3,), "mean": (3,),
    "variance": (3,), "first": (9, 6), "divisor": (), "centre": (6,), "norm_scale": (6,),
    "norm_bias": (6,), "factor": (), "second": (4, 6), "second_bias": (4,), "spread": (4,),
    "offset": (4,),
}  # fmt: skip
random = np.random.default_rng(0)
for name, shape in shapes.items():
    signs = 1 if name == "variance" else random.choice([-1, 1], shape)
    values = np.asarray(signs * random.uniform(0.3, 1.2, shape), np.float32)
    model.graph.initializer.append(numpy_helper.from_array(values, name))
onnx.save(model, Path(__file__).with_name("model.onnx"))
