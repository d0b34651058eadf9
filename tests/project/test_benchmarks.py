"""The benchmarks' arithmetic and tables. Nothing here depends on a time."""

import subprocess
import sys
from importlib.util import find_spec

import pytest

import columns
import comparison
import tables
import targets
import workloads
from timing import Method, Times
from zoo.dense import DenseNet

SMALL_NET = DenseNet((3, 4, 2), "Tanh", 5)


def test_a_ratio_is_the_median_over_pairs():
    assert Times({"a": [2, 30, 4], "b": [1, 10, 8]}).ratio("a", "b") == 2


@pytest.mark.parametrize(
    ("ratios", "text"),
    [
        ([1.01, 1.02, 1.04, 1.1, 1.2], "1.04"),
        ([0.97, 1.02, 1.04, 1.1, 1.2], "1.04, tie"),
        ([0.8, 0.9, 0.9, 0.9, 0.99], "0.90"),
        ([0.9] * 2 + [1.5] * 13, "1.50"),
        ([0.9] * 3 + [1.5] * 12, "1.50, tie"),
    ],
)
def test_a_ratio_is_a_tie_if_each_side_won_a_fifth_of_the_rounds(ratios, text):
    row = Times({"a": ratios, "b": [1] * len(ratios)}).ratio_and_spread("peer", "a", "b")
    assert columns.ratio("peer")(row) == text


def test_a_tie_does_not_hide_a_model_that_is_slower():
    quicker = {"peer_ratio": 1.2, "peer_spread": [1.1, 1.3]}
    tied = {"peer_ratio": 0.9, "peer_spread": [0.8, 1.1]}
    slower = {"peer_ratio": 0.95, "peer_spread": [0.94, 0.96]}
    groups = [quicker], [quicker, tied], [quicker, tied, slower]
    verdicts = [columns.verdict(targets.none_slower("Models", rows)) for rows in groups]
    assert verdicts == ["met", "a tie", "**missed**"]


def test_only_a_network_near_the_copy_rate_is_excused_from_its_ratio():
    def row(kind, ratio, share):
        errors = {"tenon_error": 1, "peer_error": 1}
        return {"type": kind, "peer_ratio": ratio, "share_of_copy_rate": share} | errors

    rows = [row("float32", 1.5, 0.6), row("float32", 3.5, 0.1), row("float64", 2.5, 0.1)]
    assert [each["figure"] for each in targets.dense_networks_on_a_gpu(rows)] == [3.5, 2.5, 1]
    rows.append(row("float32", 2.9, 0.4))
    assert not next(targets.dense_networks_on_a_gpu(rows))["is_met"]


@pytest.mark.parametrize(("quicker", "slower"), [("ort", "openvino"), ("openvino", "ort")])
def test_the_ratio_is_against_the_quicker_peer(quicker, slower, monkeypatch):
    times = Times({"tenon": [1], quicker: [2], slower: [3]})
    monkeypatch.setattr(comparison, "alternate", lambda *_: times)
    field = comparison.Contenders(dict.fromkeys(times.rounds), {})
    row, _ = comparison.against_peers(field, Method(1, 0, [1]))
    assert (row["peer"], row["peer_ratio"]) == (quicker, 2)


def refusing(*_):
    raise RuntimeError("no such operator")


def wrong(*_):
    return lambda feeds: [feeds["x"][:, :2]]


@pytest.mark.parametrize(("opener", "cell"), [(refusing, "cannot run it"), (wrong, "differs")])
def test_a_peer_without_the_right_result_is_shown_and_not_timed(opener, cell, monkeypatch):
    monkeypatch.setattr(comparison, "open_openvino", opener)
    field = comparison.contenders(workloads.dense(SMALL_NET), 1)
    row, _ = comparison.against_peers(field, Method(1, 0, [1]))
    assert (row["peer"], columns.GRAPH["OpenVINO"](row)) == ("ort", cell)


@pytest.mark.skipif(not find_spec("openvino"), reason="openvino is not installed")
def test_openvino_loads_without_its_converter_and_telemetry(root):
    code = "import sys, openvino_peer as p; p.core(); print(*filter(sys.modules.get, sys.modules))"
    modules = subprocess.check_output([sys.executable, "-c", code], cwd=root / "bench", text=True)
    assert "openvino._pyopenvino" in modules
    assert "openvino.tools.ovc" not in modules and "telemetry" not in modules


@pytest.mark.parametrize(
    ("seconds", "text"), [(3e-9, "3 ns"), (9.997e-4, "1 ms"), (12.34, "12.3 s")]
)
def test_durations_take_the_unit_that_fits(seconds, text):
    assert columns.duration(seconds) == text


@pytest.mark.parametrize("path", tables.PAGES, ids=lambda path: path.name)
def test_the_published_tables_are_made_from_the_kept_results(path):
    page = path.read_text(encoding="utf-8")
    assert tables.with_tables(page) == page, "run bench/tables.py"
