"""The start-up suites: the time to the first result, its targets, and the settings of reads."""

import json
import subprocess
from collections.abc import Iterator
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any

import onnx
from starts import Starts, fixture
from targets import at_least, at_most
from timing import Method
from zoo.graph import Graph

Row = dict[str, Any]

BUDGET = 270 << 20  # Half of the full model.
# Each state of the machine: whether storage is cold, and what Tenon's cache holds.
STATES = {
    "cold storage, empty cache": (True, "empty"),
    "cold storage, warm cache": (True, "filled"),
    "warm page cache, no cache": (False, "none"),
    "warm page cache, empty cache": (False, "empty"),
    "warm page cache, warm cache": (False, "filled"),
}


def rounds_of(name: str, method: Method) -> int:
    return 3 * method.rounds if name == "reduced" else min(method.rounds, 7)


def first_results(name: str, method: Method) -> Iterator[Row]:
    files = fixture(name)
    for is_cold in (True, False):
        states = {state: cache for state, (cold, cache) in STATES.items() if cold == is_cold}
        kinds = {
            s: partial(files.tenon, cache, is_cold, later_runs=3) for s, cache in states.items()
        }
        kinds["onnx"] = partial(files.ort, files.model, is_cold, later_runs=3)
        kinds["ort"] = partial(files.ort, files.ort_model, is_cold)
        starts = Starts(kinds, rounds_of(name, method))
        for state, cache in states.items():
            figures = ["first_seconds", "prepared_seconds", "processor_seconds", "later_seconds"]
            figures += ["threads", "storage_bytes", "peak_bytes"]
            row: Row = {"state": state} | {key: starts.median(state, key) for key in figures}
            for peer in ("onnx", "ort"):
                row[f"{peer}_seconds"] = starts.median(peer)
                row[f"{peer}_storage_bytes"] = starts.median(peer, "storage_bytes")
            row["ort_ratio"] = starts.ratio("onnx", state)
            row["later_ratio"] = starts.ratio("onnx", state, "later_seconds")
            row["target"] = 4 if cache == "filled" and name == "full" and not is_cold else 1
            keeps_pace = row["target"] == 1 or row["later_ratio"] >= 1
            yield row | {"is_met": row["ort_ratio"] >= row["target"] and keeps_pace}


def cache_gain(method: Method) -> Iterator[Row]:
    files = fixture("reduced")
    kinds = {cache: partial(files.tenon, cache, False) for cache in ("none", "filled")}
    gain = 1 - Starts(kinds, rounds_of("reduced", method)).ratio("filled", "none")
    claim = "Share of the time to the first result that a warm cache saves, `reduced` model"
    yield at_least(claim, 100 * gain, 20, "%")


def single_reader(method: Method) -> Iterator[Row]:
    for name, limit in (("full", 1), ("reduced", 1.03)):
        start = partial(fixture(name).tenon, "none", True)
        starts = Starts(
            {"chosen": start, "single": partial(start, tuning={"readers": 1})},
            rounds_of(name, method),
        )
        claim = (
            f"Time to the first result over that with one reading thread, `{name}`, cold storage"
        )
        yield at_most(claim, starts.ratio("chosen", "single"), limit)


def overlapping_seconds(events: list[Row], kinds: tuple[str, ...]) -> float:
    """How long a task of each kind was running at once."""
    edges = sorted(
        (event["ts"] + event["dur"] * (change < 0), change, kind)
        for event in events
        for kind in kinds
        for change in (1, -1)
        if event["cat"].startswith(kind)
    )
    running, total, last = dict.fromkeys(kinds, 0), 0.0, 0.0
    for time, change, kind in edges:
        total += (time - last) * all(running.values())
        running[kind], last = running[kind] + change, time
    return total / 1e6


def overlap(method: Method) -> Iterator[Row]:
    files = fixture("full")
    events = files.tenon("none", True, trace=True)["trace"]
    together = overlapping_seconds(events, ("read", "compute", "inference"))
    claim = "Time for which reading, packing and inference all run at once, in a trace"
    yield at_least(claim, 1e3 * together, 1, "ms")
    start = partial(files.tenon, "none", False, memory_budget=BUDGET)
    kinds = {"early": start, "none": partial(start, tuning={"priorities": 0})}
    gain = Starts(kinds, rounds_of("full", method)).ratio("none", "early")
    claim = "Speed-up from loading early steps' weights first, with `memory_budget` at 270 MiB"
    yield at_least(claim, gain, 1)


def overhead(method: Method) -> Iterator[Row]:
    # Many steps, with so little work that a microsecond shows. A softmax over the batch
    # keeps them from being fused.
    graph = Graph("steps", 17)
    x = graph.input("x", ["n", 16])
    for _ in range(36):
        x = graph.node("Softmax", graph.node("MatMul", x, graph.normal([16, 16], 1)), axis=0)
    graph.output(x, "y", ["n", 16])
    with TemporaryDirectory() as folder:
        onnx.save(graph.model(), f"{folder}/model.onnx")
        times = json.loads(subprocess.check_output(["tenon-overhead", f"{folder}/model.onnx"]))
    claim = "Time that a prepared Engine adds to each run of its plan"
    yield at_most(claim, 1e6 * times["extra_seconds"], 1, "µs")


def budget(method: Method) -> Iterator[Row]:
    for cache, words in (("none", "no"), ("empty", "an empty"), ("filled", "a warm")):
        figures = fixture("full").tenon(cache, False, memory_budget=BUDGET, later_runs=1)
        claim = f"Peak memory of the process, with `memory_budget` at 270 MiB and {words} cache"
        yield at_most(claim, figures["peak_bytes"] / 2**20, 400, "MiB")


TARGETS = {each.__name__: each for each in (cache_gain, single_reader, overlap, overhead, budget)}


def targets(name: str, method: Method) -> Iterator[Row]:
    return TARGETS[name](method)


# For each class of reads: whether storage is cold, and what Tenon's cache holds.
READS = {
    "read_cached": (False, "none"),
    "read_storage": (True, "none"),
    "page_in": (True, "filled"),
}
TRIALS = {
    "readers": (1, 2, 4, 8),
    "request_bytes": (1 << 18, 1 << 22, 1 << 26),
    "ahead_bytes": (1 << 22, 1 << 24, 1 << 26, 1 << 28),
}


def reads(name: str, method: Method) -> Iterator[Row]:
    """Each setting in turn, with the others as they are chosen."""
    is_cold, cache = READS[name]
    start = partial(fixture("full").tenon, cache, is_cold)
    for setting, values in TRIALS.items():
        kinds = {str(x): partial(start, tuning={f"{name}.{setting}": x}) for x in values}
        starts = Starts(kinds, rounds_of("full", method))
        yield {"setting": setting, "seconds": {value: starts.median(value) for value in kinds}}
