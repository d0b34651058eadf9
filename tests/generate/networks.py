"""Small models of each kind that compiles to a header, in ONNX's text format."""

import numpy as np
import onnx.parser

from onnx import numpy_helper


def model(text, seed=0, dtype=np.float32, **tensors):
    """A tuple is the shape of seeded weights, and a list holds integers."""
    header = '<ir_version: 10, opset_import: ["": 20, "ai.onnx.ml": 3]> test '
    result = onnx.parser.parse_model(header + text)
    random = np.random.default_rng(seed)
    for name, given in tensors.items():
        if isinstance(given, tuple):
            given = (random.normal(size=given) / np.sqrt(max(given))).astype(dtype)
        result.graph.initializer.append(numpy_helper.from_array(np.array(given), name))
    for node in result.graph.node:
        node.name = node.name or next(filter(None, node.output))
    return result


def dense(seed=0, dtype=np.float32, hidden=37):
    kind = "double" if dtype == np.float64 else "float"
    return model(
        f"""({kind}[n, 9] x) => ({kind}[n, 3] y) {{
          a = Gemm(x, w1, b1)  b = Tanh(a)
          c = Gemm(b, w2, b2)  d = Relu(c)
          e = Gemm(d, w3, b3)  f = Sigmoid(e)
          y = MatMul(f, w4) }}""",
        seed, dtype, w1=(9, hidden), b1=(hidden,), w2=(hidden, 21), b2=(21,), w3=(21, 34),
        b3=(34,), w4=(34, 3),
    )  # fmt: skip


def residual():
    """Its skip connection is cheap to compute again."""
    return model(
        """(float[n, 2] x) => (float[n, 2] y) {
          a = MatMul(x, w1)  skip = Tanh(a)
          b = MatMul(skip, w2)  c = Tanh(b)
          d = MatMul(c, w3)  e = Tanh(d)
          f = MatMul(e, w4)  g = Add(f, skip)
          y = MatMul(g, w5) }""",
        w1=(2, 48), w2=(48, 48), w3=(48, 48), w4=(48, 48), w5=(48, 2),
    )  # fmt: skip


def branched():
    return model(
        """(float[n, 6] x, float[m, 2] z, float[1] dt) => (float[n, 4] y, float[n, 1] total) {
          left, right = Split<axis = 1, num_outputs = 2>(x)
          joined = Concat<axis = 1>(right, z)
          a = Gemm<transB = 1>(joined, w1, b1)  b = MatMul(left, w2)
          gate = Sigmoid(b)  gated = Mul(a, gate)
          normal = LayerNormalization(gated, gamma, beta)
          back = Slice(normal, start, end, one, step)
          scaled = Mul(back, dt)  y = Softmax(scaled)
          total = ReduceL2(gated, one) }""",
        w1=(8, 5), b1=(8,), w2=(3, 8), gamma=(8,), beta=(8,), start=[7], end=[0], one=[1],
        step=[-2],
    )  # fmt: skip


def batch_last():
    return model(
        """(float[5, n] x, float[2, m] z) => (float[2, n] y) {
          a = Gemm(w1, x, b1)  b = Elu(a)  c = MatMul(w2, b)  y = Add(c, z) }""",
        w1=(19, 5), b1=(19, 1), w2=(2, 19),
    )  # fmt: skip


def only_one():
    """It declares a batch, and is invalid for any but 1."""
    return model(
        "(float[n, 6] x) => (float[2, 2] y) { a = Reshape(x, shape)  y = MatMul(a, w) }",
        shape=[2, 3], w=(3, 2),
    )  # fmt: skip


def convolution():
    return model(
        """(float[n, 2, 7, 6] x) => (float[n, 3] y) {
          a = Conv<pads = [1, 0, 2, 1], strides = [2, 1]>(x, w1, b1)  b = Relu(a)
          c = Conv<group = 2, dilations = [1, 2]>(b, w2)
          d = MaxPool<kernel_shape = [2, 2], pads = [1, 0, 0, 1]>(c)
          e = Flatten(d)  y = MatMul(e, w3) }""",
        w1=(4, 2, 3, 3), b1=(4,), w2=(6, 2, 2, 2), w3=(54, 3),
    )  # fmt: skip


def attention():
    return model(
        """(float[n, 3, 4] x) => (float[n, 3, 4] y) {
          q = MatMul(x, wq)  k = MatMul(x, wk)  v = MatMul(x, wv)
          turned = Transpose<perm = [0, 2, 1]>(k)
          scores = MatMul(q, turned)  shares = Softmax(scores)  y = MatMul(shares, v) }""",
        wq=(4, 4), wk=(4, 4), wv=(4, 4),
    )  # fmt: skip


def cell():
    return model(
        """(float[1, n, 3] x, float[1, n, 4] h, float[1, n, 4] c)
            => (float[1, n, 4] h1, float[1, n, 4] c1) {
          all, h1, c1 = LSTM<hidden_size = 4>(x, w, r, b, "", h, c) }""",
        w=(1, 16, 3), r=(1, 16, 4), b=(1, 32),
    )  # fmt: skip


def sequence():
    """Too long to unroll. The first layer's states are all read, and the second's are not."""
    return model(
        """(float[20, n, 2] x) => (float[1, n, 3] y) {
          all = GRU<hidden_size = 3>(x, w1, r1)  states = Squeeze(all, one)
          unused, y = RNN<hidden_size = 3>(states, w2, r2) }""",
        w1=(1, 9, 2), r1=(1, 9, 3), w2=(1, 3, 3), r2=(1, 3, 3), one=[1],
    )  # fmt: skip


def trees():
    return model(
        """(float[n, 3] x) => (float[n, 2] y) {
          y = ai.onnx.ml.TreeEnsembleRegressor<n_targets = 2,
            nodes_treeids = [0, 0, 0, 0, 0, 1, 1, 1], nodes_nodeids = [0, 1, 2, 3, 4, 0, 1, 2],
            nodes_featureids = [0, 2, 0, 0, 0, 1, 0, 0],
            nodes_modes = ["BRANCH_LEQ", "BRANCH_GT", "LEAF", "LEAF", "LEAF", "BRANCH_LT", "LEAF",
                           "LEAF"],
            nodes_values = [0.2, -0.3, 0.0, 0.0, 0.0, 0.5, 0.0, 0.0],
            nodes_truenodeids = [1, 3, 0, 0, 0, 1, 0, 0],
            nodes_falsenodeids = [2, 4, 0, 0, 0, 2, 0, 0],
            target_treeids = [0, 0, 0, 1, 1], target_nodeids = [2, 3, 4, 1, 2],
            target_ids = [0, 1, 0, 1, 0], target_weights = [1.0, 2.0, 4.0, 8.0, 16.0]>(x) }"""
    )


def indexed():
    return model(
        """(float[n, 5] x, int64[n, 2] i) => (float[n, 2, 3] rows, float[n, 4] picked,
            float[n, 5] put, float[n, 5] sums, float[n, 2] top, int64[n, 2] places,
            int64[n, 1] best, int64[n, 2] thirds, bool[n, 5] either, float[n, 5] coarse) {
          rows = Gather(table, i)
          picked = Gather<axis = 1>(x, order)
          own = GatherElements<axis = 1>(x, i)
          put = ScatterElements<axis = 1, reduction = "add">(x, i, own)
          sums = CumSum<reverse = 1>(x, axis)
          top, places = TopK(x, two)
          best = ArgMin<axis = 1>(x)
          scaled = Mul(i, minus_seven)  thirds = Div(scaled, two)
          above = Greater(x, sums)  sign = Cast<to = 9>(put)  either = Xor(above, sign)
          half = Cast<to = 10>(x)  rounded = Cast<to = 1>(half)  coarse = Floor(rounded) }""",
        table=(4, 3), order=[3, -1, 0, 3], axis=np.int64(1), two=[2], minus_seven=[-7],
    )  # fmt: skip


def functions():
    """Every real function, on an argument where it is smooth."""
    anywhere = "Exp Tanh Erf Sin Cos Atan Sinh Cosh Asinh Sigmoid Softplus Softsign Mish Gelu"
    anywhere += " HardSwish HardSigmoid LeakyRelu Elu Selu Relu Abs Neg Ceil Round Sign"
    calls = [f"{name}(x)" for name in anywhere.split()]
    calls += [f"{name}(unit)" for name in ("Log", "Sqrt", "Tan", "Asin", "Acos", "Atanh")]
    calls += ['Gelu<approximate = "tanh">(x)', "Mul(x, unit)", "Pow(unit, x)", "Acosh(large)"]
    calls += ["Mod<fmod = 1>(x, large)", "Max(x, unit)", "Min(x, unit)"]
    names = ", ".join(f"y{i}" for i in range(len(calls)))
    return model(
        f"""(float[n, 1] x) => (float[n, {len(calls)}] y) {{
          unit = Sigmoid(x)  large = Reciprocal(unit)
          {" ".join(f"y{i} = {call}" for i, call in enumerate(calls))}
          y = Concat<axis = 1>({names}) }}"""
    )


def gated():
    """Odd layers, and all that may stand between them."""
    return model(
        """(float[n, 21] x, float[n, 3] z, float[1] dt)
            => (float[n, 10] y, float[n, 1] total, float[n, 38] both) {
          centred = Sub(x, mean)  a = Gemm(centred, w1, b1)
          whole, rest = Split<axis = 1>(a, sizes)
          left, right = Split<axis = 1, num_outputs = 2>(rest)
          gate = Sigmoid(right)  gated = Mul(left, gate)  both = Concat<axis = 1>(gated, right)
          normal = LayerNormalization(whole, gamma, beta)
          b = MatMul(normal, w2)  c = Elu(b)  step = Mul(c, dt)  next = Add(whole, step)
          joined = Concat<axis = 1>(z, next, gated)
          d = Gemm<transB = 1>(joined, w3, b3)  y = Softmax(d)
          squashed = Tanh(next)  total = MatMul(squashed, w4) }""",
        mean=(21,), w1=(21, 70), b1=(70,), sizes=[32, 38], gamma=(32,), beta=(32,), w2=(32, 32),
        w3=(10, 54), b3=(10,), w4=(32, 1),
    )  # fmt: skip


def streamed():
    """Its weights outgrow shared memory, and a layer has more neurons than registers hold."""
    return model(
        """(float[n, 180] x) => (float[n, 12] y) {
          a = Gemm(x, w1, b1)  b = Relu(a)  c = Gemm(b, w2, b2)  d = Gelu(c)
          y = MatMul(d, w3) }""",
        w1=(180, 170), b1=(170,), w2=(170, 40), b2=(40,), w3=(40, 12),
    )  # fmt: skip


def wide_last():
    """A running sum cannot be shared among lanes."""
    return model(
        """(float[1, n] x) => (float[24, n] y) {
          a = Gemm(w1, x, b1)  b = Softplus(a)  c = MatMul(w2, b)  y = CumSum(c, axis) }""",
        w1=(40, 1), b1=(40, 1), w2=(24, 40), axis=np.int64(0),
    )  # fmt: skip


def stacked():
    """Its residual blocks differ only in their weights."""
    blocks = range(6)
    body = " ".join(
        f"a{i} = Gemm(h{i}, w{i}, b{i})  t{i} = Tanh(a{i})  s{i} = Mul(t{i}, scale{i})"
        f"  h{i + 1} = Add(h{i}, s{i})"
        for i in blocks
    )
    shapes = {"w": (36, 36), "b": (36,), "scale": (36,)}
    return model(
        f"(float[n, 9] x) => (float[n, 21] y) {{ h0 = MatMul(x, u) {body} y = MatMul(h6, v) }}",
        u=(9, 36),
        v=(36, 21),
        **{f"{name}{i}": shape for name, shape in shapes.items() for i in blocks},
    )


def by_class_name(*makers):
    return {make.__name__.title().replace("_", ""): make for make in makers}


KINDS = by_class_name(
    dense, residual, branched, batch_last, only_one, convolution, attention, cell, sequence, trees,
    indexed, functions,
)  # fmt: skip
# A GPU runs these on tensor cores.
WIDE_KINDS = by_class_name(gated, streamed, wide_last, stacked)
