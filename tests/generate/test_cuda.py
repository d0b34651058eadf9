"""Generated headers under nvcc. They are built wherever it is, and run where there is a GPU.

TENON_KOKKOS_CUDA names the folder in which a Kokkos for CUDA is installed.
"""

import os
import shutil
from functools import partial

import numpy as np
import pytest

from harness import Program, RunError, assert_close, generate, samples_for
from networks import KINDS, WIDE_KINDS

pytestmark = pytest.mark.skipif(not shutil.which("nvcc"), reason="nvcc is not installed")

NETWORKS = KINDS | WIDE_KINDS
FLAGS = {
    "release": ["-O3"],
    "debug": ["-O0", "-g", "-G"],
    "without_tensor_cores": ["-O3", "-arch=sm_75"],
    "hopper": ["-O3", "-gencode=arch=compute_90a,code=sm_90a"],
}
QUICK = ["cpp-release-WideLast", "cpp-release-OnlyOne", "cpp-hopper-Stacked"]
SLOW = [
    *(f"cpp-release-{name}" for name in ("Gated", "Streamed", "Cell", "Functions", "Indexed")),
    *(f"cpp-release-{name}-double" for name in ("Dense", "Gated", "Streamed", "Functions")),
    *(f"cpp-hopper-{name}" for name in ("Gated", "Streamed", "Stacked-double")),
    "cpp-debug-WideLast",
    "cpp-without_tensor_cores-Streamed",
    "kokkos-release-WideLast",
    "kokkos-release-Branched",
    "kokkos-debug-WideLast",
]


@pytest.fixture(
    scope="module", params=[*QUICK, *(pytest.param(x, marks=pytest.mark.full) for x in SLOW)]
)
def built(request, tmp_path_factory):
    """The model, and a function for each way to call it."""
    target, build, name, scalar = [*request.param.split("-"), "float"][:4]
    calls = ["device_one", "device_warp", "batch_on_device"]
    flags = FLAGS[build]
    if target == "kokkos":
        if not os.environ.get("TENON_KOKKOS_CUDA"):
            pytest.skip("TENON_KOKKOS_CUDA is not set")
        calls.append("half_on_device")
    elif build != "without_tensor_cores":
        flags = [*flags, "-gencode=arch=compute_80,code=[sm_80,compute_80]"]
    folder = tmp_path_factory.mktemp("cuda")
    model = NETWORKS[name]()
    header = generate(model, folder, name, target=target) / f"{name}.hpp"
    assert name not in WIDE_KINDS or "uses_tensor_cores = true" in header.read_text()
    assert name != "Stacked" or "blocks that differ only in their weights" in header.read_text()
    entries = {call: f"{call}<{name}<{scalar}>>" for call in calls}
    program = Program(folder, entries.values(), flags, target, ["nvcc"])
    return model, {call: partial(program, entry) for call, entry in entries.items()}


def test_it_builds_without_a_warning_and_names_the_missing_device(built, monkeypatch):
    model, calls = built
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with pytest.raises(RunError, match=r"(?i)cuda"):
        calls["batch_on_device"](samples_for(model, 1)[0])


@pytest.mark.usefixtures("gpu")
def test_each_call_agrees_with_onnx_runtime_and_a_warp_gives_the_bits_of_a_batch(built):
    model, calls = built
    x, expected = samples_for(model, 77)
    assert_close(calls["device_one"](x), expected)
    y = calls["device_warp"](x)
    assert_close(y, expected)
    # Enough that each block takes several turns, with each sample in many places.
    places = np.arange(70_001) % len(x)
    np.testing.assert_array_equal(calls["batch_on_device"](x[places]), y[places])
    if "half_on_device" in calls:
        assert np.isclose(calls["half_on_device"](x), expected, 2e-2, 2e-2).mean() > 0.98
