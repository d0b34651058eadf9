"""Remakes this folder: a model that checks indices, and then keeps a GPU busy."""

from pathlib import Path

import onnx
from onnx import parser

TEXT = """<ir_version: 8, opset_import: ["" : 17]>
    gather (int64[n] x, int64[m] indices) => (int64[m] y) <int64 axis = {0}> {
        picked = Gather(x, indices)
        totals = CumSum(picked, axis)
        y = CumSum(totals, axis)
    }"""
onnx.save(parser.parse_model(TEXT), Path(__file__).with_name("model.onnx"))
