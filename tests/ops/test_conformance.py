"""The standard's own cases, and the manual that reports on them."""

import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import onnx
import tenon
from conformance import FOLDER, MISTAKEN, case_folders, difference, outcomes, run_case, tensors_in
from operator_manual import SCHEMAS, page, types_of
from oracles import by_onnxruntime


def test_no_case_is_wrong_or_fails():
    assert [
        case.name for case in outcomes() if case.verdict not in ("passed", "refused", "random")
    ] == [MISTAKEN]


def test_the_mistaken_case_gives_what_onnx_runtime_does():
    folder = case_folders()[0].with_name(MISTAKEN)
    model = onnx.load(folder / "model.onnx")
    feeds = tensors_in(folder / "test_data_set_0", "input", model.graph.input)
    (result,) = tenon.Engine(folder / "model.onnx").run(feeds).values()
    assert difference(result, by_onnxruntime(model, feeds)[0], rtol=1e-4, atol=1e-6) is None


def test_at_least_2185_cases_pass():
    assert len(outcomes()) == 2228
    assert sum(case.verdict == "passed" for case in outcomes()) >= 2185


def test_every_case_that_passes_on_the_cpu_passes_on_a_gpu(gpu):
    folders = [FOLDER / case.name for case in outcomes() if case.verdict == "passed"]
    with ThreadPoolExecutor() as threads:
        cases = list(threads.map(lambda folder: run_case(folder, gpu), folders))
    assert [case for case in cases if case.verdict != "passed"] == []


def test_each_refusal_names_an_operator_a_type_or_an_opset():
    named = re.compile(
        r"unsupported (operator|type|opset) \w|\(\w+\): .*unsupported|element type \w"
    )
    refused = [case for case in outcomes() if case.verdict == "refused"]
    assert [case for case in refused if not named.search(case.message)] == []


def test_the_manual_is_up_to_date(root):
    assert (root / "docs" / "operators.md").read_text() == page(), "see its last section"


def in_type(case, dtype, rounding):
    """The case's results, with its float32 inputs rounded and given as `dtype`."""
    folder = FOLDER / case.name
    model = onnx.load(folder / "model.onnx")
    feeds = tensors_in(folder / "test_data_set_0", "input", model.graph.input)
    formals = SCHEMAS[model.graph.node[0].op_type].inputs
    for position, name in enumerate(model.graph.node[0].input):
        is_free = len(formals[min(position, len(formals) - 1)].types) > 1
        if name in feeds and feeds[name].dtype == np.float32 and is_free:
            feeds[name] = feeds[name].astype(rounding).astype(dtype)
    for value in (*model.graph.input, *model.graph.output):
        value.ClearField("type")
    return tenon.Engine(model.SerializeToString()).run(feeds).values()


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("name", ["float64", "float16", "bfloat16"])
def test_the_other_floats_give_what_float32_does(name):
    dtype, faults = np.dtype(name), []
    for case in outcomes():
        operator = min(case.operators)
        if case.verdict != "passed" or "expanded" in case.name or len(case.operators) > 1:
            continue
        if operator in ("BitCast", "DynamicQuantizeLinear") or not re.search(
            f"all|floats|\\b{name}", types_of(operator)
        ):
            continue
        if not case.has_plain_ports:
            continue
        for actual, expected in zip(
            in_type(case, dtype, dtype), in_type(case, np.float32, dtype), strict=True
        ):
            if fault := difference(actual, expected.astype(actual.dtype), rtol=1e-2, atol=1e-2):
                faults.append(f"{case.name}: {fault}")
    assert faults == []
