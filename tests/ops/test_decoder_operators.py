"""The operators of language models agree with ONNX Runtime, and refuse what does not fit."""

import numpy as np
import pytest

import tenon
from oracles import MICROSOFT, Draw, assert_agrees, check_calls, run
from random_decoders import DECODER_CASES, group_query_attention


@pytest.mark.seeds(60)
@pytest.mark.parametrize("case", DECODER_CASES)
def test_a_random_case(draw, case):
    model, feeds = case(draw)
    check_calls(model, [feeds])
    interpreter = tenon.Engine(model.SerializeToString(), device="reference")
    assert_agrees(interpreter.run(feeds), model, feeds)


def attend(length, past=2, total=3, **settings):
    x, cache = np.ones((1, 1, 16), "f"), np.ones((1, 1, past, 16), "f")
    inputs = [
        x,
        x,
        x,
        cache,
        cache,
        np.int32([length - 1]),
        np.int32(total),
        *settings.pop("more", []),
    ]
    return run(
        "GroupQueryAttention",
        inputs,
        domain=MICROSOFT,
        **{"num_heads": 1, "kv_num_heads": 1} | settings,
    )


@pytest.mark.parametrize("length", [0, 4, 2**31 - 1])
def test_a_length_outside_the_cache_is_an_error(length):
    with pytest.raises(tenon.InputError, match="do not fit in a cache of 3|out of range"):
        attend(length)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"kv_num_heads": 0}, "kv_num_heads cannot be 0"),
        ({"kv_num_heads": 2}, "not a multiple of kv_num_heads"),
        ({"more": [None] * 5 + [np.float32([1])]}, "k_scale is unsupported"),
        ({"sliding_window_cache": 1, "local_window_size": 5, "total": 4}, "room for its window of"),
    ],
)
def test_what_does_not_fit_is_refused_by_name(settings, message):
    with pytest.raises(tenon.Error, match=message):
        attend(3, **settings)


def test_a_gradient_passes_through_attention_and_its_cache():
    for seed in range(6):
        model, feeds = group_query_attention(Draw(seed))
        engine = tenon.Engine(model.SerializeToString(), derive=["gradient:x0"])
        change = 0.01 * Draw(seed).tensor(*feeds["x0"].shape)
        up, down = (
            engine.run(feeds | {"x0": feeds["x0"] + x})["y0"].sum(dtype=float)
            for x in (change, -change)
        )
        assert (engine.run(feeds)["grad_x0"] * change).sum() == pytest.approx(
            (up - down) / 2, abs=1e-3
        )
