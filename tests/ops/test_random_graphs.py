"""Random networks agree with the oracles, and with the interpreter whichever passes run.

tests/generate does the same for their headers.
"""

import numpy as np
import pytest

import tenon
from oracles import DEVICE, Draw, check_calls
from random_networks import (
    dense_case,
    edge_case,
    image_case,
    noisy_case,
    optimised_case,
    pass_settings,
)
from random_quantised import quantised_case

SETTINGS = pass_settings()


def check_passes(model, inputs, atol):
    model = model.SerializeToString()
    plain = tenon.Engine(model, device="reference", disabled_passes=SETTINGS[-1])
    expected = [plain.run({"x": x}) for x in inputs]
    engines = [tenon.Engine(model, device=DEVICE, disabled_passes=off) for off in SETTINGS]
    engines.append(tenon.Engine(model, device="reference"))
    for engine, setting in zip(engines, [*SETTINGS, "none, on the interpreter"], strict=True):
        for x, outputs in zip(inputs, expected, strict=True):
            for name, y in engine.run({"x": x}).items():
                np.testing.assert_allclose(y, outputs[name], 1e-4, atol, err_msg=f"off: {setting}")


@pytest.mark.seeds(150)
def test_random_image_networks(draw):
    model, images = image_case(draw)
    check_calls(model, [{"x": image} for image in images], atol=5e-4)


@pytest.mark.seeds(40)
def test_image_networks_with_each_pass_on_and_off(draw):
    check_passes(*image_case(draw), atol=5e-4)


@pytest.mark.seeds(80)
def test_dense_networks_with_each_pass_on_and_off(draw):
    model, batches = dense_case(draw)
    check_calls(model, [{"x": x} for x in batches])
    check_passes(model, batches, atol=2e-5)


@pytest.mark.seeds(80)
def test_edge_networks_with_each_pass_on_and_off(draw):
    model, batches = edge_case(draw)
    check_calls(model, [{"x": x} for x in batches], atol=1e-4)
    check_passes(model, batches, atol=1e-4)


@pytest.mark.seeds(40)
def test_optimised_networks_with_each_pass_on_and_off(draw):
    model, batches = optimised_case(draw)
    check_calls(model, [{"x": x} for x in batches], atol=1e-4)
    check_passes(model, batches, atol=1e-4)


@pytest.mark.seeds(40)
def test_no_pass_changes_a_draw(draw):
    check_passes(*noisy_case(draw), atol=1e-4)


@pytest.mark.seeds(60)
def test_quantised_networks_with_each_pass_on_and_off(draw):
    model, inputs = quantised_case(draw)
    check_calls(model, [{"x": x} for x in inputs], atol=0)
    check_passes(model, inputs, atol=0)


FOR_REGIONS = {"multiply-before-gathering", "mark-totalled-layers", "join-sums", "fuse-regions"}
FOR_BYTES = {
    "tabulate-bytes",
    "multiply-in-integers",
    "hold-bytes-in-floats",
    "keep-weights-narrow",
}
FOR_OTHERS = {
    "read-caches-in-place",
    "skip-masked-keys",
    "scale-in-attention",
    "narrow-activations",
}
FOR_FLOATS = {off[0] for off in SETTINGS[1:-1]} - FOR_REGIONS - FOR_BYTES - FOR_OTHERS


@pytest.mark.parametrize(
    ("case", "idle"),
    [
        (image_case, FOR_FLOATS),
        (dense_case, FOR_FLOATS),
        (quantised_case, FOR_BYTES - {"keep-weights-narrow"}),
    ],
)
def test_the_networks_give_each_pass_something_to_do(case, idle):
    for seed in range(40):
        model = case(Draw(seed))[0].SerializeToString()
        usual = tenon.Engine(model).plan.graph
        idle = {x for x in idle if tenon.Engine(model, disabled_passes=[x]).plan.graph == usual}
    assert idle == set()


def test_most_edge_networks_have_a_region():
    def has_region(seed):
        model, batches = edge_case(Draw(seed))
        steps = tenon.Engine(model.SerializeToString()).context().profile({"x": batches[-1]})
        return any(step.kernel == "region" for step in steps)

    assert sum(map(has_region, range(40))) >= 20


def test_some_edge_networks_have_sums_to_join():
    def joins(seed):
        model, batches = edge_case(Draw(seed))
        engines = (
            tenon.Engine(model.SerializeToString(), disabled_passes=off)
            for off in ([], ["join-sums"])
        )
        joined, apart = (
            [step.kernel for step in each.context().profile({"x": batches[-1]})] for each in engines
        )
        return joined.count("region") < apart.count("region")

    assert sum(map(joins, range(40))) >= 3
