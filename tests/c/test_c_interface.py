"""The C interface, and what the shared library exports."""

import ctypes
import re
import subprocess
from ctypes import byref, c_int, c_size_t, c_void_p

import numpy as np
import pytest

import c_library as c
import tenon
import tiny_models
from c_library import RefusalError, call, library, load, make, options_of, tensors
from text_models import parsed
from user_projects import build_folder

X = np.random.default_rng(0).normal(size=(5, 4)).astype(np.float32)


@pytest.fixture
def engine(mlp):
    handle = make("engine_create", bytes(mlp / "model.onnx"), None)
    yield handle
    library.tenon_engine_destroy(handle)


@pytest.fixture
def expected(mlp):
    return tenon.Engine(mlp / "model.onnx").run({"x": X})["y"]


def test_an_engine_describes_its_ports(engine):
    port = c.Port()
    call("engine_output", engine, c_size_t(0), byref(port))
    assert (port.name, port.type, port.shape[: port.rank]) == (b"y", 1, [-1, 3])
    assert library.tenon_engine_input_count(engine) == 1
    with pytest.raises(RefusalError, match="no input at position 1"):
        call("engine_input", engine, c_size_t(1), byref(port))


def test_an_engine_writes_into_strided_buffers(engine, expected):
    y = np.zeros((3, 10), np.float32).T[::2]
    call("engine_run", engine, *tensors(np.asfortranarray(X)), *tensors(y))
    np.testing.assert_array_equal(y, expected)


def test_a_context_outlives_its_engine_and_can_own_the_results(mlp, expected):
    engine = load((mlp / "model.onnx").read_bytes())
    context = make("context_create", engine)
    library.tenon_engine_destroy(engine)
    y, result = np.zeros_like(expected), c.Tensor()
    call("context_run", context, *tensors(X), *tensors(y))
    call("context_compute", context, *tensors(X), byref(result), c_size_t(1))
    assert result.shape[: result.rank] == [5, 3]
    assert ctypes.string_at(result.data, y.nbytes) == y.tobytes() == expected.tobytes()
    library.tenon_context_destroy(context)


def test_a_seed_gives_the_draws_of_python():
    model = parsed("(float[n, 4] x) => (float[n, 4] y) { y = RandomUniformLike(x) }")
    y = np.zeros_like(X)
    call("engine_run", load(model, options_of(seed=2**63 + 1)), *tensors(X), *tensors(y))
    np.testing.assert_array_equal(y, tenon.Engine(model, seed=2**63 + 1).run({"x": X})["y"])


@pytest.mark.parametrize("port", ["string[n]", "seq(int64[n])", "int4[n]"])
def test_a_port_that_is_no_array_of_numbers_is_refused(port):
    x, y = np.zeros((2, 3), np.int64)
    with pytest.raises(RefusalError, match='"x" is .*(string|sequence|int4)') as refusal:
        engine = load(parsed(f"({port} x) => ({port} y) {{ y = Identity(x) }}"))
        call("engine_run", engine, *tensors(x), *tensors(y))
    assert refusal.value.status == c.UNSUPPORTED


def test_an_executor_replaces_the_pool(mlp):
    work_type, counts = ctypes.CFUNCTYPE(None, c_void_p, c_int), []

    @ctypes.CFUNCTYPE(None, c_void_p, c_int, work_type, c_void_p)
    def executor(_, count, work, job):
        counts.append(count)
        for part in range(count):
            work(job, part)

    options = options_of(threads=2)
    call("options_set_executor", options, executor, None)
    x, y = np.tile(X, (20_000, 1)), np.zeros((100_000, 3), np.float32)
    call("engine_run", load((mlp / "model.onnx").read_bytes(), options), *tensors(x), *tensors(y))
    np.testing.assert_array_equal(y, tenon.Engine(mlp / "model.onnx").run({"x": x})["y"])
    assert counts


@pytest.mark.parametrize("name", tiny_models.BAD_MODELS)
def test_a_bad_model_gives_a_status_a_message_and_no_handle(name, tmp_path):
    content, message = tiny_models.BAD_MODELS[name]
    if content is not None:
        (tmp_path / "bad.onnx").write_bytes(content)
    handle = c_void_p(1)
    with pytest.raises(RefusalError, match=message) as refusal:
        call("engine_create", bytes(tmp_path / "bad.onnx"), None, byref(handle))
    statuses = {"missing": c.SYSTEM_ERROR, "operators": c.UNSUPPORTED}
    assert (refusal.value.status, handle.value) == (statuses.get(name, c.INVALID_MODEL), None)


@pytest.mark.parametrize("function", ["engine_run", "engine_run_samples"])
@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("rank", 13, "rank is 13"),
        ("type", 257, "type is 257"),
        ("type", 7, "int64"),
        ("location", 2, "location is 2"),
        ("location", 1, "on a GPU"),
        ("data", None, "data"),
        ("rank", 1, r"shape \[5\]"),
    ],
)
def test_a_bad_tensor_is_refused(engine, expected, function, field, value, message):
    x = c.view(X)
    setattr(x, field, value)
    with pytest.raises(RefusalError, match=message) as refusal:
        call(function, engine, *tensors(x), *tensors(expected))
    assert refusal.value.status == c.INVALID_INPUT


def test_null_pointers_and_bad_options_are_refused(engine):
    with pytest.raises(RefusalError, match="`engine` is null"):
        call("engine_run", None, *tensors(), *tensors())
    with pytest.raises(RefusalError, match="`inputs` is null"):
        call("engine_run", engine, None, c_size_t(1), *tensors(X))
    with pytest.raises(RefusalError, match='no option "thread"'):
        options_of(thread=2)
    with pytest.raises(RefusalError, match='threads is "2x"'):
        options_of(threads="2x")


def test_a_limit_is_set_by_its_name(mlp):
    with pytest.raises(RefusalError, match="passes the limit nodes=1"):
        load((mlp / "model.onnx").read_bytes(), options_of(**{"limit:nodes": 1}))
    with pytest.raises(RefusalError, match='no limit "node"'):
        options_of(**{"limit:node": 1})


def test_a_stream_and_a_device_reach_the_engine(gpu, mlp, expected):
    engine = load((mlp / "model.onnx").read_bytes(), options_of(device=gpu))
    context, y = make("context_create", engine), np.zeros_like(expected)
    call("context_set_stream", context, None)
    call("context_run", context, *tensors(X), *tensors(y))
    call("context_synchronize", context)
    np.testing.assert_allclose(y, expected, 1e-5, 1e-5)


def defined(*arguments):
    text = subprocess.check_output(["nm", "--demangle", "--defined-only", *arguments], text=True)
    return set(re.findall(r"^\w+ [TWVDBRui] (.*)$", text.replace("[abi:cxx11]", ""), re.M))


def test_the_shared_library_exports_the_public_interface_and_nothing_else(root):
    headers = [path for path in (root / "include/tenon").glob("*.h*") if path.stem != "mpi"]
    text = re.sub(r"//.*|/\*(?s:.*?)\*/", "", "".join(path.read_text() for path in headers))
    functions = set(re.findall(r"(\w+)\(", text))
    classes = set(re.findall(r"(?:class|struct) (\w+)(?: : [\w :]+)? \{", text))
    types = classes | set(re.findall(r"using (\w+)", text))

    def is_public(symbol):
        found = re.fullmatch(r"tenon::(?:(\w+)::)?~?(\w+|operator=)\((.*)\)( const)?", symbol)
        if not found:
            return symbol.startswith("tenon_") and symbol in functions
        owner, name, parameters, _ = found.groups()
        if owner:
            return owner in classes
        return name in functions and set(re.findall(r"tenon::(\w+)", parameters)) <= types

    exported = defined("--dynamic", c.PATH)
    assert {s for s in exported if not is_public(s) and not s.endswith("for tenon::Error")} == set()
    archive = subprocess.check_output(["nm", "-C", build_folder() / "src/libtenon.a"], text=True)
    strong = re.findall(r"^\w+ T (.*)$", archive.replace("[abi:cxx11]", ""), re.M)
    assert set(filter(is_public, strong)) - exported == set(), "add these to exports.map"
    assert len(exported) > 50
