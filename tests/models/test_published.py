"""The models and cases of TENON_TEST_DATA, against the outputs that are stored with them."""

import json

import pytest

import published
import tenon
from workloads import PUBLISHED_DENSE, stored_feeds


def test_the_test_data_holds_models(test_data):
    assert published.names(), f"{test_data} has no models/*/model.onnx"


@pytest.mark.parametrize("folder", published.names())
def test_passes_on_every_instruction_set_and_on_threads(command, test_data, folder):
    command("test", test_data / folder, "--threads", 3)
    for isa in tenon.available_isas():
        command("test", test_data / folder, "--threads", 1, "--isa", isa)


@pytest.mark.parametrize("folder", published.names())
def test_passes_on_a_gpu(command, test_data, folder, gpu):
    command("test", test_data / folder, "--device", gpu)


@pytest.mark.parametrize(
    "folder", [name for name in published.names() if not name.startswith(("cases", "next/faults"))]
)
def test_only_the_arithmetic_of_sizes_is_interpreted(test_data, folder):
    steps = (
        tenon.Engine(test_data / folder / "model.onnx")
        .context()
        .profile(stored_feeds(test_data / folder))
    )
    assert steps
    assert [
        step.detail for step in steps if step.kernel == "generic" and " sizes{" not in step.detail
    ] == []


@pytest.mark.parametrize("name", PUBLISHED_DENSE)
def test_a_dense_model_runs_fused(command, test_data, name, device):
    model = test_data / "models" / name / "model.onnx"
    printed = command("inspect", model, "--json", "--device", device).stdout
    assert json.loads(printed)["plan"]["fused"]
