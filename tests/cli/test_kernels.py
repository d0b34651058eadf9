"""tenon kernels, against the back ends' sources and against what runs really launch."""

import json
import re

import numpy as np
import pytest

import tenon
from onnx import helper
from text_models import parsed
from tiny_models import declare, model_of


def census(command, *arguments):
    return json.loads(command("kernels", *arguments, "--json").stdout)


def names(document):
    return {kernel["name"] for kernel in document["kernels"]}


def source_of(folder):
    return "\n".join(path.read_text() for path in folder.rglob("*.[ch]pp"))


def test_the_cpu_has_no_kernel_that_the_census_lacks_and_no_other(command, root):
    source = source_of(root / "src" / "backends" / "cpu")
    namings = re.findall(r"std::string name\(\) const override \{(.*?)\}", source, re.S)
    assert len(namings) == len(re.findall(r"final : public (?:plan::)?\w*Kernel\b", source))
    namings += re.findall(r"make_unique<SlideKernel>\((.*?)\)", source, re.S)
    assert {*re.findall(r'"(\w+)"', "".join(namings)), "fused_float64"} == names(census(command))


def test_a_fused_model_in_float64_asks_for_its_loops(command, tmp_path):
    (tmp_path / "m.onnx").write_bytes(parsed("(double[n, 2] x) => (y) { y = Tanh(x) }"))
    assert names(census(command, "m.onnx")) == {"fused", "fused_float64"}


def test_cuda_has_no_kernel_or_setting_that_the_census_lacks_and_no_other(command, root):
    source = source_of(root / "src" / "backends" / "cuda")
    members = "|".join(set(re.findall(r"\bRoutine (\w+)", source)))
    listed = census(command, "--device", "cuda")
    assert set(re.findall(rf'\b(?:{members})[({{]\s*"(\w+)"', source)) == names(listed)

    launches = re.findall(r"\.launch\(\s*launch,\s*(\{\}|\{\{.*?\}\})", source, re.S)
    settings = {tuple(re.findall(r'\{"(\w+)",', launch)) for launch in launches}
    assert settings == {tuple(kernel["parameters"]) for kernel in listed["kernels"]}


@pytest.mark.parametrize("name", ["cpu", "cuda"])
def test_a_dense_model_is_one_kernel_with_no_gpu_and_no_nvrtc(command, mlp, monkeypatch, name):
    monkeypatch.setenv("TENON_CUDA_DRIVER", "missing")
    monkeypatch.setenv("TENON_NVRTC", "missing")
    assert names(census(command, mlp / "model.onnx", "--device", name)) == {"fused"}
    assert command("kernels", mlp / "model.onnx", "--device", name).stdout.startswith("fused ")


def test_a_models_cuda_kernels_are_those_that_preparing_compiles(command, tmp_path):
    nodes = [helper.make_node("Transpose", ["x"], ["t"]), helper.make_node("Softmax", ["t"], ["y"])]
    (tmp_path / "m.onnx").write_bytes(
        model_of(nodes, [declare("x", shape=[300, 200])], [declare("y")])
    )
    command("prepare", "m.onnx", "--device", "cuda", "--arch", "sm_90", "--cache-dir", "cache")
    compiled = {re.match(r"tenon_(\w+)-", path.name)[1] for path in tmp_path.rglob("*.kernel")}
    assert names(census(command, "m.onnx", "--device", "cuda")) == compiled != set()


@pytest.mark.parametrize("name", ["mnist-cntk", "mnist-attention", "omlt-gbt", "yolox-nano"])
def test_a_complete_list_has_all_that_a_run_launches(command, test_data, name):
    model = test_data / "models" / name / "model.onnx"
    engine = tenon.Engine(model)
    feeds = {
        port.name: np.ones(
            [size if isinstance(size, int) else 3 for size in port.shape], port.dtype
        )
        for port in engine.inputs
    }
    launched = {step.kernel for step in engine.context().profile(feeds)}
    listed = census(command, model)
    assert listed["complete"]
    # Any plan of steps copies an input that is not contiguous.
    assert names(listed) - {"copy"} == launched - {"copy"}


def test_a_branch_that_was_not_taken_gives_its_operators_and_leaves_the_list_open(
    command, tmp_path
):
    def branch(operator):
        return helper.make_graph(
            [helper.make_node(operator, ["x"], ["z"])], "b", [], [declare("z")]
        )

    node = helper.make_node(
        "If", ["c"], ["y"], then_branch=branch("Relu"), else_branch=branch("Softmax")
    )
    inputs = [declare("c", bool, []), declare("x", shape=[4, 5])]
    (tmp_path / "m.onnx").write_bytes(model_of([node], inputs, [declare("y")]))
    listed = census(command, "m.onnx")
    assert listed["operators"] == ["If", "Relu", "Softmax"]
    assert listed["kernels"]
    assert not listed["complete"]


@pytest.mark.parametrize(
    ("line", "text"), [("--device tpu", "there is no device"), ("lost.onnx", "lost.onnx")]
)
def test_refusals(command, line, text):
    assert text in command("kernels", *line.split(), status=2).stderr
