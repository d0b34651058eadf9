"""The folders of TENON_TEST_DATA that hold a model with its inputs and expected outputs."""

import os
from pathlib import Path

FOLDERS = (
    "models/*",
    "cases/*",
    "next/faults/*",
    "next/workloads/*",
    "next/missing/*",
)


def names():
    """As "models/yolox-nano"."""
    data = os.environ.get("TENON_TEST_DATA")
    if not data:
        return ["none"]  # The test_data fixture reports the skip.
    models = (path for folders in FOLDERS for path in Path(data).glob(f"{folders}/model.onnx"))
    return sorted(str(path.parent.relative_to(data)) for path in models)
