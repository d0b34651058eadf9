"""Prints the fitted coefficients in include/tenon/embed/elementary.inc. It needs mpmath."""

import math
from collections.abc import Callable

import mpmath
import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


def fit(points: Array, values: Array, top: int, bottom: int) -> tuple[Array, Array, float]:
    """Fits P/Q, with P(0) = Q(0) = 1, by Lawson's reweighting."""
    scale = np.abs(points).max()
    powers = np.vander(points / scale, max(top, bottom) + 1, increasing=True)
    system = np.hstack([powers[:, 1 : top + 1], -values[:, None] * powers[:, 1 : bottom + 1]])
    weights, denominator = np.ones_like(points), np.ones_like(points)
    for _ in range(400):
        rows = np.sqrt(weights) / (values * denominator)
        solution = np.linalg.lstsq(system * rows[:, None], (values - 1) * rows, rcond=None)[0]
        p, q = np.append(1, solution[:top]), np.append(1, solution[top:])
        denominator = powers[:, : bottom + 1] @ q
        error = np.abs(powers[:, : top + 1] @ p / denominator / values - 1)
        weights = weights * error / (weights * error).sum() + 1e-15
    return p / scale ** np.arange(top + 1), q / scale ** np.arange(bottom + 1), float(error.max())


def show(name: str, coefficients: Array) -> None:
    print(f"  {name}:", ", ".join(f"{np.float32(c):.9g}" for c in coefficients))


def fit_odd(function: Callable[[float], float], slope: float, end: float, degree: int) -> None:
    x = np.linspace(1e-4, end, 4000)
    p, q, error = fit(x * x, np.vectorize(function)(x) / (slope * x), degree, degree)
    print(f"{function.__name__}(x) = x (K + R / Q)(x^2) on [0, {end}], relative error {error:.1e}")
    # Dividing out the leading terms saves two multiplications.
    p, q = slope * p / q[-1], q / q[-1]
    show("K", p[-1:])
    show("R", (p - p[-1] * q)[:-1])
    show("Q", q)


def fit_double_erf() -> None:
    mpmath.mp.dps = 50

    def near(z: float) -> float:
        return mpmath.erf(mpmath.sqrt(z)) / mpmath.sqrt(z) - 1  # type: ignore[no-any-return]

    def far(t: float) -> float:
        x = 2.5 * (1 + t) / (1 - t)
        return mpmath.erfc(x) * mpmath.exp(x * x)  # type: ignore[no-any-return]

    for formula, function, ends, terms in (
        ("x + x P(x^2) up to 1", near, [0, 1], 12),
        ("1 - exp(-x^2) P((x - 2.5) / (x + 2.5)) from 1 to 6", far, [-3 / 7, 7 / 17], 15),
    ):
        highest_first, error = mpmath.chebyfit(function, ends, terms, error=True)
        print(f"erf(x) = {formula}, error {float(error):.1e}")
        print("  P:", ", ".join(repr(float(c)) for c in reversed(highest_first)))


def main() -> None:
    r = np.linspace(-0.3467, 0.3467, 4000)
    p, _, error = fit(r, np.expm1(r) / r, 5, 0)
    print(f"expm1(r) = r P(r) for |r| <= ln(2) / 2, relative error {error:.1e}")
    show("P", p)
    fit_odd(math.tanh, 1, 9, 4)
    fit_odd(math.erf, 2 / math.sqrt(math.pi), 3.9, 5)
    fit_double_erf()


if __name__ == "__main__":
    main()
