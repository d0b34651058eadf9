"""The start-up benchmark on the reduced fixture, through a `tenon` command that may be emulated.

For instance: command_start.py qemu-aarch64 -L /usr/aarch64-linux-gnu build/aarch64/bin/tenon
"""

import json
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import peers
from columns import duration
from starts import Figures, Fixture, Starts, feeds_for
from startup import STATES
from workloads import UnavailableError

ROUNDS = 3


class CommandFixture(Fixture):
    def __init__(self, command: list[str]) -> None:
        self.command = command
        super().__init__("reduced")

    def launch(self, peer: str, model: Path, **options: Any) -> Figures:
        with TemporaryDirectory() as folder:
            feeds, logits = feeds_for(model, 1), f"{folder}/logits.npy"
            for name, values in feeds.items():
                np.save(f"{folder}/{name}.npy", values)
            line = [*self.command, "run", str(model)]
            line += [f"--input={name}={folder}/{name}.npy" for name in feeds]
            line += ["--only-output", "logits", "--output", logits]
            line += ["--threads", "1", "--json"]
            line += ["--cache-dir", options["cache_dir"]] if "cache_dir" in options else []
            report = json.loads(subprocess.check_output(line))
            result = np.load(logits)
        np.testing.assert_allclose(result, self.expected(), rtol=1e-3, atol=1e-4)
        stats = report["stats"]
        return {
            "device": report["device"],
            "first_seconds": stats["seconds"]["first_result"],
            "packs": stats["counts"]["packs"],
            "storage_bytes": stats["bytes"]["storage_read"],
            "result": result.ravel()[:64].tolist(),
        }

    def expected(self) -> Any:
        # From a copy, since a session that maps the weights would keep them in the page cache.
        return peers.open_ort(self.ort_model, 1)(feeds_for(self.model, 1))[0]


def main(command: list[str]) -> None:
    files = CommandFixture(command)
    print("| State | Device | First result | Objects packed |\n| --- | --- | --- | --- |")
    for state, (is_cold, cache) in STATES.items():
        try:
            starts = Starts({state: partial(files.tenon, cache, is_cold)}, ROUNDS)
        except UnavailableError as reason:
            print(f"{state} is skipped: {reason}", file=sys.stderr)
            continue
        device, packs = starts.rounds[0][state]["device"], starts.median(state, "packs")
        assert (packs == 0) == (cache == "filled"), f"{state}: {packs} objects were packed"
        print(f"| {state} | {device} | {duration(starts.median(state))} | {packs:.0f} |")
    print("\nEvery result agrees with ONNX Runtime's. Under an emulator the times mean nothing.")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(sys.argv[1:])
