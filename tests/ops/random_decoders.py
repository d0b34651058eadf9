"""Seeded cases of the operators that language models are exported with."""

import numpy as np

from oracles import MICROSOFT, single_node


def contributed(operator, inputs, draw, **settings):
    return single_node(operator, inputs, domain=MICROSOFT, dynamic=draw.flag(), **settings)


def tables(draw, positions, pairs):
    angles = 3 * draw.tensor(positions, pairs)
    return [np.cos(angles), np.sin(angles)]


def group_query_attention(draw):
    key_heads, width = draw.integer(1, 2), draw.one_of(16, 32)
    heads, past = key_heads * draw.one_of(1, 3, 5), draw.one_of(0, 0, 3, 11)
    new = draw.one_of(1, 1, 2, 7)
    batch = 1 if past and new > 1 else draw.integer(1, 3)
    # Only a step of one token leaves no padded query, whose result is unspecified.
    lengths = past + new - (draw.indices(0, past, batch) if new == 1 else np.zeros(batch, int))
    projections = [
        draw.tensor(batch, new, count * width) for count in (heads, key_heads, key_heads)
    ]
    if draw.flag():
        projections = [np.concatenate(projections, -1), None, None]
    caches = [draw.tensor(batch, key_heads, past, width) for _ in range(2)]
    inputs = [*projections, *caches, np.int32(lengths - 1), np.int32(past + new)]
    rotates = draw.flag()
    inputs += tables(draw, 40, draw.one_of(8, width // 2)) if rotates else [None, None]
    inputs.append(draw.indices(0, 20, batch, new) if rotates and draw.flag() else None)
    bias = draw.tensor(draw.one_of(1, batch), draw.one_of(1, heads), new, past + new)
    inputs += [draw.one_of(None, None, bias), draw.one_of(None, None, None, draw.tensor(heads))]
    settings = {"num_heads": heads, "kv_num_heads": key_heads, "do_rotary": rotates}
    settings |= {"rotary_interleaved": draw.flag(), "local_window_size": draw.one_of(-1, 1, 4)}
    settings |= {"softcap": draw.one_of(0.0, 1.5), "scale": draw.one_of(None, 0.4)}
    settings["smooth_softmax"] = draw.one_of(0, 0, 0, 1)
    model, feeds = contributed("GroupQueryAttention", inputs, draw, outputs=3, **settings)
    if (lengths < past + new).any():
        del model.graph.output[1:]  # What lies beyond a sequence's length is unspecified too.
    return model, feeds


def multi_head_attention(draw):
    batch, heads, new, width = (
        draw.integer(1, 3),
        draw.integer(1, 3),
        draw.one_of(1, 5),
        draw.one_of(6, 16),
    )
    is_causal, past = draw.flag(), draw.one_of(0, 4)
    keys = new if is_causal or past else draw.integer(1, 9)
    inputs = [draw.tensor(batch, count, heads * width) for count in (new, keys, keys)]
    total = past + keys
    present = np.int32(np.arange(total) < draw.indices(1, total, batch, 1))
    inputs.append(draw.one_of(None, draw.tensor(3 * heads * width)))
    inputs.append(draw.one_of(None, present, present.sum(1, np.int32)))
    inputs.append(draw.one_of(None, draw.tensor(draw.one_of(1, batch), heads, new, total)))
    inputs += [draw.tensor(batch, heads, past, width) for _ in range(2) if past]
    return contributed(
        "MultiHeadAttention",
        inputs,
        draw,
        outputs=3 if past else 1,
        num_heads=heads,
        unidirectional=is_causal,
    )


def rotary_embedding(draw):
    batch, heads, new, turned = (
        draw.integer(1, 3),
        draw.integer(1, 3),
        draw.integer(1, 5),
        draw.one_of(0, 4),
    )
    x = draw.one_of(draw.tensor(batch, new, heads * 8), draw.tensor(batch, heads, new, 8))
    positions = draw.one_of(draw.indices(0, 19, batch, new), draw.indices(0, 9, 1))
    settings = {"rotary_embedding_dim": turned, "num_heads": heads if turned else 0}
    return contributed(
        "RotaryEmbedding",
        [x, positions, *tables(draw, 20, (turned or 8) // 2)],
        draw,
        interleaved=draw.flag(),
        **settings,
    )


def skip_normalization(draw):
    is_centred, width = draw.flag(), draw.integer(2, 40)
    inputs = [
        draw.tensor(2, 3, width),
        draw.tensor(*draw.one_of((2, 3), (1, 3), (3,)), width),
        draw.tensor(width),
    ]
    inputs += [draw.one_of(None, draw.tensor(width)) for _ in range(1 + is_centred)]
    name = "SkipLayerNormalization" if is_centred else "SkipSimplifiedLayerNormalization"
    model, feeds = contributed(name, inputs, draw, outputs=4, epsilon=draw.one_of(None, 0.01))
    model.graph.node[0].output[1:3] = ["", ""]
    del model.graph.output[1:3]
    return model, feeds


def simplified_normalization(draw):
    x = draw.tensor(*draw.shape(2, 3))
    axis = draw.axis(x.ndim)
    return single_node("SimplifiedLayerNormalization", [x, draw.tensor(*x.shape[axis:])], axis=axis)


def gelu_family(draw):
    name, x = draw.one_of("Gelu", "FastGelu", "BiasGelu", "QuickGelu"), draw.tensor(3, 7)
    has_bias = name == "BiasGelu" or (name == "FastGelu" and draw.flag())
    return contributed(name, [x, draw.tensor(7)][: 1 + has_bias], draw)


DECODER_CASES = [
    group_query_attention,
    multi_head_attention,
    rotary_embedding,
    skip_normalization,
    simplified_normalization,
    gelu_family,
]
