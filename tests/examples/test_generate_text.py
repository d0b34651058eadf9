"""The example that answers a prompt."""

import itertools
import re
import subprocess
import sys

import pytest

import tenon
from decoder_runs import InOrt, generate
from generate import greedy_tokens
from zoo import language_models
from zoo.decoder import DECODERS, decoder, empty_cache


def test_it_gives_the_tokens_of_onnx_runtime():
    model, prompt = decoder(DECODERS["tiny"]), [5, 17, 100]
    engine = tenon.Engine(model.SerializeToString())
    tokens = list(
        itertools.islice(greedy_tokens(engine, prompt, {"decoder": {"head_size": 16}}), 20)
    )
    expected, _ = generate(InOrt(model.SerializeToString(), empty_cache(model, 16)), [prompt], 20)
    assert tokens == expected[0].tolist()
    assert len(set(tokens)) > 5


def test_a_folder_of_something_else_is_refused(root, tmp_path):
    script = root / "examples" / "generate_text" / "generate.py"
    done = subprocess.run(
        [sys.executable, script, tmp_path, "Hello"], capture_output=True, text=True
    )
    assert done.returncode == 1 and "neither genai_config.json nor config.json" in done.stderr


@pytest.mark.full
def test_the_trained_model_answers_and_stops(root, tmp_path):
    script = root / "examples" / "generate_text" / "generate.py"
    line = [
        sys.executable,
        script,
        language_models.built("smollm2", "fp32"),
        "What is the capital of Italy?",
    ]
    done = subprocess.run(
        [*line, "--cache-dir", tmp_path], capture_output=True, text=True, check=True
    )
    assert "Rome" in done.stdout and "<|im_" not in done.stdout
    assert re.search(
        r"The first token took [\d.]+ s, and the rest came at \d+ a second", done.stderr
    )
