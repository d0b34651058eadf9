"""Forces beside compiled PyTorch, and what a derivative costs beside a plain run."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import simulation
import tenon
import workloads
from columns import Row
from timing import Call, Method, alternate
from workloads import Workload
from zoo.dense import DENSE_NETS

ATOMS = ("64", "2000")
COLUMN_MODELS = ("column-bigru", "column-cnn", "column-unet", "lstm-block", "scan-gru")
MODELS = (*DENSE_NETS, "sine-network", *simulation.NODES, *COLUMN_MODELS, "resnet50", "yolox-nano")


def forces(atoms: str, method: Method) -> Iterator[Row]:
    work = workloads.graph_network("potential", int(atoms), np.float32)
    engine = tenon.Engine(work.model, threads=1, derive=["gradient:positions"])
    compiled = simulation.compiled_pytorch(work, with_forces=True)
    expected = np.asarray(compiled())
    found = engine.run(work.feeds)["grad_positions"]
    np.testing.assert_allclose(found, expected, 1e-3, 1e-4 * np.abs(expected).max())
    calls: dict[str, Call] = {"tenon": partial(engine.run, work.feeds), "compiled": compiled}
    times = alternate(calls, method.rounds, method.seconds_a_turn)
    row = {f"{name}_seconds": times.median(name) for name in calls}
    yield row | times.ratio_and_spread("peer", "compiled", "tenon")


def workload_named(name: str) -> Workload:
    if name in DENSE_NETS:
        return workloads.dense(DENSE_NETS[name]._replace(batch=10_000))
    if name in simulation.NODES:
        return workloads.graph_network(name, simulation.NODES[name], np.float32)
    return simulation.stored(name) if name in simulation.WORKLOADS else workloads.whole_graph(name)


def cost(name: str, method: Method) -> Iterator[Row]:
    """By the first input. The two directions are checked against each other."""
    work = workload_named(name)
    first, x = next(iter(work.feeds.items()))
    move = np.random.default_rng(0).standard_normal(x.shape, np.float32)
    engine = partial(tenon.Engine, work.model, threads=1)
    calls = {
        "plain": partial(engine().run, work.feeds),
        "gradient": partial(engine(derive=[f"gradient:{first}"]).run, work.feeds),
        "tangent": partial(
            engine(derive=[f"tangent:{first}"]).run, work.feeds | {f"fwd_{first}": move}
        ),
    }
    terms = calls["gradient"]()[f"grad_{first}"] * move
    change = calls["tangent"]()[f"fwd_{engine().outputs[0].name}"]
    assert abs(change.sum(dtype="d") - terms.sum(dtype="d")) <= 1e-3 * np.linalg.norm(terms)
    times = alternate(dict(calls), method.rounds, method.seconds_a_turn)
    row: Row = {"plain_seconds": times.median("plain")}
    for way in ("gradient", "tangent"):
        row |= times.ratio_and_spread(way, way, "plain")
    yield row
