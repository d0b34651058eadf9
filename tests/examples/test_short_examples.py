"""The demo and the two minimal programs."""

import re
import subprocess
import sys

import pytest


@pytest.mark.parametrize("line", [["tenon-minimal"], [sys.executable, "examples/minimal/main.py"]])
def test_the_minimal_programs_print_wet_bulb_temperatures(root, line):
    # The psychrometer equation gives 13.84 and 18.40.
    assert subprocess.check_output(line, cwd=root, text=True) == "13.8 18.4\n"


def test_the_demo_prints_a_small_error_and_a_speed(command, root):
    text = command(root / "examples/surrogate/model.onnx", program="tenon-demo").stdout
    assert float(re.search(r"([\d.]+) K at most", text)[1]) < 0.05
    assert "ns a sample" in text
