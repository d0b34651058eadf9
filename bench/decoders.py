"""SmolLM2 at 4 bits, beside ONNX Runtime and llama.cpp."""

import json
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping
from functools import partial
from importlib.util import find_spec
from itertools import cycle
from pathlib import Path
from statistics import median

import numpy as np

from columns import Row
from generators import Generator, cache_shape, open_generator
from llama_peer import write_gguf
from starts import files_in, set_page_cache
from timing import Call, Method, Times, alternate
from workloads import UnavailableError
from zoo import language_models

PEERS = ("ort", "llama", "flash")
PROMPT = 128
STEPS = 16  # A generator goes back to its position after so many tokens.


def model_folder() -> Path:
    if not all(map(find_spec, ("onnxruntime_genai", "transformers", "llama_cpp", "gguf"))):
        raise UnavailableError("it needs the packages in tools/requirements/decoders.txt")
    try:
        folder = language_models.built("smollm2", "int4")
    except OSError as error:
        raise UnavailableError("the model hub cannot be reached") from error
    if not (folder / "model.gguf").exists():
        write_gguf(folder, folder / "gguf.part")
        (folder / "gguf.part").rename(folder / "model.gguf")
    return folder


def compared(work: str, times: Times, own: str, target: float) -> Row:
    llama = min(("llama", "flash"), key=times.median)
    row: Row = {"work": work, "target": target, "tenon_seconds": times.median(own)}
    row |= {"ort_seconds": times.median("ort"), "llama_seconds": times.median(llama)}
    row |= times.ratio_and_spread("peer", min(PEERS, key=times.median), own)
    return row | {"is_met": row["peer_ratio"] >= target}


def starts(method: Method) -> Iterator[Row]:
    folder = model_folder()
    cache = folder.with_name("cache")
    shutil.rmtree(cache, ignore_errors=True)
    kinds = {"warm": ["tenon", folder, cache], "none": ["tenon", folder]}
    kinds |= {peer: [peer, folder] for peer in PEERS}

    def start(kind: str) -> Row:
        line = [sys.executable, Path(__file__).with_name("generators.py"), *kinds[kind]]
        return dict(json.loads(subprocess.check_output([str(word) for word in line])))

    start("warm")
    set_page_cache(files_in(folder) + files_in(cache), is_cold=False)
    rounds = [{kind: start(kind) for kind in kinds} for _ in range(min(method.rounds, 7))]
    times = Times({kind: [each[kind]["seconds"] for each in rounds] for kind in kinds})
    peaks = {kind: median(each[kind]["bytes"] for each in rounds) for kind in kinds}
    for own, words, target in (("warm", "Tenon's cache warm", 2), ("none", "no cache", 1)):
        row = compared(f"First token, with {words}", times, own, target)
        yield row | {"tenon_peak_bytes": peaks[own], "ort_peak_bytes": peaks["ort"]}


def check_agreement(logits: Mapping[str, np.typing.NDArray[np.float32]]) -> None:
    """Each runtime rounds its activations in its own way."""
    for values in logits.values():
        assert np.corrcoef(values, logits["ort"])[0, 1] > 0.99


def tokens_from(generator: Generator, position: int) -> Call:
    positions = cycle(range(position, position + STEPS))
    return lambda: generator.step([1000], next(positions))


def reader(size: int) -> Call:
    """Reads so many bytes with the C library's search for one that is not there."""
    return partial((b"\1" * size).find, b"\0")


def speeds(method: Method) -> Iterator[Row]:
    from tokenizers import Tokenizer

    folder = model_folder()
    page = (Path(__file__).parents[1] / "docs" / "tutorial.md").read_text(encoding="utf-8")
    text = Tokenizer.from_file(str(folder / "tokenizer.json")).encode(page).ids
    layers = json.loads((folder / "genai_config.json").read_text(encoding="utf-8"))["model"][
        "decoder"
    ]["num_hidden_layers"]
    for threads in method.threads:
        on = f", on {threads} threads" if threads > 1 else ""
        all_four = {key: open_generator(key, folder, threads) for key in ("tenon", *PEERS)}
        calls = {key: partial(x.step, text[:PROMPT], 0) for key, x in all_four.items()}
        check_agreement({key: call() for key, call in calls.items()})
        times = alternate(calls, method.rounds, method.seconds_a_turn)
        yield compared(f"A prompt of {PROMPT} tokens{on}", times, "tenon", 1.5)
        for position in (PROMPT, 1000):
            check_agreement({key: x.step(text[:position], 0) for key, x in all_four.items()})
            cache = 2 * layers * 4 * int(np.prod(cache_shape(folder, position)))
            steps = {key: tokens_from(x, position) for key, x in all_four.items()}
            steps["read"] = reader((folder / "model.onnx.data").stat().st_size + cache)
            times = alternate(steps, method.rounds, max(method.seconds_a_turn, 0.05))
            row = compared(f"A token at position {position:,}{on}", times, "tenon", 1.5)
            if threads == 1:
                row["share_of_read_rate"] = times.ratio("read", "tenon")
                row["is_met"] = row["is_met"] or row["share_of_read_rate"] >= 0.8
            yield row


PARTS = {"starts": starts, "speeds": speeds}


def measure(name: str, method: Method) -> Iterator[Row]:
    return PARTS[name](method)
