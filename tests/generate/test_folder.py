"""What `tenon compile` writes and refuses, and how the weights are checked."""

import json
import os
import re
import shutil
import subprocess

import numpy as np
import pytest
import safetensors.numpy

import networks
from harness import (
    CXX,
    HERE,
    WARNINGS,
    Program,
    RunError,
    assert_close,
    check,
    generate,
    samples_for,
)

HOSTILE = [
    "class", "errno", "9", "a b", "a_b", "*/ #error x", "line\nbreak", "ends\\", "??/", '"', "‮é",
    "@name@", "{0}", "x" * 500, "workspace", "__metadata__",
]  # fmt: skip


def contents(folder):
    return {
        path.relative_to(folder): path.is_file() and path.read_bytes() for path in folder.rglob("*")
    }


def saved(model, folder, name="model.onnx"):
    (folder / name).write_bytes(model.SerializeToString())
    return folder / name


def with_hostile_names():
    model = networks.branched()
    graph = model.graph
    values = [*graph.input, *graph.output, *graph.initializer]
    names = dict(zip([value.name for value in values], HOSTILE, strict=False))
    for value in values:
        value.name = names[value.name]
    for node, name in zip(graph.node, HOSTILE[4:], strict=False):
        node.name = name
    for node in graph.node:
        node.input[:] = [names.get(name, name) for name in node.input]
        node.output[:] = [names.get(name, name) for name in node.output]
    graph.name = "\n#error graph\\"
    return model


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    """Several models in one translation unit, of which one has the runtime of another release."""
    folder = tmp_path_factory.mktemp("folder")
    generate(networks.dense(), folder, "Net")
    generate(networks.dense(), folder, "Embedded", "--embed-weights")
    generate(with_hostile_names(), folder, "Hostile")
    old = generate(networks.dense(), folder, "Old")
    tag = next(old.glob("tenon_*")).name.removeprefix("tenon_")
    (old / f"tenon_{tag}").rename(old / "tenon_0a0a0a0a")
    for path in filter(lambda path: path.suffix in (".hpp", ".inc"), old.rglob("*")):
        text = path.read_text().replace(tag.upper() + "_", "0A0A0A0A_").replace(tag, "0a0a0a0a")
        path.write_text(text.replace("256 << 10", "128 << 10"))
    names = ["Net", "Embedded", "Hostile", "Old"]
    return Program(folder, [f"one<{name}<float>>" for name in names], ["-O0"])


@pytest.fixture
def weights(program):
    return program.folder / "Net" / "weights.safetensors"


def test_models_of_two_releases_share_a_translation_unit(program):
    x, expected = samples_for(networks.dense(), 2)
    assert_close(program("one<Net<float>>", x), expected)
    assert_close(program("one<Old<float>>", x), expected)


def test_embedded_weights_need_no_file_and_lose_no_bit(program):
    x, _ = samples_for(networks.dense(), 2)
    embedded = program("one<Embedded<float>>", x, weights="")
    np.testing.assert_array_equal(embedded, program("one<Net<float>>", x))


def test_any_name_is_safe(program):
    x, expected = samples_for(networks.branched(), 2)
    assert_close(program("one<Hostile<float>>", x), expected)
    assert (program.folder / "Hostile" / "Hostile.hpp").read_bytes().isascii()
    graph = json.loads((program.folder / "Hostile" / "canonical_ir.json").read_text())
    assert [graph["nodes"][i]["name"] for i in graph["inputs"]] == HOSTILE[:3]


@pytest.mark.parametrize("name", ["my-net", "class", "9lives", "../up", "Scalar"])
def test_a_class_name_that_cannot_be_used_gets_a_suggestion_that_can(command, mlp, name):
    line = ["compile", mlp / "model.onnx", "--output-dir", "out", "--model-name"]
    command(*line, command(*line, name, status=2).stderr.split()[-1])


def test_the_same_model_gives_the_same_bytes(tmp_path):
    first, second = (generate(networks.sequence(), tmp_path / name, "Net") for name in "ab")
    assert contents(first) == contents(second)


def test_learned_values_do_not_shape_the_header(tmp_path, program):
    zeros = networks.dense()
    for tensor in zeros.graph.initializer:
        tensor.raw_data = bytes(len(tensor.raw_data))
    header = generate(zeros, tmp_path, "Net") / "Net.hpp"
    assert header.read_bytes() == (program.folder / "Net" / "Net.hpp").read_bytes()


def test_retrained_weights_load_without_a_rebuild(tmp_path, program):
    folder = generate(networks.dense(seed=1), tmp_path, "Net", "--weights-only")
    assert sorted(os.listdir(folder)) == ["weights.json", "weights.safetensors"]
    x, expected = samples_for(networks.dense(seed=1), 2)
    assert_close(program("one<Net<float>>", x, folder / "weights.safetensors"), expected)


def test_the_safetensors_package_reads_the_weights_and_its_copy_loads(tmp_path, program, weights):
    tensors = safetensors.numpy.load_file(weights)
    source = networks.dense().graph.initializer[0]
    assert tensors["w1"].shape == (9, 37)
    assert tensors["w1"].tobytes() == source.raw_data
    with safetensors.safe_open(weights, "numpy") as file:
        metadata = file.metadata()
    assert metadata["tenon.format_version"] == "1"

    report = json.loads(weights.with_suffix(".json").read_text())
    assert {tensor["name"] for tensor in report["tensors"]} == set(tensors)
    for tensor in report["tensors"]:
        values = tensors[tensor["name"]]
        assert (tensor["type"], tuple(tensor["shape"])) == ("F32", values.shape)
        assert (tensor["minimum"], tensor["maximum"]) == (values.min(), values.max())

    safetensors.numpy.save_file(tensors, tmp_path / "copy", metadata | {"note": "é\n😀"})
    x, expected = samples_for(networks.dense(), 2)
    assert_close(program("one<Net<float>>", x, tmp_path / "copy"), expected)


def inserted(data, after, text):
    """With more text in the header, whose length stands in the first eight bytes."""
    length = int.from_bytes(data[:8], "little") + len(text)
    return length.to_bytes(8, "little") + data[8:].replace(after, after + text, 1)


DAMAGE = {
    "empty": (lambda data: b"", "not a Safetensors file"),
    "cut header": (lambda data: data[:100], "truncated"),
    "cut data": (lambda data: data[:-1], "truncated"),
    "longer": (lambda data: data + b"\0", "belongs to no tensor"),
    "bit": (lambda data: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:], "data does not match"),
    "shape": (lambda data: data.replace(b"[9, 37]", b"[37, 9]"), "tensors does not match"),
    "type": (lambda data: data.replace(b"F32", b"I32", 1), "tensors does not match"),
    "version": (lambda data: data.replace(b'version":"1"', b'version":"2"'), 'version "2"'),
    "syntax": (lambda data: data.replace(b"],", b"};", 1), "header is damaged"),
    "key twice": (lambda data: inserted(data, b'__":{', b'"a":"","a":"",'), "duplicate of the"),
    "field twice": (lambda data: inserted(data, b'"F32",', b'"dtype":"F32",'), 'of "dtype"'),
    "foreign": (lambda data: safetensors.numpy.save({"w": np.zeros(2)}), "did not write it"),
    "graph": (lambda data: data.replace(b"xxh3:", b"xxh4:"), "another graph"),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_the_loader_and_the_command_refuse_bad_weights(command, tmp_path, program, weights, kind):
    damage, message = DAMAGE[kind]
    (tmp_path / "bad").write_bytes(damage(weights.read_bytes()))
    with pytest.raises(RunError, match=f"bad: .*{message}"):
        program("one<Net<float>>", np.zeros((1, 9)), tmp_path / "bad")
    header = ["--header", weights.with_name("Net.hpp")]
    assert message in command("validate-weights", "bad", *header, status=2).stderr
    assert "7 tensors, intact" in command("validate-weights", weights, *header).stdout


MIXING = """(float[n, 4] x, int32[n, 1] i) => (float[n, 4] y, float[n, 4] w, int32[n, 1] j) {
  mean = ReduceMax(x, zero)  y = Sub(x, mean)
  running = CumSum(x, axis)  w = Neg(running)  j = BitwiseAnd(i, i) }"""


def test_validate_lists_every_obstacle_and_names_the_nodes(command, tmp_path):
    path = saved(networks.model(MIXING, zero=[0], axis=np.int64(0)), tmp_path)
    lines = command("validate", path, "--target", "kokkos", status=2).stdout.splitlines()
    starts = ['node "mean" mixes samples', 'node "running" mixes samples', 'node "j" needs bit_and']
    assert [line[: len(start)] for line, start in zip(lines, starts, strict=True)] == starts
    command("validate", saved(networks.dense(), tmp_path), "--target", "kokkos")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(float[n, 2] x) => (int64[2, m] y) { y = NonZero(x) }", "sizes are not fixed"),
        ("(float[n, 30, 30] x) => (float[n] y) { y = Det(x) }", "fixed size of 24 or less"),
        (
            "(float[9000, 40] x) => (float[9000, 40] y) { a = Softmax(x)"
            " y = Softmax <axis = 0> (a) }",
            'node "y" mixes samples .* axis of size 9000 .* free batch axis',
        ),
        ("(int64[n] x) => (int64[n] y) { y = Add(x, large) }", "integer 16777217"),
        ("(float[n, t] x) => (float[n, t] y) { y = Relu(x) }", '"n", "t" are free.*--dim'),
        ("(float[n, 300000] x) => (float[n, 300000] y) { y = Relu(x) }", "on the stack"),
        (
            "(float[n] x) => (float[n] y) { a = Twist(x)  y = Turn(a) }",
            "(?s)Turn.*Twist|Twist.*Turn",
        ),
    ],
)
def test_a_refusal_gives_its_cause_and_makes_no_folder(command, tmp_path, text, message):
    path = saved(networks.model(text, large=[2**24 + 1]), tmp_path)
    assert re.search(message, command("compile", path, "--output-dir", "a/b", status=2).stderr)
    assert not (tmp_path / "a").exists()


def test_dim_fixes_a_size_that_is_not_the_batch(command, tmp_path):
    text = "(float[n, t, 2] x) => (float[n, 1, 2] y) { y = ReduceSum(x, one) }"
    path = saved(networks.model(text, one=[1]), tmp_path)
    line = ["compile", path, "--output-dir", "out", "--dim", "t=5"]
    assert "10 inputs, 2 outputs" in command(*line).stdout


def test_a_failed_compile_leaves_the_folder_as_it_was(command, tmp_path, monkeypatch):
    folder = generate(networks.dense(), tmp_path, "Net")
    other = saved(networks.dense(hidden=5), tmp_path)
    (folder / "weights.json").unlink()
    (folder / "weights.json").mkdir()
    before = contents(folder)
    line = ["compile", other, "--output-dir", folder]
    assert "weights.json: this is not a regular" in command(*line, status=2).stderr
    assert "another graph" in command(*line, "--weights-only", status=2).stderr
    monkeypatch.setenv("CXX", "false")
    assert "could not build" in command(*line, "--verify", status=2).stderr
    assert contents(folder) == before


def test_a_model_with_log_and_sqrt_passes_its_self_check_and_is_verified(command, tmp_path):
    text = "(float[n, 2] x) => (float[n, 2] y) { a = Log(x)  b = Sqrt(x)  y = Add(a, b) }"
    command("compile", saved(networks.model(text), tmp_path), "--output-dir", "out", "--verify")
    report = json.loads((tmp_path / "out" / "optimization_report.json").read_text())
    for part in ("self_check", "verification"):
        assert report[part]["result"] == "passed"
        assert report[part]["values_compared"] >= 12


def test_verify_notices_code_that_gives_other_results(command, tmp_path, monkeypatch):
    text = "(float[n, 2] x) => (float[n, 2] y) { y = Abs(x) }"
    (tmp_path / "fault.h").write_text("#include <cmath>\n#define fabs(x) cos(x)\n")
    monkeypatch.setenv("CXXFLAGS", "-O0 -include fault.h")
    path = saved(networks.model(text), tmp_path)
    line = ["tenon", "compile", path, "--output-dir", "out", "--verify"]
    done = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, "infer_one gives" in done.stderr) == (1, True)
    assert not (tmp_path / "out").exists()


def test_a_disabled_pass_shows_in_the_report(command, tmp_path):
    names = [
        entry["name"] for entry in json.loads(command("list-passes", "--json").stdout)["passes"]
    ]
    path = saved(networks.branched(), tmp_path)
    reports = []
    for flags in ([], ["--disable-pass", "fuse-maps"]):
        command("compile", path, "--output-dir", "out", *flags)
        reports.append(json.loads((tmp_path / "out" / "optimization_report.json").read_text()))
    assert [entry["name"] for entry in reports[1]["passes"]] == names
    assert [entry["name"] for entry in reports[1]["passes"] if not entry["enabled"]] == [
        "fuse-maps"
    ]
    assert reports[0]["fused"]["loops"]
    assert not reports[1]["fused"]["loops"]


def test_the_analysis_prints_bytes_and_operations_for_each_level(command, tmp_path):
    text = command("compile", saved(networks.dense(), tmp_path), "--analyze-workspace").stdout
    rows = np.array(re.findall(r"^ +(\d) +(\d+) +(\d+)$", text, re.M), int)
    # Level 1 holds the two widest neighbours, and level 3 the middle layer and a block of 8.
    assert rows[[0, 2], 1].tolist() == [4 * (37 + 21), 4 * (21 + 8)]
    assert rows[0, 2] == 2 * (9 * 37 + 37 * 21 + 21 * 34 + 34 * 3) + 37 + 21 + 34
    assert rows[:, 0].tolist() == [1, 2, 3, 4, 5]
    assert os.listdir(tmp_path) == ["model.onnx"]


def test_the_plain_class_keeps_its_promises(tmp_path):
    generate(networks.dense(), tmp_path, "Net")
    generate(networks.trees(), tmp_path, "Trees")
    generate(
        networks.model(
            "(float[n, 2] x) => (float[n, 2] y) { y = MatMul(x, w) }",
            w=np.float32([[0, 1], [1, 0]]),
        ),
        tmp_path,
        "Swap",
        "--embed-weights",
    )
    source = HERE / "plain_class.cpp.in"
    check([*CXX, "-std=c++17", *WARNINGS, "-I.", "-xc++", source, "-o", "plain"], cwd=tmp_path)
    check(["./plain"], cwd=tmp_path)


OFFLOADS = {
    "openmp": (CXX[0], ["-fopenmp", "-xc++", *WARNINGS]),
    "openacc": ("g++", ["-fopenacc", "-xc++", *WARNINGS]),
    "cuda": ("nvcc", ["-Werror=all-warnings", "-x", "cu", "-c"]),
    "hip": ("hipcc", ["--offload-arch=gfx90a", "-x", "hip", "-c"]),
}


@pytest.mark.parametrize(
    "kind", ["openmp", *(pytest.param(kind, marks=pytest.mark.full) for kind in list(OFFLOADS)[1:])]
)
def test_one_sample_runs_in_the_users_own_kernel(tmp_path, kind):
    compiler, flags = OFFLOADS[kind]
    # `make test-full` installs the others.
    if kind == "cuda" and not shutil.which(compiler):
        pytest.skip(f"{compiler} is not installed")
    for name in ("Dense", "Indexed", "Trees", "Functions", "Convolution", "Sequence"):
        generate(networks.KINDS[name](), tmp_path, name)
    line = [
        compiler,
        "-std=c++17",
        "-O1",
        "-I.",
        *flags,
        HERE / "own_kernel.cpp.in",
        "-o",
        "kernel",
    ]
    check(line, cwd=tmp_path, env=os.environ | {"HIP_PLATFORM": "amd"})
    if "-c" not in flags:
        assert check(["./kernel"], cwd=tmp_path).count("agrees") == 6
