"""Makes the tables of the docs from the JSON in bench/results.

A table stands between the lines `<!-- bench: SUITE -->` and `<!-- end -->`.
"""

import argparse
import json
import re
import statistics
import sys
from pathlib import Path

import ponni
from columns import COLUMNS, Row
from headlines import every_headline
from targets import every_target

FORMAT_VERSION = 1
ROOT = Path(__file__).resolve().parents[1]
RESULTS = ROOT / "bench" / "results"
MANUAL = (
    "language-models",
    "limits",
    "performance",
    "ponni",
    "quantised",
    "sealed",
    "startup",
    "web",
)
PAGES = [ROOT / "README.md", *(ROOT / "docs" / f"{name}.md" for name in MANUAL)]

# The sentence under each table, with the fields of its JSON.
ON_A_CPU = "Measured on {processor}, {device}, FMA peak {peak:.0f} GFLOP/s a core"
AGAINST_ORT = ON_A_CPU + ", against ONNX Runtime {onnxruntime}"
AGAINST_BOTH = AGAINST_ORT + " and OpenVINO {openvino}"
SETTINGS = {
    **dict.fromkeys(("dense", "sweep", "scaling", "published", "vision", "large"), AGAINST_BOTH),
    **dict.fromkeys(("fortran", "memory", "startup", "startup_targets", "reads"), AGAINST_ORT),
    **dict.fromkeys(("workloads", "speech"), AGAINST_ORT),
    **dict.fromkeys(("quantised", "float16"), AGAINST_BOTH),
    "quantised_avx2": "Measured on {processor}, with nothing beyond AVX2 for all three",
    "gpu_quantised": "Measured on {card}",
    "graph_networks": AGAINST_ORT + " and PyTorch {torch}",
    "forces": ON_A_CPU + ", against PyTorch {torch}",
    "derivatives": ON_A_CPU,
    "decoders": AGAINST_ORT + " and the llama.cpp of llama-cpp-python {llama-cpp-python}",
    **dict.fromkeys(
        ("gpu_graph_networks", "gpu_decoders", "gpu_precisions"),
        "Measured on {card}, against PyTorch {torch}",
    ),
    **dict.fromkeys(("generated", "layers", "atoms", "float64", "column_headers"), ON_A_CPU),
    **dict.fromkeys(("growth", "sealed", "web", "quantised_web"), "Measured on {processor}"),
    **dict.fromkeys(("webgpu", "quantised_webgpu"), "Measured on {rows[0][card]}"),
    "gpu_sweep": "Measured on {card}, copy {copy:,.0f} GB/s, against PyTorch {torch}",
    "gpu": (
        "Measured on {card}, FMA peak {peak:,.0f} GFLOP/s, copy {copy:,.0f} GB/s, "
        "against PyTorch {torch}"
    ),
}


def heading(suite: str) -> str:
    return f"| {' | '.join(COLUMNS[suite])} |\n|{' --- |' * len(COLUMNS[suite])}"


def line(suite: str, row: Row) -> str:
    return f"| {' | '.join(cell(row) for cell in COLUMNS[suite].values())} |"


def summary(suite: str, rows: list[Row]) -> list[str]:
    sentences = []
    if suite == "sweep" and rows:
        mean = statistics.geometric_mean(row["peer_ratio"] for row in rows)
        sentences.append(f"The geometric mean is {mean:.2f} × the better peer.")
    for row in [row for row in rows if suite == "decoders" and "ort_peak_bytes" in row]:
        work = row["work"].removeprefix("First token, ")
        own, peer = (row[f"{key}_peak_bytes"] / 1e6 for key in ("tenon", "ort"))
        sentences.append(f"Peak memory, {work}, is {own:.0f} MB, and ORT's is {peer:.0f} MB.")
    if suite == "web" and rows:
        sentences.append(f"The module ran in Node.js {rows[0]['node']}.")
    for row in [row for row in rows if "cut_bytes" in row][:1]:
        sentences.append(
            f"The sealed command takes {row['sealed_bytes'] / 1e6:.2f} MB, and "
            f"{row['cut_bytes'] / 1e6:.2f} MB when it is cut down for all the dense models."
        )
    return sentences


def results_of(suite: str) -> Row:
    results: Row = json.loads((RESULTS / f"{suite}.json").read_text(encoding="utf-8"))
    if results["format_version"] != FORMAT_VERSION:
        raise ValueError(f"{suite}.json has another format version; run the benchmark again")
    return results


def rows_of(suite: str) -> list[Row]:
    return list(results_of(suite)["rows"])


def table(suite: str) -> str:
    if suite == "ponni":
        return ponni.table(results_of(suite))
    notes: list[str] = []
    if suite == "targets":
        rows = every_target(rows_of)
    elif suite == "headlines":
        rows = every_headline(results_of)
    elif not (RESULTS / f"{suite}.json").exists():
        return f'No result is kept; `make bench BENCH="{suite} --keep"` measures it.'
    else:
        results, rows = results_of(suite), rows_of(suite)
        setting = SETTINGS[suite].format(
            peak=results.get("operations_per_second", 0) / 1e9,
            copy=results.get("bytes_per_second", 0) / 1e9,
            **results,
        )
        notes = ["", *summary(suite, rows), f"{setting}."]
    return "\n".join([heading(suite), *(line(suite, row) for row in rows), *notes])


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
