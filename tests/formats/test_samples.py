"""No sample of a table is dropped or shifted, and columns go by name."""

import json

import numpy as np
import pytest

from onnx import helper
from tiny_models import declare, identity, model_of, sum_and_difference

MARKS = [
    "M",
    "<NA>",
    "NA",
    "missing",
    "(null)",
    "[NA]",
    ".",
    "***",
    "---",
    "NaT",
    "ERR",
    "T",
    '""',
]


@pytest.fixture
def run(command, tmp_path):
    """The output of a model for a text, or the error."""

    def result(model, text, *flags, status=0):
        (tmp_path / "model.onnx").write_bytes(model)
        (tmp_path / "x.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        done = command("run", "model.onnx", *flags, "--output", "y.npy", status=status)
        return done.stderr if status else np.load(tmp_path / "y.npy").tolist()

    return result


def table(columns):
    return identity(shape=["n", columns])


def difference(a="t", b="td"):
    ports = [declare(name, shape=["n"]) for name in (a, b, "y")]
    return model_of([helper.make_node("Sub", [a, b], ["y"])], ports[:2], ports[2:])


@pytest.mark.parametrize("mark", MARKS)
@pytest.mark.parametrize("names", ["x", "t", "t,p,rh", "x[0],x[1]"])
def test_missing_values_below_a_header_are_refused_wherever_they_stand(run, mark, names):
    width = names.count(",") + 1
    missing, numbers = (",".join([cell] * width) for cell in (mark, "5"))
    errors = [
        run(table(width), "\n".join([names, *rows]), "x.csv", status=2)
        for rows in ([missing, missing, numbers], [numbers, missing, numbers])
    ]
    assert errors[0].startswith("error: x.csv:2: ")
    assert errors[0].startswith(errors[1].strip().replace(":3:", ":2:"))


@pytest.mark.parametrize("row", ["5,T,T", "5,m,K", "ERR,FAIL,BAD", "5 m/s,5 m/s,5 m/s"])
def test_a_first_sample_is_not_taken_for_units_or_names(run, row):
    assert run(table(3), f"a,b,c\n{row}\n1,2,3", "x.csv", status=2).startswith("error: x.csv:2: ")


@pytest.mark.parametrize("row", ["K,1,m/s", "m,m,m", "K,T,Pa"])
def test_a_row_of_units_is_skipped(run, row):
    assert run(table(3), f"a,b,c\n{row}\n1,2,3", "x.csv") == [[1, 2, 3]]


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("t\tp\n1\t2\n\t\n3\t4\n", 3),
        ("t;p\n1;2\n;\n3;4\n", 3),
        ("t,p\nK,Pa\nM,M\n3,4\n", 3),
        ("t,p\nM,\n3,4\n", 2),
        ("t,p\nM,nil\n3,4\n", 2),
        ("Station 7\nt,p\n\n,\n3,4\n", 4),
        (",t,p\na,,\nb,3,4\n", 2),
        ("t,p,q\n,0,1\n3,4,5\n", 2),
        (",\n3,4\n", 1),
        ("M,M\n3,4\n", 1),
    ],
)
def test_no_row_that_may_be_a_sample_is_skipped(run, text, line):
    assert run(identity(), text, "x.csv", status=2).startswith(f"error: x.csv:{line}: ")


@pytest.mark.parametrize(
    "heading",
    ["x,y\nm,m", "M,alpha", "t,p\n[K],[Pa]", "a,b\nfurlongs,stone", "Run 7,\n,\nt,p\n,\nK,Pa",
     "t,p\n-----,-----"],
)  # fmt: skip
def test_titles_units_blank_lines_and_last_empty_rows_are_no_samples(run, heading):
    assert run(table(2), heading + "\n\n1,2\n \n3,4\n,\n,\n", "x.csv") == [[1, 2], [3, 4]]


@pytest.mark.parametrize(
    "heading", ["M", "t\nK", "Station 7\nt", "sep=,\nt", "Results\n\nt", "Results\nx"]
)
def test_one_column_may_have_a_title_or_a_unit(run, heading):
    assert run(table(1), heading + "\n1\n2\n", "x.csv") == [[1], [2]]


@pytest.mark.parametrize(
    "text",
    [
        "t,td\n10,1\n20,2\n",
        "td,t\n1,10\n2,20\n",
        "Run 7\nsite;td;note;t;who\n;K;;K\nOslo;1,0;wet;10;a\nRome;2;dry;20,0;b\n",
        "# made by hand\n# td t\n1 10\n2 20\n",
        "#td t\n1 10\n2 20\n",
    ],
)
@pytest.mark.parametrize("flags", [["x.csv"], ["--input", "t=x.csv", "--input", "td=./x.csv"]])
def test_one_file_feeds_the_inputs_that_it_names(run, text, flags):
    assert run(difference(), text, *flags) == [9, 18]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_a_name_may_have_any_letter(run, encoding):
    text = "note,𝜃,débit\n" + "é,1,10\n" * 20_000
    assert run(difference("débit", "𝜃"), text.encode(encoding), "x.csv") == [9] * 20_000


def test_a_vectors_columns_go_by_their_indices(run, command, tmp_path):
    assert run(table(2), "x[1],id,x[0]\n2,7,1\n", "x.csv") == [[1, 2]]
    assert run(table(3), "x,y,z\n1,2,3\n", "x.csv") == [[1, 2, 3]]
    assert "3 columns of this" in run(table(2), "x[0],x[1],x[2]\n1,2,3\n", "x.csv", status=2)
    (tmp_path / "pair.onnx").write_bytes(sum_and_difference())
    (tmp_path / "x.csv").write_text("b[0],a[1],b[1],a[0]\n1,20,2,10\n")
    command("run", "pair.onnx", "x.csv", "--output", "y.csv")
    assert (tmp_path / "y.csv").read_text() == "sum[0],sum[1],gap[0],gap[1]\n11,22,9,18\n"
    command("run", "pair.onnx", "x.csv", "y.csv")


def test_listed_columns_are_shared_among_the_inputs_of_one_file(run):
    text = "dew,t,td,air\n1,10,2,30\n"
    assert run(difference(), text, "x.csv", "--columns", "air,dew") == [29]
    assert run(difference(), text, "x.csv", "--columns", "td,t") == [8]
    assert run(difference(), text, "x.csv", "--columns", "dew,t") == [9]
    both = ["--input", "t=x.csv", "--input", "td=x.csv"]
    assert 'too few for input "td"' in run(difference(), text, *both, "--columns", "t", status=2)
    assert "no input takes" in run(difference(), text, *both, "--columns", "t,td,air", status=2)


def test_a_shared_file_must_name_each_input_and_have_every_cell(run):
    assert 'no column "td"' in run(difference(), "t,dew\n10,1\n", "x.csv", status=2)
    assert ":3: this row ends" in run(difference(), "t td p\n3 2 1\n2 1\n", "x.csv", status=2)


def test_the_report_names_the_columns_in_the_order_taken(run, command):
    run(table(2), "t,p\nK,Pa\n1,2\n", "x.csv")
    assert 'column 1: "t", "p"\n' in command("run", "model.onnx", "x.csv").stdout
    report = json.loads(command("run", "model.onnx", "x.csv", "--columns", "p,t", "--json").stdout)
    assert report["inputs"][0]["columns"] == ["p", "t"]
