"""Graph networks on a GPU, beside PyTorch in the same rounds. It needs what gpu.py needs."""

import argparse
import json
from functools import partial
from pathlib import Path

import numpy as np
import torch

import tables
import tenon
from columns import Row
from gpu import ARITHMETICS, against_pytorch, checked_errors, filling
from torch_peer import TorchModel, graph_network_runs
from zoo.graph_networks import GRAPH_NETWORKS, graph_feeds

SUITE = "gpu_graph_networks"
NODES = 8000
TOLERANCES = {np.float32: 1e-4, np.float64: 1e-11}


def measure(name: str, dtype: type, rounds: int) -> Row:
    model = GRAPH_NETWORKS[name](dtype)
    feeds = {key: torch.tensor(x, device="cuda") for key, x in graph_feeds(NODES, dtype).items()}
    positions, *indices = feeds.values()
    exact = TorchModel(model, torch.float64)(positions.double(), *indices)
    y = torch.full_like(exact, torch.nan, dtype=positions.dtype)
    engine = tenon.Engine(model.SerializeToString(), device="cuda")
    ours = {"tenon": filling(y, partial(engine.context().run, feeds, {"y": y}))}
    errors = checked_errors(ours, exact, TOLERANCES[dtype])
    engine.wait_until_prepared()
    way = ARITHMETICS["model"]._replace(tolerance=TOLERANCES[dtype])
    row = {
        "name": name,
        "nodes": NODES,
        "type": np.dtype(dtype).name,
        "tenon_error": errors["tenon"],
    }
    return row | against_pytorch(ours, graph_network_runs(model, feeds), way, exact, rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=GRAPH_NETWORKS, default=list(GRAPH_NETWORKS))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--output", type=Path, default=tables.ROOT / f"build/bench/{SUITE}.json")
    arguments = parser.parse_args()
    arguments.output.parent.mkdir(parents=True, exist_ok=True)
    rows: list[Row] = []
    results = {
        "format_version": tables.FORMAT_VERSION,
        "tenon": tenon.__version__,
        "torch": torch.__version__,
        "card": torch.cuda.get_device_name(),
        "rounds": arguments.rounds,
        **tenon.measure_machine(device="cuda")._asdict(),
        "rows": rows,
    }
    print(tables.heading(SUITE))
    for name in arguments.only:
        for dtype in TOLERANCES:
            rows.append(measure(name, dtype, arguments.rounds))
            print(tables.line(SUITE, rows[-1]), flush=True)
            arguments.output.write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    main()
