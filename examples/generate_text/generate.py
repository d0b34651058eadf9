"""Answers a prompt with a language model from onnxruntime-genai's builder, or from Optimum."""

import argparse
import itertools
import json
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import tenon


def settings_in(folder: Path) -> dict[str, Any]:
    """The builder has a file of its own, and Optimum keeps that of transformers."""
    for name in ("genai_config.json", "config.json"):
        if (folder / name).exists():
            settings = json.loads((folder / name).read_text(encoding="utf-8"))
            return dict(settings.get("model", settings))
    raise FileNotFoundError(f"{folder} has neither genai_config.json nor config.json")


def empty_cache(past: tenon.TensorInfo, decoder: dict[str, Any]) -> NDArray[Any]:
    _, heads, _, width = past.shape or ()
    width = width if isinstance(width, int) else decoder["head_size"]
    return np.zeros((1, int(heads or 1), 0, int(width or 1)), past.dtype)


def greedy_tokens(
    engine: tenon.Engine, prompt: Sequence[int], settings: dict[str, Any]
) -> Iterator[int]:
    context = engine.context()
    feeds: dict[str, NDArray[Any]] = {}
    for past in engine.inputs:
        if past.name.startswith("past_key_values"):
            # After the first run the cache stays inside the context, and grows there.
            feeds[past.name] = empty_cache(past, settings.get("decoder", {}))
            context.bind(past.name.replace("past_key_values", "present"), past.name)
    names = {port.name for port in engine.inputs}
    tokens, length = list(prompt), 0
    while True:
        positions = np.arange(length, length := length + len(tokens))
        known = {"input_ids": tokens, "position_ids": positions, "attention_mask": [1] * length}
        feeds |= {name: np.array([x], np.int64) for name, x in known.items() if name in names}
        tokens, feeds = [int(context.run(feeds)["logits"][0, -1].argmax())], {}
        yield tokens[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("prompt")
    parser.add_argument("--tokens", type=int, default=200, help="the most that the reply may have")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--cache-dir", help="makes the next start quicker")
    parser.add_argument("--memory-budget", type=int, help="in bytes")
    arguments = parser.parse_args()
    settings = settings_in(arguments.folder)

    from transformers import AutoTokenizer, TextStreamer

    tokenizer: Any = AutoTokenizer.from_pretrained(arguments.folder)
    if tokenizer.chat_template:
        messages = [{"role": "user", "content": arguments.prompt}]
        prompt = tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, return_dict=False
        )
    else:
        prompt = tokenizer.encode(arguments.prompt)
    if not prompt or arguments.tokens < 1:
        parser.error("it needs a prompt, and room for a token or more")
    ends = {tokenizer.eos_token_id, *np.ravel(settings.get("eos_token_id", []))}
    printer = TextStreamer(tokenizer, skip_special_tokens=True)

    times = [time.perf_counter()]
    engine = tenon.Engine(
        arguments.folder / "model.onnx",
        device=arguments.device,
        cache_dir=arguments.cache_dir,
        memory_budget=arguments.memory_budget,
    )
    for token in itertools.islice(greedy_tokens(engine, prompt, settings), arguments.tokens):
        times.append(time.perf_counter())
        if token in ends:
            break
        printer.put(np.array([token]))
    printer.end()
    report = f"The first token took {times[1] - times[0]:.3f} s"
    if len(times) > 2:
        report += f", and the rest came at {(len(times) - 2) / (times[-1] - times[1]):.0f} a second"
    print(f"{report}.", file=sys.stderr)


if __name__ == "__main__":
    try:
        main()
    except (tenon.Error, OSError) as error:
        sys.exit(f"error: {error}")
