"""Headers of models that draw random numbers, and of support vector machines."""

import numpy as np
import pytest

import tenon
from harness import Program, RunError, generate, packed
from oracles import Draw, single_node
from random_contrib import svm_classifier, svm_regressor
from text_models import saved

NOISY = """(float[n, 3] x) => (float[n, 3] y, float[n, 3] u) {
    noise = RandomNormalLike(x) t = Tanh(x) y = Add(t, noise) u = RandomUniformLike(x) }"""


def test_a_sample_draws_what_its_row_does_in_an_engine(tmp_path):
    model = saved(tmp_path, NOISY)
    generate(model, tmp_path, "Net", "--verify")
    entries = ["one<Net<float>>", "batch<Net<float>>", "one<Net<double>>"]
    program = Program(tmp_path, [*entries, "half<Net<float>>"])
    x = np.float32(np.random.default_rng(0).normal(size=(50, 3)))
    engine = tenon.Engine(model, seed=77)
    for run in range(2):
        expected = packed(engine.run({"x": x}).values())
        inputs = np.hstack([x, [[77, run, sample] for sample in range(50)]])
        for entry in entries:
            result = program(entry, inputs[::-1])[::-1]
            np.testing.assert_allclose(result[:, :3], expected[:, :3], 1e-5, 1e-5)
            np.testing.assert_array_equal(result[:, 3:], expected[:, 3:])
    for entry, sample in (("one<Net<float>>", 2**24 + 1), ("half<Net<float>>", 1)):
        try:
            assert np.isnan(program(entry, [[0, 0, 0, 77, 0, sample]])).all()
        except RunError as error:
            assert "integer" in str(error)


def test_a_draw_that_the_whole_batch_shares_is_refused(tmp_path):
    text = "(float[n, 3] x) => (float[n, 3] y) { z = RandomNormal <shape = [3]> () y = Add(x, z) }"
    with pytest.raises(tenon.UnsupportedError, match="batch as their first axis"):
        tenon.compile(saved(tmp_path, text), tmp_path / "out", target="cpp")


@pytest.mark.parametrize("case", [svm_classifier, svm_regressor])
@pytest.mark.parametrize("seed", range(8))
def test_support_vector_machines_compile(tmp_path, case, seed):
    operator, inputs, settings = case(Draw(seed))
    model, _ = single_node(operator, inputs, **settings)
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "n"
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    made = tenon.compile(tmp_path / "model.onnx", tmp_path / "out", target="cpp", verify=seed == 0)
    assert made.inputs == 4
