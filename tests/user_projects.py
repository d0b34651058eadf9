"""Builds and runs programs outside the checkout, as users do."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

FILE_NAME = re.compile(r"(?:/\*|//|!|#) (\S+\.\w+)(?: \*/)?\n")


def attempt(*line, folder, **settings):
    """A hang is an error too."""
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    return subprocess.run(
        list(map(str, line)),
        cwd=folder,
        timeout=settings.pop("timeout", 600),
        env=environment | {key: str(value) for key, value in settings.items()},
        capture_output=True,
        text=True,
    )


def run(*line, folder, **settings):
    done = attempt(*line, folder=folder, **settings)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def build_folder():
    return Path(shutil.which("tenon")).parents[1]


def install(folder):
    """Installs the build under test, and then moves it, which it must survive."""
    if re.search("--coverage|-fsanitize", (build_folder() / "CMakeCache.txt").read_text()):
        pytest.skip("an instrumented library needs its own linker flags")
    run("cmake", "--install", build_folder(), "--prefix", folder / "first", folder=folder)
    return (folder / "first").rename(folder / "prefix")


def link_flags(prefix):
    """For a program that uses the shared library there."""
    libraries = next(prefix.glob("lib*"))
    return [f"-I{prefix}/include", f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-ltenon"]


def build_project(source, folder, *options):
    run("cmake", "-S", source, "-B", "build", "-G", "Ninja", *options, folder=folder)
    run("cmake", "--build", "build", "-j", "2", folder=folder, timeout=3600)
    return folder / "build"


def build_with_kokkos(folder, lines, *options):
    """Builds main.cpp as the target `app`, of which `lines` of CMake say the rest."""
    cache = (build_folder() / "CMakeCache.txt").read_text()
    found = dict(re.findall(r"^(Kokkos_DIR|TENON_KOKKOS_LINK_FLAGS):\w+=(.*)", cache, re.M))
    if not Path(found.get("Kokkos_DIR", "")).is_absolute():
        pytest.skip("this build has no installed Kokkos")
    start = [
        "cmake_minimum_required(VERSION 3.22)",
        "project(app CXX)",
        "find_package(Kokkos REQUIRED)",
        "add_executable(app main.cpp)",
        "target_compile_options(app PRIVATE -Wall -Wextra -Werror)",
        f"target_link_options(app PRIVATE {found['TENON_KOKKOS_LINK_FLAGS']})",
    ]
    (folder / "CMakeLists.txt").write_text("\n".join([*start, lines]))
    return build_project(".", folder, f"-DKokkos_DIR={found['Kokkos_DIR']}", *options) / "app"


def follow_page(page, folder, prefix=None, **settings):
    """Does what a page of the manual shows, and returns how many outputs it has compared.

    A block of code starts with its file's name, `sh` is run, and `text` is the end of what that
    printed.
    """
    shutil.copy(page.parents[1] / "examples/surrogate/model.onnx", folder)
    if prefix:
        libraries = next(prefix.glob("lib*"))
        settings |= {
            "CMAKE_PREFIX_PATH": prefix,
            "PKG_CONFIG_PATH": libraries / "pkgconfig",
            "LD_LIBRARY_PATH": libraries,
            "PATH": f"{prefix / 'bin'}:{Path(sys.executable).parent}:{os.environ['PATH']}",
        }
    printed, compared = "", 0
    for language, text in re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.M | re.S):
        if language == "sh":
            printed = run("bash", "-ec", text, folder=folder, **settings)
        elif language == "text":
            assert printed.endswith(text)
            compared += 1
        else:
            (folder / FILE_NAME.match(text)[1]).write_text(text)
    return compared
