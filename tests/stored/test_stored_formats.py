"""Files that an earlier Tenon wrote still open, and what it writes now has all that they had.

docs/formats.md lists the formats. tests/layers opens layers.ponni with the templates too.
"""

import json
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import onnx
import tenon
from writers import DATA, KERNELS, write_all

SAMPLES = Path(__file__).with_name("version-1")
REPORTS = sorted(str(path.relative_to(SAMPLES)) for path in SAMPLES.rglob("*.json"))


@pytest.fixture(scope="module")
def fresh(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fresh")
    write_all(folder)
    return folder


def outline(value, path=""):
    """The path and the kind of everything in a JSON value."""
    if isinstance(value, dict):
        return {x for key, item in value.items() for x in outline(item, f"{path}.{key}")} | {path}
    if isinstance(value, list):
        return {x for item in value for x in outline(item, f"{path}[]")} | {f"{path}[]"}
    return {f"{path}: {'number' if type(value) in (int, float) else type(value).__name__}"}


@pytest.mark.parametrize("name", REPORTS)
def test_a_report_keeps_its_version_and_its_fields(fresh, name):
    old, new = (json.loads((folder / name).read_text()) for folder in (SAMPLES, fresh))
    assert old["format_version"] == new["format_version"] == 1
    assert outline(old) - outline(new) == set()


@pytest.mark.parametrize("kind", ["npy", "pb", "f32", "csv"])
def test_a_data_file_holds_the_models_results(command, mlp, kind):
    command("run", mlp / "model.onnx", mlp / "input.f32", SAMPLES / f"y.{kind}")


@pytest.mark.parametrize("name", ["weights.safetensors", "weights.ponni"])
def test_weights_fit_todays_header_and_hold_the_models_numbers(command, fresh, mlp, name):
    command("validate-weights", SAMPLES / name, "--header", fresh / "Net.hpp")
    stored = safetensors.numpy.load_file(SAMPLES / name).values()
    learned = map(onnx.numpy_helper.to_array, onnx.load(mlp / "model.onnx").graph.initializer)
    assert sorted(sorted(x.flat) for x in stored) == sorted(sorted(x.flat) for x in learned)
    assert (fresh / name).read_bytes() == (SAMPLES / name).read_bytes()


def test_the_weights_of_layer_templates_are_intact(command):
    assert "1 tensors, intact" in command("validate-weights", SAMPLES / "layers.ponni").stdout


def test_a_cache_is_understood_and_changes_no_result(command, tmp_path):
    cache = shutil.copytree(SAMPLES / "cache", tmp_path / "cache")
    files = json.loads(command("cache", "list", "--cache-dir", cache, "--json").stdout)["files"]
    assert {file["kind"] for file in files} == {"weights", "source_record"}
    entries = [file for file in files if file["kind"] == "weights"]
    is_our_release = all(entry["release"] == tenon.__version__ for entry in entries)
    assert {entry["fault"] for entry in entries} == {"" if is_our_release else "wrong_version"}
    command("cache", "verify", "--cache-dir", cache, status=0 if is_our_release else 1)

    # A layout whose bytes have changed under its old name would show here.
    isas = {entry["isa"] for entry in entries} & set(tenon.available_isas())
    options = {"isa": next(iter(isas), None), "threads": 1}
    x = {"x": np.linspace(-1, 1, 240, dtype="f").reshape(2, 4, 5, 6)}
    engine = tenon.Engine(DATA / "stages/model.onnx", cache_dir=cache, **options)
    expected = tenon.Engine(DATA / "stages/model.onnx", **options).run(x)
    np.testing.assert_equal(engine.run(x), expected)


def test_a_compiled_kernel_is_taken_from_the_cache(command, mlp, tmp_path, monkeypatch):
    """A key changes with the kernel's source and the compiler, so the sample gets today's."""
    monkeypatch.setenv("VIRTUAL_ENV", sys.prefix)
    shutil.copytree(mlp, tmp_path / "mlp")
    command(*KERNELS.split())
    sample = next(SAMPLES.glob("cache/kernels/*"))
    for path in tmp_path.glob("cache/kernels/*"):
        old_key, new_key = (x.stem.split("-")[-1].encode() for x in (sample, path))
        path.write_bytes(sample.read_bytes().replace(old_key, new_key, 1))
    kernels = json.loads(command(*KERNELS.split(), "--json").stdout)["kernels"]
    assert (kernels["compiled"], kernels["total"] > 0) == (0, True)


def test_the_manual_names_each_sample(root):
    named = re.findall(r"`([^`]+)` \|$", (root / "docs/formats.md").read_text(), re.M)
    covered = {path for pattern in named for path in SAMPLES.glob(pattern)}
    assert covered == {path for path in SAMPLES.rglob("*") if path.is_file()}
