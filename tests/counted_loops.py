"""Graphs from x[n, 40, 3] with a Loop or a Scan over its 40 levels, in ONNX's text form."""

import numpy as np

CONSTANTS = """<int64 forty = {40}, int64 many = {1000000000000}, int64 zero = {0}, int64 one = {1},
    int64[1] first = {0}, int64[1] second = {1}, int64[1] ones = {1}, int64[2] corner = {1, 1},
    bool yes = {1}, float half = {0.5}, float[3, 3] w = {0.1, 0.5, -0.3, 0.2, -0.4, 0.6, 0.7,
      0.1, 0.2}>"""
STEP = "p = MatMul(h, w) q = Add(p, level) next = Tanh(q)"


def graph(outputs, nodes):
    start = "start = Gather <axis = 1> (x, zero)"
    return f"(float[n, 40, 3] x) => ({outputs}) {CONSTANTS} {{ {start} {nodes} }}"


COUNTED = {
    "Stacked": graph(
        "float[n, 3] last, float[n, 40, 3] y",
        f"""last, all = Loop(forty, yes, start) <body = b (int64 i, bool c, float[n, 3] h)
          => (bool d, float[n, 3] next, float[n, 3] out) {{
          d = Identity(c) level = Gather <axis = 1> (x, i) {STEP} out = Mul(next, h) }}>
        y = Transpose <perm = [1, 0, 2]> (all)""",
    ),
    "Counter": graph(
        "float[n, 3] y",
        f"""k, y = Loop(many, yes, zero, start) <body = b (int64 i, bool c, int64 j, float[n, 3] h)
          => (bool d, int64 after, float[n, 3] next) {{
          after = Add(j, one) d = Less(after, forty) level = Gather <axis = 1> (x, j) {STEP} }}>""",
    ),
    "Updated": graph(
        "float[n, 40, 3] y",
        f"""last, y = Loop(forty, "", start, x) <body = b (int64 i, bool c, float[n, 3] h,
          float[n, 40, 3] all)
          => (bool d, float[n, 3] next, float[n, 40, 3] changed) {{
          d = Identity(c) level = Gather <axis = 1> (all, i) {STEP}
          turned = Transpose <perm = [1, 0, 2]> (all) row = Unsqueeze(next, first)
          place = Reshape(i, corner) put = ScatterND(turned, place, row)
          changed = Transpose <perm = [1, 0, 2]> (put) }}>""",
    ),
    "Backwards": graph(
        "float[n, 3] last, float[n, 3, 40] y",
        f"""last, y = Scan(start, x) <num_scan_inputs = 1, scan_input_axes = [1],
          scan_input_directions = [1], scan_output_axes = [-1], scan_output_directions = [1],
          body = b (float[n, 3] h, float[n, 3] level) => (float[n, 3] next, float[n, 3] out) {{
          {STEP} out = Identity(next) }}>""",
    ),
    "Distances": graph(
        "float[n, 40] y",
        """same, y = Scan(start, x) <num_scan_inputs = 1, scan_input_axes = [1],
          scan_output_axes = [1],
          body = b (float[n, 3] h, float[n, 3] level) => (float[n, 3] next, float[n] out) {
          next = Identity(h) d = Sub(level, h) out = ReduceSumSquare <keepdims = 0> (d, second)
            }>""",
    ),
    "Nested": graph(
        "float[n, 3] y",
        f"""y = Scan(start, x) <num_scan_inputs = 1, scan_input_axes = [1],
          body = b (float[n, 3] outer, float[n, 3] level) => (float[n, 3] settled) {{
          settled = Loop(forty, "", outer) <body = inner (int64 i, bool c, float[n, 3] h)
            => (bool d, float[n, 3] next) {{ d = Identity(c) {STEP} }}> }}>""",
    ),
    "Sliced": graph(
        "float[n, 3] y",
        f"""y = Loop(forty, "", start) <body = b (int64 i, bool c, float[n, 3] h) => (bool d,
          float[n, 3] next) {{
          d = Identity(c) from = Reshape(i, ones) to = Add(from, ones) part = Slice(x, from, to,
            second)
          level = Squeeze(part, second) {STEP} }}>""",
    ),
}

UNCOUNTED = {
    "Converging": graph(
        "float[n, 3] y",
        """y = Loop(many, yes, start) <body = b (int64 i, bool c, float[n, 3] h) => (bool d,
          float[n, 3] next) {
          next = Mul(h, half) size = ReduceL1 <keepdims = 0> (next) d = Greater(size, half) }>""",
    ),
}


def feeds_for(batch):
    return {"x": np.random.default_rng(batch).standard_normal((batch, 40, 3), np.float32)}
