"""Draws the plots of the performance page from the JSON in bench/results."""

from collections.abc import Container

import matplotlib as mpl
from matplotlib.figure import Figure

from columns import Row
from tables import ROOT, rows_of
from timing import is_tie

FOLDER = ROOT / "docs" / "plots"


def draw(name: str, ratios: dict[str, float], peer: str, ties: Container[str] = ()) -> None:
    """A bar for each ratio, which starts at the peer's speed."""
    figure = Figure(figsize=(7.5, 0.8 + 0.24 * len(ratios)), layout="constrained")
    axes = figure.subplots()
    colours = [
        "#999999" if label in ties else "#2a6f97" if ratio >= 1 else "#c0392b"
        for label, ratio in ratios.items()
    ]
    texts = [f"{ratio:.2f}" + ", tie" * (label in ties) for label, ratio in ratios.items()]
    bars = axes.barh(list(ratios), [ratio - 1 for ratio in ratios.values()], left=1, color=colours)
    axes.bar_label(bars, texts, padding=3)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xlabel=f"Times as fast as {peer}", xlim=(0, 1.1 * max(ratios.values())))
    axes.set_ylim(len(ratios) - 0.4, -0.6)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(FOLDER / f"{name}.svg", metadata={"Date": None, "Creator": None})


def draw_against_peer(name: str, rows: dict[str, Row], peer: str) -> None:
    ties = [label for label, row in rows.items() if is_tie(row["peer_spread"])]
    draw(name, {label: row["peer_ratio"] for label, row in rows.items()}, peer, ties)


def main() -> None:
    # Text stays text, and a file changes only when its figures do.
    mpl.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "tenon", "font.size": 9})
    FOLDER.mkdir(exist_ok=True)
    rows = [row for suite in ("dense", "vision", "large") for row in rows_of(suite)]
    bars = {row["name"]: row for row in rows if row["threads"] == 1}
    draw_against_peer("cpu", bars, "the better of ONNX Runtime and OpenVINO, on one thread")
    rows = [row for row in rows_of("gpu") if row["precision"] == "model"]
    bars = {"{name}, batch {batch:,}; PyTorch in {arithmetic}".format(**row): row for row in rows}
    draw_against_peer("gpu", bars, "PyTorch at its best")
    ratios = {f"{row['name']}: {row['state']}": row["ort_ratio"] for row in rows_of("startup")}
    draw("startup", ratios, "ONNX Runtime, to the first result")


if __name__ == "__main__":
    main()
