"""Quantised and 16-bit models agree with ONNX Runtime, and keep their weights narrow."""

import numpy as np
import pytest

import peers
import tenon
from quantised_models import (
    CNN_FORMS,
    MINILM_FORMS,
    assert_agrees,
    assert_agrees_but_for_rounded_activations,
    cnn_case,
    minilm_case,
)
from zoo import quantised
from zoo.decoder import DECODERS, decoder, empty_cache, step_feeds


@pytest.mark.parametrize("form", CNN_FORMS)
def test_a_cnn(device, form, tmp_path):
    model, feeds, original = cnn_case(form, tmp_path)
    assert_agrees(tenon.Engine(model, device=device).run(feeds), model, feeds, original)


@pytest.mark.parametrize("form", CNN_FORMS)
def test_a_cnn_has_no_product_in_floats_and_the_same_bytes_on_every_instruction_set(form, tmp_path):
    model, feeds, _ = cnn_case(form, tmp_path)
    kernels = [step.kernel for step in tenon.Engine(model).context().profile(feeds)]
    assert kernels.count("integer_conv") == 4
    assert not {"conv", "pointwise", "gemm", "pool", "generic"} & set(kernels)
    first, *others = (
        tenon.Engine(model, isa=isa).run(feeds)["y"] for isa in tenon.available_isas()
    )
    for other in others:
        np.testing.assert_array_equal(other, first)


@pytest.mark.full
@pytest.mark.parametrize("form", MINILM_FORMS)
def test_minilm(device, form):
    model, feeds, original = minilm_case(form)
    results = tenon.Engine(model, device=device).run(feeds)
    if (device, form) == ("cuda", "float16"):
        assert_agrees_but_for_rounded_activations(results, model, feeds)
    else:
        assert_agrees(results, model, feeds, original)
    if form in ("4-bit", "bnb4"):
        np.testing.assert_allclose(*results.values(), *peers.open_ort(model, 1)(feeds), 0, 1e-4)


@pytest.mark.parametrize(
    ("form", "bits"), [("float16", 16), ("4-bit", 5), ("bnb4", 4.5), ("int4-qdq", 5)]
)
def test_weights_stay_narrow_in_memory_and_in_the_cache(device, form, bits, tmp_path):
    original = decoder(DECODERS["reduced"]._replace(words=16, positions=4))
    feeds = step_feeds([1, 2, 3]) | empty_cache(original, head=64)
    wide = tenon.Engine(original.SerializeToString(), device=device)
    path = tmp_path / "model.onnx"
    path.write_bytes(quantised.NARROWINGS[form](original).SerializeToString())
    results = []
    for _ in ("miss", "hit"):
        narrow = tenon.Engine(path, device=device, cache_dir=tmp_path / "cache")
        results.append(narrow.run(feeds)["logits"])
        narrow.wait_until_prepared()
    wide.run(feeds)
    share = narrow.stats()["bytes"]["objects"] / wide.stats()["bytes"]["objects"]
    assert share == pytest.approx(bits / 32, abs=0.02)
    assert narrow.stats()["counts"]["hits"] > 0
    np.testing.assert_array_equal(*results)


def test_a_table_of_over_a_million_blocks_stays_narrow(device):
    model = decoder(DECODERS["tiny"]._replace(words=600_000, layers=1), bits=4)
    feeds, content = step_feeds([599_999]) | empty_cache(model, head=16), model.SerializeToString()
    engine = tenon.Engine(content, device=device)
    results = [x for x in engine.context().profile(feeds) if "600000" in x.detail.split("->")[1]]
    assert [step.kernel for step in results] in (["gemm"], ["rounded_gemm"])
    expected = peers.open_ort(content, 1, is_exact=True)(feeds)[0]
    np.testing.assert_allclose(engine.run(feeds)["logits"], expected, 0, 0.1)
