"""Every program of the README and the manual runs, here or in the test that ELSEWHERE names.

A fragment of C++ goes into a file of frames/, which gives it the variables that it speaks of.
"""

import json
import math
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import tenon
from onnx import helper, numpy_helper
from pages import ROOT, Choice, claim, runs, unclaimed
from tiny_models import declare, model_of, sum_and_difference
from user_projects import build_project, build_with_kokkos, follow_page, run

ELSEWHERE = {
    claim("docs/c.md"): "project/test_packaging.py::test_the_page_on_c_is_true",
    claim("docs/packaging.md"): "project/test_packaging.py::test_the_page_on_installing_is_true",
    claim("docs/fortran.md"): "hpc/test_fortran.py::test_the_manual_is_true",
    claim("docs/mpi.md"): "hpc/test_mpi.py::test_the_manual_is_true",
    claim("docs/web.md"): "web/test_package.py::test_the_page_on_the_web_is_true",
    claim("docs/layers.md", "cpp", "int main"): "layers/test_ponni.py::test_an_installed_tenon",
    claim("docs/operators.md", "sh", "operator_manual"): "ops/test_conformance.py::test_the_manual",
    claim("docs/examples.md", "sh", "tenon-reaction"): "generate/test_simulation.py::test_",
    claim("docs/examples.md", "sh", "tenon-mol"): "examples/test_molecular_dynamics.py::test_",
    claim("docs/derivatives.md"): "hpc/test_fortran_declared.py::test_the_page_on_derivatives",
    claim("docs/examples.md", "sh", "generate_text"): "examples/test_generate_text.py::test_",
    claim("docs/examples.md", "sh", "tenon-detect"): "examples/test_detect.py::test_",
}
# These build Tenon and run its tests.
claim("docs/building.md", "sh", "ctest --preset")
claim("docs/sealed.md", "sh", "cmake --")


def test_each_program_has_a_test():
    assert unclaimed() == [], "run them in this file, or name their test in ELSEWHERE"
    for choice, test in ELSEWHERE.items():
        path, name = test.split("::")
        assert choice.blocks() and f"def {name}" in (ROOT / "tests" / path).read_text()


def test_a_new_program_is_noticed(tmp_path):
    page = (ROOT / "README.md").read_text()
    (tmp_path / "README.md").write_text("```rust\nfn main() {}\n```\n" + page)
    (tmp_path / "new.md").write_text("- Try:\n  ```sh\n  tenon\n  ```\n\n```\noutput\n```\n")
    assert unclaimed(["README.md", "new.md"], tmp_path) == ["README.md:1", "new.md:2"]


def numbers_in(text):
    return [float(number) for number in re.findall(r"-?\d+\.\d+(?:e-?\d+)?", text)]


def assert_close(result, expected):
    np.testing.assert_allclose(np.ravel(result), np.ravel(expected), 1e-4, 1e-5)


def python(code, **names):
    names |= {"tenon": tenon}
    exec(code, names)
    return names


# The README


@runs("README.md", "sh")
def test_the_first_commands(code, shell, folder):
    shell(code)
    assert (folder / "generated/Net.hpp").exists()


@runs("README.md", "python")
def test_the_first_python(code, folder, capsys):
    exec(code, {})
    assert numbers_in(capsys.readouterr().out) == pytest.approx([13.84], abs=0.05)


@runs("README.md", "cpp")
def test_the_first_cpp(code, frame, link_to_tenon, folder):
    frame("readme", code)
    assert numbers_in(run(link_to_tenon(), folder=folder)) == pytest.approx([13.84], abs=0.05)


GETTING_STARTED = claim("docs/getting-started.md")


def test_getting_started(root, prefix, tmp_path):
    modules = Path(tenon.__path__[0]).parent
    assert follow_page(root / GETTING_STARTED.page, tmp_path, prefix, PYTHONPATH=modules) == 3


# The command


@runs("docs/command.md", "sh")
def test_named_inputs_and_outputs(code, shell, folder):
    (folder / "model.onnx").write_bytes(sum_and_difference())
    for name, value in {"a": 5, "b": 3, "sum": 8}.items():
        np.save(name, np.full((3, 2), value, "f"))
    shell(code)
    assert np.load("out/gap.npy").tolist() == [[2, 2]] * 3


@runs("docs/data-files.md", "sh")
def test_tables(code, shell, samples):
    x, y = samples
    np.savetxt("samples.csv", x, delimiter=",")
    np.savetxt("weather.csv", x[:, ::-1], delimiter=",", header="w,p,q_v,t", comments="")
    assert_close(numbers_in(shell(code).split("output")[-1].split("=")[1])[:3], y[0])
    assert_close(np.load("out/results.npy"), y)


@runs("docs/startup.md", "sh")
def test_looking_after_a_cache(code, shell, folder):
    assert "0 files (0 bytes) faulty" in shell(code)
    assert list(folder.glob("cache/weights/*")) == []


@runs("docs/limits.md", "sh")
@pytest.mark.bounds_memory
def test_a_strangers_model(code, shell, samples):
    np.save("x.npy", samples[0])
    assert_close(numbers_in(shell(code).split("output")[-1])[:3], samples[1][0])


@runs("docs/sealed.md", "sh", "tenon kernels")
def test_the_census(code, shell):
    assert "\nfused " in shell(code).rsplit("}", 1)[1]


@runs("docs/building.md", "json")
def test_a_users_presets(code, root, folder):
    shutil.copy(root / "CMakePresets.json", folder)
    (folder / "CMakeUserPresets.json").write_text(code)
    listed = run("cmake", "--list-presets", folder=folder)
    assert all(f'"{preset["name"]}"' in listed for preset in json.loads(code)["configurePresets"])


# Python


@pytest.fixture
def accumulator():
    """next_state = state + x, and y = -next_state."""
    nodes = [
        helper.make_node("Add", ["state", "x"], ["next_state"]),
        helper.make_node("Neg", ["next_state"], ["y"]),
    ]
    ports = [declare(name, shape=[2]) for name in ("x", "state", "y", "next_state")]
    return tenon.Engine(model_of(nodes, ports[:2], ports[2:]))


@runs("docs/python.md", "python", "model.onnx")
def test_an_engine(code, folder, samples):
    assert_close(python(code, x=samples[0])["outputs"]["y"], samples[1])


@runs("docs/python.md", "python", "next_state")
def test_writing_over_a_state(code, accumulator):
    x, state, y = np.array([[1, 2], [10, 20], [0, 0]], "f")
    python(code, engine=accumulator, x=x, state=state, y=y)
    assert [*state, *y] == [11, 22, -11, -22]


@runs("docs/startup.md", "python", "bind")
def test_feeding_an_output_back(code, accumulator):
    x, zeros = np.array([[1, 2], [0, 0]], "f")
    assert python(code, engine=accumulator, x=x, zeros=zeros)["y"].tolist() == [-2, -4]


@runs("docs/startup.md", "python", "cache_dir")
def test_starting_with_a_cache(code, folder, capsys):
    table = np.arange(6000, dtype="f").reshape(-1, 3)
    gather = helper.make_node("Gather", ["table", "tokens"], ["logits"])
    ports = [declare("tokens", np.int64, ["n"])], [declare("logits")]
    model = model_of([gather], *ports, [numpy_helper.from_array(table, "table")])
    (folder / "model.onnx").write_bytes(model)
    assert_close(python(code, tokens=np.array([7, 1]))["logits"], table[[7, 1]])
    assert "prepared" in capsys.readouterr().out


# C++


@runs("docs/cpp.md", "cpp")
def test_the_engine_in_cpp(code, frame, link_to_tenon, folder, samples):
    frame("engine", code)
    assert_close(numbers_in(run(link_to_tenon("-fopenmp"), folder=folder)), [samples[1]] * 3)


@runs("docs/cpp.md", "cmake")
def test_the_runtime_inside_a_project(code, root, folder):
    """tests/project builds such a project, which takes minutes."""
    (folder / "tenon").symlink_to(root)
    start = "cmake_minimum_required(VERSION 3.22)\nproject(user CXX)\n"
    program = "add_executable(program examples/minimal/main.cpp)\n"
    (folder / "CMakeLists.txt").write_text(start + program + code)
    run("cmake", "-B", "user", "-G", "Ninja", folder=folder)
    assert "libtenon.a" in run("ninja", "-C", "user", "-t", "query", "program", folder=folder)


# Generated headers and layer templates


@runs("docs/generator.md", "sh")
def test_generating_a_header(code, shell, folder):
    shell(code)
    assert "Kokkos" in (folder / "generated/Net.hpp").read_text()


@runs("docs/generator.md", "cpp", "Kokkos::")
def test_a_header_in_a_kokkos_kernel(code, frame, folder, samples):
    tenon.compile("model.onnx", "generated")
    frame("kokkos_header", code)
    lines = "target_include_directories(app PRIVATE generated)\n"
    program = build_with_kokkos(folder, lines + "target_link_libraries(app PRIVATE Kokkos::kokkos)")
    assert_close(numbers_in(run(program, folder=folder, OMP_PROC_BIND="false")), samples[1][:, 0])


LAYERS_PROJECT = claim("docs/layers.md", "cmake")
WAYS_TO_CREATE = claim("docs/layers.md", "cpp", "layers...")


@runs("docs/layers.md", "cpp", "_in_kernel")
def test_layers_in_a_kokkos_kernel(code, frame, root, folder):
    (folder / "tenon").symlink_to(root)
    (folder / "ways_to_create.inc").write_text(WAYS_TO_CREATE.blocks()[0].text)
    frame("kokkos_layers", code)
    program = build_with_kokkos(folder, LAYERS_PROJECT.blocks()[0].text)
    printed = run(program, folder=folder, OMP_PROC_BIND="false")
    assert_close(numbers_in(printed), [3 * 0.5 * math.tanh(2 * 0.25)] * 4)


@runs("docs/ponni.md", "cmake")
def test_the_target_ponni(code, root, folder):
    """tests/layers builds such a project with Kokkos."""
    lines = [
        "cmake_minimum_required(VERSION 3.22)",
        "project(app CXX)",
        "add_library(Kokkos::kokkos INTERFACE IMPORTED)",
        "add_executable(app main.cpp)",
        code.replace("/path/to/tenon", f'"{root}"'),
    ]
    (folder / "CMakeLists.txt").write_text("\n".join(lines))
    (folder / "main.cpp").write_text('int main() {\n#if __has_include("ponni.h")\n}\n#endif\n')
    run(build_project(".", folder) / "app", folder=folder)


@runs("docs/ponni.md", "sh")
def test_generating_for_ponni(code, shell, folder):
    shell(code)
    assert (folder / "generated/MyModel.hpp").exists()
    assert (folder / "generated/weights.ponni").exists()


QUOTATIONS = claim("docs/tutorial.md", "cpp"), Choice("docs/tutorial.md", "text")


@runs("docs/tutorial.md", "sh")
def test_the_tutorial_quotes_what_it_makes_and_the_source(code, shell, root, folder):
    made = folder / "build/tutorial"
    known = shell(code + "tenon inspect $model --ir")
    known += (made / "Reaction.hpp").read_text() + (root / "src/ops/activations.cpp").read_text()
    program = json.loads((made / "optimization_report.json").read_text())["schedule"]["program"]
    known += program if isinstance(program, str) else "\n".join(program)
    for block in (block for choice in QUOTATIONS for block in choice.blocks()):
        assert "".join(block.text.split()) in "".join(known.split()), block


# GPUs


needs_nvcc = pytest.mark.skipif(not shutil.which("nvcc"), reason="nvcc is not installed")


@needs_nvcc
@runs("docs/generator.md", "cpp", "__global__")
def test_a_header_in_cuda_kernels(code, frame, folder, samples, request):
    tenon.compile("model.onnx", "generated", target="cpp")
    frame("cuda_header", code)
    run("nvcc", "-x", "cu", "-std=c++17", "-arch=sm_80", "-Igenerated", "main.cpp", folder=folder)
    request.getfixturevalue("gpu")  # It is built, and the rest is skipped without one.
    assert_close(numbers_in(run("./a.out", folder=folder)), [samples[1]] * 3)


@runs("docs/gpu.md", "cpp")
def test_device_tensors_in_cpp(code, frame, link_to_tenon, folder, samples, request):
    frame("device_tensors", code)
    program = link_to_tenon()
    request.getfixturevalue("gpu")  # Likewise.
    assert_close(numbers_in(run(program, folder=folder)), samples[1])


@runs("docs/gpu.md", "python")
def test_device_tensors_in_python(code, gpu, folder, samples):
    torch = pytest.importorskip("torch")
    y = python(code, torch=torch, x_on_gpu=torch.from_numpy(samples[0]).to(gpu))["y"]
    assert_close(y.cpu(), samples[1])


@runs("docs/gpu.md", "sh", "tenon run")
def test_the_command_on_a_gpu(code, gpu, shell, samples):
    np.save("in.npy", samples[0])
    shell(code.replace("cuda:1", "cuda:0"))
    assert_close(np.load("out.npy"), samples[1])


@runs("docs/gpu.md", "sh", "tenon prepare")
def test_compiling_kernels_ahead(code, shell, folder):
    shell(code)
    assert list(folder.glob("cache/kernels/*"))


@runs("docs/onnx-runtime.md", "python")
def test_coming_from_onnx_runtime(code, folder, samples, monkeypatch):
    monkeypatch.setattr(sys, "modules", dict(sys.modules))
    x, y = samples
    assert_close(python(code, x=x)["y"], y)
    assert sys.modules["onnxruntime"].InferenceSession is tenon.InferenceSession
