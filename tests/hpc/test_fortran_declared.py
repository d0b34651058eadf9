"""Classes, overrides, outputs over inputs and derivatives, in both kinds of Fortran module."""

import shutil
from pathlib import Path

import onnx
import tenon
from text_models import CLASSIFIER, RUNNING_SUM, SWAP, TEMPERED, parsed
from user_projects import follow_page, link_flags, run

AWKWARD = 'é "@name@" \\ ??/'


def run_with_both_modules(command, root, prefix, folder, program, modules):
    """`modules` has the model and any further flags for each generated one."""
    (folder / "swap.onnx").write_bytes(parsed(SWAP))
    sources = [root / f"bindings/fortran/tenon{part}.f90" for part in ("_c", "_arrays", "")]
    for name, line in modules.items():
        flags = ["--output-dir", name, "--model-name", name, "--fortran", "--embed-weights"]
        command("compile", *line.split(), *flags)
        run(
            "c++",
            "-std=c++17",
            "-Wall",
            "-Werror",
            "-c",
            f"{name}/{name}_bridge.cpp",
            folder=folder,
        )
        sources += [f"{name}/{name}_fortran.f90", f"{name}_bridge.o"]
    sources.append(Path(__file__).parent / "programs" / program)
    run("gfortran", *sources, *link_flags(prefix), "-lstdc++", folder=folder)
    return run("./a.out", folder=folder)


def test_both_modules(command, root, prefix, tmp_path):
    kinds = onnx.load_from_string(parsed(CLASSIFIER))
    kinds.graph.node[0].attribute[0].strings[1] = AWKWARD.encode()
    onnx.save(kinds, tmp_path / "kinds.onnx")
    (tmp_path / "tempered.onnx").write_bytes(parsed(TEMPERED))
    modules = {"Kinds": "kinds.onnx", "Swap": "swap.onnx"}
    printed = run_with_both_modules(command, root, prefix, tmp_path, "declared.f90", modules)
    assert printed == f"3 {AWKWARD}\n" * 2


def test_derivatives_parameters_and_a_bound_state(command, root, prefix, tmp_path):
    (tmp_path / "sum.onnx").write_bytes(parsed(RUNNING_SUM))
    modules = {
        "Back": "swap.onnx --derive adjoint:x",
        "Learn": "swap.onnx --derive gradient:weights",
    }
    printed = run_with_both_modules(command, root, prefix, tmp_path, "derivatives.f90", modules)
    rows = [[float(word) for word in line.split()] for line in printed.splitlines()]
    assert rows == [[4, 1, 5, 6], [4, 1, 5, 6], [3, 3, 1, 1, 2, 2], [-1, -4], [-6, -11]]


def test_the_page_on_derivatives(root, prefix, tmp_path):
    shutil.copy(root / "examples/molecular_dynamics/model.onnx", tmp_path / "potential.onnx")
    modules = Path(tenon.__path__[0]).parent
    assert follow_page(root / "docs/derivatives.md", tmp_path, prefix, PYTHONPATH=modules) == 4
