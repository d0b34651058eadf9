"""The npm package in Node.js, against the native build held to 128-bit vectors."""

import shutil
import subprocess
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from typing import Any

import numpy as np

import javascript
import tenon
import workloads
from timing import Method, alternate, repeats_for
from zoo.dense import DENSE_NETS

MODELS = (*DENSE_NETS, *workloads.PUBLISHED_VISION, *workloads.LARGE)
ENGINES = javascript.HERE / "engines.js"
# Each turn is one message to Node.js and back, which takes some 100 microseconds.
SHORTEST_TURN = 0.02
# V8 starts on unoptimised code, and replaces each function once it is seen to be hot.
WARM_UP_SECONDS = 0.5


def start_node() -> javascript.Node:
    if not shutil.which("node") or not (javascript.PACKAGE / "src" / "tenon.wasm").exists():
        raise workloads.UnavailableError("it needs the package that `make web` builds")
    return javascript.Node()


def against_native(name: str, method: Method) -> Iterator[dict[str, Any]]:
    is_dense = name in DENSE_NETS
    work = workloads.dense(DENSE_NETS[name]) if is_dense else workloads.whole_graph(name)
    isa = next(isa for isa in tenon.available_isas() if isa in ("sse4", "neon", "portable"))
    engine = tenon.Engine(work.model, threads=1, isa=isa)
    expected = engine.run(work.feeds)
    native = partial(engine.run, work.feeds, expected)
    count = repeats_for(native, SHORTEST_TURN)

    with closing(start_node()) as node:
        for key, result in node.call(ENGINES, "prepare", work.model, work.feeds).items():
            np.testing.assert_allclose(result, expected[key], work.rtol, work.atol, strict=True)
        calls = {
            "native": lambda: [native() for _ in range(count)],
            "wasm": lambda: node.call(ENGINES, "repeat", count),
        }
        repeats_for(calls["wasm"], WARM_UP_SECONDS)
        times = alternate(calls, method.rounds, method.seconds_a_turn)
    yield {
        "batch": DENSE_NETS[name].batch if is_dense else 1,
        "isa": isa,
        "node": subprocess.check_output(["node", "--version"], text=True).strip("v\n"),
        **{f"{key}_seconds": times.median(key) / count for key in calls},
        "wasm_ratio": times.ratio("wasm", "native"),
    }
