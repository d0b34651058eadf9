"""The operators of quantised models against ONNX Runtime, and what is refused."""

import numpy as np
import pytest

import tenon
from oracles import DEVICE, Draw, by_onnxruntime, by_reference
from random_quantised import OPERATOR_CASES, codes, contributed, dequantised_weights, scales


def nearest_by_onnxruntime(model, feeds, first_result):
    """A state that lies on a tie may round either way. Inputs a few roundings off show both."""
    nudged = ({name: x * factor for name, x in feeds.items()} for factor in (1, 1.000001, 0.999999))
    answers = (by_onnxruntime(model, each) for each in nudged)
    return min(answers, key=lambda answer: np.abs(answer[0] - first_result).max())


@pytest.mark.seeds(30)
@pytest.mark.parametrize("case", OPERATOR_CASES)
def test_an_operator_agrees_with_onnxruntime(case, draw):
    model, feeds = case(draw)
    expected = (by_reference if case is dequantised_weights else by_onnxruntime)(model, feeds)
    for device in (DEVICE, "reference"):
        results = tenon.Engine(model.SerializeToString(), device=device).run(feeds).values()
        if case.__name__ == "dynamic_lstm":
            expected = nearest_by_onnxruntime(model, feeds, next(iter(results)))
        for result, wanted in zip(results, expected, strict=True):
            assert (result.dtype, result.shape) == (wanted.dtype, wanted.shape)
            step = 1 if result.itemsize == 1 else 1e-4
            np.testing.assert_allclose(result.astype(float), wanted.astype(float), 1e-5, step)


def four_bit_product(x, **changes):
    draw = Draw(0)
    stored = {"B": codes(draw, np.uint8, 64, 4, 16), "scales": scales(draw, 64, 4), "zeros": None}
    stored |= {name: changes.pop(name) for name in stored.keys() & changes.keys()}
    model, _ = contributed(
        "MatMulNBits", [x, *stored.values()], **{"K": 128, "N": 64, "block_size": 32} | changes
    )
    return model.SerializeToString()


def run(model, x, **options):
    return tenon.Engine(model, **options).run({"x0": x})["y0"]


def test_activations_are_rounded_only_if_the_model_allows_it():
    x = Draw(1).tensor(5, 128)
    x[4, 9] = np.nan
    exact = run(four_bit_product(x), x, device="reference")
    for isa in tenon.available_isas():
        np.testing.assert_allclose(run(four_bit_product(x), x, isa=isa), exact, 0, 1e-5)
        rounded = run(four_bit_product(x, accuracy_level=4), x, isa=isa)
        np.testing.assert_allclose(rounded, exact, 0, 0.05)


def test_a_rows_bits_do_not_depend_on_the_others():
    x = Draw(1).tensor(9, 128)
    for level in (0, 4):
        whole, one = (run(four_bit_product(a, accuracy_level=level), a) for a in (x, x[4:5]))
        np.testing.assert_array_equal(one, whole[4:5])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"N": 65}, "input scales has the shape .* need 260 elements"),
        ({"K": 2**40}, "K cannot be"),
        ({"block_size": 24}, "power of 2"),
        ({"bits": 3}, "bits is 3"),
        ({"bits": 8}, "input B has the shape"),
        ({"B": np.zeros((64, 4, 16), np.int8)}, "holds int8"),
        ({"zeros": np.zeros(127, np.uint8)}, "input zero_points has the shape"),
        ({"weight_prepacked": 1}, "weight_prepacked"),
    ],
)
def test_attributes_that_disagree_with_the_stored_bytes_are_refused(changes, message):
    with pytest.raises(tenon.Error, match=f"MatMulNBits.*{message}"):
        tenon.Engine(four_bit_product(np.zeros((1, 128), np.float32), **changes))
