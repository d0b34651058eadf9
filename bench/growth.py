"""How the command's time and memory grow when a model or its data is ten times as large."""

import json
import resource
import subprocess
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import onnx
from timing import Method, Times
from zoo.dense import DENSE_NETS, dense_net
from zoo.long_graphs import KINDS, WIDTH, long_graph

MOST_GROWTH = 15
SMALL = DENSE_NETS["small"]


def save(folder: Path, model: onnx.ModelProto, rows: int, width: int, extension: str) -> Path:
    """Returns the input's file."""
    onnx.save(model, folder / "model.onnx")
    x = np.random.default_rng(0).standard_normal((min(rows, 1000), width), np.float32)
    path = folder / f"x.{extension}"
    if extension == "csv":
        np.savetxt(path, x, "%.7g", ",")
    else:
        x.tofile(path)
    path.write_bytes(path.read_bytes() * (rows // len(x)))
    return path


def graph_of(kind: str, folder: Path, nodes: int) -> Path:
    return save(folder, long_graph(kind, nodes), 2, WIDTH, "f32")


def rows_of(extension: str, folder: Path, rows: int) -> Path:
    return save(folder, dense_net(SMALL.widths, SMALL.activation), rows, SMALL.widths[0], extension)


def weights_of(folder: Path, megabytes: int) -> Path:
    """Layers of 4 MB."""
    return save(folder, dense_net([1000] * (megabytes // 4 + 1), "Relu"), 2, 1000, "f32")


# What writes a model and its input, their usual size, and its unit.
CASES: dict[str, tuple[Callable[[Path, int], Path], int, str]] = {
    **{kind: (partial(graph_of, kind), 3000, "nodes") for kind in KINDS},
    "batch": (partial(rows_of, "f32"), SMALL.batch, "samples"),
    "csv": (partial(rows_of, "csv"), 100_000, "rows"),
    "weights": (weights_of, 40, "MB"),
}


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def cost_of(data: Path) -> tuple[float, int]:
    """The processor seconds and the peak bytes of a whole process."""
    line = ["tenon", "run", "model.onnx", data.name, "--threads", "1", "--json", "--timeout", "60"]
    before = children_seconds()
    done = subprocess.run(line, cwd=data.parent, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return children_seconds() - before, json.loads(done.stdout)["stats"]["bytes"]["peak_memory"]


def measure(name: str, method: Method) -> Iterator[dict[str, Any]]:
    write, size, unit = CASES[name]
    with TemporaryDirectory() as one, TemporaryDirectory() as other:
        files = {"usual": write(Path(one), size), "tenfold": write(Path(other), 10 * size)}
        rounds = [
            {key: cost_of(data) for key, data in files.items()}
            for _ in range(max(method.rounds // 3, 1))
        ]
    times, peaks = (Times({key: [r[key][i] for r in rounds] for key in files}) for i in (0, 1))
    row: dict[str, Any] = {"size": size, "unit": unit}
    for word, figures in (("seconds", times), ("bytes", peaks)):
        row |= {f"{key}_{word}": figures.median(key) for key in files}
        row[f"{word}_ratio"] = figures.ratio("tenfold", "usual")
    yield row | {"is_met": max(row["seconds_ratio"], row["bytes_ratio"]) <= MOST_GROWTH}
