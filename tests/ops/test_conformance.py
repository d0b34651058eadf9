"""The standard's own cases, and the published models."""

import re

import pytest
from conformance import outcomes


def test_no_case_is_wrong_or_fails():
    assert [case for case in outcomes() if case.verdict not in ("passed", "refused")] == []


def test_at_least_1400_cases_pass():
    assert len(outcomes()) == 1678
    assert sum(case.verdict == "passed" for case in outcomes()) >= 1400


def test_each_refusal_names_an_operator_a_type_or_an_opset():
    named = re.compile(r"unsupported (operator|type|opset) \w|\(\w+\): .*unsupported|element type \w")
    refused = [case for case in outcomes() if case.verdict == "refused"]
    assert [case for case in refused if not named.search(case.message)] == []


@pytest.mark.parametrize("kind", ["models", "cases"])
def test_every_folder_of_the_test_data_passes(kind, test_data, command):
    folders = [path for path in (test_data / kind).iterdir() if path.is_dir()]
    assert f"{len(folders)} passed, 0 failed, 0 refused" in command("test", *folders).stdout
