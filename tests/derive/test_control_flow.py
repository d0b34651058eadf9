"""Branches, loops and indices that depend on data are held as the run finds them."""

import numpy as np
import pytest

import tenon
from operator_cases import case
from slope_checks import check_slopes

IF = """total = ReduceSum <keepdims = 0> ({0}) is_positive = Greater(total, zero)
    {1} = If(is_positive) <then_branch = t () => (double a) {{ a = Sin({0}) }},
                           else_branch = e () => (double b) {{ b = Mul({0}, w) }}>"""
STORED = {"zero": 0.0, "w": np.array([0.5, -1, 0.8]), "half": 0.5, "many": 10**9, "yes": True}


def loop(trips, body, outputs="y", slices=""):
    return f"""{outputs} = Loop({trips}, x) <body = b (int64 i, bool c, double[n, 3] h)
        => (bool d, double[n, 3] next{slices}) {{ {body} }}>"""


SHRINK = (
    "m = Tanh(h) next = Mul(m, w) size = ReduceL1 <keepdims = 0> (next) d = Greater(size, half)"
)
CASES = {
    "If": IF.format("x", "taken") + " y = Mul(taken, other)",
    "NonZero": """is_positive = Greater(x, zero) places = NonZero(is_positive)
      rows = Transpose(places)
        scaled = Mul(other, w) y = GatherND(scaled, rows)""",
    "Compress": "is_positive = Greater(x, zero) flags = Flatten <axis = 0> (is_positive)"
    " list = Squeeze(flags, first) scaled = Mul(other, w) y = Compress(scaled, list)",
    "Unique": "scaled = Mul(other, w) y = Unique(scaled)",
    "While": loop("many, yes", SHRINK + " out = Mul(h, next)", "last, y", ", double[n, 3] out"),
    "No trips": "never = Not(yes) " + loop("many, never", SHRINK, "last") + " y = Mul(last, w)",
    "If in a loop": loop("forty, yes", "d = Identity(c) " + IF.format("h", "next")),
    "Growing": loop(
        "many, yes",
        "s = Mul(h, w) next = Concat <axis = 0> (h, s) size = ReduceL1 <keepdims = 0> (next)"
        " d = Less(size, limit)",
    ),
}


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("name", CASES)
def test_what_depends_on_data(name, sign, device):
    model = case(CASES[name], (3,), **STORED, forty=40, first=[0], limit=20.0).SerializeToString()
    x = sign * np.random.default_rng(0).standard_normal((2, 3))
    check_slopes(model, {"x": x}, device, ["x", "w"], {"w": STORED["w"]})


@pytest.mark.parametrize("trips", [257, 5000, 20_000])
def test_a_long_loop_is_reversed_in_blocks(trips):
    body = "d = Identity(c) s = Sin(h) push = Mul(s, step) next = Sub(h, push)"
    model = case(loop("trips, yes", body), (3,), trips=trips, yes=True, step=np.full(3, 1 / trips))
    x = np.random.default_rng(0).standard_normal((2, 3))
    check_slopes(model.SerializeToString(), {"x": x})
    graph = tenon.Engine(model.SerializeToString(), derive=["gradient:x"]).plan.graph
    assert f"[{trips}, " not in graph


def test_a_loop_whose_length_each_call_gives():
    body = "s = Mul(h, row) t = Add(s, row) next = Tanh(t)"
    nodes = f"""y = Scan(w, x) <num_scan_inputs = 1,
        body = b (double[3] h, double[3] row) => (double[3] next) {{ {body} }}>"""
    model = case(nodes, (3,), w=np.ones(3)).SerializeToString()
    for length in (1, 7, 700):
        check_slopes(model, {"x": np.random.default_rng(0).standard_normal((length, 3))})


WIDE = np.random.default_rng(1).standard_normal((2, 16, 16)) / 4


def wide_loop(source, result):
    return f"""{result} = Loop(trips, yes, {source}) <body = b (int64 i, bool c, double[n, 16] h)
        => (bool d, double[n, 16] next) {{
            d = Identity(c) p = MatMul(h, u) t = Tanh(p) q = MatMul(t, v) next = Add(h, q) }}>"""


def two_wide_loops(trips):
    nodes = f"{wide_loop('x', 'middle')} mixed = Mul(middle, other) {wide_loop('mixed', 'y')}"
    return case(
        nodes, (16,), trips=trips, yes=True, u=WIDE[0], v=WIDE[1] / trips
    ).SerializeToString()


@pytest.mark.parametrize("trips", [20, 300])
def test_loops_whose_products_are_stored(trips, device):
    feeds = {"x": np.random.default_rng(0).standard_normal((2, 16))}
    check_slopes(two_wide_loops(trips), feeds, device)
    check_slopes(two_wide_loops(trips), feeds, device, ["x", "u"], {"u": WIDE[0]})


@pytest.mark.parametrize("step", ["gradient:x", "tangent:x"])
def test_a_derivative_repeats_no_product_of_a_loop(step):
    def multiplications(derive, names):
        engine = tenon.Engine(two_wide_loops(20), derive=derive)
        steps = engine.context().profile({name: np.ones((2, 16)) for name in names})
        return sum(each.operations for each in steps if each.kernel == "gemm")

    names = ["x", "fwd_x"] if step == "tangent:x" else ["x"]
    assert multiplications([step], names) == 2 * multiplications([], ["x"]) > 0


@pytest.mark.parametrize("steps", [0, 1, 30])
def test_a_recurrent_layer_whose_length_each_call_gives(steps, device):
    nodes = """all, last = GRU <hidden_size = 16> (x, w, r) each = Squeeze(all, one)
        y = Concat <axis = 0> (each, last)"""
    weights = np.tile(WIDE, (1, 3, 1))
    model = case(nodes, (2, 16), w=weights[:1], r=weights[1:], one=[1]).SerializeToString()
    check_slopes(model, {"x": np.random.default_rng(0).standard_normal((steps, 2, 16))}, device)


def test_an_operator_that_runs_on_the_host_is_refused_by_name():
    nodes = "y = RoiAlign(x, boxes, images)"
    model = case(nodes, (1, 4, 4), boxes=np.array([[0, 0, 2, 2.0]]), images=[0])
    with pytest.raises(tenon.UnsupportedError, match="RoiAlign.* no derivative"):
        tenon.Engine(model.SerializeToString(), derive=["gradient:x"])
