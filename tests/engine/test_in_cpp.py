"""Strings, optional inputs and outputs over inputs, for C++ programs and in generated headers."""

from pathlib import Path

from text_models import CLASSIFIER, SWAP, TEMPERED, parsed
from user_projects import link_flags, run


def test_a_program(command, prefix, tmp_path):
    for name, text in {"Kinds": CLASSIFIER, "Swap": SWAP, "Tempered": TEMPERED}.items():
        (tmp_path / f"{name}.onnx").write_bytes(parsed(text))
        flags = ["--output-dir", name, "--model-name", name, "--target", "cpp", "--embed-weights"]
        overrides = ["--override", "t"] if name == "Tempered" else []
        command("compile", f"{name}.onnx", *flags, *overrides)
    source = Path(__file__).with_name("declared.cpp.in")
    run("c++", "-std=c++20", "-I.", "-x", "c++", source, *link_flags(prefix), folder=tmp_path)
    run("./a.out", folder=tmp_path)
