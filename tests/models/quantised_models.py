"""Whole models as ONNX Runtime's tools quantise them, and how near a result must be to its own."""

import numpy as np
from onnx.reference import ReferenceEvaluator
from onnxruntime.quantization import QuantFormat, QuantType

import onnx
import peers
import zoo
from zoo import quantised
from zoo.graph import Features, Graph

CNN_FORMS = {
    "qdq": {},
    "signed-qdq": {"activation_type": QuantType.QInt8},
    "qoperator": {"quant_format": QuantFormat.QOperator},
}
MINILM_FORMS = ["int8", *quantised.NARROWINGS]


def small_cnn():
    graph = Graph("cnn", opset=17)
    x = graph.activate(
        graph.conv(Features(graph.input("x", ["n", 3, 20, 20]), 3), 24, 3, stride=2), "Relu"
    )
    x = graph.max_pool(x, 2, 2, gain=2)
    y = graph.activate(graph.conv(x, 24, 3), "SiLU")
    x = graph.concat(graph.add(x, y), graph.activate(graph.conv(y, 9, 1), "LeakyRelu"))
    pooled = graph.node("Flatten", graph.node("GlobalAveragePool", x.name))
    graph.output(graph.node("Gemm", pooled, *graph.parameters([33, 40], 33, 40)), "y", ["n", 40])
    return graph.model()


def cnn_case(form, folder):
    """The quantised model, its feeds and its float32 original."""
    original = small_cnn()
    content, feeds = original.SerializeToString(), zoo.random_feeds(original, n=4)
    # With a full range, ONNX Runtime's own sums saturate on a processor that has no VNNI.
    quantised.write_static(
        original, [feeds], folder / "cnn.onnx", reduce_range=True, **CNN_FORMS[form]
    )
    return (folder / "cnn.onnx").read_bytes(), feeds, content


def minilm_case(form):
    return quantised.minilm_as(form).read_bytes(), zoo.minilm_feeds(24, batch=2), zoo.minilm()


def assert_agrees(results, model, feeds, original):
    (expected,), (unrounded,) = (
        peers.open_ort(each, 1, is_exact=True)(feeds) for each in (model, original)
    )
    quantised.check_rounding(*results.values(), expected, unrounded)


def assert_agrees_but_for_rounded_activations(results, model, feeds):
    """A float16 model rounds each node's result, as ONNX's reference does. ONNX Runtime's CPU
    rounds none, and a GPU those between its kernels. So a GPU must lie between the two."""
    (result,), (expected,) = results.values(), peers.open_ort(model, 1)(feeds)
    with np.errstate(over="ignore"):  # Masked scores become infinite.
        (defined,) = ReferenceEvaluator(onnx.load_from_string(model)).run(None, feeds)
    assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
    assert np.linalg.norm(result - expected) <= np.linalg.norm(defined - expected)
