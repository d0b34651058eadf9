"""Unmodified packages do their jobs on tenon.onnxruntime, where there is no ONNX Runtime."""

import subprocess

import pytest

import zoo

pytestmark = pytest.mark.full

START = """
import importlib.util, sys
assert importlib.util.find_spec("onnxruntime") is None
import numpy as np, tenon.onnxruntime
tenon.onnxruntime.install()
"""

EMBED = """
from fastembed import TextEmbedding
from fastembed.common.model_description import ModelSource, PoolingType
name = "Xenova/all-MiniLM-L6-v2"
TextEmbedding.add_custom_model(name, PoolingType.MEAN, True, ModelSource(hf=name), dim=384)
model = TextEmbedding(name, cache_dir=sys.argv[2])
cat, kitten, tax = model.embed(["A cat sleeps.", "The kitten is asleep.", "File your tax return."])
assert cat @ kitten > 0.6 and cat @ tax < 0.2
"""

SPEAK_AND_LISTEN = """
import torch
from piper import PiperVoice
from silero_vad import get_speech_timestamps, load_silero_vad
voice = PiperVoice.load(sys.argv[1])
(chunk,) = voice.synthesize("The weather will turn cold and windy tomorrow.")
speech, rate = chunk.audio_float_array, chunk.sample_rate
speech = np.interp(np.arange(0, len(speech), rate / 16000), np.arange(len(speech)), speech)
assert 1.5 < len(speech) / 16000 < 5
audio = torch.tensor(np.pad(speech, 32000), dtype=torch.float32)
spans = get_speech_timestamps(audio, load_silero_vad(onnx=True))
assert abs(spans[0]["start"] - 32000) < 8000 and abs(spans[-1]["end"] - 32000 - len(speech)) < 8000
"""

READ = """
from PIL import Image, ImageDraw
from rapidocr import RapidOCR
image = Image.new("RGB", (640, 200), "white")
pen = ImageDraw.Draw(image)
pen.text((30, 30), "Pressure 1013\\nWind 12 knots", "black", font_size=48, spacing=30)
assert RapidOCR()(np.array(image)).txts == ("Pressure 1013", "Wind 12 knots")
"""


@pytest.fixture(scope="module")
def python(root):
    folder = root / "build" / "venv-packages"
    subprocess.run([root / "tools" / "install-python-packages", folder, "packages"], check=True)
    subprocess.run([folder / "bin" / "pip", "uninstall", "-qy", "onnxruntime"], check=True)
    return folder / "bin" / "python"


@pytest.mark.parametrize(
    "program",
    [EMBED, SPEAK_AND_LISTEN, READ],
    ids=["fastembed", "piper-tts and silero-vad", "rapidocr"],
)
def test_the_package_does_its_job(python, program, root):
    line = [python, "-c", START + program, zoo.piper_voice(), root / "build" / "fastembed"]
    done = subprocess.run(line, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
