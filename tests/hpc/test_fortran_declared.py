"""Classes, overrides and outputs over inputs, in both kinds of Fortran module."""

from pathlib import Path

import onnx
from text_models import CLASSIFIER, SWAP, TEMPERED, parsed
from user_projects import link_flags, run

AWKWARD = 'é "@name@" \\ ??/'


def test_both_modules(command, root, prefix, tmp_path):
    kinds = onnx.load_from_string(parsed(CLASSIFIER))
    kinds.graph.node[0].attribute[0].strings[1] = AWKWARD.encode()
    onnx.save(kinds, tmp_path / "kinds.onnx")
    (tmp_path / "swap.onnx").write_bytes(parsed(SWAP))
    (tmp_path / "tempered.onnx").write_bytes(parsed(TEMPERED))
    sources = [root / f"bindings/fortran/tenon{part}.f90" for part in ("_c", "_arrays", "")]
    for name in ("Kinds", "Swap"):
        flags = ["--output-dir", name, "--model-name", name, "--fortran", "--embed-weights"]
        command("compile", f"{name.lower()}.onnx", *flags)
        run(
            "c++",
            "-std=c++17",
            "-Wall",
            "-Werror",
            "-c",
            f"{name}/{name}_bridge.cpp",
            folder=tmp_path,
        )
        sources += [f"{name}/{name}_fortran.f90", f"{name}_bridge.o"]
    program = Path(__file__).parent / "programs" / "declared.f90"
    run("gfortran", *sources, program, *link_flags(prefix), "-lstdc++", folder=tmp_path)
    assert run("./a.out", folder=tmp_path) == f"3 {AWKWARD}\n" * 2
