"""The module under the load of a long program. load_test.cpp has the same for the library."""

import contextlib
import resource
from pathlib import Path

import numpy as np
import pytest

import tenon


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()


@pytest.mark.parametrize("calls", [200_000, pytest.param(10_000_000, marks=pytest.mark.full)])
@pytest.mark.bounds_memory
def test_calls_and_refusals_do_not_grow_memory(mlp, calls):
    engine = tenon.Engine(mlp / "model.onnx", threads=1)
    context, x = engine.context(), np.ones((7, 4), "f")
    y = np.empty((7, 3), "f")

    def call(times):
        for turn in range(times // 4):
            rows = 1 + turn % 7
            engine.run({"x": x[:rows]})
            context.run({"x": x[:rows]})
            context.run({"x": x[:rows]}, {"y": y[:rows]})
            engine.run({"x": x[:rows]}, {"y": y[:rows]})
            if turn % 10 == 0:
                with contextlib.suppress(tenon.InputError):
                    engine.run({"x": y})

    call(20_000)
    before = resident_bytes()
    call(calls)
    assert resident_bytes() - before < 512 * 1024
