"""Starts a model in fresh processes, with the page cache and Tenon's cache in a known state."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from peers import Arrays
from tables import ROOT
from workloads import UnavailableError
from zoo import language_models
from zoo.decoder import DECODERS, decoder, empty_cache, save_with_external_weights, step_feeds

Figures = dict[str, Any]

# On storage, since a temporary folder may be in memory, where nothing can be evicted.
FOLDER = ROOT / "build" / "bench" / "startup"


def files_in(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*") if path.is_file()]


def set_page_cache(files: Iterable[Path], is_cold: bool) -> None:
    for path in files:
        with path.open("rb", buffering=0) as file:
            os.fsync(file.fileno())
            if is_cold:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            while not is_cold and file.read(1 << 22):
                pass


def make_model(name: str, folder: Path) -> None:
    """ "full" is SmolLM2 in float32, or a seeded model of its shape where that cannot be had."""
    shape = DECODERS["135M" if name == "full" else name]
    if name == "full":
        with suppress(ImportError, OSError):
            built = language_models.built("smollm2", "fp32")
            shutil.copytree(
                built,
                folder,
                ignore=lambda _, names: [x for x in names if "onnx" not in x],
                dirs_exist_ok=True,
            )
            return
    save_with_external_weights(decoder(shape), folder)


def feeds_for(model: Path, tokens: int) -> Arrays:
    return step_feeds(np.random.default_rng(0).integers(0, 2000, tokens)) | empty_cache(
        model, head=64
    )


class Fixture:
    """Its files are made once, and kept in the build folder."""

    def __init__(self, name: str) -> None:
        folder = FOLDER / name
        self.model = folder / "onnx" / "model.onnx"
        self.ort_model = folder / "ort" / "model.ort"
        self.inputs = folder / "inputs.npz"
        self.filled_cache, self.empty_cache = folder / "filled", folder / "empty"
        if not self.inputs.exists():
            self.make(name)
        self.bytes = sum(path.stat().st_size for path in files_in(self.model.parent))
        shutil.rmtree(self.filled_cache, ignore_errors=True)
        self.launch("tenon", self.model, cache_dir=str(self.filled_cache))

    def make(self, name: str) -> None:
        import onnxruntime

        make_model(name, self.model.parent)
        self.ort_model.parent.mkdir(exist_ok=True)
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        options.optimized_model_filepath = str(self.ort_model)
        onnxruntime.InferenceSession(self.model, options, providers=["CPUExecutionProvider"])
        later = {f"later/{key}": x for key, x in feeds_for(self.model, 32).items()}
        np.savez(self.inputs, allow_pickle=False, **feeds_for(self.model, 1), **later)

    def launch(self, peer: str, model: Path, **options: Any) -> Figures:
        script = Path(__file__).with_name("first_result.py")
        line = [sys.executable, str(script), peer, str(model), str(self.inputs)]
        figures: Figures = json.loads(subprocess.check_output([*line, json.dumps(options)]))
        return figures

    def measure(
        self, peer: str, model: Path, folder: Path, is_cold: bool, **options: Any
    ) -> Figures:
        """`folder` has the weights that this start reads."""
        set_page_cache({*files_in(model.parent), *files_in(folder)}, is_cold)
        figures = self.launch(peer, model, **options)
        # ONNX Runtime maps the embedding, and reads little of it.
        if is_cold and figures["storage_bytes"] < 0.75 * self.bytes:
            raise UnavailableError(f"{folder} cannot be evicted from the page cache")
        return figures

    def ort(self, model: Path, is_cold: bool, **options: Any) -> Figures:
        return self.measure("ort", model, model.parent, is_cold, **options)

    def tenon(self, cache: str, is_cold: bool, **options: Any) -> Figures:
        """`cache` is "none", "empty" or "filled"."""
        shutil.rmtree(self.empty_cache, ignore_errors=True)
        if cache != "none":
            options["cache_dir"] = str(self.filled_cache if cache == "filled" else self.empty_cache)
        folder = self.filled_cache if cache == "filled" else self.model.parent
        return self.measure("tenon", self.model, folder, is_cold, **options)


fixture = cache(Fixture)


class Starts:
    """Each kind of start in turn, several times. Raises AssertionError if their results differ."""

    def __init__(self, kinds: Mapping[str, Callable[[], Figures]], rounds: int) -> None:
        self.rounds = [{name: start() for name, start in kinds.items()} for _ in range(rounds)]
        results = [figures["result"] for each in self.rounds for figures in each.values()]
        for result in results:
            np.testing.assert_allclose(result, results[0], rtol=1e-3, atol=1e-4)

    def median(self, kind: str, figure: str = "first_seconds") -> float:
        return float(median(each[kind][figure] for each in self.rounds))

    def ratio(self, slower: str, faster: str, figure: str = "first_seconds") -> float:
        return float(median(each[slower][figure] / each[faster][figure] for each in self.rounds))
