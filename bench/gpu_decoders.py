"""One token of a seeded decoder on a GPU, beside compiled PyTorch in float16 as a CUDA graph."""

import argparse
import json
from collections.abc import Callable
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from torch.nn import functional

import tables
import tenon
from columns import Row
from gpu import RUNS_A_CALL, queued, setting_of
from timing import alternate
from torch_peer import as_graph
from zoo.decoder import (
    DECODERS,
    Decoder,
    cache_pairs,
    decoder,
    empty_cache,
    save_with_external_weights,
    step_feeds,
)

SUITE = "gpu_decoders"
POSITION = 128

Tensors = list[torch.Tensor]


def torch_layer(
    x: torch.Tensor, change: torch.Tensor, weights: Tensors, cache: Tensors, place: Tensors
) -> tuple[torch.Tensor, torch.Tensor]:
    """It takes and gives a residual that is not yet added, so that the sum fuses with a norm."""
    packed, out, gated, down, first_scale, second_scale = weights
    (keys, values), (position, cosines, sines, mask) = cache, place
    _, key_heads, _, head = keys.shape
    x = x + change
    heads = functional.linear(functional.rms_norm(x, x.shape[-1:], first_scale), packed).view(
        1, -1, 1, head
    )
    both = heads[:, :-key_heads]
    both = both * cosines + both.roll(head // 2, -1) * sines
    keys.index_copy_(2, position, both[:, -key_heads:])
    values.index_copy_(2, position, heads[:, -key_heads:])
    queries = both[:, :-key_heads].view(1, key_heads, -1, head)
    mixed = functional.scaled_dot_product_attention(queries, keys, values, mask)
    x = x + functional.linear(mixed.reshape(1, -1), out)
    gate, up = functional.linear(functional.rms_norm(x, x.shape[-1:], second_scale), gated).chunk(
        2, -1
    )
    return x, functional.linear(functional.silu(gate) * up, down)


def torch_token(shape: Decoder) -> Callable[[], torch.Tensor]:
    words, width, inner, layers, heads, key_heads, _ = shape
    head, room = width // heads, 2 * POSITION

    def seeded(*sizes: int) -> torch.Tensor:
        return torch.randn(sizes, device="cuda", dtype=torch.half).div_(sizes[-1] ** 0.5)

    sizes = [
        ((heads + 2 * key_heads) * head, width),
        (width, width),
        (2 * inner, width),
        (width, inner),
        (width,),
        (width,),
    ]
    stack = [
        ([seeded(*size) for size in sizes], [seeded(1, key_heads, room, head) for _ in range(2)])
        for _ in range(layers)
    ]
    table, scale, token = seeded(words, width), seeded(width), torch.tensor([1], device="cuda")
    place = [token * POSITION, seeded(head), seeded(head), seeded(1, 1, 1, room)]
    torch.compiler.reset()
    layer = torch.compile(torch_layer, fullgraph=True, dynamic=False)
    zeros = torch.zeros_like(table[:1])

    def run() -> torch.Tensor:
        x, change = table[token], zeros
        for weights, cache in stack:
            x, change = layer(x, change, weights, cache, place)
        return functional.linear(functional.rms_norm(x + change, [width], scale), table)

    return as_graph(torch.no_grad()(run))


def tenon_token(shape: Decoder, folder: Path) -> Callable[[], object]:
    """Its length grows with every call. It is checked against the CPU first."""
    model = decoder(shape, bits=4, dtype=np.float16)
    cache = empty_cache(model, shape.width // shape.heads)
    path = save_with_external_weights(model, folder)
    engines = [tenon.Engine(path, device=device) for device in ("cpu", "cuda")]
    results = []
    for engine in engines:
        context = engine.context()
        for output, name in cache_pairs(cache).items():
            context.bind(output, name)
        context.run(step_feeds(range(POSITION - 4)) | cache)
        results.append([context.run(step_feeds([1], POSITION - i))["logits"] for i in (4, 3, 2, 1)])
        engine.wait_until_prepared()
    np.testing.assert_allclose(results[0], results[1], rtol=0, atol=0.02)

    token, mask = torch.ones((2, 1, POSITION + RUNS_A_CALL), dtype=torch.int64, device="cuda")
    steps = [
        {"input_ids": token[:, :1], "attention_mask": mask[:, : POSITION + i + 1]}
        for i in range(RUNS_A_CALL)
    ]
    outputs = {"logits": torch.empty((1, 1, shape.words), dtype=torch.half, device="cuda")}
    feeds = cycle(steps)

    def run() -> None:
        step = next(feeds)
        context.run(step, outputs)
        if step is steps[-1]:
            context.drop_last(RUNS_A_CALL)

    return run


def measure(name: str, rounds: int) -> Row:
    with TemporaryDirectory() as folder:
        runs = {
            "tenon": tenon_token(DECODERS[name], Path(folder)),
            "torch": torch_token(DECODERS[name]),
        }
    times = alternate({key: queued(run) for key, run in runs.items()}, rounds, 0.03)
    row: Row = {f"{key}_seconds": times.median(key) / RUNS_A_CALL for key in runs}
    return {"name": name} | row | times.ratio_and_spread("peer", "torch", "tenon")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--output", type=Path, default=tables.ROOT / f"build/bench/{SUITE}.json")
    arguments = parser.parse_args()
    print(tables.heading(SUITE))
    rows = []
    for name in ("135M", "1B"):
        rows.append(measure(name, arguments.rounds))
        print(tables.line(SUITE, rows[-1]), flush=True)
    results = setting_of(arguments.rounds) | {"rows": rows}
    arguments.output.parent.mkdir(parents=True, exist_ok=True)
    arguments.output.write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    main()
