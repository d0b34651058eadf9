"""Trees, linear models and feature transforms from ai.onnx.ml."""

import itertools
from collections import defaultdict

import numpy as np
import pytest

import tenon
from onnx import helper
from oracles import ML, check, declare, floats, graph_of, model_of, node

MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]


def random_trees(draw, prefix, targets, modes=MODES, weight=None):
    """Thresholds are halves, as `features` are, so that many comparisons are ties."""
    columns = defaultdict(list)

    def append(start, **values):
        for name, value in values.items():
            columns[f"{start}_{name}"].append(value)

    for tree in range(draw.integer(1, 6)):
        numbers = itertools.count(1)
        pending = [(0, 0)]
        while pending:
            number, depth = pending.pop()
            is_leaf = draw.integer(0, 5) <= depth
            yes, no = (0, 0) if is_leaf else (next(numbers), next(numbers))
            mode = "LEAF" if is_leaf else draw.one_of(*modes)
            append(
                "nodes", treeids=tree, nodeids=number, modes=mode, truenodeids=yes, falsenodeids=no
            )
            append("nodes", featureids=draw.integer(0, 3), values=draw.integer(-2, 2) / 2)
            append("nodes", missing_value_tracks_true=1 if mode == "BRANCH_NEQ" else draw.flag())
            pending += [] if is_leaf else [(no, depth + 1), (yes, depth + 1)]
            for target in range(targets if is_leaf else 0):
                score = float(draw.random.uniform(*(weight or (-1, 1))))
                append(prefix, treeids=tree, nodeids=number, ids=target, weights=score)
    return dict(columns)


def features(draw):
    x = floats(draw.indices(-3, 3, draw.one_of(1, 70), 4) / 2)
    return np.where(x == 1.5, np.float32("nan"), x)


@pytest.mark.seeds(40)
def test_tree_regressors(draw):
    targets = draw.integer(1, 3)
    attributes = {
        "aggregate_function": draw.one_of("SUM", "AVERAGE", "MIN", "MAX"),
        "base_values": draw.one_of(None, draw.tensor(targets).tolist()),
        "post_transform": draw.one_of("NONE", "LOGISTIC", "SOFTMAX") if targets > 1 else None,
    }
    trees = random_trees(draw, "target", targets)
    check(
        "TreeEnsembleRegressor",
        [features(draw)],
        domain=ML,
        n_targets=targets,
        **trees,
        **attributes,
    )


@pytest.mark.seeds(20)
def test_tree_classifiers(draw):
    attributes = {"domain": ML, "outputs": 2, "classlabels_int64s": [7, 3, 5]}
    attributes["post_transform"] = draw.one_of("NONE", "LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO")
    attributes["base_values"] = draw.one_of(None, [0.1, -0.2, 0.3])
    check(
        "TreeEnsembleClassifier", [features(draw)], **random_trees(draw, "class", 3), **attributes
    )


def test_binary_tree_classifiers_store_one_score(draw):
    attributes = {"domain": ML, "outputs": 2, "classlabels_int64s": [0, 1]}
    votes = random_trees(draw, "class", 1, weight=(0, 0.3))
    check("TreeEnsembleClassifier", [features(draw)], **votes, **attributes)
    margins = random_trees(draw, "class", 1) | {"base_values": draw.one_of(None, [0.2])}
    check(
        "TreeEnsembleClassifier",
        [features(draw)],
        post_transform="LOGISTIC",
        **margins,
        **attributes,
    )


def test_linear_models(draw):
    x = draw.tensor(5, 4, dtype=draw.one_of(np.float32, np.int64))
    model = {
        "coefficients": draw.tensor(12).tolist(),
        "intercepts": draw.tensor(3).tolist(),
        "domain": ML,
    }
    check("LinearRegressor", [x.astype(np.float32)], targets=3, **model)
    transform = draw.one_of("NONE", "LOGISTIC", "SOFTMAX")
    check(
        "LinearClassifier",
        [x],
        outputs=2,
        classlabels_ints=[4, 2, 9],
        post_transform=transform,
        **model,
    )


def test_feature_transforms(draw):
    x, count = draw.tensor(5, 4), draw.one_of(1, 4)
    offset, scale = draw.tensor(2, count).tolist()
    check("Scaler", [x], domain=ML, offset=offset, scale=scale)
    check("Normalizer", [x.round()], domain=ML, norm=draw.one_of("MAX", "L1", "L2"))
    check("Binarizer", [x], domain=ML, threshold=0.3)
    check(
        "Imputer",
        [features(draw)],
        domain=ML,
        imputed_value_floats=scale,
        replaced_value_float=np.nan,
    )
    check("ArrayFeatureExtractor", [x, draw.indices(0, 3, 3)], domain=ML)
    codes = draw.indices(0, 4, 5, 1)
    check("OneHotEncoder", [codes], domain=ML, cats_int64s=[3, 0, 1])
    check(
        "LabelEncoder",
        [codes],
        domain=ML,
        keys_int64s=[3, 0],
        values_floats=[0.5, 2.0],
        default_float=9.0,
    )


def test_a_classifier_with_string_labels_and_a_zip_map_gives_tensors():
    labels = {"domain": ML, "classlabels_strings": ["no", "yes"]}
    weights = {"coefficients": [1.0, 0.0, 0.0, 1.0], "intercepts": [0.0, 0.0]}
    nodes = [
        node("LinearClassifier", "x", "best,scores", post_transform="SOFTMAX", **weights, **labels),
        node("Identity", "best", "label"),
        node("ZipMap", "scores", "probabilities", **labels),
        node("ArgMax", "scores", "position", axis=1),
        node("ArrayFeatureExtractor", "classes,position", "picked", domain=ML),
    ]
    maps = helper.make_sequence_type_proto(
        helper.make_map_type_proto(8, helper.make_tensor_type_proto(1, []))
    )
    outputs = [
        helper.make_tensor_value_info("label", 8, [None]),
        helper.make_value_info("probabilities", maps),
        "picked",
    ]
    x = np.log(floats([[1, 3], [4, 1]]))
    graph = graph_of(
        nodes, [declare("x", x)], outputs, {"classes": np.array(["no", "yes"], object)}
    )
    results = tenon.Engine(model_of(graph).SerializeToString()).run({"x": x})
    np.testing.assert_allclose(results["probabilities"], [[0.25, 0.75], [0.8, 0.2]], rtol=1e-6)
    np.testing.assert_array_equal(results["label"], ["yes", "no"])
    np.testing.assert_array_equal(results["picked"], [["yes", "no"]])
