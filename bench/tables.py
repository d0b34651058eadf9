"""Makes the tables of the docs from the JSON in bench/results.

A table stands between the lines `<!-- bench: SUITE -->` and `<!-- end -->`.
"""

import argparse
import json
import re
import statistics
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from targets import every_target

FORMAT_VERSION = 1
ROOT = Path(__file__).resolve().parents[1]
RESULTS = ROOT / "bench" / "results"
PAGES = [
    ROOT / "docs" / name
    for name in ("limits.md", "performance.md", "sealed.md", "startup.md", "web.md")
]

ON_A_CPU = (
    "Measured on {processor}, {device}, FMA peak {peak:.0f} GFLOP/s a core, "
    "against ONNX Runtime {onnxruntime}."
)
WITHOUT_A_PEER = ("growth", "sealed", "web")
ON_A_GPU = (
    "Measured on {card}, FMA peak {peak:,.0f} GFLOP/s, copy {copy:,.0f} GB/s, "
    "against PyTorch {torch}."
)

Row = dict[str, Any]
Cell = Callable[[Row], str]


def duration(seconds: float) -> str:
    for unit, scale in (("ns", 1e9), ("µs", 1e6), ("ms", 1e3)):
        if seconds * scale < 999.5:
            return f"{seconds * scale:.3g} {unit}"
    return f"{seconds:.3g} s"


def field(key: str, pattern: str = "{}") -> Cell:
    return lambda row: pattern.format(row[key])


def each_call(key: str) -> Cell:
    return lambda row: duration(row[f"{key}_seconds"])


def each_sample(key: str) -> Cell:
    return lambda row: duration(row[f"{key}_seconds"] / row["batch"])


def megabytes(key: str) -> Cell:
    return lambda row: f"{row[f'{key}_bytes'] / 1e6:.0f} MB"


def verdict(row: Row) -> str:
    return "met" if row["is_met"] else "**missed**"


def amount(value: int) -> str:
    return f"{value / 2**20:g} MiB" if value > 1024 else str(value)


NET: dict[str, Cell] = {
    "Widths": lambda row: "-".join(map(str, row["widths"])),
    "Activation": field("activation"),
}
SAMPLE: dict[str, Cell] = {
    "Batch": field("batch", "{:,}"),
    "Tenon, a sample": each_sample("tenon"),
    "ORT, a sample": each_sample("ort"),
}
SPEED = {"× ORT": field("ort_ratio", "**{:.2f}**"), "Of FMA peak": field("share_of_peak", "{:.0%}")}
GRAPH = {
    "Model": field("name"),
    "Threads": field("threads"),
    "Tenon": each_call("tenon"),
    "ORT": each_call("ort"),
    **SPEED,
}
COLUMNS: dict[str, dict[str, Cell]] = {
    "dense": {
        "Net": field("name"),
        **NET,
        **SAMPLE,
        **SPEED,
        "ORT's best chunk": field("chunk", "{:,}"),
        "× ORT in chunks": field("chunked_ratio", "{:.2f}"),
    },
    "sweep": {"Seed": field("name"), **NET, **SAMPLE, **SPEED},
    "scaling": {
        "Net": field("name"),
        "One thread, a sample": each_sample("one_thread"),
        "Two threads": each_sample("two_threads"),
        "Gain": field("tenon_gain", "**{:.2f}**"),
        "Two separate Engines": field("halves_gain", "{:.2f}"),
        "ORT's gain": field("ort_gain", "{:.2f}"),
        "× ORT on two": field("ort_ratio", "{:.2f}"),
    },
    "generated": {
        "Net": field("name"),
        "Engine, a sample": each_sample("tenon"),
        "`infer_batch`": each_sample("by_sample"),
        "× the Engine's time": field("by_sample_ratio", "**{:.2f}**"),
        "Of FMA peak": field("share_of_peak", "{:.0%}"),
        "`infer_batch`, feature-major": each_sample("by_feature"),
        "`infer_one`": each_sample("one_by_one"),
    },
    "layers": {
        "Net": field("name"),
        "Engine, a sample": each_sample("tenon"),
        "`LayoutRight`": each_sample("by_feature"),
        "× the Engine's time": field("by_feature_ratio", "**{:.2f}**"),
        "Of FMA peak": field("share_of_peak", "{:.0%}"),
        "`LayoutLeft`": each_sample("by_sample"),
        "The same ratio": field("by_sample_ratio", "**{:.2f}**"),
    },
    "fortran": {
        "Net": field("name"),
        "Batch": field("batch", "{:,}"),
        "Fortran, a sample": each_sample("features_first"),
        "C++": each_sample("in_cpp"),
        "× C++'s time": field("over_cpp", "**{:.2f}**"),
        "ORT's C API": each_sample("ort"),
        "× ORT": field("ort_ratio", "**{:.1f}**"),
        "`x(sample, feature)`": each_sample("samples_first"),
        "`real64` arrays": each_sample("in_real64"),
        "`compile --fortran`": each_sample("generated"),
        "That × ORT": field("generated_ort_ratio", "{:.1f}"),
    },
    "published": {"Model": field("name"), **SAMPLE, **SPEED},
    "vision": GRAPH,
    "large": GRAPH,
    "gpu": {
        "Model": field("name"),
        "Batch": field("batch", "{:,}"),
        "Precision": field("precision"),
        "Tenon": each_call("tenon"),
        "Generated": lambda row: each_call("generated")(row) if "generated_seconds" in row else "",
        "Target": lambda row: duration(row["target_ms"] / 1e3),
        "PyTorch, eager": each_call("eager"),
        "PyTorch, at best": each_call("torch"),
        "× PyTorch at best": field("torch_ratio", "**{:.2f}**"),
        "Tenon's error": field("tenon_error", "{:.1e}"),
        "PyTorch's error": field("torch_error", "{:.1e}"),
    },
    "web": {
        "Model": field("name"),
        "Batch": field("batch", "{:,}"),
        "WebAssembly": each_call("wasm"),
        "Native": lambda row: f"{each_call('native')(row)}, `{row['isa']}`",
        "× the native time": field("wasm_ratio", "**{:.2f}**"),
    },
    "webgpu": {
        "Model": field("name"),
        "Batch": field("batch", "{:,}"),
        "On the device": each_call("device"),
        "GFLOP/s": lambda row: f"{row['operations'] / row['device_seconds'] / 1e9:,.0f}",
    },
    "memory": {
        "Model": field("name"),
        "Tenon, peak": megabytes("tenon_peak"),
        "ORT, peak": megabytes("ort_peak"),
        "Tenon, beyond the import": megabytes("tenon_growth"),
        "ORT, beyond the import": megabytes("ort_growth"),
    },
    "sealed": {
        "Model": field("name"),
        "Ordinary build": each_call("ordinary"),
        "Sealed, × that time": field("sealed_ratio", "**{:.2f}**"),
        "Cut down": lambda row: f"{row['cut_ratio']:.2f}" if "cut_ratio" in row else "",
    },
    "growth": {
        "Case": field("name"),
        "Size": lambda row: f"{row['size']:,} {row['unit']}",
        "CPU time": each_call("usual"),
        "At ten times the size": each_call("tenfold"),
        "Ratio": field("seconds_ratio", "**{:.1f}**"),
        "Peak memory": megabytes("usual"),
        "At ten times": megabytes("tenfold"),
        "At most 15 times": verdict,
    },
    "startup": {
        "Model": field("name"),
        "State": field("state"),
        "First result": each_call("first"),
        "Prepared": each_call("prepared"),
        "CPU time": each_call("processor"),
        "Threads": field("threads", "{:.0f}"),
        "ORT": each_call("onnx"),
        "ORT, `.ort`": each_call("ort"),
        "× ORT": field("ort_ratio", "**{:.2f}**"),
        "32 tokens, × ORT": field("later_ratio", "{:.2f}"),
        "Target": lambda row: f"{row['target']}, {verdict(row)}",
    },
    "startup_targets": {
        "Figure": field("claim"),
        "Measured": lambda row: f"**{row['figure']:.3g}** {row['unit']}",
        "Target": lambda row: f"{row['target']}, {verdict(row)}",
    },
    "reads": {
        "Class": field("name", "`{}`"),
        "Setting": field("setting", "`{}`"),
        "First result at each value": lambda row: "; ".join(
            f"{amount(int(value))}: {duration(seconds)}"
            for value, seconds in row["seconds"].items()
        ),
    },
}


def heading(suite: str) -> str:
    return f"| {' | '.join(COLUMNS[suite])} |\n|{' --- |' * len(COLUMNS[suite])}"


def line(suite: str, row: Row) -> str:
    return f"| {' | '.join(cell(row) for cell in COLUMNS[suite].values())} |"


def summary(suite: str, rows: list[Row]) -> list[str]:
    sentences = []
    for threads in sorted({row["threads"] for row in rows}) if suite in ("sweep", "vision") else []:
        ratios = [row["ort_ratio"] for row in rows if row["threads"] == threads]
        sentences.append(
            f"On {threads} thread{'s' * (threads > 1)} the geometric mean is "
            f"{statistics.geometric_mean(ratios):.2f} × ORT, and the lowest {min(ratios):.2f}."
        )
    if suite == "web" and rows:
        sentences.append(f"The module ran in Node.js {rows[0]['node']}.")
    for row in [row for row in rows if "cut_bytes" in row][:1]:
        sentences.append(
            f"The sealed command takes {row['sealed_bytes'] / 1e6:.2f} MB, and "
            f"{row['cut_bytes'] / 1e6:.2f} MB when it is cut down for all the dense models."
        )
    return sentences


def rows_of(suite: str) -> list[Row]:
    path = RESULTS / f"{suite}.json"
    return list(json.loads(path.read_text())["rows"]) if path.exists() else []


def table(suite: str) -> str:
    if suite == "targets":
        lines = [line("startup_targets", row) for row in every_target(rows_of)]
        return "\n".join([heading("startup_targets"), *lines])
    if not (RESULTS / f"{suite}.json").exists():
        return f'No result is kept; `make bench BENCH="{suite} --keep"` measures it.'
    results = json.loads((RESULTS / f"{suite}.json").read_text())
    if results["format_version"] != FORMAT_VERSION:
        raise ValueError(f"{suite}.json has another format version; run the benchmark again")
    setting = (ON_A_GPU if "card" in results else ON_A_CPU).format(
        peak=results["operations_per_second"] / 1e9,
        copy=results["bytes_per_second"] / 1e9,
        **results,
    )
    rows = results["rows"]
    if suite == "webgpu":
        setting = f"Measured on {rows[0]['card']}."
    elif suite in WITHOUT_A_PEER:
        setting = f"Measured on {results['processor']}."
    lines = [heading(suite), *(line(suite, row) for row in rows)]
    return "\n".join([*lines, "", *summary(suite, rows), setting])


def with_tables(page: str) -> str:
    pattern = re.compile(r"<!-- bench: (\w+) -->.*?<!-- end -->", re.DOTALL)
    return pattern.sub(lambda old: f"<!-- bench: {old[1]} -->\n{table(old[1])}\n<!-- end -->", page)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="only say whether a page is stale")
    checks = parser.parse_args().check
    for path in PAGES:
        page = path.read_text(encoding="utf-8")
        if not checks:
            path.write_text(with_tables(page), encoding="utf-8")
        elif with_tables(page) != page:
            sys.exit(f"{path} is stale; run bench/tables.py")
