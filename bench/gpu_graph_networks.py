"""Graph networks on a GPU, beside PyTorch in the same rounds. It needs what gpu.py needs."""

import argparse
import json
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

import tables
import tenon
from columns import Row
from gpu import ARITHMETICS, against_pytorch, checked_errors, filling, setting_of
from torch_peer import graph_network_runs
from zoo.graph_networks import GRAPH_NETWORKS, graph_feeds

SUITE = "gpu_graph_networks"
TOLERANCES: dict[type, float] = {np.float32: 1e-4, np.float64: 1e-11}


class Case(NamedTuple):
    name: str
    dtype: type
    nodes: int = 8000
    with_forces: bool = False


CASES = [
    *(Case(name, dtype) for name in GRAPH_NETWORKS for dtype in TOLERANCES),
    *(Case("potential", np.float32, atoms, with_forces=True) for atoms in (64, 8000)),
]


def measure(case: Case, rounds: int) -> Row:
    name, dtype, nodes, with_forces = case
    model = GRAPH_NETWORKS[name](dtype)
    feeds = {key: torch.tensor(x, device="cuda") for key, x in graph_feeds(nodes, dtype).items()}
    positions = feeds["positions"]
    wide = feeds | {"positions": positions.double()}
    results = {"y": graph_network_runs(model, wide)["eager"]()}
    if with_forces:
        results["grad_positions"] = graph_network_runs(model, wide, with_forces)["eager"]()
    *_, (checked, exact) = results.items()
    results = {
        key: torch.full_like(x, torch.nan, dtype=positions.dtype) for key, x in results.items()
    }
    steps = ["gradient:positions"] * with_forces
    engine = tenon.Engine(model.SerializeToString(), device="cuda", derive=steps)
    ours = {"tenon": filling(results[checked], partial(engine.context().run, feeds, results))}
    errors = checked_errors(ours, exact, TOLERANCES[dtype])
    engine.wait_until_prepared()
    way = ARITHMETICS["model"]._replace(tolerance=TOLERANCES[dtype])
    row = {"name": name, "nodes": nodes, "type": np.dtype(dtype).name, "with_forces": with_forces}
    theirs = graph_network_runs(model, feeds, with_forces)
    return (
        row | {"tenon_error": errors["tenon"]} | against_pytorch(ours, theirs, way, exact, rounds)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=GRAPH_NETWORKS, default=list(GRAPH_NETWORKS))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--output", type=Path, default=tables.ROOT / f"build/bench/{SUITE}.json")
    arguments = parser.parse_args()
    arguments.output.parent.mkdir(parents=True, exist_ok=True)
    rows: list[Row] = []
    results = setting_of(arguments.rounds) | {"rows": rows}
    print(tables.heading(SUITE))
    for case in CASES:
        if case.name in arguments.only:
            rows.append(measure(case, arguments.rounds))
            print(tables.line(SUITE, rows[-1]), flush=True)
            arguments.output.write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    main()
