"""Checks a float64 model's derivatives against differences of the model itself."""

import numpy as np

import tenon

STEP = 1e-6


def directions(arrays, seed):
    random = np.random.default_rng(seed)
    floats = {name: x for name, x in arrays.items() if x.dtype == np.float64}
    return {name: np.asarray(random.standard_normal(x.shape)) for name, x in floats.items()}


def prefixed(prefix, arrays):
    return {prefix + name: x for name, x in arrays.items()}


def differences(engine, feeds, moves):
    """Along `moves`, which may name weights that `feeds` give."""
    above, below = (
        engine.run(feeds | {name: np.asarray(feeds[name] + step * x) for name, x in moves.items()})
        for step in (STEP, -STEP)
    )
    return {name: (above[name] - below[name]) / (2 * STEP) for name in directions(above, 0)}


def assert_near(result, expected, name):
    scale = 1 + np.abs(expected).max(initial=0)
    np.testing.assert_allclose(result, expected, 1e-5, 1e-6 * scale, err_msg=name, strict=True)


def dot(a, b, prefix):
    return sum(np.sum(a[name] * b[prefix + name]) for name in a)


def check_slopes(model, feeds, device="cpu", names=None, stored=None, twice=True):
    """The tangent against differences, the adjoint against the tangent, and the same for the
    derivatives of the adjoint. `stored` has the values of any weights among `names`."""
    moves = directions({name: (feeds | (stored or {}))[name] for name in names or feeds}, 1)
    listed = ",".join(moves)

    def run(steps, given):
        return tenon.Engine(model, device=device, derive=[f"{x}:{listed}" for x in steps]).run(
            given
        )

    def check_after(steps, given):
        values = given | (stored or {})
        plain = tenon.Engine(
            model, device=device, derive=[f"{x}:{listed}" for x in steps or ["tangent"]]
        )
        more = {} if steps else prefixed("fwd_", moves)
        forward = run([*steps, "tangent"], given | prefixed("fwd_", moves))
        for name, expected in differences(plain, values | more, moves).items():
            if steps or not name.startswith("fwd_"):
                assert_near(forward[f"fwd_{name}"], expected, name)
        return forward

    forward = check_after([], feeds)
    seeds = directions({name: y for name, y in forward.items() if not name.startswith("fwd_")}, 2)
    seeded = feeds | prefixed("adj_", seeds)
    reverse = run(["adjoint"], seeded)
    size = sum(np.abs(seeds[name] * forward[f"fwd_{name}"]).sum() for name in seeds)
    assert abs(dot(seeds, forward, "fwd_") - dot(moves, reverse, "adj_")) <= 1e-11 * (1 + size)
    for name in seeds:
        np.testing.assert_allclose(reverse[name], forward[name], 1e-11, 1e-11)
    if twice:
        check_after(["adjoint"], seeded)
