"""The shaders keep the rule of tests/rounding. WGSL promises nothing about NaN, infinity and
subnormal numbers."""

import numpy as np
import pytest

from bounded import assert_keeps_the_rule
from hard_cases import CASES, SEEDS, build


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", CASES)
def test_each_finite_element_is_within_its_bound(webgpu, name, seed):
    model, x, y = build(name, seed, is_finite=True)
    (results,) = webgpu.run(model.SerializeToString(), {"x": x})
    is_subnormal = (y.plain != 0) & (abs(y.plain) < np.finfo(np.float32).tiny)
    assert_keeps_the_rule(
        np.where(np.isfinite(y.plain) & ~is_subnormal, results[y.name], y.plain), y
    )
