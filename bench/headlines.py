"""The README's summary: the range of the ratios in each group of benchmarks."""

from collections.abc import Callable, Iterator

from columns import Row
from timing import is_tie

ResultsOf = Callable[[str], Row]


def span(values: list[float], pattern: str) -> str:
    low, high = pattern.format(min(values)), pattern.format(max(values))
    return low if low == high else f"{low} to {high}"


def headline(work: str, peer: str, rows: list[Row]) -> Row:
    ratios = span([row["peer_ratio"] for row in rows], "{:.2f}")
    if ties := sum(is_tie(row["peer_spread"]) for row in rows):
        ratios += f"; {ties} of {len(rows)} tied"
    shares = span([row["share_of_peak"] for row in rows], "{:.0%}")
    return {"work": work, "peer": peer, "ratios": ratios, "shares": shares}


def on_a_cpu(results_of: ResultsOf) -> Iterator[Row]:
    for work, suite, wanted in (
        ("Published dense models, one sample", "published", {"batch": 1}),
        ("Published dense models, 100,000 samples", "published", {"batch": 100_000}),
        ("Five vision models", "vision", {"threads": 1}),
        ("ResNet-50, YOLOv8n-seg and MiniLM", "large", {"threads": 1}),
    ):
        results = results_of(suite)
        peer = "The better of ONNX Runtime {onnxruntime} and OpenVINO {openvino}".format(**results)
        rows = [row for row in results["rows"] if wanted.items() <= row.items()]
        yield headline(f"{work}, on {results['processor']}", peer, rows)


def on_a_gpu(results: Row) -> Iterator[Row]:
    groups: dict[tuple[str, str], list[Row]] = {}
    for row in results["rows"]:
        if row["precision"] == "model":
            work = "ResNet-50" if row["name"] == "resnet50" else "Five dense networks"
            groups.setdefault((work, row["arithmetic"]), []).append(row)
    for (work, arithmetic), rows in groups.items():
        peer = f"PyTorch {results['torch']} at its best, in {arithmetic}"
        yield headline(f"{work}, on {results['card']}", peer, rows)


def narrow_models(results_of: ResultsOf) -> Iterator[Row]:
    decoder = results_of("decoders")
    steps = [
        row
        for row in decoder["rows"]
        if row["work"].startswith("A ") and "threads" not in row["work"]
    ]
    for work, peer, rows in (
        ("Eight quantised models, with VNNI", "OpenVINO", results_of("quantised")["rows"]),
        ("SmolLM2 at 4 bits: a prompt, and each later token", "llama.cpp", steps),
    ):
        ratios = [row["peer_ratio"] for row in rows]
        yield {
            "work": f"{work}, on {decoder['processor']}",
            "peer": f"The better of ONNX Runtime and {peer}",
            "ratios": f"{min(ratios):.2f} to {max(ratios):.2f}",
            "shares": "",
        }


def in_16_bits(results: Row) -> Row:
    ratios = [row["peer_ratio"] for row in results["rows"] if row["precision"] == "fp16"]
    return {
        "work": f"{len(ratios)} networks at the precision `fp16`, on {results['card']}",
        "peer": f"PyTorch {results['torch']} at its best, in float16",
        "ratios": f"{min(ratios):.2f} to {max(ratios):.2f}",
        "shares": "",
    }


def first_result(results: Row) -> Row:
    wanted = {"name": "full", "state": "warm page cache, warm cache"}
    (row,) = (row for row in results["rows"] if wanted.items() <= row.items())
    return {
        "work": "A decoder's first result in a new process, with Tenon's cache filled",
        "peer": f"ONNX Runtime {results['onnxruntime']}, from the quicker of its two formats",
        "ratios": f"{min(row['onnx_seconds'], row['ort_seconds']) / row['first_seconds']:.2f}",
        "shares": "",
    }


def every_headline(results_of: ResultsOf) -> list[Row]:
    gpu, startup = results_of("gpu"), results_of("startup")
    return [
        *on_a_cpu(results_of),
        *narrow_models(results_of),
        *on_a_gpu(gpu),
        in_16_bits(results_of("gpu_precisions")),
        first_result(startup),
    ]
