"""Saves models as FOLDER/NAME.onnx."""

import argparse
from pathlib import Path

import onnx

from . import MAKERS

parser = argparse.ArgumentParser(prog="python -m zoo", description=__doc__)
parser.add_argument("folder", type=Path)
parser.add_argument("--only", nargs="+", choices=list(MAKERS), default=list(MAKERS))
arguments = parser.parse_args()
arguments.folder.mkdir(parents=True, exist_ok=True)
for name in arguments.only:
    onnx.save(MAKERS[name](), arguments.folder / f"{name}.onnx")
