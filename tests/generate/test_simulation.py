"""The reaction-diffusion example, against the same solver with the exact source term."""

import shutil

import numpy as np
import pytest

from harness import check


def test_the_picture_is_that_of_the_exact_equations(tmp_path):
    if not shutil.which("tenon-reaction-diffusion"):
        pytest.skip("this build has no Kokkos")
    size, steps = 48, 300
    check(["tenon-reaction-diffusion", tmp_path / "picture.ppm", size, steps])
    header = f"P6 {size} {size} 255\n".encode()
    data = (tmp_path / "picture.ppm").read_bytes()
    assert data.startswith(header)
    green = np.frombuffer(data[len(header) :], np.uint8).reshape(size, size, 3)[..., 1]

    rows, columns = np.indices((size, size))
    seeded = ((rows // 6) * 7 + (columns // 6) * 3) % 23 == 0
    u, v = np.where(seeded, 0.5, 1), np.where(seeded, 0.25, 0)

    def laplacian(field):
        return sum(np.roll(field, shift, axis) for shift in (1, -1) for axis in (0, 1)) - 4 * field

    for _ in range(steps):
        made = u * v * v
        u, v = (
            u + 0.16 * laplacian(u) - made + 0.035 * (1 - u),
            v + 0.08 * laplacian(v) + made - 0.095 * v,
        )
    assert green.max() > 150
    np.testing.assert_allclose(green, 255 * np.clip(v / 0.4, 0, 1), atol=5)
