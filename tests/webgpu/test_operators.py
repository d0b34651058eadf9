"""Each shader and each scalar function, against the standard's cases and the interpreter."""

import os
import re

import numpy as np
import pytest

import tenon
from javascript import ScriptError
from ops import conformance
from small_models import assert_as_interpreted, normal, parsed
from web import folders


def check(webgpu, model, *calls, **tolerances):
    for results, feeds in zip(webgpu.run(model, *calls), calls, strict=True):
        assert_as_interpreted(results, model, feeds, **tolerances)


def each(operators, operands):
    """The outputs and the nodes of a graph that applies every operator to the same operands."""
    names = [f"y{i}" for i in range(len(operators))]
    nodes = [f"{y} = {operator}({operands})" for y, operator in zip(names, operators, strict=True)]
    return f"({', '.join(names)}) {{ {' '.join(nodes)} }}"


def test_the_standards_cases_pass_unless_they_need_64_bits(webgpu):
    """With TENON_TEST_FULL it takes all of them, and otherwise one for each set of operators."""
    cases = [case for case in conformance.outcomes() if case.verdict == "passed"]
    cases = [case for case in cases if case.has_plain_ports]
    if not os.environ.get("TENON_TEST_FULL"):
        cases = list(
            {case.operators: case for case in cases if "expanded" not in case.name}.values()
        )
    faults, refused = [], []
    for case in cases:
        try:
            for name, result, expected in folders.outputs_of(
                webgpu, conformance.FOLDER / case.name
            ):
                tolerance = conformance.tolerance_for(expected.dtype, case.operators)
                if fault := conformance.difference(result, expected, **tolerance):
                    faults.append(f"{case.name}: {name}: {fault}")
        except ScriptError as error:
            is_wide = re.match("UnsupportedError: .*(float64|32 bits)", str(error))
            (refused if is_wide else faults).append(f"{case.name}: {error}")
    print(f"{len(cases) - len(refused)} of {len(cases)} cases ran", *refused, sep="\n")
    assert faults == []
    assert len(refused) < len(cases) / 8


SPREAD = np.float32(np.logspace(-30, 30, 601))
NEAR = np.float32(np.linspace(0.001, 0.999, 400))
DOMAINS = {
    "Tanh Erf Atan Asinh Sin Cos Tan Softsign Round Floor Ceil Sign": [SPREAD, -SPREAD, 20 * NEAR],
    "Exp Sinh Cosh Sigmoid Softplus Mish Elu HardSwish": [80 * NEAR, -80 * NEAR, SPREAD[:300]],
    "Log Sqrt Reciprocal": [SPREAD, 2 * NEAR],
    "Asin Acos Atanh": [NEAR, -NEAR, SPREAD[:300]],
    "Acosh": [1 + SPREAD, 1 + NEAR],
}


@pytest.mark.parametrize("operators", DOMAINS)
def test_a_function_has_float32s_accuracy_all_over_its_domain(webgpu, operators):
    model = parsed("(float[n] x) => " + each(operators.split(), "x"))
    check(webgpu, model, {"x": np.concatenate(DOMAINS[operators])}, rtol=2e-6, atol=1e-37)


EDGES = np.float32([np.nan, np.inf, -np.inf, 0, 1, -1, 2, -0.5, 3])


@pytest.mark.parametrize("operators", [*DOMAINS, "Relu Clip Abs IsNaN IsInf Gelu LeakyRelu"])
def test_nan_and_infinities_come_through_a_function(webgpu, operators):
    check(webgpu, parsed("(float[n] x) => " + each(operators.split(), "x")), {"x": EDGES})


def test_nan_and_infinities_come_through_comparisons_and_reductions(webgpu):
    operators = ["Equal", "Less", "GreaterOrEqual", "Min", "Max", "Div", "Pow", "Mod <fmod = 1>"]
    model = parsed("(float[n, 1] a, float[n] b) => " + each(operators, "a, b"))
    check(webgpu, model, {"a": EDGES[:, None], "b": EDGES})
    model = parsed("""(float[n, 2] x) => (a, b, c, d, e) <int64[1] one = {1}> {
        a = ReduceMax(x, one) b = ReduceMin(x, one) c = ArgMax <axis = 1> (x) d = Softmax(x)
        e = Cast <to = 9> (x) }""")
    check(webgpu, model, {"x": np.stack(np.meshgrid(EDGES, EDGES), -1).reshape(-1, 2)})


def test_a_tree_tells_zero_from_less_than_zero(webgpu):
    model = parsed("""(float[n, 1] x) => (y) { y = ai.onnx.ml.TreeEnsembleRegressor <n_targets = 1,
        nodes_treeids = [0, 0, 0], nodes_nodeids = [0, 1, 2], nodes_featureids = [0, 0, 0],
        nodes_modes = ["BRANCH_LT", "LEAF", "LEAF"], nodes_values = [0.0, 0.0, 0.0],
        nodes_truenodeids = [1, 0, 0], nodes_falsenodeids = [2, 0, 0], target_treeids = [0, 0],
        target_nodeids = [1, 2], target_ids = [0, 0], target_weights = [10.0, 20.0]> (x) }""")
    (results,) = webgpu.run(model, {"x": np.float32([[-1], [-0.0], [0], [1], [np.nan]])})
    assert results["y"].ravel().tolist() == [10, 20, 20, 20, 20]


def test_a_seed_gives_the_draws_of_the_cpu(gpu_tab):
    model = parsed("(float[n, m] x) => (y) { y = RandomUniformLike(x) }")
    feeds, native = {"x": normal(70, 333)}, tenon.Engine(model, seed=7)
    for results in gpu_tab.run(model, feeds, feeds, device="webgpu", seed=7):
        np.testing.assert_array_equal(results["y"], native.run(feeds)["y"])


def test_powers_and_remainders(webgpu):
    model = parsed("(float[n, 1] a, float[m] b) => " + each(["Pow", "Mod <fmod = 1>"], "a, b"))
    a = np.float32([[0.3], [1], [2.5], [-1], [-3.25], [11]])
    b = np.float32([1, 2, 3, -2, 17, -20, 0.5, -1.75, 1e-3])
    check(webgpu, model, {"a": a, "b": b}, rtol=1e-5, atol=0)


@pytest.mark.parametrize("name", ["int8", "uint8", "int16", "uint16", "int32", "uint32"])
def test_narrow_integers_wrap(webgpu, name):
    operators = ["Add", "Sub", "Mul", "Div", "Mod", "Min", "Max"]
    operators += ["Less", "GreaterOrEqual", "BitwiseAnd", "BitwiseXor"]
    model = parsed(f"({name}[n, 1] a, {name}[n] b) => " + each(operators, "a, b"))
    info = np.iinfo(name)
    values = np.array([info.min or 2, info.min + 1, 1, 7, info.max // 2 + 1, info.max], name)
    check(webgpu, model, {"a": values[:, None], "b": values}, rtol=0, atol=0)


def test_casts_round_as_the_standard_says(webgpu):
    casts = [f"Cast <to = {number}>" for number in (2, 3, 5, 6, 7, 9, 10, 16)]
    x = np.concatenate([1000 * normal(500), normal(500) / 1e5, np.float32([0, 65519, 65520, -1e9])])
    check(webgpu, parsed("(float[n] x) => " + each(casts, "x")), {"x": x}, rtol=0, atol=0)


def test_products_of_every_tile_and_remainder(webgpu):
    model = parsed("""(float[b, m, k] x, float[k, n] w, float[b, k, n] v, float[n] c) => (y, z) {
        p = MatMul(x, w) q = Add(p, c) y = Tanh(q) z = MatMul(x, v) }""")
    sizes = [(1, 1, 300, 70), (2, 67, 19, 64), (3, 5, 33, 31), (2, 300, 7, 9), (9, 1, 40, 130)]
    sizes += [(1, 8200, 37, 63), (2, 1030, 70, 61), (1, 33000, 9, 10), (130, 20, 150, 60)]
    calls = [
        {"x": normal(b, m, k), "w": normal(k, n), "v": normal(b, k, n), "c": normal(n)}
        for b, m, k, n in [*sizes, (2, 50, 500, 3), (2, 6, 0, 9)]
    ]
    check(webgpu, model, *calls)


@pytest.mark.parametrize(
    ("image", "weights", "settings"),
    [
        ((2, 3, 13, 11), (20, 3, 3, 3), "strides = [2, 1], pads = [1, 0, 2, 1]"),
        ((1, 16, 9, 10), (70, 8, 2, 3), "group = 2, dilations = [2, 2], pads = [3, 3, 3, 3]"),
        ((2, 10, 7, 14), (10, 1, 3, 5), "group = 10, strides = [1, 2], pads = [1, 2, 1, 2]"),
        ((1, 38, 5, 7), (3, 38, 3, 3), "pads = [1, 1, 1, 1]"),
        ((3, 1, 9, 8), (8, 1, 5, 7), "pads = [2, 3, 2, 3]"),
        ((1, 6, 30), (9, 2, 4), "group = 3, dilations = [3]"),
        ((1, 4, 5, 6, 7), (8, 4, 2, 3, 2), "pads = [1, 1, 0, 0, 1, 1]"),
    ],
)
def test_convolutions_with_a_residual(webgpu, image, weights, settings):
    model = parsed(
        f"""(float{list(image)} x) => (y) {{ a = Conv <{settings}> (x, w, b)
            c = Conv <{settings}> (x, v) d = Add(a, c) y = Relu(d) }}""",
        w=normal(*weights),
        v=normal(*weights, seed=1),
        b=normal(weights[0]),
    )
    check(webgpu, model, {"x": normal(*image)})


def test_long_lines_are_reduced_scanned_and_sorted(webgpu):
    model = parsed("""(float[m, n] x, int64[1] k) => (a, b, c, d, e, f) <int64 one = {1}> {
        a = ArgMax <axis = 0> (x) b = ArgMin <axis = 1> (x) c = ReduceSum(x) d = CumSum(x, one)
        e, f = TopK(x, k) }""")
    shapes = [(1, 1), (3, 5000), (700, 9)]
    calls = [{"x": np.round(3 * normal(m, n)), "k": np.array([n])} for m, n in shapes]
    check(webgpu, model, *calls, rtol=0, atol=0)


def test_a_reduction_over_many_separate_axes(webgpu):
    model = parsed(
        "(float[2,3,2,3,2,3,2,3] x) => (y) { y = ReduceSum(x, axes) }", axes=np.arange(0, 8, 2)
    )
    check(webgpu, model, {"x": normal(*[2, 3] * 4)})


def test_updates_of_one_position_keep_their_order(webgpu):
    operators = ["ScatterElements", 'ScatterElements <reduction = "add">']
    model = parsed("(float[9] x, int64[n] i, float[n] u) => " + each(operators, "x, i, u"))
    check(webgpu, model, {"x": normal(9), "i": np.arange(900) * 7 % 18 - 9, "u": normal(900)})


@pytest.mark.parametrize("repeats", [1, 200])
def test_any_stored_byte_but_zero_is_true(webgpu, repeats):
    stored = np.tile(np.uint8([0, 1, 2, 13, 0, 128, 255, 254]), repeats).view(bool)
    graph = f"(bool[{stored.size}] a) => {each(['And', 'Or', 'Xor', 'Equal'], 'a, b')}"
    check(webgpu, parsed(graph, b=stored), {"a": normal(stored.size) > 0})
