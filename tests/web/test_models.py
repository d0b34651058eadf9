"""Whole models on WebAssembly, against stored outputs and the native build."""

import numpy as np
import pytest

import published
import quantised_models
import tenon
import zoo
from ops import conformance
from oracles import Draw
from random_quantised import OPERATOR_CASES, quantised_case
from web import decoders, folders


@pytest.mark.parametrize("folder", published.names())
def test_a_published_model_passes_in_node(node, test_data, folder):
    folders.assert_passes(node, test_data / folder)


def test_a_page_needs_no_cross_origin_isolation(tab, mlp):
    assert not tab.page.evaluate("crossOriginIsolated")
    folders.assert_passes(tab, mlp)


def test_every_case_of_the_standard_that_passes_natively_passes(node):
    faults = []
    for case in conformance.outcomes():
        if case.verdict != "passed" or not case.has_plain_ports:
            continue
        for name, result, expected in folders.outputs_of(node, conformance.FOLDER / case.name):
            tolerance = conformance.tolerance_for(expected.dtype, case.operators)
            if fault := conformance.difference(result, expected, **tolerance):
                faults.append(f"{case.name}: {name}: {fault}")
    assert faults == []


@pytest.mark.parametrize("options", [{}, {"memoryBudget": 8_000_000}], ids=["whole", "evicting"])
def test_yolov8n_seg_gives_what_the_native_build_does(node, options):
    model = zoo.yolov8n_seg(size=96)
    feeds, content = zoo.random_feeds(model), model.SerializeToString()
    (results,) = node.run(content, feeds, **options)
    for name, expected in tenon.Engine(content).run(feeds).items():
        folders.assert_matches(results[name], expected)


@pytest.mark.parametrize("name", zoo.DENSE_NETS)
def test_a_samples_bits_do_not_depend_on_its_batch_and_nan_comes_through(node, name):
    model = zoo.MAKERS[name]()
    x = zoo.random_feeds(model, batch=301)["x"]
    x[7, 0] = np.nan
    whole, one, few = (
        results["y"]
        for results in node.run(model.SerializeToString(), {"x": x}, {"x": x[5:6]}, {"x": x[5:10]})
    )
    np.testing.assert_array_equal(one, whole[5:6])
    np.testing.assert_array_equal(few, whole[5:10])
    assert np.isnan(whole).any(axis=1).nonzero()[0].tolist() == [7]


@pytest.mark.parametrize("form", quantised_models.CNN_FORMS)
def test_a_quantised_cnn(node, form, tmp_path):
    model, feeds, original = quantised_models.cnn_case(form, tmp_path)
    quantised_models.assert_agrees(*node.run(model, feeds), model, feeds, original)


@pytest.mark.full
@pytest.mark.parametrize("form", quantised_models.MINILM_FORMS)
def test_a_quantised_minilm(node, form):
    model, feeds, original = quantised_models.minilm_case(form)
    quantised_models.assert_agrees(*node.run(model, feeds), model, feeds, original)


@pytest.mark.parametrize("case", [*OPERATOR_CASES, quantised_case])
def test_a_quantised_case_gives_what_the_interpreter_does(node, case):
    for seed in range(20):
        model, inputs = case(Draw(seed))
        feeds = {"x": inputs[-1]} if case is quantised_case else inputs
        (results,) = node.run(model.SerializeToString(), feeds)
        interpreter = tenon.Engine(model.SerializeToString(), device="reference")
        for name, expected in interpreter.run(feeds).items():
            folders.assert_matches(results[name], expected)


@pytest.mark.parametrize("form", decoders.FORMS)
def test_a_decoder_generates_with_its_cache_bound(tab, form):
    decoders.assert_generates(tab, form)


@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize("shift", decoders.SHIFTS, ids=["on_the_device", "read_by_the_host"])
def test_a_state_that_is_joined_grows(tab, shift, axis):
    decoders.assert_a_joined_state_grows(tab, shift, axis)
