"""Whole networks in 16 bits on a GPU, beside PyTorch. It needs timm and transformers."""

import argparse
import copy
import json
import multiprocessing
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

import torch

import tables
import tenon
from columns import Row
from gpu import RUNS_A_CALL, error_of, filling, queued, setting_of
from timing import alternate
from torch_peer import Run, with_graphs
from zoo.torch_networks import NETWORKS, converted, exported

SUITE = "gpu_precisions"
Precision = Literal["model", "fp16", "bf16"]


class Case(NamedTuple):
    name: str
    precision: Precision
    stored: torch.dtype = torch.float32

    @property
    def arithmetic(self) -> torch.dtype:
        """PyTorch's."""
        return {"fp16": torch.float16, "bf16": torch.bfloat16}.get(self.precision, self.stored)


CASES = [
    *(Case(name, "fp16") for name in NETWORKS),
    Case("vit-b", "bf16"),
    Case("bert-base", "model", torch.float16),
    Case("bigru", "model"),
]


def on_device(case: Case) -> tuple[torch.nn.Module, torch.Tensor]:
    model, x = NETWORKS[case.name].seeded()
    return model.to("cuda", case.stored), converted(x, case.stored).cuda()


def pytorch_runs(case: Case, model: torch.nn.Module, x: torch.Tensor) -> dict[str, Run]:
    """Its data already has its type, and its images have their channels last."""
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    # Other processes may be using the GPU while kernels are first compiled.
    torch._inductor.config.autotune_local_cache = False
    model, x = copy.deepcopy(model).to(case.arithmetic), converted(x, case.arithmetic)
    if x.ndim == 4:
        model, x = (each.to(memory_format=torch.channels_last) for each in (model, x))
    torch.compiler.reset()
    return {"eager": partial(model, x), "compiled": partial(torch.compile(model, dynamic=False), x)}


def tenon_run(case: Case, x: torch.Tensor, shape: torch.Size) -> Run:
    engine = tenon.Engine(exported(case.name, case.stored), device="cuda", precision=case.precision)
    y = torch.full(shape, torch.nan, dtype=case.stored, device="cuda")
    run = filling(y, partial(engine.context().run, {"x": x}, {"y": y}))
    run()
    # No thread of Tenon's may call CUDA while PyTorch captures a graph.
    engine.wait_until_prepared()
    return run


def fill_caches(case: Case) -> None:
    model, x = on_device(case)
    shape = pytorch_runs(case, model, x)["compiled"]().shape
    tenon_run(case, x, shape)


def measure(case: Case, rounds: int) -> Row:
    model, x = on_device(case)
    torch.backends.cudnn.benchmark = False
    exact = copy.deepcopy(model).double()(converted(x, torch.float64))
    theirs = with_graphs(pytorch_runs(case, model, x))
    runs = {"tenon": tenon_run(case, x, exact.shape)} | theirs
    errors = {name: error_of(run().flatten(1), exact.flatten(1)) for name, run in runs.items()}
    times = alternate({name: queued(run) for name, run in runs.items()}, rounds, 0.02)
    peer = min(theirs, key=times.median)
    return {
        "name": case.name,
        "batch": len(x),
        "stored": str(case.stored).removeprefix("torch."),
        "precision": case.precision,
        **{f"{name}_seconds": times.median(name) / RUNS_A_CALL for name in runs},
        "peer": peer,
        "peer_seconds": times.median(peer) / RUNS_A_CALL,
        "tenon_error": errors["tenon"],
        "peer_error": errors[peer],
        **times.ratio_and_spread("peer", peer, "tenon"),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=NETWORKS, default=NETWORKS)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--output", type=Path, default=tables.ROOT / f"build/bench/{SUITE}.json")
    arguments = parser.parse_args()
    cases = [case for case in CASES if case.name in arguments.only]
    # Exporting and compiling take far longer than measuring, so all the cases do them at once.
    with multiprocessing.get_context("spawn").Pool(
        min(len(cases), multiprocessing.cpu_count())
    ) as pool:
        pool.starmap(exported, {(case.name, case.stored) for case in cases})
        pool.map(fill_caches, cases)

    rows: list[Row] = []
    setting = setting_of(arguments.rounds)
    arguments.output.parent.mkdir(parents=True, exist_ok=True)
    print(tables.heading(SUITE))
    for case in cases:
        rows.append(measure(case, arguments.rounds))
        print(tables.line(SUITE, rows[-1]), flush=True)
        arguments.output.write_text(json.dumps(setting | {"rows": rows}, indent=1) + "\n")
    assert all(row["tenon_error"] <= 2 * row["peer_error"] for row in rows)


if __name__ == "__main__":
    main()
