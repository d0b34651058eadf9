"""Checks Tenon and its CPU peers against each other, and times it beside the quicker peer."""

import json
import subprocess
import sys
from collections.abc import Iterable
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import peers
import tenon
from openvino_peer import open_openvino
from timing import Call, Method, Times, alternate, seconds_for
from workloads import Workload

Row = dict[str, Any]

PEERS = ("ort", "openvino")
CHUNK_SIZES = (128, 256, 512, 1024, 2048, 4096, 16384)


class Contenders(NamedTuple):
    """The calls that give the right results, and for each other peer what it did instead."""

    calls: dict[str, Call]
    failures: dict[str, str]

    def peers(self) -> list[str]:
        return [peer for peer in PEERS if peer in self.calls]


@cache
def limits(threads: int) -> tenon.MachineLimits:
    """The best of three, since noise only ever lowers a peak."""
    measured = [tenon.measure_machine(threads=threads) for _ in range(3)]
    return tenon.MachineLimits(*(max(values) for values in zip(*measured, strict=True)))


def share_of_peak(operations: float, seconds: float, threads: int = 1) -> float:
    return operations / seconds / limits(threads).operations_per_second


def check(results: Iterable[NDArray[Any]], expected: list[NDArray[Any]], work: Workload) -> None:
    for result, wanted in zip(results, expected, strict=True):
        np.testing.assert_allclose(result, wanted, work.rtol, work.atol, strict=True)


def contenders(work: Workload, threads: int, with_fast: bool = False) -> Contenders:
    """Raises AssertionError unless Tenon gives ONNX Runtime's results."""
    calls: dict[str, Call] = {"ort": partial(peers.open_ort(work.model, threads), work.feeds)}
    expected: Any = calls["ort"]()
    engines = {"tenon": tenon.Engine(work.model, threads=threads)}
    if with_fast:
        engines["fast"] = tenon.Engine(work.model, threads=threads, precision="fast")
    for name, engine in engines.items():
        check(engine.run(work.feeds).values(), expected, work)
        calls[name] = partial(engine.run, work.feeds)
    try:
        run = open_openvino(work.model, threads, work.feeds)
        check(run(work.feeds), expected, work)
    except (RuntimeError, AssertionError) as error:
        print(f"OpenVINO is left out: {error}", file=sys.stderr)
        failure = "differs" if isinstance(error, AssertionError) else "cannot run it"
        return Contenders(calls, {"openvino_failure": failure})
    return Contenders(calls | {"openvino": partial(run, work.feeds)}, {})


def in_chunks(peer: str, work: Workload, size: int) -> Call:
    """A peer on slices of the batch, on one thread. It is not charged for joining their results."""
    x = work.feeds["x"]
    chunks = [{"x": x[start : start + size]} for start in range(0, len(x), size)]
    if peer == "ort":
        run = run_last = peers.open_ort(work.model, 1)
    else:
        run, run_last = (open_openvino(work.model, 1, chunks[i]) for i in (0, -1))
    *whole, last = chunks
    return lambda: ([run(chunk) for chunk in whole], run_last(last))


def best_chunks(work: Workload, candidates: list[str]) -> tuple[str, int]:
    """The peer and the size of chunk that are quickest on the start of the batch."""
    start = work._replace(feeds={"x": work.feeds["x"][: 2 * CHUNK_SIZES[-1]]})

    def trial(choice: tuple[str, int]) -> float:
        call = in_chunks(choice[0], start, choice[1])
        return min(seconds_for(call) for _ in range(3))

    return min(((peer, size) for peer in candidates for size in CHUNK_SIZES), key=trial)


def against_peers(field: Contenders, method: Method) -> tuple[Row, Times]:
    """Times every call in the same rounds. The row's `peer` is the one with the lower median."""
    times = alternate(field.calls, method.rounds, method.seconds_a_turn)
    peer = min(field.peers(), key=times.median)
    row = {f"{name}_seconds": times.median(name) for name in field.calls} | field.failures
    return row | {"peer": peer} | times.ratio_and_spread("peer", peer, "tenon"), times


def peak_memory(model: peers.Model, feeds: peers.Arrays) -> Row:
    """Of Tenon and of ONNX Runtime, each in a process of its own."""
    row: Row = {}
    with TemporaryDirectory() as folder:
        path, inputs = Path(folder, "model.onnx"), Path(folder, "inputs.npz")
        if isinstance(model, bytes):
            path.write_bytes(model)
        else:
            path = model
        np.savez(inputs, allow_pickle=False, **feeds)
        for peer in ("tenon", "ort"):
            script = Path(__file__).with_name("peak_memory.py")
            printed = subprocess.check_output([sys.executable, script, peer, path, inputs])
            row |= {f"{peer}_{key}_bytes": value for key, value in json.loads(printed).items()}
    return row
