"""The data formats, against NumPy's and ONNX's own readers and writers."""

import io
import re

import ml_dtypes
import numpy as np
import pytest

import onnx
from onnx import helper, numpy_helper
from tiny_models import LFS_POINTER, identity

X = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


def npy(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


@pytest.fixture
def convert(command, tmp_path):
    """Reads `content` as the file `source`, and writes the tensor to `target`."""

    def run(content, source, target, dtype=np.float32, shape=None, status=0):
        (tmp_path / "model.onnx").write_bytes(identity(dtype, shape))
        (tmp_path / source).write_bytes(content)
        done = command("run", "model.onnx", source, "--output", target, status=status)
        return done.stderr if status else tmp_path / target

    return run


@pytest.mark.parametrize("dtype", "?bBhHiIqQefd")
def test_each_type_goes_from_npy_to_pb_and_back(convert, dtype):
    x = X.astype(dtype)
    proto = convert(npy(x), "x.npy", "y.pb", dtype)
    np.testing.assert_array_equal(numpy_helper.to_array(onnx.load_tensor(proto)), x, strict=True)
    np.testing.assert_array_equal(
        np.load(convert(proto.read_bytes(), "y.pb", "z.npy", dtype)), x, strict=True
    )


@pytest.mark.parametrize(
    "x", [np.asfortranarray(X), X.astype(">f4").T, X[0, 0], X[0, 0, 1, ...], X[:, :0]]
)
@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_npy_of_any_order_rank_and_version(convert, x, version):
    y = np.load(convert(npy(x, version), "x.NPY", "y.npy"))
    np.testing.assert_array_equal(y, x.astype(np.float32), strict=True)


@pytest.mark.parametrize(("code", "dtype"), [("f4", "f4"), ("=i2", "i2"), ("?", bool)])
def test_npy_as_other_writers_may_spell_it(convert, code, dtype):
    x = np.array([[0, 1, 1]], dtype)
    header = f'{{"shape":\t(1,\n3), "fortran_order": False\n, "descr": "{code}"}}\n'.encode()
    data = b"\x93NUMPY\1\0" + len(header).to_bytes(2, "little") + header + x.tobytes()
    np.testing.assert_array_equal(np.load(io.BytesIO(data)), x, strict=True)
    np.testing.assert_array_equal(np.load(convert(data, "x.npy", "y.npy", x.dtype)), x, strict=True)


def test_pb_with_typed_fields(convert):
    proto = helper.make_tensor("x", onnx.TensorProto.FLOAT, X.shape, X.ravel())
    assert convert(proto.SerializeToString(), "x.pb", "y.f32").read_bytes() == X.tobytes()


@pytest.mark.parametrize(
    ("declared", "shape"), [(["n", 4], (6, 4)), ([2, None], (2, 12)), ([2, 3, 4], (2, 3, 4))]
)
def test_a_raw_file_takes_its_batch_from_its_size(convert, declared, shape):
    y = np.load(convert(X.tobytes(), "x.f32", "y.npy", shape=declared))
    np.testing.assert_array_equal(y, X.reshape(shape), strict=True)


BAD_FILES = [
    ("x.f32", b"12345", "5 bytes are not a whole number"),
    ("x.f32", X.tobytes()[:20], "5 values, but .* takes a multiple of 4"),
    ("x.f32", npy(X), "NumPy file"),
    ("x.f32", b"1.0,2.0,3.0,4.0\n", "numbers as text"),
    ("x.f32", LFS_POINTER, "git lfs pull"),
    ("x.bin", b"", "must end in .npy, .npz, .csv"),
    ("x.dat", X.tobytes(), "not text"),
    ("x.npy", b"", "not a NumPy"),
    ("x.npy", npy(X)[:40], "ends inside its header"),
    ("x.npy", npy(X)[:-1], "95 bytes of data, but .* needs 96"),
    ("x.npy", npy(X) + b".", "97 bytes"),
    ("x.npy", npy(X).replace(b"(2, 3", b"(-2,3"), "not a list of sizes"),
    ("x.npy", npy(X.astype(np.complex64)), '"<c8" is unsupported'),
    ("x.npy", npy(X.astype(object)), "unsupported"),
    ("x.npy", npy(np.ones(2, "f4,f4")), "plain array"),
    ("x.pb", b"", "not a valid ONNX tensor"),
    ("x.pb", numpy_helper.from_array(X).SerializeToString()[:-1], "truncated"),
]


@pytest.mark.parametrize(("name", "content", "cause"), BAD_FILES, ids=[row[2] for row in BAD_FILES])
def test_a_bad_file_is_refused_by_name_and_nothing_is_written(
    convert, tmp_path, name, content, cause
):
    error = convert(content, name, "y.npy", shape=["n", 4], status=2)
    assert re.match(f"error: {name}: .*{cause}", error)
    assert not (tmp_path / "y.npy").exists()


def test_a_raw_file_needs_float32_and_a_single_free_size(convert):
    assert "--dim" in convert(X.tobytes(), "x.f32", "y.npy", shape=["a", "b"], status=2)
    assert "float64" in convert(X.tobytes(), "x.f32", "y.npy", np.float64, ["n"], status=2)


@pytest.mark.parametrize("target", ["y.f32", "y.npy"])
def test_a_format_refuses_a_type_that_it_cannot_hold(convert, target):
    proto = numpy_helper.from_array(X.astype(ml_dtypes.bfloat16)).SerializeToString()
    assert "cannot hold bfloat16" in convert(proto, "x.pb", target, ml_dtypes.bfloat16, status=2)
