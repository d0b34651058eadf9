"""Whole models on WebGPU, against stored outputs and the native build."""

import numpy as np
import pytest

import published
import quantised_models
import tenon
import zoo
from javascript import ScriptError
from small_models import assert_as_interpreted
from web import decoders, folders


@pytest.mark.parametrize("folder", published.names())
def test_a_published_model_passes(gpu_tab, test_data, folder):
    engine = tenon.Engine(test_data / folder / "model.onnx")
    if any(port.dtype == np.float64 for port in (*engine.inputs, *engine.outputs)):
        with pytest.raises(ScriptError, match="UnsupportedError: .* float64, which WebGPU lacks"):
            folders.assert_passes(gpu_tab, test_data / folder, device="webgpu")
    else:
        folders.assert_passes(gpu_tab, test_data / folder, device="webgpu")


def test_yolov8n_seg_gives_both_outputs_from_one_submission(webgpu):
    model = zoo.yolov8n_seg(size=64)
    feeds, content = zoo.random_feeds(model), model.SerializeToString()
    (run,) = webgpu.watch(content, feeds)
    expected = tenon.Engine(content).run(feeds)
    assert len(expected) == 2
    for name, value in expected.items():
        folders.assert_matches(run["outputs"][name], value)
    assert (run["submissions"], run["readBacks"]) == (1, 1)


def test_a_network_too_wide_for_a_tile_of_samples_runs_as_products(webgpu):
    model = zoo.MAKERS["mnist"]()
    content, feeds = model.SerializeToString(), zoo.random_feeds(model, batch=131)
    (run,) = webgpu.watch(content, feeds)
    assert_as_interpreted(run["outputs"], content, feeds)
    assert run["dispatches"] == 2


@pytest.mark.parametrize("name", ["tiny", "small", "tanh64", "wide128"])
def test_a_dense_network_is_one_dispatch_whose_bits_do_not_depend_on_the_batch(webgpu, name):
    model = zoo.MAKERS[name]()
    content, x = model.SerializeToString(), zoo.random_feeds(model, batch=131)["x"]
    whole, one, none = webgpu.watch(content, {"x": x}, {"x": x[77:78]}, {"x": x[:0]})
    assert_as_interpreted(whole["outputs"], content, {"x": x})
    np.testing.assert_array_equal(one["outputs"]["y"], whole["outputs"]["y"][77:78])
    assert [run["dispatches"] for run in (whole, one, none)] == [1, 1, 0]


@pytest.mark.parametrize("form", quantised_models.CNN_FORMS)
def test_a_quantised_cnn(webgpu, form, tmp_path):
    model, feeds, original = quantised_models.cnn_case(form, tmp_path)
    quantised_models.assert_agrees(*webgpu.run(model, feeds), model, feeds, original)


@pytest.mark.full
@pytest.mark.parametrize("form", quantised_models.MINILM_FORMS)
def test_a_quantised_minilm(webgpu, form):
    model, feeds, original = quantised_models.minilm_case(form)
    quantised_models.assert_agrees(*webgpu.run(model, feeds), model, feeds, original)


@pytest.mark.parametrize("form", decoders.FORMS)
def test_a_decoder_generates_with_its_cache_bound(gpu_tab, form):
    decoders.assert_generates(gpu_tab, form, device="webgpu")


@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize("shift", decoders.SHIFTS, ids=["on_the_device", "read_by_the_host"])
def test_a_state_that_is_joined_grows(gpu_tab, shift, axis):
    decoders.assert_a_joined_state_grows(gpu_tab, shift, axis, device="webgpu")
