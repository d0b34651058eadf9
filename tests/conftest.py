"""What every folder's Python tests share: the marker `full`, the test data, a GPU, the command."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import tenon
from user_projects import install

pytest_plugins = ["web.fixtures"]


def pytest_configure():
    """Under sanitized-python, other programs get none of its settings, and Pythons get them all."""
    if python := os.environ.get("TENON_TEST_SANITIZED"):
        del os.environ["LD_PRELOAD"]
        os.environ["ASAN_OPTIONS"] = "allocator_may_return_null=1"
        sys.executable = python


def pytest_collection_modifyitems(config, items):
    reasons = {}
    if not os.environ.get("TENON_TEST_FULL") and not config.getoption("markexpr"):
        reasons["full"] = "runs in `make test-full`"
    if os.environ.get("TENON_TEST_SANITIZED"):
        reasons["bounds_memory"] = "AddressSanitizer takes memory of its own"
    for item in items:
        for marker in filter(item.get_closest_marker, reasons):
            item.add_marker(pytest.mark.skip(reason=reasons[marker]))


@pytest.fixture(scope="session")
def root():
    return Path(__file__).resolve().parents[1]


@pytest.fixture(scope="session")
def mlp(root):
    """The folder of the 4-8-3 model, which maps x[batch, 4] to y[batch, 3]."""
    return root / "tests" / "data" / "mlp"


@pytest.fixture(scope="session")
def test_data():
    """The folder that holds models/, cases/ and weights/."""
    if not os.environ.get("TENON_TEST_DATA"):
        pytest.skip("TENON_TEST_DATA is not set")
    return Path(os.environ["TENON_TEST_DATA"])


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """Where the build under test is installed."""
    return install(tmp_path_factory.mktemp("installed"))


@pytest.fixture(scope="session")
def gpu(mlp):
    """The device's name. A test that takes it is skipped where there is no GPU."""
    try:
        tenon.Engine(mlp / "model.onnx", device="cuda")
    except tenon.ResourceError as error:
        pytest.skip(f"no GPU: {error}")
    return "cuda"


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    return request.getfixturevalue("gpu") if request.param == "cuda" else "cpu"


@pytest.fixture
def command(tmp_path):
    """Runs `tenon` in the test's own folder, and checks its exit status."""

    def run(*arguments, status=0, program="tenon"):
        line = [program, *map(str, arguments)]
        done = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, timeout=600)
        assert done.returncode == status, done.stdout + done.stderr
        assert done.stderr.startswith("error: ") if status == 2 else done.stderr == ""
        return done

    return run
