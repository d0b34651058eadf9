"""An output is what the model declares: strings, a ZipMap's dicts, and its own element type."""

import numpy as np
import pytest

import onnx
import tenon
from onnx import numpy_helper
from text_models import CLASSIFIER, linear_classifier, parsed, saved

X = np.eye(3, dtype=np.float32)
TREE = """nodes_treeids = [0, 0, 0], nodes_nodeids = [0, 1, 2], nodes_featureids = [0, 0, 0],
    nodes_modes = ["BRANCH_LEQ", "LEAF", "LEAF"], nodes_values = [0.5, 0., 0.],
    nodes_truenodeids = [1, 0, 0], nodes_falsenodeids = [2, 0, 0]"""
ENCODER = "ai.onnx.ml.LabelEncoder"
# What may follow `label`, which is "3", "1", "2", and `best`, which is 0, 1, 2; and the result.
FOLLOWERS = {
    "a = Identity(label) y = Cast <to = 8> (a)": ["3", "1", "2"],
    "y = Unsqueeze(label, one)": [["3"], ["1"], ["2"]],
    "a = ai.onnx.ml.ArrayFeatureExtractor(names, best) y = Reshape(a, all)": ["é", "", "é"],
    "y = Gather(names, best)": ["é", "", "é"],
    "y = Identity(names)": ["é", "", "é"],
    'k = Constant <value_strings = ["a", "1"]> () y = Concat <axis = 0> (k, label)': list("a1312"),
    'k = Constant <value_string = "1"> () y = Equal(label, k)': [False, True, False],
    "c = Equal(best, one) y = Where(c, names, label)": ["3", "", "2"],
    f"""other, q = {linear_classifier('"2", "b", "3"')} (x)
        y = Concat <axis = 0> (label, other)""": list("3122b3"),
    f"""y = {ENCODER} <keys_int64s = [2, 0],
        values_strings = ["c", "a"]> (best)""": ["a", "_Unused", "c"],
    f'y = {ENCODER} <classes_strings = ["a", "b"], default_string = "?"> (best)': ["a", "b", "?"],
    f"""y = {ENCODER} <keys_strings = ["2", "9", "3"],
        values_int64s = [20, 90, 30]> (label)""": [30, -1, 20],
    f"""y = ai.onnx.ml.TreeEnsembleClassifier <{TREE}, classlabels_strings = ["no", "yes"],
        class_treeids = [0, 0], class_nodeids = [1, 2], class_ids = [0, 0],
        class_weights = [0.1, 0.9]> (x)""": ["yes", "no", "no"],
    """m = ReduceMax <keepdims = 0> (x) c = Cast <to = 9> (m)
       y = If(c) <then_branch = t () => (string[?] a) { a = Identity(names) },
                  else_branch = e () => (string[?] b) { b = Identity(label) }>""": ["é", "", "é"],
}


def after_a_classifier(nodes, output="y"):
    return f"""(float[n, 3] x) => ({output})
        <string[3] names = {{"é", "", "é"}}, int64[1] one = {{1}}, int64[1] all = {{-1}}> {{
        label, p = {linear_classifier()} (x)
        best = ArgMax <axis = 1, keepdims = 0> (p)
        {nodes} }}"""


def test_labels_are_strings_and_an_engine_gives_a_zip_maps_scores(device):
    engine = tenon.Engine(parsed(CLASSIFIER), device=device)
    assert [port.dtype for port in engine.outputs] == [object, np.float32]
    assert engine.classes == {"label": ["3", "1", "2"], "scores": ["3", "1", "2"]}
    for runner in (engine, engine.context()):
        out = runner.run({"x": X[::-1]})
        assert (out["label"].dtype, out["label"].tolist()) == (object, ["2", "1", "3"])
        np.testing.assert_array_equal(out["scores"], X[::-1])
    assert engine.run({"x": X[:0]})["label"].shape == (0,)


@pytest.mark.parametrize("nodes", FOLLOWERS, ids=range(len(FOLLOWERS)))
def test_strings_pass_through_what_follows_a_classifier(nodes):
    y = tenon.Engine(parsed(after_a_classifier(nodes))).run({"x": X})["y"]
    assert y.tolist() == FOLLOWERS[nodes]


@pytest.mark.parametrize(
    ("nodes", "output", "message"),
    [
        ("y = Neg(label)", "y", r"unsupported type string .*Neg"),
        ("y = Concat <axis = 0> (label, best)", "y", "mixes strings and numbers"),
        ("y = Identity(label)", "int64[n] y", "declared as int64, but its nodes give strings"),
        ("y = Identity(best)", "string[n] y", "declared as string, but its nodes give numbers"),
        ("y = Identity(p)", "double[n, 3] y", "declared as float64, but its nodes give float32"),
        ("y = Identity(p)", "seq(float) y", "declared as sequence, but its nodes give numbers"),
        ("y = ai.onnx.ml.ZipMap <classlabels_int64s = [1, 2]> (p)", "y", "it has 2 classes"),
        ("y = NonZero(p)", "int32[2, ?] y", "declared as int32, but its nodes give int64"),
    ],
)
def test_what_cannot_be_given_as_declared_is_refused(tmp_path, nodes, output, message):
    path = saved(tmp_path, after_a_classifier(nodes, output))
    with pytest.raises(tenon.Error, match=message):
        tenon.Engine(path).run({"x": X})
    assert tenon.validate(path)


def test_a_tree_regressor_that_is_declared_float64_is_never_narrowed():
    text = f"""(double[n, 1] x) => (double[n, 1] y) {{
        y = ai.onnx.ml.TreeEnsembleRegressor <{TREE}, n_targets = 1, base_values = [1024.],
            target_treeids = [0, 0], target_nodeids = [1, 2], target_ids = [0, 0],
            target_weights = [1e-6, 1.]> (x) }}"""
    y = tenon.Engine(parsed(text)).run({"x": np.zeros((1, 1))})["y"]
    assert (y.dtype, y.item()) == (np.float64, 1024 + float(np.float32(1e-6)))


@pytest.mark.parametrize("keys", [["3", "1", "2"], [30, -1, 2]])
def test_a_session_gives_a_zip_map_as_dicts(keys):
    kind, attribute = ("string", "strings") if isinstance(keys[0], str) else ("int64", "int64s")
    listed = str(keys).replace("'", '"')
    nodes = f"z = ai.onnx.ml.ZipMap <classlabels_{attribute} = {listed}> (p) y = Identity(z)"
    outputs = f"string[n] label, seq(map({kind}, float)) y"
    session = tenon.InferenceSession(parsed(after_a_classifier(nodes, outputs)))
    types = [port.type for port in session.get_outputs()]
    assert types == ["tensor(string)", f"seq(map({kind},tensor(float)))"]
    label, y = session.run(None, {"x": np.float32([[0.5, 2, 1]])})
    assert (label.tolist(), y) == (["1"], [dict(zip(keys, [0.5, 2, 1], strict=True))])


def test_the_command_tests_strings(command, tmp_path):
    saved(tmp_path, after_a_classifier("y = Identity(label)"))
    (data := tmp_path / "test_data_set_0").mkdir()
    onnx.save_tensor(numpy_helper.from_array(X), data / "input_0.pb")
    onnx.save_tensor(numpy_helper.from_array(np.array(list("312"), object)), data / "output_0.pb")
    assert "1 passed" in command("test", ".").stdout
    onnx.save_tensor(numpy_helper.from_array(np.array(list("310"), object)), data / "output_0.pb")
    assert 'at [2] it is "2", but "0" is expected' in command("test", ".", status=1).stdout
