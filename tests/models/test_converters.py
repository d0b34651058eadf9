"""What scikit-learn, LightGBM, XGBoost, PyTorch and ONNX Runtime's optimiser write by default."""

import numpy as np
import onnxruntime
import pytest

import tenon
import zoo

pytestmark = [pytest.mark.full, pytest.mark.filterwarnings("ignore")]

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(200, 4)).astype(np.float32)
TARGET = X[:, 0] * X[:, 1] + X[:, 2]
LABELS = np.array(["low", "middle", "high"])[np.digitize(TARGET, [-0.5, 0.5])]
WORDS = ["Rain", "sun", "wind", "Über", "cold", "the", "a", "storm-front", "42"]
TEXTS = np.array([" ".join(RANDOM.choice(WORDS, 6)) + "." for _ in X], object)


def assert_as_onnxruntime(model, feeds):
    model = model if isinstance(model, bytes) else model.SerializeToString()
    ours, theirs = (
        module.InferenceSession(model).run(None, feeds) for module in (tenon, onnxruntime)
    )
    for result, expected in zip(ours, theirs, strict=True):
        if isinstance(expected, list):
            assert result == [pytest.approx(row, abs=1e-4) for row in expected]
        elif expected.dtype.kind == "f":
            np.testing.assert_allclose(result, expected, 1e-3, 1e-4, strict=True)
        else:
            np.testing.assert_array_equal(result, expected, strict=True)


def numeric_estimators():
    from sklearn import gaussian_process, neighbors, svm
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    for kernel in ("rbf", "poly", "sigmoid", "linear"):
        yield make_pipeline(StandardScaler(), svm.SVR(kernel=kernel)), TARGET
        for labels in (LABELS, TARGET > 0):
            yield svm.SVC(kernel=kernel), labels
            yield svm.SVC(kernel=kernel, probability=True), labels
    yield from ((svm.NuSVC(), LABELS), (svm.NuSVR(), TARGET), (svm.OneClassSVM(), None))
    yield from ((svm.LinearSVC(), LABELS), (svm.LinearSVR(), TARGET))
    yield neighbors.KNeighborsRegressor(), TARGET
    yield gaussian_process.GaussianProcessRegressor(alpha=3), TARGET


def test_numeric_pipelines_run_and_become_headers(tmp_path):
    from skl2onnx import to_onnx

    for number, (estimator, target) in enumerate(numeric_estimators()):
        model = to_onnx(estimator.fit(X, target), X[:1])
        assert_as_onnxruntime(model, {"X": X + np.float32(0.1)})
        if "Neighbors" not in str(estimator):
            (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
            assert (
                tenon.compile(tmp_path / "model.onnx", tmp_path / str(number), target="cpp").inputs
                == 4
            )


def test_a_table_with_strings_and_text():
    import pandas as pd
    from skl2onnx import to_onnx
    from sklearn.compose import make_column_transformer
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

    columns = {"x": X[:, 0], "kind": RANDOM.choice(WORDS, len(X)).astype(object), "text": TEXTS}
    table = pd.DataFrame(columns).astype({"kind": object, "text": object})
    steps = make_column_transformer(
        (StandardScaler(), ["x"]),
        (OneHotEncoder(handle_unknown="ignore"), ["kind"]),
        (OrdinalEncoder(), ["kind"]),
        (TfidfVectorizer(ngram_range=(1, 2), stop_words=["the"]), "text"),
        (CountVectorizer(), "text"),
    )
    pipeline = make_pipeline(steps, RandomForestClassifier(10, random_state=0)).fit(table, LABELS)
    options = {kind: {"locale": "C.UTF-8"} for kind in (TfidfVectorizer, CountVectorizer)}
    feeds = {name: column[:, None] for name, column in columns.items()}
    assert_as_onnxruntime(to_onnx(pipeline, table[:1], options=options), feeds)


def test_a_pipeline_that_takes_a_dict():
    from skl2onnx import to_onnx
    from skl2onnx.common.data_types import DictionaryType, FloatTensorType, StringTensorType
    from sklearn.feature_extraction import DictVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    rows = [dict(zip("abcd", row, strict=True)) for row in X.tolist()]
    pipeline = make_pipeline(DictVectorizer(), LogisticRegression()).fit(rows, LABELS)
    declared = [("m", DictionaryType(StringTensorType([1]), FloatTensorType([1])))]
    assert_as_onnxruntime(to_onnx(pipeline, initial_types=declared), {"m": rows[0]})


@pytest.mark.parametrize("kind", ["Classifier", "Regressor"])
def test_boosted_trees_run_and_become_headers(kind, tmp_path):
    import lightgbm
    import onnxmltools
    import xgboost
    from onnxmltools.convert.common.data_types import FloatTensorType

    declared = [("X", FloatTensorType([None, 4]))]
    target = TARGET if kind == "Regressor" else np.digitize(TARGET, [-0.5, 0.5])
    light = getattr(lightgbm, f"LGBM{kind}")(verbose=-1).fit(X, target)
    extreme = getattr(xgboost, f"XGB{kind}")().fit(X, target)
    for model in (
        onnxmltools.convert_lightgbm(light, initial_types=declared),
        onnxmltools.convert_xgboost(extreme, initial_types=declared),
    ):
        assert_as_onnxruntime(model, {"X": X[:1] if kind == "Classifier" else X})
        (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
        assert tenon.compile(tmp_path / "model.onnx", tmp_path / "out", target="cpp").inputs == 4


@pytest.mark.parametrize("dynamo", [False, True])
def test_an_embedding_bag(tmp_path, dynamo):
    import torch

    inputs = torch.tensor([1, 2, 4, 5, 4, 3, 2, 9]), torch.tensor([0, 3, 4])
    path = tmp_path / "model.onnx"
    torch.onnx.export(
        torch.nn.EmbeddingBag(10, 3).eval(),
        inputs,
        path,
        input_names=["a", "b"],
        dynamo=dynamo,
        external_data=False,
    )
    assert_as_onnxruntime(path.read_bytes(), {"a": inputs[0].numpy(), "b": inputs[1].numpy()})


def test_a_bert_that_onnx_runtime_has_fused():
    from onnxruntime.transformers.optimizer import optimize_model

    model = optimize_model(str(zoo.minilm()), "bert", 12, 384, opt_level=0).model
    assert {"Attention", "SkipLayerNormalization"} <= {node.op_type for node in model.graph.node}
    feeds = zoo.minilm_feeds(tokens=16)
    feeds["attention_mask"][:, -3:] = 0
    assert_as_onnxruntime(model, feeds)
