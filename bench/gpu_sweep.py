"""Random dense networks on a GPU, and one in float64, beside PyTorch. It needs what gpu.py does."""

import argparse
import json
import multiprocessing
import os
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from ctypes import CDLL
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

import generated_gpu
import onnx
import tables
import tenon
from columns import Row
from gpu import ARITHMETICS, against_pytorch, checked_errors, filling, in_float64, setting_of
from onnx import numpy_helper
from torch_peer import direct_runs
from workloads import random_net
from zoo.dense import dense_net
from zoo.float64 import widened

SUITE = "gpu_sweep"
BATCH = 2**20
WIDEST = 256
TOLERANCES = {"float32": 1e-5, "float64": 1e-13}
# Long doubles are slow, so a batch of float64 repeats this many samples.
DISTINCT_SAMPLES = 4099
IN_LONG_DOUBLE: dict[str, Callable[[NDArray[Any]], NDArray[Any]]] = {
    "Relu": partial(np.maximum, 0),
    "Tanh": np.tanh,
    "Softplus": partial(np.logaddexp, 0),
}


class Case(NamedTuple):
    name: str
    widths: tuple[int, ...]
    activation: str
    type: str = "float32"

    def model(self) -> onnx.ModelProto:
        model = dense_net(self.widths, self.activation)
        return widened(model) if self.type == "float64" else model


def seeded(seed: int) -> Case:
    """The network of the CPU's sweep, with its widest layers cut."""
    net = random_net(seed)
    return Case(str(seed), tuple(min(width, WIDEST) for width in net.widths), net.activation)


CASES = [
    *map(seeded, range(27)),
    Case("narrow", (7, 21, 21, 5), "Tanh"),
    *(Case("double", (9, 64, 64, 64, 6), activation, "float64") for activation in IN_LONG_DOUBLE),
]


def inputs_and_exact_results(case: Case) -> tuple[torch.Tensor, torch.Tensor]:
    if case.type == "float32":
        x = torch.randn(BATCH, case.widths[0], device="cuda")
        return x, in_float64(case.model(), x)[0]
    samples = np.random.default_rng(0).standard_normal((DISTINCT_SAMPLES, case.widths[0]))
    y = samples.astype(np.longdouble)
    stored = [numpy_helper.to_array(tensor) for tensor in case.model().graph.initializer]
    for layer, (weights, bias) in enumerate(zip(stored[::2], stored[1::2], strict=True)):
        y = (IN_LONG_DOUBLE[case.activation](y) if layer > 0 else y) @ weights.T + bias
    places = torch.arange(BATCH, device="cuda") % DISTINCT_SAMPLES
    x, exact = (torch.tensor(each.astype(np.float64), device="cuda") for each in (samples, y))
    return x[places], exact[places]


def fill_caches(case: Case) -> None:
    """Compiles Tenon's kernel and PyTorch's. Both keep them on disk for the process that times."""
    x = torch.zeros(BATCH, case.widths[0], device="cuda", dtype=getattr(torch, case.type))
    tenon.Engine(case.model().SerializeToString(), device="cuda").run({"x": x[:2].cpu().numpy()})
    direct_runs(case.model(), x)["compiled"]()
    torch.cuda.empty_cache()


def measure(case: Case, header: CDLL | None, limits: tenon.MachineLimits, rounds: int) -> Row:
    model = case.model()
    x, exact = inputs_and_exact_results(case)
    y = torch.full_like(exact, torch.nan, dtype=x.dtype)
    engine = tenon.Engine(model.SerializeToString(), device="cuda")
    ours = {"tenon": filling(y, partial(engine.context().run, {"x": x}, {"y": y}))}
    if header is not None:
        z = y.clone()
        ours["generated"] = filling(z, generated_gpu.infer_batch(header, x, z))
    errors = checked_errors(ours, exact, TOLERANCES[case.type])
    engine.wait_until_prepared()
    way = ARITHMETICS["model"]._replace(tolerance=TOLERANCES[case.type])
    if case.type == "float64":
        way = way._replace(name=case.type)
    row = case._asdict() | against_pytorch(ours, direct_runs(model, x), way, exact, rounds)
    rate = (x.nbytes + y.nbytes) / row["tenon_seconds"]
    return row | {
        **{f"{name}_error": error for name, error in errors.items()},
        "share_of_copy_rate": rate / limits.bytes_per_second,
    }


def compile_all(cases: list[Case], with_headers: bool, jobs: int) -> list[CDLL | None]:
    """Gives each case's header. Compiling takes far longer than timing, so it uses every core."""

    def header(case: Case) -> CDLL | None:
        return generated_gpu.build(case.model().SerializeToString()) if with_headers else None

    with (
        ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn")) as processes,
        ThreadPoolExecutor(jobs) as threads,
    ):
        headers = threads.map(header, cases)
        list(processes.map(fill_caches, cases))
        return list(headers)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", help="seeds, or `narrow` or `double`")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--generated", action="store_true", help="also build headers with nvcc")
    parser.add_argument(
        "--jobs",
        type=int,
        default=min(os.cpu_count() or 1, 4),
        help="compilers at a time, each of which takes up to 4 GB of the GPU's memory",
    )
    parser.add_argument("--output", type=Path, default=tables.ROOT / f"build/bench/{SUITE}.json")
    arguments = parser.parse_args()
    arguments.output.parent.mkdir(parents=True, exist_ok=True)
    cases = [case for case in CASES if case.name in (arguments.only or [case.name])]
    headers = compile_all(cases, arguments.generated, arguments.jobs)
    torch.manual_seed(0)
    limits = tenon.measure_machine(device="cuda")
    rows: list[Row] = []
    results = setting_of(arguments.rounds, limits) | {"batch": BATCH, "rows": rows}
    print(tables.heading(SUITE))
    for case, header in zip(cases, headers, strict=True):
        rows.append(measure(case, header, limits, arguments.rounds))
        print(tables.line(SUITE, rows[-1]), flush=True)
        arguments.output.write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    main()
