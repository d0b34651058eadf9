"""Quantised and 16-bit models on a GPU, beside their float32 originals. It needs PyTorch."""

import argparse
import json
from functools import partial
from pathlib import Path

import torch

import onnx
import tables
import tenon
import zoo
from columns import Row
from gpu import RUNS_A_CALL, TOLERANCES, error_of, queued, setting_of
from timing import alternate
from zoo import quantised
from zoo.decoder import DECODERS, decoder, empty_cache, step_feeds
from zoo.graph import Feeds
from zoo.resnet import resnet50

SUITE = "gpu_quantised"


def measure(narrow: Path, original: Path, feeds: Feeds, rounds: int) -> Row:
    on_device = {key: torch.tensor(x, device="cuda") for key, x in feeds.items()}
    calls, results = {}, {}
    only = ["logits"] if "input_ids" in feeds else None
    for key, model in (("tenon", narrow), ("float32", original)):
        engine = tenon.Engine(model, device="cuda", outputs=only)
        ((name, results[key]),) = engine.run(feeds).items()
        engine.wait_until_prepared()
        outputs = {name: torch.tensor(results[key], device="cuda")}
        calls[key] = queued(partial(engine.context().run, on_device, outputs))
    (expected,) = tenon.Engine(narrow, outputs=only).run(feeds).values()
    if narrow.stem.endswith("float16"):
        # A GPU rounds the activations too, as the model does, and the CPU only the weights.
        rows = (torch.tensor(y).flatten(0, -2) for y in (results["tenon"], expected))
        assert error_of(*rows) < TOLERANCES["fp16"]
    else:
        quantised.check_rounding(results["tenon"], expected, results["float32"])
    times = alternate(calls, rounds, 0.02)
    row = {f"{key}_seconds": times.median(key) / RUNS_A_CALL for key in calls}
    return row | times.ratio_and_spread("float32", "tenon", "float32")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--output", type=Path, default=tables.ROOT / f"build/bench/{SUITE}.json")
    arguments = parser.parse_args()
    rows: list[Row] = []

    def add(name: str, batch: int, narrow: Path, original: Path, feeds: Feeds) -> None:
        row = measure(narrow, original, feeds, arguments.rounds)
        rows.append({"name": name, "batch": batch} | row)
        print(tables.line(SUITE, rows[-1]), flush=True)

    print(tables.heading(SUITE))
    images = resnet50()
    original = quantised.kept("own-resnet50", partial(onnx.save, images, format="protobuf"))
    examples = [zoo.random_feeds(images)]
    narrow = quantised.kept(
        "own-resnet50-int8", partial(quantised.write_static, original, examples)
    )
    for batch in (1, 32):
        add("resnet50-int8", batch, narrow, original, zoo.random_feeds(images, batch=batch))
    layers = decoder(DECODERS["135M"])
    original = quantised.kept("decoder", partial(onnx.save, layers, format="protobuf"))
    for form in ("4-bit", "float16"):
        narrow = quantised.with_narrow_weights("decoder", original, form)
        for tokens in (1, 128, 2048):
            feeds = step_feeds(range(tokens)) | empty_cache(layers, head=64)
            add(f"decoder-{form}", tokens, narrow, original, feeds)
    results = setting_of(arguments.rounds) | {"rows": rows}
    arguments.output.parent.mkdir(parents=True, exist_ok=True)
    arguments.output.write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    main()
