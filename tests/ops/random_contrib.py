"""Seeded cases of ONNX Runtime's fused operators, and of the rarer ones of ai.onnx.ml.

Each gives the arguments of `single_node`.
"""

import numpy as np

from oracles import MICROSOFT, ML, floats, ints


def microsoft(operator, *inputs, **settings):
    return operator, inputs, {"domain": MICROSOFT, **settings}


def fused_matmul(draw):
    a, b = draw.tensor(2, 3, 4, 5), draw.tensor(2, 3, 5, 6)
    flags = {name: draw.flag() for name in ("transA", "transB", "transBatchA", "transBatchB")}
    a, b = (x.swapaxes(2, 3) if flags[f"trans{n}"] else x for x, n in ((a, "A"), (b, "B")))
    a, b = (np.moveaxis(x, 2, 0) if flags[f"transBatch{n}"] else x for x, n in ((a, "A"), (b, "B")))
    return microsoft("FusedMatMul", a.copy(), b.copy(), alpha=draw.one_of(1.0, 0.3), **flags)


def fused_gemm(draw):
    name = draw.one_of("Relu", "Tanh", "LeakyRelu", "HardSigmoid", "Elu", "Softplus")
    settings = {"activation": name, "activation_alpha": 0.3, "activation_beta": 0.4, "transB": 1}
    return microsoft("FusedGemm", draw.tensor(3, 4), draw.tensor(5, 4), draw.tensor(5), **settings)


def fused_conv(draw):
    name, count = draw.one_of(
        ("Relu", 0), ("Sigmoid", 0), ("LeakyRelu", 1), ("Clip", 2), ("HardSigmoid", 2)
    )
    inputs = draw.tensor(2, 3, 6, 5), draw.tensor(4, 3, 3, 3), draw.tensor(4)
    residual = draw.one_of(None, draw.tensor(2, 4, 6, 5))
    settings = {"activation": name, "activation_params": [0.2, 0.7][:count] or None}
    return microsoft("FusedConv", *inputs, residual, pads=[1] * 4, **settings)


def cdist(draw):
    dtype = draw.one_of(np.float32, np.float64)
    a, b = draw.tensor(5, 7, dtype=dtype), draw.tensor(3, 7, dtype=dtype)
    return microsoft("CDist", a, b, metric=draw.one_of("euclidean", "sqeuclidean"))


def attention(draw):
    batch, tokens, before = 2, draw.integer(2, 5), draw.one_of(0, 0, 3)
    total = tokens + before
    seen = np.ones((batch, total), np.int32)
    seen[0, -1] = 0
    masks = [seen, seen.sum(1, np.int32), np.repeat(seen[:, None], tokens, 1), None]
    is_causal = draw.flag()
    if not is_causal:
        masks.append(np.int32([total, total - 1, 1, 0]))
    widths = [8, 8, 8 if before else draw.one_of(8, 12)]
    weights = draw.tensor(6, sum(widths)) / 3, draw.tensor(sum(widths))
    past = draw.tensor(2, batch, 2, before, 4) if before else None
    bias = None if before else draw.one_of(None, draw.tensor(1, 2, tokens, total))
    settings = {"num_heads": 2, "unidirectional": is_causal, "qkv_hidden_sizes": widths}
    inputs = draw.tensor(batch, tokens, 6), *weights, draw.one_of(*masks), past, bias
    return microsoft("Attention", *inputs, outputs=2 if before else 1, **settings)


def quantised_attention(draw):
    x, weights = draw.tensor(2, 3, 8, dtype=np.uint8), draw.tensor(8, 24, dtype=np.int8)
    scales = floats(0.1), draw.one_of(floats(0.05), abs(draw.tensor(24)) / 20)
    inputs = x, weights, draw.tensor(24), *scales, np.int32([3, 2]), np.uint8(4)
    return microsoft("QAttention", *inputs, num_heads=2)


def embed_layer_normalization(draw):
    words, segments, mask = (draw.indices(0, high, 2, 5).astype(np.int32) for high in (9, 1, 1))
    has_segments = draw.flag()
    tables = draw.tensor(10, 8), draw.tensor(7, 8), draw.tensor(2, 8) if has_segments else None
    positions = draw.one_of(None, draw.indices(0, 6, draw.one_of(1, 2), 5).astype(np.int32))
    inputs = words, segments if has_segments else None, *tables, *draw.tensor(2, 8)
    return microsoft(
        "EmbedLayerNormalization", *inputs, draw.one_of(None, mask), positions, outputs=3
    )


def svm_settings(draw, count):
    kernel = draw.one_of("LINEAR", "POLY", "RBF", "SIGMOID")
    settings = {"kernel_type": kernel, "kernel_params": [0.2, 0.5, draw.one_of(2.0, 3.0, 4.0)]}
    return settings | {"domain": ML, "support_vectors": draw.tensor(count * 4).tolist()}


def svm_regressor(draw):
    settings = (
        svm_settings(draw, 6) | {"n_supports": 6}
        if draw.flag()
        else {"domain": ML, "kernel_type": "LINEAR"}
    )
    coefficients = draw.tensor(settings.get("n_supports", 4)).tolist()
    settings |= {"coefficients": coefficients, "rho": [0.3], "one_class": draw.flag()}
    return "SVMRegressor", [draw.tensor(9, 4)], settings


def svm_classifier(draw):
    classes = draw.one_of(2, 2, 3, 5)
    counts, pairs = draw.integers(1, 3, classes), classes * (classes - 1) // 2
    settings = svm_settings(draw, sum(counts)) | {"vectors_per_class": counts, "outputs": 2}
    settings |= {"coefficients": draw.tensor((classes - 1) * sum(counts)).tolist()}
    settings |= {"rho": draw.tensor(pairs).tolist()}
    settings |= draw.one_of(
        {"classlabels_ints": [*range(3, 3 + classes)]},
        {"classlabels_strings": [*"vwxyz"][:classes]},
    )
    if draw.flag():
        settings |= {"prob_a": draw.tensor(pairs).tolist(), "prob_b": draw.tensor(pairs).tolist()}
    return "SVMClassifier", [draw.tensor(30, 4)], settings


def feature_vectorizer(draw):
    inputs = [draw.tensor(3, draw.integer(1, 4)) for _ in range(3)]
    return "FeatureVectorizer", inputs, {"domain": ML, "inputdimensions": draw.integers(1, 4, 3)}


def max_roi_pool(draw):
    corners = np.sort(draw.indices(-2, 20, 4, 2, 2), 1).reshape(4, 4)
    regions = floats(np.hstack([draw.indices(0, 1, 4, 1), corners]))
    settings = {"pooled_shape": draw.integers(1, 3, 2), "spatial_scale": draw.one_of(1.0, 0.5)}
    return "MaxRoiPool", [draw.tensor(2, 3, 9, 11), regions], settings


def early_experiment(draw):
    operator, settings = draw.one_of(
        ("Affine", {"alpha": 2.0, "beta": 0.5}),
        ("Crop", {"border": [1, 2, 0, 1], "scale": draw.one_of(None, [2, 3])}),
        ("ImageScaler", {"scale": 0.5, "bias": [1.0, 2.0, 3.0]}),
        ("ParametricSoftplus", {"alpha": 2.0, "beta": 0.5}),
        ("ScaledTanh", {"alpha": 2.0, "beta": 0.5}),
        (
            "MeanVarianceNormalization",
            {"across_channels": draw.flag(), "normalize_variance": draw.flag()},
        ),
    )
    return operator, [draw.tensor(1, 3, 6, 5)], {"opset": 8, **settings}


def log_cum_sum_exp(draw):
    x = draw.tensor(3, draw.integer(1, 70), 2) * floats(draw.one_of(1, 300))
    return "LogCumSumExp", [x], {"opset": 29, "axis": draw.axis(3)}


def scatter_mean(draw):
    dtype = draw.one_of(np.float32, np.int32, np.int64, np.uint8)
    inputs = (
        draw.tensor(4, 3, dtype=dtype),
        draw.indices(-4, 3, 9, 3),
        draw.tensor(9, 3, dtype=dtype),
    )
    return "ScatterElements", inputs, {"opset": 29, "reduction": "mean"}


def linear_attention(draw):
    rule = draw.one_of("linear", "gated", "delta", "gated_delta")
    tokens, heads = draw.integer(1, 40), draw.one_of(1, 2)
    q, k, v = (draw.tensor(2, tokens, width) / 3 for width in (8, 4 * heads, 3 * heads))
    decay = -abs(draw.tensor(2, tokens, heads * draw.one_of(1, 4))) if "gated" in rule else None
    beta = abs(draw.tensor(2, tokens, heads)) / 3 if "delta" in rule else None
    settings = {"q_num_heads": 2, "kv_num_heads": heads, "update_rule": rule, "opset": 29}
    inputs = q, k, v, draw.one_of(None, draw.tensor(2, heads, 4, 3)), decay, beta
    return "LinearAttention", inputs, {"outputs": 3, **settings}


def packed_blocks(draw):
    name, size = draw.one_of(
        ("q4_0", 18),
        ("q4_1", 20),
        ("q5_0", 22),
        ("q5_1", 24),
        ("q8_0", 34),
        ("q8_1", 36),
        ("iq4_nl", 18),
        ("mxfp4", 17),
    )
    blocks = draw.indices(0, 255, 6, size).astype(np.uint8)
    blocks[:, :4] = draw.tensor(6, 2, dtype=np.float16).view(np.uint8)
    if name == "mxfp4":
        blocks[:, 0] = draw.indices(120, 130, 6)
    return (
        "DequantizePacked",
        [blocks.ravel()],
        {"opset": 29, "format": f"gguf:{name}", "shape": [3, 64]},
    )


def pack(draw):
    radix, size = draw.one_of((3, 5), (8, 1), (5, 3), (200, 8))
    codes = draw.indices(0, radix - 1, 3, draw.integer(1, 30)).astype(np.uint8)
    settings = {"radix": radix, "group_size": size, "output_type": draw.one_of(2, 12)}
    return "Pack", [codes], {"opset": 29, "axis": draw.axis(2), **settings}


def tf_idf(draw):
    pool = [*range(4), 0, 1, 2, 2, 3, 0, 0, 1, 2, 3, 3, 3]
    settings = {"pool_int64s": pool, "ngram_counts": [0, 4, 10], "ngram_indexes": [*range(9)]}
    shortest = draw.integer(1, 3)
    settings |= {"min_gram_length": shortest, "max_gram_length": draw.integer(shortest, 3)}
    settings |= {"max_skip_count": draw.integer(0, 3), "mode": draw.one_of("TF", "IDF", "TFIDF")}
    weights = draw.one_of(None, draw.tensor(9).tolist())
    return "TfIdfVectorizer", [ints(draw.indices(0, 4, 3, 25))], {"weights": weights, **settings}


CONTRIB_CASES = [
    fused_matmul,
    fused_gemm,
    fused_conv,
    cdist,
    attention,
    quantised_attention,
    embed_layer_normalization,
    svm_regressor,
    svm_classifier,
    feature_vectorizer,
    max_roi_pool,
    early_experiment,
    log_cum_sum_exp,
    scatter_mean,
    linear_attention,
    packed_blocks,
    pack,
    tf_idf,
]
