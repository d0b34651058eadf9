"""Real models that are cut short or have bytes changed end the command properly, and in time."""

import random
import subprocess
from collections import Counter

import pytest

import onnx


def structural_positions(content):
    """The bytes that are no part of a large weight, where a change would only change a number."""
    graph = onnx.load_from_string(content).graph
    tensors = [*graph.initializer, *(a.t for node in graph.node for a in node.attribute)]
    is_weight = bytearray(len(content))
    for tensor in tensors:
        whole = tensor.SerializeToString()
        if len(whole) > 400 and (start := content.find(whole)) >= 0:
            is_weight[start + 100 : start + len(whole) - 100] = b"\1" * (len(whole) - 200)
    return [position for position, flag in enumerate(is_weight) if not flag]


def damaged(content, positions, draw):
    if draw.random() < 0.15:
        return content[: draw.randrange(len(content))]
    changed = bytearray(content)
    for position in draw.choices(positions, k=draw.choice([1, 1, 1, 2, 8])):
        changed[position] ^= draw.choice([1 << draw.randrange(8), draw.randrange(1, 256)])
    return changed


def statuses(folders, count, scratch):
    """How often each exit status came, over `count` copies of each folder's model."""
    tally = Counter()
    for folder in folders:
        case = scratch / folder.name
        case.mkdir()
        (case / "test_data_set_0").symlink_to(folder / "test_data_set_0")
        content = (folder / "model.onnx").read_bytes()
        positions = structural_positions(content)
        for number in range(count):
            draw = random.Random(f"{folder.name} {number}")
            (case / "model.onnx").write_bytes(damaged(content, positions, draw))
            line = ["prlimit", f"--as={4 << 30}", "tenon", "test", case, "--timeout", "4"]
            done = subprocess.run(line, capture_output=True, timeout=5)
            assert done.returncode in (0, 1, 2), f"{folder.name}, copy {number}: {done.stderr}"
            tally[done.returncode] += 1
    print(dict(tally))
    return tally


@pytest.mark.bounds_memory
def test_a_small_model(mlp, tmp_path):
    assert set(statuses([mlp], 60, tmp_path)) == {0, 1, 2}


@pytest.mark.full
@pytest.mark.bounds_memory
def test_a_thousand_published_models(test_data, tmp_path):
    folders = sorted(path.parent for path in test_data.glob("models/*/model.onnx"))
    assert set(statuses(folders, 1000 // len(folders) + 1, tmp_path)) == {0, 1, 2}
