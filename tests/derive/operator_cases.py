"""A small float64 graph for each differentiable operator, or each path through one."""

import numpy as np

import onnx
from onnx import helper, numpy_helper
from text_models import parsed

RANDOM = np.random.default_rng(0)


def weights(*shape):
    return RANDOM.standard_normal(shape)


def case(nodes, shape=(3, 4), **stored):
    """From x[n, ...] to y. Lists are stored as integers, and `other` is x with its samples kept."""
    sizes = ", ".join(map(str, shape))
    start = "moved = Cos(x) other = Mul(moved, moved)"
    model = onnx.load_from_string(
        parsed(f"(double[n, {sizes}] x) => (double y) {{ {start} {nodes} }}")
    )
    model.graph.output[0].CopyFrom(
        helper.make_tensor_value_info("y", onnx.TensorProto.DOUBLE, None)
    )
    model.graph.initializer.extend(
        numpy_helper.from_array(np.asarray(x), name) for name, x in stored.items()
    )
    return model


def recurrent(operator, gates, steps, settings=""):
    return case(
        f"""turned = Transpose <perm = [1, 0, 2]> (x)
        all = {operator} <hidden_size = 3, direction = "bidirectional"{settings}> (turned, w, r, b)
        y = Transpose <perm = [2, 0, 1, 3]> (all)""",
        (steps, 2),
        w=weights(2, 3 * gates, 2), r=weights(2, 3 * gates, 3) / 2, b=weights(2, 6 * gates),
    )  # fmt: skip


def random_recurrent(draw):
    """Any cell, from a state that depends on x, to its outputs and its last states."""
    operator, gates, states = draw.one_of(
        ("RNN", 1, 1), ("GRU", 3, 1), ("GRU", 3, 1), ("LSTM", 4, 2)
    )
    hidden, steps = draw.one_of(2, 5, 8, 19, 32), draw.integer(17, 24)
    settings = f'hidden_size = {hidden}, direction = "{draw.one_of("forward", "reverse")}"'
    if operator == "GRU":
        settings += f", linear_before_reset = {draw.flag()}"
    first, last = (", ".join(names[:states]) for names in (["h", "c"], ["last_h", "last_c"]))
    shapes = {"w": (gates * hidden, 2), "r": (gates * hidden, hidden), "start": (2, hidden)}
    stored = {name: draw.tensor(1, *shape) / np.sqrt(shape[1]) for name, shape in shapes.items()}
    return case(
        f"""turned = Transpose <perm = [1, 0, 2]> (x) mean = ReduceMean(turned, zero)
        h = MatMul(mean, start) c = Sin(h)
        all, {last} = {operator} <{settings}> (turned, w, r, b, "", {first})
        each = Squeeze(all, one) joined = Concat <axis = 0> (each, {last})
        y = Transpose <perm = [1, 0, 2]> (joined)""",
        (steps, 2),
        **{name: x.astype(np.float64) for name, x in stored.items()},
        b=draw.tensor(1, 2 * gates * hidden).astype(np.float64), zero=[0], one=[1],
    )  # fmt: skip


def convolution(settings, taps=(3, 3), groups=1, operator="Conv"):
    nodes = f"y = {operator} <group = {groups}{settings}> (x, w, b)"
    return case(nodes, (4, 7, 6), w=weights(4, 4 // groups, *taps), b=weights(4))


def scatter(reduction):
    return case(
        f"""size = Shape(x) all = Expand(places, size)
        y = ScatterElements <axis = 2, reduction = "{reduction}"> (x, all, other)""",
        places=[1, -1, 1, 3],
    )


ANY = """Abs Neg Relu Exp Tanh Erf Sin Cos Atan Sinh Cosh Asinh Sigmoid Softplus Softsign Mish Gelu
    HardSwish HardSigmoid LeakyRelu Elu Selu Celu Floor Sign Softmax LogSoftmax LpNormalization
      Trilu
    ThresholdedRelu Shrink"""
IN_THE_UNIT = "Sqrt Log Asin Acos Atanh Tan Reciprocal"
REDUCTIONS = "Sum Mean Max Min Prod L1 L2 SumSquare LogSumExp"
IMAGE = (2, 6, 5)

CASES = {
    **{name: case(f"wide = Mul(x, two) y = {name}(wide)", two=2.0) for name in ANY.split()},
    **{name: case(f"unit = Sigmoid(x) y = {name}(unit)") for name in IN_THE_UNIT.split()},
    **{name: case(f"y = {name}(x, other)") for name in ("Sub", "Mul", "Min", "Max", "PRelu",
        "Mean")},
    **{f"Reduce{name}": case(f"y = Reduce{name}(x, axes)", axes=[1, 2])
        for name in REDUCTIONS.split()},
    **{f"Scatter_{name}": scatter(name) for name in ("none", "add", "mul", "max", "min")},
    "Acosh": case("large = Add(other, two) y = Acosh(large)", two=2.0),
    "Div": case("large = Add(other, w) y = Div(x, large)", w=np.full(4, 2.0)),
    "Pow": case("large = Add(other, two) y = Pow(large, x)", two=2.0),
    "Mod": case("large = Add(other, half) y = Mod <fmod = 1> (x, large)", half=0.5),
    "Clip": case("y = Clip(x, low, high)", low=-0.5, high=0.7),
    "Gelu_tanh": case('y = Gelu <approximate = "tanh"> (x)'),
    "Where": case("is_less = Less(x, other) y = Where(is_less, x, other)"),
    "Long_product": case("y = ReduceProd(x, axes)", (20,), axes=[1]),
    "MatMul": case("y = MatMul(x, w)", w=weights(4, 5)),
    "MatMul_left": case("y = MatMul(w, x)", w=weights(5, 3)),
    "Einsum": case('y = Einsum <equation = "bij,bkj->bik"> (x, other)'),
    "Trace": case('y = Einsum <equation = "bii->b"> (x)', (4, 4)),
    "Gemm": case("y = Gemm <transB = 1, alpha = 0.5> (x, w, b)", (4,), w=weights(5, 4),
        b=weights(5)),
    "Split": case("a, b, c = Split <axis = 2> (x, sizes) d = Mul(a, c) y = Add(d, x)", sizes=[1,
        2, 1]),
    "Slice": case("y = Slice(x, a, b, c, d)", (7, 8), a=[6, 1], b=[0, 8], c=[1, 2], d=[-2, 3]),
    "Concat": case("y = Concat <axis = 1> (x, other, x)"),
    "Tile": case("y = Tile(x, repeats)", repeats=[1, 2, 3]),
    **{f"Pad_{mode}": case(f'y = Pad <mode = "{mode}"> (x, pads)', pads=[0, 1, 2, 0, 2, -1])
        for mode in ("constant", "edge", "reflect")},
    "Gather": case("y = Gather <axis = 2> (x, picks)", picks=[[2, 0], [2, -1]]),
    "Gather_often": case("y = Gather <axis = 1> (x, picks)", picks=[1] * 20 + [0]),
    "TopK": case("y, places = TopK(x, two)", two=[2]),
    "CumSum": case("y = CumSum <reverse = 1, exclusive = 1> (x, axis)", axis=2),
    **{f"Det_{size}": case("y = Det(x)", (size, size)) for size in (2, 3, 5)},
    "LayerNorm": case("y = LayerNormalization <stash_type = 11> (x, w, b)", w=weights(4),
        b=weights(4)),
    "InstanceNorm": case("y = InstanceNormalization(x, w, b)", w=weights(3), b=weights(3)),
    "BatchNorm": case("y = BatchNormalization(x, w, b, m, v)", w=weights(3), b=weights(3),
        m=weights(3), v=np.full(3, 2.0)),
    "LRN": case("y = LRN <size = 3, alpha = 0.5> (x)", (5, 2, 2)),
    "Attention": case("k = Transpose <perm = [0, 2, 1]> (other) s = MatMul(x, k) p = Softmax(s)"
        " y = MatMul(p, x)"),
    "Conv": convolution(", pads = [1, 1, 1, 1]"),
    "Conv_strided": convolution(", strides = [2, 3], pads = [0, 2, 1, 0]"),
    "Conv_dilated": convolution(", dilations = [2, 1], strides = [2, 2]", (2, 3), 2),
    "Conv_depthwise": convolution(', auto_pad = "SAME_UPPER", strides = [2, 1]', groups=4),
    "Conv_skipping": convolution(", strides = [3, 2]", (1, 1)),
    "ConvTranspose": convolution(", strides = [2, 3], pads = [2, 0, 1, 1]",
        operator="ConvTranspose"),
    "MaxPool": case("y = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (x)", IMAGE),
    "MaxPool_overlapping": case("y = MaxPool <kernel_shape = [3, 3], strides = [2, 1], pads = [1,"
        " 1, 1, 1], dilations = [1, 2], ceil_mode = 1> (x)", IMAGE),
    "AveragePool": case("y = AveragePool <kernel_shape = [3, 2], pads = [1, 0, 1, 1]> (x)", IMAGE),
    "AveragePool_wide": case("y = AveragePool <kernel_shape = [20]> (x)", (1, 45)),
    "LpPool": case("y = LpPool <kernel_shape = [2, 2], p = 3> (x)", IMAGE),
    **{f"Resize_{mode}": case(f'y = Resize <mode = "{mode}"> (x, "", scales)', IMAGE,
        scales=np.float32([1, 1, 2, 0.6])) for mode in ("nearest", "linear", "cubic")},
    "GridSample": case("grid = Sin(x) y = GridSample(x, grid)", (3, 3, 2)),
    "DepthToSpace": case("y = DepthToSpace <blocksize = 2> (x)", (4, 2, 2)),
    "DFT": case('y = DFT(x, "", axis)', (6, 2), axis=1),
    "RNN": recurrent("RNN", 1, 20),
    "GRU": recurrent("GRU", 3, 20),
    "GRU_reset_after": recurrent("GRU", 3, 20, ", linear_before_reset = 1"),
    "LSTM": recurrent("LSTM", 4, 20),
    "LSTM_short": recurrent("LSTM", 4, 3),
    "LSTM_clipped": recurrent("LSTM", 4, 20, ", clip = 1.5"),
}  # fmt: skip


def sample_for(model, batch=3):
    shape = [axis.dim_value or batch for axis in model.graph.input[0].type.tensor_type.shape.dim]
    return np.random.default_rng(batch).standard_normal(shape)


def weights_of(model):
    """The stored tensors of float64, but for the single numbers of formulas."""
    stored = {each.name: numpy_helper.to_array(each) for each in model.graph.initializer}
    return {name: x for name, x in stored.items() if x.dtype == np.float64 and x.ndim > 0}
