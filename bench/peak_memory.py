"""peak_memory.py tenon|ort MODEL INPUTS.npz: runs a model, and prints this process's peak bytes."""

import importlib
import json
import re
import sys
from pathlib import Path

import numpy as np

import peers


def peak_bytes() -> int:
    # getrusage would count the parent's peak too.
    (kibibytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return 1024 * int(kibibytes)


if __name__ == "__main__":
    peer, model, inputs = sys.argv[1:]
    feeds = dict(np.load(inputs))
    importlib.import_module("tenon" if peer == "tenon" else "onnxruntime")
    before = peak_bytes()
    run = (peers.open_tenon if peer == "tenon" else peers.open_ort)(Path(model), 1)
    for _ in range(3):
        run(feeds)
    print(json.dumps({"peak": peak_bytes(), "growth": peak_bytes() - before}))
