"""Every kind of model at every level, in both layouts and scalar types, and with other flags."""

import shutil

import numpy as np
import pytest

from harness import EXACT, Program, assert_close, check, generate, kokkos_flags, samples_for
from networks import KINDS

pytestmark = pytest.mark.full


def assert_all_agree(folder, calls, flags, kinds=KINDS, **options):
    entries = [call.format(name) for name in kinds for call in calls]
    program = Program(folder, entries, flags, **options)
    for entry in entries:
        x, expected = samples_for(KINDS[entry.split("<")[1]]())
        result = program(entry, x)[:, : expected.shape[1]]
        if entry.startswith("half"):
            # A rounding may tip a comparison, so a few values may be far off.
            assert np.isclose(result, expected, 2e-2, 2e-2).mean() > 0.98, entry
        else:
            assert_close(result, expected)
    return program


@pytest.mark.parametrize("level", range(1, 6))
def test_each_level_in_both_layouts_and_scalar_types(tmp_path, level):
    kinds = ["Dense", "Residual", "Branched", "BatchLast", "Cell"]
    for name in kinds:
        generate(KINDS[name](), tmp_path, name, "--workspace-level", level, target="kokkos")
    calls = ["batch<{}<float>>", "batch<{}<double>>"]
    assert_all_agree(tmp_path, calls, ["-O1", *EXACT], kinds, target="kokkos")


BUILDS = {
    "others": ("g++", ["-O2"], ["jacobian<{}<float>>", "half<{}<float>>", "batch<{}<double>>"]),
    "clang": ("clang++", ["-O2", *EXACT], ["one<{}<float>>", "batch<{}<float>>"]),
    "fast": ("g++", ["-O2", "-march=native", "-ffast-math"], ["batch<{}<float>>"]),
    "checked": (
        "g++",
        ["-O0", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"],
        ["batch<{}<float>>"],
    ),
}


@pytest.mark.parametrize("build", BUILDS)
def test_each_kind_with_other_compilers_and_flags(tmp_path, build):
    compiler, flags, calls = BUILDS[build]
    if not shutil.which(compiler):
        pytest.skip(f"{compiler} is not installed")
    for name, make in KINDS.items():
        generate(make(), tmp_path, name)
    program = assert_all_agree(tmp_path, calls, flags, compiler=[compiler])
    if build == "checked":
        assert np.isnan(program("batch<Indexed<float>>", [[0, 0, 0, 0, 0, 1e6, np.nan]])).all()


def test_verify_builds_the_kokkos_class_where_the_flags_find_kokkos(tmp_path, mlp, monkeypatch):
    for variable, flags in zip(("CXXFLAGS", "LDFLAGS"), kokkos_flags(), strict=True):
        monkeypatch.setenv(variable, " ".join(flags))
    line = ["tenon", "compile", mlp / "model.onnx", "--output-dir", tmp_path, "--verify"]
    assert "built and run: 12 samples agree" in check(line)
