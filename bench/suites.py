"""What each benchmark measures. A suite gives rows of figures for each of its names."""

import json
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import thread_time
from typing import Any, NamedTuple

import numpy as np

import fortran
import generated
import growth
import peers
import sealed
import startup
import template_layers
import tenon
import webassembly
import webgpu
import workloads
from timing import Call, Method, alternate, seconds_for
from workloads import Workload
from zoo.dense import DENSE_NETS, DenseNet

Row = dict[str, Any]

CHUNK_SIZES = (128, 256, 512, 1024, 2048, 4096, 16384)


@cache
def limits(threads: int) -> tenon.MachineLimits:
    """The best of three, since noise only ever lowers a peak."""
    measured = [tenon.measure_machine(threads=threads) for _ in range(3)]
    return tenon.MachineLimits(*(max(values) for values in zip(*measured, strict=True)))


def checked_calls(work: Workload, threads: int) -> dict[str, Call]:
    """Raises AssertionError unless the two give the same results."""
    ours, theirs = peers.open_tenon(work.model, threads), peers.open_ort(work.model, threads)
    for result, expected in zip(ours(work.feeds).values(), theirs(work.feeds), strict=True):
        np.testing.assert_allclose(result, expected, work.rtol, work.atol, strict=True)
    return {"tenon": partial(ours, work.feeds), "ort": partial(theirs, work.feeds)}


def best_chunks(work: Workload) -> tuple[int, Call]:
    """ONNX Runtime on slices of the batch. It is not charged for joining their results."""
    run, x = peers.open_ort(work.model, 1), work.feeds["x"]

    def in_chunks(size: int, samples: int) -> object:
        return [run({"x": x[start : start + size]}) for start in range(0, samples, size)]

    def trial(size: int) -> float:
        return min(seconds_for(partial(in_chunks, size, 2 * CHUNK_SIZES[-1])) for _ in range(3))

    best = min(CHUNK_SIZES, key=trial)
    return best, partial(in_chunks, best, len(x))


def compare(work: Workload, threads: int, method: Method, **others: Call) -> Row:
    times = alternate(checked_calls(work, threads) | others, method.rounds, method.seconds_a_turn)
    steps = tenon.Engine(work.model, threads=threads).context().profile(work.feeds)
    rate = sum(step.operations for step in steps) / times.median("tenon")
    return {
        "threads": threads,
        **{f"{name}_seconds": times.median(name) for name in times.rounds},
        **{f"{name}_ratio": times.ratio(name, "tenon") for name in times.rounds if name != "tenon"},
        "share_of_peak": rate / limits(threads).operations_per_second,
    }


def compare_dense(net: DenseNet, work: Workload, method: Method, **others: Call) -> Row:
    """The share of the peak counts the layers' multiply-adds, and not the activations."""
    row = net._asdict() | compare(work, 1, method, **others)
    rate = net.operations() * net.batch / row["tenon_seconds"]
    return row | {"share_of_peak": rate / limits(1).operations_per_second}


def dense(name: str, method: Method) -> Iterator[Row]:
    work = workloads.dense(DENSE_NETS[name])
    size, chunked = best_chunks(work)
    yield compare_dense(DENSE_NETS[name], work, method, chunked=chunked) | {"chunk": size}


def sweep(name: str, method: Method) -> Iterator[Row]:
    net = workloads.random_net(int(name))
    yield compare_dense(net, workloads.dense(net), method)


def in_halves(work: Workload, thread: ThreadPoolExecutor) -> Call:
    """Two Engines that share nothing: what the machine gives this work on two cores."""
    first, second = (
        partial(peers.open_tenon(work.model, 1), {"x": half})
        for half in np.array_split(work.feeds["x"], 2)
    )

    def both() -> object:
        other = thread.submit(second)
        return first(), other.result()

    return both


def scaling(name: str, method: Method) -> Iterator[Row]:
    work = workloads.dense(DENSE_NETS[name])
    calls = {
        f"{peer}{threads}": call
        for threads in (1, 2)
        for peer, call in checked_calls(work, threads).items()
    }
    with ThreadPoolExecutor(1) as thread:
        calls["halves"] = in_halves(work, thread)
        times = alternate(calls, method.rounds, method.seconds_a_turn)
    yield {
        "batch": DENSE_NETS[name].batch,
        "one_thread_seconds": times.median("tenon1"),
        "two_threads_seconds": times.median("tenon2"),
        "tenon_gain": times.ratio("tenon1", "tenon2"),
        "halves_gain": times.ratio("tenon1", "halves"),
        "ort_gain": times.ratio("ort1", "ort2"),
        "ort_ratio": times.ratio("ort2", "tenon2"),
    }


def generated_code(name: str, method: Method) -> Iterator[Row]:
    net = DENSE_NETS[name]
    work = workloads.dense(net)
    assert isinstance(work.model, bytes)
    calls = generated.calls(work.model, work.feeds["x"], net.widths[-1])
    expected = peers.open_ort(work.model, 1)(work.feeds)[0]
    for call in calls.values():
        np.testing.assert_allclose(call(), expected, work.rtol, work.atol)
    engine = partial(peers.open_tenon(work.model, 1), work.feeds)
    times = alternate({"tenon": engine, **calls}, method.rounds, method.seconds_a_turn)
    rate = net.operations() * net.batch / times.median("by_sample")
    yield {
        "batch": net.batch,
        **{f"{name}_seconds": times.median(name) for name in times.rounds},
        **{f"{name}_ratio": times.ratio(name, "tenon") for name in calls},
        "share_of_peak": rate / limits(1).operations_per_second,
    }


def layers(name: str, method: Method) -> Iterator[Row]:
    net = DENSE_NETS[name]
    work = workloads.dense(net)
    expected = peers.open_ort(work.model, 1)(work.feeds)[0]
    engine = partial(peers.open_tenon(work.model, 1), work.feeds)
    with template_layers.checked_calls(net, work, expected) as calls:
        times = alternate({"tenon": engine, **calls}, method.rounds, method.seconds_a_turn)
    rate = net.operations() * net.batch / times.median("by_feature")
    yield {
        "batch": net.batch,
        **{f"{name}_seconds": times.median(name) for name in times.rounds},
        **{f"{name}_ratio": times.ratio(name, "tenon") for name in calls},
        "share_of_peak": rate / limits(1).operations_per_second,
    }


def fortran_calls(name: str, method: Method) -> Iterator[Row]:
    net = DENSE_NETS[name]
    work = workloads.dense(net._replace(batch=100_000))
    assert isinstance(work.model, bytes)
    for batch, repeats in ((1, 1000), (100_000, 1)):
        calls = fortran.calls(work.model, work.feeds["x"][:batch], net.widths[-1], repeats)
        for call in calls.values():
            np.testing.assert_allclose(call(), calls["ort"](), work.rtol, work.atol)
        times = alternate(calls, method.rounds, method.seconds_a_turn, thread_time)
        yield {
            "batch": batch,
            **{f"{key}_seconds": times.median(key) / repeats for key in calls},
            "over_cpp": times.ratio("features_first", "in_cpp"),
            "ort_ratio": times.ratio("ort", "features_first"),
            "generated_ort_ratio": times.ratio("ort", "generated"),
        }


def published(name: str, method: Method) -> Iterator[Row]:
    work = workloads.published(name)
    declared = peers.ort_session(work.model).get_inputs()[0].shape
    free = [axis for axis, size in enumerate(declared) if not isinstance(size, int)]
    for batch in (1, 100_000) if free else (1,):
        rows, axis = np.arange(batch), free[0] if free else 0
        feeds = {key: np.take(x, rows, axis, mode="wrap") for key, x in work.feeds.items()}
        yield {"batch": batch} | compare(work._replace(feeds=feeds), 1, method)


def whole_graph(name: str, method: Method) -> Iterator[Row]:
    work = workloads.whole_graph(name)
    for threads in method.threads:
        yield compare(work, threads, method)


def memory(name: str, _: Method) -> Iterator[Row]:
    work = workloads.whole_graph(name)
    row: Row = {}
    with TemporaryDirectory() as folder:
        model, inputs = Path(folder, "model.onnx"), Path(folder, "inputs.npz")
        if isinstance(work.model, bytes):
            model.write_bytes(work.model)
        else:
            model = work.model
        np.savez(inputs, allow_pickle=False, **work.feeds)
        for peer in ("tenon", "ort"):
            script = Path(__file__).with_name("peak_memory.py")
            printed = subprocess.check_output([sys.executable, script, peer, model, inputs])
            row |= {f"{peer}_{key}_bytes": value for key, value in json.loads(printed).items()}
    yield row


class Suite(NamedTuple):
    measure: Callable[[str, Method], Iterator[Row]]
    names: Sequence[str]


SUITES = {
    "dense": Suite(dense, list(DENSE_NETS)),
    "sweep": Suite(sweep, [str(seed) for seed in range(27)]),
    "scaling": Suite(scaling, list(DENSE_NETS)),
    "generated": Suite(generated_code, list(DENSE_NETS)),
    "layers": Suite(layers, list(DENSE_NETS)),
    "fortran": Suite(fortran_calls, ["tiny", "small", "tanh64"]),
    "published": Suite(published, workloads.PUBLISHED_DENSE),
    "vision": Suite(whole_graph, workloads.PUBLISHED_VISION),
    "large": Suite(whole_graph, workloads.LARGE),
    "web": Suite(webassembly.against_native, webassembly.MODELS),
    "webgpu": Suite(webgpu.on_the_device, webassembly.MODELS),
    "memory": Suite(memory, workloads.PUBLISHED_VISION + workloads.LARGE),
    "sealed": Suite(sealed.compare, workloads.published_names()),
    "growth": Suite(growth.measure, list(growth.CASES)),
    "startup": Suite(startup.first_results, ["full", "reduced", "gpt2"]),
    "startup_targets": Suite(startup.targets, list(startup.TARGETS)),
    "reads": Suite(startup.reads, list(startup.READS)),
}
