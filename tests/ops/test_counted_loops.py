"""Loops and Scans whose trips can be counted before they run, and so need no step on the host."""

import numpy as np
import pytest

import peers
import tenon
from counted_loops import COUNTED, UNCOUNTED, feeds_for
from text_models import parsed


def agreeing_engine(text, device):
    model = parsed(text)
    engine = tenon.Engine(model, device=device)
    for batch in (3, 1):
        feeds = feeds_for(batch)
        for result, expected in zip(
            engine.run(feeds).values(), peers.open_ort(model, 1)(feeds), strict=True
        ):
            np.testing.assert_allclose(result, expected, 1e-5, 1e-5, strict=True)
    return engine


@pytest.mark.parametrize("name", COUNTED)
def test_a_counted_loop_is_part_of_one_plan(name, device, command, tmp_path):
    agreeing_engine(COUNTED[name], device)
    (tmp_path / "model.onnx").write_bytes(parsed(COUNTED[name]))
    assert "host" not in command("inspect", tmp_path / "model.onnx").stdout


@pytest.mark.parametrize("name", UNCOUNTED)
def test_other_loops_still_run(name, device):
    agreeing_engine(UNCOUNTED[name], device)


def test_a_count_from_an_input_may_change_or_be_zero():
    engine = tenon.Engine(
        parsed("""(int64 count, float[2] x) => (float[2] y, float[m, 2] all) {
        y, all = Loop(count, "", x) <body = b (int64 i, bool c, float[2] s) => (bool d,
          float[2] t, float[2] u) {
          d = Identity(c) f = Cast <to = 1> (i) t = Add(s, f) u = Neg(s) }> }""")
    )
    for count in (40, 0, 1, 41):
        y, stacked = engine.run({"count": np.array(count), "x": np.float32([0, 1])}).values()
        sums = np.cumsum([0, *range(count)])[:, None] + np.float32([0, 1])
        np.testing.assert_array_equal(y, sums[-1])
        np.testing.assert_array_equal(stacked, -sums[:-1])
