"""Runs a decoder step by step, in Tenon with its cache bound, and in ONNX Runtime."""

import numpy as np

import peers
from zoo.decoder import cache_pairs
from zoo.graph import Graph


def bound_context(engine):
    context = engine.context()
    for output, name in cache_pairs(x.name for x in engine.inputs).items():
        context.bind(output, name)
    return context


class InTenon:
    def __init__(self, engine, cache):
        self.context, self.cache = bound_context(engine), cache

    def __call__(self, feeds):
        logits = self.context.run(feeds | self.cache)["logits"]
        self.cache = {}
        return logits


class InOrt:
    def __init__(self, model, cache):
        self.session, self.cache = peers.ort_session(model, is_exact=True), cache

    def __call__(self, feeds):
        pairs = cache_pairs(self.cache)
        logits, *presents = self.session.run(["logits", *pairs], feeds | self.cache)
        self.cache = dict(zip(pairs.values(), presents, strict=True))
        return logits


def generate(step, prompts, count, forced=None):
    """The greedy tokens after prompts that are padded on the right, and the logits that chose them.

    With `forced`, it goes on from those tokens in place of its own.
    """
    lengths = np.array([len(prompt) for prompt in prompts])
    ids = np.array([np.pad(prompt, (0, lengths.max() - len(prompt))) for prompt in prompts])
    mask, last, logits = np.arange(ids.shape[1]) < lengths[:, None], lengths - 1, []
    for i in range(count):
        result = step({"input_ids": ids, "attention_mask": mask.astype(np.int64)})
        logits.append(result[np.arange(len(ids)), last].astype(np.float32))
        ids = logits[-1].argmax(-1)[:, None] if forced is None else forced[:, i : i + 1]
        mask, last = np.pad(mask, [(0, 0), (0, 1)], constant_values=True), 0
    return np.stack(logits, 1).argmax(-1), np.stack(logits, 1)


def assert_generates_alike(step, oracle, prompts, count, tolerance):
    """`tolerance` is a share of the logits' spread."""
    tokens, expected = generate(oracle, prompts, count)
    _, logits = generate(step, prompts, count, forced=tokens)
    np.testing.assert_allclose(logits, expected, rtol=0, atol=tolerance * expected.std())


def plain_attention(make_mask=None, heads=4, key_heads=2, width=16):
    """One layer with a cache and a context, as PyTorch writes a decoder in standard operators.

    Its mask is an input, unless `make_mask` adds one to the graph.
    """
    g = Graph("plain", 18)
    axes = {"q": heads, "k": key_heads, "v": key_heads}
    for name, count in axes.items():
        g.input(name, ["batch", count, "new", width])
    mask = make_mask(g) if make_mask else g.input("mask", ["batch", 1, "new", "total"])
    g.input("context", ["batch", heads, "frames", width])
    caches = []
    for part, name in (("key", "k"), ("value", "v")):
        past = g.input(f"past_key_values.0.{part}", ["batch", key_heads, f"past {part}s", width])
        g.output(g.node("Concat", past, name, axis=2), f"present.0.{part}", None)
        spread = g.node("Unsqueeze", f"present.0.{part}", g.integers(2))
        copies = g.node("Expand", spread, g.integers(1, 1, heads // key_heads, 1, 1))
        caches.append(g.reshape(copies, 0, heads, -1, width))
    root = g.constant(width**-0.25)
    keys = g.node("Mul", g.node("Transpose", caches[0], perm=[0, 1, 3, 2]), root)
    weights = g.node(
        "Softmax", g.node("Add", g.node("MatMul", g.node("Mul", "q", root), keys), mask)
    )
    mixed = g.node(
        "MatMul", g.node("Where", g.node("IsNaN", weights), g.constant(0), weights), caches[1]
    )
    scores = g.node("MatMul", mixed, g.node("Transpose", "context", perm=[0, 1, 3, 2]))
    g.output(g.node("MatMul", g.node("Softmax", scores), "context"), "logits", None)
    return g.model()
