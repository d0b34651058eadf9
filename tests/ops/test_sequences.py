"""Sequences, optionals and maps: as ports, as the states of loops, and through functions."""

import numpy as np
import pytest

import onnx
import tenon
from conformance import difference
from oracles import DEVICE, by_onnxruntime, floats, ints
from text_models import parsed

ROWS = [floats([1, 2]), floats([3]), floats([]), floats([4, 5, 6])]

APPEND = """(int64 n, float[2] x) => (float[?, 2] y) {
    none = SequenceEmpty()
    all = Loop(n, "", none) <body = b (int64 i, bool c, seq(float[2]) s)
        => (bool d, seq(float[2]) t) {
        d = Identity(c) f = Cast <to = 1> (i) row = Mul(x, f) t = SequenceInsert(s, row) }>
    y = ConcatFromSequence <axis = 0, new_axis = 1> (all) }"""

CASES = [
    (APPEND, {"n": ints(5), "x": floats([1, 2])}),
    (
        """(seq(float[]) s, float[?] x, int64 at)
            => (seq(float[]) a, seq(float[]) b, seq(float[]) c, float[?] y, int64 n) {
        a = SequenceInsert(s, x) e = SequenceErase(s) b = SequenceInsert(e, x)
        f = SequenceErase(s, at)
        c = SequenceInsert(f, x, at) y = ConcatFromSequence <axis = -1> (c)
        n = SequenceLength(a) }""",
        {"s": ROWS, "x": floats([9]), "at": ints(-2)},
    ),
    (
        """(float[4, 2] x, int64 n) => (float[?, 1, 2] y) { s = SplitToSequence(x)
        y = Loop(n, "") <body = b (int64 i, bool c) => (bool d, float[1, 2] z) {
            d = Identity(c) z = SequenceAt(s, i) }> }""",
        {"x": np.arange(8, dtype=np.float32).reshape(4, 2), "n": ints(3)},
    ),
    (
        """(float[2] x) => (float[4] y) { s = own.pair(x) y = own.join(s) }
        <domain: "own", opset_import: ["": 21]>
        pair (a) => (s) { b = Neg(a) s = SequenceConstruct(a, b) }
        <domain: "own", opset_import: ["": 21]>
        join (s) => (y) { y = ConcatFromSequence <axis = 0> (s) }""",
        {"x": floats([1, 2])},
    ),
    (
        """(seq(string[]) s, string[1] x) => (seq(string[]) t) {
        t = SequenceMap(s, x) <body = b (string[?] a, string[1] e) => (string[?] z) {
            z = StringConcat(a, e) }> }""",
        {
            "s": [np.array(["a", "é"], object), np.array(["c"], object)],
            "x": np.array(["!"], object),
        },
    ),
    *(
        (
            """(optional(float[2]) x) => (float[2] y) { has = OptionalHasElement(x)
            y = If(has) <then_branch = t () => (float[2] a) { a = OptionalGetElement(x) },
                else_branch = e () => (float[2] b) {
                    b = Constant <value = float[2] {7, 8}> () }> }""",
            feeds,
        )
        for feeds in ({"x": floats([1, 2])}, {"x": None}, {})
    ),
    (
        """(map(string, float) m) => (float[1, 3] y) {
        y = ai.onnx.ml.DictVectorizer <string_vocabulary = ["a", "b", "c"]> (m) }""",
        {"m": {"c": 2.5, "other": 1.0, "a": -1.0}},
    ),
]


def run(text, feeds):
    return tenon.Engine(parsed(text), device=DEVICE).run(feeds)


@pytest.mark.parametrize(("text", "feeds"), CASES, ids=range(len(CASES)))
def test_agrees_with_onnx_runtime(text, feeds, tmp_path):
    expected = by_onnxruntime(onnx.load_from_string(parsed(text)), feeds)
    engine = tenon.Engine(parsed(text), device=DEVICE)
    for runner in (engine, engine, engine.context()):
        results = runner.run(feeds).values()
        assert [difference(*pair, 0, 0) for pair in zip(results, expected, strict=True)] == [
            None
        ] * len(expected)
    (tmp_path / "model.onnx").write_bytes(parsed(text))
    assert tenon.validate(tmp_path / "model.onnx") == []


@pytest.mark.parametrize(("form", "expected"), [("DENSE", [5, 2, 9]), ("SPARSE", [5, 0, 0, 2, 0])])
@pytest.mark.parametrize(
    ("given", "convert", "wanted"), [("float", float, "INT64"), ("string", str, "FLOAT")]
)
def test_a_map_becomes_a_row_in_the_order_of_its_keys(form, expected, given, convert, wanted):
    text = f"""(map(int64, {given}) m) => (y) {{
        y = ai.onnx.ml.CastMap <cast_to = "TO_{wanted}", map_form = "{form}", max_map = 5> (m) }}"""
    assert run(text, {"m": {3: convert(2), 0: convert(5), 7: convert(9)}})["y"].tolist() == [
        expected
    ]


def test_a_list_that_only_meets_functions_needs_no_host():
    assert tenon.Engine(parsed(CASES[3][0])).plan.host_steps == []


def test_a_long_loop_appends_every_row():
    y = run(APPEND, {"n": ints(100_000), "x": floats([1, 2])})["y"]
    np.testing.assert_array_equal(y, np.outer(np.arange(100_000), [1, 2]))


def test_results_share_nothing_with_the_inputs():
    given = [floats([1, 2])]
    (item,) = run("(seq(float[]) s) => (t) { t = Identity(s) }", {"s": given})["t"]
    item[0] = 5
    assert given[0][0] == 1


@pytest.mark.parametrize(
    ("nodes", "given", "message"),
    [
        ("y = ConcatFromSequence <axis = 0> (s)", [], "its sequence is empty"),
        ("y = ConcatFromSequence <axis = 0, new_axis = 1> (s)", ROWS, "make no one tensor"),
        ("y = SequenceErase(s)", [], "out of range for a sequence of 0"),
        (
            "i = Constant <value_int = 4> () y = SequenceAt(s, i)",
            ROWS,
            "position 4 is out of range",
        ),
        ("y = Identity(s)", [np.zeros(2)], 'input "s" has the type float64'),
        ("y = Identity(s)", floats([1]), "it needs a list of arrays"),
        ("y = Identity(s)", None, "it is None"),
    ],
)
def test_bad_sequences_get_a_clear_error(nodes, given, message):
    with pytest.raises(tenon.InputError, match=message):
        run(f"(seq(float[]) s) => (y) {{ {nodes} }}", {"s": given})


def test_an_optional_with_no_value_cannot_be_read():
    with pytest.raises(tenon.InputError, match="an optional that has no value"):
        run("(optional(float[2]) x) => (y) { y = OptionalGetElement(x) }", {})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(seq(int64[]) s) => (y) { y = Neg(s) }", "unsupported type sequence .*Neg"),
        ("(int64 s) => (y) { y = SequenceLength(s) }", "holds numbers, not a sequence"),
        (
            "(seq(int64[]) s) => (int64 y) { y = Identity(s) }",
            "declared as int64, but its nodes give a sequence",
        ),
    ],
)
def test_a_handle_is_never_taken_for_a_number(text, message):
    with pytest.raises(tenon.Error, match=message):
        tenon.Engine(parsed(text))
