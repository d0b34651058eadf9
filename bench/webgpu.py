"""The WebGPU shaders on a real adapter, through Deno, by the device's clock."""

import shutil
import statistics
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

import javascript
import tenon
import workloads
from timing import Method
from zoo.dense import DENSE_NETS
from zoo.graph import Feeds

CLOCK = javascript.HERE / "device_clock.js"


def timed(models: list[Path | bytes], feeds: Feeds, rounds: int) -> list[dict[str, Any]]:
    """For each model the card, the outputs, and the seconds of each round."""
    if not shutil.which("deno") or not (javascript.PACKAGE / "src" / "tenon.wasm").exists():
        raise workloads.UnavailableError("it needs Deno, and the package that `make web` builds")
    with closing(javascript.Node(javascript.DENO)) as deno:
        if not (card := deno.call(CLOCK, "realAdapter")):
            raise workloads.UnavailableError("there is no GPU, and software's times mean nothing")
        return [{"card": card, **run} for run in deno.call(CLOCK, "measure", models, feeds, rounds)]


def on_the_device(name: str, method: Method) -> Iterator[dict[str, Any]]:
    is_dense = name in DENSE_NETS
    work = workloads.dense(DENSE_NETS[name]) if is_dense else workloads.whole_graph(name)
    (measured,) = timed([work.model], work.feeds, method.rounds)
    engine = tenon.Engine(work.model)
    for key, expected in engine.run(work.feeds).items():
        np.testing.assert_allclose(measured["outputs"][key], expected, work.rtol, work.atol)
    yield {
        "batch": DENSE_NETS[name].batch if is_dense else 1,
        "card": measured["card"],
        "device_seconds": statistics.median(measured["seconds"]),
        "operations": sum(step.operations for step in engine.context().profile(work.feeds)),
    }
