"""The speed targets, each beside the figure that the kept results give for it."""

from collections.abc import Callable, Iterator
from statistics import geometric_mean
from typing import Any

from timing import is_tie

Row = dict[str, Any]
RowsOf = Callable[[str], list[Row]]

DENSE_SUITES = {
    "dense": "The five dense networks",
    "published": "Published dense models",
    "sweep": "Random dense networks",
}


def at_least(claim: str, figure: float, target: float, unit: str = "×") -> Row:
    row = {"claim": claim, "figure": figure, "unit": unit}
    return row | {"target": f"{target:g} or more", "is_met": figure >= target}


def at_most(claim: str, figure: float, target: float, unit: str = "×") -> Row:
    row = {"claim": claim, "figure": figure, "unit": unit}
    return row | {"target": f"{target:g} or less", "is_met": figure <= target}


def none_slower(models: str, rows: list[Row]) -> Row:
    """A target that is not met is a tie if every model below it ties with its peer."""
    worst = min(rows, key=lambda row: row["peer_ratio"])
    target = at_least(f"{models}: the lowest ratio", worst["peer_ratio"], 1)
    spreads = [row["peer_spread"] for row in rows if row["peer_ratio"] < 1]
    return target | {"is_tie": all(map(is_tie, spreads))}


def whole_graphs(rows: list[Row]) -> Iterator[Row]:
    for threads in sorted({row["threads"] for row in rows}):
        models = f"Vision models and transformers on {threads} thread{'s' * (threads > 1)}"
        chosen = [row for row in rows if row["threads"] == threads]
        mean = geometric_mean(row["peer_ratio"] for row in chosen)
        yield at_least(f"{models}: the geometric mean of the ratios", mean, 1.2)
        yield none_slower(models, chosen)


def simulation_models(rows_of: RowsOf) -> Iterator[Row]:
    def potential(rows: list[Row]) -> Row:
        return next(row for row in rows if (row["name"], row["type"]) == ("potential", "float32"))

    models, on_a_cpu, on_a_gpu = map(rows_of, ("workloads", "graph_networks", "gpu_graph_networks"))
    mean = geometric_mean(row["peer_ratio"] for row in models)
    yield at_least("Simulation models: the geometric mean of the ratios to ORT", mean, 2.5)
    yield none_slower("Simulation models", models)
    share = 100 * potential(on_a_cpu)["share_of_peak"]
    yield at_least("The potential's energy: its share of the FMA peak", share, 35, "%")
    yield at_least("The potential's energy on a GPU", potential(on_a_gpu)["peer_ratio"], 2)
    yield none_slower("Graph networks on a CPU", on_a_cpu)
    yield none_slower("Graph networks on a GPU", on_a_gpu)
    slowest = max(row["float64_ratio"] for row in rows_of("float64"))
    yield at_most("float64: the most time, beside float32's", slowest, 2.3)
    slowest = max(row["by_sample_ratio"] for row in rows_of("column_headers"))
    yield at_most(
        "Headers of column models and trees: the most time, beside the Engine's", slowest, 1.5
    )


def derivatives(rows_of: RowsOf) -> Iterator[Row]:
    for row in rows_of("forces"):
        yield at_least(f"Energy and forces of {int(row['name']):,} atoms", row["peer_ratio"], 2)
    for row in rows_of("gpu_graph_networks"):
        if row["with_forces"]:
            claim = f"Energy and forces of {row['nodes']:,} atoms on a GPU"
            yield at_least(claim, row["peer_ratio"], 2)
    for way in ("gradient", "tangent"):
        slowest = max(row[f"{way}_ratio"] for row in rows_of("derivatives"))
        yield at_most(f"A {way}: the most time, beside a plain run's", slowest, 3)


def quantised_models(rows_of: RowsOf) -> Iterator[Row]:
    for suite, models in (("quantised", "Quantised models"), ("quantised_avx2", "With AVX2 alone")):
        mean = geometric_mean(row["peer_ratio"] for row in rows_of(suite))
        yield at_least(f"{models}: the geometric mean of the ratios", mean, 1.2)
        yield none_slower(models, rows_of(suite))
    most = max(row["tenon_peak_bytes"] / row["ort_peak_bytes"] for row in rows_of("quantised"))
    yield at_most("Quantised models: the most memory, beside ORT's", most, 1)
    for suite, models, target in (
        ("float16", "float16 models", 1),
        ("quantised_web", "Quantised models in WebAssembly", 1.2),
        ("quantised_webgpu", "Quantised models on WebGPU", 1.2),
        ("gpu_quantised", "Quantised models on a GPU", 1.2),
    ):
        slower = [row for row in rows_of(suite) if row["float32_ratio"] > target]
        slowest = max(row["float32_ratio"] for row in rows_of(suite))
        row = at_most(f"{models}: the most time, beside float32's", slowest, target)
        yield row | {"is_tie": all(is_tie(each["float32_spread"]) for each in slower)}


def gpu_precisions(rows: list[Row]) -> Iterator[Row]:
    narrow = [row for row in rows if (row["stored"], row["precision"]) != ("float32", "model")]
    mean = geometric_mean(row["peer_ratio"] for row in narrow)
    yield at_least("16 bits on a GPU: the geometric mean of the ratios", mean, 1.2)
    yield none_slower("16 bits on a GPU", narrow)
    (gru,) = (row for row in rows if row not in narrow)
    yield at_least("A GRU in float32 on a GPU", gru["peer_ratio"], 2)


def dense_networks_on_a_gpu(rows: list[Row]) -> Iterator[Row]:
    models = "Random dense networks on a GPU"
    singles = [row for row in rows if row["type"] == "float32"]
    bound_by_work = [row["peer_ratio"] for row in singles if row["share_of_copy_rate"] < 0.5]
    claim = f"{models}: the lowest ratio of those below half the copy rate"
    yield at_least(claim, min(bound_by_work), 3)
    doubles = [row["peer_ratio"] for row in rows if row not in singles]
    yield at_least("A dense network in float64 on a GPU: the lowest ratio", min(doubles), 2)
    most = max(row["tenon_error"] / row["peer_error"] for row in rows)
    yield at_most("Dense networks on a GPU: the most error, beside PyTorch's", most, 2)


def every_target(rows_of: RowsOf) -> list[Row]:
    dense = [none_slower(models, rows_of(suite)) for suite, models in DENSE_SUITES.items()]
    graphs = whole_graphs(rows_of("vision") + rows_of("large"))
    return [
        *dense,
        *graphs,
        none_slower("Piper and Kokoro", rows_of("speech")),
        *simulation_models(rows_of),
        *derivatives(rows_of),
        *quantised_models(rows_of),
        *gpu_precisions(rows_of("gpu_precisions")),
        *dense_networks_on_a_gpu(rows_of("gpu_sweep")),
    ]
