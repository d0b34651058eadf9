"""Language models agree with ONNX Runtime, and their caches grow in place."""

import subprocess
import sys
from itertools import pairwise

import numpy as np
import pytest

import onnx
import tenon
from decoder_runs import InOrt, InTenon, assert_generates_alike, generate
from zoo import language_models
from zoo.decoder import DECODERS, decoder, empty_cache, save_with_external_weights, step_feeds

TINY = DECODERS["tiny"]
PROMPTS = [np.arange(5, 5 + length) * 7 % 256 for length in (9, 3, 14)]
WINDOW = 5
FORMS = {
    "float32": ({}, 1e-4),
    "window and cap": ({"local_window_size": 5, "softcap": 1.5, "rotary_interleaved": 1}, 1e-4),
    "float16": ({"dtype": np.float16}, 0.02),
    "4 bits, float16": ({"bits": 4, "dtype": np.float16}, 0.02),
    "4 bits": ({"bits": 4}, 0.2),
    "8 bits": ({"bits": 8}, 0.2),
}


def started(device="cpu", shape=TINY, batch=1, **settings):
    model = decoder(shape, **settings)
    engine = tenon.Engine(model.SerializeToString(), device=device)
    return InTenon(engine, empty_cache(model, shape.width // shape.heads, batch)), model


@pytest.mark.parametrize("batch", [1, 3])
@pytest.mark.parametrize("form", FORMS)
def test_a_seeded_decoder_agrees_with_onnx_runtime(device, form, batch):
    settings, tolerance = FORMS[form]
    step, model = started(device, batch=batch, **settings)
    assert_generates_alike(
        step, InOrt(model.SerializeToString(), step.cache), PROMPTS[:batch], 8, tolerance
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_steps_give_what_one_long_prompt_does_while_the_cache_outgrows_its_room(device, dtype):
    tokens = np.random.default_rng(0).integers(0, TINY.words, 400)
    step, _ = started(device, dtype=dtype)
    whole = started(device, dtype=dtype)[0](step_feeds(tokens))
    ends = [0, 2, 3, 5, 250, *range(251, 270), 400]
    parts = [step(step_feeds(tokens[a:b], a)) for a, b in pairwise(ends)]
    np.testing.assert_allclose(
        np.concatenate(parts, 1), whole, 0, 0.01 if dtype == np.float16 else 1e-4
    )


def test_a_token_builds_no_mask_and_copies_no_cache():
    for dtype in (np.float32, np.float16):
        step, _ = started(dtype=dtype)
        step(step_feeds(range(76)))
        steps = step.context.profile(step_feeds([1], 76))
        assert {each.kernel for each in steps if ", 77" in each.detail} == {"append", "reduce"}
        assert "copy" not in {each.kernel for each in steps}


def test_dropping_positions_goes_back(device):
    step, _ = started(device)
    first = step(step_feeds([4, 5, 6]))
    expected = step(step_feeds([7], 3))
    step(step_feeds([8, 9], 4))
    step.context.drop_last(3)
    np.testing.assert_array_equal(step(step_feeds([7], 3)), expected)
    for count in (5, -1):
        with pytest.raises(tenon.InputError, match=f"cannot drop {count} positions .* which has 4"):
            step.context.drop_last(count)
    step.context.drop_last(4)
    np.testing.assert_array_equal(step(step_feeds([4, 5, 6])), first)


def test_tokens_are_right_after_dropping_every_position(device):
    step, _ = started(device)
    step(step_feeds([4, 5, 6]))
    step.context.drop_last(3)
    tokens = [step(step_feeds([7 + past], past)) for past in range(4)]
    expected = started("cpu")[0](step_feeds([7, 8, 9, 10]))
    np.testing.assert_allclose(np.concatenate(tokens, 1), expected, 0, 1e-4)


@pytest.mark.parametrize(
    ("feeds", "message"),
    [
        (step_feeds([TINY.words], 3), "index 256 is out of range"),
        (step_feeds(np.ones(510), 3), "index 512 is out of range"),
        (step_feeds([1], 9), "length of the attention mask, is 10, but it has 3 cached"),
        (step_feeds([1], 3) | {"attention_mask": np.zeros((1, 4), np.int64)}, "out of range"),
    ],
)
def test_a_failed_step_leaves_the_cache_as_it_was(device, feeds, message):
    clean, hurt = started(device)[0], started(device)[0]
    for step in (clean, hurt):
        step(step_feeds([4, 5, 6]))
    with pytest.raises(tenon.InputError, match=message):
        hurt(feeds)
    np.testing.assert_array_equal(hurt(step_feeds([7], 3)), clean(step_feeds([7], 3)))


def test_a_cache_with_room_of_the_callers_own_is_filled_in_place(device):
    growing, _ = started(device)
    fixed, _ = started(device)
    fixed.cache = {name: np.full((1, 2, 40, 16), np.nan, "f") for name in fixed.cache}
    np.testing.assert_allclose(
        generate(fixed, PROMPTS[:1], 6)[1], generate(growing, PROMPTS[:1], 6)[1], 0, 1e-5
    )
    with pytest.raises(tenon.InputError, match="did not grow in the last run"):
        fixed.context.drop_last(1)


def test_a_miss_a_hit_and_half_the_memory_give_the_same_bits(tmp_path):
    model = decoder(DECODERS["reduced"]._replace(layers=6), bits=4)
    cache, path = empty_cache(model, 64), save_with_external_weights(model, tmp_path)
    half = (tmp_path / "weights.bin").stat().st_size // 2
    results = []
    for options in ({}, {}, {"memory_budget": half}, {"memory_budget": half, "cache_dir": None}):
        engine = tenon.Engine(path, **{"cache_dir": tmp_path / "cache"} | options)
        results.append(generate(InTenon(engine, cache), PROMPTS[:1], 5)[1])
        engine.wait_until_prepared()
        assert (engine.stats()["counts"]["evictions"] > 0) == bool(options)
        np.testing.assert_array_equal(results[-1], results[0])


GROWTH = """
import re, numpy as np, tenon
from decoder_runs import InTenon
from zoo.decoder import Decoder, decoder, empty_cache, step_feeds

def kibibytes(name):
    return int(re.findall(name + r":\\s*(\\d+)", open("/proc/self/status").read())[0])

model = decoder(Decoder(64, 256, 32, 8, 4, 4), bits=4)
engine = tenon.Engine(model.SerializeToString(), threads=1)
step = InTenon(engine, empty_cache(model, 64))
step(step_feeds([1]))
engine.wait_until_prepared()
open("/proc/self/clear_refs", "w").write("5")
before = kibibytes("VmRSS")
for past in range(1, 4000):
    step(step_feeds([1], past))
print(kibibytes("VmHWM") - before)
"""


@pytest.mark.bounds_memory
def test_over_4000_tokens_memory_grows_only_by_the_cache(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", ":".join(sys.path))
    growth = 1024 * int(subprocess.check_output([sys.executable, "-c", GROWTH]))
    assert 0.9 < growth / (8 * 2 * 256 * 4 * 4000) < 1.15


def window_caches(device, room, batch=1, dtype=np.float32):
    """A decoder whose caches are cut to its window, and one that keeps every position."""
    settings = {"batch": batch, "dtype": dtype, "local_window_size": WINDOW}
    cut, _ = started(device, sliding_window_cache=1, **settings)
    cut.cache = {name: np.zeros((batch, 2, room, 16), dtype) for name in cut.cache}
    return cut, started("cpu", **settings)[0]


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("room", [0, WINDOW, 2 * WINDOW - 1, 2 * WINDOW, 17])
@pytest.mark.parametrize("lengths", [[2], [9], [9, 3, 14]])
def test_a_cache_that_is_cut_to_its_window_gives_the_same_logits(device, lengths, room, dtype):
    cut, whole = window_caches(device, room, len(lengths), dtype)
    prompts = [np.resize(PROMPTS[2], length) for length in lengths]
    assert_generates_alike(cut, whole, prompts, 30, 0.02 if dtype == np.float16 else 1e-4)


@pytest.mark.parametrize("room", [2 * WINDOW, 13])
def test_a_window_leaves_its_cache_as_onnx_runtime_does(device, room):
    cut, _ = window_caches(device, room)
    model = decoder(TINY, local_window_size=WINDOW, sliding_window_cache=1).SerializeToString()
    engine, oracle = tenon.Engine(model, device=device), InOrt(model, cut.cache)
    for past in range(25):
        feeds = step_feeds([past], past)
        presents = engine.run(feeds | oracle.cache)
        oracle(feeds)
        held = past + 1 if past < room else WINDOW + (past - room) % (room - WINDOW + 1)
        np.testing.assert_allclose(
            presents["present.1.key"][:, :, :held],
            oracle.cache["past_key_values.1.key"][:, :, :held],
            atol=1e-4,
        )


def test_a_token_copies_no_window():
    cut, _ = window_caches("cpu", room=0)
    for past, total in pairwise([0, 7, 8]):
        cut(step_feeds(range(past, total), past))
    steps = cut.context.profile(step_feeds([1], 8))
    assert {x.kernel for x in steps if "10, 16]" in x.detail or "11, 16]" in x.detail} == {"append"}


def test_a_window_survives_failed_steps_and_takes_several_tokens_at_once(device):
    cut, whole = window_caches(device, room=0)
    for past, total in pairwise([0, *range(2, 25), 28, *range(36, 50)]):
        feeds = step_feeds(range(past, total), past)
        if past > 0:
            # A GPU finds the fault only after every layer has written to its cache.
            with pytest.raises(tenon.InputError, match="out of range"):
                cut(step_feeds([TINY.words], past))
        np.testing.assert_allclose(cut(feeds), whole(feeds), 0, 1e-4)


def test_a_window_can_go_back_until_it_is_full(device):
    cut, whole = window_caches(device, room=0)
    for step in (cut, whole):
        step(step_feeds([4, 5, 6]))
        step.context.drop_last(2)
    feeds = step_feeds(range(WINDOW), 1)
    np.testing.assert_allclose(cut(feeds), whole(feeds), 0, 1e-4)
    with pytest.raises(tenon.InputError, match="cannot go back"):
        cut.context.drop_last(1)


BUILDS = [
    *((family, "fp32", "cpu") for family in language_models.FAMILIES),
    # For CUDA, the builder gives Gemma's last product two types, and ONNX Runtime refuses that.
    *(
        (family, "int4", "cpu" if family == "gemma2" else "cuda")
        for family in language_models.FAMILIES
    ),
    ("qwen3", "int4", "cpu"),
    ("qwen3", "int8", "cpu"),
    ("qwen3", "fp16", "cuda"),
]


def with_norms_as_nodes(model):
    """On a CPU, ONNX Runtime's GroupQueryAttention takes no scales for its queries and keys."""
    nodes = []
    for node in model.graph.node:
        for i, scale in enumerate(
            node.input[14:16] if node.op_type == "GroupQueryAttention" else []
        ):
            name, make = f"{node.name}/{i}", onnx.helper.make_node
            nodes += [
                make("Constant", [], [f"{name}/heads"], value_ints=[0, 0, -1, 64]),
                make("Constant", [], [f"{name}/flat"], value_ints=[0, 0, -1]),
                make("Reshape", [node.input[i], f"{name}/heads"], [f"{name}/in"]),
                make(
                    "SimplifiedLayerNormalization",
                    [f"{name}/in", scale],
                    [f"{name}/out"],
                    epsilon=1e-6,
                ),
                make("Reshape", [f"{name}/out", f"{name}/flat"], [name]),
            ]
            node.input[i], node.input[14 + i] = name, ""
        nodes.append(node)
    model.graph.CopyFrom(
        onnx.helper.make_graph(
            nodes, "g", model.graph.input, model.graph.output, model.graph.initializer
        )
    )
    return model.SerializeToString()


@pytest.mark.full
@pytest.mark.parametrize("batch", [1, 3])
@pytest.mark.parametrize(("family", "precision", "provider"), BUILDS)
def test_the_builders_families_agree_with_onnx_runtime(device, family, precision, provider, batch):
    path = language_models.built(family, precision, provider) / "model.onnx"
    engine = tenon.Engine(path, device=device)
    cache = empty_cache(path, language_models.FAMILIES[family].get("head_dim", 32), batch)
    # ONNX Runtime needs room in the cache of a layer with a sliding window.
    with_room = cache | {
        past.name: np.pad(cache[past.name], [(0, 0), (0, 0), (0, 8), (0, 0)])
        for past in engine.inputs
        if "sliding" in str(past.shape)
    }
    tolerance = 1e-4 if precision == "fp32" else 0.03 if provider == "cuda" else 0.2
    oracle = InOrt(with_norms_as_nodes(onnx.load(path)), with_room)
    # With a cache of a window's size, ONNX Runtime takes no padded prompts.
    prompts = [np.resize(x, 9) for x in PROMPTS] if family == "gemma2" else PROMPTS
    assert_generates_alike(InTenon(engine, cache), oracle, prompts[:batch], 14, tolerance)


def smollm2(precision, device, batch=1):
    from tokenizers import Tokenizer

    path = language_models.built("smollm2", precision) / "model.onnx"
    cache, tokenizer = (
        empty_cache(path, 64, batch),
        Tokenizer.from_file(str(path.with_name("tokenizer.json"))),
    )
    return InTenon(tenon.Engine(path, device=device), cache), InOrt(path, cache), tokenizer


@pytest.mark.full
@pytest.mark.parametrize("batch", [1, 3])
def test_smollm2_gives_the_greedy_tokens_of_onnx_runtime(device, batch):
    step, oracle, tokenizer = smollm2("fp32", device, batch)
    texts = [
        "The climate of a planet depends on",
        "def area(",
        "A short story about a robot who learns to walk:",
    ]
    prompts = [tokenizer.encode(text).ids for text in texts[:batch]]
    np.testing.assert_array_equal(generate(step, prompts, 64)[0], generate(oracle, prompts, 64)[0])


@pytest.mark.full
def test_smollm2_at_4_bits_has_the_perplexity_of_onnx_runtime(device, root):
    step, oracle, tokenizer = smollm2("int4", device)
    ids = tokenizer.encode((root / "docs" / "tutorial.md").read_text()).ids[:700]

    def perplexity(run):
        logits = run(step_feeds(ids))[0, :-1]
        return np.exp(
            np.mean(np.logaddexp.reduce(logits, -1) - logits[np.arange(len(logits)), ids[1:]])
        )

    assert perplexity(step) == pytest.approx(perplexity(oracle), rel=0.01)
