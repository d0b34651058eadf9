"""Decoders in standard operators build no mask, and are right for any padding."""

from itertools import pairwise

import numpy as np
import pytest

import tenon
from decoder_runs import InOrt, InTenon, plain_attention
from masked_decoders import CAUSAL, LOWEST, OTHERS, layer_feeds, masked_decoder, padding
from zoo.decoder import empty_cache
from zoo.language_models import SMALL

ENDS = [0, 290, 291, 292, 297, 299, *range(300, 310)]


def both(model, device, head=16):
    content, cache = model.SerializeToString(), empty_cache(model, head, batch=4)
    return InTenon(tenon.Engine(content, device=device), cache), InOrt(content, cache)


@pytest.mark.parametrize("hidden", [-np.inf, LOWEST])
@pytest.mark.parametrize("spelling", CAUSAL + OTHERS)
def test_a_mask_in_any_spelling_gives_the_results_of_onnx_runtime(device, spelling, hidden):
    step, oracle = both(masked_decoder(spelling, hidden), device)
    mask = padding(ENDS[-1])
    for past, total in pairwise(ENDS):
        feeds = layer_feeds(4, total - past, past) | {"attention_mask": mask[:, :total]}
        np.testing.assert_allclose(step(feeds), oracle(feeds), 1e-4, 1e-4)


@pytest.mark.parametrize("hidden", [-np.inf, LOWEST])
@pytest.mark.parametrize("spelling", CAUSAL + OTHERS[:-2])
def test_a_causal_mask_is_never_built(spelling, hidden):
    step, _ = both(masked_decoder(spelling, hidden), "cpu")
    step(layer_feeds(4, 30, 0) | {"attention_mask": padding(30)})
    steps = step.context.profile(layer_feeds(4, 7, 0) | {"attention_mask": padding(37)})
    assert any("7, 37]" in each.detail for each in steps) == (spelling in OTHERS)


def test_a_run_with_no_tokens_leaves_the_cache_as_it_was(device):
    step, oracle = both(masked_decoder(CAUSAL[0], LOWEST), device)
    for past, total in pairwise([0, 0, 6, 6, 7]):
        feeds = layer_feeds(4, total - past, past) | {"attention_mask": padding(12)[:, :total]}
        expected = oracle(feeds) if total > past else np.zeros((4, 4, 0, 16))
        np.testing.assert_allclose(step(feeds), expected, 1e-4, 1e-4)


@pytest.mark.parametrize("hidden", [-np.inf, LOWEST])
def test_a_mask_that_is_an_input_needs_no_copy_of_the_cache(device, hidden):
    step, oracle = both(plain_attention(), device)
    for past, total in pairwise([0, 30, 31, 32, 37, 38]):
        seen = np.tri(total, dtype=bool)[past:] & (padding(38)[:, None, None, :total] != 0)
        feeds = layer_feeds(4, total - past, past) | {"mask": np.where(seen, 0, hidden).astype("f")}
        np.testing.assert_allclose(step(feeds), oracle(feeds), 1e-4, 1e-4)
    steps = step.context.profile(feeds | {"mask": np.zeros((4, 1, 1, 39), "f")})
    assert [each.kernel for each in steps].count("attention") == 2
    assert {x.kernel for x in steps if "39, 16]" in x.detail or "38, 16]" in x.detail} == {"append"}


def exported_llama(attention, opset):
    import torch
    import transformers

    class WithCache(torch.nn.Module):
        def __init__(self):
            super().__init__()
            settings = transformers.AutoConfig.for_model("llama", **SMALL)
            self.model = transformers.AutoModelForCausalLM.from_config(
                settings, attn_implementation=attention
            )

        def forward(self, ids, mask, positions, past):
            cache = transformers.DynamicCache()
            for number, (keys, values) in enumerate(zip(past[::2], past[1::2], strict=True)):
                cache.update(keys[:, :, :0], values[:, :, :0], number)
                cache.layers[number].keys, cache.layers[number].values = keys, values
            logits = self.model(ids, mask, positions, past_key_values=cache).logits
            return logits, *(x for layer in cache.layers for x in (layer.keys, layer.values))

    torch.manual_seed(0)
    parts = [f"{number}.{part}" for number in range(2) for part in ("key", "value")]
    lengths = {"input_ids": 3, "attention_mask": 8, "position_ids": 3}
    examples = [torch.ones(2, length, dtype=torch.long) for length in lengths.values()]
    free = torch.export.Dim.DYNAMIC
    return torch.onnx.export(
        WithCache().eval(),
        (*examples, [torch.randn(2, 2, 5, 32) for _ in parts]),
        input_names=[*lengths, *(f"past_key_values.{x}" for x in parts)],
        output_names=["logits", *(f"present.{x}" for x in parts)],
        dynamic_shapes=(*[{0: free, 1: free}] * 3, [{0: free, 2: free}] * len(parts)),
        opset_version=opset,
        verbose=False,
    ).model_proto


@pytest.mark.full
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("attention", "opset"), [("eager", 18), ("sdpa", 18), ("sdpa", 23)])
def test_pytorchs_export_of_a_llama_builds_no_mask(device, attention, opset):
    step, oracle = both(exported_llama(attention, opset), device, head=32)
    ids, mask = np.random.default_rng(0).integers(0, 512, (4, 47)), padding(47)

    def feeds(past, total):
        tokens = {"input_ids": ids[:, past:total], "attention_mask": mask[:, :total]}
        return tokens | {"position_ids": np.tile(np.arange(past, total), (4, 1))}

    for ends in pairwise([0, 30, 31, 32, 37, 38, 39, 40]):
        np.testing.assert_allclose(step(feeds(*ends)), oracle(feeds(*ends)), 1e-4, 1e-4)
    steps = step.context.profile(feeds(40, 47))
    assert not any("7, 47]" in each.detail for each in steps)
    assert {each.kernel for each in steps if "47, 32]" in each.detail} == {"append"}
