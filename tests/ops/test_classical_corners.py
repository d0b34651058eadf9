"""ai.onnx.ml at NaN, infinities and the ends of its types."""

import numpy as np
import pytest

import tenon
from oracles import ML, floats, run

NOWHERE = [np.nan, np.inf, -np.inf, 1e30]


def test_what_is_no_integer_is_in_no_category():
    categories = [0, 1, 2**63 - 1, -(2**63)]
    (y,) = run("OneHotEncoder", [floats([*NOWHERE, 1.5])], domain=ML, cats_int64s=categories)
    assert y.tolist() == [[0, 0, 0, 0]] * 4 + [[0, 1, 0, 0]]
    with pytest.raises(tenon.InputError):
        run("OneHotEncoder", [floats([np.nan])], domain=ML, cats_int64s=[0], zeros=0)


def test_a_missing_value_that_int32_cannot_hold_matches_nothing():
    settings = {"replaced_value_int64": 2**32, "imputed_value_int64s": [7]}
    assert run("Imputer", [np.int32([[0, 1]])], domain=ML, **settings)[0].tolist() == [[0, 1]]


def test_an_imputer_never_widens_its_input():
    with pytest.raises(tenon.InvalidModelError):
        run("Imputer", [floats([[0]])], domain=ML, imputed_value_floats=[1.0, 2.0])


def scores(x, transform):
    count = len(x)
    weights = {"targets": count, "coefficients": np.eye(count).ravel().tolist()}
    (y,) = run("LinearRegressor", [floats([x])], domain=ML, post_transform=transform, **weights)
    return y[0]


def test_a_zero_score_takes_no_part_in_softmax_zero_even_as_the_largest():
    share = 1 / (1 + np.exp(-1))
    np.testing.assert_allclose(scores([0, -200, -201], "SOFTMAX_ZERO"), [0, share, 1 - share], 1e-6)


def test_probit_is_within_its_stated_error_far_into_the_tail():
    exact = {1e-20: -9.26234, 1e-5: -4.26489, 0.1: -1.28155, 0.5: 0, 0.99: 2.32635}
    np.testing.assert_allclose(scores(list(exact), "PROBIT"), list(exact.values()), 2.5e-3)
