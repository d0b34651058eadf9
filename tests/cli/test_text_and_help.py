"""The command on models that take or give any strings, and on models that it refuses."""

import csv
import json

import numpy as np
import pytest

from text_models import saved

TAGGED = """(string[n] text, float[n] x) => (string[n] tagged, float[n] y) <string tag = {"!"}> {
    tagged = StringConcat(text, tag) y = Neg(x) }"""
TEXTS = ["plain", " padded ", "a, b", 'say "é"', "# no comment", "", "12", "x" * 100_000]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("delimiter", [",", ";"])
def test_a_column_of_text_is_read_as_it_is_written(command, tmp_path, encoding, delimiter):
    with open(tmp_path / "in.csv", "w", newline="", encoding=encoding) as file:
        csv.writer(file, delimiter=delimiter).writerows([["x", "text"], *enumerate(TEXTS[:-1])])
    command("run", saved(tmp_path, TAGGED), "in.csv", "--output", "out.npz")
    results = np.load(tmp_path / "out.npz")
    assert results["tagged"].tolist() == [text + "!" for text in TEXTS[:-1]]
    assert results["y"].tolist() == [-i for i in range(len(TEXTS) - 1)]


def test_strings_that_are_written_stay_text(command, tmp_path):
    model = saved(tmp_path, "(string[n] text) => (string[n] y) { y = Identity(text) }")
    np.save(tmp_path / "in.npy", ["=1+1", "@x", 'a"b,c', "\x1b[2J"])
    printed = command("run", model, "in.npy", "--output", "out.csv").stdout
    assert "\x1b" not in printed
    rows = list(csv.reader((tmp_path / "out.csv").read_text().splitlines()))
    assert rows[:4] == [["y"], ["'=1+1"], ["'@x"], ['a"b,c']]
    (tmp_path / "long.csv").write_text("\n".join(["text", *TEXTS[-2:], "# kept"]))
    command("run", model, "long.csv", "--output", "out.npy")
    assert np.load(tmp_path / "out.npy").tolist() == [*TEXTS[-2:], "# kept"]
    (tmp_path / "bare.csv").write_text("first\nsecond\n")
    assert "needs a header" in command("run", model, "bare.csv", status=2).stderr


@pytest.mark.parametrize("subcommand", ["run", "bench"])
def test_a_sequence_is_refused_by_name(command, tmp_path, subcommand):
    model = saved(tmp_path, "(seq(float[2]) s) => (y) { y = SequenceLength(s) }")
    assert (
        '"s" is sequence of float32[2], which is unsupported'
        in command(subcommand, model, status=2).stderr
    )
    assert "sequence of float32[2]" in command("inspect", model).stdout


def test_inspect_describes_a_refused_model(command, tmp_path):
    model = saved(
        tmp_path, "(float[n, 2] x) => (float[n, 2] y) { z = own.Relu(x) y = own.Magic(z) }"
    )
    printed = command("inspect", model, status=2).stdout
    for part in (
        '"x" float32[n, 2]',
        "Magic 1, Relu 1",
        "unsupported operator own.Magic",
        "has one of this name",
    ):
        assert part in printed
    document = json.loads(command("inspect", model, "--json", status=2).stdout)
    assert (document["inputs"][0]["shape"], len(document["obstacles"])) == (["n", 2], 2)


def test_bench_names_every_missing_size(command, tmp_path):
    model = saved(tmp_path, "(float[n, h, w] x, float[n, w, k] z) => (y) { y = MatMul(x, z) }")
    assert "give --dim h=N --dim w=N --dim k=N" in command("bench", model, status=2).stderr


def test_a_profile_opens_with_its_totals_and_fits_a_terminal(command, tmp_path, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    nodes = " ".join(
        f"{'long' * 20}{i + 1} = Softmax <axis = 0> ({'long' * 20}{i})" for i in range(12)
    )
    model = saved(tmp_path, f"(float[n, 2] {'long' * 20}0) => ({'long' * 20}12) {{ {nodes} }}")
    table = command("bench", model, "--profile", "--runs", 1, "--batch", 9).stdout.split("limits:")[
        1
    ]
    assert table.index("softmax (12 steps)") < table.index("slowest step")
    assert max(map(len, table.splitlines())) == 80


def test_the_seed_fixes_the_draws(command, tmp_path):
    model = saved(tmp_path, "(float[n, 2] x) => (float[n, 2] y) { y = RandomNormalLike(x) }")
    np.save(tmp_path / "x.npy", np.zeros((3, 2), np.float32))
    first, same, other = (
        command("run", model, "x.npy", "--seed", seed).stdout for seed in (1, 1, 2)
    )
    assert first == same != other
