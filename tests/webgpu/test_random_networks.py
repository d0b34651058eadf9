"""Seeded random networks, in which layouts, fusion and aliasing meet, against the interpreter."""

import os

import pytest

from oracles import Draw
from random_networks import dense_case, edge_case, image_case, noisy_case
from random_quantised import OPERATOR_CASES, quantised_case
from small_models import assert_as_interpreted

SEEDS = range(60 if os.environ.get("TENON_TEST_FULL") else 6)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("case", "atol"),
    [
        (image_case, 5e-4),
        (dense_case, 2e-5),
        (edge_case, 1e-4),
        (noisy_case, 1e-4),
        (quantised_case, 0),
    ],
)
def test_a_random_network(webgpu, case, atol, seed):
    model, inputs = case(Draw(seed))
    content, calls = model.SerializeToString(), [{"x": x} for x in inputs]
    for results, feeds in zip(webgpu.run(content, *calls), calls, strict=True):
        assert_as_interpreted(results, content, feeds, atol=atol)


@pytest.mark.parametrize("case", OPERATOR_CASES)
def test_a_quantised_operator(webgpu, case):
    for seed in SEEDS:
        model, feeds = case(Draw(seed))
        (results,) = webgpu.run(model.SerializeToString(), feeds)
        assert_as_interpreted(results, model.SerializeToString(), feeds, atol=1e-4)
