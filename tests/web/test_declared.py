"""What a model declares, in JavaScript. The checks are in declared.js."""

import re
from pathlib import Path

import pytest

from text_models import CLASSIFIER, TEMPERED, parsed

CHECKS = Path(__file__).with_name("declared.js")


@pytest.mark.parametrize("check", re.findall(r"export async function (\w+)", CHECKS.read_text()))
def test_an_engine(node, check):
    node.call(CHECKS, check, {"classifier": parsed(CLASSIFIER), "tempered": parsed(TEMPERED)})
