"""Runs the node cases of the onnx package through an Engine."""

import functools
import tempfile
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
from onnx.backend.test.case.node import collect_testcases

import onnx
import tenon
from onnx import numpy_helper

SCRATCH = tempfile.TemporaryDirectory(prefix="tenon-cases-")
FOLDER = Path(SCRATCH.name)
"""Where `case_folders` writes."""

MISTAKEN = "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"
"""It counts the overhang of `ceil_mode` as padding, against the specification."""


RANDOM = frozenset({"Bernoulli", "RandomUniformLike"})
"""Their cases expect NumPy's own draws."""

PLAIN_TYPES = {*range(1, 14), onnx.TensorProto.BFLOAT16} - {onnx.TensorProto.STRING}

OTHER_VALUES = {}
"""The inputs and outputs that are no tensors, by their folder and file."""


class Outcome(NamedTuple):
    name: str
    operators: frozenset
    verdict: str
    """"passed", "wrong", "mistaken", "random", "refused" or "failed"."""
    message: str = ""

    @property
    def has_plain_ports(self):
        """Whether it takes and gives only tensors of numbers in whole bytes, as C has them."""
        graph = onnx.load(FOLDER / self.name / "model.onnx").graph
        types = {value.type.tensor_type.elem_type for value in (*graph.input, *graph.output)}
        return types <= PLAIN_TYPES


@functools.cache
def case_folders():
    """Writes each case as a folder of `tenon test`. Values that are no tensors stay in memory."""
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        cases = collect_testcases(None)
    for case in cases:
        for number, sides in enumerate(case.data_sets):
            data = FOLDER / case.name / f"test_data_set_{number}"
            data.mkdir(parents=True)
            for role, values in zip(("input", "output"), sides, strict=True):
                for position, value in enumerate(values):
                    if isinstance(value, np.ndarray | np.generic):
                        value = numpy_helper.from_array(np.asarray(value))
                    if isinstance(value, onnx.TensorProto):
                        onnx.save_tensor(value, data / f"{role}_{position}.pb")
                    else:
                        OTHER_VALUES[data / f"{role}_{position}.pb"] = value
        onnx.save(case.model, FOLDER / case.name / "model.onnx")
    return sorted(FOLDER.iterdir())


def tolerance_for(dtype, operators=frozenset()):
    if dtype.name in ("float16", "bfloat16"):
        return {"rtol": 1e-2, "atol": 2e-3}
    return {"rtol": 1e-3, "atol": 1e-3 if operators & {"DFT", "STFT"} else 1e-6}


def difference(actual, expected, rtol, atol):
    """What is wrong with `actual`, or None."""
    if not isinstance(expected, np.ndarray):
        if type(actual) is not type(expected) or len(actual or ()) != len(expected or ()):
            return f"got {actual}, not {expected}"
        pairs = zip(actual or (), expected or (), strict=True)
        return next(
            filter(None, (difference(a, np.asarray(b), rtol, atol) for a, b in pairs)), None
        )
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return f"got {actual.dtype}{actual.shape}, not {expected.dtype}{expected.shape}"
    if expected.dtype.kind in "biuO":
        agrees = actual == expected
    else:
        wide = [x.astype(np.float64) for x in (actual, expected)]
        agrees = np.isclose(*wide, rtol=rtol, atol=atol, equal_nan=True)
    if agrees.all():
        return None
    return f"got {actual[~agrees][:4]}, not {expected[~agrees][:4]}, in {(~agrees).sum()} places"


def tensors_in(folder, role, declared):
    paths = [folder / f"{role}_{position}.pb" for position in range(len(declared))]
    arrays = [
        OTHER_VALUES[path]
        if path in OTHER_VALUES
        else numpy_helper.to_array(onnx.load_tensor(path))
        for path in paths
    ]
    return {value.name: array for value, array in zip(declared, arrays, strict=True)}


def run_case(folder, device="cpu"):
    graph = onnx.load(folder / "model.onnx").graph
    operators = frozenset(node.op_type for node in graph.node)
    outcome = functools.partial(Outcome, folder.name, operators)
    try:
        engine = tenon.Engine(folder / "model.onnx", device=device)
        for data in folder.glob("test_data_set_*"):
            results = engine.run(tensors_in(data, "input", graph.input))
            for name, expected in tensors_in(data, "output", graph.output).items():
                tolerance = tolerance_for(getattr(expected, "dtype", np.dtype("f")), operators)
                if operators & RANDOM and results[name].shape == expected.shape:
                    return outcome("random")
                if fault := difference(results[name], expected, **tolerance):
                    verdict = "mistaken" if folder.name == MISTAKEN else "wrong"
                    return outcome(verdict, f"{name}: {fault}")
    except tenon.UnsupportedError as error:
        return outcome("refused", str(error).removeprefix(f"{folder / 'model.onnx'}: "))
    except tenon.Error as error:
        return outcome("failed", str(error))
    return outcome("passed")


@functools.cache
def outcomes():
    return [run_case(folder) for folder in case_folders()]
