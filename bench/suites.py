"""What each benchmark measures. A suite gives rows of figures for each of its names."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from time import thread_time
from typing import Any, NamedTuple

import numpy as np

import decoders
import derivatives
import fortran
import generated
import growth
import peers
import quantised
import sealed
import simulation
import speech
import startup
import template_layers
import tenon
import webassembly
import webgpu
import workloads
from comparison import against_peers, best_chunks, contenders, in_chunks, peak_memory, share_of_peak
from timing import Call, Method, alternate
from workloads import Workload
from zoo.dense import DENSE_NETS, DenseNet

Row = dict[str, Any]


def whole_model(work: Workload, threads: int, method: Method, with_fast: bool = False) -> Row:
    row, times = against_peers(contenders(work, threads, with_fast), method)
    if with_fast:
        row |= times.ratio_and_spread("fast", row["peer"], "fast")
    steps = tenon.Engine(work.model, threads=threads).context().profile(work.feeds)
    share = share_of_peak(sum(step.operations for step in steps), row["tenon_seconds"], threads)
    return {"threads": threads, **row, "share_of_peak": share}


def net_figures(net: DenseNet, seconds: float, threads: int = 1) -> Row:
    """The share of the peak counts the layers' multiply-adds, and not the activations."""
    share = share_of_peak(net.operations() * net.batch, seconds, threads)
    return net._asdict() | {"threads": threads, "share_of_peak": share}


def dense(name: str, method: Method) -> Iterator[Row]:
    net = DENSE_NETS[name]
    work = workloads.dense(net)
    field = contenders(work, 1)
    peer, size = best_chunks(work, field.peers())
    field.calls["chunked"] = in_chunks(peer, work, size)
    row, times = against_peers(field, method)
    row |= {"chunk_peer": peer, "chunk": size}
    row |= times.ratio_and_spread("chunked", "chunked", "tenon")
    yield net_figures(net, row["tenon_seconds"]) | row


def sweep(name: str, method: Method) -> Iterator[Row]:
    net = workloads.random_net(int(name))
    row, _ = against_peers(contenders(workloads.dense(net), 1), method)
    yield net_figures(net, row["tenon_seconds"]) | row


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
    net = DENSE_NETS[name]
    work = workloads.dense(net)
    field = contenders(work, 2)
    field.calls["one_thread"] = contenders(work, 1).calls["tenon"]
    with ThreadPoolExecutor(1) as thread:
        field.calls["halves"] = in_halves(work, thread)
        row, times = against_peers(field, method)
    row |= times.ratio_and_spread("gain", "one_thread", "tenon")
    row |= times.ratio_and_spread("halves", "one_thread", "halves")
    yield net_figures(net, row["tenon_seconds"], 2) | row


def against_the_engine(work: Workload, calls: Mapping[str, Call], method: Method) -> Row:
    engine = partial(peers.open_tenon(work.model, 1), work.feeds)
    times = alternate({"tenon": engine, **calls}, method.rounds, method.seconds_a_turn)
    row: Row = {f"{name}_seconds": times.median(name) for name in times.rounds}
    for name in calls:
        row |= times.ratio_and_spread(name, name, "tenon")
    return row


def generated_code(name: str, method: Method) -> Iterator[Row]:
    net = DENSE_NETS[name]
    work = workloads.dense(net)
    assert isinstance(work.model, bytes)
    calls = generated.calls(work.model, work.feeds["x"], net.widths[-1])
    expected = peers.open_ort(work.model, 1)(work.feeds)[0]
    for call in calls.values():
        np.testing.assert_allclose(call(), expected, work.rtol, work.atol)
    row = against_the_engine(work, calls, method)
    yield net_figures(net, row["by_sample_seconds"]) | row


def layers(name: str, method: Method) -> Iterator[Row]:
    net = DENSE_NETS[name]
    work = workloads.dense(net)
    expected = peers.open_ort(work.model, 1)(work.feeds)[0]
    with template_layers.checked_calls(net, work, expected) as calls:
        row = against_the_engine(work, calls, method)
    yield net_figures(net, row["by_feature_seconds"]) | row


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
            **net_figures(net._replace(batch=batch), times.median("features_first") / repeats),
            **{f"{key}_seconds": times.median(key) / repeats for key in calls},
            **times.ratio_and_spread("over_cpp", "features_first", "in_cpp"),
            **times.ratio_and_spread("ort", "ort", "features_first"),
            **times.ratio_and_spread("generated_ort", "ort", "generated"),
        }


def published(name: str, method: Method) -> Iterator[Row]:
    work = workloads.published(name)
    declared = peers.ort_session(work.model).get_inputs()[0].shape
    free = [axis for axis, size in enumerate(declared) if not isinstance(size, int)]
    for batch in (1, 100_000) if free else (1,):
        rows, axis = np.arange(batch), free[0] if free else 0
        feeds = {key: np.take(x, rows, axis, mode="wrap") for key, x in work.feeds.items()}
        yield {"batch": batch} | whole_model(work._replace(feeds=feeds), 1, method)


def whole_graph(name: str, method: Method) -> Iterator[Row]:
    work = workloads.whole_graph(name)
    for threads in method.threads:
        yield whole_model(work, threads, method, with_fast=True)


def memory(name: str, _: Method) -> Iterator[Row]:
    work = workloads.whole_graph(name)
    yield peak_memory(work.model, work.feeds)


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
    "speech": Suite(speech.measure, speech.MODELS),
    "workloads": Suite(simulation.workload, simulation.WORKLOADS),
    "graph_networks": Suite(simulation.graph_network, list(simulation.NODES)),
    "atoms": Suite(simulation.many_atoms, ["scattered", "one receiver"]),
    "float64": Suite(simulation.in_float64, simulation.IN_FLOAT64),
    "column_headers": Suite(simulation.header, simulation.HEADERS),
    "forces": Suite(derivatives.forces, derivatives.ATOMS),
    "derivatives": Suite(derivatives.cost, derivatives.MODELS),
    "quantised": Suite(quantised.against_the_peers, quantised.MODELS),
    "quantised_avx2": Suite(quantised.with_avx2_alone, quantised.MODELS),
    "float16": Suite(quantised.against_the_peers, quantised.IN_FLOAT16),
    "quantised_web": Suite(quantised.on_the_web, quantised.ON_THE_WEB),
    "quantised_webgpu": Suite(quantised.on_webgpu, quantised.ON_WEBGPU),
    "decoders": Suite(decoders.measure, list(decoders.PARTS)),
    "web": Suite(webassembly.against_native, webassembly.MODELS),
    "webgpu": Suite(webgpu.on_the_device, webassembly.MODELS),
    "memory": Suite(memory, workloads.PUBLISHED_VISION + workloads.LARGE),
    "sealed": Suite(sealed.compare, workloads.published_names()),
    "growth": Suite(growth.measure, list(growth.CASES)),
    "startup": Suite(startup.first_results, ["full", "reduced"]),
    "startup_targets": Suite(startup.targets, list(startup.TARGETS)),
    "reads": Suite(startup.reads, list(startup.READS)),
}
