"""The learned potential has the forces of the one that it imitates, and they conserve energy."""

import re
import xml.dom.minidom

import numpy as np

import tenon

MODEL = "examples/molecular_dynamics/model.onnx"


def test_the_total_energy_is_conserved(command, root, tmp_path):
    text = command(root / MODEL, "energy.svg", 500, program="tenon-molecular-dynamics").stdout
    kinetic, total = map(float, re.findall(r"by (\d+\.\d+)", text))
    assert kinetic > 0.5 and total < 0.002
    assert (
        len(xml.dom.minidom.parse(str(tmp_path / "energy.svg")).getElementsByTagName("polyline"))
        == 3
    )


def test_the_force_is_that_of_lennard_jones(root):
    r = np.linspace(0.95, 2.4, 30, dtype=np.float32)
    atom = np.zeros(len(r), np.int64)
    feeds = {"positions": np.zeros((1, 3), "f"), "first": atom, "second": atom}
    engine = tenon.Engine(root / MODEL, derive=["gradient:shifts"])
    slopes = engine.run(feeds | {"shifts": r[:, None] * np.float32([1, 0, 0])})["grad_shifts"][:, 0]
    expected = 24 * (r**-7 - 2 * r**-13) - 24 * (2.5**-7 - 2 * 2.5**-13)
    np.testing.assert_allclose(slopes, expected, 0.02, 0.1)
