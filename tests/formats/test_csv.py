"""CSV as people save it gives the clean file's result, or a message with the line and the cause."""

import csv
import json

import numpy as np
import pytest

from onnx import helper
from tiny_models import declare, identity, model_of

X = np.array([[0.5, -1.25, 1234.5], [2, 0, 1e-3]], np.float32)
CLEAN = "0.5,-1.25,1234.5\n2,0,0.001\n"
HEADED = "t,q_v,p\n" + CLEAN
GERMAN = HEADED.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(command, tmp_path):
    """The array that a text gives, or the error."""

    def run(text, *flags, dtype=np.float32, shape=("n", 3), status=0):
        (tmp_path / "model.onnx").write_bytes(identity(dtype, shape))
        (tmp_path / "x.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        done = command("run", "model.onnx", "x.csv", "--output", "y.npy", *flags, status=status)
        return done.stderr if status else np.load(tmp_path / "y.npy")

    return run


SAVED = {
    "clean": CLEAN,
    "header": HEADED,
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": HEADED.replace("\n", "\r\n"),
    "cr": HEADED.replace("\n", "\r"),
    "no last newline": CLEAN.strip(),
    "utf-16": HEADED.replace(",", "\t").encode("utf-16"),
    "latin-1": HEADED.replace("t", "°C").encode("latin-1"),
    "title": 'Run 7, of 2024\n"Two\nlines; ""quoted""",,\n\n' + HEADED,
    "units": "t,q_v,p\nK,kg/kg,Pa\n" + CLEAN,
    "names with digits": "2m_temperature,10m_wind,x1\n" + CLEAN,
    "empty rows": ",,\n" + HEADED.replace("\n", "\n \n") + ",,\n,,\n",
    "empty columns": "".join(f",{line},,\n" for line in HEADED.splitlines()),
    "quotes": '"0.5","-1.25","1,234.5"\n"2", "0" ,"0.001"\n',
    "tabs": HEADED.replace(",", "\t"),
    "semicolons": HEADED.replace(",", ";"),
    "decimal commas": "sep=;\n" + GERMAN,
    "decimal commas, grouped": GERMAN.replace("1234", "1.234"),
    "grouped by spaces": GERMAN.replace("1234", "1\u00a0234"),
    "decimal commas, quoted": '"0,5","-1,25","1234,5"\n2,0,"0,001"\n',
    "typed": " +.5 , \u22121.25,1234.50\u00a0\n2., 0, 1E-3\n",
    "fortran": "  5.0D-01\t -1.25D+00   1.2345D+03\n  2.0D+00  0.0D+00   1.0D-03\n",
    "numpy": "# 2 3\n0.5 -1.25 1234.5\n# 1\n2 0 0.001\n",
    "pandas": ",0,1,2\n0,0.5,-1.25,1234.5\n1,2,0,0.001\n",
    "r": '"","t","q","p"\n"one",0.5,-1.25,1234.5\n"two",2,0,0.001\n',
}


@pytest.mark.parametrize("kind", SAVED)
def test_a_saved_form_gives_the_clean_result(read, kind):
    np.testing.assert_array_equal(read(SAVED[kind]), X, strict=True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADED + "\n1,n/a,3\n", ':5: column 2 ("q_v") holds "n/a", which is not a number'),
        ("1,oops,3\n" + CLEAN, ':1: column 2 holds "oops"'),
        ("t,q,p\nNA,NA,NA\n" + CLEAN, ':2: column 1 ("t") holds "NA"'),
        ("5%,6%,7%\n" + CLEAN, ':1: column 1 holds "5%"'),
        (CLEAN + "1,,3\n", ":3: column 2 is empty"),
        ("t,q,p\n,2,3\n" + CLEAN, ':2: column 1 ("t") is empty'),
        (",2,3\n" + CLEAN, ":1: column 1 is empty"),
        (CLEAN + "1,2\n", ":3: this row ends at column 2, but the first row of data, on line 1"),
        (CLEAN + "Total\n", ":3: this row ends at column 1"),
        (CLEAN + '1,"2,3\n4,5,6\n', ":3: a quote opens here"),
        (CLEAN + "1,2,1e39\n", ':3: column 3 holds "1e39", which float32 cannot hold'),
        (
            "0,5;1;2\n0.5;1;2\n",
            ':2: column 1 holds "0.5", but this file\'s decimal mark is a comma',
        ),
        ("1;2;3\n1;2.500;3\n", ':2: "2.500" may have a decimal mark or a thousands separator'),
        ('1,"2,500",3\n', ':1: "2,500" may have'),
        ("0,1,2\n" + CLEAN, ":1: this row counts from 0"),
        ("t,q,p\n", ":1: the file ends with no row of numbers"),
        ("", ": the file is empty"),
        ("1,2,3,4\n", ': input "x": the table from line 1 has 1 row of 4 columns'),
        (b"PK\3\4", ": this is a workbook"),
    ],
)
def test_a_fault_or_a_doubt_is_named_with_its_line(read, text, message):
    assert read(text, status=2).startswith("error: x.csv" + message)


def test_flags_settle_each_doubt(read):
    assert read("1;2.500;3\n", "--decimal", "point").tolist() == [[1, 2.5, 3]]
    assert read("1;2.500;3\n", "--decimal", "comma").tolist() == [[1, 2500, 3]]
    assert read("0,1,2\n4,5,6\n", "--skip-lines", 0).tolist() == [[0, 1, 2], [4, 5, 6]]
    assert read("0,1,2\n4,5,6\n", "--skip-lines", 1).tolist() == [[4, 5, 6]]
    assert "--decimal comma" in read("0,5\n1,25\n", shape=["n", 1], status=2)
    assert read("0,5\n1,25\n", "--decimal", "comma", shape=["n"]).tolist() == [0.5, 1.25]


def test_named_columns_are_read_in_the_order_given(read):
    table = "Run 7\nsite;p;day;t;q v;note\n;Pa;;K;kg/kg\nOslo, N;1234,5;Mon;0,5;-1,25;wet\n"
    table += "Rome;0,001;Tue;2;0\n"
    np.testing.assert_array_equal(read(table, "--columns", "t, q v,p"), X)
    assert "no line names each" in read(table, "--columns", "t,q,p", status=2)
    assert ':6: column 4 ("t") is empty' in read(table + "x;1", "--columns", "t,t,p", status=2)
    shifted = table + "a;1;2;3;4;5;6"
    assert ":6: this row ends at column 7" in read(shifted, "--columns", "t,t,p", status=2)


def test_the_report_says_where_the_table_starts(read, command):
    read(SAVED["pandas"])
    assert "float32[2, 3] from line 2, column 2" in command("run", "model.onnx", "x.csv").stdout
    (entry,) = json.loads(command("run", "model.onnx", "x.csv", "--json").stdout)["inputs"]
    assert entry == {"name": "x", "shape": [2, 3], "first_line": 2, "first_column": 2}


@pytest.mark.parametrize(
    ("declared", "text", "expected"),
    [
        (None, "1,2\n3,4", [[1, 2], [3, 4]]),
        ([], "7", 7),
        (["n"], "1,2,3", [1, 2, 3]),
        (["n"], "1\n2\n3", [1, 2, 3]),
        (["a", "b"], "1,2,3", [[1, 2, 3]]),
        (["n", 2, 2], "1,2,3,4", [[[1, 2], [3, 4]]]),
        ([1, 2, 2], "1,2\n3,4", [[[1, 2], [3, 4]]]),
        ([2, "n"], "1,2\n3,4\n5,6", [[1, 3, 5], [2, 4, 6]]),
    ],
)
def test_a_table_takes_the_models_shape(read, declared, text, expected):
    assert read(text, shape=declared).tolist() == expected


@pytest.mark.parametrize(
    ("dtype", "cell"),
    [("q", "1.5"), ("b", "128"), ("B", "-1"), ("Q", "-1"), ("?", "2"), ("e", "1e5")],
)
def test_a_value_is_never_wrapped_or_cut(read, dtype, cell):
    assert "cannot hold" in read(cell, dtype=dtype, shape=["n"], status=2)


def test_whole_numbers_and_truths_may_be_spelled_otherwise(read):
    assert read("3.0,1e2,+4", dtype="i").tolist() == [[3, 100, 4]]
    assert read("TRUE,false,1", dtype="?").tolist() == [[True, False, True]]


@pytest.mark.parametrize("dtype", "?bHqQefd")
@pytest.mark.parametrize("table", ["y.csv", "y.tsv"])
def test_what_is_written_reads_back_exactly(command, tmp_path, dtype, table):
    x = np.frombuffer(np.random.default_rng(0).bytes(4800), "B" if dtype == "?" else dtype)
    x = (x > 127 if dtype == "?" else x).reshape(-1, 2, 3)
    (tmp_path / "model.onnx").write_bytes(identity(dtype, ["n", 2, 3]))
    np.save(tmp_path / "x.npy", x)
    command("run", "model.onnx", "x.npy", "--output", table)
    separator = "," if table == "y.csv" else "\t"
    header, *rows = csv.reader((tmp_path / table).read_text().splitlines(), delimiter=separator)
    assert header == [f"y[{i}][{j}]" for i in range(2) for j in range(3)]
    number = float if dtype in "efd" else int
    np.testing.assert_array_equal(
        np.array([[*map(number, row)] for row in rows], dtype), x.reshape(-1, 6)
    )
    command("run", "model.onnx", table, "x.npy", "--rtol", 0, "--atol", 0)
    command("run", "model.onnx", "x.npy", table, "--rtol", 0, "--atol", 0)


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ('=HYPERLINK("x","y")', '\'=HYPERLINK("x","y")'),
        ("@SUM(A1)", "'@SUM(A1)"),
        ("+1+1", "'+1+1"),
        ("-x", "'-x"),
        ("\t=1+1", "' =1+1"),
        ("a;=1+1", "a;'=1+1"),
        ("a,b\r\n=c", "a,b  =c"),
        ("123", "'123"),
        ("nan", "'nan"),
        ("débit", "débit"),
    ],
)
def test_a_name_stays_text_in_the_header(command, tmp_path, name, cell):
    node = helper.make_node("Identity", ["x"], [name])
    ports = [declare(port, shape=["n"]) for port in ("x", name)]
    (tmp_path / "model.onnx").write_bytes(model_of([node], ports[:1], ports[1:]))
    np.float32([1.5, 2]).tofile(tmp_path / "x.f32")
    command("run", "model.onnx", "x.f32", "--output", "y.csv")
    with (tmp_path / "y.csv").open(newline="", encoding="utf-8") as file:
        assert list(csv.reader(file)) == [[cell], ["1.5"], ["2"]]
    command("run", "model.onnx", "y.csv", "x.f32")
