"""The GPU benchmark: data already on the device, beside PyTorch in the same rounds.

It needs a GPU, and PyTorch for CUDA.
"""

import argparse
import json
import sys
import traceback
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

import torch
from torch.utils.flop_counter import FlopCounterMode

import generated_gpu
import onnx
import tables
import tenon
import zoo
from columns import Row
from timing import Call, alternate
from torch_peer import Run, TorchModel, direct_runs, with_graphs

Precision = Literal["model", "tf32", "fp16"]

# Runs are queued this many at a time, which hides the wait at the end.
RUNS_A_CALL = 8
# The float64 reference takes this many input values at a time, which bounds its memory.
VALUES_A_CHUNK = 2**24
# For `error_of`.
TOLERANCES = {"model": 1e-5, "tf32": 5e-3, "fp16": 5e-3}


class Arithmetic(NamedTuple):
    """How PyTorch computes."""

    name: str
    tolerance: float
    tf32_convolutions: bool = False
    tf32_products: bool = False


ARITHMETICS = {
    "model": Arithmetic("float32 with TF32 off", TOLERANCES["model"]),
    "tf32": Arithmetic("TF32", TOLERANCES["tf32"], tf32_convolutions=True, tf32_products=True),
    "fp16": Arithmetic("float16", TOLERANCES["fp16"]),
}
PYTORCH_DEFAULT = Arithmetic(
    "TF32 for convolutions (its default)", TOLERANCES["tf32"], tf32_convolutions=True
)


class Case(NamedTuple):
    name: str
    batch: int
    precision: Precision


CASES = [
    Case("tiny", 2**22, "model"),
    Case("small", 2**22, "model"),
    Case("tanh64", 2**22, "model"),
    Case("wide128", 2**22, "model"),
    Case("mnist", 2**20, "model"),
    Case("small", 2**22, "fp16"),
    Case("tanh64", 2**22, "fp16"),
    Case("wide128", 2**22, "fp16"),
    Case("mnist", 2**20, "fp16"),
    Case("resnet50", 1, "model"),
    Case("resnet50", 32, "model"),
    Case("resnet50", 1, "tf32"),
]


def queued(run: Callable[[], object]) -> Call:
    def call() -> None:
        for _ in range(RUNS_A_CALL):
            run()
        torch.cuda.synchronize()

    return call


def in_float64(model: onnx.ModelProto, x: torch.Tensor) -> tuple[torch.Tensor, int]:
    """The result for every sample, and the operations that took. A multiply-add counts as two."""
    torch.backends.cudnn.benchmark = False
    network = TorchModel(model, torch.float64)
    with FlopCounterMode(display=False) as counter:
        results = [network(chunk.double()) for chunk in x.split(VALUES_A_CHUNK // x[0].numel())]
    return torch.cat(results), counter.get_total_flops()


def error_of(result: torch.Tensor, exact: torch.Tensor) -> float:
    """The worst sample's, relative to the norm of its result, or of a typical one if that is more.

    A mean over millions of samples would hide a wrong one. NaN in any sample gives NaN.
    """
    norms = exact.norm(dim=1)
    scales = norms.clamp(min=float(norms.square().mean().sqrt()))
    return float(((result.double() - exact).norm(dim=1) / scales).max())


def checked_errors(runs: dict[str, Run], exact: torch.Tensor, tolerance: float) -> dict[str, float]:
    errors = {}
    for name, run in runs.items():
        result = run()
        torch.cuda.synchronize()
        errors[name] = error_of(result, exact)
    assert all(error < tolerance for error in errors.values()), errors
    return errors


def filling(y: torch.Tensor, run: Callable[[], object]) -> Run:
    def fill() -> torch.Tensor:
        run()
        return y

    return fill


def tenon_runs(
    model: onnx.ModelProto, x: torch.Tensor, outputs: int, case: Case, with_header: bool
) -> dict[str, Run]:
    """Results start as NaN, so that a sample which is never written fails the check."""
    y = torch.full((case.batch, outputs), torch.nan, device="cuda")
    engine = tenon.Engine(model.SerializeToString(), device="cuda", precision=case.precision)
    feeds, results = {engine.inputs[0].name: x}, {engine.outputs[0].name: y}
    runs = {"tenon": filling(y, partial(engine.context().run, feeds, results))}
    if with_header and case.precision == "model" and x.ndim == 2:
        z = y.clone()
        header = generated_gpu.build(model.SerializeToString())
        runs["generated"] = filling(z, generated_gpu.infer_batch(header, x, z))
    # No thread of Tenon's may call CUDA while PyTorch captures a graph.
    engine.wait_until_prepared()
    torch.cuda.synchronize()
    return runs


def against_pytorch(
    ours: dict[str, Run], direct: dict[str, Run], way: Arithmetic, exact: torch.Tensor, rounds: int
) -> Row:
    torch.backends.cuda.matmul.allow_tf32 = way.tf32_products
    torch.backends.cudnn.allow_tf32 = way.tf32_convolutions
    torch.backends.cudnn.benchmark = True
    theirs = with_graphs(direct)
    errors = checked_errors(theirs, exact, way.tolerance)
    times = alternate({name: queued(run) for name, run in (ours | theirs).items()}, rounds, 0.01)
    peer = min(theirs, key=times.median)
    return {
        "arithmetic": way.name,
        **{f"{name}_seconds": times.median(name) / RUNS_A_CALL for name in times.rounds},
        "peer": peer,
        "peer_seconds": times.median(peer) / RUNS_A_CALL,
        "peer_error": errors[peer],
        **times.ratio_and_spread("peer", peer, "tenon"),
    }


def measure(
    case: Case, limits: tenon.MachineLimits, rounds: int, with_header: bool
) -> Iterator[Row]:
    """A row for each arithmetic of PyTorch's that the case is compared with."""
    model = zoo.MAKERS[case.name]()
    sample = [axis.dim_value for axis in model.graph.input[0].type.tensor_type.shape.dim[1:]]
    x = torch.randn(case.batch, *sample, device="cuda")
    exact, operations = in_float64(model, x)
    least_bytes = 4 * (x.numel() + exact.numel()) + model.ByteSize()
    ours = tenon_runs(model, x, exact.shape[1], case, with_header)
    errors = checked_errors(ours, exact, TOLERANCES[case.precision])
    # PyTorch gets float16 data where Tenon converts float32.
    direct = direct_runs(model, x.half() if case.precision == "fp16" else x)
    ways = [ARITHMETICS[case.precision]]
    if case.precision == "model" and x.ndim == 4:
        ways.append(PYTORCH_DEFAULT)
    for way in ways:
        row = case._asdict() | against_pytorch(ours, direct, way, exact, rounds)
        yield row | {
            **{f"{name}_error": error for name, error in errors.items()},
            "share_of_peak": operations / row["tenon_seconds"] / limits.operations_per_second,
            "share_of_copy_rate": least_bytes / row["tenon_seconds"] / limits.bytes_per_second,
        }


def setting_of(rounds: int, limits: tenon.MachineLimits | None = None) -> Row:
    """What every file of results from a GPU starts with."""
    return {
        "format_version": tables.FORMAT_VERSION,
        "tenon": tenon.__version__,
        "torch": torch.__version__,
        "card": torch.cuda.get_device_name(),
        "rounds": rounds,
        **(limits or tenon.measure_machine(device="cuda"))._asdict(),
    }


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=sorted({case.name for case in CASES}))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--generated", action="store_true", help="also build headers with nvcc")
    parser.add_argument("--output", type=Path, default=tables.ROOT / "build/bench/gpu.json")
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    arguments.output.parent.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    limits = tenon.measure_machine(device="cuda")
    setting = setting_of(arguments.rounds, limits)
    print(tables.heading("gpu"))
    rows, status = [], 0
    for case in [case for case in CASES if case.name in (arguments.only or [case.name])]:
        # A case that fails, or a job that runs out of time, does not cost the other rows.
        try:
            for row in measure(case, limits, arguments.rounds, arguments.generated):
                rows.append(row)
                print(tables.line("gpu", row), flush=True)
        except Exception:
            print(f"{case} failed: {traceback.format_exc()}", file=sys.stderr)
            status = 1
        arguments.output.write_text(json.dumps(setting | {"rows": rows}, indent=1) + "\n")
    return status


if __name__ == "__main__":
    sys.exit(main())
