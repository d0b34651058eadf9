"""The operators on strings, against ONNX Runtime and on hostile input."""

import numpy as np
import pytest

import tenon
from oracles import MICROSOFT, ML, by_onnxruntime, floats, ints, run, single_node

ATOMS = [
    *"abé1 ",
    ".",
    r"\d",
    r"\w",
    r"\W",
    r"\s",
    "[ab]",
    "[^a]",
    "[a-cé]",
    "[[:alpha:]]",
    r"[\d-]",
    r"\x61",
    r"\.",
]
POSITIONS = ["^", "$", r"\b", r"\B"]


def strings(*elements):
    return np.array(elements, object)


def assert_as_onnxruntime(operator, inputs, **settings):
    expected = by_onnxruntime(*single_node(operator, inputs, **settings))
    for result, wanted in zip(run(operator, inputs, **settings), expected, strict=True):
        np.testing.assert_array_equal(result, wanted, err_msg=str(settings), strict=True)


def random_pattern(draw, depth=0):
    parts = []
    for _ in range(draw.integer(1, 3)):
        atom = draw.one_of(*ATOMS)
        if depth < 2 and draw.integer(0, 3) == 0:
            inner = "|".join(random_pattern(draw, depth + 1) for _ in range(draw.integer(1, 2)))
            atom = f"({draw.one_of('', '?:', '?i:', '?s:')}{inner})"
        count = draw.one_of("", "", "*", "+", "?", "{2}", "{1,3}", "{2,}", "*?")
        parts.append(atom + count + draw.one_of(*[""] * 20, *POSITIONS))
    return "".join(parts)


def random_texts(draw, count, longest):
    letters = [*"aaabbAé1 .-\n"]
    return strings(
        *("".join(draw.random.choice(letters, draw.integer(0, longest))) for _ in range(count))
    )


@pytest.mark.seeds(150)
def test_random_patterns_match_as_in_re2(draw):
    assert_as_onnxruntime(
        "RegexFullMatch", [random_texts(draw, 300, 4)], pattern=random_pattern(draw)
    )


@pytest.mark.seeds(60)
def test_tokens_are_found_as_in_onnx_runtime(draw):
    way = draw.one_of(
        {
            "tokenexp": draw.one_of(r"\b\w\w+\b", "[a-zA-Z0-9_]+", "a|ab|abb", r"\S+"),
            "mincharnum": draw.integer(1, 3),
        },
        {
            "separators": draw.one_of([" "], [r"\.", " ", "-"], ["a+"]),
            "mincharnum": draw.integer(1, 2),
        },
        {"separators": [""], "mincharnum": 1},
    )
    texts = random_texts(draw, 6, 20).reshape(draw.one_of((6,), (2, 3)))
    assert_as_onnxruntime(
        "Tokenizer", [texts], domain=MICROSOFT, mark=draw.flag(), pad_value="#", **way
    )


def test_texts_with_no_token_at_all_get_no_marks():
    settings = {"domain": MICROSOFT, "mark": 1, "pad_value": "#", "mincharnum": 1, "tokenexp": "x"}
    for texts in (["a", "b"], ["a", "x"]):
        assert_as_onnxruntime("Tokenizer", [np.array(texts, object)], **settings)


@pytest.mark.seeds(20)
def test_strings_are_split_as_in_python(draw):
    texts = random_texts(draw, 20, 12) + "a"
    delimiter, most = draw.one_of(None, " ", "aa"), draw.one_of(None, 0, 2)
    parts, counts = run("StringSplit", [texts], outputs=2, delimiter=delimiter, maxsplit=most)
    found = [list(row[:count]) for row, count in zip(parts, counts, strict=True)]
    assert found == [text.split(delimiter, -1 if most is None else most) for text in texts]


def test_cases_change_beyond_ascii():
    settings = {"stopwords": ["ÉTÉ"], "case_change_action": "UPPER"}
    (y,) = run("StringNormalizer", [strings("été", "жук", "Ångström")], **settings)
    assert y.tolist() == ["ЖУК", "ÅNGSTRÖM"]


def test_numbers_become_strings_and_back():
    assert_as_onnxruntime(
        "Cast", [floats([0.1, -2, 1e20, 314.15926, np.inf, -np.inf, np.nan])], to=8
    )
    assert_as_onnxruntime("Cast", [ints([-(2**63), 0, 2**63 - 1])], to=8)
    assert_as_onnxruntime("Cast", [strings("1e-5", "+INF", "-inf", "NaN", " 3.5")], to=1)
    assert_as_onnxruntime("Cast", [strings("9007199254740993", "-4", "100.5")], to=7)
    with pytest.raises(tenon.InputError, match='"12 apples" is not a number'):
        run("Cast", [strings("12 apples")], to=1)


@pytest.mark.parametrize(
    ("operator", "settings"),
    [
        ("OneHotEncoder", {"domain": ML, "cats_strings": ["b", "", "zz"]}),
        ("LabelEncoder", {"domain": ML, "keys_strings": ["b", "q"], "values_strings": ["B", "Q"]}),
        ("CategoryMapper", {"domain": ML, "cats_strings": ["a", "b"], "cats_int64s": [7, 3]}),
        ("Unique", {"outputs": 4}),
        ("Transpose", {}),
    ],
)
def test_strings_that_a_call_gives_are_categories(operator, settings):
    assert_as_onnxruntime(operator, [strings(["c", "b"], ["", "a"], ["b", "new"])], **settings)


def test_any_bytes_pass_through_or_get_a_clear_error():
    odd = strings("a\0b", b"\xff\xfe", "\udc80", "x" * 10_000_000)
    (joined,) = run("StringConcat", [odd, strings("!")])
    assert joined.tolist() == ["a\0b!", "\udcff\udcfe!", "\udc80!", odd[3] + "!"]
    for operator, settings in (
        ("RegexFullMatch", {"pattern": "a"}),
        ("StringNormalizer", {"case_change_action": "LOWER"}),
    ):
        with pytest.raises(tenon.InputError, match=r'"\\xff\\xfe" is not UTF-8, at byte 0'):
            run(operator, [odd], **settings)
    with pytest.raises(tenon.InputError, match="expected a string, but got 3"):
        run("StringConcat", [strings("a", 3), strings("!")])


def test_patterns_that_make_others_backtrack_end_on_a_long_string():
    text = strings("a" * 1_000_000)
    assert run("RegexFullMatch", [text], pattern="(a*)*b")[0].tolist() == [False]
    assert run("RegexFullMatch", [text], pattern="(a|aa)+")[0].tolist() == [True]
    settings = {"domain": MICROSOFT, "mark": 0, "mincharnum": 1, "pad_value": ""}
    assert run("Tokenizer", [text], tokenexp="a*b|a", **settings)[0].shape == (1, 1_000_000)


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("(a", "ends too soon"),
        ("a)", r"has a \) too many"),
        ("*a", "repeats nothing"),
        (r"(a)\1", "an escape that RE2 lacks"),
        ("(?=a)", "a group that RE2 lacks"),
        ("a{1001}", "a bad count"),
        ("((a{1000}){1000}){1000}", "states is unsupported"),
        ("(" * 9999, "nested too deeply"),
        (r"\p{Greek}", r"\\p, which is unsupported"),
    ],
    ids=range(9),
)
def test_a_bad_pattern_is_refused_with_its_cause(pattern, message):
    with pytest.raises(tenon.Error, match=message):
        run("RegexFullMatch", [strings("a")], pattern=pattern)
