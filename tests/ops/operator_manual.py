"""Prints docs/operators.md, from the table of operators and a run of the conformance cases."""

import collections
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import onnx
from conformance import FOLDER, MISTAKEN, outcomes, tensors_in
from onnx import numpy_helper

PAGE = Path(__file__).with_name("operators.md.in")
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
FLOATS = ["float16", "bfloat16", "float32", "float64"]
SCHEMAS = {
    schema.name: schema
    for schema in onnx.defs.get_all_schemas()
    if schema.domain in ("", "ai.onnx.ml")
}


def types_of(name):
    """Of the first input, or of the output if there is none."""
    schema = SCHEMAS[name]
    text = " ".join(next(iter([*schema.inputs, *schema.outputs][name == "Where" :])).types)
    text = text.replace("(float)", "(float32)").replace("(double)", "(float64)")
    words = []
    for group, members in (("floats", FLOATS), ("integers", INTEGERS), ("bool", ["bool"])):
        allowed = [each for each in members if f"({each})" in text]
        words += [group] if allowed == members else allowed
    if not words:
        return "strings" if text == "tensor(string)" else "maps" if "map(" in text else ""
    return "all" if words == ["floats", "integers", "bool"] else ", ".join(words)


def compiles_to_a_header(case, scratch):
    """With every input but the first stored, as weights and settings are in a real model."""
    folder = FOLDER / case.name
    model = onnx.load(folder / "model.onnx")
    feeds = tensors_in(folder / "test_data_set_0", "input", model.graph.input)
    if not all(isinstance(value, np.ndarray) for value in feeds.values()):
        return False
    model.graph.initializer.extend(
        numpy_helper.from_array(value, name) for name, value in list(feeds.items())[1:]
    )
    del model.graph.input[1:]
    onnx.save(model, scratch)
    command = ["tenon", "validate", scratch, "--target", "cpp"]
    return subprocess.run(command, capture_output=True).returncode == 0


def row_for(domain, name, since, restriction, oldest, scratch):
    cases = [case for case in outcomes() if case.operators == {name}]
    passed = [case for case in cases if case.verdict == "passed"]
    header = "yes" if any(compiles_to_a_header(case, scratch) for case in passed) else "no"
    first = since if domain else max(int(since), int(oldest))
    count = f"{len(passed)} of {len(cases)}" if cases else ""
    cells = [name, first, types_of(name), count, header if passed else "", restriction]
    return "| " + " | ".join(map(str, cells)) + " |"


def reason_for(case):
    for words, reason in (
        ("ImageDecoder", "ImageDecoder: Tenon links no image library"),
        (
            "preview.training",
            "The optimisers of `ai.onnx.preview.training`: the optimiser is the host's",
        ),
        ("FlexAttention", "FlexAttention, a preview that may change. Its function body runs"),
        ("training_mode", "Dropout with a `training_mode` that a call turns on"),
    ):
        if words in case.message:
            return reason
    return "A restriction in the tables"


def page():
    listing = subprocess.run("tenon-list-operators", capture_output=True, text=True, check=True)
    (oldest, newest), *table = (line.split("\t") for line in listing.stdout.splitlines())
    rows = collections.defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        for domain, name, since, restriction in table:
            if domain == "com.microsoft" or name not in SCHEMAS:
                rows["own"].append(f"| {name} | {restriction} |")
            else:
                scratch = Path(folder) / "model.onnx"
                rows[domain].append(row_for(domain, name, since, restriction, oldest, scratch))
    missing = sorted(SCHEMAS.keys() - {entry[1] for entry in table})
    reasons = collections.Counter(
        reason_for(case) for case in outcomes() if case.verdict == "refused"
    )
    verdicts = collections.Counter(case.verdict for case in outcomes())
    return PAGE.read_text().format(
        oldest=oldest,
        newest=newest,
        version=onnx.__version__,
        total=len(outcomes()),
        passed=verdicts["passed"],
        refused=verdicts["refused"],
        random=verdicts["random"],
        wrong=verdicts["wrong"] + verdicts["failed"],
        mistaken=MISTAKEN.removeprefix("test_"),
        reasons="\n".join(f"| {reason} | {count} |" for reason, count in reasons.most_common()),
        standard="\n".join(rows[""]),
        classical="\n".join(rows["ai.onnx.ml"]),
        own="\n".join(sorted(rows["own"])),
        missing=", ".join(missing),
    )


if __name__ == "__main__":
    print(page(), end="")
