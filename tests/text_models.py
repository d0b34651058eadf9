"""Models in ONNX's text form, for the tests of what a model declares."""

import onnx.parser

import onnx

HEADER = '<ir_version: 10, opset_import: ["": 21, "ai.onnx.ml": 4, "own": 1]> g '


def parsed(text):
    """The bytes of a model whose graph, and any functions after it, are `text`."""
    return onnx.parser.parse_model(HEADER + text).SerializeToString()


def saved(folder, text):
    path = folder / "model.onnx"
    path.write_bytes(parsed(text))
    return path


def linear_classifier(labels='"3", "1", "2"'):
    """An operator that picks the class of the largest of three features."""
    return f"""ai.onnx.ml.LinearClassifier <classlabels_strings = [{labels}],
        coefficients = [1., 0., 0., 0., 1., 0., 0., 0., 1.], intercepts = [0., 0., 0.]>"""


CLASSIFIER = f"""(float[n, 3] x) => (string[n] label, seq(map(string, float)) scores) {{
    label, p = {linear_classifier()} (x)
    scores = ai.onnx.ml.ZipMap <classlabels_strings = ["3", "1", "2"]> (p) }}"""

# y = x w / t. The graph lists an optional input before the one that must be given.
TEMPERED = """(float t, float[n, 2] x, float[2, 2] w) => (float[n, 2] y)
    <float t = {2}, float[2, 2] w = {1, 2, 3, 4}> { h = MatMul(x, w) y = Div(h, t) }"""

# y = x w, which swaps the two features and doubles one.
SWAP = """(float[n, 2] x) => (float[n, 2] y) <float[2, 2] w = {0, 1, 2, 0}> { y = MatMul(x, w) }"""

RUNNING_SUM = """(float[2] x, float[2] state) => (float[2] y, float[2] next) {
    next = Add(state, x) y = Neg(next) }"""
