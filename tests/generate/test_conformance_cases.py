"""Each node case of the onnx package is refused, or compiles and passes its self-check."""

import subprocess

import pytest

import onnx
from onnx import numpy_helper
from ops.conformance import case_folders


def with_stored_inputs(folder):
    """Every input but the first becomes a stored tensor. None if one is no tensor."""
    model = onnx.load(folder / "model.onnx")
    inputs = model.graph.input
    if not all(value.type.HasField("tensor_type") for value in inputs):
        return None
    for position in range(1, len(inputs)):
        tensor = onnx.load_tensor(folder / "test_data_set_0" / f"input_{position}.pb")
        values = numpy_helper.to_array(tensor)
        model.graph.initializer.append(numpy_helper.from_array(values, inputs[position].name))
    del inputs[1:]
    return model


@pytest.mark.full
def test_no_case_compiles_to_a_program_that_differs(tmp_path):
    accepted, faults = 0, {}
    for folder in case_folders():
        if not (model := with_stored_inputs(folder)):
            continue
        onnx.save(model, tmp_path / "model.onnx")
        line = ["tenon", "compile", tmp_path / "model.onnx", "--analyze-workspace"]
        done = subprocess.run(line, capture_output=True, text=True)
        accepted += done.returncode == 0
        if done.returncode != 0 and "cannot be compiled to a header" not in done.stderr:
            faults[folder.name] = (done.returncode, done.stderr)
    assert faults == {}
    assert accepted > 1200
