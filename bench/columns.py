"""The columns of each suite's table: a title, and how to print it from a row of results."""

from collections.abc import Callable
from typing import Any

from timing import is_tie

Row = dict[str, Any]
Cell = Callable[[Row], str]

PEER_NAMES = {"ort": "ORT", "openvino": "OpenVINO"}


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


def ratio(key: str, pattern: str = "{:.2f}") -> Cell:
    return lambda row: pattern.format(row[f"{key}_ratio"]) + ", tie" * is_tie(row[f"{key}_spread"])


def unless_openvino_failed(cell: Cell) -> Cell:
    return lambda row: row.get("openvino_failure") or cell(row)


def header_if_built(row: Row) -> str:
    return each_call("generated")(row) if "generated_seconds" in row else ""


def verdict(row: Row) -> str:
    return "met" if row["is_met"] else "a tie" if row.get("is_tie") else "**missed**"


def amount(value: int) -> str:
    return f"{value / 2**20:g} MiB" if value > 1024 else str(value)


NET: dict[str, Cell] = {
    "Widths": lambda row: "-".join(map(str, row["widths"])),
    "Activation": field("activation"),
}
BOLD = "**{:.2f}**"
PEAK = {"Of FMA peak": field("share_of_peak", "{:.0%}")}
SPEED = {"× the better peer": ratio("peer", BOLD), **PEAK}
BESIDE_PYTORCH: dict[str, Cell] = {
    "Eager": each_call("eager"),
    "PyTorch at best": lambda row: f"{each_call('peer')(row)}, {row['peer']}",
    "× PyTorch at best": ratio("peer", BOLD),
    "Tenon's error": field("tenon_error", "{:.1e}"),
    "PyTorch's error": field("peer_error", "{:.1e}"),
}
SAMPLE: dict[str, Cell] = {
    "Batch": field("batch", "{:,}"),
    "Tenon, a sample": each_sample("tenon"),
    "ORT": each_sample("ort"),
    "OpenVINO": unless_openvino_failed(each_sample("openvino")),
    **SPEED,
}
BESIDE_FLOAT32 = {"× the time in float32": ratio("float32")}
ON_THE_WEB = {"Model": field("name"), "Tenon": each_call("tenon"), **BESIDE_FLOAT32}
QUANTISED = {
    "Model": field("name"),
    "Tenon": each_call("tenon"),
    "ORT": each_call("ort"),
    "OpenVINO": each_call("openvino"),
    "× the better peer": ratio("peer", BOLD),
    **BESIDE_FLOAT32,
}
NARROW_MEMORY = {
    "Weights, of float32's": field("share_of_weights", "{:.0%}"),
    "Peak memory": megabytes("tenon_peak"),
    "ORT's": megabytes("ort_peak"),
}
GRAPH = {
    "Model": field("name"),
    "Threads": field("threads"),
    "Tenon": each_call("tenon"),
    "ORT": each_call("ort"),
    "OpenVINO": unless_openvino_failed(each_call("openvino")),
    **SPEED,
    "At `fast`, × the better peer": ratio("fast"),
}
NETWORK = {
    "Network": field("name"),
    "Nodes": field("nodes", "{:,}"),
    "Type": field("type"),
    "Tenon": each_call("tenon"),
}
TARGETS: dict[str, Cell] = {
    "Figure": field("claim"),
    "Measured": lambda row: f"**{row['figure']:.3g}** {row['unit']}",
    "Target": lambda row: f"{row['target']}, {verdict(row)}",
}
COLUMNS: dict[str, dict[str, Cell]] = {
    "targets": TARGETS,
    "headlines": {
        "Work": field("work"),
        "Compared with": field("peer"),
        "Times as fast": field("ratios"),
        "Of FMA peak": field("shares"),
    },
    "dense": {
        "Net": field("name"),
        **NET,
        **SAMPLE,
        "Quickest in chunks": lambda row: f"{PEER_NAMES[row['chunk_peer']]}, {row['chunk']:,}",
        "× the peer in chunks": ratio("chunked"),
    },
    "sweep": {"Seed": field("name"), **NET, **SAMPLE},
    "scaling": {
        "Net": field("name"),
        **SAMPLE,
        "× Tenon on one thread": ratio("gain", BOLD),
        "Two Engines, × one thread": ratio("halves"),
    },
    "generated": {
        "Net": field("name"),
        "`infer_batch`, a sample": each_sample("by_sample"),
        "× the Engine's time": ratio("by_sample", BOLD),
        **PEAK,
        "`infer_batch` on `x[feature][sample]`": each_sample("by_feature"),
        "`infer_one`": each_sample("one_by_one"),
    },
    "layers": {
        "Net": field("name"),
        "`LayoutRight`, a sample": each_sample("by_feature"),
        "× the Engine's time": ratio("by_feature", BOLD),
        **PEAK,
        "`LayoutLeft`, a sample": each_sample("by_sample"),
        "`LayoutLeft`, × the Engine's time": ratio("by_sample"),
    },
    "fortran": {
        "Net": field("name"),
        "Batch": field("batch", "{:,}"),
        "Fortran, a sample": each_sample("features_first"),
        "× C++'s time": ratio("over_cpp", BOLD),
        "ORT's C API": each_sample("ort"),
        "× ORT": ratio("ort", "**{:.1f}**"),
        **PEAK,
        "`x(sample, feature)`": each_sample("samples_first"),
        "`real64` arrays": each_sample("in_real64"),
        "Generated module": each_sample("generated"),
        "Generated module, × ORT": ratio("generated_ort", "{:.1f}"),
    },
    "published": {"Model": field("name"), **SAMPLE},
    "vision": GRAPH,
    "large": GRAPH,
    "speech": {
        "Model": field("name"),
        "Threads": field("threads"),
        "Tenon": each_call("tenon"),
        "ORT": each_call("ort"),
        "× ORT": ratio("peer", BOLD),
    },
    "workloads": {
        "Model": field("name"),
        "Tenon": each_call("tenon"),
        "ORT": each_call("ort"),
        "× ORT": ratio("peer", BOLD),
    },
    "quantised": QUANTISED | NARROW_MEMORY,
    "float16": QUANTISED | NARROW_MEMORY,
    "quantised_avx2": QUANTISED,
    "quantised_web": ON_THE_WEB,
    "quantised_webgpu": ON_THE_WEB,
    "gpu_quantised": {
        "Model": field("name"),
        "Images or tokens": field("batch", "{:,}"),
        "Tenon": each_call("tenon"),
        **BESIDE_FLOAT32,
    },
    "decoders": {
        "Work": field("work"),
        "Tenon": each_call("tenon"),
        "ORT": each_call("ort"),
        "llama.cpp": each_call("llama"),
        "× the better peer": ratio("peer", BOLD),
        "Of the read rate": lambda row: (
            f"{row['share_of_read_rate']:.0%}" if "share_of_read_rate" in row else ""
        ),
        "Target": lambda row: f"{row['target']}, {verdict(row)}",
    },
    "gpu_decoders": {
        "Model": field("name"),
        "Tenon, 4 bits": each_call("tenon"),
        "`torch.compile`, float16": each_call("torch"),
        "× PyTorch": ratio("peer", BOLD),
    },
    "graph_networks": {
        **NETWORK,
        "ORT": each_call("ort"),
        "`torch.compile`": each_call("compiled"),
        **SPEED,
    },
    "atoms": {
        "Edges": field("name"),
        "Atoms": field("batch", "{:,}"),
        "Time, an atom": each_sample("tenon"),
        "Memory, an atom": lambda row: f"{row['growth_bytes'] / row['batch']:,.0f} bytes",
    },
    "float64": {
        "Model": field("name"),
        "float32": each_call("float32"),
        "float64": each_call("float64"),
        "× float32's time": ratio("float64", BOLD),
    },
    "column_headers": {
        "Model": field("name"),
        "The Engine, a sample": each_sample("tenon"),
        "`infer_batch`": each_sample("by_sample"),
        "× the Engine's time": ratio("by_sample", BOLD),
        "`infer_batch` on `x[feature][sample]`": each_sample("by_feature"),
        "`infer_one`": each_sample("one_by_one"),
    },
    "forces": {
        "Atoms": lambda row: f"{int(row['name']):,}",
        "Tenon": each_call("tenon"),
        "`torch.compile`": each_call("compiled"),
        "× `torch.compile`": ratio("peer", BOLD),
    },
    "derivatives": {
        "Model": field("name"),
        "A plain run": each_call("plain"),
        "With a gradient, × that time": ratio("gradient", BOLD),
        "With a tangent, × that time": ratio("tangent", BOLD),
    },
    "gpu_graph_networks": {
        **NETWORK,
        "Network": lambda row: row["name"] + ", with forces" * row["with_forces"],
        **BESIDE_PYTORCH,
    },
    "gpu_precisions": {
        "Model": field("name"),
        "Batch": field("batch", "{:,}"),
        "Stored in": field("stored"),
        "Precision": field("precision", "`{}`"),
        "Tenon": each_call("tenon"),
        **BESIDE_PYTORCH,
    },
    "gpu": {
        "Model": field("name"),
        "Batch": field("batch", "{:,}"),
        "Precision": field("precision", "`{}`"),
        "Tenon": each_call("tenon"),
        "Header": header_if_built,
        "PyTorch computes in": field("arithmetic"),
        "Eager": each_call("eager"),
        "Compiled": each_call("compiled"),
        "PyTorch at best": lambda row: f"{each_call('peer')(row)}, {row['peer']}",
        "× PyTorch at best": ratio("peer", BOLD),
        **PEAK,
        "Of copy rate": field("share_of_copy_rate", "{:.0%}"),
        "Tenon's error": field("tenon_error", "{:.1e}"),
        "PyTorch's error": field("peer_error", "{:.1e}"),
    },
    "gpu_sweep": {
        "Seed": field("name"),
        **NET,
        "Type": field("type"),
        "Tenon": each_call("tenon"),
        "Header": header_if_built,
        "PyTorch at best": each_call("peer"),
        "× PyTorch at best": ratio("peer", BOLD),
        "Of copy rate": field("share_of_copy_rate", "{:.0%}"),
        "Tenon's error": field("tenon_error", "{:.1e}"),
        "PyTorch's error": field("peer_error", "{:.1e}"),
    },
    "web": {
        "Model": field("name"),
        "Batch": field("batch", "{:,}"),
        "WebAssembly": each_call("wasm"),
        "Native": lambda row: f"{each_call('native')(row)}, `{row['isa']}`",
        "× the native time": field("wasm_ratio", BOLD),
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
        "Sealed, × that time": field("sealed_ratio", BOLD),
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
        "× ORT": field("ort_ratio", BOLD),
        "32 tokens, × ORT": field("later_ratio", "{:.2f}"),
        "Target": lambda row: f"{row['target']}, {verdict(row)}",
    },
    "startup_targets": TARGETS,
    "reads": {
        "Class": field("name", "`{}`"),
        "Setting": field("setting", "`{}`"),
        "First result at each value": lambda row: "; ".join(
            f"{amount(int(value))}: {duration(seconds)}"
            for value, seconds in row["seconds"].items()
        ),
    },
}
