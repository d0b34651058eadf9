"""Tenon as other projects take it: add_subdirectory, find_package and pip."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest


def run(*line, folder):
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    done = subprocess.run(line, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def build_user_project(folder, lines, *options):
    header = ["cmake_minimum_required(VERSION 3.22)", "project(user CXX)"]
    (folder / "CMakeLists.txt").write_text("\n".join([*header, *lines]))
    run("cmake", "-S", ".", "-B", "build", "-G", "Ninja", *options, folder=folder)
    run("cmake", "--build", "build", folder=folder)


def test_add_subdirectory_looks_for_nothing_and_builds_nothing(root, tmp_path):
    (tmp_path / "main.cpp").write_text('#include "tenon/error.hpp"\nint main() {}\n')
    forbid = "macro({0})\n  message(FATAL_ERROR {0})\nendmacro()"
    lines = [
        *(forbid.format(name) for name in ("find_package", "find_path", "find_library")),
        f'add_subdirectory("{root}" tenon)',
        "add_executable(user main.cpp)",
        "target_link_libraries(user tenon::embed)",
    ]
    build_user_project(tmp_path, lines)
    assert [path.name for path in (tmp_path / "build").rglob("*.o")] == ["main.cpp.o"]


def test_an_installed_tenon_is_found_and_linked(root, tmp_path):
    build = Path(shutil.which("tenon")).parents[1]
    if "--coverage" in (build / "CMakeCache.txt").read_text():
        pytest.skip("an instrumented library needs its own linker flags")
    run("cmake", "--install", build, "--prefix", tmp_path / "prefix", folder=tmp_path)
    lines = [
        "find_package(tenon REQUIRED)",
        f'add_executable(user "{root}/examples/minimal/main.cpp")',
        "target_link_libraries(user tenon::tenon)",
    ]
    build_user_project(tmp_path, lines, f"-DCMAKE_PREFIX_PATH={tmp_path / 'prefix'}")
    assert run(tmp_path / "build" / "user", folder=root) == run("tenon-minimal", folder=root)


@pytest.mark.full
def test_pip_installs_a_module_and_a_command_that_work_elsewhere(root, mlp, tmp_path):
    """It installs the last commit, not the working tree."""
    run(sys.executable, "-m", "venv", "environment", folder=tmp_path)
    programs = tmp_path / "environment" / "bin"
    run(programs / "pip", "install", "--no-cache-dir", f"git+{root.as_uri()}", folder=tmp_path)
    assert "1 passed" in run(programs / "tenon", "test", mlp, folder=tmp_path)
    script = (
        "import sys, numpy, tenon\n"
        "print(tenon.Engine(sys.argv[1]).run({'x': numpy.ones((2, 4), 'f')})['y'].shape)"
    )
    assert run(programs / "python", "-c", script, mlp / "model.onnx", folder=tmp_path) == "(2, 3)\n"
    assert list((tmp_path / "environment").glob("lib/*/site-packages/tenon/_native.pyi"))
