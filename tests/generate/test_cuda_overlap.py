"""A header's batch on a GPU may write over its inputs."""

import shutil

import pytest

from harness import HERE, check, generate, nvcc_flags
from text_models import SWAP, saved


@pytest.mark.skipif(not shutil.which("nvcc"), reason="nvcc is not installed")
@pytest.mark.usefixtures("gpu")
def test_outputs_may_overlap_inputs(tmp_path):
    folder = generate(saved(tmp_path, SWAP), tmp_path, "Swap", "--embed-weights")
    flags, _ = nvcc_flags("cpp")
    check(["nvcc", *flags, "-I", folder, HERE / "over_inputs.cpp.in"], cwd=tmp_path)
    check([tmp_path / "a.out"])
