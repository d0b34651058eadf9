"""The models that simulations use: graph networks, column models, and float64."""

import json
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import generated
import onnx
import peers
import tenon
import workloads
import zoo
from columns import Row
from comparison import check, share_of_peak
from timing import Call, Method, alternate
from workloads import UnavailableError, Workload
from zoo.float64 import widened

WORKLOADS = (
    "boosted-trees",
    "column-bigru",
    "column-cnn",
    "column-unet",
    "gaussian-process",
    "label-encoder",
    "lstm-block",
    "potential-energy",
    "scan-gru",
    "sine-network",
    "strain-energy",
    "training-step",
)
HEADERS = ("boosted-trees", "column-bigru", "column-cnn", "column-unet", "scan-gru")
IN_FLOAT64 = (
    "column-bigru",
    "column-cnn",
    "column-unet",
    "scan-gru",
    "sine-network",
    "tanh64",
    "resnet50",
)
NODES = {"potential": 2000, "painn": 2000, "mesh-graph-net": 500}
HEADER_BATCH = 1024


def stored(name: str) -> Workload:
    return workloads.published(name, "next/workloads")


def with_batch(work: Workload, batch: int) -> Workload:
    return work._replace(
        feeds={key: np.resize(x, (batch, *x.shape[1:])) for key, x in work.feeds.items()}
    )


def checked_calls(work: Workload) -> dict[str, Call]:
    """Tenon and ONNX Runtime, once they are seen to agree."""
    engine = partial(peers.open_tenon(work.model, 1), work.feeds)
    ort = partial(peers.open_ort(work.model, 1), work.feeds)
    check(engine().values(), ort(), work)
    return {"tenon": engine, "ort": ort}


def against_the_best(work: Workload, calls: dict[str, Call], method: Method) -> Row:
    times = alternate(calls, method.rounds, method.seconds_a_turn)
    peer = min(calls.keys() - {"tenon"}, key=times.median)
    steps = tenon.Engine(work.model, threads=1).context().profile(work.feeds)
    return {
        **{f"{name}_seconds": times.median(name) for name in calls},
        "peer": peer,
        **times.ratio_and_spread("peer", peer, "tenon"),
        "share_of_peak": share_of_peak(
            sum(step.operations for step in steps), times.median("tenon")
        ),
    }


def workload(name: str, method: Method) -> Iterator[Row]:
    work = stored(name)
    yield against_the_best(work, checked_calls(work), method)


def compiled_pytorch(work: Workload, with_forces: bool = False) -> Call:
    if not find_spec("torch"):
        raise UnavailableError("it needs PyTorch, which `make bench` installs")
    import torch

    from torch_peer import graph_network_runs

    torch.set_num_threads(1)
    assert isinstance(work.model, bytes)
    feeds = {name: torch.from_numpy(x) for name, x in work.feeds.items()}
    return graph_network_runs(onnx.load_from_string(work.model), feeds, with_forces)["compiled"]


def graph_network(name: str, method: Method) -> Iterator[Row]:
    for dtype in (np.float32, np.float64):
        work = workloads.graph_network(name, NODES[name], dtype)
        calls = checked_calls(work) | {"compiled": compiled_pytorch(work)}
        check([np.asarray(calls["compiled"]())], peers.open_ort(work.model, 1)(work.feeds), work)
        yield {"nodes": NODES[name], "type": np.dtype(dtype).name} | against_the_best(
            work, calls, method
        )


def in_float64(name: str, method: Method) -> Iterator[Row]:
    if name in zoo.MAKERS:
        model = zoo.MAKERS[name]()
        feeds = zoo.random_feeds(model, batch=1 if name == "resnet50" else 10_000)
    else:
        model, feeds = (
            onnx.load(workloads.published_folder(name, "next/workloads") / "model.onnx"),
            stored(name).feeds,
        )
    single = partial(peers.open_tenon(model.SerializeToString(), 1), feeds)
    wide_feeds = {key: x.astype(np.float64) for key, x in feeds.items()}
    double = partial(peers.open_tenon(widened(model).SerializeToString(), 1), wide_feeds)
    for narrow, wide in zip(single().values(), double().values(), strict=True):
        np.testing.assert_allclose(narrow, wide, 1e-3, 1e-4)
    times = alternate({"float32": single, "float64": double}, method.rounds, method.seconds_a_turn)
    row = {f"{key}_seconds": times.median(key) for key in times.rounds}
    yield row | times.ratio_and_spread("float64", "float64", "float32")


def header(name: str, method: Method) -> Iterator[Row]:
    work = with_batch(stored(name), HEADER_BATCH)
    assert isinstance(work.model, Path)
    engine = partial(peers.open_tenon(work.model, 1), work.feeds)
    (x,), (y,) = work.feeds.values(), engine().values()
    calls = generated.calls(work.model.read_bytes(), x.reshape(len(x), -1), y[0].size)
    for call in calls.values():
        np.testing.assert_allclose(call(), y.reshape(len(y), -1), work.rtol, work.atol)
    times = alternate({"tenon": engine, **calls}, method.rounds, method.seconds_a_turn)
    row = {f"{key}_seconds": times.median(key) for key in times.rounds}
    yield {"batch": HEADER_BATCH, **row} | times.ratio_and_spread("by_sample", "by_sample", "tenon")


def many_atoms(name: str, method: Method) -> Iterator[Row]:
    """The potential at each size. Its memory is measured in a process of its own."""
    for nodes in (2000, 20_000, 200_000):
        work = workloads.graph_network("potential", nodes, np.float32)
        assert isinstance(work.model, bytes)
        if name == "one receiver":
            work.feeds["edges"][1] = 0
        call = partial(peers.open_tenon(work.model, 1), work.feeds)
        seconds = alternate({"tenon": call}, min(method.rounds, 3), 1e-3).median("tenon")
        with TemporaryDirectory() as folder:
            model, inputs = Path(folder, "model.onnx"), Path(folder, "inputs.npz")
            model.write_bytes(work.model)
            np.savez(inputs, allow_pickle=False, **work.feeds)
            script = Path(__file__).with_name("peak_memory.py")
            memory = json.loads(
                subprocess.check_output([sys.executable, script, "tenon", model, inputs])
            )
        yield {"batch": nodes, "tenon_seconds": seconds, "growth_bytes": memory["growth"]}
